import type { Change } from "../changes/change.ts";
import { runSliced } from "../common/slices.ts";
import { openLaunchStore, type ScalingDeps } from "./deps.ts";
import { assessScaleDown } from "./down/assess.ts";
import type { ScaleDownPlan } from "./down/decide/plan.ts";
import { findCapacityMismatches } from "./launches/decide/capacity-mismatches.ts";
import type { LaunchRecord } from "./launches/decide/record.ts";
import { type MaintenancePlan, maintenanceChanges } from "./launches/group-maintainer.ts";
import { MoveDecider, type MovesDecision } from "./moves/decider.ts";
import { type Observation, ScalingReader } from "./reader.ts";
import { scaleDownInputOf } from "./scale-down-input.ts";
import type { ScaleUpInput } from "./up/decide/input.ts";
import { planScaleUp, type ScaleUpPlan } from "./up/decide/plan.ts";
import { changesOf } from "./up/launcher.ts";

/** An observation, and what scale-up makes of it. */
export interface ScaleUpDecision extends Observation {
  readonly plan: ScaleUpPlan;
}

/** Plans in slices, on a cluster state that holds still meanwhile. One plan at a time. */
export function decideScaleUp(input: ScaleUpInput, stored: LaunchRecord): Promise<ScaleUpPlan> {
  return input.state.whatIf(() => runSliced(planScaleUp(input, stored)));
}

export function maintenanceOf({ options, nodes }: ScalingDeps, { input, plan }: ScaleUpDecision): MaintenancePlan {
  // A Node that could not be read may be the one that an instance seems to lack.
  const unregistered =
    nodes.unreadable.size > 0 ? [] : plan.unregistered.filter(({ keptBecause }) => keptBecause === undefined);
  const suspends = options("suspend-az-rebalance");
  const rebalancing = input.groups.filter((group) => suspends && group.rebalances && !group.rolling);
  return { unregistered, rebalancing, capacityMismatches: findCapacityMismatches(plan.readiness, plan.record) };
}

/** The writes that scale-up would begin with. */
export function changesIn(deps: ScalingDeps, decision: ScaleUpDecision): Change[] {
  const { statusRef } = deps;
  return [
    ...changesOf(decision.plan.requests, decision.input.groups, statusRef),
    ...maintenanceChanges(maintenanceOf(deps, decision), statusRef),
  ];
}

export interface ScalingPlan extends ScaleUpDecision {
  readonly scaleDown: ScaleDownPlan;
  /** The moves that would begin, those under way (in `record`), and the verdict on each node that stays. */
  readonly moves: MovesDecision;
}

/** What scale-up would do now, by the stored records. It writes nothing. The caches must be synced. */
export async function planGrowth(deps: ScalingDeps): Promise<ScaleUpDecision> {
  await deps.groups.recall();
  const store = openLaunchStore(deps);
  const observation = await new ScalingReader(deps, store, "awaited").observe({ maxAgeMs: 0, demand: true });
  return { ...observation, plan: await decideScaleUp(observation.input, store.record) };
}

/** The same, with scale-down and moves. */
export async function planScaling(deps: ScalingDeps): Promise<ScalingPlan> {
  const { plan, ...observation } = await planGrowth(deps);
  const managed = scaleDownInputOf(observation.input, plan, deps.options, new Map());
  const decider = new MoveDecider(deps, deps.options("leader-elect-resource-name"));
  const seen = await decider.observe(observation.input, plan);
  let moves: MovesDecision | undefined;
  const scaleDown = await assessScaleDown(deps, managed, async (input) => {
    moves = await decider.decide(seen, input, undefined);
    return moves.scaleDown;
  });
  if (moves === undefined) throw new Error("Scale-down was assessed without its planner.");
  return { ...observation, plan, scaleDown, moves };
}
