// Moves that cannot go on are undone, and tried again only after a while.
import { describe, expect, test } from "vitest";
import { formatNotice } from "../../../../src/scaling/groups/decide/interruption-notice.ts";
import { pod } from "../../../support/manifests.ts";
import { restart } from "../../remedies/autoscaler.ts";
import { evictions, expectAtRest, moves, names, outdatedGroup, recordMap, survivors, until } from "./world.ts";

const launching = async (...args) => {
  const made = await outdatedGroup(...args);
  await until(made.world, () => made.world.launched("main").length > made.old.length);
  return { ...made, node: moves(made.world)[0].nodes[0].name };
};

const protectedPod = (on) =>
  pod("held", {
    on,
    annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" },
    owner: "ReplicaSet/web",
  });

describe("while its new node starts, a move is undone at once", () => {
  const off = (flag) => (world) => restart(world, flag);
  test.each([
    [
      "when a protected pod lands",
      (world, node) => world.cluster.put(protectedPod(node)),
      /must stay: pod shop\/held is annotated/,
    ],
    ["when the flag is turned off", off("--replace-outdated=false"), /no longer due for retirement/],
    ["when no drain is allowed any more", off("--max-drain-parallelism=0"), /allows no more drains/],
    [
      "when the new node is smaller than expected",
      (world) => Object.assign(world.launched("main").at(-1).node.allocatable, { cpu: "1" }),
      /has nowhere else to go/,
    ],
  ])("%s", async (_, disturb, why) => {
    const { world, old, node } = await launching({ desired: 1 });
    await disturb(world, node);
    await until(world, () => world.launched("main")[1].state !== "pending" && world.desired("main") === 1, 2);
    await world.run("2m");
    expect(world.said("MoveAbandoned")[0]).toMatch(why);
    expect([names(world), evictions(world), world.launched("main").length]).toEqual([old, 0, 2]);
    expectAtRest(world, { main: 1 });
  });

  test("but for the termination, which waits for --paused to be lifted", async () => {
    const { world, old } = await launching();
    await restart(world, "--paused");
    await world.run("3m");
    expect([world.writes(), moves(world)]).toEqual([["SetDesiredCapacity"], []]);
    await restart(world, "--paused=false", "--replace-outdated=false");
    await world.run("90s");
    expect(names(world)).toEqual(old);
    expectAtRest(world, { main: 2 });
  });

  test("when its group starts to roll, whose nodes are then left alone", async () => {
    const { world } = await launching();
    world.aws.autoScaling.startRefresh("main");
    await until(world, () => moves(world).length === 0, 2);
    expect(world.said("MoveAbandoned")[0]).toMatch(/an instance refresh is under way/);
    expect([world.writes(), evictions(world)]).toEqual([["SetDesiredCapacity"], 0]);
  });

  test("when AWS takes the old node, whose pods then get the new one", async () => {
    const { world, node } = await launching({ desired: 1 });
    const notice = formatNotice({ kind: "spot", deadline: world.clock.now() + 120_000, hooks: [] });
    world.cluster.patch("Node", { name: node }, { metadata: { annotations: { "ballast/interruption": notice } } });
    await world.run("90s");
    expect(world.said("MoveAbandoned")[0]).toMatch(/AWS is taking node/);
    expect(world.launched("main").map(({ state }) => state)).toEqual(["running", "running"]);
  });

  test("when its record is lost", async () => {
    const { world, old } = await launching();
    await world.stop();
    world.cluster.patch("ConfigMap", recordMap(world).metadata, { data: { value: "{" } });
    await world.run("4m", 10_000);
    expect([names(world), world.said("StateLost").length]).toEqual([old, 1]);
    expectAtRest(world, { main: 2 });
    await until(world, () => survivors(world, old).length === 0);
  });
});

describe("a launch that fails", () => {
  test("is rolled back, backs off for ever longer, and does not stop a pending pod from getting a node", async () => {
    const { world, old } = await outdatedGroup();
    const recover = world.aws.autoScaling.failLaunches();
    await world.run("35m");
    expect(
      world.events.filter(({ reason, subject }) => reason === "MoveAbandoned" && subject.kind === "Node"),
    ).toHaveLength(3);
    expectAtRest(world, { main: 2 });
    recover();
    world.deploy("api");
    await until(world, () => world.running("api") === 1, 1);
    expect(survivors(world, old)).toEqual(old);
  });

  test("because its instance never joins holds up a pending pod for minutes only, and leaves no instance", async () => {
    const { world, old } = await launching();
    world.launched("main").at(-1).node.neverJoins = true;
    world.deploy("api");
    await until(world, () => world.running("api") === 1, 5);
    await world.run("14m");
    expect([survivors(world, old), evictions(world)]).toEqual([old, 0]);
    expectAtRest(world, { main: 3 });
  });
});

test("a new node that never becomes Ready is removed", async () => {
  const { world, old } = await launching();
  await world.clock.advance(30_000);
  world.aws.tick();
  world.cluster.step(world.aws);
  world.cluster.patch("Node", { name: names(world).at(-1) }, { status: { conditions: [] } });
  await world.run("19m");
  expect(world.said("MoveAbandoned")[0]).toMatch(/new node \S+ is not Ready/);
  expect(names(world)).toEqual(old);
  expectAtRest(world, { main: 2 });
});

test("a group whose terminations fail is not launched into again and again", async () => {
  const { world } = await outdatedGroup({ desired: 4 });
  world.stockRole({ minus: ["autoscaling:TerminateInstanceInAutoScalingGroup"] });
  await world.run("10m", 10_000);
  expect(world.launched("main")).toHaveLength(5);
});

test("nothing is launched for a move that cannot be stored", async () => {
  const { world } = await outdatedGroup();
  world.cluster.forbidden = /^ballast-moves/;
  await expect(world.pass()).rejects.toThrow(/forbidden/);
  expect(world.writes()).toEqual([]);
});

test("a later release's record is left as it is, and no move begins", async () => {
  const { world } = await launching();
  await world.stop();
  const { data } = world.cluster.patch("ConfigMap", recordMap(world).metadata, { data: { version: "2" } });
  await world.run("5m");
  expect([recordMap(world).data, evictions(world), world.said("StateTooNew").length]).toEqual([data, 0, 1]);
});
