import { createServer } from "node:http";
import { join } from "node:path";
import { GetCallerIdentityCommand } from "@aws-sdk/client-sts";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { createNetwork } from "../../../sandbox/network.ts";
import { checkAccess, findVpcId } from "../../../src/aws/vpc.ts";
import { envForTest, folderForTest, listenForTest } from "../../support/loopback.ts";
import { connectForTest, ec2Error, stubEc2 } from "./stub-ec2.ts";

const noNodes = async () => [];
const mac = "0e:00:00:00:00:01";

/** A metadata service on loopback that insists on IMDSv2. Gives the paths that it was asked for. */
async function mockMetadata(disabled: boolean, region = "eu-north-1") {
  const asked: string[] = [];
  const values = new Map([
    ["placement/region", region],
    ["mac", mac],
    [`network/interfaces/macs/${mac}/vpc-id`, "vpc-0abc"],
  ]);
  const server = createServer(({ method, url = "", headers }, response) => {
    asked.push(url);
    if (method === "PUT" && headers["x-aws-ec2-metadata-token-ttl-seconds"]) response.end("session");
    else if (headers["x-aws-ec2-metadata-token"] !== "session") response.writeHead(401).end();
    else response.end(values.get(url.replace("/latest/meta-data/", "")));
  });
  envForTest({
    AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://127.0.0.1:${await listenForTest(server)}`,
    AWS_EC2_METADATA_DISABLED: String(disabled),
  });
  return asked;
}

beforeEach(() =>
  envForTest({
    AWS_REGION: undefined,
    AWS_DEFAULT_REGION: undefined,
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  }),
);

describe("instance metadata", () => {
  test("gives the region and the VPC when nothing else does", async () => {
    await mockMetadata(false);
    const aws = await connectForTest({ region: undefined });
    expect([aws.region, await findVpcId({ aws, nodes: noNodes })]).toEqual(["eu-north-1", "vpc-0abc"]);
  });

  test("is not asked for what was given", async () => {
    const asked = await mockMetadata(false);
    envForTest({ AWS_CONFIG_FILE: join(folderForTest({ config: "[default]\nregion = ap-south-1\n" }), "config") });
    const aws = await connectForTest({ region: undefined });
    expect([aws.region, await findVpcId({ aws, id: "vpc-1" }), asked]).toEqual(["ap-south-1", "vpc-1", []]);
  });

  test("is never asked when disabled, and the messages name what to pass", async () => {
    const asked = await mockMetadata(true);
    envForTest({ AWS_ACCESS_KEY_ID: undefined });
    await expect(connectForTest({ region: undefined })).rejects.toThrow(/No AWS region is set.*Pass --aws-region/);
    await expect(findVpcId({ aws: await connectForTest(), nodes: noNodes })).rejects.toThrow(/Pass --aws-vpc-id/);
    await expect(connectForTest({ credentials: undefined })).rejects.toThrow(/No AWS credentials.*IRSA/);
    expect(asked).toEqual([]);
  });

  test("is ignored when its answer is no region", async () => {
    await mockMetadata(false, "<html>");
    await expect(connectForTest({ region: undefined })).rejects.toThrow("placement/region is malformed");
  });
});

