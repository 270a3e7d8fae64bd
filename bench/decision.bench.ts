import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { runSliced } from "../src/common/slices.ts";
import type { ScaleDownInput } from "../src/scaling/down/decide/input.ts";
import { readScaleDownOptions } from "../src/scaling/down/flags.ts";
import { readScalingFlags, scaleUpOptionsOf, scalingFlags } from "../src/scaling/flags.ts";
import { TemplateCache } from "../src/scaling/groups/decide/template-cache.ts";
import { BoundPodTracker } from "../src/scaling/launches/decide/bound-pod-tracker.ts";
import { emptyLaunchRecord } from "../src/scaling/launches/decide/record.ts";
import { noHistory, noMemory, type PlannerMemory } from "../src/scaling/moves/decide/move.ts";
import { proposeMoves } from "../src/scaling/moves/decide/propose.ts";
import { decideScaleUp } from "../src/scaling/plan.ts";
import { scaleDownInputOf } from "../src/scaling/scale-down-input.ts";
import type { ScaleUpInput } from "../src/scaling/up/decide/input.ts";
import { splitCommandLine } from "../src/settings/command-line.ts";
import type { GivenFlags } from "../src/settings/flags.ts";
import type { Benchmark, Measurement } from "./support/benchmark.ts";
import {
  type BigCluster,
  bigCluster,
  type Constraint,
  looseCluster,
  region,
  withManyTypes,
} from "./support/big-cluster.ts";

interface Case {
  readonly name: string;
  readonly nodes: number;
  readonly constraint: Constraint;
  readonly withinMs?: number;
  readonly byPrice?: boolean;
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
  { name: "the price expander and 24 groups", nodes: 1000, constraint: "none", withinMs: 1000, byPrice: true },
  { name: "zone spread", nodes: 1000, constraint: "zone spread" },
  { name: "5,000 nodes and 150,000 pods", nodes: 5000, constraint: "none", withinMs: 2000 },
];

const searches = [
  { name: "1,000 nodes and 30,000 pods", constraint: "none", memory: noMemory },
  { name: "hostname anti-affinity", constraint: "anti-affinity", memory: noMemory },
  { name: "all nodes at once", constraint: "none", memory: undefined },
] as const;

/** From the listed groups and the watched cluster, the learning of templates included. */
function inputOf({ state, groups, prices }: BigCluster, flags: GivenFlags): ScaleUpInput {
  const policy = scaleUpOptionsOf(readScalingFlags(flags));
  const taintRules = { startupKeys: [], startupPrefixes: [], statusKeys: [] };
  const templateCache = new TemplateCache(state, { region, rules: taintRules, maxStartupMs: policy.startupMs });
  const now = Date.now();
  templateCache.observeGroups(groups, now, new Map());
  return {
    now,
    policy,
    state,
    groups,
    prices,
    templates: new Map(groups.map((group) => [group.name, templateCache.templates(group, [], new Map())])),
    failures: new Map(),
    stale: undefined,
    taintRules,
    servedZones: () => undefined,
    awaited: (node) => templateCache.awaited(node, now),
    priorities: undefined,
    seed: randomUUID(),
    timers: {},
    boundPods: new BoundPodTracker(),
  };
}

const flagsOf = (...args: string[]): GivenFlags => splitCommandLine(args, [scalingFlags]).flags;

/** @returns how many nodes it launches */
async function scaleUp(cluster: BigCluster, flags: GivenFlags): Promise<number> {
  const { requests, outcomes } = await decideScaleUp(inputOf(cluster, flags), emptyLaunchRecord());
  const served = [...outcomes.values()].filter(({ kind }) => kind === "launches").length;
  const { size } = cluster.state.pending;
  if (served !== size) throw new Error(`The plan serves ${served} of ${size} pods.`);
  return requests.reduce((sum, { nodes }) => sum + nodes, 0);
}

/** One search for savings, as an iteration makes it, or with `memory` undefined, of all nodes as `plan` does. */
async function consolidate(cluster: BigCluster, memory: PlannerMemory | undefined): Promise<void> {
  const flags = flagsOf("--consolidate=balanced");
  const up = inputOf(cluster, flags);
  const { state, now } = up;
  const tracked = await decideScaleUp(up, emptyLaunchRecord());
  const down: ScaleDownInput = {
    ...{ state, now, policy: readScaleDownOptions(flags), isOverdue: () => false },
    managed: scaleDownInputOf(up, tracked, readScalingFlags(flags), new Map()),
    workloads: {
      budgetsIn: () => [],
      controller: (_, { uid }) => ({ uid, replicas: undefined }),
      replicasOf: (owner) => state.replicasOf(owner),
    },
    ...{ removing: new Map(), unneededSince: new Map(), backedOff: new Map(), history: new Map() },
  };
  const input = { up, tracked, down, memory, underWay: [], history: noHistory };
  const { moves, verdicts } = await state.whatIf(() => runSliced(proposeMoves(input)));
  const isFound = moves.length > 0 || [...verdicts.values()].some(({ code }) => code === "SavingNotHeldLongEnough");
  if (!isFound) throw new Error("The search found no saving.");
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
  const scale = quick ? 0.1 : 1;
  let longestStallMs = 0;
  for (const { name, nodes, constraint, withinMs, launched, byPrice } of cases) {
    progress(name);
    const plain = bigCluster(nodes * scale, 5000 * scale, constraint);
    const [cluster, flags] = byPrice ? [withManyTypes(plain), flagsOf("--expander=price")] : [plain, flagsOf()];
    const { result, ms, stallMs } = await timed(() => scaleUp(cluster, flags));
    longestStallMs = Math.max(longestStallMs, stallMs);
    const target = withinMs === undefined ? undefined : { atMost: withinMs };
    measurements.push(
      { measure: `Scale-up decision, ${name}`, value: ms, unit: "ms", target },
      { measure: `Nodes launched, ${name}`, value: result, unit: "nodes", target: quick ? undefined : launched },
    );
  }
  for (const { name, constraint, memory } of searches) {
    progress(`consolidation, ${name}`);
    const cluster = withManyTypes(looseCluster(1000 * scale, constraint));
    const { ms, stallMs } = await timed(() => consolidate(cluster, memory));
    longestStallMs = Math.max(longestStallMs, stallMs);
    measurements.push({ measure: `Consolidation decision, ${name}`, value: ms, unit: "ms", target: { atMost: 1000 } });
  }
  const stall = { measure: "Longest wait for the thread while deciding", value: longestStallMs, unit: "ms" };
  return [...measurements, { ...stall, target: { atMost: 100 } }];
};
