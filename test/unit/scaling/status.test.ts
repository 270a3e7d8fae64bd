import { describe, expect, test } from "vitest";
import { autoscalerController } from "../../../src/scaling/controller.ts";
import { createScalingDeps } from "../../../src/scaling/deps.ts";
import { changesIn, planScaling } from "../../../src/scaling/plan.ts";
import { PodBatcher } from "../../../src/scaling/pod-batcher.ts";
import { LivenessCheck } from "../../../src/scaling/status/liveness-check.ts";
import { eventually } from "../../support/eventually.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { noRebalancing, rig } from "./up/rig.ts";

test("a settled cluster costs a listing a minute, and no write, Event or log line, also across a restart", async () => {
  const world = await rig();
  world.group("main", { counts: [1, 1, 1], ...noRebalancing });
  world.occupy();
  await world.run("1m");
  const [calls, writes, events, lines] = [world.aws.calls, world.cluster.writes, world.events, world.logs.lines].map(
    ({ length }) => length,
  );
  await world.run("180s");
  expect(world.aws.calls.slice(calls).map(({ operation }) => operation)).toEqual(
    Array(3).fill("DescribeAutoScalingGroups"),
  );
  expect(world.cluster.writes.slice(writes)).toEqual([]);
  await world.stop();
  await world.run("1m");
  expect([world.writes(), world.events.slice(events), world.logs.lines.slice(lines)]).toEqual([[], [], []]);
});

test("a pod that cannot be helped gets one Event", async () => {
  const world = await rig();
  world.group("main", { zones: "a" });
  world.group("other", { zones: "bc", type: "m5.xlarge", ...noRebalancing });
  world.deploy("huge", 1, { cpu: "64" });
  await world.run("20m");
  expect(world.said("NotTriggerScaleUp")).toEqual([
    "No group can add a node for this pod. Group main in us-west-2a: it needs 64 of cpu and 1930m is free. " +
      "Group other in us-west-2b and us-west-2c: it needs 64 of cpu and 3920m is free. " +
      "Change what the pod specifies, or add a group that offers it.",
  ]);
});

test("while AWS throttles, across a restart, nothing is launched or removed, and then all resumes", async () => {
  const world = await rig("--scale-down-unneeded-time=2m");
  world.group("idle", { zones: "a", counts: [1] });
  world.group("big", { zones: "a", type: "m5.xlarge" });
  await world.pass();
  const fault = world.aws.faults.inject({ effect: "throttle" });
  await world.run("3m");
  await world.stop();
  world.deploy("web", 1, { cpu: "3" });
  await world.run("3m");
  expect(world.writes()).toEqual([]);
  expect(world.told("web")).toContain("Scaling is halted");
  fault.remove();
  await world.run("2m");
  expect(world.running("web")).toBe(1);
});

test("the status follows a scale-up in the Cluster Autoscaler's format", async () => {
  const world = await rig("--emit-per-nodegroup-metrics");
  world.group("on", { zones: "a", counts: [1], min: 1 });
  world.deploy("web", 3);
  await world.run("5s");
  const times = {
    lastProbeTime: expect.stringMatching(/^2030-01-01T00:00:0\dZ$/),
    lastTransitionTime: "2030-01-01T00:00:00Z",
  };
  const registered = {
    total: 1,
    ready: 1,
    notStarted: 0,
    suspended: 0,
    beingDeleted: 0,
    unready: { total: 0, resourceUnready: 0 },
  };
  const health = { status: "Healthy", nodeCounts: { registered, unregistered: 2, longUnregistered: 0 }, ...times };
  const activity = { scaleUp: { status: "InProgress", ...times }, scaleDown: { status: "NoCandidates", ...times } };
  expect(world.status()).toEqual({
    time: expect.stringMatching(/^2030-01-01 00:00:0\d\.000 \+0000 UTC$/),
    autoscalerStatus: "Running",
    clusterWide: { health, ...activity },
    nodeGroups: [{ name: "on", health: { ...health, cloudProviderTarget: 3, minSize: 1, maxSize: 10 }, ...activity }],
  });
  expect(await world.metric("nodes_count")).toContain('{state="unregistered"} 2');
  expect(await world.metric("unschedulable_pods_count")).toContain('{type="unschedulable"} 2');
  await world.run("1m");
  expect(world.status().clusterWide.scaleUp.status).toBe("NoActivity");
  expect(await world.metric("scaled_up_nodes_total")).toMatch(/\} 2$/);
  expect(await world.metric("node_group_target_count")).toContain('{node_group="on"} 3');
  const [event] = world.events.filter(({ reason }) => reason === "ScaledUpGroup");
  expect(event.message).toMatch(/^Scale-up: group on size set to 3 instead of 1 \(max: 10\), because pods shop\/web-/);
  expect(event.subject.uid).toMatch(/^uid-/);
});

