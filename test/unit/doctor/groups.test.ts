import { Registry } from "prom-client";
import { expect, onTestFinished, test } from "vitest";
import { connectAws } from "../../../src/aws/connect.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { commandFor } from "../../../src/diagnosis/doctor/checks/group-fixes.ts";
import { checkVcpus } from "../../../src/diagnosis/doctor/checks/vcpus.ts";
import { runCheck } from "../../../src/diagnosis/doctor/examine.ts";
import { badTag } from "../../../src/scaling/groups/decide/problems.ts";
import { startRig } from "../node-groups/rig.ts";

const [standard, standardSpot, graphics] = ["L-1216C47A", "L-34B43A08", "L-DB2E81BA"];

test.each([
  ["has room", { desired: 4 }, { [standard]: 10 }, []],
  ["has used nine tenths", { desired: 9 }, { [standard]: 20 }, [`${standard} --desired-value 30`]],
  ["lacks room for one more node", { desired: 2 }, { [standard]: 5 }, [`${standard} --desired-value 20`]],
  ["is of a class with no quota at all", { type: "g5.xlarge" }, { [graphics]: 0 }, [`${graphics} --desired-value 40`]],
  ["can turn to another class", { types: ["g5.xlarge", "m5.xlarge"] }, { [graphics]: 0 }, []],
  ["does not use the market that is spent", { desired: 1 }, { [standardSpot]: 0 }, []],
  ["cannot grow anyway", { min: 2, desired: 2, max: 2 }, { [standard]: 4 }, []],
])("the vCPU quotas of a group that %s", async (_, options, quotas, asked) => {
  const rig = await startRig();
  for (const [code, value] of Object.entries(quotas)) rig.aws.vcpuQuotas.set(code, value);
  rig.add("main", options);
  await rig.pass(2);
  const { region, credentials, endpoint } = rig.aws.clientConfig();
  const endpoints = { EC2: endpoint, "Service Quotas": endpoint };
  const aws = await connectAws({ clock: systemClock, metrics: new Registry(), region, credentials, endpoints });
  onTestFinished(() => aws.close());
  const exam = { session: { aws: async () => aws }, scaling: async () => ({ input: await rig.refresh() }) };

  const { findings, reasons } = await runCheck("vcpus", checkVcpus(exam as never));

  expect(reasons).toEqual([]);
  expect(findings.map(({ commands }) => commands[0]?.split("--quota-code ")[1])).toEqual(asked);
});

test("a group that can turn to a class with no known quota is not said to be limited", async () => {
  const offerings = ["p5.48xlarge", "g5.xlarge"].map((name) => ({ type: { name, cpus: 4 } }));
  const groups = [{ name: "gpu", market: "spot", minSize: 0, maxSize: 2, offerings }];
  const exam = { session: { aws: async () => ({}) }, scaling: async () => ({ input: { groups } }) };
  expect(await runCheck("vcpus", checkVcpus(exam as never))).toMatchObject({
    status: "not-checked",
    reasons: [expect.stringContaining("group gpu")],
  });
});

const groups = ["capacity", "web", "web-spot"].map((name) => ({
  name,
  tags: {},
  instances: [{ id: `i-${name.length}` }],
}));
const status = { apiVersion: "v1", kind: "ConfigMap", namespace: "kube-system", name: "status" };

test.each([
  ["GroupUnfilled", "Group web-spot lacks capacity.", status, /describe-scaling-activities \S+=web-spot /],
  ["InstanceNeverJoined", "Instance i-3 of group web has not joined.", status, /get-console-output --instance-id i-3 /],
  ["InstanceSizesDiffer", "The instance types of group web differ.", status, /^ballast explain nodegroup\/web$/],
  ["NodeGroupNotFound", '--nodes names "wbe".', status, /describe-auto-scaling-groups/],
  ["PriorityConfigMapInvalid", "It was not found.", status, /create configmap status/],
  ["PriorityConfigMapNotMatchedGroup", "No pattern matches web.", { ...status, uid: "1" }, /edit configmap status$/],
  ["ZoneNotServed", "", { ...status, kind: "Pod" }, /^ballast explain -n kube-system pod\/status$/],
  ["ClusterUnhealthy", "Scaling is halted.", status, /^kubectl get nodes$/],
])("the command for %s", (code, evidence, subject, command) => {
  expect(commandFor({ code, evidence, subject, remedy: "" }, groups as never, undefined)).toMatch(command);
});

const long = "k".repeat(120);

test.each([
  ["whose value is the key of another", "taint/team", /delete-tags .*"Key":"taint\/team"/],
  ["whose key is quoted only in part", `${long}b`, /^ballast explain /],
])("the command for a bad tag %s deletes no other", (_, key, command) => {
  const tags = { team: "a", "taint/team": "team", [`${long}a`]: "", [`${long}b`]: "" };
  const trouble = badTag("group web", { key, error: { fault: '"team" has no effect', remedy: "" } } as never);
  const web = { name: "web", tags, instances: [] };
  expect(commandFor({ ...trouble, subject: status }, [web] as never, undefined)).toMatch(command);
});
