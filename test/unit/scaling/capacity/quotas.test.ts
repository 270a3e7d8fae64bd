import { expect, test } from "vitest";
import { atomic, buffer, quota, request } from "../../../support/capacity.ts";
import { noRebalancing, zone } from "../up/rig.ts";
import { capacityRig, conditions, named, statusWrites } from "./world.ts";

const ofGroup = (group: string) => ({ matchLabels: { group } });

test("a quota bounds the nodes that it selects, upcoming ones included, and shows what they use", async () => {
  const world = await capacityRig("--expander=priority");
  world.group("capped", { zones: "a", desired: 1 });
  world.group("free", { zones: "a", max: 1 });
  world.cluster.put(quota("team", { cpu: 7, memory: "1Ti", nodes: 10 }, ofGroup("capped")));
  for (let replicas = 1; replicas <= 6; replicas += 1) {
    world.deploy("web", replicas);
    await world.pass();
  }
  await world.run("2m");
  expect([world.desired("capped"), world.desired("free")]).toEqual([3, 1]);
  expect(world.said("NotTriggerScaleUp").at(-1)).toContain("it would exceed CapacityQuota team, which allows 7 cpu");
  expect(named(world, "team").status.used.resources).toEqual({
    cpu: "6",
    memory: expect.stringMatching(/^\d+[KM]i$/),
    nodes: "3",
  });
  expect(conditions(world, "team")).toEqual([
    "Valid=True ValidationSucceeded",
    "Reconciled=True ReconciliationSucceeded",
  ]);

  const writes = statusWrites(world).length;
  world.cluster.patch("CapacityQuota", { name: "team" }, { status: { used: { resources: { cpu: "6000m" } } } });
  await world.run("2m");
  expect(statusWrites(world)).toHaveLength(writes);
  world.cluster.patch("CapacityQuota", { name: "team" }, { spec: { limits: { resources: { memory: null } } } });
  await world.pass();
  expect(Object.keys(named(world, "team").status.used.resources)).toEqual(["cpu", "nodes"]);
});

test("one quota bounds several groups in one plan", async () => {
  const world = await capacityRig("--balance-similar-node-groups", "--balancing-ignore-label=group");
  for (const letter of "abc") world.group(letter, { zones: letter });
  world.cluster.put(quota("all", { nodes: 4 }));
  world.deploy("web", 9);
  await world.run("2m");
  expect(world.cluster.all("Node")).toHaveLength(4);
});

test("it bounds the launches for a minimum, a buffer and a request too", async () => {
  const world = await capacityRig("--enforce-node-group-min-size", "--nodes=5:10:main");
  world.group("main", { zones: "a" });
  world.cluster.put(quota("all", { nodes: 2 }), buffer("spare", { replicas: 5 }), request("job", atomic, { chunk: 3 }));
  await world.run("3m");
  expect(world.launched("main")).toHaveLength(2);
  expect(named(world, "job").status.conditions[1].message).toContain("CapacityQuota all");
});

test("a quota on one zone sends a group's nodes to its others", async () => {
  const world = await capacityRig();
  world.group("main", noRebalancing);
  world.cluster.put(quota("zonal", { nodes: 1 }, { matchLabels: { "topology.kubernetes.io/zone": zone("a") } }));
  world.deploy("web", 7);
  await world.run("2m");
  expect(world.counts("main")).toEqual([1, 3, 3]);
});

test("a group of several types counts at its largest", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a", types: ["m5.2xlarge", "m5.large"] });
  world.cluster.put(quota("all", { cpu: 20 }));
  world.deploy("web", 30);
  await world.run("3m");
  expect(named(world, "all").status.used.resources.cpu).toBe("16");
});

test("a quota that is already exceeded removes nothing, and goes with its CRD", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a", desired: 2 });
  world.cluster.put(quota("all", { nodes: 1 }));
  world.deploy("web", 3);
  await world.run("15m");
  expect(world.writes()).toEqual([]);
  world.cluster.setWatchState("CapacityQuota", "not-served");
  await world.pass();
  expect(world.desired("main")).toBe(3);
});
