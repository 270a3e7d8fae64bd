// What a group's launches and members are, as things to pay for.
import { instanceIdOf } from "../../../api/provider-id.ts";
import type { Labels, Node } from "../../fit/objects.ts";
import { capacityOf, type Instance, type NodeGroup } from "../../groups/decide/group.ts";
import { familyOf, type Market, type Prices, type Purchase } from "./prices.ts";

export interface LaunchPrice {
  /** Of one node, before commitments. */
  readonly hourly: number;
  /** The same node, for `Prices.bill`. */
  readonly purchases: readonly Purchase[];
}

/** The share of the group's next nodes that is On-Demand: all up to its base, and its percentage of the rest. */
function onDemandShare(group: NodeGroup, nodes: number): number {
  if (group.market !== "mixed") return group.market === "spot" ? 0 : 1;
  const { base = 0, percent = 100 } = group.onDemand ?? {};
  const unitsBelow = Math.max(0, base - Math.max(group.desired, capacityOf(group)));
  const inBase = Math.min(1, Math.ceil(unitsBelow / group.unitsPerNode) / nodes);
  return inBase + ((1 - inBase) * percent) / 100;
}

function dearest(prices: Prices, group: NodeGroup, place: Omit<Purchase, "type">): LaunchPrice | undefined {
  let found: LaunchPrice | undefined;
  for (const { type, weight } of group.offerings) {
    const purchase = { ...place, type, count: ((place.count ?? 1) * group.unitsPerNode) / weight };
    if (prices.isUnsold(purchase)) continue;
    const each = prices.hourly(purchase);
    if (each === undefined) return undefined;
    if (each * purchase.count > (found?.hourly ?? 0)) found = { hourly: each * purchase.count, purchases: [purchase] };
  }
  return found;
}

/**
 * One more node of a group. AWS picks the type, so it counts at the dearest that is sold in the zone, and has no price
 * while any of them has none. A blended group counts in each market by its share.
 * @param nodes how many are launched together. The price is their mean.
 */
export function priceOfLaunch(prices: Prices, group: NodeGroup, zone?: string, nodes = 1): LaunchPrice | undefined {
  const share = onDemandShare(group, nodes);
  const parts = [
    ...(share > 0 ? [dearest(prices, group, { market: "on-demand", zone, count: share })] : []),
    ...(share < 1 ? [dearest(prices, group, { market: "spot", zone, count: 1 - share })] : []),
  ];
  if (!parts.every((part) => part !== undefined)) return undefined;
  return {
    hourly: parts.reduce((sum, { hourly }) => sum + hourly, 0),
    purchases: parts.flatMap(({ purchases }) => purchases),
  };
}

const marketLabels = ["eks.amazonaws.com/capacityType", "karpenter.sh/capacity-type", "node.kubernetes.io/lifecycle"];

/** What a Node's labels say of its market. */
export function marketIn(labels: Labels): Market | undefined {
  const said = marketLabels.map((key) => labels[key]).find((value) => value !== undefined) ?? "";
  if (/^spot$/i.test(said)) return "spot";
  return /^(on[-_]?demand|normal|reserved)$/i.test(said) ? "on-demand" : undefined;
}

/** A running member, by its real type, market and zone. `labels` are its Node's, and matter in a blended group. */
export function purchaseOf(prices: Prices, group: NodeGroup, instance: Instance, labels: Labels = {}): Purchase {
  const { offerings } = group;
  const name = instance.type ?? (offerings.length === 1 ? offerings[0]?.type.name : undefined) ?? "";
  const type = offerings.find((offering) => offering.type.name === name)?.type;
  const market = group.market === "mixed" ? (prices.marketOf(instance.id) ?? marketIn(labels)) : group.market;
  // A type that the group no longer launches has a price by its name, but no size to estimate from.
  return { type: type ?? { name, cpus: 0, memoryMiB: 0, devices: {} }, market, zone: instance.zone };
}

/** Every member of the groups that is not on its way out, by instance ID. */
export function purchasesOf(
  prices: Prices,
  groups: readonly NodeGroup[],
  nodes: Iterable<Node>,
): Map<string, Purchase> {
  const labels = new Map([...nodes].map((node) => [instanceIdOf(node.providerId), node.labels]));
  const members = groups.flatMap((group) =>
    group.instances
      .filter(({ phase }) => phase !== "leaving")
      .map((instance) => [instance.id, purchaseOf(prices, group, instance, labels.get(instance.id))] as const),
  );
  return new Map(members);
}

/** Whether the prices can justify buying `added` in place of `removed`. An estimate cannot tell families or markets apart. */
export function canCompare(prices: Prices, removed: readonly Purchase[], added: readonly Purchase[]): boolean {
  const all = [...removed, ...added];
  if (added.length === 0) return true;
  if (all.some((purchase) => prices.hourly(purchase) === undefined)) return false;
  return !prices.isEstimate || new Set(all.map(({ type, market }) => `${familyOf(type.name)} ${market}`)).size === 1;
}
