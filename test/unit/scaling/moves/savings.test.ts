// Moves that lower the bill, from the proposal to the outcome. Without prices, sizes of one family are ranked.
import { expect, test } from "vitest";
import { rig } from "../up/rig.ts";
import { evictions, expectAtRest, moves, names, status, survivors, until, warnings } from "./world.ts";

/** Three m5.large, each just over half used, whose pods fit one m5.xlarge. */
async function scattered(...flags) {
  const world = await rig("--consolidate=eager", "--scale-down-unneeded-time=2m", ...flags);
  world.group("main", { zones: "a", desired: 3 });
  world.group("big", { zones: "a", type: "m5.xlarge" });
  world.deploy("web", 3, { cpu: "1100m" });
  world.cluster.step(world.aws);
  return { world, old: names(world) };
}

const isOver = (world, old) => () => survivors(world, old).length === 0 && moves(world).length === 0;

test("nodes are merged, no pod is evicted twice, and then all is quiet", async () => {
  const { world, old } = await scattered();
  await until(world, isOver(world, old));
  expectAtRest(world, { main: 0, big: 1 });
  expect([evictions(world), warnings(world)]).toEqual([3, []]);
  await world.run("5m");
  expect(status(world, names(world)[0])).toMatch(/^kept: /);
  const before = [world.writes().length, world.events.length];
  await world.run("30m");
  expect([world.writes().length, world.events.length]).toEqual(before);
});

test("a move's other nodes are cordoned during its first drain, and reopened when it is given up", async () => {
  const { world, old } = await scattered("--node-delete-delay-after-taint=1m");
  const cordoned = () => world.cluster.all("Node").filter(({ spec }) => spec.unschedulable).length;
  await until(world, () => cordoned() === 3);
  await world.stop();
  world.flags = ["--consolidate=off"];
  await world.run("60s");
  expect([names(world), evictions(world)]).toEqual([old, 0]);
  expectAtRest(world, { main: 3, big: 0 });
});

test("a saving that is gone on the real node is not pursued", async () => {
  const { world, old } = await scattered();
  await until(world, () => world.launched("big").length > 0);
  world.launched("big")[0].node.allocatable.cpu = "3";
  await world.run("3m", 10_000);
  expect(world.said("MoveAbandoned")[0]).toMatch(/a second look showed/);
  expect([names(world), evictions(world)]).toEqual([old, 0]);
  expectAtRest(world, { main: 3, big: 0 });
});

test("a move whose pods then need another node is fruitless, and its workload is left alone", async () => {
  const { world, old } = await scattered();
  await until(world, () => evictions(world) === 3);
  world.deploy("web", 4, { cpu: "1100m" });
  await until(world, isOver(world, old));
  await world.run("3m");
  expect(world.said("MoveCompleted")).toEqual([
    expect.stringMatching(/but the pods that it evicted needed another node/),
  ]);
  expect(names(world).map((name) => status(world, name))).toContain(
    "kept: a move lately left one of its pods without room",
  );
});
