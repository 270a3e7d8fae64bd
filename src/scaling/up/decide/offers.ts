import { hostnameLabel } from "../../../api/well-known.ts";
import { isDefined } from "../../../common/collections.ts";
import { type PodShape, type Resources, selects } from "../../fit/index.ts";
import type { NodeGroup, Offering } from "../../groups/decide/group.ts";
import type { Prices } from "../../prices/decide/prices.ts";
import { type LaunchPrice, priceOfLaunch } from "../../prices/decide/purchases.ts";
import { type Offer, priceTolerance } from "./cheapest-set.ts";
import type { GroupCandidate } from "./group-candidate.ts";
import type { ResourceTotals } from "./options.ts";
import type { PlannedCapacity } from "./planned-capacity.ts";
import type { WholeBill } from "./whole-bill.ts";

/** A node of one group in one zone. */
export interface GroupOffer extends Offer {
  readonly candidate: GroupCandidate;
  readonly zone: string;
  readonly launch: LaunchPrice;
  readonly capacity: Resources;
}

/** What is paid for already still counts for this share of its price, so that no more of it is taken than needed. */
export const leastShare = 0.01;
/** How far the end of a commitment is looked for. */
const mostCovered = 64;

/** AWS usually picks the zone, so a group counts at its dearest, and has no price while one that sells it has none. */
export function launchPriceOf(prices: Prices, group: NodeGroup, nodes: number): LaunchPrice | undefined {
  const inZones = group.zones.flatMap((zone) => {
    const launch = priceOfLaunch(prices, group, zone, nodes);
    const isUnsold = ({ type }: Offering): boolean => prices.isUnsold({ type, market: "spot", zone });
    return launch === undefined && group.market !== "on-demand" && group.offerings.every(isUnsold) ? [] : [launch];
  });
  if (!inZones.every(isDefined)) return undefined;
  return inZones.sort((a, b) => b.hourly - a.hourly)[0];
}

/** One for each zone of each group that has a price, at that price. */
export function offersOf(
  candidates: readonly GroupCandidate[],
  prices: Prices,
  capacityPlan: PlannedCapacity,
): GroupOffer[] {
  return candidates.flatMap((candidate) => {
    const { group, committed, templates } = candidate;
    const planned = capacityPlan.increases.get(group.name)?.range.most ?? 0;
    const stock = { nodes: Math.floor((group.maxSize - committed) / group.unitsPerNode) - planned };
    // An offer has one price, so an On-Demand base is spread over the stock. What is chosen is priced by its count.
    const launch = launchPriceOf(prices, group, Math.max(1, stock.nodes));
    if (launch === undefined) return [];
    return templates.map((template) => {
      const { zone, capacity } = template;
      return {
        candidate,
        zone,
        launch,
        capacity,
        stock,
        hourly: launch.hourly,
        room: candidate.filter.roomOf(template),
      };
    });
  });
}

/** Adds, at what they add to the bill, the nodes that unused commitments cover in whole or in part. */
export function withCommitments(offers: readonly GroupOffer[], bill: WholeBill): readonly GroupOffer[] {
  if (!bill.prices.hasCommitments) return offers;
  const covered = new Map<GroupCandidate, Pick<Offer, "hourly" | "stock">>();
  for (const { candidate, launch, stock } of offers) {
    const costOf = (nodes: number): number =>
      bill.change(
        [],
        launch.purchases.map((each) => ({ ...each, count: (each.count ?? 1) * nodes })),
      );
    const first = covered.has(candidate) ? launch.hourly : costOf(1);
    if (first > launch.hourly - priceTolerance) continue;
    let nodes = 1;
    while (nodes < mostCovered && costOf(nodes + 1) < first * (nodes + 1) + priceTolerance) nodes += 1;
    const hourly = Math.max(first, launch.hourly * leastShare);
    covered.set(candidate, { hourly, stock: { nodes: Math.min(nodes, stock.nodes) } });
  }
  return offers.flatMap((offer) => {
    const terms = covered.get(offer.candidate);
    return terms ? [{ ...offer, ...terms }, offer] : [offer];
  });
}

/** The largest share of the cluster's cores that a node may have, to be bought in place of smaller ones. */
const largestShare = 0.05;

/**
 * Whether to buy a larger node where a smaller would do. Small nodes lose more to the system and to DaemonSets, and
 * leave their spare room in pieces. In a large cluster that costs more than the rest of one larger node, which later
 * pods and moves fill.
 */
export function supersedes(larger: GroupOffer, smaller: GroupOffer, cluster: ResourceTotals, bill: WholeBill): boolean {
  const [ours = 0, theirs = 0] = [larger.capacity.cpu, smaller.capacity.cpu];
  if (ours <= theirs || ours > cluster.millicores * largestShare) return false;
  const forMoney = (name: string): number =>
    (larger.room[name] ?? 0) / larger.launch.hourly / ((smaller.room[name] ?? 0) / smaller.launch.hourly);
  if (forMoney("cpu") < 1.01 || forMoney("memory") < 0.97) return false;
  // A commitment may have paid for the smaller one already.
  return bill.change([], smaller.launch.purchases) > smaller.launch.hourly - priceTolerance;
}

/** The same for pods that keep each other off a node, by a host port or by anti-affinity. */
export function exclusionOf({ hostPorts, antiAffinity, labels, namespace }: PodShape): string | undefined {
  if (hostPorts[0]) return `${hostPorts[0].protocol}/${hostPorts[0].port}`;
  const own = antiAffinity.find(
    ({ pods, topologyKey }) => topologyKey === hostnameLabel && selects(pods.selector, labels),
  );
  return own && `${namespace}/${JSON.stringify(own.pods.selector)}`;
}
