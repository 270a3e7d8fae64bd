import { describe, expect, test } from "vitest";
import { describeChange } from "../../../src/changes/change.ts";
import { stockPolicy } from "../../support/groups.ts";
import { zoneB } from "./account.ts";
import { startRig, why } from "./rig.ts";

const ids = (members) => members.map(({ id }) => id);
const writes = (rig) => rig.calls().flatMap(({ write, operation }) => (write ? operation : []));
const inB = { zone: zoneB, units: 2, token: "first" };
const steady = { suspended: ["AZRebalance"] };

describe("the desired capacity", () => {
  test("is set only from the value that the plan saw, with a diff and a cause", async () => {
    const rig = await startRig();
    const group = rig.add("main", { desired: 2 });
    const results = await Promise.all([3, 3, 5].map((to) => rig.writer.setDesired("main", { from: 2, to }, why)));
    expect([results.map(({ outcome }) => outcome), group.desired]).toEqual([["done", "done", "changed"], 3]);
    expect(rig.changes.map(describeChange)).toEqual(["update node group main (size: 2 -> 3)"]);
    expect(rig.changes[0].cause).toEqual(why.cause);
    expect(await rig.writer.setDesired("absent", { from: 0, to: 1 }, why)).toEqual({ outcome: "gone" });
  });

  test("is lowered only under protection, so that a late launch costs no busy node", async () => {
    const rig = await startRig();
    const busy = ids(rig.add("main", { desired: 5, ...steady }).members);
    const lift = rig.sim.failLaunches();
    await rig.resize("main", 8);
    const lower = () => rig.writer.setDesired("main", { from: 8, to: 5 }, why);
    expect(await lower()).toMatchObject({ outcome: "unprotected", instanceIds: busy.toSorted() });
    expect(await rig.writer.protect("main", busy, true, why)).toEqual(busy.toSorted());
    const launchLate = () => {
      lift();
      return rig.pass(2);
    };
    rig.aws.faults.inject({ operation: "SetDesiredCapacity", effect: { before: launchLate } });
    expect(await lower()).toMatchObject({ outcome: "done" });
    await rig.pass(2);
    expect(ids(rig.sim.membersOf("main"))).toEqual(busy);
    expect(await rig.writer.protect("main", busy, true, why)).toEqual([]);
  });

  test("is known after a lost reply, and is not forgotten while listings lag", async () => {
    const rig = await startRig();
    const group = rig.add("main", { desired: 1 });
    rig.aws.faults.inject({ operation: "SetDesiredCapacity", times: 1, effect: "lost-reply" });
    expect(await rig.writer.setDesired("main", { from: 1, to: 2 }, why)).toMatchObject({ outcome: "done" });
    rig.aws.faults.inject({ operation: "DescribeAutoScalingGroups", effect: { lagMs: 5000 } });
    await rig.writer.setDesired("main", { from: 2, to: 6 }, why);
    expect((await rig.group()).desired).toBe(6);
    expect(await rig.writer.setDesired("main", { from: 2, to: 3 }, why)).toMatchObject({ outcome: "changed" });
    expect(group.desired).toBe(6);
  });
});

test("a listing that is older than the one before it never lowers the desired capacity", async () => {
  const rig = await startRig();
  const group = rig.add("main", { desired: 2 });
  rig.aws.faults.inject({ operation: "DescribeAutoScalingGroups", skip: 2, effect: { lagMs: 5000 } });
  await rig.writer.setDesired("main", { from: 2, to: 7 }, why);
  await rig.group();
  await rig.writer.setDesired("main", { from: 2, to: 3 }, why);
  expect(group.desired).toBe(7);
});