test("a status that cannot be written does not stop scaling", async () => {
  const world = await rig();
  world.group("main", { zones: "a" });
  world.cluster.forbidden = /status/;
  world.deploy("web");
  await world.run("1m");
  expect([world.running("web"), world.said("StatusNotWritten").length]).toEqual([1, 1]);
});

test.each(["--paused", "--dry-run"])("%s says once what it would launch, and launches nothing", async (flag) => {
  const world = await rig(flag);
  for (const name of ["one", "two", "three"]) world.group(name, noRebalancing);
  world.pinned("metrics", "b");
  await world.run("5m");
  expect(world.writes()).toEqual([]);
  // A dry run also shows the cost, and says at its start which prices it uses.
  expect(world.logs.said("info").filter((line) => !line.startsWith("Using "))).toEqual([
    expect.stringMatching(/^would update node group \w+ \(size in us-west-2b: \+ 1\)/),
  ]);
  if (flag === "--paused")
    expect(world.said("NotTriggerScaleUp")).toEqual([expect.stringContaining("Ballast is paused")]);
  else expect(world.cluster.writes).toEqual([]);
});

test("a survey writes nothing, and shows the writes that the controller then makes", async () => {
  const world = await rig();
  world.group("main", noRebalancing);
  world.pinned("metrics", "b");
  world.deploy("web", 2);
  world.cluster.step(world.aws);
  const { context } = await world.connect();
  const autoscaler = createScalingDeps(context);
  context.watches.start();
  const planned = changesIn(autoscaler, await planScaling(autoscaler));
  expect([world.writes(), world.cluster.writes]).toEqual([[], []]);
  await world.stop();
  await world.pass();
  const gist = ({ operation, differences, cause }) => ({ operation, differences, cause });
  expect(planned).toHaveLength(2);
  expect(world.logs.lines.flatMap(({ change }) => (change ? [gist(change)] : []))).toEqual(planned.map(gist));
});

test("the loop is woken by a pending pod, and outlives an iteration that fails", async () => {
  const world = await rig("--scan-interval=1h");
  world.group("main", { zones: "a" });
  const { context, term, life } = await world.connect();
  const half = await autoscalerController.create(context);
  context.watches.start();
  const leading = half.lead(term);
  const until = (check) => eventually(() => world.clock.advance(250).then(check));
  await until(() => expect(world.status().autoscalerStatus).toBe("Running"));
  world.cluster.forbidden = /launches/;
  world.deploy("web");
  world.cluster.step(world.aws);
  await until(() => expect(world.said("PassFailed")).toHaveLength(1));
  world.cluster.forbidden = undefined;
  world.deploy("web", 2);
  world.cluster.step(world.aws);
  await until(() => expect(world.desired("main")).toBe(2));
  life.abort();
  await leading;
});

describe("the alarm", () => {
  async function wokenAfter(ringsAt) {
    const clock = new ManualClock(0);
    const batcher = new PodBatcher(clock, new AbortController().signal);
    for (const at of ringsAt) clock.after(at, () => batcher.trigger());
    const woken = batcher.wait(10_000).then(() => clock.now());
    await clock.advance(20_000);
    return woken;
  }

  test.each([
    [[], 10_000],
    [[100], 350],
    [[100, 200], 600],
    [Array.from({ length: 50 }, (_, index) => 100 + index * 90), 1100],
  ])("rung at %j ends the pause at %i", async (ringsAt, expected) => {
    expect(await wokenAfter(ringsAt)).toBe(expected);
  });
});

test("the health check fails for a leader that is stalled or keeps failing, and never for a standby", async () => {
  const clock = new ManualClock(0);
  const health = new LivenessCheck(clock, { inactivityMs: 100, failingMs: 150, startupMs: 200 });
  const after = async (ms) => clock.advance(ms).then(() => health.answer());
  expect(await after(1000)).toEqual({ status: 200, body: "OK" });
  health.startLeading();
  expect((await after(101)).status).toBe(500);
  health.iterationEnded("AWS is throttling");
  expect((await after(90)).status).toBe(200);
  health.iterationEnded("AWS is throttling");
  expect(await after(10)).toEqual({ status: 500, body: "Error: AWS is throttling" });
  health.iterationEnded(undefined);
  expect((await after(90)).status).toBe(200);
  health.stopLeading();
  expect((await after(1000)).status).toBe(200);
});

test("taints are counted by kind, and a kind that is gone is no longer shown", async () => {
  const world = await rig("--startup-taint=warming");
  const taints = ["warming", "dedicated", "team", "node.kubernetes.io/memory-pressure"];
  world.group("main", { desired: 1, node: { taints: taints.map((key) => ({ key, effect: "NoSchedule" })) } });
  await world.pass();
  const counts = await world.metric("node_taints_count");
  for (const series of ['"startup-taint"} 1', '"other"} 2', 'memory-pressure"} 1']) expect(counts).toContain(series);
  world.cluster.patch("Node", world.cluster.all("Node")[0].metadata, { spec: { taints: [] } });
  await world.pass();
  expect(await world.metric("node_taints_count")).not.toContain("{");
});
