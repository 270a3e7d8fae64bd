import type { Sliced } from "../../../common/slices.ts";
import { cheapestSet, type Demand } from "./cheapest-set.ts";
import type { GroupCandidate } from "./group-candidate.ts";
import { exclusionOf, type GroupOffer, offersOf, withCommitments } from "./offers.ts";
import type { PackingStep, SimilarGroups } from "./pack.ts";
import type { PlannedCapacity } from "./planned-capacity.ts";
import type { PodEquivalenceGroup } from "./pod-groups.ts";
import type { WholeBill } from "./whole-bill.ts";

/** The pods of a StatefulSet have a shape each, but ask the same of a node. */
interface MergedDemand extends Demand<GroupOffer> {
  count: number;
  /** One entry for each pod. */
  readonly members: PodEquivalenceGroup[];
}

/** As in `group/zone`. */
const keyOf = (candidate: GroupCandidate, zone: string): string => `${candidate.group.name}/${zone}`;

function* demandsOf(
  podGroups: readonly PodEquivalenceGroup[],
  candidates: readonly GroupCandidate[],
  capacityPlan: PlannedCapacity,
): Sliced<MergedDemand[]> {
  const demands = new Map<string, MergedDemand>();
  for (const podGroup of podGroups) {
    const slots = new Map<GroupCandidate, string[]>();
    const keys: string[] = [];
    for (const candidate of candidates) {
      const zones = candidate
        .answers(podGroup, capacityPlan, false)
        .flatMap(({ zone, answer }) => (answer.kind === "slot" ? [zone] : []));
      slots.set(candidate, zones);
      keys.push(...zones.map((zone) => keyOf(candidate, zone)));
    }
    yield;
    if (keys.length === 0) continue;
    const { shape } = podGroup.sample;
    const [requests, exclusive] = [candidates[0]?.filter.demandOf(shape) ?? shape.requests, exclusionOf(shape)];
    const key = JSON.stringify([requests, exclusive, keys]);
    const suits = ({ candidate, zone }: GroupOffer): boolean => slots.get(candidate)?.includes(zone) === true;
    const demand = demands.get(key) ?? { count: 0, requests, exclusive, suits, members: [] };
    demand.count += podGroup.pods.length;
    for (const _ of podGroup.pods) demand.members.push(podGroup);
    demands.set(key, demand);
  }
  return [...demands.values()];
}

/**
 * The cheapest nodes from any of the groups, as one step of a packing for each. Undefined when the groups' maximum
 * sizes leave no room for all the pods that suit them.
 */
export function* mixedSet(
  choices: readonly SimilarGroups[],
  podGroups: readonly PodEquivalenceGroup[],
  capacityPlan: PlannedCapacity,
  bill: WholeBill,
): Sliced<PackingStep[] | undefined> {
  const byLead = new Map(choices.map((similar) => [similar.lead, similar]));
  const candidates = [...byLead.keys()];
  const offers = withCommitments(offersOf(candidates, bill.prices, capacityPlan), bill);
  const nodes = yield* cheapestSet(offers, yield* demandsOf(podGroups, candidates, capacityPlan));
  return nodes?.flatMap(({ offer, counts }) => {
    const similar = byLead.get(offer.candidate);
    const share = new Map<PodEquivalenceGroup, number>();
    for (const [{ members }, count] of counts) {
      for (const podGroup of members.splice(-count)) share.set(podGroup, (share.get(podGroup) ?? 0) + 1);
    }
    return similar ? [{ similar, share }] : [];
  });
}
