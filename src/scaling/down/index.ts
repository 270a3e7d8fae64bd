import type { ControllerContext } from "../../runtime/controller.ts";
import type { GivenFlags } from "../../settings/flags.ts";
import type { ClusterState } from "../fit/index.ts";
import type { TargetGroupReader } from "../traffic/target-group-reader.ts";
import { decide, ScaleDownController, timersOnNodes } from "./controller.ts";
import type { ScaleDownGroups } from "./decide/input.ts";
import type { ScaleDownPlan } from "./decide/plan.ts";
import type { Host, Setting } from "./deps.ts";
import { readScaleDownOptions } from "./flags.ts";
import { ScaleDownMetrics } from "./metrics.ts";
import type { Leadership } from "./removals.ts";
import { watchWorkloads } from "./workload-caches.ts";

export { scaleDownAnnotation } from "../drain/decide/annotations.ts";
export { candidateTaint, deletionTaint } from "../fit/taints.ts";
export type { ScaleDownController, ScaleDownStatus } from "./controller.ts";
export { changeOf } from "./decide/changes.ts";
export type { ClusterMinimums, GroupInstance, ScaleDownGroups, ShrinkableGroup } from "./decide/input.ts";
export type { ScaleDownPlan } from "./decide/plan.ts";
export type { Host, Termination } from "./deps.ts";
export { scaleDownFlags } from "./flags.ts";

export interface ScaleDown {
  lead(term: Leadership, host: Host): ScaleDownController;
  /** What would become of each node, by the timers that the leader shows in its soft taints. Writes nothing. */
  assess(managed: ScaleDownGroups): Promise<ScaleDownPlan>;
}

/** @throws UserError */
export function checkScaleDownFlags(given: GivenFlags): void {
  readScaleDownOptions(given);
}

/** Declares its caches and metrics, so call it before the watches start. */
export function createScaleDown(
  context: Pick<ControllerContext, "given" | "options" | "clock" | "log" | "metrics" | "watches">,
  state: ClusterState,
  traffic: TargetGroupReader,
): ScaleDown {
  const { given, options, clock, log, watches } = context;
  const policy = readScaleDownOptions(given);
  const workloads = watchWorkloads(watches, state, policy);
  const metrics = new ScaleDownMetrics(context.metrics);
  const deps: Setting = { policy, paused: options("paused"), state, workloads, traffic, clock, log, metrics };
  return {
    lead: (term, host) => new ScaleDownController(deps, term, host),
    assess(managed) {
      const unneededSince = timersOnNodes(deps, Number.POSITIVE_INFINITY);
      return decide(deps, managed, { removing: new Map(), backedOff: new Map(), history: new Map(), unneededSince });
    },
  };
}