describe("where a hop limit of 1 keeps instance metadata from answering", () => {
  let asked = 0;
  beforeEach(async () => {
    asked = 0;
    envForTest({
      AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://127.0.0.1:${await listenForTest(createServer(() => asked++))}`,
      AWS_EC2_METADATA_DISABLED: "false",
    });
  });
  const node = (providerID, labels = {}, address?) => ({
    metadata: { name: "node", labels },
    spec: { providerID },
    status: { addresses: address && [{ type: "InternalIP", address }] },
  });

  async function account() {
    const simulated = await startSimulatedAws();
    onTestFinished(() => simulated.close());
    const aws = await connectForTest({ region: simulated.region, endpoints: { EC2: simulated.endpoint } });
    const cluster = (name: string) => {
      const { vpc, privateSubnets, nodeSecurityGroup } = createNetwork(simulated.ec2, name);
      const [subnetId, groupIds] = [privateSubnets[0].id, [nodeSecurityGroup.id]];
      const { id, zone } = simulated.ec2.launchInstance({ subnetId, type: "m5.large", securityGroupIds: groupIds });
      const fargate = (address: string) => {
        simulated.ec2.addInterface({ subnetId, groupIds, address });
        return node(`aws:///${zone}/0a1b2c/fargate-ip`, {}, address);
      };
      return { vpcId: vpc.id, instance: node(`aws:///${zone}/${id}`), fargate };
    };
    return { cluster, find: (...nodes) => findVpcId({ aws, nodes: async () => nodes }) };
  }

  test.each([
    ["aws:///eu-west-1a/i-1", { "topology.kubernetes.io/region": "eu-west-1" }, "eu-west-1"],
    ["aws:///us-gov-west-1b/i-1", {}, "us-gov-west-1"],
    ["aws:///us-west-2-lax-1a/i-1", {}, "us-west-2"],
    ["aws:///ap-southeast-2c/0a1b2c/fargate-ip-10-0-0-1", {}, "ap-southeast-2"],
  ])("the node %s tells the region, with no wait", async (providerID, labels, region) => {
    const hybrid = node("eks-hybrid:///eu-north-1/main/mi-1", { "topology.kubernetes.io/region": "basement" });
    const aws = await connectForTest({ region: undefined, nodes: async () => [hybrid, node(providerID, labels)] });
    expect([aws.region, asked]).toEqual([region, 0]);
  });

  test("the VPC is that of the nodes' instances or Fargate interfaces, after one try of metadata", async () => {
    const { cluster, find } = await account();
    const [, ours] = [cluster("other"), cluster("ours")];
    const found = await Promise.all([find(ours.instance), find(ours.fargate("10.0.64.200"))]);
    expect([found, asked]).toEqual([[ours.vpcId, ours.vpcId], 2]);
  });

  test("the VPC is never guessed", async () => {
    const { cluster, find } = await account();
    const [other, ours] = [cluster("other"), cluster("ours")];
    other.fargate("10.0.64.200");
    await Promise.all([
      expect(find(ours.instance, other.instance)).rejects.toThrow(/they lead to vpc-\w+ and vpc-.*value vpcId/),
      expect(find(ours.fargate("10.0.64.200"))).rejects.toThrow(/they lead to/),
      expect(find(node("aws:///us-west-2a/i-0abc"))).rejects.toThrow(/hop limit.*this account has none of them/),
    ]);
  });
});

describe("a VPC by tags", () => {
  const find = async (...ids: string[]) => {
    const aws = await stubEc2((input) => {
      const matches = input.get("Filter.1.Name") === "tag:env" && input.get("Filter.1.Value.1") === "prod";
      const items = (matches ? ids : []).map((id) => `<item><vpcId>${id}</vpcId></item>`).join("");
      return [200, input.has("NextToken") ? `<R><vpcSet>${items}</vpcSet></R>` : "<R><nextToken>on</nextToken></R>"];
    });
    return findVpcId({ aws, tags: { env: "prod" } });
  };

  test("is found beyond an empty page", async () => {
    expect(await find("vpc-1")).toBe("vpc-1");
  });

  test("is never guessed", async () => {
    await expect(find()).rejects.toThrow('No VPC in eu-west-1 is tagged "env=prod"');
    await expect(find("vpc-1", "vpc-2")).rejects.toThrow("vpc-1 and vpc-2 are all tagged");
  });
});

test.each([
  [{ region: "eu-west-1a" }, "is not an AWS region"],
  [{ region: "EU (Ireland)" }, "is not an AWS region"],
  [{ endpoints: { EC3: "http://127.0.0.1:1" } }, '"EC3" is not a service ID'],
  [{ endpoints: { EC2: "localhost:1" } }, "is not a URL"],
])("%j is refused", async (options, message) => {
  await expect(connectForTest(options)).rejects.toThrow(message);
});

test.each([
  ["us-gov-west-1", "sts.us-gov-west-1.amazonaws.com"],
  ["cn-north-1", "sts.cn-north-1.amazonaws.com.cn"],
])("calls in %s are addressed to its partition", async (region, hostname) => {
  envForTest({ AWS_ENDPOINT_URL: undefined });
  const { sts } = (await connectForTest({ region })).reads;
  // Stops the call before it reaches the network.
  sts.config.requestHandler = { handle: async (request) => Promise.reject(new Error(`to ${request.hostname}!`)) };
  await expect(sts.send(new GetCallerIdentityCommand({}))).rejects.toThrow(`to ${hostname}!`);
});

describe("the check at start-up", () => {
  test.each([
    [401, "AuthFailure", /^AWS rejects Ballast's credentials with AuthFailure: no\. Check the keys/],
    [400, "RequestExpired", /credentials with RequestExpired.*clock/],
    [400, "InvalidVpcID.NotFound", /^This account has no VPC vpc-1 in eu-west-1\. Check --aws-vpc-id/],
  ])("stops for %s %s", async (status, code, message) => {
    await expect(checkAccess(await stubEc2(() => ec2Error(status, code)), "vpc-1")).rejects.toThrow(message);
  });

  test.each([
    [503, "RequestLimitExceeded"],
    [403, "UnauthorizedOperation"],
    [500, "InternalError"],
  ])("lets %s %s pass", async (status, code) => {
    await expect(checkAccess(await stubEc2(() => ec2Error(status, code)), "vpc-1")).resolves.toBeUndefined();
  });
});
