import { expect, test } from "vitest";
import { buffer, podTemplate, quota } from "../../../support/capacity.ts";
import { editTemplate, moves, names, status, survivors, until } from "../moves/world.ts";
import { capacityRig } from "./world.ts";

/** Three m5.large, each just over half used, whose pods fit one m5.xlarge. */
async function scattered(...manifests) {
  const world = await capacityRig("--consolidate=eager", "--scale-down-unneeded-time=2m");
  world.group("main", { zones: "a", desired: 3 });
  world.group("big", { zones: "a", type: "m5.xlarge" });
  world.deploy("web", 3, { cpu: "1100m" });
  world.cluster.put(...manifests);
  await world.run("10m");
  return world;
}

test("no move takes a buffer's room", async () => {
  const world = await scattered(podTemplate("chunk", "700m"), buffer("spare", { replicas: 3 }));
  expect(world.writes()).toEqual([]);
  expect(status(world, names(world)[0])).toContain("CapacityBuffer shop/spare would lose room");
  world.cluster.patch("CapacityBuffer", { namespace: "shop", name: "spare" }, { spec: { replicas: 0 } });
  await until(world, () => world.launched("big").length > 0);
});

test("a move launches nothing beyond a quota, and says so", async () => {
  const world = await scattered(quota("all", { nodes: 3 }));
  expect(world.writes()).toEqual([]);
  expect(status(world, names(world)[0])).toContain("CapacityQuota all");
});

test("retirements in several groups share a quota", async () => {
  const world = await capacityRig("--replace-outdated", "--disruption-budget=nodes=10", "--max-drain-parallelism=5");
  for (const name of ["main", "other"]) {
    world.group(name, { zones: "a", desired: 1 });
    world.aws.autoScaling.editTemplate(name, {});
  }
  world.deploy("web", 2);
  world.cluster.put(quota("all", { nodes: 3 }));
  await world.pass();
  const old = names(world);
  const isWithin = async () => expect(names(world).length).toBeLessThanOrEqual(3);
  await until(world, () => survivors(world, old).length === 0, 30, isWithin);
  expect([world.launched("main").length, world.launched("other").length]).toEqual([2, 2]);
});

test("a buffer does not keep outdated nodes from being retired", async () => {
  const world = await capacityRig("--replace-outdated");
  world.group("main", { zones: "a", desired: 1 });
  world.deploy("web", 2, { cpu: "600m" });
  world.cluster.put(buffer("spare", { replicas: 1 }));
  await world.run("60s");
  const old = names(world);
  editTemplate(world);
  await until(world, () => survivors(world, old).length === 0 && moves(world).length === 0);
  expect([old.length, world.said("MoveAbandoned"), world.running("web")]).toEqual([2, [], 2]);
});

test.each([
  ["a quota", [], [quota("all", { nodes: 3 })]],
  ["--max-nodes-total", ["--max-nodes-total=3"], []],
  ["--cores-total", ["--cores-total=0:6"], []],
  ["--memory-total", ["--memory-total=0:25"], []],
])("a move's instance that is late still counts against %s", async (_, flags, manifests) => {
  const world = await capacityRig("--replace-outdated", ...flags);
  world.group("main", { zones: "a", desired: 2 });
  world.deploy("web", 2);
  world.cluster.put(...manifests);
  world.cluster.step(world.aws);
  editTemplate(world);
  await until(world, () => world.launched("main").length === 3);
  world.launched("main").at(-1).node.neverJoins = true;
  world.deploy("api");
  await world.run("6m");
  expect([world.launched("main").length, world.running("api")]).toEqual([3, 0]);
});
