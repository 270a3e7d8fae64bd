import { describe, expect, test } from "vitest";
import { node, pod } from "../../../support/manifests.ts";
import { budget, busy, decide, prefix, timeAgo } from "./scenario.ts";

const safe = (value) => ({ annotations: { [`${prefix}safe-to-evict`]: value } });
const scratch = (emptyDir = {}) => ({ spec: { volumes: [{ name: "scratch", emptyDir }] } });
const system = (minutes) => ({
  namespace: "kube-system",
  labels: { app: "dns" },
  metadata: { creationTimestamp: timeAgo(minutes) },
});
const web = { labels: { app: "web" } };

async function blockerOf(podOptions, { extra = [], ...options } = {}) {
  const { due, why } = await decide(
    [busy("home"), node("idle"), pod("p", { on: "idle", ...podOptions }), extra],
    options,
  );
  return due.includes("idle") ? "goes" : why.idle;
}

describe("a node is kept, and names the pod and the rule, for", () => {
  test.each([
    ["a bare pod", { owner: null }, {}, "has no controller"],
    ["a custom controller's pod", { owner: "Workflow/w" }, {}, "is controlled by a Workflow"],
    ["a pod whose controller is gone", safe("true"), { controllers: { p: undefined } }, "has lost its ReplicaSet p"],
    ["a pod whose controller was replaced", {}, { controllers: { p: { uid: "new" } } }, "has lost its ReplicaSet p"],
    ["a small ReplicaSet", {}, { flags: ["--min-replica-count=3"] }, "below --min-replica-count"],
    ["safe-to-evict false", safe("false"), {}, "safe-to-evict=false"],
    ["the same, typed carelessly", safe(" False"), {}, "safe-to-evict=false"],
    ["the same, on an old system pod", { ...system(90), ...safe("false") }, {}, "safe-to-evict=false"],
    ["a young system pod", system(59), {}, "is a system pod with no PodDisruptionBudget, and under 1h old"],
    ["an emptyDir", scratch(), {}, "has local storage in scratch"],
    ["a hostPath", { spec: { volumes: [{ name: "logs", hostPath: { path: "/" } }] } }, {}, "has local storage in logs"],
    ["a spent budget", web, { extra: [budget("web", 0)] }, "PodDisruptionBudget web, which allows no disruption"],
    [
      "a spent budget over a safe pod",
      { ...web, ...safe("true") },
      { extra: [budget("web", 0)] },
      "allows no disruption",
    ],
    [
      "a budget whose status is behind",
      web,
      { extra: [budget("web", 1, { status: { observedGeneration: 0 } })] },
      "allows no",
    ],
    ["two budgets", web, { extra: [budget("web", 1), budget("web", 1, { name: "all" })] }, "all and web"],
    ["an unready pod under an unmet budget", { ...web, ready: false }, { extra: [budget("web", 0)] }, "allows no"],
    ["a nominated pod", { on: undefined, status: { nominatedNodeName: "idle" } }, {}, "is nominated"],
  ])("%s", async (_name, podOptions, options, clause) => {
    const verdict = await blockerOf(podOptions, options);
    expect(verdict).toMatch(/^kept: pod [\w-]+\/p /);
    expect(verdict).toContain(clause);
  });
});

describe("a node is removed despite", () => {
  const alwaysAllow = budget("web", 0, { spec: { unhealthyPodEvictionPolicy: "AlwaysAllow" } });
  const disposable = { annotations: { [`${prefix}safe-to-evict-local-volumes`]: "cache, scratch" } };

  test.each([
    ["a StatefulSet's pod", { owner: "StatefulSet/db" }, {}],
    ["a Job's pod", { owner: "Job/report" }, {}],
    ["a bare pod with local storage that is marked safe", { owner: null, ...scratch(), ...safe("true") }, {}],
    ["a DaemonSet's pod", { owner: "DaemonSet/agent", ...scratch(), ...safe("false") }, {}],
    ["a pod annotated as a DaemonSet's", { owner: null, annotations: { [`${prefix}daemonset-pod`]: "true" } }, {}],
    ["a static pod", { owner: null, annotations: { "kubernetes.io/config.mirror": "x" } }, {}],
    ["a finished pod", { owner: null, status: { phase: "Failed" } }, {}],
    ["a pod stuck terminating", { owner: null, metadata: { deletionTimestamp: timeAgo(1) } }, {}],
    ["an expendable pod", { owner: null, cpu: "4", spec: { priority: -11 } }, {}],
    ["an old system pod", system(61), {}],
    ["a young system pod with a budget", system(1), { extra: [budget("dns", 1, { namespace: "kube-system" })] }],
    ["an emptyDir in memory", scratch({ medium: "Memory" }), {}],
    ["an emptyDir marked disposable", { ...scratch(), ...disposable }, {}],
    ["a spent budget over pods elsewhere", web, { extra: [budget("db", 0), budget("web", 0, { namespace: "other" })] }],
    ["an unready pod that its budget lets go", { ...web, ready: false }, { extra: [alwaysAllow] }],
    ["a system pod, when told", system(1), { flags: ["--skip-nodes-with-system-pods=false"] }],
    ["local storage, when told", scratch(), { flags: ["--skip-nodes-with-local-storage=false"] }],
    [
      "a custom controller, when told",
      { owner: "Workflow/w" },
      { flags: ["--skip-nodes-with-custom-controller-pods=false"] },
    ],
  ])("%s", async (_name, podOptions, options) => {
    expect(await blockerOf(podOptions, options)).toBe("goes");
  });
});

