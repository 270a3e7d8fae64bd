import { keyOf } from "../../../api/ref.ts";
import { type Pod, tolerates } from "../../fit/index.ts";
import { needsEviction, runsToCompletion } from "../../fit/simulate-drain.ts";
import { deletionTaint } from "../../fit/taints.ts";
import { findBlocker, type PodContext, type RemovalTerms } from "./blockers.ts";
import { protectionOf } from "./exemptions.ts";

/** The pods of a tainted node, as read from the API server, sorted by what is to become of them. */
export interface PodsOnNode {
  /** Those that room was found for, in the planned order. */
  readonly planned: Pod[];
  /** Expendable pods, and replacements that tolerate the taint and so came back. No drain could be rid of those. */
  readonly unmovable: Pod[];
  readonly daemons: Pod[];
  /** Why the node must stay after all. */
  readonly objection: string | undefined;
}

export function classifyPods(
  pods: readonly Pod[],
  evictable: readonly Pod[],
  context: PodContext & { readonly expendableBelow: number },
): PodsOnNode {
  const expected = new Set(evictable.map(({ uid }) => uid));
  const cameBack = (pod: Pod): boolean =>
    tolerates(pod.shape.nodeRules.tolerations, deletionTaint) &&
    pod.traits.safeToEvict !== "false" &&
    !runsToCompletion(pod) &&
    evictable.some(({ owner }) => owner !== undefined && owner.uid === pod.owner?.uid);
  const present = pods.filter((pod) => needsEviction(pod, context.now));
  const others = present.filter(({ uid }) => !expected.has(uid));
  const unmovable = others.filter((pod) => pod.priority < context.expendableBelow || cameBack(pod));
  const newcomer = others.find((pod) => !unmovable.includes(pod));
  return {
    planned: evictable.flatMap(({ uid }) => present.find((pod) => pod.uid === uid) ?? []),
    unmovable,
    daemons: pods.filter(({ traits }) => traits.daemonSet && !traits.mirror),
    objection: protectionOf(pods, context.now)?.text ?? (newcomer && `pod ${keyOf(newcomer)} arrived on it`),
  };
}

/** Whether pods that could be evicted when the removal was planned still can. */
export function lateBlocker(planned: readonly Pod[], context: PodContext, terms: RemovalTerms): string | undefined {
  const running = planned.filter(({ deletedAt }) => deletedAt === undefined);
  const unfinished = running.find(runsToCompletion);
  return unfinished ? `pod ${keyOf(unfinished)} is to run to completion` : findBlocker(running, context, terms)?.text;
}
