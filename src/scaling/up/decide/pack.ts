import type { Sliced } from "../../../common/slices.ts";
import { type ClusterState, FirstFit, type NodeInfo, type Pod, type Resources } from "../../fit/index.ts";
import { nodeNamed } from "../../groups/decide/group.ts";
import type { TemplateFilter } from "../../groups/decide/template-filter.ts";
import type { GroupCandidate, NodeOption } from "./group-candidate.ts";
import type { PlannedCapacity } from "./planned-capacity.ts";
import type { PodEquivalenceGroup } from "./pod-groups.ts";

/** A group, and the similar groups that may take nodes in its stead. */
export interface SimilarGroups {
  readonly lead: GroupCandidate;
  readonly others: readonly GroupCandidate[];
  readonly mayNotFit: boolean;
}

/** Some of the pods, and the groups whose new nodes they may open. */
export interface PackingStep {
  readonly similar: SimilarGroups;
  /** How many pods of each equivalence group. */
  readonly share: ReadonlyMap<PodEquivalenceGroup, number>;
}

export const allOf = (
  podGroups: readonly PodEquivalenceGroup[],
  most = Number.POSITIVE_INFINITY,
): PackingStep["share"] => new Map(podGroups.map((podGroup) => [podGroup, Math.min(podGroup.pods.length, most)]));

export interface NewNode {
  readonly info: NodeInfo;
  readonly group: string;
  readonly zone: string;
  readonly capacity: Resources;
}

export interface Packing {
  readonly nodes: readonly NewNode[];
  /** Where the first pods of each equivalence group went. */
  readonly placed: ReadonlyMap<PodEquivalenceGroup, readonly NodeInfo[]>;
}

const podsPerSlice = 16;

/** Places an equivalence group's pods in order, until one finds no node. Equal pods would not find one either. */
export function* placeAll(pods: readonly Pod[], place: (pod: Pod) => NodeInfo | undefined): Sliced<NodeInfo[]> {
  const placements: NodeInfo[] = [];
  for (const pod of pods) {
    const info = place(pod);
    if (placements.length % podsPerSlice === 0) yield;
    if (info === undefined) break;
    placements.push(info);
  }
  return placements;
}

/** Within a priority, pods that are tied to zones choose them first. Then large pods go before small ones. */
export function* packingOrder(
  podGroups: readonly PodEquivalenceGroup[],
  filter: TemplateFilter,
  mayNotFit: boolean,
): Sliced<PodEquivalenceGroup[]> {
  const { cpu = 1, memory = 1 } = filter.templates[0]?.node.allocatable ?? {};
  const ranked = [];
  for (const podGroup of podGroups) {
    const { priority, shape } = podGroup.sample;
    const zones = filter.templates.filter(
      (template) => mayNotFit || !filter.checkFit(podGroup.sample, template),
    ).length;
    const tied = (zones < filter.templates.length ? 2 : 0) + (podGroup.topologyKeys.length > 0 ? 1 : 0);
    const size = (shape.requests.cpu ?? 0) / cpu + (shape.requests.memory ?? 0) / memory;
    if (zones > 0 || podGroup.relational || podGroup.topologyKeys.length > 0)
      ranked.push({ podGroup, priority, tied, size });
    yield;
  }
  return ranked
    .sort((a, b) => b.priority - a.priority || b.tied - a.tied || b.size - a.size)
    .map(({ podGroup }) => podGroup);
}

/** Without balancing, similar groups serve only to spread pods over the zones that the lead lacks. */
function candidatesFor(
  podGroup: PodEquivalenceGroup,
  { lead, others }: SimilarGroups,
  balances: boolean,
): GroupCandidate[] {
  if (balances) return [lead, ...others];
  const eligible = [lead];
  for (const other of podGroup.topologyKeys.length > 0 ? others : []) {
    const isCovered = (zone: string): boolean => eligible.some(({ group }) => group.zones.includes(zone));
    if (!other.group.zones.every(isCovered)) eligible.push(other);
  }
  return eligible;
}

/** Whether the sets all take the same pods in the same order to the same groups, whichever of those leads. */
export function* differOnlyInTies(
  similarGroups: readonly SimilarGroups[],
  podGroups: readonly PodEquivalenceGroup[],
  balances: boolean,
): Sliced<boolean> {
  const [first, ...rest] = similarGroups;
  if (first === undefined || rest.length === 0) return true;
  const order = yield* packingOrder(podGroups, first.lead.filter, first.mayNotFit);
  for (const another of rest) {
    for (const podGroup of order) {
      const [ours, theirs] = [candidatesFor(podGroup, first, balances), candidatesFor(podGroup, another, balances)];
      if (ours.length !== theirs.length || !ours.every((candidate) => theirs.includes(candidate))) return false;
      yield;
    }
    const own = yield* packingOrder(podGroups, another.lead.filter, another.mayNotFit);
    if (own.length !== order.length || own.some((podGroup, index) => podGroup !== order[index])) return false;
  }
  return true;
}

/**
 * First-fit decreasing, a step at a time, onto new nodes, which it adds to the planned capacity and to the open fork.
 * @param present the nodes that pods can have already. Only a pod that waits for other pods may still fit one.
 */
export function* pack(
  { state, balances }: { state: ClusterState; balances: boolean },
  steps: readonly PackingStep[],
  capacityPlan: PlannedCapacity,
  present: readonly NodeInfo[],
): Sliced<Packing> {
  const nodes: NewNode[] = [];
  const placed = new Map<PodEquivalenceGroup, NodeInfo[]>();
  const fresh = new FirstFit(state);
  const isRelational = steps.some(({ share }) => [...share.keys()].some(({ relational }) => relational));
  const all = new FirstFit(state, isRelational ? present : []);

  function open(pod: Pod, { group }: GroupCandidate, { zone, templateNode, increase }: NodeOption): NodeInfo {
    const info = state.addNode(
      nodeNamed(templateNode, `planned:${present.length + nodes.length}`),
      templateNode.daemons,
    );
    capacityPlan.put(group.name, increase, templateNode.capacity);
    nodes.push({ info, group: group.name, zone, capacity: templateNode.capacity });
    fresh.append(info);
    all.append(info);
    state.place(pod, info);
    return info;
  }

  function addNode(pod: Pod, podGroup: PodEquivalenceGroup, similar: SimilarGroups): NodeInfo | undefined {
    const eligible = candidatesFor(podGroup, similar, balances);
    for (const candidate of eligible.sort((a, b) => a.size(capacityPlan) - b.size(capacityPlan))) {
      const slot = candidate.slot(podGroup, capacityPlan, similar.mayNotFit);
      if (slot) return open(pod, candidate, slot);
    }
    return undefined;
  }

  for (const { similar, share } of steps) {
    for (const podGroup of yield* packingOrder([...share.keys()], similar.lead.filter, similar.mayNotFit)) {
      const fit = podGroup.relational ? all : fresh;
      const earlier = placed.get(podGroup) ?? [];
      const pods = podGroup.pods.slice(earlier.length, earlier.length + (share.get(podGroup) ?? 0));
      const placements = yield* placeAll(pods, (pod) => fit.place(pod) ?? addNode(pod, podGroup, similar));
      if (placements.length > 0) placed.set(podGroup, earlier.concat(placements));
    }
  }
  return { nodes, placed };
}
