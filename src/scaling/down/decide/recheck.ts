import { keyOf } from "../../../api/ref.ts";
import { type Pod, tolerates } from "../../fit/index.ts";
import { isTenant, runsToCompletion } from "../../fit/simulate-drain.ts";
import { deletionTaint } from "../../fit/taints.ts";
import { findBlocker, type PodContext } from "./blockers.ts";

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
