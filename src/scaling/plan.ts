import type { Change } from "../changes/change.ts";
import { type Autoscaler, openLedger } from "./deps.ts";
import type { ScaleDown } from "./down/index.ts";
import { findOverfills } from "./launches/decide/capacity-mismatches.ts";
import { type Chores, changesOfChores } from "./launches/group-maintainer.ts";
import { type Observation, Observer, plan } from "./reader.ts";
import { turnOf } from "./scale-down-input.ts";
import type { Plan } from "./up/decide/plan.ts";
import { changesOf } from "./up/launcher.ts";

/** An observation, and what scale-up makes of it. */
export interface Decision extends Observation {
  readonly plan: Plan;
}

export function choresOf({ options, cluster }: Autoscaler, { situation, plan }: Decision): Chores {
  // A Node that could not be read may be the one that an instance seems to lack.
  const strays = cluster.nodes.unreadable.size > 0 ? [] : plan.strays.filter(({ spared }) => spared === undefined);
  const suspends = options("suspend-az-rebalance");
  const rebalancing = situation.groups.filter((group) => suspends && group.rebalances && !group.rolling);
  return { strays, rebalancing, overfills: findOverfills(plan.census, situation.ledger) };
}

/** The writes that scale-up would begin with. */
export function changesIn(autoscaler: Autoscaler, decision: Decision): Change[] {
  const { statusRef } = autoscaler;
  return [
    ...changesOf(decision.plan.orders, decision.situation.groups, statusRef),
    ...changesOfChores(choresOf(autoscaler, decision), statusRef),
  ];
}

export interface Survey extends Decision {
  readonly scaleDown: Awaited<ReturnType<ScaleDown["assess"]>>;
}

/** What the autoscaler would do now, by the leader's stored ledger. It writes nothing. The caches must be synced. */
export async function survey(autoscaler: Autoscaler): Promise<Survey> {
  await autoscaler.groups.recall();
  const observation = await new Observer(autoscaler, openLedger(autoscaler)).observe({ maxAgeMs: 0, demand: true });
  const decision = { ...observation, plan: await plan(observation.situation) };
  const turn = turnOf(decision.situation, decision.plan, autoscaler.options, new Map());
  return { ...decision, scaleDown: await autoscaler.down.assess(turn) };
}
