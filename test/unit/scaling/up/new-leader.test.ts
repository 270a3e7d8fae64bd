import { describe, expect, test } from "vitest";
import { withRecentWrites } from "../../../../src/scaling/groups/decide/recent-writes.ts";
import { inheritedWrites } from "../../../../src/scaling/launches/decide/inherited-writes.ts";
import { noRebalancing, rig } from "./rig.ts";

const lag = (world) => world.aws.faults.inject({ operation: "DescribeAutoScalingGroups", effect: { lagMs: 40_000 } });
const sizesSet = (world) =>
  world.aws
    .writes()
    .flatMap(({ input }) => input.DesiredCapacity ?? [])
    .map(Number);

describe("a new leader whose listings lag", () => {
  test.each([
    ["its predecessor's record", () => {}],
    [
      "a damaged record",
      (world) => world.cluster.patch("ConfigMap", world.ledgerMap().metadata, { data: { value: "{" } }),
    ],
    ["no record", (world) => world.cluster.remove("ConfigMap", world.ledgerMap().metadata)],
    [
      "a record from before another controller held the Lease",
      (world) => {
        const { data } = world.ledgerMap();
        data.value = JSON.stringify({ ...JSON.parse(data.value), launches: [] });
        world.followsAnother = true;
      },
    ],
  ])("never lowers the desired capacity, with %s", async (_, spoil) => {
    const world = await rig();
    world.group("main", { zones: "a", counts: [2] });
    world.occupy();
    lag(world);
    world.deploy("web", 5);
    await world.pass();
    await world.stop();
    spoil(world);
    world.deploy("web", 1);
    await world.run("90s");
    expect([sizesSet(world), world.cluster.killed]).toEqual([[7], []]);
    world.deploy("web", 6);
    await world.run("10s");
    expect(world.desired("main")).toBe(8);
  });

  test.each(["a scale-down", "an edit"])("never lowers it from a listing that is older than %s too", async (cause) => {
    const world = await rig("--scale-down-unneeded-time=0");
    const group = world.group("main", { zones: "a", counts: [2] });
    world.deploy("web", cause === "an edit" ? 2 : 1);
    await world.aws.tick();
    if (cause === "an edit") await world.pass();
    const stale = await world.aws.invoke({ service: "autoscaling", operation: "DescribeAutoScalingGroups", input: {} });
    if (cause === "an edit") group.desired = 3;
    await world.run("10s");
    world.deploy("web", 7);
    await world.pass();
    expect(group.desired).toBe(7);
    await world.stop();
    const { invoke } = world.aws;
    world.aws.invoke = (call) => (call.operation === "DescribeAutoScalingGroups" ? stale : invoke(call));
    world.deploy("web", 4);
    await world.run("20s");
    expect([sizesSet(world), world.cluster.killed]).toEqual([[7], []]);
  });

  test("counts a launch in one zone, and adds to it", async () => {
    const world = await rig();
    world.group("main", noRebalancing);
    lag(world);
    for (const name of ["one", "two"]) world.pinned(name, "b");
    await world.pass();
    await world.stop();
    world.deploy("web");
    await world.run("90s");
    expect([world.launched("main").length, world.desired("main"), world.running("web")]).toEqual([3, 3, 1]);
    expect(sizesSet(world).filter((size) => size < 2)).toEqual([]);
  });

  test("does not terminate an instance a second time", async () => {
    const world = await rig("--scale-down-unneeded-time=0");
    world.group("main", { zones: "a", counts: [2], terminationHookMs: 600_000 });
    world.aws.autoScaling.assumptions.repeatedTerminationDecrements = true;
    world.deploy("web");
    lag(world);
    await world.run("10s");
    await world.stop();
    await world.run("90s");
    expect([world.writes(), world.desired("main")]).toEqual([["TerminateInstanceInAutoScalingGroup"], 1]);
  });

  test("leaves no protection behind", async () => {
    const world = await rig();
    const group = world.group("main", { zones: "a", counts: [2] });
    world.occupy();
    world.aws.autoScaling.failLaunches();
    world.deploy("web");
    await world.pass();
    await world.clock.advance(1000);
    lag(world);
    await world.run("1s");
    expect(group.members.filter((member) => member.protected)).toHaveLength(2);
    await world.stop();
    await world.run("90s");
    expect([group.desired, group.members.filter((member) => member.protected)]).toEqual([2, []]);
  });
});

test.each([
  [[], 5],
  [["i-1"], 4],
  [["i-1", "i-2"], 3],
])("a launch counts less its instances that were terminated since (%j)", (gone, desired) => {
  const launch = { group: "main", stage: "filled", method: "resize", from: 3, units: 2, zones: [], openedAt: 0 };
  const writes = inheritedWrites(
    {
      launches: [{ ...launch, instances: ["i-1", "i-2"] }],
      terminations: gone.map((instance) => ({ group: "main", instance, at: 1000 })),
    },
    2000,
  ).flatMap(([, some]) => some);
  expect(withRecentWrites({ desired: 3, instances: [] }, writes, 2000).group.desired).toBe(desired);
});
