// Whether a load balancer can spare a pod or a node, and whether it has released them.

import { describeGroup, serviceKeyOf } from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import type { LiveTarget } from "../../../api/targets.ts";
import type { Node, Pod } from "../../fit/index.ts";
import { deletionTaint, hasTaint } from "../../fit/taints.ts";
import { admits, type BoundTargetGroup, isServing, type TargetGroupIndex } from "./target-group-index.ts";

/** What AWS says of a group's targets, draining ones included. */
export type TargetHealthResult =
  | { readonly state: "read"; readonly targets: readonly LiveTarget[] }
  | { readonly state: "failed"; readonly reason: string }
  | { readonly state: "gone" | "denied" };

export interface DrainContext {
  readonly routes: TargetGroupIndex;
  readonly node: Node;
  readonly instanceId: string;
  /** By pod UID, address or instance ID: whether some removal has claimed it already. */
  readonly isGoing: (id: string) => boolean;
  /** Where AWS cannot be asked, a pod that has been Ready since this moment is taken to be a healthy target. */
  readonly warmSince: number;
}

type OtherNode = (node: Node) => boolean;

const busyStates: readonly string[] = ["healthy", "initial", "draining"];

const describe = ({ binding }: BoundTargetGroup): string =>
  `${describeGroup(binding)} (Service ${serviceKeyOf(binding)})`;
const isDraining = ({ state }: LiveTarget): boolean => state === "draining";

/** No listener forwards to the group, so none of its targets will ever be healthy. */
const isIdle = (targets: readonly LiveTarget[]): boolean =>
  targets.some(({ reason, description = "" }) => reason === "Target.NotInUse" && !/Zone/i.test(description));

/** Whether the group is known to get requests. */
export const isInUse = (reading: TargetHealthResult): boolean => reading.state === "read" && !isIdle(reading.targets);

function hasOtherHealthy(targets: readonly LiveTarget[], own: readonly string[], { isGoing }: DrainContext): boolean {
  return targets.some(({ id, state }) => state === "healthy" && !own.includes(id) && !isGoing(id));
}

/** A draining target gets no new requests, but may still have some. */
export function takesTraffic(reading: TargetHealthResult, ids: readonly string[]): boolean {
  if (reading.state !== "read") return reading.state !== "gone";
  return reading.targets.some(({ id, state }) => ids.includes(id) && busyStates.includes(state));
}

function isOnlyNode(routes: TargetGroupIndex, route: BoundTargetGroup, node: Node, isStaying: OtherNode): boolean {
  const isOther: OtherNode = (other) => other.name !== node.name && !hasTaint(other, deletionTaint) && isStaying(other);
  return node.ready && admits(route, node) && !routes.hasNode(route, isOther) && routes.hasPod(route, isServing);
}

/** The route's only pod, annotated as safe to evict: its owner accepts the gap until the next one serves. */
export function acceptsGap(routes: TargetGroupIndex, route: BoundTargetGroup, pod: Pod): boolean {
  const isPeer = ({ uid, deletedAt }: Pod): boolean => uid !== pod.uid && deletedAt === undefined;
  return pod.traits.safeToEvict === "true" && !pod.traits.daemonSet && !routes.hasPod(route, isPeer, pod.owner);
}

/** Whether the node is the route's only healthy target for no other reason than that it runs such a pod. */
export function hostsAcceptedGap(routes: TargetGroupIndex, route: BoundTargetGroup, node: Node): boolean {
  return (
    route.kind === "local" &&
    routes.hasPod(route, (pod) => pod.nodeName === node.name && acceptsGap(routes, route, pod))
  );
}

/**
 * Why its load balancers could not spare a pod of this node, as a clause. It reads only Kubernetes.
 * @param surgeOf true for a pod whose replacement starts first, or else any clause that says why it cannot
 */
export function lastPodBlocker(
  routes: TargetGroupIndex,
  node: Node,
  pods: readonly Pod[],
  surgeOf?: (pod: Pod, route: BoundTargetGroup) => true | string | undefined,
): string | undefined {
  for (const pod of pods.filter(isServing)) {
    for (const route of routes.ofPod(pod)) {
      const standsIn = (peer: Pod): boolean =>
        isServing(peer) && (route.kind === "local" ? peer.nodeName !== node.name : peer.uid !== pod.uid);
      if (routes.hasPod(route, standsIn, pod.owner) || acceptsGap(routes, route, pod)) continue;
      const surge = surgeOf?.(pod, route);
      if (surge === true) continue;
      const why = surge === undefined ? "" : `, and ${surge}`;
      return route.kind === "local"
        ? `it runs all the Ready pods behind ${describe(route)}${why}`
        : `pod ${keyOf(pod)} is the only Ready pod behind ${describe(route)}${why}`;
    }
  }
  return undefined;
}

