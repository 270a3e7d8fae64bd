import { describe, expect, test } from "vitest";
import { required, spreadOver, termFor, zoneKey } from "../../../support/manifests.ts";
import { rig, zone } from "./rig.ts";

const modes = ["allowed", "denied", "unsupported"].flatMap((launching) =>
  [true, false].map((rebalancing) => ({ launching, rebalancing })),
);

describe.each(modes)("LaunchInstances $launching, rebalancing $rebalancing", ({ launching, rebalancing }) => {
  const direct = launching === "allowed";

  /** Ties go against zone b, which the pods need. */
  async function scene(options = {}) {
    const world = await rig();
    if (launching === "denied") world.stockRole();
    world.group("main", {
      launchConfiguration: launching === "unsupported",
      suspended: rebalancing ? [] : ["AZRebalance"],
      zonePreference: [zone("a"), zone("c")],
      ...options,
    });
    world.occupy();
    return world;
  }

  test("a volume among level zones gets its node, and nothing is launched afterwards", async () => {
    const world = await scene({ counts: [1, 1, 1] });
    world.pinned("metrics", "b");
    await world.run("30m");
    expect(world.running("metrics")).toBe(1);
    expect(world.launched("main")).toHaveLength(direct ? 4 : 6);
    expect(world.counts("main")).toEqual([1, 2, 1]);
    expect(world.cluster.killed).toEqual([]);
  });

  test("a volume in the fullest zone gets its node without provoking a rebalance", async () => {
    const world = await scene({ counts: [1, 2, 1] });
    world.pinned("metrics", "b");
    await world.run("16m");
    const [a, b, c] = world.counts("main");
    expect([a, b, c]).toEqual(rebalancing ? [2, 3, 2] : [1, 3, 1]);
    expect(world.launched("main")).toHaveLength(direct ? a + b + c : 9);
    expect(world.running("metrics")).toBe(1);
    expect(world.cluster.killed).toEqual([]);
  });

  test("a volume in an empty zone takes one launch, even with room for just one", async () => {
    const world = await scene({ counts: [1, 0, 1], max: 3 });
    world.pinned("metrics", "b");
    await world.run("2m");
    expect(world.running("metrics")).toBe(1);
    expect(world.launched("main")).toHaveLength(3);
  });

  test("a volume outside the group's zones adds no node, and says why", async () => {
    const world = await scene({ zones: "ac" });
    world.pinned("metrics", "b");
    await world.run("2m");
    expect(world.writes()).toEqual([]);
    expect(world.told("metrics")).toContain(
      `Group main in us-west-2a and us-west-2c: volume metrics of claim shop/metrics needs a node with ${zoneKey}`,
    );
  });

  test("a group at zero reaches the zone", async () => {
    const world = await scene();
    world.pinned("metrics", "b");
    await world.run("2m");
    expect(world.running("metrics")).toBe(1);
    expect(world.counts("main")).toEqual(direct ? [0, 1, 0] : [1, 1, 1]);
  });

  test("room for one node is used only if that node is sure to be in the zone", async () => {
    const world = await scene({ counts: [1, 1, 1], max: 4 });
    world.pinned("metrics", "b");
    await world.run("2m");
    expect(world.counts("main")).toEqual(direct ? [1, 2, 1] : [1, 1, 1]);
    expect(world.told("metrics")).toContain(direct ? "triggered scale-up" : "Raise the maximum of main to 6");
  });

  test("a zone without capacity costs few launches, leaves no surplus node, and is named", async () => {
    const world = await scene({ counts: [1, 1, 1] });
    world.aws.autoScaling.failLaunches({ zone: zone("b") });
    world.pinned("metrics", "b");
    const sizes = [];
    world.aws.onCall(() => sizes.push(world.desired("main")));
    await world.run("1h", 240_000);
    // At worst two surplus nodes, then one diverted launch for each of three tries.
    expect(world.launched("main").length - 3).toBeLessThanOrEqual(direct ? 0 : 5);
    expect(Math.max(...sizes) - 3).toBeLessThanOrEqual(4);
    expect(world.counts("main")).toEqual([1, 1, 1]);
    expect(world.told("metrics")).toMatch(/main in us-west-2b: .*(capacity|another zone)/i);
    expect(world.cluster.killed).toEqual([]);
  });

  test("when a zone has capacity for only some of the pods, those run and the rest get an Event", async () => {
    const world = await scene({ counts: [1, 0, 1] });
    world.aws.autoScaling.failLaunches({ zone: zone("b"), after: 1 });
    world.deploy("cache", 2, { spec: { nodeSelector: { [zoneKey]: zone("b") } } });
    await world.run("3m");
    expect(world.running("cache")).toBe(1);
    expect(world.launched("main").length - 2).toBeLessThanOrEqual(direct ? 1 : 5);
    expect(world.told("cache")).toMatch(/main in us-west-2b: .*do not have sufficient m5.large capacity/);
  });

  test.each([false, true])("a lost reply launches once (restart: %s)", async (restart) => {
    const world = await scene({ counts: [1, 0, 1] });
    const operation = direct ? "LaunchInstances" : "SetDesiredCapacity";
    const fault = world.aws.faults.inject({ operation, effect: "lost-reply", times: 1 });
    world.pinned("metrics", "b");
    await world.pass();
    if (restart) await world.stop();
    await world.run("2m");
    expect(fault.hits).toBe(1);
    expect(world.running("metrics")).toBe(1);
    expect([world.launched("main").length, world.desired("main")]).toEqual([3, 3]);
  });

  test("zone anti-affinity from zero gets one node in each zone", async () => {
    const world = await scene({ max: 3 });
    world.deploy("quorum", 3, { cpu: "100m", spec: required("podAntiAffinity", [termFor("quorum", zoneKey)]) });
    await world.run("2m");
    expect(world.running("quorum")).toBe(3);
    expect(world.counts("main")).toEqual([1, 1, 1]);
  });

  test("zone spread from zero is launched in one iteration", async () => {
    const world = await scene();
    world.deploy("web", 6, { spec: spreadOver("web", zoneKey, { minDomains: 3 }) });
    await world.pass();
    expect(world.desired("main")).toBe(6);
    await world.run("2m");
    expect(world.running("web")).toBe(6);
    expect(world.counts("main")).toEqual([2, 2, 2]);
  });

  test("idle nodes leave a zone only as far as rebalancing allows", async () => {
    const world = await scene({ counts: [2, 2, 2] });
    const [a, b] = [zone("a"), zone("b")];
    world.cluster.workloads.delete("resident");
    const isKept = ({ spec }) =>
      [a, b].includes(world.cluster.get("Node", { name: spec.nodeName }).metadata.labels[zoneKey]);
    for (const pod of world.cluster.podsOf("resident")) if (!isKept(pod)) world.cluster.remove("Pod", pod.metadata);
    await world.run("20m", 120_000);
    expect(world.counts("main")).toEqual([2, 2, rebalancing ? 1 : 0]);
    expect([world.launched("main").length, world.cluster.killed]).toEqual([6, []]);
  });

  test("a node smaller than its template is launched once", async () => {
    const world = await scene({ counts: [0, 0, 0], node: { allocatable: { cpu: "1" } } });
    world.pinned("metrics", "b");
    await world.run("30m", 120_000);
    expect(world.launched("main")).toHaveLength(direct ? 1 : 3);
    expect(world.told("metrics")).toContain("it needs 1500m of cpu and 1 is free");
  });

  test("a node with an undeclared taint is launched once", async () => {
    const world = await scene({ node: { taints: [{ key: "dedicated", effect: "NoSchedule" }] } });
    world.pinned("metrics", "b");
    await world.run("40m", 120_000);
    expect(world.launched("main")).toHaveLength(direct ? 1 : 3);
    expect(world.told("metrics")).toContain("does not tolerate taint dedicated:NoSchedule");
  });
});
