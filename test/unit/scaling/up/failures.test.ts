import { describe, expect, test } from "vitest";
import { node } from "../../../support/manifests.ts";
import { noRebalancing, priorities, rig, zone } from "./rig.ts";

describe("favoured groups without capacity", () => {
  async function scene({ flags = [], first = {} } = {}) {
    const world = await rig("--expander=priority", ...flags);
    world.cluster.put(priorities("10: [spot]\n1: [demand]"));
    world.aws.autoScaling.failLaunches({ spot: true });
    for (const name of ["spot-1", "spot-2", "spot-3"]) {
      world.group(name, { onDemandPercent: 0, ...(name === "spot-1" && first) });
    }
    world.group("demand");
    world.deploy("web");
    return world;
  }
  const raised = (world) =>
    world.aws.writes().flatMap(({ input }) => (input.DesiredCapacity > 0 ? [input.AutoScalingGroupName] : []));

  test("each is tried once, and the last resort grows within two minutes", async () => {
    const world = await scene();
    await world.run("120s");
    expect(world.running("web")).toBe(1);
    expect(raised(world).sort()).toEqual(["demand", "spot-1", "spot-2", "spot-3"]);
    expect(["spot-1", "spot-2", "spot-3"].map(world.desired)).toEqual([0, 0, 0]);
    expect(world.said("ScaleUpFailed")).toHaveLength(3);
    expect(world.status().nodeGroups[1].scaleUp).toMatchObject({
      status: "Backoff",
      backoffInfo: { errorCode: "InsufficientInstanceCapacity" },
    });
  });

  test("none is tried again before the untried ones, however short the back-off", async () => {
    const world = await scene({ flags: ["--initial-node-group-backoff-duration=1s"] });
    await world.run("120s");
    expect(raised(world)).toHaveLength(4);
    expect(world.running("web")).toBe(1);
  });

  test("capacity that is missing below a minimum does not count as coming", async () => {
    const world = await scene({ first: { min: 2 } });
    await world.run("120s");
    expect(world.running("web")).toBe(1);
    expect(world.said("GroupUnfilled").join()).toContain("spot-1");
  });
});

test("a zone without capacity backs off alone, for ever longer, and serves once it has some", async () => {
  const world = await rig();
  world.group("main", noRebalancing);
  const mend = world.aws.autoScaling.failLaunches({ zone: zone("b") });
  world.pinned("stuck", "b");
  await world.run("1m");
  world.pinned("fine", "a");
  await world.run("33m");
  expect(world.running("fine")).toBe(1);
  const tries = world.aws.writes().filter(({ input }) => input.AvailabilityZones?.[0] === zone("b"));
  expect(tries).toHaveLength(3);
  mend();
  await world.run("4m");
  expect(world.running("stuck")).toBe(1);
});

test("a quota backs off the whole group", async () => {
  const world = await rig();
  world.group("main");
  world.aws.autoScaling.failLaunches({ code: "VcpuLimitExceeded" });
  world.pinned("one", "a");
  world.pinned("two", "b");
  await world.run("3m");
  expect(world.writes()).toEqual(["LaunchInstances"]);
  expect(world.told("two")).toContain("VcpuLimitExceeded");
});

test("a group that may not be resized says so, and another serves", async () => {
  const world = await rig();
  world.group("small", { zones: "a" });
  world.group("large", { zones: "a", type: "m5.xlarge" });
  const match = (input) => input.AutoScalingGroupName === "small";
  world.aws.faults.inject({ operation: "SetDesiredCapacity", match, effect: "deny" });
  world.deploy("web");
  await world.pass();
  expect(world.desired("large")).toBe(1);
  expect(world.said("FailedToScaleUpGroup")).toEqual([expect.stringContaining("Allow autoscaling:SetDesiredCapacity")]);
});

