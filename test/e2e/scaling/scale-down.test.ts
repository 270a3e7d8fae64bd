import { describe, expect, test } from "vitest";
import { configMaps, nodes, pods } from "../../../src/api/resources.ts";
import { eventually } from "../../support/eventually.ts";
import { scalingFlags, useScaling } from "../../support/scaling.ts";
import { Space } from "../../support/space.ts";

const flags = ["--max-drain-parallelism=4", "--max-pod-eviction-time=40s"];
const scaling = useScaling({ flags });
const { world } = scaling;
const exempt = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const option = "k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledownunneededtime";
const small = { cpu: "100m" };

/** A group that nothing leaves until `release`, so that a test can set its scene. */
async function heldGroup(name, options) {
  const group = await scaling.group(name, { zones: "a", ...options, tags: { [option]: "1h" } });
  const ids = scaling.launched(name);
  return { group, ids, names: ids.map((id) => scaling.nodeName(id)), release: () => delete group.tags[option] };
}

const terminations = (ids) => world.aws.writes().filter(({ input }) => ids.includes(input.InstanceId));
const verdictOf = async (name) => (await world.root.get(nodes, name)).metadata.annotations?.["ballast/scale-down"];

/** By the second, the controller has acted on whatever the first showed. */
async function twoMoreListings() {
  const mark = world.mark();
  const listings = () =>
    mark.calls().filter(({ operation, input }) => operation === "DescribeAutoScalingGroups" && input.Filters);
  await eventually(() => expect(listings().length).toBeGreaterThanOrEqual(2));
}

/** Starts an app on the first of a group's two nodes, and keeps the second for it to move to. */
async function appOnFirstOfTwo(name, options) {
  const scene = await heldGroup(name, { desired: 2 });
  const [from, to] = scene.names;
  await world.root.annotate(nodes, to, { [exempt]: "true" });
  await world.root.patch(nodes, to, { spec: { unschedulable: true } });
  const space = await world.namespace();
  await scaling.pods(space, "web", { group: name, requests: small, ...options });
  await space.readyPods("web", options.replicas);
  await world.root.patch(nodes, to, { spec: { unschedulable: false } });
  return { ...scene, space, from, to };
}

