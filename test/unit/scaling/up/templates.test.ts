import { describe, expect, test } from "vitest";
import { templateTag } from "../../../support/groups.ts";
import { boundClaim, mounting } from "../../../support/manifests.ts";
import { rig } from "./rig.ts";

test("an empty group is known by what only EKS has, before and after a restart", async () => {
  const world = await rig();
  const taints = [{ key: "batch", effect: "NO_SCHEDULE" }];
  world.managedGroup("batch", { zones: "a", labels: { tier: "batch" }, taints });
  const spec = { nodeSelector: { tier: "batch" }, tolerations: [{ key: "batch", operator: "Exists" }] };
  world.deploy("web");
  for (const round of [1, 2]) {
    world.deploy("job", 1, { spec });
    await world.run("1m");
    expect([world.running("job"), world.launched("batch").length]).toEqual([1, round]);
    world.deploy("job", 0);
    await world.run("14m");
    await world.stop();
  }
  expect(world.told("web")).toContain("Group batch in us-west-2a: it does not tolerate taint batch:NoSchedule");
});

test("a hundred tiny pods get as many nodes as the pod limit demands, in one scale-up", async () => {
  const world = await rig();
  world.group("small", { zones: "a" });
  world.deploy("tiny", 100, { cpu: "1m" });
  await world.run("1m");
  expect([world.running("tiny"), world.desired("small"), world.writes().length]).toEqual([100, 4, 1]);
});

test("an edit of an emptied group outranks its old, hand-tainted node", async () => {
  const world = await rig();
  const group = world.group("batch", { zones: "a", counts: [1] });
  await world.run("1m");
  world.cluster.patch("Node", world.cluster.all("Node")[0].metadata, {
    spec: { taints: [{ key: "mine", effect: "NoSchedule" }] },
  });
  await world.run("20m", 120_000);
  world.deploy("job", 1, { cpu: "3", spec: { nodeSelector: { tier: "new" } } });
  await world.run("10m", 120_000);
  expect(group.desired).toBe(0);
  group.tags[`${templateTag}label/tier`] = "new";
  world.aws.autoScaling.editTemplate("batch", { InstanceType: "m7i.xlarge" });
  await world.run("1m");
  expect(group.desired).toBe(1);
});

describe("nodes that differ from their templates", () => {
  test.each([
    [
      "a late GPU driver",
      { capacity: { "nvidia.com/gpu": "0" } },
      { status: { allocatable: { "nvidia.com/gpu": "1" } } },
    ],
    [
      "an undeclared start-up taint",
      { taints: [{ key: "agent/booting", effect: "NoSchedule" }] },
      { spec: { taints: [] } },
    ],
  ])("%s costs no second node", async (_, atFirst, later) => {
    const world = await rig();
    world.group("gpu", { zones: "a", type: "g4dn.xlarge", node: atFirst });
    world.deploy("train", 1, { requests: { "nvidia.com/gpu": "1" } });
    await world.run("4m");
    expect(world.running("train")).toBe(0);
    world.cluster.patch("Node", world.cluster.all("Node")[0].metadata, later);
    await world.run("1m");
    expect([world.running("train"), world.launched("gpu").length]).toEqual([1, 1]);
  });

  test("after one wrong guess another group serves", async () => {
    const world = await rig();
    world.group("small", { zones: "a", node: { allocatable: { memory: "4Gi" } } });
    world.group("large", { zones: "a", type: "m5.xlarge" });
    world.deploy("web", 1, { requests: { memory: "6Gi" } });
    await world.run("15m");
    expect([world.running("web"), world.launched("small").length, world.desired("small")]).toEqual([1, 1, 0]);
  });

  const mixed = { zones: "a", types: ["m5.xlarge", "m5.large"], typePreference: ["m5.large"] };

  test("a group that is certain to fit is preferred to a mixed one that may", async () => {
    const world = await rig();
    world.group("spot", mixed);
    world.group("sure", { zones: "a", type: "m5.4xlarge" });
    world.deploy("web", 1, { requests: { memory: "12Gi" } });
    await world.pass();
    expect(["spot", "sure"].map(world.desired)).toEqual([0, 1]);
  });

  test("a mixed group is tried a bounded number of times, with a Warning that its sizes differ", async () => {
    const world = await rig();
    world.group("spot", mixed);
    world.deploy("web", 1, { requests: { memory: "12Gi" } });
    await world.run("2h", 240_000);
    expect([world.launched("spot").length, world.desired("spot")]).toEqual([3, 0]);
    expect(world.said("InstanceSizesDiffer")[0]).toContain("differ in size");
    expect(world.told("web")).toContain("did not fit the real node, as it needs 12Gi of memory");
  });

  test("attach limits decide how many nodes tiny pods get", async () => {
    const world = await rig();
    world.cluster.volumeLimit = 5;
    world.group("main", { zones: "a" });
    for (let index = 0; index < 12; index++) {
      world.cluster.put(...boundClaim(`data${index}`));
      world.deploy(`db${index}`, 1, { cpu: "10m", spec: mounting(`data${index}`) });
    }
    await world.run("3m");
    expect(world.cluster.all("Pod").filter(({ spec }) => spec.nodeName)).toHaveLength(12);
    expect(world.launched("main")).toHaveLength(3);
  });
});
