import { isActive } from "../../groups/decide/group.ts";
import type { GroupReadiness } from "../../launches/decide/readiness.ts";
import type { Prices } from "../../prices/decide/prices.ts";
import { purchaseOf } from "../../prices/decide/purchases.ts";

/**
 * Whether a blended group keeps the On-Demand capacity that its instances distribution asks for. AWS rounds that up.
 * Only a member that is known to be On-Demand counts, and a node that is yet to be launched does not.
 * @param gone the names of the nodes that leave
 * @param added how many nodes it launches
 */
export function keepsOnDemandMix(
  prices: Prices,
  { group, members }: GroupReadiness,
  gone: ReadonlySet<string>,
  added: number,
): boolean {
  const { base = 0, percent = 100 } = group.onDemand ?? {};
  let [size, onDemand] = [added * group.unitsPerNode, 0];
  for (const { instance, node } of members) {
    if (!isActive(instance) || (node && gone.has(node.name))) continue;
    size += instance.weight;
    if (purchaseOf(prices, group, instance, node?.labels).market === "on-demand") onDemand += instance.weight;
  }
  return onDemand >= Math.min(size, base) + Math.ceil((Math.max(0, size - base) * percent) / 100);
}
