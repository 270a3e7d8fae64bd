import { describe, expect, test } from "vitest";
import { trimDaemonSet, trimPod } from "../../../../src/scaling/fit/index.ts";
import { node, pod, required } from "../../../support/manifests.ts";
import { verdicts } from "./failures.ts";

const asking = (cpu, rest = {}) => ({ name: `c${cpu}`, resources: { requests: { cpu } }, ...rest });
const sidecar = (cpu) => asking(cpu, { restartPolicy: "Always" });
const requestsOf = (spec, status = {}) => trimPod(pod("p", { spec, status })).shape.requests;

describe("requests", () => {
  test.each([
    ["containers add up", { containers: [asking("1"), asking("500m")] }, 1500],
    ["a larger init container wins", { containers: [asking("1")], initContainers: [asking("3"), asking("2")] }, 3000],
    ["sidecars add to the containers", { containers: [asking("1")], initContainers: [sidecar("2")] }, 3000],
    [
      "an init container runs beside earlier sidecars",
      { containers: [asking("1")], initContainers: [sidecar("1"), asking("4")] },
      5000,
    ],
    ["but not beside later ones", { containers: [asking("1")], initContainers: [asking("4"), sidecar("1")] }, 4000],
    ["pod-level requests replace the sum", { containers: [asking("1")], resources: { requests: { cpu: "2" } } }, 2000],
    ["overhead comes on top of them", { resources: { requests: { cpu: "2" } }, overhead: { cpu: "250m" } }, 2250],
    ["only the sum is rounded", { containers: [asking("0.0005"), asking("500u")] }, 1],
    ["a limit implies its request", { containers: [{ name: "c", resources: { limits: { cpu: "2" } } }] }, 2000],
  ])("%s", (_name, spec, cpu) => {
    expect(requestsOf(spec)).toEqual({ cpu });
  });

  test("a pod being resized takes the larger of its old and new sizes, unless the new one is infeasible", () => {
    const containerStatuses = [{ name: "c1", resources: { requests: { cpu: "2" } } }];
    const conditions = [{ type: "PodResizePending", status: "True", reason: "Infeasible" }];
    expect(requestsOf({ containers: [asking("1")] }, { containerStatuses }).cpu).toBe(2000);
    const growing = { containers: [{ ...asking("3"), name: "c1" }] };
    expect(requestsOf(growing, { containerStatuses }).cpu).toBe(3000);
    expect(requestsOf(growing, { containerStatuses, conditions }).cpu).toBe(2000);
  });

  test("a pod fits to the last millicore, and finished pods take nothing", () => {
    const nodes = [node("exact"), node("short"), node("vacated")];
    const residents = [
      pod("a", { on: "exact", cpu: "3" }),
      pod("b", { on: "short", cpu: "3001m" }),
      pod("c", { on: "vacated", cpu: "4", status: { phase: "Succeeded" } }),
    ];
    expect(verdicts(pod("p", { cpu: "1" }), nodes, residents)).toEqual(["fits", "resource", "fits"]);
  });

  test("extended resources and the number of pods are limits too", () => {
    const nodes = [
      node("gpu", { "nvidia.com/gpu": "1" }),
      node("plain"),
      node("full", { "nvidia.com/gpu": "1", pods: "1" }),
    ];
    const trainer = pod("p", { requests: { "nvidia.com/gpu": "1" } });
    expect(verdicts(trainer, nodes, pod("a", { on: "full" }))).toEqual(["fits", "resource", "resource"]);
  });

  test("an overcommitted node takes a pod that does not ask for what it lacks", () => {
    expect(verdicts(pod("p", { cpu: "0" }), node("n"), pod("a", { on: "n", cpu: "5" }))).toEqual(["fits"]);
  });
});

describe("taints", () => {
  const tainted = (effect) => node(effect, { spec: { taints: [{ key: "team", value: "red", effect }] } });
  const nodes = [
    tainted("NoSchedule"),
    tainted("NoExecute"),
    tainted("PreferNoSchedule"),
    node("cordoned", { spec: { unschedulable: true } }),
  ];

  test.each([
    [[], ["taint", "taint", "fits", "cordoned"]],
    [[{ key: "team", value: "red" }], ["fits", "fits", "fits", "cordoned"]],
    [[{ key: "team", value: "blue" }], ["taint", "taint", "fits", "cordoned"]],
    [[{ key: "team", operator: "Exists", effect: "NoExecute" }], ["taint", "fits", "fits", "cordoned"]],
    [[{ operator: "Exists" }], ["fits", "fits", "fits", "fits"]],
  ])("with tolerations %j", (tolerations, expected) => {
    expect(verdicts(pod("p", { spec: { tolerations } }), nodes)).toEqual(expected);
  });

  test("a DaemonSet's pod has the tolerations that its controller adds", () => {
    const daemon = trimDaemonSet({
      metadata: { namespace: "shop", name: "agent" },
      spec: { template: { spec: { containers: [] } } },
    });
    expect(daemon.traits.daemonSet).toBe(true);
    expect(daemon.shape.nodeRules.tolerations.map(({ key }) => key)).toContain("node.kubernetes.io/unschedulable");
  });
});

describe("node affinity", () => {
  const nodes = [
    node("old", { labels: { generation: "5" } }),
    node("new", { labels: { generation: "10" } }),
    node("bare"),
  ];
  const term = (operator, ...values) => ({ matchExpressions: [{ key: "generation", operator, values }] });
  const fitting = (spec) => verdicts(pod("p", { spec }), nodes).map((verdict) => verdict === "fits");

  test.each([
    ["NotIn accepts a missing label", [term("NotIn", "5")], [false, true, true]],
    ["Gt compares numbers", [term("Gt", "9")], [false, true, false]],
    ["terms are alternatives", [term("Lt", "6"), term("DoesNotExist")], [true, false, true]],
    ["an empty term matches nothing", [{}], [false, false, false]],
    [
      "fields match the name",
      [{ matchFields: [{ key: "metadata.name", operator: "In", values: ["bare"] }] }],
      [false, false, true],
    ],
  ])("%s", (_name, nodeSelectorTerms, expected) => {
    expect(fitting(required("nodeAffinity", { nodeSelectorTerms }))).toEqual(expected);
  });

  test("the node selector must hold as well", () => {
    const affinity = required("nodeAffinity", { nodeSelectorTerms: [term("Exists")] });
    expect(fitting({ ...affinity, nodeSelector: { generation: "5" } })).toEqual([true, false, false]);
  });
});

test.each([
  ["the same port", {}, {}, "hostPort"],
  ["another protocol", {}, { protocol: "UDP" }, "fits"],
  ["another address", { hostIP: "10.0.0.1" }, { hostIP: "10.0.0.2" }, "fits"],
  ["every address", { hostIP: "10.0.0.1" }, { hostIP: "0.0.0.0" }, "hostPort"],
])("a sidecar's host port against %s", (_name, taken, wanted, expected) => {
  const listening = (port) => ({ name: "c", ports: [{ containerPort: 80, hostPort: 80, ...port }] });
  const resident = pod("a", { on: "n", spec: { initContainers: [{ ...listening(taken), restartPolicy: "Always" }] } });
  expect(verdicts(pod("p", { spec: { containers: [listening(wanted)] } }), node("n"), resident)).toEqual([expected]);
});
