import type { Change } from "../changes/change.ts";
import { type Autoscaler, openLaunchStore } from "./deps.ts";
import type { ScaleDown } from "./down/index.ts";
import { findCapacityMismatches } from "./launches/decide/capacity-mismatches.ts";
import { type MaintenancePlan, maintenanceChanges } from "./launches/group-maintainer.ts";
import { type Observation, plan, ScalingReader } from "./reader.ts";
import { scaleDownInputOf } from "./scale-down-input.ts";
import type { ScaleUpPlan } from "./up/decide/plan.ts";
import { changesOf } from "./up/launcher.ts";

/** An observation, and what scale-up makes of it. */
export interface ScaleUpDecision extends Observation {
  readonly plan: ScaleUpPlan;
}

export function maintenanceOf({ options, cluster }: Autoscaler, { input, plan }: ScaleUpDecision): MaintenancePlan {
  // A Node that could not be read may be the one that an instance seems to lack.
  const unregistered =
    cluster.nodes.unreadable.size > 0 ? [] : plan.unregistered.filter(({ keptBecause }) => keptBecause === undefined);
  const suspends = options("suspend-az-rebalance");
  const rebalancing = input.groups.filter((group) => suspends && group.rebalances && !group.rolling);
  return { unregistered, rebalancing, capacityMismatches: findCapacityMismatches(plan.readiness, input.record) };
}

/** The writes that scale-up would begin with. */
export function changesIn(autoscaler: Autoscaler, decision: ScaleUpDecision): Change[] {
  const { statusRef } = autoscaler;
  return [
    ...changesOf(decision.plan.requests, decision.input.groups, statusRef),
    ...maintenanceChanges(maintenanceOf(autoscaler, decision), statusRef),
  ];
}

export interface ScalingPlan extends ScaleUpDecision {
  readonly scaleDown: Awaited<ReturnType<ScaleDown["assess"]>>;
}

/** What the autoscaler would do now, by the leader's stored ledger. It writes nothing. The caches must be synced. */
export async function planScaling(autoscaler: Autoscaler): Promise<ScalingPlan> {
  await autoscaler.groups.recall();
  const observation = await new ScalingReader(autoscaler, openLaunchStore(autoscaler)).observe({
    maxAgeMs: 0,
    demand: true,
  });
  const decision = { ...observation, plan: await plan(observation.input) };
  const turn = scaleDownInputOf(decision.input, decision.plan, autoscaler.options, new Map());
  return { ...decision, scaleDown: await autoscaler.down.assess(turn) };
}
