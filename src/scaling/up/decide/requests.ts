import { keyOf, type ObjectRef } from "../../../api/ref.ts";
import { groupBy, unique } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import type { NodeInfo, Pod } from "../../fit/index.ts";
import type { Launch } from "../../launches/decide/record.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import type { GroupCandidate } from "./group-candidate.ts";
import type { ScaleUpOptions } from "./options.ts";
import type { NewNode } from "./pack.ts";
import { type GroupIncrease, type PlannedCapacity, surplusOf } from "./planned-capacity.ts";
import { launchRangeBalanced, sum } from "./zones.ts";

/** One write that makes a group larger. The requests for one group are carried out in turn. */
export interface ScaleUpRequest
  extends Pick<Launch, "group" | "method" | "zones" | "zonal" | "gamble" | "units" | "demands"> {
  /** For its launch. A move chooses one, so that it finds the launch again after a restart. */
  readonly id?: string;
  readonly nodes: number;
  /** Completes "because ...". */
  readonly cause: string;
  readonly pods: readonly Pod[];
  /** The objects whose imaginary pods it is for. */
  readonly holders?: readonly ObjectRef[];
  /** The IDs of the launches whose lead it evens out. */
  readonly evens: readonly string[];
}

/** `LaunchInstances` takes no more. */
const mostPerLaunch = 100;
const mostDemands = 50;

function describePods(pods: readonly Pod[]): string {
  const names = pods.slice(0, 3).map(keyOf);
  const list = listInWords(pods.length > 3 ? [...names, `${pods.length - 3} more`] : names);
  return pods.length === 1 ? `pod ${list} fits no node` : `pods ${list} fit no node`;
}

function requestOf(
  { group }: GroupCandidate,
  nodes: number,
  pods: readonly Pod[],
  rest: Partial<ScaleUpRequest>,
): ScaleUpRequest {
  const samples = new Map(pods.map((pod) => [pod.shape, pod]));
  return {
    group: group.name,
    method: "resize",
    zones: [],
    zonal: false,
    gamble: false,
    nodes,
    units: nodes * group.unitsPerNode,
    demands: unique([...samples.values()].map(workloadKey)).slice(0, mostDemands),
    cause: describePods(pods),
    pods,
    evens: [],
    ...rest,
  };
}

function resizeFor(candidate: GroupCandidate, increase: GroupIncrease, pods: readonly Pod[]): ScaleUpRequest {
  const { pinned, range, gamble } = increase;
  const zones = candidate.group.zones.flatMap((zone, index) => Array<string>(pinned[index] ?? 0).fill(zone));
  const request = requestOf(candidate, range.least, pods, { zones, zonal: zones.length > 0, gamble });
  if (surplusOf(increase) === 0) return request;
  const surplusCause = `reaching ${listInWords(unique(zones))} by size alone takes up to ${countOf(range.most, "launch", "launches")}`;
  return { ...request, cause: `${request.cause}, and ${surplusCause}` };
}

/** @param planned the zone and the pods of each planned node */
function requestsFor(
  candidate: GroupCandidate,
  increase: GroupIncrease,
  planned: readonly { zone: string; pods: Pod[] }[],
): ScaleUpRequest[] {
  const podsOn = (nodes: typeof planned): Pod[] => nodes.flatMap(({ pods }) => pods);
  if (!candidate.namesZones || sum(increase.pinned) === 0) return [resizeFor(candidate, increase, podsOn(planned))];
  const { gamble } = increase;
  const requests: ScaleUpRequest[] = [];
  const rest: (typeof planned)[number][] = [];
  for (const [zone, nodes] of groupBy(planned, (node) => node.zone)) {
    // Pods that are tied to zones are packed first, so the first nodes of a zone are theirs.
    const pinned = nodes.splice(0, increase.pinned[candidate.group.zones.indexOf(zone)] ?? 0);
    rest.push(...nodes);
    while (pinned.length > 0) {
      const batch = pinned.splice(0, mostPerLaunch);
      const zones = batch.map(() => zone);
      requests.push(
        requestOf(candidate, batch.length, podsOn(batch), { method: "launch", zones, zonal: true, gamble }),
      );
    }
  }
  return rest.length > 0 ? [...requests, requestOf(candidate, rest.length, podsOn(rest), { gamble })] : requests;
}

