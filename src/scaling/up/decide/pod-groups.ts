import { hostnameLabel } from "../../../api/well-known.ts";
import type { Sliced } from "../../../common/slices.ts";
import { duration, InvalidValue } from "../../../settings/parsers.ts";
import type { Pod, PodShape } from "../../fit/index.ts";
import type { ServedZones } from "../../traffic/decide/served-zones.ts";
import type { ScaleUpInput } from "./input.ts";
import type { ScaleUpOptions } from "./options.ts";

/** Pending pods that the scheduler cannot tell apart, oldest first. */
export interface PodEquivalenceGroup {
  readonly sample: Pod;
  /** Those that have no place yet. */
  pods: Pod[];
  /** The labels by which its spread and affinities divide nodes, but for the hostname. */
  readonly topologyKeys: readonly string[];
  /** Placing other pods can open a node to it. */
  readonly relational: boolean;
  /** Its new nodes keep to these zones, until it turns out that none can be had there. */
  served: ServedZones | undefined;
}

export interface PendingPods {
  /** Highest priority first. */
  readonly podGroups: readonly PodEquivalenceGroup[];
  /** When the next pod that is too young comes of age. */
  readonly nextAt: number | undefined;
  /** Pods whose `pod-scale-up-delay` cannot be read, with the reason. */
  readonly misannotated: ReadonlyMap<Pod, InvalidValue>;
}

/** Whether a pod that has no node is the autoscaler's concern. */
export function needsNode({ traits, unschedulable }: Pod, policy: ScaleUpOptions): boolean {
  if (traits.gated || traits.daemonSet || (policy.servesRequests && traits.consumes !== undefined)) return false;
  if (policy.allowedSchedulers.length > 0 && !policy.allowedSchedulers.includes(traits.schedulerName)) return false;
  return unschedulable || policy.bypassedSchedulers.includes(traits.schedulerName);
}

function ownDelayOf({ traits }: Pod): number | InvalidValue {
  try {
    return traits.scaleUpDelay === undefined ? 0 : duration.parse(traits.scaleUpDelay);
  } catch (error) {
    if (error instanceof InvalidValue) return error;
    throw error;
  }
}

export function podGroupOf(sample: Pod, served: ServedZones | undefined): PodEquivalenceGroup {
  const { spread, affinity, antiAffinity } = sample.shape;
  const keys = [...spread, ...affinity, ...antiAffinity].map(({ topologyKey }) => topologyKey);
  const topologyKeys = keys.filter((key) => key !== hostnameLabel);
  return { sample, pods: [], served, topologyKeys, relational: spread.length > 0 || affinity.length > 0 };
}

export function* groupPendingPods(
  { state, policy, now, servedZones }: Pick<ScaleUpInput, "state" | "policy" | "now" | "servedZones">,
  displaced: readonly Pod[],
): Sliced<PendingPods> {
  const byPriority = new Map<number, Map<PodShape, PodEquivalenceGroup>>();
  const misannotated = new Map<Pod, InvalidValue>();
  let nextAt: number | undefined;
  const pods = [...state.pending.values(), ...displaced].filter((pod) => needsNode(pod, policy));
  for (const pod of pods.sort((a, b) => a.createdAt - b.createdAt)) {
    const own = ownDelayOf(pod);
    if (own instanceof InvalidValue) misannotated.set(pod, own);
    const delayMs = Math.max(policy.podDelayMs, own instanceof InvalidValue ? 0 : own);
    if (delayMs > 0 && now < pod.createdAt + delayMs) {
      nextAt = Math.min(nextAt ?? Number.POSITIVE_INFINITY, pod.createdAt + delayMs);
      continue;
    }
    const byShape = byPriority.get(pod.priority) ?? new Map<PodShape, PodEquivalenceGroup>();
    const podGroup = byShape.get(pod.shape) ?? podGroupOf(pod, servedZones(pod));
    podGroup.pods.push(pod);
    if (podGroup.pods.length > 1) continue;
    byPriority.set(pod.priority, byShape.set(pod.shape, podGroup));
    yield;
  }
  const podGroups = [...byPriority].sort(([a], [b]) => b - a).flatMap(([, byShape]) => [...byShape.values()]);
  return { podGroups, nextAt, misannotated };
}