test("a node waits for a pod that is to run to completion, and finds it no room", async () => {
  const verdict = await blockerOf({ owner: null, spec: { nodeSelector: { only: "here" } }, ...safe("on-completion") });
  expect(verdict).toBe("waiting: pod shop/p is to run to completion");
});

test("a node waits while it holds the only Ready replica of several", async () => {
  const extra = [pod("peer", { on: "home", owner: "ReplicaSet/p", ready: false })];
  expect(await blockerOf({}, { extra })).toBe("waiting: pod shop/p is the only Ready replica of its workload");
  expect(await blockerOf({}, { extra, flags: ["--replacement-wait-time=0"] })).toBe("goes");
});

test.each([
  [`${prefix}scale-down-disabled`, "true", false],
  [`${prefix}scale-down-disabled`, "True ", false],
  [`${prefix}scale-down-disabled`, "yes", false],
  [`${prefix}scale-down-disabled`, '"false"', true],
  ["ballast/paused", "", false],
])("a node annotated %s=%j is removed: %s", async (key, value, goes) => {
  const { due, why } = await decide([node("idle", { annotations: { [key]: value } })]);
  expect(due).toEqual(goes ? ["idle"] : []);
  expect(why.idle).toBe(goes ? undefined : `kept: it is annotated ${key}`);
});

describe("utilisation", () => {
  const daemon = (cpu) => pod("agent", { on: "idle", owner: "DaemonSet/agent", cpu });

  test("is the larger of CPU and memory, and the threshold itself qualifies", async () => {
    expect(await blockerOf({ cpu: "2", requests: { memory: "8Gi" } })).toBe("goes");
    expect(await blockerOf({ cpu: "2001m" })).toBe("kept: its pods request more than 50% of its CPU or memory");
    expect(await blockerOf({ requests: { memory: "8193Mi" } })).toContain("more than 50%");
  });

  test("leaves ignored DaemonSets out of both sides of the ratio", async () => {
    const ignoring = { extra: [daemon("2")], flags: ["--ignore-daemonsets-utilization"] };
    expect(await blockerOf({ cpu: "1" }, { extra: [daemon("2")] })).toContain("more than 50%");
    expect(await blockerOf({ cpu: "1" }, ignoring)).toBe("goes");
    expect(await blockerOf({ cpu: "1100m" }, ignoring)).toContain("more than 50%");
  });

  test("leaves static pods out when told", async () => {
    const extra = [pod("static", { on: "idle", cpu: "3", annotations: { "kubernetes.io/config.mirror": "x" } })];
    expect(await blockerOf({}, { extra })).toContain("more than 50%");
    expect(await blockerOf({}, { extra, flags: ["--ignore-mirror-pods-utilization"] })).toBe("goes");
  });

  test("counts only GPUs on a GPU node", async () => {
    const gpus = (count) => ({ "nvidia.com/gpu": `${count}` });
    const nodes = [busy("home"), node("cpu-bound", gpus(4)), node("training", gpus(4))];
    const { due, why } = await decide([
      nodes,
      pod("a", { on: "cpu-bound", cpu: "4" }),
      pod("b", { on: "training", requests: gpus(3) }),
    ]);
    expect(due).toEqual(["cpu-bound"]);
    expect(why.training).toContain("more than 50% of its GPUs");
  });

  test("does not keep a node that has only DaemonSet pods, even at a threshold of 0", async () => {
    const { due } = await decide([node("idle"), daemon("3")], { flags: ["--scale-down-utilization-threshold=0"] });
    expect(due).toEqual(["idle"]);
  });
});
