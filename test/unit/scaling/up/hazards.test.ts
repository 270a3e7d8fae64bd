import { describe, expect, test } from "vitest";
import { noRebalancing, rig } from "./rig.ts";

describe("the plans that follow a scale-up add no more", () => {
  test("when small pods are older than the large ones that they were packed around", async () => {
    const world = await rig();
    world.group("main", { zones: "a", max: 20 });
    world.deploy("small", 4, { cpu: "700m" });
    world.deploy("large", 4, { cpu: "1200m" });
    await world.run("20s");
    expect([world.writes(), world.desired("main")]).toEqual([["SetDesiredCapacity"], 4]);
  });

  test("when an older pod would fit the node of a pod that is tied to its zone", async () => {
    const world = await rig();
    world.group("main", noRebalancing);
    world.deploy("web");
    world.pinned("metrics", "b");
    await world.run("20s");
    expect(world.desired("main")).toBe(2);
  });
});

describe("a workload keeps its budget", () => {
  async function rounds(afterLaunch) {
    const world = await rig(
      "--max-fruitless-launches=1",
      "--scale-down-unneeded-time=1m",
      "--scale-down-delay-after-add=0s",
    );
    world.group("main", { zones: "a" });
    for (let round = 1; round <= 3; round++) {
      world.deploy("job");
      await world.run("10s");
      expect(world.desired("main")).toBe(1);
      await afterLaunch(world);
      world.deploy("job", 0);
      await world.run("4m");
      expect(world.desired("main")).toBe(0);
    }
  }

  test("when its pods are gone before their node comes", () => rounds(() => {}));

  test("when its pods run between two iterations, and their launch counts as a success", () =>
    rounds(async (world) => {
      await world.clock.advance(40_000);
      world.aws.tick();
      world.cluster.step(world.aws);
      expect(world.running("job")).toBe(1);
      world.deploy("job", 0);
      await world.pass();
      expect(JSON.parse(world.ledgerMap().data.value).launches.at(-1).served).toHaveLength(1);
    }));
});

test("the instances of a group that has no node here are taken to be another cluster's, and stay", async () => {
  const world = await rig();
  world.group("theirs", { desired: 3, node: { neverJoins: true } });
  await world.run("20m", 300_000);
  expect(world.writes()).toEqual([]);
  expect(world.said("InstanceNeverJoined")[0]).toContain("it may serve another cluster");
});

test("an instance is not terminated for a dead Node that it left behind under an earlier name", async () => {
  const world = await rig();
  world.group("main", { zones: "a", desired: 1 });
  world.occupy();
  const [{ spec, metadata }] = world.cluster.all("Node");
  world.cluster.put({ kind: "Node", metadata: { name: "old-name" }, spec, status: {} });
  await world.run("40m", 300_000);
  expect([world.writes(), world.cluster.killed]).toEqual([[], []]);
  expect(world.cluster.get("Node", metadata).metadata.annotations["ballast/scale-down"]).toContain("node old-name");
});

test("a weighted group that launched a heavier type than was asked for shrinks again", async () => {
  const world = await rig();
  const weights = { "m5.2xlarge": 4, "m5.large": 1 };
  world.group("main", { zones: "a", types: Object.keys(weights), weights, typePreference: ["m5.2xlarge"] });
  world.deploy("web");
  await world.run("1m");
  expect([world.running("web"), world.desired("main")]).toEqual([1, 4]);
  world.deploy("web", 0);
  await world.run("16m", 120_000);
  expect([world.launched("main").length, world.counts("main")]).toEqual([1, [0]]);
});
