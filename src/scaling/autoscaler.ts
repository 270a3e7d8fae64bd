import { configMaps } from "../api/resources.ts";
import type { Change } from "../changes/change.ts";
import type { Problem } from "../changes/problem.ts";
import type { HalfContext } from "../runtime/half.ts";
import { watchCluster } from "./caches.ts";
import { createScaleDown, type ScaleDown } from "./down/index.ts";
import { policyOf, readScalingFlags, type ScalingOptions } from "./flags.ts";
import { createGroups, type LeadableGroups } from "./groups/index.ts";
import { turnOf } from "./handover.ts";
import { type Observation, Observer, plan, type Sources } from "./observe.ts";
import { priorityProblems, problemsOf } from "./operations/findings.ts";
import type { StatusRef } from "./operations/status.ts";
import { Traffic } from "./traffic/index.ts";
import { changesOf } from "./up/buyer.ts";
import { findOverfills } from "./up/decide/overfill.ts";
import type { Plan } from "./up/decide/plan.ts";
import { LedgerStore } from "./up/ledger-store.ts";
import { type Chores, changesOfChores } from "./up/upkeep.ts";

/** The autoscaler's reading parts, which the controller and the one-shot commands share. */
export interface Autoscaler extends Sources {
  readonly context: HalfContext;
  readonly options: ScalingOptions;
  readonly statusRef: StatusRef;
  readonly groups: LeadableGroups;
  readonly down: ScaleDown;
}

/** Declares its caches, so call it before the watches start. */
export function openAutoscaler(context: HalfContext): Autoscaler {
  const options = readScalingFlags(context.given);
  const { apiVersion, kind } = configMaps;
  const name = options("status-config-map-name");
  const statusRef: StatusRef = { apiVersion, kind, namespace: options("namespace"), name, uid: undefined };
  const cluster = watchCluster(context.watches, options);
  const { state } = cluster;
  const groups = createGroups(context, { state, subject: statusRef, leaseName: options("leader-elect-resource-name") });
  cluster.nodes.onChange((now, before) => groups.observeNode(now, before));
  const traffic = new Traffic(context, cluster);
  const down = createScaleDown(context, state, traffic);
  return {
    context,
    options,
    statusRef,
    cluster,
    groups,
    traffic,
    down,
    clock: context.clock,
    policy: policyOf(options),
  };
}

export function openLedger({ context, options }: Autoscaler, kube = context.kube): LedgerStore {
  return new LedgerStore({ kube, namespace: context.namespace, owner: options("leader-elect-resource-name") });
}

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

/** The standing troubles, but for those of single pods, which are in `plan.outlooks`. */
export function problemsIn({ cluster, statusRef }: Autoscaler, { problems, plan, situation }: Decision): Problem[] {
  return [
    ...problems,
    ...problemsOf(plan, statusRef),
    ...plan.unserved,
    ...priorityProblems(cluster.priorityMap(), situation.groups),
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
