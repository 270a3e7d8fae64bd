import { EC2 } from "@aws-sdk/client-ec2";
import { Registry } from "prom-client";
import { describe, expect, onTestFinished, test } from "vitest";
import { connectAws } from "../../../src/aws/connect.ts";
import { clusterTag } from "../../../src/balancing/model/stack-id.ts";
import { exitCodeOf, totalsOf } from "../../../src/cli/doctor/output.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { UserError } from "../../../src/common/errors.ts";
import type { CheckName } from "../../../src/diagnosis/doctor/catalogue.ts";
import { runChecks } from "../../../src/diagnosis/doctor/run-checks.ts";
import { readArguments } from "../../../src/diagnosis/session/flags.ts";
import { refuse, stubCluster } from "../kube/stub-server.ts";
import { startAccount } from "../node-groups/account.ts";

function autoscaler(...args: string[]) {
  return {
    program: "cluster-autoscaler",
    ref: { kind: "Deployment", namespace: "kube-system", name: "scaler" },
    deployment: {},
    env: new Map(),
    isRunning: true,
    controllers: ["autoscaler"],
    flags: readArguments(["--nodes=0:3:main", ...args], () => undefined),
  };
}

async function outcomeOf(context: object, name: CheckName, only: CheckName[] = [name]) {
  const results = (await runChecks(context as never, { only })).filter((result) => result.name === name);
  return { ...results[0], exit: exitCodeOf(results), notChecked: totalsOf(results).notChecked };
}

const failing = (error: Error) => () => Promise.reject(error);
const denied = failing(new UserError("Denied."));

describe.each(["rbac", "vcpus"] as const)("the check %s, when its reads are denied,", (name) => {
  test.each([
    ["leaves a clean exit clean", [], "optional", 0],
    ["fails a run that names it", [name], "required", 1],
  ])("%s", async (_, only, skipped, exit) => {
    const { kube } = await stubCluster((_request, response) => refuse(response, 403));
    const context = { session: { kube, installations: [autoscaler()] }, scaling: denied };
    expect(await outcomeOf(context, name, only)).toMatchObject({
      status: "not-checked",
      reasons: [expect.stringMatching(/403|Denied/)],
      notChecked: 1,
      skipped,
      exit,
    });
  });
});

test("a fault in an optional check still fails the run", async () => {
  const context = { session: {}, scaling: failing(new TypeError("x is undefined")) };
  expect(await outcomeOf(context, "vcpus", [])).toMatchObject({ status: "not-checked", exit: 1 });
});

test.each([
  ["the node groups", undefined, 0],
  ["some Deployments too", "Denied.", 1],
])("the takeover check, when it cannot read %s", async (_, installationsUnread, exit) => {
  const session = { installations: [autoscaler()], installationsUnread, scaling: async () => ({ state: "read" }) };
  expect(await outcomeOf({ session, scaling: denied }, "takeover")).toMatchObject({ status: "not-checked", exit });
});

test.each([
  ["its ServiceAccount", [], "found"],
  ["a kubeconfig of its own", ["--kubeconfig=/etc/workload/config"], "not-checked"],
])("a controller with no roles that acts through %s", async (_, args, status) => {
  const { kube } = await stubCluster((_request, response) => response.end('{"metadata":{},"items":[]}'));
  const context = { session: { kube, installations: [autoscaler(...args)] } };
  expect((await outcomeOf(context, "rbac")).status).toBe(status);
});

test.each([
  ["few rules", 3, "servicequotas:*", "not-checked", 0],
  ["nearly the default number of rules", 55, "servicequotas:*", "found", 2],
  ["more than the default", 70, "servicequotas:*", "not-checked", 0],
  ["few rules", 3, "elasticloadbalancing:DescribeAccountLimits", "not-checked", 1],
])("the quota check of a security group with %s (%i), denied %s", async (_, rules, Action, status, exit) => {
  const { aws: simulated, network } = await startAccount();
  simulated.quotas.rulesPerSecurityGroup = 100;
  const { region, credentials, endpoint } = simulated.clientConfig("narrow");
  const endpoints = { EC2: endpoint, "Service Quotas": endpoint, "Elastic Load Balancing v2": endpoint };
  const aws = await connectAws({ clock: systemClock, metrics: new Registry(), region, credentials, endpoints });
  const ec2 = new EC2(simulated.clientConfig());
  onTestFinished(() => aws.close());
  const { GroupId } = await ec2.createSecurityGroup({
    VpcId: network.vpc.id,
    GroupName: "web",
    Description: "web",
    TagSpecifications: [{ ResourceType: "security-group", Tags: [{ Key: clusterTag, Value: "test" }] }],
  });
  const IpRanges = Array.from({ length: rules }, (_, index) => ({ CidrIp: `10.1.${index}.0/24` }));
  const IpPermissions = [{ IpProtocol: "tcp", FromPort: 80, ToPort: 80, IpRanges }];
  await ec2.authorizeSecurityGroupIngress({ GroupId, IpPermissions });
  simulated.iam.setPolicy("narrow", {
    Statement: [
      { Effect: "Allow", Action: "*", Resource: "*" },
      { Effect: "Deny", Action, Resource: "*" },
    ],
  });
  const context = {
    session: { aws: async () => aws },
    balancing: async () => ({ scope: { aws, vpcId: network.vpc.id, settings: { cluster: "test" } } }),
    targetGroups: async () => [],
    stacks: async () => ({ stacks: [], skippedChecks: [] }),
    bindings: async () => ({ reports: [], skippedChecks: [] }),
  };
  expect(await outcomeOf(context, "quotas")).toMatchObject({ status, exit, notChecked: 1 });
});
