import { type ClusterState, isFinished, type NodeInfo, type Pod, successorOf } from "./index.ts";
import { deletionTaint } from "./taints.ts";

/** How long past its grace period a pod may linger before it is taken to be stuck. */
export const lingerMs = 30_000;

export const isStuck = (pod: Pod, now: number): boolean =>
  pod.deletedAt !== undefined && now > pod.deletedAt + lingerMs;

/** A pod that must be off the node before it is removed. The others belong to the node, or are over. */
export const needsEviction = (pod: Pod, now: number): boolean =>
  !pod.traits.mirror && !pod.traits.daemonSet && !isFinished(pod) && !isStuck(pod, now);

export const runsToCompletion = (pod: Pod): boolean => pod.traits.safeToEvict === "on-completion";

/** Only a StatefulSet waits for a terminating pod to go before it makes the next. A released pod has its successor. */
const needsRoom = (pod: Pod): boolean =>
  !runsToCompletion(pod) && !pod.traits.release && (pod.deletedAt === undefined || pod.owner?.kind === "StatefulSet");

export const largestFirst = (a: Pod, b: Pod): number =>
  (b.shape.requests.cpu ?? 0) - (a.shape.requests.cpu ?? 0) ||
  (b.shape.requests.memory ?? 0) - (a.shape.requests.memory ?? 0);

/**
 * Takes the evictable pods off a node, and gives those that need room. The node stays, tainted and taking no
 * pod: while it is drained the scheduler still counts its zone and hostname as places to spread over.
 */
export function simulateDrain(state: ClusterState, info: NodeInfo, now: number): Pod[] {
  const evictable = info.pods.filter((pod) => needsEviction(pod, now));
  for (const pod of evictable) state.unplace(pod, info);
  state.alterNode(info, { ...info.node, taints: [...info.node.taints, deletionTaint], allocatable: {} });
  return evictable.filter(needsRoom).map(successorOf).sort(largestFirst);
}
