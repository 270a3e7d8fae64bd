import { expect, test } from "vitest";
import { changesBetween } from "../../../bench/cost/inputs.ts";
import { Meter, seePod } from "../../../bench/cost/meter.ts";

// Less the DaemonSets, each has room for 4 CPUs and 8 or 32 GiB.
const type = (name, gib, hourly) => ({
  name,
  hourly,
  allocatable: { cpuMilli: 4200, memoryMiB: gib * 1024 + 300, pods: 104 },
});
const workload = (name, isLone = false) => ({ name, isLone, kind: "Deployment", cpuMilli: 1000, memoryMiB: 5120 });
const ready = { type: "Ready", status: "True" };
const unschedulable = { type: "PodScheduled", status: "False", reason: "Unschedulable" };
const evicted = { type: "DisruptionTarget", status: "True" };

function metered() {
  let second = 0;
  const meter = new Meter({ now: () => second * 1000 }, [type("small", 8, 1), type("large", 32, 2)]);
  const seen = new Map();
  return {
    meter,
    pass: (seconds) => (second += seconds),
    pod(name, { nodeName, conditions = [], isStopping = false, isReleased = false } = {}) {
      const labels = { app: name.split("-")[0], ...(!isReleased && { "pod-template-hash": "abc" }) };
      const metadata = { name, labels, deletionTimestamp: isStopping ? "2030-01-01T00:00:00Z" : undefined };
      const now = seePod({ metadata, spec: { nodeName }, status: { conditions } });
      meter.observePod(now, seen.get(name));
      seen.set(name, now);
    },
  };
}

test("it bills each instance from launch to termination, and bounds the demand by a mix of types", () => {
  const { meter, pass } = metered();
  meter.demanded({ workload: workload("web"), replicas: 8 });
  meter.launched("a", "small");
  pass(1800);
  meter.launched("b", "large");
  pass(1800);
  meter.terminated("a");
  meter.terminated("a");
  pass(3600);
  // 8 CPUs and 40 GiB are exactly one of each type.
  expect(meter.read()).toMatchObject({ bill: 4, bound: expect.closeTo(6), launches: 2 });
});

test("an evicted lone replica is down until its replacement is Ready, whose wait is not a new pod's", () => {
  const { meter, pass, pod } = metered();
  meter.demanded({ workload: workload("db", true), replicas: 1 });
  pod("db-1", { conditions: [unschedulable] });
  pass(60);
  pod("db-1", { nodeName: "a", conditions: [ready] });
  pod("db-1", { nodeName: "a", conditions: [ready, evicted] });
  pod("db-1", { nodeName: "a", conditions: [ready, evicted], isStopping: true });
  pod("db-2", { conditions: [unschedulable] });
  pass(70);
  pod("db-2", { nodeName: "b", conditions: [ready] });
  pass(100);
  expect(meter.read()).toMatchObject({ newPods: 1, waitSeconds: 60, evictions: 1, stranded: 1, loneDownSeconds: 70 });
});

test("a released lone replica counts as one eviction, and is never down", () => {
  const { meter, pass, pod } = metered();
  meter.demanded({ workload: workload("db", true), replicas: 1 });
  pod("db-1", { nodeName: "a", conditions: [ready] });
  expect(meter.isServed).toBe(true);
  pod("db-1", { nodeName: "a", conditions: [ready], isReleased: true });
  pod("db-2", { nodeName: "b" });
  expect([meter.read().evictions, meter.isServed]).toEqual([1, false]);
  pass(5);
  pod("db-2", { nodeName: "b", conditions: [ready] });
  pod("db-1", { nodeName: "a", conditions: [ready, evicted], isReleased: true, isStopping: true });
  pass(30);
  expect(meter.read()).toMatchObject({ newPods: 1, evictions: 1, stranded: 0, loneDownSeconds: 0 });
});

test("a pod that is lost with its node counts as evicted, and one that the trace removes does not", () => {
  const { meter, pod } = metered();
  meter.launched("i-1", "small");
  pod("web-1", { nodeName: "a", conditions: [ready] });
  pod("web-2", { nodeName: "a", conditions: [ready], isStopping: true });
  pod("web-3", { nodeName: "b", conditions: [ready] });
  meter.terminated("i-1", "a");
  expect(meter.read().evictions).toBe(1);
});

test("a step shrinks workloads before it grows others, and skips what came and went in between", () => {
  const [web, api, brief] = ["web", "api", "brief"].map((name) => workload(name));
  const events = [
    [0, web, 2],
    [0, api, 5],
    [10, web, 3],
    [20, brief, 1],
    [30, api, 4],
    [40, brief, 0],
    [50, web, "rollout"],
    [70, web, 9],
  ].map(([second, workload, replicas]) => ({ second, workload, replicas }));
  expect(changesBetween(events, 0, 60)).toMatchObject([
    { workload: api, replicas: 4 },
    { workload: web, replicas: 3 },
  ]);
});
