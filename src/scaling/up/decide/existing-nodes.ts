import { groupBy } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import { type ClusterState, FirstFit, type NodeInfo, type Pod } from "../../fit/index.ts";
import { simulateDrain } from "../../fit/simulate-drain.ts";
import { isInterrupted } from "../../groups/decide/interruption-notice.ts";
import { TemplateFilter } from "../../groups/decide/template-filter.ts";
import type { ClusterReadiness, GroupReadiness } from "../../launches/decide/readiness.ts";
import type { TrackedLaunches } from "../../launches/decide/track.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import { type AvailableNodes, addUpcomingNodes } from "./available-nodes.ts";
import type { ScaleUpInput } from "./input.ts";
import { packingOrder } from "./pack.ts";
import { groupPendingPods, type PendingPods } from "./pod-groups.ts";
import { PodPlacer } from "./pod-placer.ts";

/** What comes of placing the pending pods without adding a node. */
export interface Placement extends AvailableNodes, PendingPods {
  /** The pods that fit. The rest are left in `podGroups`. */
  readonly placements: ReadonlyMap<Pod, NodeInfo>;
  /** By the name of an interrupted node, the pods that will replace its own. They count as pending. */
  readonly displaced: ReadonlyMap<string, readonly Pod[]>;
}

/** The nodes of a group's launches that have not all arrived, and the workloads that they were launched for. */
interface UpcomingReservation {
  readonly filter: TemplateFilter;
  readonly nodes: readonly NodeInfo[];
  readonly workloads: ReadonlySet<string>;
  /** The UIDs of the pods that the last plan put on them, in order. */
  readonly packed: readonly string[];
}

/** Places the pending pods on the nodes that are Ready or upcoming. It needs an open fork, and leaves them there. */
export function* placeOnExistingNodes(input: ScaleUpInput, { readiness }: TrackedLaunches): Sliced<Placement> {
  const { state } = input;
  const displaced = podsOnInterruptedNodes(input, readiness);
  const pending = yield* groupPendingPods(input, [...displaced.values()].flat());
  const available = yield* addUpcomingNodes(input, readiness, pending.podGroups);
  const placer = new PodPlacer(state, pending.podGroups, available.nodes);
  const reservations = readiness.groups.flatMap((group) => reservationsOf(input, group, available));
  if (reservations.length > 0) yield* placeReserved(state, placer, reservations);
  yield* placer.settle();
  return { ...pending, ...available, displaced, podGroups: placer.podGroups, placements: placer.placements };
}

/** Simulates the drain of the nodes that AWS is about to take, so that room is added before their pods are evicted. */
function podsOnInterruptedNodes({ state, now }: ScaleUpInput, { groups }: ClusterReadiness): Map<string, Pod[]> {
  const displaced = new Map<string, Pod[]>();
  for (const { node } of groups.flatMap(({ members }) => members)) {
    const info = node && isInterrupted(node) ? state.nodes.get(node.name) : undefined;
    if (info === undefined) continue;
    const replaced = simulateDrain(state, info, now).filter(({ owner }) => owner !== undefined);
    displaced.set(
      info.name,
      replaced.map((pod) => ({ ...pod, nodeName: undefined, unschedulable: true })),
    );
  }
  return displaced;
}

function reservationsOf(
  input: ScaleUpInput,
  { group, members, launches }: GroupReadiness,
  available: AvailableNodes,
): UpcomingReservation[] {
  const open = new Set(launches.filter(({ stage }) => stage !== "filled"));
  for (const { launch, status } of members) {
    if (launch && (status === "unregistered" || status === "notStarted")) open.add(launch);
  }
  if (open.size === 0) return [];
  const arrived = members
    .filter(({ launch, status }) => launch && open.has(launch) && status === "ready")
    .flatMap(({ instance }) => available.byInstance.get(instance.id) ?? []);
  const upcoming = [...available.upcoming].flatMap(([info, name]) => (name === group.name ? [info] : []));
  const workloads = new Set([...open].flatMap(({ demands }) => demands));
  const packed = input.packed?.get(group.name) ?? [];
  return [{ filter: new TemplateFilter(input, group), nodes: [...arrived, ...upcoming], workloads, packed }];
}

/**
 * Gives pods the nodes that were launched for them, packed as they were then. In any other order some would be left
 * over, and cause another scale-up. Higher priorities still come first.
 */
function* placeReserved(
  state: ClusterState,
  placer: PodPlacer,
  reservations: readonly UpcomingReservation[],
): Sliced<void> {
  const anywhere = new FirstFit(state, placer.nodes);
  for (const tier of groupBy(placer.podGroups, ({ sample }) => sample.priority).values()) {
    const byUid = new Map(tier.flatMap((podGroup) => podGroup.pods.map(({ uid }) => [uid, podGroup] as const)));
    for (const { nodes, packed } of reservations) {
      const inOrder = packed.flatMap((uid) => byUid.get(uid) ?? []);
      yield* placer.placeOneEach(inOrder, new FirstFit(state, nodes));
    }
    for (const { filter, nodes, workloads } of reservations) {
      const own = tier.filter(({ sample, pods }) => pods.length > 0 && workloads.has(workloadKey(sample)));
      yield* placer.place(yield* packingOrder(own, filter, false), new FirstFit(state, nodes));
    }
    yield* placer.place(tier, anywhere);
  }
}
