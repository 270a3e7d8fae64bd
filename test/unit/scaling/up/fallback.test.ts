import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { defaultAssumptions } from "../../../../sandbox/aws/autoscaling/state.ts";
import { launchRangeBySize } from "../../../../src/scaling/up/decide/zones.ts";
import { zoneKey } from "../../../support/manifests.ts";
import { noRebalancing, rig, zone } from "./rig.ts";

const againstB = { zonePreference: [zone("a"), zone("c")] };

describe("an EKS group with a node in each of three zones, a maximum of 5 and the stock role", () => {
  async function scene() {
    const world = await rig();
    world.stockRole();
    const group = world.managedGroup("main", { counts: [1, 1, 1], max: 5, ...againstB });
    world.occupy();
    world.pinned("prometheus", "b");
    await world.run("1h", 120_000);
    return { world, group };
  }

  test("nothing is launched in vain, and the statement in the pod's Event fixes it", async () => {
    const { world } = await scene();
    expect(world.launched("main")).toHaveLength(3);
    expect(new Set(world.writes())).toEqual(new Set(["LaunchInstances"]));
    expect(new Set(world.said("NotTriggerScaleUp")).size).toBe(1);
    const { Action } = JSON.parse(/\{"Effect".*?\}/.exec(world.told("prometheus"))[0]);
    world.stockRole({ plus: Action });
    await world.run("12m");
    expect(world.running("prometheus")).toBe(1);
    expect(world.counts("main")).toEqual([1, 2, 1]);
  });

  test("so does the maximum in it", async () => {
    const { world, group } = await scene();
    const command =
      /aws eks update-nodegroup-config --cluster-name test --nodegroup-name main --scaling-config maxSize=(\d+)/;
    group.max = Number(command.exec(world.told("prometheus"))[1]);
    await world.run("3m");
    expect(group.max).toBe(6);
    expect(world.running("prometheus")).toBe(1);
  });
});