describe("giving up on missing capacity", () => {
  async function scene() {
    const world = await rig();
    const group = world.group("ci", { zones: "a", counts: [5] });
    world.occupy();
    const mend = world.aws.autoScaling.failLaunches();
    world.deploy("job", 3);
    await world.pass();
    expect(group.desired).toBe(8);
    const arrive = () => {
      mend();
      world.aws.autoScaling.failLaunches({ after: 2 });
      world.aws.autoScaling.engine.fill(group);
    };
    return { world, group, arrive };
  }

  test.each([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])("kills no busy node when launches succeed before call %i", async (skip) => {
    const { world, group, arrive } = await scene();
    const fault = world.aws.faults.inject({ service: "autoscaling", skip, times: 1, effect: { before: arrive } });
    await world.run("150s");
    expect(fault.hits).toBe(1);
    expect(world.cluster.killed).toEqual([]);
    expect(group.desired).toBe(world.counts("ci")[0]);
    expect(group.members.filter((member) => member.protected)).toEqual([]);
  });

  test("leaves no protection behind after a crash", async () => {
    const { world, group } = await scene();
    await world.run("5s");
    expect(group.members.filter((member) => member.protected)).toHaveLength(5);
    await world.stop();
    await world.run("30s");
    expect(group.desired).toBe(5);
    expect(group.members.filter((member) => member.protected)).toEqual([]);
  });

  test.each(["SetDesiredCapacity", "SetInstanceProtection"])(
    "ends although its last %s is denied once",
    async (operation) => {
      const { world, group } = await scene();
      const match = (input) => !input.ProtectedFromScaleIn;
      const fault = world.aws.faults.inject({ operation, match, times: 1, effect: "deny" });
      await world.run("60s");
      expect([fault.hits, group.desired]).toEqual([1, 5]);
      expect(group.members.filter((member) => member.protected)).toEqual([]);
    },
  );

  test("never lowers the size without the right to protect, nor raises it further", async () => {
    const { world, group } = await scene();
    world.stockRole();
    await world.run("20m");
    expect(group.desired).toBe(8);
    expect(world.said("FailedToRevertScaleUp")).toEqual([expect.stringContaining("autoscaling:SetInstanceProtection")]);
    expect(world.told("job")).toContain("AWS cannot bring it to its desired size");
  });
});

describe("instances that never join", () => {
  async function scene(options = {}) {
    const world = await rig();
    const group = world.group("main", { zones: "a", counts: [4], ...options });
    world.occupy();
    group.node = { neverJoins: true };
    return { world, group };
  }
  const terminated = (world) => world.aws.writes().flatMap(({ input }) => input.InstanceId ?? []);

  test("are terminated once each, the good nodes stay, and scale-up stops", async () => {
    const { world, group } = await scene();
    const sizes = [];
    world.aws.onCall(() => sizes.push(group.desired));
    world.deploy("web");
    await world.run("3h", 240_000);
    expect(terminated(world)).toEqual(
      world
        .launched("main")
        .slice(4)
        .map(({ id }) => id),
    );
    expect(terminated(world)).toHaveLength(3);
    expect([Math.min(...sizes), world.running("resident")]).toEqual([4, 4]);
    expect(world.said("DeleteUnregistered")).toHaveLength(3);
    expect(world.told("web")).toContain("uses up --max-fruitless-launches (its instance never joined)");
  });

  test("are kept at the group's minimum", async () => {
    const { world, group } = await scene();
    Object.assign(group, { min: 5, desired: 5 });
    await world.run("20m", 240_000);
    expect(terminated(world)).toEqual([]);
    expect(world.said("InstanceNeverJoined")).toEqual([expect.stringContaining("at its minimum of 5")]);
  });

  test("are kept while a node without a providerID may be theirs", async () => {
    const { world, group } = await scene();
    group.desired = 5;
    world.cluster.put(node("anonymous"));
    await world.run("20m", 240_000);
    expect(terminated(world)).toEqual([]);
  });

  test("are kept while nodes cannot be read", async () => {
    const { world, group } = await scene();
    group.desired = 5;
    await world.pass();
    world.cluster.setWatchState("Node", "interrupted");
    await world.run("20m", 240_000);
    expect(terminated(world)).toEqual([]);
    world.cluster.setWatchState("Node", "live");
    await world.pass();
    expect(terminated(world)).toHaveLength(1);
  });
});

