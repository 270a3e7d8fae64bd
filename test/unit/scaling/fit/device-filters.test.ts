import { expect, test } from "vitest";
import { describeFilterFailure, successorOf, trimPod } from "../../../../src/scaling/fit/index.ts";
import { observe, stateOf } from "../../../support/cluster-state.ts";
import {
  allocated,
  cel,
  claim,
  claiming,
  claimTemplate,
  deviceClass,
  driver,
  fromTemplate,
  podWithDevices,
  request,
  slice,
} from "../../../support/devices.ts";
import { inZones, node, pod } from "../../../support/manifests.ts";
import { verdicts } from "./failures.ts";

const model = (string, more = {}) => ({ attributes: { model: { string }, ...more } });
const isModel = (name) => cel(`device.attributes["${driver}"].model == "${name}"`);
const inRoots = (...roots) => roots.map((int) => ({ attributes: { root: { int } } }));
const root = `${driver}/root`;
const all = { allocationMode: "All" };
const tainted = (effect) => [{ taints: [{ key: "broken", value: "yes", effect }] }];
const busy = (options?) => allocated(claim("other"), "n", ["d0"], options);
const either = (...subrequests) => ({
  name: "main",
  firstAvailable: subrequests.map((each, index) => ({ name: `s${index}`, deviceClassName: "gpu", ...each })),
});
const pair = (first, second) => [request(first), request(second, "second")];
const partition = { consumesCounters: [{ counterSet: "gpu", counters: {} }] };

test.each([
  ["enough devices", 2, [request({ count: 2 })], "fits"],
  ["too few", 2, [request({ count: 3 })], "devices"],
  ["one that is taken", 2, [request({ count: 2 })], "devices", { others: [busy()] }],
  ["one that is only monitored", 1, [request()], "fits", { others: [busy({ result: { adminAccess: true } })] }],
  ["admin access to one that is taken", 1, [request({ adminAccess: true })], "fits", { others: [busy()] }],
  ["a selector", [model("T4"), model("A10G")], [request({ selectors: isModel("A10G") })], "fits"],
  ["a selector that none meets", [model("T4")], [request({ selectors: isModel("A10G") })], "devices"],
  ["a selector that fails on one", [model("T4"), {}], [request({ selectors: isModel("A10G") })], "unsupported"],
  ["all", 3, [request(all)], "fits"],
  ["all, of which one is taken", 3, [request(all)], "devices", { others: [busy()] }],
  ["all of none", 0, [request(all)], "devices"],
  ["more than a claim can hold", 33, [request(all)], "deviceCombination"],
  ["a second choice", [model("T4")], [either({ selectors: isModel("A10G") }, {})], "fits"],
  ["no choice", 1, [either({ count: 3 }, { count: 2 })], "devices"],
  ["a first choice that starves another request", 2, [either({ count: 2 }, {}), request({}, "second")], "fits"],
  [
    "a first device that another request needs",
    [model("A"), model("B")],
    pair({}, { selectors: isModel("A") }),
    "fits",
  ],
  ["two requests for one device", 1, pair({}, {}), "deviceCombination"],
  ["one too many, among many alike", 28, pair({ count: 14 }, { count: 15 }), "deviceCombination"],
  ["a match", inRoots(1, 2, 2), [request({ count: 2 })], "fits", { constraints: [{ matchAttribute: root }] }],
  ["no match", inRoots(1, 2), pair({}, {}), "deviceCombination", { constraints: [{ matchAttribute: root }] }],
  [
    "a match that lacks its attribute",
    1,
    [request()],
    "deviceCombination",
    { constraints: [{ matchAttribute: root }] },
  ],
  [
    "a match of one request",
    inRoots(1, 2),
    pair({}, {}),
    "fits",
    { constraints: [{ requests: ["main"], matchAttribute: root }] },
  ],
  ["distinct values", inRoots(1, 1, 2), pair({}, {}), "fits", { constraints: [{ distinctAttribute: root }] }],
  [
    "no distinct values",
    inRoots(1, 1),
    pair({}, {}),
    "deviceCombination",
    { constraints: [{ distinctAttribute: root }] },
  ],
  ["a taint", tainted("NoSchedule"), [request()], "devices"],
  ["a taint without effect", tainted("None"), [request()], "fits"],
  ["a tolerated taint", tainted("NoExecute"), [request({ tolerations: [{ key: "broken", value: "yes" }] })], "fits"],
  [
    "enough capacity",
    [{ capacity: { memory: { value: "2Gi" } } }],
    [request({ capacity: { requests: { memory: "2G" } } })],
    "fits",
  ],
  [
    "too little capacity",
    [{ capacity: { memory: { value: "2G" } } }],
    [request({ capacity: { requests: { memory: "2Gi" } } })],
    "devices",
  ],
  ["a partition", [partition], [request()], "unsupported"],
  ["a whole device beside a partition", [partition, {}], [request()], "fits"],
  ["all, with a partition", [partition, {}], [request(all)], "unsupported"],
  ["a device with consumable capacity", [{ allowMultipleAllocations: true }], [request()], "unsupported"],
  ["an unknown mode", 1, [request({ allocationMode: "Some" })], "unsupported"],
  ["an unknown constraint", 1, [request()], "unsupported", { constraints: [{ nearAttribute: root }] }],
  ["a missing class", 1, [request({ deviceClassName: "tpu" })], "deviceClaim"],
])("a claim with %s", (_, devices, requests, expected, { constraints = undefined, others = [] } = {}) => {
  const objects = [node("n"), deviceClass(), slice("n", devices), claim("c", { requests, constraints }), others];
  expect(verdicts(pod("p", { spec: claiming("c") }), objects)).toEqual([expected]);
});

