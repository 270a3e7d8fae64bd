import { keyOf } from "../../../api/ref.ts";
import type * as wire from "../../../api/wire.ts";
import { type Pod, type PodOwner, type Selector, selects, trimSelector } from "../../fit/index.ts";
import type { SurgeFacts } from "./surge-facts.ts";

interface DisruptionBudget {
  readonly namespace: string;
  readonly name: string;
  readonly selector: Selector | undefined;
  readonly allowed: number;
  /** The Eviction API lets an unready pod go without charging the budget. */
  readonly sparesUnready: boolean;
  /** It has the pods that it asks for, so one more would let one go. */
  readonly isMet: boolean;
  /** `maxUnavailable: 0` or `minAvailable: 100%`, which no number of replicas satisfies. */
  readonly forbidsEviction: boolean;
}

export interface WorkloadController {
  readonly uid: string;
  /** Read only where `--min-replica-count` needs it. */
  readonly replicas: number | undefined;
  /** For a ReplicaSet, the name of its Deployment and its revision of that. */
  readonly deployment?: string;
  readonly revision?: string;
}

/** What stands behind pods. */
export interface Workloads {
  budgetsIn(namespace: string): readonly DisruptionBudget[];
  /** For the kinds in `knownControllers` only. */
  controller(namespace: string, owner: PodOwner): WorkloadController | undefined;
  replicasOf(owner: PodOwner): Iterable<Pod>;
  /** A node's pods that are annotated `do-not-disrupt`, expendable ones included. */
  protectedOn?(nodeName: string): readonly Pod[];
  /** Without it, no pod surges. */
  readonly surge?: SurgeFacts;
}

export const knownControllers: readonly string[] = ["ReplicaSet", "ReplicationController", "StatefulSet", "Job"];

export function trimBudget({ metadata, spec, status }: wire.PodDisruptionBudget): DisruptionBudget {
  // The Eviction API refuses until the status has caught up with the spec.
  const current = (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0) ? status : undefined;
  const isMet = current !== undefined && current.desiredHealthy > 0 && current.currentHealthy >= current.desiredHealthy;
  return {
    namespace: metadata.namespace ?? "default",
    name: metadata.name,
    selector: trimSelector(spec?.selector),
    allowed: current?.disruptionsAllowed ?? 0,
    sparesUnready: isMet || spec?.unhealthyPodEvictionPolicy === "AlwaysAllow",
    isMet,
    forbidsEviction: /^0+%?$/.test(String(spec?.maxUnavailable)) || spec?.minAvailable === "100%",
  };
}

export function budgetsOver(pod: Pod, workloads: Workloads): DisruptionBudget[] {
  return workloads.budgetsIn(pod.namespace).filter((budget) => selects(budget.selector, pod.shape.labels));
}

/** The budgets that the Eviction API would consult for this pod. */
export function budgetsCharged(pod: Pod, workloads: Workloads): DisruptionBudget[] {
  if (pod.phase === "Pending" || pod.deletedAt !== undefined) return [];
  const budgets = budgetsOver(pod, workloads);
  return budgets.length === 1 && !pod.ready && budgets[0]?.sparesUnready ? [] : budgets;
}

/** The keys of the budgets that evicting `pods` draws on, one for each disruption. */
export const disruptionsOf = (pods: readonly Pod[], workloads: Workloads): string[] =>
  pods.flatMap((pod) => budgetsCharged(pod, workloads).map(keyOf));

/**
 * The other replicas of a workload that would have no Ready pod without this one. Nothing when another serves.
 * @param isGoing marks the pods that are evicted, but may not show it yet
 */
export function unreadyPeersOfLast(pod: Pod, workloads: Workloads, isGoing: (peer: Pod) => boolean): Pod[] | undefined {
  if (!pod.ready || pod.deletedAt !== undefined || pod.owner === undefined || pod.owner.kind === "Job")
    return undefined;
  const peers: Pod[] = [];
  for (const peer of workloads.replicasOf(pod.owner)) {
    if (peer.uid === pod.uid) continue;
    if (peer.ready && peer.deletedAt === undefined && !isGoing(peer)) return undefined;
    peers.push(peer);
  }
  return peers;
}
