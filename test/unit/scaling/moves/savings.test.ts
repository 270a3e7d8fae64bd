// Moves that lower the bill, from the proposal to the outcome. Without prices, sizes of one family are ranked.
import { expect, test } from "vitest";
import { cleanUp } from "../../../../src/migration/clean-up.ts";
import { workUnderWay } from "../../../../src/migration/work-under-way.ts";
import { rig } from "../up/rig.ts";
import {
  crashAtWrite,
  evictions,
  expectAtRest,
  isOver,
  names,
  recordMap,
  scattered,
  status,
  until,
  warnings,
} from "./world.ts";

test("nodes are merged, no pod is evicted twice, and then all is quiet", async () => {
  const { world, old } = await scattered();
  await world.run("30s");
  expect(status(world, old[0])).toMatch(/^kept: .* saves .*\$0\.\d+ an hour/);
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

test("a rollback waits for a move, and one that does not reopens the nodes that are next", async () => {
  const { world } = await scattered("--node-delete-delay-after-taint=1m");
  const kube = world.cluster.client(false);
  const lease = { namespace: "kube-system", name: "cluster-autoscaler" };
  const facts = { controller: "autoscaler", upstream: { ref: lease, lease } };
  const cordoned = () => world.cluster.all("Node").filter(({ spec }) => spec.unschedulable);
  await world.pass();
  expect(await workUnderWay(kube, facts)).toBeUndefined();
  await until(world, () => world.launched("big").length > 0);
  await world.run("10s");
  expect(await workUnderWay(kube, facts)).toMatch(/^A move of node .* is under way\.$/);

  await until(world, () => cordoned().length === 3);
  await world.stop();
  await cleanUp(kube, facts);
  expect(cordoned()).toMatchObject([{ metadata: { annotations: { "ballast/removal": expect.any(String) } } }]);
});

test("a budget's window that closes during the launch takes the new node back", async () => {
  const { world, old } = await scattered("--disruption-budget=nodes=0,during=00:02-06:00 UTC");
  world.aws.timings.instanceBootMs = 120_000;
  await until(world, () => world.launched("big").length > 0);
  await world.run("4m", 10_000);
  expect(world.said("MoveAbandoned")[0]).toMatch(/budget/);
  expect([names(world), evictions(world)]).toEqual([old, 0]);
  expectAtRest(world, { main: 3, big: 0 });
});

test("a move whose pods never become Ready on its new node is fruitless too", async () => {
  const world = await rig("--consolidate=eager", "--scale-down-unneeded-time=2m");
  world.group("main", { zones: "a", type: "m5.2xlarge", desired: 1 });
  world.group("small", { zones: "a" });
  world.deploy("web", 1, { annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" } });
  world.cluster.step(world.aws);
  const old = names(world);
  world.cluster.fails = (node) => !old.includes(node);
  await world.run("25m");
  expect(world.said("MoveCompleted")).toEqual([expect.stringMatching(/its pods did not stay Ready/)]);
  expect(JSON.parse(recordMap(world).data.value).backoffs).toMatchObject([{ of: "launch", key: "small" }]);
});

// test/e2e-long/moves/crashes.test.ts tries every write.
test("a new leader finishes a move that was half drained", async () => {
  const made = await scattered();
  expect(await crashAtWrite(made, 25)).toBe(true);
  expectAtRest(made.world, { main: 0, big: 1 });
  expect([made.world.launched("big").length, evictions(made.world)]).toEqual([1, 3]);
});
