import type { HalfContext } from "../../runtime/half.ts";
import type { GivenFlags } from "../../settings/flags.ts";
import type { ClusterState } from "../fit/index.ts";
import type { Traffic } from "../traffic/target-group-reader.ts";
import { decide, Shrinker, timersOnNodes } from "./controller.ts";
import type { Turn } from "./decide/input.ts";
import type { Plan } from "./decide/plan.ts";
import type { Host, Setting } from "./deps.ts";
import { readPolicy } from "./flags.ts";
import { ScaleDownMetrics } from "./metrics.ts";
import type { Leadership } from "./removals.ts";
import { watchWorkloads } from "./workload-caches.ts";

export { verdictAnnotation } from "../drain/decide/annotations.ts";
export { candidateTaint, deletionTaint } from "../fit/taints.ts";
export type { ScaleDownStatus, Shrinker } from "./controller.ts";
export { changeOf } from "./decide/changes.ts";
export type { ClusterMinimums, Member, ShrinkableGroup, Turn } from "./decide/input.ts";
export type { Plan as ScaleDownPlan } from "./decide/plan.ts";
export type { Host, Termination } from "./deps.ts";
export { scaleDownFlags } from "./flags.ts";

export interface ScaleDown {
  lead(term: Leadership, host: Host): Shrinker;
  /** What would become of each node, by the timers that the leader shows in its soft taints. Writes nothing. */
  assess(turn: Turn): Promise<Plan>;
}

/** @throws UserError */
export function checkScaleDownFlags(given: GivenFlags): void {
  readPolicy(given);
}

/** Declares its caches and metrics, so call it before the watches start. */
export function createScaleDown(
  context: Pick<HalfContext, "given" | "options" | "clock" | "log" | "metrics" | "watches">,
  state: ClusterState,
  traffic: Traffic,
): ScaleDown {
  const { given, options, clock, log, watches } = context;
  const policy = readPolicy(given);
  const workloads = watchWorkloads(watches, state, policy);
  const metrics = new ScaleDownMetrics(context.metrics);
  const setting: Setting = { policy, paused: options("paused"), state, workloads, traffic, clock, log, metrics };
  return {
    lead: (term, host) => new Shrinker(setting, term, host),
    assess(turn) {
      const unneededSince = timersOnNodes(setting, Number.POSITIVE_INFINITY);
      return decide(setting, turn, { removing: new Map(), resting: new Map(), history: new Map(), unneededSince });
    },
  };
}