describe("the budget of fruitless launches", () => {
  /** Something outside takes every node away again, for a reason that Ballast cannot see. */
  async function sabotage(world, rounds, between = async () => {}) {
    for (let round = 0; round < rounds; round++) {
      await world.run("4m", 120_000);
      world.aws.autoScaling.update(world.aws.autoScaling.group("main"), { DesiredCapacity: 0 });
      await between();
    }
  }

  test.each([false, true])("ends a loop of unknown cause (restarting all the time: %s)", async (restarts) => {
    const world = await rig();
    world.group("main", { zones: "a" });
    world.deploy("web");
    await sabotage(world, 15, async () => restarts && (await world.stop()));
    expect(world.launched("main")).toHaveLength(3);
    expect(world.told("web")).toContain("3 launches for this workload did not help");
  });

  test("is the workload's own, and an edit of the group restores it", async () => {
    const world = await rig("--max-fruitless-launches=1");
    world.group("main", { zones: "a" });
    world.deploy("web");
    await sabotage(world, 2);
    world.deploy("other", 1, { cpu: "1400m", spec: { priority: 1 } });
    await world.run("2m");
    expect(world.launched("main")).toHaveLength(2);
    expect(world.running("web")).toBe(0);
    world.aws.autoScaling.editTemplate("main", { InstanceType: "m5a.large" });
    await world.run("3m");
    expect(world.running("web") + world.running("other")).toBe(2);
  });

  test("is not touched by a workload that comes and goes", async () => {
    const world = await rig("--max-fruitless-launches=1");
    world.group("main", { zones: "a" });
    for (let round = 1; round <= 3; round++) {
      world.deploy("batch", 1);
      await world.run("2m");
      expect(world.running("batch")).toBe(1);
      world.deploy("batch", 0);
      await world.run("14m");
      expect(world.desired("main")).toBe(0);
    }
  });

  test("a scheduler that refuses the pod costs one node, and the pod gets an Event", async () => {
    const world = await rig();
    world.group("main", { zones: "a" });
    world.cluster.schedules = false;
    world.deploy("web");
    await world.run("2h", 300_000);
    expect(world.launched("main")).toHaveLength(1);
    expect(world.told("web")).toContain("by the default scheduler's filters");
  });
});

describe("the launch record", () => {
  async function scene() {
    const world = await rig();
    world.group("main");
    world.pinned("metrics", "b");
    return world;
  }

  test("holds a launch before AWS hears of it", async () => {
    const world = await scene();
    const stored = [];
    const before = () => stored.push(world.ledgerMap().data.value);
    world.aws.faults.inject({ operation: "LaunchInstances", effect: { before } });
    await world.pass();
    expect(stored[0]).toContain(world.aws.writes()[0].input.ClientToken);
  });

  test("that cannot be written stops scale-up, until it can", async () => {
    const world = await scene();
    world.cluster.forbidden = /launches/;
    await expect(world.pass()).rejects.toThrow("forbidden");
    expect(world.writes()).toEqual([]);
    world.cluster.forbidden = undefined;
    await world.run("1m");
    expect(world.counts("main")).toEqual([0, 1, 0]);
  });

  test("that is damaged is reported and replaced, and nothing is launched twice", async () => {
    const world = await scene();
    await world.pass();
    await world.stop();
    world.cluster.patch("ConfigMap", world.ledgerMap().metadata, { data: { value: "{" } });
    await world.run("1m");
    expect(world.said("StateLost")).toHaveLength(1);
    expect(world.launched("main")).toHaveLength(1);
    expect(JSON.parse(world.ledgerMap().data.value).launches).toEqual([]);
  });

  test("of a later release is left alone, and nothing is launched", async () => {
    const world = await scene();
    await world.pass();
    await world.stop();
    const newer = world.cluster.patch("ConfigMap", world.ledgerMap().metadata, { data: { version: "2" } });
    world.pinned("more", "a");
    await world.run("1m");
    expect(world.ledgerMap()).toBe(newer);
    expect(world.launched("main")).toHaveLength(1);
    expect(world.told("more")).toContain("format version 2");
  });
});
