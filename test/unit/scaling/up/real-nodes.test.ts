// What a group's present nodes say about its next one, and what they do not.
import { describe, expect, test } from "vitest";
import { formatTime } from "../../../../src/api/time.ts";
import { templateTag } from "../../../support/groups.ts";
import { pod, required } from "../../../support/manifests.ts";
import { rig } from "./rig.ts";

const rotate = { key: "rotate", effect: "NoSchedule" };
const editNodes = (world, patch) =>
  world.cluster.all("Node").map(({ metadata }) => world.cluster.patch("Node", metadata, patch));
const without = (key) =>
  required("nodeAffinity", { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: "DoesNotExist" }] }] });
const templatesMap = (world) =>
  world.cluster.all("ConfigMap").find(({ metadata }) => /node-templates/.test(metadata.name));

/** Two nodes that have finished starting, and that Ballast did not see register. */
async function settled(options = {}) {
  const world = await rig("--max-node-startup-time=1m", "--scale-down-enabled=false");
  world.group("main", { zones: "a", counts: [2], ...options });
  await world.run("2m");
  return world;
}

describe("an edit of all of a group's nodes", () => {
  test.each([false, true])(
    "that adds a taint does not keep pods from getting a node (restart: %s)",
    async (restarts) => {
      const world = await settled({ node: { labels: { pool: "web" } } });
      editNodes(world, { spec: { taints: [rotate] } });
      await world.run("2m");
      if (restarts) await world.stop();
      world.deploy("web", 2, { spec: { nodeSelector: { pool: "web" } } });
      await world.run("3m");
      expect([world.running("web"), world.desired("main"), world.said("NodeGroupMismatch")]).toEqual([2, 4, []]);
    },
  );

  test("that adds a taint beside running pods leaves the group as good as any other", async () => {
    const world = await settled();
    world.group("large", { zones: "a", type: "m5.4xlarge" });
    world.occupy();
    editNodes(world, { spec: { taints: [rotate] } });
    world.deploy("web");
    await world.run("1m");
    expect(["main", "large"].map(world.desired)).toEqual([3, 0]);
  });

  test("that lifts a declared taint launches nothing for other pods while another group will do", async () => {
    const world = await settled({ tags: { [`${templateTag}taint/dedicated`]: "batch:NoSchedule" } });
    world.group("large", { zones: "a", type: "m5.4xlarge" });
    editNodes(world, { spec: { taints: [] } });
    world.deploy("web", 3);
    await world.run("1m");
    expect(["main", "large"].map(world.desired)).toEqual([2, 1]);
  });

  test.each([
    ["adds a label", { retiring: "true" }, without("retiring")],
    ["changes a label", { pool: "old" }, { nodeSelector: { pool: "web" } }],
    ["removes a label", { pool: null }, { nodeSelector: { pool: "web" } }],
    ["changes a declared label", { group: "old" }, { nodeSelector: { group: "main" } }],
  ])("that %s does not keep pods from getting a node", async (_, labels, spec) => {
    const world = await settled({ node: { labels: { pool: "web" } } });
    editNodes(world, { metadata: { labels } });
    world.deploy("web", 1, { spec });
    await world.run("2m");
    expect([world.running("web"), world.desired("main")]).toEqual([1, 3]);
  });

  test.each([
    ["kubectl-label", 2],
    ["gpu-operator", 3],
  ])("that adds a label with %s leaves a pod that needs it with %i nodes in the group", async (manager, desired) => {
    const world = await settled();
    world.occupy();
    const fieldsV1 = { "f:metadata": { "f:labels": { "f:tuned": {} } } };
    const managedFields = [{ manager, time: formatTime(world.clock.now()), fieldsV1 }];
    editNodes(world, { metadata: { labels: { tuned: "yes" }, managedFields } });
    world.deploy("web", 1, { spec: { nodeSelector: { tuned: "yes" } } });
    await world.run("20s");
    expect(world.desired("main")).toBe(desired);
  });
});

test("a taint that the nodes do register with costs one launch, once", async () => {
  const world = await settled({ node: { taints: [rotate] } });
  world.deploy("web");
  await world.run("2m");
  await world.stop();
  world.deploy("other");
  await world.run("40m", 600_000);
  expect(world.desired("main")).toBe(3);
  expect(world.told("other")).toContain("does not tolerate taint rotate");
});

test("a taint that 0.1.0 stored as an empty group's does not keep pods from getting a node", async () => {
  const world = await settled();
  world.aws.autoScaling.group("main").desired = 0;
  await world.run("2m");
  await world.stop();
  const { metadata, data } = templatesMap(world);
  const [[name, { revision, labels, overhead, types, emptySince }]] = JSON.parse(data.value);
  const surprises = { extraTaints: [rotate], missingTaints: [], missingLabels: ["group"], missingResources: [] };
  const value = JSON.stringify([[name, { revision, labels, overhead, types, emptySince, surprises }]]);
  world.cluster.patch("ConfigMap", metadata, { data: { version: "1", value } });
  world.deploy("web", 1, { spec: { nodeSelector: { group: "main" } } });
  await world.pass();
  expect(JSON.parse(templatesMap(world).data.value)).toEqual(JSON.parse(value));
  await world.run("1m");
  expect([world.running("web"), world.desired("main")]).toEqual([1, 1]);
});

test("a DaemonSet is charged what its pods ask, in every group", async () => {
  const world = await settled();
  world.group("empty", { zones: "a" });
  world.group("large", { zones: "a", type: "m5.xlarge" });
  const { spec } = pod("agent");
  const metadata = { namespace: "shop", name: "agent", uid: "uid-agent" };
  world.cluster.put({ kind: "DaemonSet", metadata, spec: { template: { spec } } });
  for (const {
    metadata: { name },
  } of world.cluster.all("Node")) {
    world.cluster.put(pod(`agent-${name}`, { on: name, owner: "DaemonSet/agent", cpu: "800m" }));
  }
  world.deploy("web");
  await world.pass();
  expect(["main", "empty", "large"].map(world.desired)).toEqual([2, 0, 1]);
});

test.each([
  ["", [], false],
  [", and a restart", [], true],
  [
    ", and the taint of its removal",
    [{ key: "ToBeDeletedByClusterAutoscaler", value: "1", effect: "NoSchedule" }],
    false,
  ],
])("an instance that returns from a warm pool to its old Node is starting%s", async (_, taints, restarts) => {
  const world = await rig("--max-node-startup-time=5m");
  const group = world.group("main", { zones: "a", counts: [1], warmPoolSize: 1, min: 1 });
  await world.run("6m", 180_000);
  const [member] = group.members.splice(0);
  Object.assign(group, { min: 0, desired: 0, launchesFrom: Number.POSITIVE_INFINITY });
  const unreachable = { key: "node.kubernetes.io/unreachable", effect: "NoSchedule" };
  const conditions = [{ type: "Ready", status: "Unknown", lastTransitionTime: formatTime(world.clock.now()) }];
  editNodes(world, { spec: { taints: [unreachable, ...taints] }, status: { conditions } });
  await world.run("2m");
  world.deploy("web");
  await world.pass();
  group.members.push(member);
  await world.run("20s");
  if (restarts) await world.stop();
  await world.run("1m");
  const { registered } = world.status().nodeGroups[0].health.nodeCounts;
  expect([group.desired, registered.notStarted, registered.unready.total]).toEqual([1, 1, 0]);
});
