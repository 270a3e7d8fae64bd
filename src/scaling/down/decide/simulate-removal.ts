import { keyOf } from "../../../api/ref.ts";
import { hashLabel } from "../../../api/released-pod.ts";
import { filterRecord } from "../../../common/collections.ts";
import { Counter } from "../../../common/counter.ts";
import type { Sliced } from "../../../common/slices.ts";
import { loneReplicaOf, mayRepelReplacement } from "../../drain/decide/surge.ts";
import type { Workloads } from "../../drain/decide/workloads.ts";
import type { KeptRoom } from "../../fit/imaginary.ts";
import {
  type ClusterState,
  describeFilterFailure,
  type FilterFailure,
  type FirstFit,
  type NodeInfo,
  type Pod,
} from "../../fit/index.ts";
import { Destinations } from "../../fit/scoring.ts";
import { simulateDrain } from "../../fit/simulate-drain.ts";
import type { UnremovableReason } from "./unremovable-reason.ts";

/** Whether a pod's replacement starts while it still runs. */
type Surges = (pod: Pod) => boolean;

/**
 * As `simulateDrain`, but lone replicas come first. Each stays on the node, released, so that its replacement has to
 * fit beside it.
 */
export function simulateVoluntaryDrain(state: ClusterState, info: NodeInfo, now: number, surges: Surges): Pod[] {
  const successors = simulateDrain(state, info, now);
  const surging = new Set(successors.filter(surges));
  for (const pod of [...surging].filter(mayRepelReplacement)) {
    const labels = filterRecord(pod.shape.labels, (key) => key !== hashLabel);
    state.place({ ...pod, shape: { ...pod.shape, labels, claims: [] } }, info);
  }
  // One that must share a node with another pod can follow only those that move as early.
  const follows = (pod: Pod): boolean =>
    pod.shape.affinity.some(({ topologyKey }) => topologyKey === "kubernetes.io/hostname");
  const turnOf = (pod: Pod): number => (surging.has(pod) ? Number(follows(pod)) : 2);
  return successors.sort((a, b) => turnOf(a) - turnOf(b));
}

const noPeers = (): number => 0;

interface RemovalContext {
  readonly now: number;
  readonly workloads: Workloads;
  /** Those of the node's group. */
  readonly options: { readonly surges: boolean };
}

/** Simulates removing a node and moving its pods. When one has nowhere to go, changes nothing and says why. */
export function* simulateRemoval(
  state: ClusterState,
  info: NodeInfo,
  destinations: FirstFit,
  { now, workloads, options }: RemovalContext,
  room?: KeptRoom,
): Sliced<UnremovableReason | undefined> {
  const surges: Surges = (pod) => loneReplicaOf(pod, workloads, options.surges)?.surges === true;
  let scored: Destinations | undefined;
  // Replacements start before any eviction, and the scheduler may give them the only room for a larger pod.
  const placeReplacement = (pod: Pod): NodeInfo | undefined => {
    scored ??= new Destinations(
      state,
      destinations.nodes.filter((each) => state.nodes.get(each.name) === each),
    );
    const home = scored.best(pod, [], [info], noPeers);
    if (home) state.place(pod, home);
    return home;
  };
  state.fork();
  for (const pod of simulateVoluntaryDrain(state, info, now, surges)) {
    yield;
    const isSurging = surges(pod);
    if (isSurging ? placeReplacement(pod) : (room ?? destinations).place(pod)) continue;
    const beside = isSurging && mayRepelReplacement(pod) ? " while it still runs" : "";
    const after = scored && !isSurging ? " once lone replicas have moved" : "";
    const text = `pod ${keyOf(pod)} has nowhere else to go${beside}${after}: ${describeCommonest(sampleFailures(state, pod, destinations, info))}`;
    state.revert();
    return { code: "NoPlaceToMovePods", text };
  }
  state.removeNode(info);
  const loss = room && (yield* room.loss());
  if (loss === undefined) state.commit();
  else state.revert();
  return loss === undefined ? undefined : { code: "NoPlaceToMovePods", text: loss };
}

const failuresSampled = 25;
const unsuitable: readonly FilterFailure["reason"][] = ["taint", "nodeAffinity", "cordoned"];

/** Nodes that the pod could never use say least, so they count only when there are no others. */
function sampleFailures(state: ClusterState, pod: Pod, destinations: FirstFit, source: NodeInfo): FilterFailure[] {
  const telling: FilterFailure[] = [];
  const others: FilterFailure[] = [];
  for (const destination of destinations.nodes) {
    const failure =
      destination !== source && state.nodes.has(destination.name) ? state.checkFit(pod, destination) : undefined;
    if (failure) (unsuitable.includes(failure.reason) ? others : telling).push(failure);
    if (telling.length === failuresSampled) break;
  }
  return telling.length > 0 ? telling : others;
}

function describeCommonest(failures: readonly FilterFailure[]): string {
  const counts = new Counter<string>();
  let commonest = failures[0];
  for (const failure of failures) {
    if (counts.add(failure.reason) > counts.get(commonest?.reason ?? "")) commonest = failure;
  }
  if (commonest === undefined) return "no other ready node is staying";
  if (commonest.reason !== "resource") return describeFilterFailure(commonest);
  return `the nodes that suit it lack ${commonest.resource === "pods" ? "room for more pods" : commonest.resource}`;
}
