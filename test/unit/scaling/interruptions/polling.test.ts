import { describe, expect, test } from "vitest";
import { noticeOn } from "../../../../src/scaling/groups/decide/interruption-notice.ts";
import { rig } from "../up/rig.ts";

const day = 86_400_000;
const spot = { onDemandPercent: 0 };
const keep = { annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" } };

/** Two full nodes, and no queue. */
async function scene(options, { pods = {}, prepare = (_world) => {} } = {}) {
  const world = await rig("--scale-down-enabled=false");
  const group = world.group("main", { zones: "a", counts: [2], ...options });
  world.deploy("web", 2, pods);
  prepare(world);
  await world.handleInterruptions();
  const [{ id, privateDnsName: name }] = world.launched("main");
  const notice = () => noticeOn(world.cluster.get("Node", { name }).metadata.annotations);
  return { world, group, id, name, notice };
}

const polls = ({ aws }) =>
  ["DescribeSpotInstanceRequests", "DescribeInstanceStatus"].map(
    (name) => aws.calls.filter(({ operation }) => operation === name).length,
  );

describe("without a queue", () => {
  test("a Spot warning is found, and the node is replaced and drained before it is reclaimed", async () => {
    const { world, id } = await scene(spot);
    world.aws.ec2.warnOfSpotInterruption(id);
    await world.run("150s");
    expect([world.cluster.killed, world.running("web"), world.launched("main").length]).toEqual([[], 2, 3]);
    expect([world.desired("main"), world.said("Interruption").length]).toEqual([2, 1]);
  });

  test("maintenance is found, follows a postponement, and ends with a cancellation", async () => {
    const { world, id, notice } = await scene({ max: 2 }, { pods: keep });
    const event = world.aws.ec2.scheduleEvent(id, { notBefore: world.clock.now() + day });
    await world.run("1m");
    expect(notice()).toEqual({ kind: "maintenance", deadline: event.notBefore, hooks: [] });
    event.notBefore += day;
    await world.run("5m");
    expect(notice().deadline).toBe(event.notBefore);
    event.description = `[Canceled] ${event.description}`;
    await world.run("5m");
    expect([notice(), world.writes()]).toEqual([undefined, []]);
  });

  test("a notice that someone takes off stays off", async () => {
    const { world, id, name, notice } = await scene({ max: 2 }, { pods: keep });
    world.aws.ec2.scheduleEvent(id, { notBefore: world.clock.now() + day });
    await world.run("1m");
    world.cluster.patch("Node", { name }, { metadata: { annotations: { "ballast/interruption": null } } });
    await world.run("6m");
    expect([polls(world)[1], notice()]).toEqual([2, undefined]);
  });

  test.each([
    ["On-Demand", {}, [0, 1]],
    ["Spot", spot, [30, 1]],
  ])("five idle minutes of %s nodes cost few calls", async (_, options, calls) => {
    const { world } = await scene(options);
    await world.run("5m");
    expect(polls(world)).toEqual(calls);
  });

  test("the Cluster Autoscaler's policy costs one log line for each read, and no Warning", async () => {
    const { world } = await scene(spot, { prepare: (each) => each.stockRole() });
    await world.run("12m", 240_000);
    const lines = world.logs.lines.filter(({ msg }) => /unnoticed/.test(msg));
    expect([polls(world), lines.length, world.said("InterruptionsUnread")]).toEqual([[2, 2], 2, []]);
  });

  test("reads that keep failing raise a Warning", async () => {
    const { world } = await scene(spot);
    world.aws.faults.inject({ operation: "DescribeSpotInstanceRequests", effect: "internal-error" });
    await world.run("1m");
    expect(world.said("InterruptionsUnread")).toEqual([expect.stringContaining("Spot warnings may go unnoticed")]);
  });
});

describe("under Capacity Rebalancing", () => {
  test.each([
    ["at once, and ends the instance's service", 0, true],
    ["at once", 0, false],
    ["late", 25_000, false],
  ])(
    "a Spot warning costs one launch and no other node, when Auto Scaling launches %s",
    async (_, correctionMs, ends) => {
      const { world, group, id } = await scene({ ...spot, capacityRebalance: true, terminationHookMs: 60_000 });
      world.aws.autoScaling.timings.correctionMs = correctionMs;
      world.aws.autoScaling.assumptions.spotWarningEndsService = ends;
      world.aws.ec2.warnOfSpotInterruption(id);
      await world.run("150s");
      const states = world.launched("main").map(({ state }) => state);
      expect([states, group.desired, world.running("web")]).toEqual([["terminated", "running", "running"], 2, 2]);
      expect(world.cluster.killed).toEqual([]);
    },
  );

  test("another group is used when Auto Scaling finds no replacement", async () => {
    const { world, id } = await scene(
      { ...spot, capacityRebalance: true, max: 2 },
      { prepare: (each) => each.group("spare", { zones: "a" }) },
    );
    world.aws.autoScaling.failLaunches({ group: "main" });
    world.aws.ec2.warnOfSpotInterruption(id);
    await world.run("90s");
    expect([world.desired("spare"), world.running("web")]).toEqual([1, 2]);
  });
});
