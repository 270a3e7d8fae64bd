// The two ways in which EKS gives a pod its role, with the variables that its webhook injects.
import { createServer } from "node:http";
import { join } from "node:path";
import { GetCallerIdentityCommand } from "@aws-sdk/client-sts";
import { expect, onTestFinished, test } from "vitest";
import { startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { envForTest, folderForTest, listenForTest } from "../../support/loopback.ts";
import { connectForTest } from "./stub-ec2.ts";

async function pod() {
  const simulated = await startSimulatedAws();
  onTestFinished(() => simulated.close());
  envForTest({
    AWS_ACCESS_KEY_ID: undefined,
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
    AWS_ENDPOINT_URL: simulated.endpoint,
  });
  const identity = async () => {
    const aws = await connectForTest({ credentials: undefined, region: simulated.region });
    return (await aws.reads.sts.send(new GetCallerIdentityCommand({}))).Arn;
  };
  const token = join(folderForTest({ token: "jwt" }), "token");
  return { iam: simulated.iam, role: simulated.iam.addRole({ name: "ballast" }), token, identity };
}

async function withAgent(tokenFile: string, reply: () => [number, object]) {
  const agent = createServer(({ headers }, response) => {
    const [status, body] = headers.authorization === "jwt" ? reply() : [401, {}];
    response.writeHead(status).end(JSON.stringify(body));
  });
  envForTest({
    AWS_CONTAINER_CREDENTIALS_FULL_URI: `http://127.0.0.1:${await listenForTest(agent)}/v1/credentials`,
    AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: tokenFile,
  });
}

function keysOf(iam, role) {
  const { caller, expiresAt } = iam.startSession(role, "eks-pod", 3600);
  const Expiration = new Date(expiresAt);
  return { AccessKeyId: caller.accessKeyId, SecretAccessKey: "simulated", Token: "simulated", Expiration };
}

test("IRSA", async () => {
  const { role, token, identity } = await pod();
  envForTest({ AWS_WEB_IDENTITY_TOKEN_FILE: token, AWS_ROLE_ARN: `${role.arn}-mistyped` });
  await expect(identity()).rejects.toThrow(/Not authorized to perform sts:AssumeRoleWithWebIdentity.*trust policy/);
  envForTest({ AWS_ROLE_ARN: role.arn });
  expect(await identity()).toContain(":assumed-role/ballast/");
});

test("Pod Identity", async () => {
  const { iam, role, token, identity } = await pod();
  await withAgent(token, () => [200, keysOf(iam, role)]);
  expect(await identity()).toContain(":assumed-role/ballast/eks-pod");
});

test("when the Pod Identity agent gives nothing, the message says what to check", async () => {
  const { iam, role, token, identity } = await pod();
  await withAgent(token, () => [400, {}]);
  await expect(identity()).rejects.toThrow(/^No AWS credentials: .*eks-pod-identity-agent.*pods\.eks\.amazonaws\.com/);
  await withAgent(token, () => [200, keysOf(iam, role)]);
  expect(await identity()).toContain(":assumed-role/ballast/eks-pod");
});

test("with no credentials at all, the message names a variable that gives some", async () => {
  const { identity } = await pod();
  await expect(identity()).rejects.toThrow(/^No AWS credentials: .*set AWS_PROFILE or AWS_ACCESS_KEY_ID\.$/);
  envForTest({ AWS_ACCESS_KEY_ID: "reader", AWS_SECRET_ACCESS_KEY: "simulated" });
  expect(await identity()).toContain("reader");
});
