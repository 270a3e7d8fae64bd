import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { readScalingFlags, scaleUpOptionsOf } from "../src/scaling/flags.ts";
import { TemplateCache } from "../src/scaling/groups/decide/template-cache.ts";
import { BoundPodTracker } from "../src/scaling/launches/decide/bound-pod-tracker.ts";
import { emptyLaunchRecord } from "../src/scaling/launches/decide/record.ts";
import { decideScaleUp } from "../src/scaling/plan.ts";
import { estimatedPrices } from "../src/scaling/prices/decide/prices.ts";
import type { ScaleUpInput } from "../src/scaling/up/decide/input.ts";
import type { Benchmark, Measurement } from "./support/benchmark.ts";
import { type BigCluster, bigCluster, type Constraint, region } from "./support/big-cluster.ts";

interface Case {
  readonly name: string;
  readonly nodes: number;
  readonly constraint: Constraint;
  readonly withinMs?: number;
  readonly launched?: Measurement["target"];
}

const cases: readonly Case[] = [
  { name: "1,000 nodes", nodes: 1000, constraint: "none", withinMs: 250, launched: { atMost: 466 } },
  {
    name: "hostname anti-affinity",
    nodes: 1000,
    constraint: "anti-affinity",
    withinMs: 1000,
    launched: { atLeast: 500 },
  },
  { name: "zone spread", nodes: 1000, constraint: "zone spread" },
  { name: "5,000 nodes and 150,000 pods", nodes: 5000, constraint: "none", withinMs: 2000 },
];

/** From the listed groups and the watched cluster to the orders, the learning of templates included. */
async function decide({ state, groups }: BigCluster): Promise<number> {
  const policy = scaleUpOptionsOf(readScalingFlags(new Map()));
  const taintRules = { startupKeys: [], startupPrefixes: [], statusKeys: [] };
  const templateCache = new TemplateCache(state, { region, rules: taintRules, maxStartupMs: policy.startupMs });
  const now = Date.now();
  templateCache.observeGroups(groups, now, new Map());
  const input: ScaleUpInput = {
    now,
    policy,
    state,
    groups,
    templates: new Map(groups.map((group) => [group.name, templateCache.templates(group, [], new Map())])),
    failures: new Map(),
    stale: undefined,
    taintRules,
    servedZones: () => undefined,
    prices: estimatedPrices,
    awaited: (node) => templateCache.awaited(node, now),
    priorities: undefined,
    seed: randomUUID(),
    timers: {},
    boundPods: new BoundPodTracker(),
  };
  const { requests, outcomes } = await decideScaleUp(input, emptyLaunchRecord());
  const served = [...outcomes.values()].filter(({ kind }) => kind === "launches").length;
  if (served !== state.pending.size) throw new Error(`The plan serves ${served} of ${state.pending.size} pods.`);
  return requests.reduce((sum, { nodes }) => sum + nodes, 0);
}

/** Also the longest that anything else had to wait for the thread. */
async function timed<T>(work: () => Promise<T>): Promise<{ result: T; ms: number; stallMs: number }> {
  await setImmediate();
  const startedAt = performance.now();
  let [lastTurn, stallMs, isDone] = [startedAt, 0, false];
  const watching = (async (): Promise<void> => {
    while (!isDone) {
      await setImmediate();
      stallMs = Math.max(stallMs, performance.now() - lastTurn);
      lastTurn = performance.now();
    }
  })();
  const result = await work().finally(() => {
    isDone = true;
  });
  const ms = performance.now() - startedAt;
  await watching;
  return { result, ms, stallMs };
}

/** Each case is decided once, with no warming up, as a burst of pods would find the controller. */
export const run: Benchmark = async ({ quick, progress }) => {
  const measurements: Measurement[] = [];
  let longestStallMs = 0;
  for (const { name, nodes, constraint, withinMs, launched } of cases) {
    progress(name);
    const scale = quick ? 0.1 : 1;
    const cluster = bigCluster(nodes * scale, 5000 * scale, constraint);
    const { result, ms, stallMs } = await timed(() => decide(cluster));
    longestStallMs = Math.max(longestStallMs, stallMs);
    const target = withinMs === undefined ? undefined : { atMost: withinMs };
    measurements.push(
      { measure: `Scale-up decision, ${name}`, value: ms, unit: "ms", target },
      { measure: `Nodes launched, ${name}`, value: result, unit: "nodes", target: quick ? undefined : launched },
    );
  }
  const stall = { measure: "Longest wait for the thread while deciding", value: longestStallMs, unit: "ms" };
  return [...measurements, { ...stall, target: { atMost: 100 } }];
};