describe("a launch in one zone", () => {
  test.each([true, false])("is kept and counted once (AWS raises the desired capacity: %s)", async (raises) => {
    const rig = await startRig();
    const group = rig.add("main", { counts: [1, 1, 1], ...steady });
    Object.assign(rig.sim.assumptions, { launchRaisesDesired: raises, listingLagMs: 3000 });
    await rig.pass(3);
    const { instances } = await rig.writer.launchInZone("main", inB, why);
    expect(ids((await rig.group()).instances)).toEqual(expect.arrayContaining(ids(instances)));
    expect(ids((await rig.writer.launchInZone("main", inB, why)).instances)).toEqual(ids(instances));
    await rig.pass(5);
    expect([group.desired, rig.sim.countsOf("main"), (await rig.group()).instances.length]).toEqual([5, [1, 3, 1], 5]);
  });

  test("is not forgotten when a listing is older than the one that showed it", async () => {
    const rig = await startRig();
    rig.add("main", steady);
    rig.aws.faults.inject({ operation: "DescribeAutoScalingGroups", effect: { lagMs: 5000 }, skip: 2, times: 2 });
    const { instances } = await rig.writer.launchInZone("main", inB, why);
    for (let listing = 0; listing < 3; listing++) {
      const group = await rig.group();
      expect([group.desired, ids(group.instances).sort()]).toEqual([2, ids(instances).sort()]);
    }
  });

  test("is forgotten once it was listed and has gone, by Ballast's doing or not", async () => {
    const rig = await startRig();
    const group = rig.add("main", steady);
    const [first, second] = (await rig.writer.launchInZone("main", inB, why)).instances;
    rig.sim.failLaunches();
    rig.sim.engine.terminate(
      group,
      group.members.find(({ id }) => id === first.id),
      "an operator asked for it",
    );
    await rig.pass(3);
    expect(ids((await rig.group()).instances)).toEqual([second.id]);
    await rig.writer.terminate("main", second.id, why);
    await rig.pass(3);
    expect(await rig.group()).toMatchObject({ desired: 1, instances: [] });
  });

  test("is unknown after a lost reply, and the same token then finds it", async () => {
    const rig = await startRig();
    const group = rig.add("main", { max: 2, ...steady });
    rig.aws.faults.inject({ operation: "LaunchInstances", times: 1, effect: "lost-reply" });
    expect(await rig.writer.launchInZone("main", inB, why)).toMatchObject({ outcome: "unknown" });
    const { instances } = await rig.writer.launchInZone("main", inB, why);
    expect([ids(instances), group.desired]).toEqual([ids(group.members), 2]);
  });

  test("reports a partial success, and leaves the rest unordered", async () => {
    const rig = await startRig();
    const group = rig.add("main");
    rig.sim.failLaunches({ zone: zoneB, after: 1 });
    expect(await rig.writer.launchInZone("main", inB, why)).toMatchObject({
      instances: [{ zone: zoneB, type: "m5.large", phase: "starting" }],
      failures: [{ kind: "capacity", zone: zoneB }],
    });
    expect(group.desired).toBe(1);
  });

  test("is unsupported when it fails for a reason other than capacity or quota", async () => {
    const rig = await startRig();
    rig.add("main");
    rig.sim.failLaunches({ code: "UnsupportedOperation" });
    expect(await rig.writer.launchInZone("main", inB, why)).toMatchObject({ outcome: "unsupported" });
  });

  test("names what the role lacks", async () => {
    const rig = await startRig();
    rig.add("main");
    const actions = ["autoscaling:LaunchInstances", "ec2:CreateFleet"];
    rig.aws.iam.setPolicy("ballast", stockPolicy());
    expect(await rig.writer.launchInZone("main", inB, why)).toMatchObject({ outcome: "denied", actions });
    rig.aws.iam.setPolicy("ballast", stockPolicy({ plus: actions }));
    rig.sim.assumptions.launchNeedsTemplateRights = true;
    expect((await rig.writer.launchInZone("main", inB, why)).actions).toEqual([...actions, "ec2:RunInstances"]);
    expect(await rig.writer.protect("main", ids(rig.add("other", { desired: 1 }).members), true, why)).toEqual([]);
    expect(await rig.writer.protect("other", ids(rig.sim.membersOf("other")), true, why)).toBe("denied");
  });

  test.each(["ValidationError", "UnsupportedOperation"])("tells never from not now, both being a %s", async (code) => {
    const rig = await startRig();
    const assumptions = { unsupportedCode: code, rejectionCode: code, launchWorksOnManagedGroups: false };
    Object.assign(rig.sim.assumptions, assumptions);
    rig.addManaged("managed");
    rig.add("full", { max: 1 });
    rig.add("suspended", { suspended: ["Launch"] });
    const outcome = async (name) => (await rig.writer.launchInZone(name, inB, why)).outcome;
    expect(await Promise.all(["managed", "full", "suspended"].map(outcome))).toEqual([
      "unsupported",
      "rejected",
      "rejected",
    ]);
    rig.aws.faults.inject({ operation: "LaunchInstances", effect: "throttle" });
    expect(await outcome("managed")).toBe("unknown");
  });
});

