import { keyOf } from "../../../api/ref.ts";
import { type Pod, tolerates } from "../../fit/index.ts";
import { findBlocker, isTenant, type PodContext, runsToCompletion } from "./blockers.ts";
import { deletionTaint } from "./marks.ts";
import type { DrainTier } from "./policy.ts";

/** The pods of a tainted node, as read from the API server, sorted by what is to become of them. */
export interface Occupants {
  /** Those that room was found for. */
  readonly planned: Pod[];
  /** Expendable pods, and replacements that tolerate the taint and so came back. No drain could be rid of those. */
  readonly stragglers: Pod[];
  readonly daemons: Pod[];
  /** Why the node must stay after all. */
  readonly objection: string | undefined;
}

export function sortOccupants(
  pods: readonly Pod[],
  tenants: readonly Pod[],
  context: PodContext & { readonly expendableBelow: number },
): Occupants {
  const expected = new Set(tenants.map(({ uid }) => uid));
  const cameBack = (pod: Pod): boolean =>
    tolerates(pod.shape.nodeRules.tolerations, deletionTaint) &&
    pod.traits.safeToEvict !== "false" &&
    !runsToCompletion(pod) &&
    tenants.some(({ owner }) => owner !== undefined && owner.uid === pod.owner?.uid);
  const present = pods.filter((pod) => isTenant(pod, context.now));
  const others = present.filter(({ uid }) => !expected.has(uid));
  const stragglers = others.filter((pod) => pod.priority < context.expendableBelow || cameBack(pod));
  const stranger = others.find((pod) => !stragglers.includes(pod));
  return {
    planned: present.filter(({ uid }) => expected.has(uid)),
    stragglers,
    daemons: pods.filter(({ traits }) => traits.daemonSet && !traits.mirror),
    objection: stranger && `pod ${keyOf(stranger)} arrived on it`,
  };
}

/** Whether pods that could be evicted when the removal was planned still can. */
export function lateBlocker(planned: readonly Pod[], context: PodContext): string | undefined {
  const running = planned.filter(({ deletedAt }) => deletedAt === undefined);
  const unfinished = running.find(runsToCompletion);
  return unfinished ? `pod ${keyOf(unfinished)} is to run to completion` : findBlocker(running, context)?.text;
}

/** A pod below the lowest tier belongs to it. */
export const tierOf = (pod: Pod, tiers: readonly DrainTier[]): DrainTier | undefined =>
  tiers.findLast(({ priority }) => priority <= pod.priority) ?? tiers[0];

export function graceSecondsOf(pod: Pod, tiers: readonly DrainTier[]): number {
  return Math.min(pod.traits.gracePeriodSeconds, tierOf(pod, tiers)?.graceSeconds || Number.POSITIVE_INFINITY);
}
