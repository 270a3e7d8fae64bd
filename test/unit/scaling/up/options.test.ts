import { expect, test } from "vitest";
import { templateTag } from "../../../support/groups.ts";
import { node } from "../../../support/manifests.ts";
import { noRebalancing, priorities, rig, zone } from "./rig.ts";

test.each([
  [[], 0],
  [["--bypassed-scheduler-names=default-scheduler"], 1],
])("with %j, a pod that its scheduler has not evaluated adds %i", async (flags, nodes) => {
  const world = await rig(...flags);
  world.group("main", { zones: "a" });
  await world.pass();
  world.deploy("web");
  world.cluster.step(world.aws);
  world.cluster.patch("Pod", world.cluster.podsOf("web")[0].metadata, { status: { conditions: [] } });
  await world.process.loop.run(true);
  expect(world.desired("main")).toBe(nodes);
});

test("--scale-up-from-zero=false waits for a ready node", async () => {
  const world = await rig("--scale-up-from-zero=false");
  world.group("main", { zones: "a" });
  world.deploy("web");
  await world.pass();
  expect(world.told("web")).toContain("the cluster has no ready node");
  world.cluster.put(node("first", { cpu: "1" }));
  await world.pass();
  expect(world.desired("main")).toBe(1);
});

test("--balancing-label makes groups similar that share nothing else", async () => {
  const world = await rig("--balance-similar-node-groups", "--balancing-label=pool", "--expander=most-pods");
  const tags = { [`${templateTag}label/pool`]: "general" };
  world.group("one", { zones: "a", tags });
  world.group("two", { zones: "b", type: "r5.large", tags });
  world.group("outsider", { zones: "c", type: "r5.large", max: 3 });
  world.deploy("web", 4);
  await world.pass();
  expect(["one", "two", "outsider"].map(world.desired)).toEqual([2, 2, 0]);
});

test("a group whose nodes are mostly broken is left out while the cluster is healthy", async () => {
  const world = await rig("--ok-total-unready-count=1", "--max-node-startup-time=1s");
  world.group("broken", { zones: "a", counts: [2] });
  world.group("sound", { zones: "b", counts: [4], type: "c5.large" });
  await world.run("10s");
  const spec = { taints: [{ key: "node.kubernetes.io/unreachable", effect: "NoSchedule" }] };
  for (const { privateDnsName: name } of world.launched("broken")) {
    world.cluster.patch("Node", { name }, { spec, status: { conditions: [{ type: "Ready", status: "Unknown" }] } });
  }
  world.deploy("web", 1, { requests: { memory: "5Gi" } });
  await world.pass();
  expect(world.told("web")).toContain("Group broken in us-west-2a: 2 of its nodes are not working");
  expect(world.status().nodeGroups.map(({ health }) => health.status)).toEqual(["Unhealthy", "Healthy"]);
});

test.each([
  ["10: [one]", "PriorityConfigMapNotMatchedGroup", "No pattern matches two, so every other group comes first"],
  ["10: [three]", "PriorityConfigMapNoGroupMatched", "No pattern matches one or two, so all groups rank alike"],
])("priorities %j raise %s", async (text, reason, message) => {
  const world = await rig("--expander=priority");
  for (const name of ["one", "two"]) world.group(name, { zones: "a" });
  world.cluster.put(priorities(text));
  await world.run("20s");
  expect(world.said(reason)).toEqual([expect.stringContaining(message)]);
});

test("a suspension that is denied is reported once, is backed off after one more try, and holds up no scale-up", async () => {
  const world = await rig("--suspend-az-rebalance");
  world.stockRole();
  world.group("main");
  world.deploy("web");
  await world.run("5m");
  expect(world.writes()).toEqual(["SetDesiredCapacity", "SuspendProcesses", "SuspendProcesses"]);
  expect(world.said("FailedToSuspendRebalancing")).toEqual([expect.stringContaining("autoscaling:SuspendProcesses")]);
});

test("GPU scale-ups and failures are counted under the Cluster Autoscaler's labels", async () => {
  const world = await rig();
  world.group("gpu", { type: "g4dn.xlarge", ...noRebalancing });
  world.aws.autoScaling.failLaunches({ zone: zone("b") });
  for (const letter of "ab") world.pinned(`train${letter}`, letter, { requests: { "nvidia.com/gpu": "1" } });
  await world.pass();
  const gpu = 'gpu_resource_name="nvidia.com/gpu",gpu_name="generic"';
  expect(await world.metric("scaled_up_gpu_nodes_total")).toContain(`{${gpu}} 1`);
  expect(await world.metric("failed_gpu_scale_ups_total")).toContain(`{reason="cloudProviderError",${gpu}} 1`);
});