test("the quote holds however AWS breaks its ties", () => {
  const zones = fc.array(fc.record({ count: fc.nat(5), pinned: fc.nat(3) }), { minLength: 1, maxLength: 5 });
  const property = fc.property(zones, fc.infiniteStream(fc.nat()), (given, picks) => {
    const [counts, pinned] = [given.map((each) => each.count), given.map((each) => each.pinned)];
    const { least, most } = launchRangeBySize(counts, pinned, 0);
    const now = [...counts];
    let launches = 0;
    for (; pinned.some((wanted, at) => now[at] - counts[at] < wanted); launches++) {
      const tied = [...now.keys()].filter((at) => now[at] === Math.min(...now));
      now[tied[picks.next().value % tied.length]]++;
    }
    expect(launches).toBeGreaterThanOrEqual(least);
    expect(launches).toBeLessThanOrEqual(most);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("the fallback stops as soon as the zone is served", async () => {
  const world = await rig();
  world.stockRole();
  world.group("main", { counts: [1, 1, 1], zonePreference: [zone("b")] });
  world.occupy();
  world.pinned("metrics", "b");
  await world.run("2m");
  expect(world.counts("main")).toEqual([1, 2, 1]);
});

test("a group that can name the zone is preferred to surplus nodes in one that cannot", async () => {
  const world = await rig();
  world.group("wide", { launchConfiguration: true });
  world.group("zonal", { zones: "b", type: "m5.xlarge" });
  world.pinned("metrics", "b");
  await world.run("1m");
  expect([world.desired("wide"), world.desired("zonal")]).toEqual([0, 1]);
});

test("more surplus nodes than the budget are refused, with the flag that allows them", async () => {
  const world = await rig();
  world.stockRole();
  world.group("main", { counts: [0, 2, 0], max: 20, ...noRebalancing });
  world.occupy();
  world.pinned("metrics", "b");
  await world.run("1m");
  expect(world.desired("main")).toBe(2);
  expect(world.told("metrics")).toContain("Set --max-surplus-nodes=6");
});

test("planning again does not renew the budget of surplus nodes", async () => {
  const world = await rig();
  world.stockRole();
  world.group("main", { max: 50, ...againstB, ...noRebalancing });
  world.deploy("cache", 8, { spec: { nodeSelector: { [zoneKey]: zone("b") } } });
  await world.run("5m");
  expect(world.counts("main")).toEqual([2, 2, 2]);
});

test("a lead that AZRebalance would undo, and that cannot be evened, is refused with the command", async () => {
  const world = await rig();
  world.group("main", { counts: [1, 2, 1], max: 5 });
  world.occupy();
  world.pinned("metrics", "b");
  await world.run("1m");
  expect(world.writes()).toEqual([]);
  expect(world.told("metrics")).toContain(
    "suspend-processes --auto-scaling-group-name=main --scaling-processes AZRebalance",
  );
  await world.stop();
  world.flags = ["--suspend-az-rebalance"];
  await world.run("2m");
  expect(world.aws.autoScaling.group("main").suspended).toEqual(["AZRebalance"]);
  expect(world.counts("main")).toEqual([1, 3, 1]);
});

test("a group in a rolling update gets no surplus nodes", async () => {
  const world = await rig();
  world.stockRole({ plus: ["autoscaling:DescribeInstanceRefreshes"] });
  world.group("main", { counts: [1, 1, 1], suspended: ["InstanceRefresh"], ...againstB });
  world.aws.autoScaling.editTemplate("main", { InstanceType: "m5a.large" });
  world.aws.autoScaling.startRefresh("main");
  world.occupy();
  world.pinned("metrics", "b");
  await world.run("2m");
  expect(world.launched("main")).toHaveLength(3);
  expect(world.told("metrics")).toContain("no surplus nodes are added while");
});

test("throttling is no reason to fall back", async () => {
  const world = await rig();
  world.group("main", againstB);
  world.aws.faults.inject({ operation: "LaunchInstances", effect: "throttle", times: 4 });
  world.pinned("metrics", "b");
  await world.run("2m");
  expect(world.counts("main")).toEqual([0, 1, 0]);
  expect(new Set(world.aws.writes().map(({ input }) => input.ClientToken)).size).toBe(1);
});

const otherwise = {
  launchRaisesDesired: false,
  launchRejectedBeyondMax: false,
  launchRejectedWhileSuspended: false,
  launchRejectedDuringRefresh: false,
  rejectionCode: "ResourceContention",
  unsupportedCode: "ValidationError",
  launchWorksOnManagedGroups: false,
  launchNeedsTemplateRights: true,
  listingLagMs: 20_000,
  fillsEmptiestZone: false,
  rebalanceGap: 3,
  protectionStopsRebalancing: false,
  suspensionSurvivesEksUpdate: false,
  repeatedTerminationDecrements: true,
  spotWarningEndsService: false,
};

test("every assumption of the simulated groups has its opposite here", () => {
  expect(Object.keys(otherwise).sort()).toEqual(Object.keys(defaultAssumptions).sort());
});

describe.each(Object.entries(otherwise))("when %s is %s", (name, value) => {
  test.each(["stock", "zonal"])(
    "launches are bounded, no pod is killed, and the pod runs or gets an Event (%s role)",
    async (role) => {
      const world = await rig();
      world.aws.autoScaling.assumptions[name] = value;
      world.stockRole({ plus: role === "zonal" ? ["autoscaling:LaunchInstances", "ec2:CreateFleet"] : [] });
      world.managedGroup("main", { counts: [1, 1, 1], ...againstB });
      world.occupy();
      world.pinned("metrics", "b");
      await world.run("30m", 180_000);
      const isOutOfReach = name === "fillsEmptiestZone" && role === "stock";
      expect(world.running("metrics")).toBe(isOutOfReach ? 0 : 1);
      expect(world.told("metrics")).toContain(isOutOfReach ? "autoscaling:LaunchInstances" : "triggered scale-up");
      expect(world.launched("main").length).toBeLessThanOrEqual(6);
      expect(world.cluster.killed).toEqual([]);
    },
  );
});

test.each([true, false])("a maximum lowered just before the launch is not exceeded (rejected: %s)", async (rejects) => {
  const world = await rig();
  world.aws.autoScaling.assumptions.launchRejectedBeyondMax = rejects;
  const group = world.group("main", { counts: [1, 1, 1] });
  world.occupy();
  world.aws.faults.inject({ operation: "LaunchInstances", effect: { before: () => Object.assign(group, { max: 3 }) } });
  world.pinned("metrics", "b");
  await world.run("10m");
  expect(world.launched("main")).toHaveLength(3);
  expect(world.told("metrics")).toContain("Raise the maximum of main to 4");
});

test.each([true, false])("a suspended Launch process is respected (AWS rejects: %s)", async (rejects) => {
  const world = await rig();
  world.aws.autoScaling.assumptions.launchRejectedWhileSuspended = rejects;
  world.group("main", { suspended: ["Launch"] });
  world.pinned("metrics", "b");
  await world.run("1m");
  expect(world.writes()).toEqual([]);
  expect(world.told("metrics")).toContain("Launch process is suspended");
});

test.each([true, false])(
  "an instance refresh does not keep an empty zone from a pod (AWS rejects: %s)",
  async (rejects) => {
    const world = await rig();
    world.aws.autoScaling.assumptions.launchRejectedDuringRefresh = rejects;
    world.group("main", { counts: [1, 0, 1], suspended: ["InstanceRefresh"] });
    world.aws.autoScaling.startRefresh("main");
    world.occupy();
    world.pinned("metrics", "b");
    await world.run("2m");
    expect(world.counts("main")).toEqual([1, 1, 1]);
  },
);
