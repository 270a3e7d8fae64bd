// The return from On-Demand to Spot.
import { expect, test } from "vitest";
import { formatNotice } from "../../../src/scaling/groups/decide/interruption-notice.ts";
import { busyGroup, evictions, expectAtRest, isOver, moves, until } from "../../unit/scaling/moves/world.ts";

async function afterShortage(desired) {
  const flags = [
    "--consolidate=balanced",
    "--scale-down-unneeded-time=2m",
    "--max-drain-parallelism=3",
    "--disruption-budget=nodes=100%",
  ];
  const made = await busyGroup(flags, { desired });
  made.world.group("spot", { zones: "a", onDemandPercent: 0 });
  return made;
}

test("one node goes first, and the others once it has", async () => {
  const { world, old } = await afterShortage(3);
  await until(
    world,
    () => world.said("MoveCompleted").length > 0,
    30,
    async () => {
      if (world.said("MoveCompleted").length === 0) expect(world.launched("spot").length).toBeLessThan(2);
    },
  );
  await until(world, isOver(world, old));
  expectAtRest(world, { main: 0, spot: 3 });
  expect(evictions(world)).toBe(3);
});

test("no pod is evicted while Spot has no capacity, and the return is tried again", async () => {
  const { world, old } = await afterShortage(2);
  const recover = world.aws.autoScaling.failLaunches({ spot: true });
  await world.run("8m");
  expectAtRest(world, { main: 2, spot: 0 });
  expect([evictions(world), world.said("ScaleUpFailed").length]).toEqual([0, 1]);
  recover();
  await until(world, isOver(world, old));
  expectAtRest(world, { main: 0, spot: 2 });
});

test("it waits half an hour after an interruption in the group, across a restart", async () => {
  const { world } = await afterShortage(2);
  world.aws.autoScaling.populate(world.aws.autoScaling.group("spot"), { desired: 1 });
  world.cluster.step(world.aws);
  const [{ id, privateDnsName: name }] = world.launched("spot");
  const notice = formatNotice({ kind: "spot", deadline: world.clock.now(), hooks: [] });
  world.cluster.patch("Node", { name }, { metadata: { annotations: { "ballast/interruption": notice } } });
  await world.pass();
  world.aws.autoScaling.group("spot").desired = 0;
  world.aws.ec2.terminateInstance(id);
  await world.stop();
  await world.run("29m");
  expect(world.launched("spot")).toHaveLength(1);
  await until(world, () => moves(world).length > 0, 5);
});
