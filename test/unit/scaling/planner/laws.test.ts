import { expect, test } from "vitest";
import { Dice } from "../../../../sandbox/dice.ts";
import { pricesFrom } from "../../../../src/scaling/prices/decide/prices.ts";
import { hostKey, required, termFor } from "../../../support/manifests.ts";
import { Scene, table, types } from "./scene.ts";

const seeds = (count) => Array.from({ length: count }, (_, seed) => seed);

function someGroups(dice, scene) {
  const chosen = new Set(["r5.4xlarge", ...Array.from({ length: 5 }, () => dice.pick(...types))]);
  for (const type of chosen) scene.group(type);
  return [...chosen];
}

/** A quarter of the workloads keep their replicas apart. */
function someWorkloads(dice) {
  return ["a", "b", "c", "d", "e"].map((app) => {
    const cpu = dice.pick(100, 250, 500, 1000, 1500, 3000);
    const apart = dice.pick(true, false, false, false);
    const spec = apart ? required("podAntiAffinity", [termFor(app, hostKey)]) : {};
    const requests = { memory: `${cpu * dice.pick(1, 2, 4, 7)}Mi` };
    return { app, options: { cpu: `${cpu}m`, requests, labels: { app }, owner: `ReplicaSet/${app}`, spec } };
  });
}

const priceOf = (bought) =>
  Object.entries(bought).reduce((sum, [type, count]) => sum + count * table.onDemand[type], 0);

test.each(seeds(25))("the price expander serves every pod, for no more than any one group would: seed %i", (seed) => {
  const dice = new Dice(`expander-${seed}`);
  const workloads = someWorkloads(dice).map((each) => ({ ...each, count: dice.pick(1, 2, 3, 5, 12) }));
  const withPods = (scene) =>
    workloads.reduce((all, { app, count, options }) => all.pending(app, count, options), scene);
  const serves = (scene) => [...scene.scaleUp().outcomes.values()].every(({ kind }) => kind === "launches");
  const scene = withPods(new Scene("--expander=price"));
  const groups = someGroups(dice, scene);
  expect(serves(scene)).toBe(true);
  const bought = scene.buys();
  for (const alone of groups.map((type) => withPods(new Scene().group(type))).filter(serves)) {
    expect(priceOf(bought)).toBeLessThanOrEqual(priceOf(alone.buys()) + 1e-9);
  }
  scene.launch(scene.scaleUp());
  expect(scene.buys(), "what the next iteration buys").toEqual({});
});

/** By plain sums, and with none of the planner's code. */
function fits(scene, name, pod) {
  const { pods, node } = scene.state.nodes.get(name);
  const holds = (resource) =>
    [...pods, pod].reduce((sum, { shape }) => sum + (shape.requests[resource] ?? 0), 0) <= node.allocatable[resource];
  const repels = pod.shape.antiAffinity.length > 0 && pods.some(({ owner }) => owner.uid === pod.owner.uid);
  return holds("cpu") && holds("memory") && !repels;
}

/** Tries every way, and leaves the pods where the first that works puts them. */
function rehome(scene, [pod, ...rest]) {
  if (pod === undefined) return true;
  const { options } = scene.pods.get(pod.name);
  for (const name of [...scene.state.nodes.keys()].reverse().filter((each) => fits(scene, each, pod))) {
    scene.pod(pod.name, { ...options, on: name });
    if (rehome(scene, rest)) return true;
    scene.pod(pod.name, { ...options, on: undefined });
  }
  return false;
}

function carryOut(scene, { nodes, requests, evictions }) {
  for (const { name } of evictions) scene.pod(name, { ...scene.pods.get(name).options, on: undefined });
  for (const name of nodes) scene.removeNode(name);
  for (const [at, { group, nodes: count }] of requests.entries()) {
    for (let index = 0; index < count; index += 1) scene.node(`${nodes[0]}.${at}${index}`, group);
  }
  const size = ({ shape }) => shape.requests.cpu + shape.requests.memory / 2 ** 22;
  return rehome(
    scene,
    evictions.toSorted((a, b) => size(b) - size(a)),
  );
}

const snapshot = ({ state, record, groups }) =>
  JSON.stringify([
    [...state.nodes].sort().map(([name, { pods, node }]) => [name, node, pods.map((pod) => pod.name).sort()]),
    record,
    [...groups],
  ]);

test.each(seeds(25))("moves fit, lower the bill by what they say, change no input, and end: seed %i", (seed) => {
  const dice = new Dice(`moves-${seed}`);
  const scene = new Scene(`--consolidate=${dice.pick("gentle", "balanced", "eager")}`);
  const [groups, workloads] = [someGroups(dice, scene), someWorkloads(dice)];
  const terms = dice.pick({}, {}, { reserved: { [groups[1]]: { count: 2 } } }, { committed: { hourly: 0.5 } });
  scene.prices = pricesFrom({ ...table, ...terms });
  for (let index = 0; index < 7; index += 1) scene.node(`n${index}`, dice.pick(...groups));
  for (let index = 0; index < 16; index += 1) {
    const name = `pod-${index}`;
    const { options } = dice.pick(...workloads);
    scene.pod(name, options);
    const pod = scene.state.pending.get(`shop/${name}`);
    const homes = [...scene.state.nodes.keys()].filter((each) => fits(scene, each, pod));
    if (homes.length > 0) scene.pod(name, { ...options, on: dice.pick(...homes) });
    else scene.removePod(name);
  }

  const start = scene.bill();
  for (let round = 0; ; round += 1) {
    const [before, bill] = [snapshot(scene), scene.bill()];
    const { moves, why } = scene.propose();
    expect(snapshot(scene)).toBe(before);
    const [move] = moves;
    if (move === undefined) {
      expect(Object.keys(why).sort()).toEqual([...scene.state.nodes.keys()].sort());
      expect(scene.propose().why).toEqual(why);
      break;
    }
    expect(carryOut(scene, move), move.cause).toBe(true);
    expect(move.saving).toBeGreaterThan(0);
    expect(bill - scene.bill()).toBeCloseTo(move.saving, 9);
    expect(round).toBeLessThan(14);
  }
  expect(scene.bill()).toBeLessThan(start);
});