describe("a termination", () => {
  test("is sent once and lowers the desired capacity once, whatever is lost, lags or is repeated", async () => {
    const rig = await startRig(undefined, 3);
    const group = rig.add("main", { desired: 5, terminationHookMs: 600_000, ...steady });
    const [lost, lagging, reclaimed] = ids(group.members);
    rig.sim.assumptions.repeatedTerminationDecrements = true;
    rig.aws.faults.inject({ operation: /^Terminate/, times: 1, effect: "lost-reply" });
    await rig.writer.terminate("main", lost, why);
    await rig.writer.terminate("main", lost, why);
    rig.aws.ec2.terminateInstance(reclaimed);
    await rig.writer.terminate("main", reclaimed, why);
    await rig.writer.terminate("main", "i-00000000000000000", why);
    expect([writes(rig).length, group.desired]).toEqual([1, 4]);

    rig.aws.faults.inject({ operation: "DescribeAutoScalingGroups", effect: { lagMs: 5000 } });
    await Promise.all([rig.writer.terminate("main", lagging, why), rig.writer.terminate("main", lagging, why)]);
    expect([writes(rig).length, group.desired, (await rig.group()).desired]).toEqual([2, 3, 3]);
  });

  test.each([
    ["lost-reply", 1],
    ["internal-error", 2],
  ])("that ends in %s is repeated only once a listing would show it", async (effect, calls) => {
    const rig = await startRig();
    const group = rig.add("main", { desired: 3, terminationHookMs: 600_000, ...steady });
    const [id] = ids(group.members);
    rig.sim.assumptions.repeatedTerminationDecrements = true;
    rig.aws.faults.inject({ operation: "DescribeAutoScalingGroups", effect: { lagMs: 20_000 } });
    rig.aws.faults.inject({ operation: /^Terminate/, times: 1, effect });
    await expect(rig.writer.terminate("main", id, why)).rejects.toThrow("outcome is unknown");
    await expect(rig.writer.terminate("main", id, why)).rejects.toThrow("outcome is unknown");
    await rig.clock.advance(60_000);
    await rig.writer.terminate("main", id, why);
    expect([writes(rig).length, group.desired]).toEqual([calls, 2]);
  });

  test("leaves the desired capacity alone when AWS has launched the replacement already", async () => {
    const rig = await startRig();
    const group = rig.add("main", { desired: 2, onDemandPercent: 0, capacityRebalance: true, ...steady });
    const [atRisk, busy] = ids(group.members);
    rig.aws.timings.instanceBootMs = 30_000;
    rig.aws.ec2.recommendRebalance(atRisk);
    await rig.pass(2);
    await rig.writer.terminate("main", atRisk, why);
    await rig.pass(3);
    expect([group.desired, ids(rig.sim.membersOf("main"))]).toEqual([2, [busy, expect.any(String)]]);
  });

  test("fails aloud when the instance is still there, and may leave the desired capacity alone", async () => {
    const rig = await startRig();
    const group = rig.add("main", { min: 1 });
    const [id] = ids(group.members);
    await expect(rig.writer.terminate("main", id, why)).rejects.toThrow(/min size/);
    await rig.writer.terminate("main", id, why, { replace: true });
    await rig.pass(2);
    expect([group.desired, group.members.length, ids(group.members).includes(id)]).toEqual([1, 1, false]);
  });
});

test("suspending rebalancing suspends nothing else, and is not repeated", async () => {
  const rig = await startRig();
  const group = rig.add("main");
  await rig.writer.suspendRebalancing("main", why);
  await rig.writer.suspendRebalancing("main", why);
  expect([group.suspended, writes(rig)]).toEqual([["AZRebalance"], ["SuspendProcesses"]]);
});