export function* requestsForPods(
  candidates: readonly GroupCandidate[],
  capacityPlan: PlannedCapacity,
  added: readonly NewNode[],
  placements: ReadonlyMap<Pod, NodeInfo>,
): Sliced<ScaleUpRequest[]> {
  const byNode = groupBy(placements, ([, info]) => info);
  const requests: ScaleUpRequest[] = [];
  for (const candidate of candidates) {
    const increase = capacityPlan.increases.get(candidate.group.name);
    if (increase === undefined) continue;
    const planned = added
      .filter(({ group }) => group === candidate.group.name)
      .map(({ zone, info }) => ({ zone, pods: (byNode.get(info) ?? []).map(([pod]) => pod) }));
    requests.push(...requestsFor(candidate, increase, planned));
    yield;
  }
  return requests;
}

/** As many of `wanted` nodes as the limits allow, taken out of the planned capacity. */
function reserveWithinLimits(candidate: GroupCandidate, capacityPlan: PlannedCapacity, wanted: number): number {
  const { maxSize, unitsPerNode } = candidate.group;
  const capacity = candidate.templates[0]?.capacity ?? {};
  let nodes = Math.min(wanted, Math.floor((maxSize - candidate.committed) / unitsPerNode));
  const { charges } = candidate;
  while (nodes > 0 && (capacityPlan.skip(capacity, nodes) ?? charges.excess(capacityPlan.charged, charges.of(nodes))))
    nodes -= 1;
  if (nodes > 0) capacityPlan.reserve(capacity, nodes, charges.of(nodes));
  return nodes;
}

/** Surplus nodes are added only once the launch that needs them has succeeded, and for just the lead that it gave. */
function surplusRequest(
  policy: ScaleUpOptions,
  candidate: GroupCandidate,
  capacityPlan: PlannedCapacity,
): ScaleUpRequest | undefined {
  const { group, unevened } = candidate;
  const { zones, rebalances, rolling } = group;
  const ahead = zones.map((zone) => (unevened.some((launch) => launch.zones[0] === zone) ? 1 : 0));
  const before = candidate.counts.map((count, zone) => count - (ahead[zone] ?? 0));
  const lacking = launchRangeBalanced(before, ahead, 0, rebalances && !rolling ? candidate.open : []).most - sum(ahead);
  const nodes = reserveWithinLimits(candidate, capacityPlan, Math.min(lacking, policy.maxSurplus));
  if (nodes <= 0) return undefined;
  const leaders = listInWords(zones.filter((_, zone) => ahead[zone]));
  const cause = `AZRebalance would terminate a node in ${leaders} unless the other zones keep up`;
  return requestOf(candidate, nodes, [], { zonal: true, cause, evens: unevened.map(({ id }) => id) });
}

function minimumRequest(
  policy: ScaleUpOptions,
  candidate: GroupCandidate,
  capacityPlan: PlannedCapacity,
): ScaleUpRequest | undefined {
  const { minSize, unitsPerNode } = candidate.group;
  if (!policy.enforcesMinimum || candidate.committed >= minSize) return undefined;
  const nodes = reserveWithinLimits(candidate, capacityPlan, Math.ceil((minSize - candidate.committed) / unitsPerNode));
  return nodes > 0 ? requestOf(candidate, nodes, [], { cause: `it is below its minimum of ${minSize}` }) : undefined;
}

/**
 * What groups need for their own sake. One that is growing for pods waits for the next plan.
 * `evened` are the IDs of the launches that need no surplus nodes, or can have none.
 */
export function requestsForGroups(
  policy: ScaleUpOptions,
  candidates: readonly GroupCandidate[],
  capacityPlan: PlannedCapacity,
): { requests: ScaleUpRequest[]; evened: string[] } {
  const requests: ScaleUpRequest[] = [];
  const evened: string[] = [];
  for (const candidate of candidates) {
    if (capacityPlan.increases.has(candidate.group.name) || candidate.obstacle() !== undefined) continue;
    const surplus = surplusRequest(policy, candidate, capacityPlan);
    if (surplus === undefined) evened.push(...candidate.unevened.map(({ id }) => id));
    const request = surplus ?? minimumRequest(policy, candidate, capacityPlan);
    if (request) requests.push(request);
  }
  return { requests, evened };
}
