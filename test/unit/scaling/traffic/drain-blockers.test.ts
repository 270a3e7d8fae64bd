import { describe, expect, test } from "vitest";
import { trimBinding } from "../../../../src/api/binding.ts";
import { trimNode, trimPod } from "../../../../src/scaling/fit/index.ts";
import {
  lastTargetBlocker,
  nodeDrainBlocker,
  podDrainBlocker,
  progressOf,
} from "../../../../src/scaling/traffic/decide/drain-blockers.ts";
import { TargetGroupIndex } from "../../../../src/scaling/traffic/decide/target-group-index.ts";
import { node, pod } from "../../../support/manifests.ts";

const web = (name, on, more = {}) => ({
  ...trimPod(pod(name, { on, labels: { app: "web" } })),
  uid: name,
  ready: true,
  ...more,
});
const read = (states) => ({
  state: "read",
  targets: Object.entries(states).map(([id, state]) => ({ id, port: 80, state })),
});

function sceneOf(pods, { targetType = "ip", isLocal = false, nodeSelector = undefined, going = [] } = {}) {
  const nodes = ["a", "b"].map((name) => ({ ...trimNode(node(name, { labels: { pool: name } })), uid: name }));
  const targetGroupARN = "arn:aws:elasticloadbalancing:us-west-2:1:targetgroup/web/1";
  const spec = { targetGroupARN, targetType, nodeSelector, serviceRef: { name: "web", port: 80 } };
  const routes = new TargetGroupIndex({
    bindings: () => [trimBinding({ metadata: { namespace: "shop", name: "web" }, spec })],
    backend: () => ({ selector: { app: "web" }, isLocal }),
    podsIn: () => pods,
    replicasOf: () => [],
    nodes: () => nodes,
  });
  return { routes, node: nodes[0], instanceId: "i-a", isGoing: (id) => going.includes(id), warmSince: 1000 };
}

describe("what keeps a node", () => {
  const local = { targetType: "instance", isLocal: true };
  const safe = { traits: { safeToEvict: "true" } };
  test.each([
    ["a lone pod", [web("1", "a")], {}, /pod shop\/1 is the only Ready pod behind target group web/],
    ["a lone pod that is safe to evict", [web("1", "a", safe)], {}, /^nothing$/],
    ["the same with local traffic", [web("1", "a", safe)], local, /^nothing$/],
    ["such a pod whose peer is starting", [web("1", "a", safe), web("2", "b", { ready: false })], {}, /only Ready pod/],
    ["a lone pod behind node ports", [web("1", "a")], { targetType: "instance" }, /only Ready pod/],
    ["a pod whose peer is unready", [web("1", "a"), web("2", "b", { ready: false })], {}, /only Ready pod/],
    ["two pods, which can go by turns", [web("1", "a"), web("2", "a")], {}, /^nothing$/],
    ["two pods with local traffic", [web("1", "a"), web("2", "a")], local, /runs all the Ready pods/],
    ["local traffic, with a pod elsewhere", [web("1", "a"), web("2", "b")], local, /^nothing$/],
    [
      "being the only target",
      [web("1", "b")],
      { targetType: "instance", nodeSelector: { matchLabels: { pool: "a" } } },
      /only node/,
    ],
  ])("%s", (_, pods, options, verdict) => {
    const { routes, node } = sceneOf(pods, options);
    const own = pods.filter(({ nodeName }) => nodeName === "a");
    expect(lastTargetBlocker(routes, node, own) ?? "nothing").toMatch(verdict);
  });
});

describe("whether a pod can be spared", () => {
  const idle = {
    state: "read",
    targets: [{ id: "two", state: "unused", reason: "Target.NotInUse", description: "no listener" }],
  };
  const stranded = {
    state: "read",
    targets: [{ ...idle.targets[0], description: "in an Availability Zone that is not enabled" }],
  };
  test.each([
    ["another is healthy", read({ one: "healthy", two: "healthy" }), {}, [], true],
    ["the other is Ready, but not yet healthy", read({ one: "healthy", two: "initial" }), {}, [], false],
    ["the other is in a zone that is not served", stranded, {}, [], false],
    ["another removal has claimed the other", read({ one: "healthy", two: "healthy" }), {}, ["two"], false],
    [
      "the other is terminating, but still registered",
      read({ one: "healthy", two: "healthy" }),
      { deletedAt: 1 },
      [],
      false,
    ],
    ["it is unhealthy itself", read({ one: "unhealthy", two: "initial" }), {}, [], true],
    ["no listener uses the group", idle, {}, [], true],
    ["AWS cannot be read", { state: "failed", reason: "Throttling" }, {}, [], false],
    ["AWS may not be read, and the other is newly Ready", { state: "denied" }, { readyAt: 1001 }, [], false],
    ["AWS may not be read, and the other is long Ready", { state: "denied" }, { readyAt: 1000 }, [], true],
  ])("when %s", (_, reading, peer, going, isSpared) => {
    const pods = [web("1", "a"), web("2", "b", peer)];
    const scene = sceneOf(pods, { going });
    expect(
      podDrainBlocker({ pod: pods[0], addresses: ["one"] }, scene.routes.all[0], reading, scene) === undefined,
    ).toBe(isSpared);
  });
});

test("two removals never take a group's last two nodes", () => {
  const need = (reading, going) => {
    const scene = sceneOf([web("1", "b")], { targetType: "instance", going });
    return nodeDrainBlocker(scene.routes.all[0], reading, scene);
  };
  const both = read({ "i-a": "healthy", "i-b": "healthy" });
  expect([need(both, []), need({ state: "denied" }, [])]).toEqual([undefined, undefined]);
  expect(need(both, ["i-b"])).toMatch(/last healthy target/);
  expect(need({ state: "denied" }, ["b"])).toMatch(/last healthy target/);
});

test.each([
  [read({ other: "healthy" }), "clear"],
  [read({ one: "draining" }), "draining"],
  [read({ one: "unhealthy.draining" }), "registered"],
  [read({ one: "unhealthy" }), "registered"],
  [{ state: "gone" }, "clear"],
  [{ state: "failed" }, "unknown"],
  [{ state: "denied" }, "draining"],
])("the progress of %j is %s", (reading, progress) => {
  expect(progressOf(reading, ["one"], "draining")).toBe(progress);
});