/** The same, or why they could not spare the node itself unless another were launched. */
export const lastTargetBlocker: typeof lastPodBlocker = (routes, node, pods, surgeOf) => {
  const route = routes.ofNodes.find((each) => isOnlyNode(routes, each, node, () => true));
  const asNode = route && `it is the only node that can be a target of ${describe(route)}`;
  return lastPodBlocker(routes, node, pods, surgeOf) ?? asNode;
};

/** Why the route cannot spare the node's own target now, as a clause. */
export function nodeDrainBlocker(
  route: BoundTargetGroup,
  reading: TargetHealthResult,
  context: DrainContext,
): string | undefined {
  const { routes, node, instanceId, isGoing } = context;
  if (reading.state === "failed") return `the targets of ${describe(route)} cannot be read: ${reading.reason}`;
  const isLast =
    reading.state === "read"
      ? reading.targets.some(({ id, state }) => id === instanceId && state === "healthy") &&
        !hasOtherHealthy(reading.targets, [instanceId], context)
      : reading.state === "denied" && isOnlyNode(routes, route, node, ({ uid }) => !isGoing(uid));
  return isLast ? `it is the last healthy target of ${describe(route)}` : undefined;
}

function isLastAddress(
  pod: Pod,
  addresses: readonly string[],
  targets: readonly LiveTarget[],
  context: DrainContext,
): boolean {
  const states = targets.filter(({ id }) => addresses.includes(id)).map(({ state }) => state);
  const isUseless = states.length > 0 && states.every((state) => state === "unused" || state.startsWith("unhealthy"));
  const serves = states.includes("healthy") || (pod.ready && !isUseless);
  return serves && !isIdle(targets) && !hasOtherHealthy(targets, addresses, context);
}

/**
 * Why the route cannot spare the pod now, as a clause.
 * @param reading not needed where every node passes traffic on to the pod
 */
export function podDrainBlocker(
  { pod, addresses }: { readonly pod: Pod; readonly addresses: readonly string[] },
  route: BoundTargetGroup,
  reading: TargetHealthResult | undefined,
  context: DrainContext,
): string | undefined {
  const { routes, isGoing, warmSince } = context;
  if (pod.deletedAt !== undefined || reading?.state === "gone") return undefined;
  if (reading?.state === "failed") return `the targets of ${describe(route)} cannot be read: ${reading.reason}`;
  const stays = (peer: Pod): boolean =>
    isServing(peer) &&
    peer.uid !== pod.uid &&
    !isGoing(peer.uid) &&
    (reading?.state !== "denied" || (peer.readyAt ?? 0) <= warmSince);
  const isLastOnLastNode = (read: TargetHealthResult): boolean =>
    nodeDrainBlocker(route, read, context) !== undefined &&
    !routes.hasPod(route, (peer) => stays(peer) && peer.nodeName === pod.nodeName);
  const isLast =
    (pod.ready && !routes.hasPod(route, stays, pod.owner)) ||
    (reading?.state === "read" &&
      (route.kind === "ip" ? isLastAddress(pod, addresses, reading.targets, context) : isLastOnLastNode(reading)));
  return isLast ? `pod ${keyOf(pod)} is the last that serves ${describe(route)}` : undefined;
}

/** How far a group has got with releasing some targets. `assumed` is what to go by when AWS cannot be asked. */
export function progressOf(
  reading: TargetHealthResult,
  ids: readonly string[],
  assumed: "clear" | "draining",
): "clear" | "draining" | "registered" | "unknown" {
  if (reading.state === "denied") return assumed;
  if (reading.state !== "read") return reading.state === "gone" ? "clear" : "unknown";
  const present = reading.targets.filter(({ id, state }) => ids.includes(id) && state !== "unused");
  if (present.length === 0 || isIdle(reading.targets)) return "clear";
  return present.every(isDraining) ? "draining" : "registered";
}