describe.concurrent("scale-down", () => {
  test("drains a node within its budget, and terminates it once, by ID", async () => {
    const { space, ids, from, to, release } = await appOnFirstOfTwo("drained", { replicas: 2 });
    const spec = { maxUnavailable: 1, selector: { matchLabels: { app: "web" } } };
    await space.apply({ apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: { name: "web" }, spec });
    release();
    const readyCounts = new Set();
    await eventually(async () => {
      const running = (await space.list(pods)).filter(({ metadata }) => !metadata.deletionTimestamp);
      readyCounts.add(
        running.filter(({ status }) =>
          status.conditions?.some((each) => each.type === "Ready" && each.status === "True"),
        ).length,
      );
      expect(scaling.counts("drained")).toEqual([1]);
    });
    expect([...readyCounts]).not.toContain(0);
    expect((await space.readyPods("web", 2)).map((pod) => pod.spec.nodeName)).toEqual([to, to]);
    expect(terminations(ids)).toMatchObject([{ input: { InstanceId: ids[0], ShouldDecrementDesiredCapacity: true } }]);
    expect(scaling.launched("drained")).toEqual(ids);
    await world.root.event(nodes, from, /Normal ScaleDown: .*its 2 pods can run elsewhere/);
    expect(await verdictOf(to)).toBe(`kept: it is annotated ${exempt}`);
  });

  test("leaves rebalancing zones within one of each other, and continues once rebalancing is suspended", async () => {
    const { group, ids, names, release } = await heldGroup("zoned", { zones: "ab", counts: [2, 2] });
    for (const name of names.slice(2)) await world.root.annotate(nodes, name, { [exempt]: "true" });
    release();
    await new Space(world.kube, "kube-system").event(
      configMaps,
      "cluster-autoscaler-status",
      /ScaleDownHeldByRebalancing: Group zoned/,
    );
    await scaling.nodes("zoned", 3);
    await eventually(async () =>
      expect(await verdictOf(scaling.nodeName(group.members[0].id))).toContain("AZRebalance"),
    );
    expect(scaling.counts("zoned")).toEqual([1, 2]);
    group.suspended.push("AZRebalance");
    await eventually(() => expect(scaling.counts("zoned")).toEqual([0, 2]));
    expect(scaling.launched("zoned")).toEqual(ids);
  });

  test("neither counts nor terminates again an instance that a lifecycle hook holds, though the reply was lost", async () => {
    const { ids, release } = await heldGroup("hooked", { min: 1, desired: 3, terminationHookMs: 600_000 });
    world.aws.autoScaling.assumptions.repeatedTerminationDecrements = true;
    world.aws.faults.inject({ match: ({ InstanceId }) => ids.includes(InstanceId), times: 1, effect: "lost-reply" });
    release();
    const [left] = await scaling.nodes("hooked", 1);
    await eventually(async () => expect(await verdictOf(left.metadata.name)).toContain("minimum size of 1"));
    expect(terminations(ids)).toHaveLength(2);
    expect(scaling.desired("hooked")).toBe(1);
  });

  test("takes no node from a group in a rolling update", async () => {
    const { group, ids, names, release } = await heldGroup("rolled", { desired: 1 });
    world.aws.autoScaling.failLaunches({ group: "rolled" });
    await eventually(async () => expect(await verdictOf(names[0])).toMatch(/^unneeded/));
    world.aws.autoScaling.startRefresh("rolled");
    group.max += 1;
    await eventually(async () => expect(await verdictOf(names[0])).toMatch(/^kept: in group rolled, .*refresh/));
    release();
    await twoMoreListings();
    expect(await verdictOf(names[0])).toMatch(/^kept/);
    expect(terminations(ids)).toEqual([]);
  });
});

test("a process killed in the middle of a drain is succeeded by one that finishes it", async () => {
  const podAnnotations = { "sandbox.ballast/shutdown-seconds": "3000" };
  const podSpec = { terminationGracePeriodSeconds: 3000 };
  const { space, ids, from, group, release } = await appOnFirstOfTwo("crashed", {
    replicas: 1,
    podAnnotations,
    podSpec,
  });
  const [{ metadata: old }] = await space.list(pods);
  release();
  await eventually(async () => expect((await space.get(pods, old.name)).metadata.deletionGracePeriodSeconds).toBe(600));
  await world.controller.kill();
  expect((await world.root.get(nodes, from)).spec.unschedulable).toBe(true);

  group.tags[option] = "1h";
  await world.kube.delete(pods, old, { gracePeriodSeconds: 0 });
  await world.controller.start({ flags: scalingFlags(...flags, "--leader-elect=false") });
  await scaling.nodes("crashed", 1);
  await space.readyPods("web", 1);
  expect(terminations(ids)).toMatchObject([{ input: { InstanceId: ids[0] } }]);
});

test("nothing is removed on an old listing while AWS throttles", async () => {
  const { ids, names, group } = await heldGroup("throttled", { desired: 1 });
  await world.root.annotate(nodes, names[0], { [exempt]: "true" });
  delete group.tags[option];
  await eventually(async () => expect(await verdictOf(names[0])).toContain("annotated"));
  await twoMoreListings();

  const throttle = world.aws.faults.inject({ operation: "DescribeAutoScalingGroups", effect: "throttle" });
  await world.root.annotate(nodes, names[0], { [exempt]: null });
  await eventually(async () => expect(await verdictOf(names[0])).toMatch(/^unneeded since .*Throttling/));
  expect(terminations(ids)).toEqual([]);
  throttle.remove();
  await scaling.nodes("throttled", 0);
});