const one = pod("p", { spec: fromTemplate() });
const basics = [node("a"), node("b", { zone: "b" }), deviceClass(), claimTemplate()];

test("a search that would take too long gives up", () => {
  const requests = Array.from({ length: 13 }, (_, index) => request({}, `r${index}`));
  const template = claimTemplate("gpu", { requests, constraints: [{ distinctAttribute: root }] });
  expect(verdicts(one, basics, template, slice("a", inRoots(...Array(12).keys())))[0]).toBe("unsupported");
});

test("a class's selectors keep a request's from the devices of other drivers", () => {
  const template = claimTemplate("gpu", { requests: [request({ selectors: isModel("T4") })] });
  const cards = slice("a", 1, { name: "cards", driver: "net.example.com" });
  expect(verdicts(one, basics, template, cards, slice("a", [model("T4")]))).toEqual(["fits", "devices"]);
});

test("only a pool's newest generation counts, once it is complete", () => {
  const newer = (name, count) => slice("a", count, { name, pool: { generation: 2, resourceSliceCount: 2 } });
  expect(verdicts(one, basics, slice("a", 1), newer("x", 0))[0]).toBe("devices");
  expect(verdicts(one, basics, newer("x", 1))[0]).toBe("devices");
  expect(verdicts(one, basics, slice("a", 1), newer("x", 0), newer("y", 0))[0]).toBe("devices");
  expect(verdicts(one, basics, newer("x", 1), newer("y", 0))[0]).toBe("fits");
});

test("a pod's own claim outranks its template, and its replacement gets a new one from the template", () => {
  const [running, own] = podWithDevices("p", "a", ["d0"]);
  const greedy = claimTemplate("gpu", { requests: [request({ count: 2 })] });
  const state = stateOf([...basics, slice("a", 1), slice("b", 1), running, own, greedy]);
  const reasons = (each) => [...state.nodes.values()].map((info) => state.checkFit(each, info)?.reason);
  expect(reasons(trimPod(running))).toEqual([undefined, "deviceReach"]);
  expect(reasons(successorOf(trimPod(running)))).toEqual(["devices", "devices"]);
  // The Cluster Autoscaler's role does not grant the templates.
  state.observe.deviceSupport({ ...state.devices.support, templatesUnread: { name: "templates", cause: "forbidden" } });
  expect(reasons(successorOf(trimPod(running)))).toEqual(["devices", undefined]);
});

test("placing takes devices, unplacing frees them, and reverting restores both", () => {
  const state = stateOf([...basics, slice("a", 2), ...podWithDevices("old", "a", ["d0"])]);
  const [info, fresh] = [state.nodes.get("a"), trimPod(one)];
  const room = () => {
    state.fork();
    let count = 0;
    for (; state.fits(fresh, info); count++) state.place(fresh, info);
    state.revert();
    return count;
  };
  const seen = [room()];
  state.fork();
  for (const change of ["place", "unplace", "unplace", "place"]) {
    state[change](change === "place" ? fresh : info.pods.at(-1), info);
    seen.push(room());
  }
  state.revert();
  expect([...seen, room()]).toEqual([1, 0, 1, 2, 1, 1]);
  observe(state, undefined, podWithDevices("old", "a", ["d0"])[1]);
  expect(room()).toBe(2);
});

test("a shared claim is allocated once, and holds its pods to that node until the last has left", () => {
  const state = stateOf([...basics, slice("a", 1), slice("b", 1), claim("c")]);
  const [a, b] = state.nodes.values();
  const [first, second] = ["x", "y"].map((name) => trimPod(pod(name, { spec: claiming("c") })));
  state.fork();
  state.place(first, a);
  expect(state.fits(second, a)).toBe(true);
  state.place(second, a);
  state.unplace(first, a);
  expect(describeFilterFailure(state.checkFit(first, b))).toMatch(/ResourceClaim shop\/c stays allocated .*name=a/);
  state.unplace(second, a);
  expect(state.fits(first, b)).toBe(true);
});

test("a device on the network serves the nodes that reach it, once", () => {
  const network = slice(undefined, 1, { name: "rack", nodeSelector: inZones("a").required });
  const state = stateOf([...basics, node("c"), network]);
  const reasons = () => [...state.nodes.values()].map((info) => state.checkFit(trimPod(one), info)?.reason);
  expect(reasons()).toEqual([undefined, "devices", undefined]);
  state.fork();
  state.place(trimPod(one), state.nodes.get("a"));
  expect(reasons()).toEqual(["devices", "devices", "devices"]);
});

test.each(["nvidia.com/gpu", "deviceclass.resource.kubernetes.io/gpu"])("devices stand in for %s", (resource) => {
  const wanting = pod("p", { requests: { [resource]: "2" } });
  const nodes = [node("a"), slice("a", 2), node("b"), slice("b", 1), node("c", { [resource]: "1" }), slice("c", 2)];
  const backing = deviceClass("gpu", { extendedResourceName: "nvidia.com/gpu" });
  expect(verdicts(wanting, nodes, backing)).toEqual(["fits", "devices", "resource"]);
  expect(verdicts(wanting, nodes)).toEqual(["resource", "resource", "resource"]);
});
