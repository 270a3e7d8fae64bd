import { keyOf } from "../../../api/ref.ts";
import { groupBy, unique } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import type { Pod } from "../../fit/index.ts";
import type { Launch } from "../../launches/decide/record.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import type { Offer } from "./group-candidate.ts";
import type { Situation } from "./input.ts";
import { type Basket, type Cart, surplusOf } from "./planned-capacity.ts";
import type { Shopper } from "./simulator.ts";
import { quoteEvened, sum } from "./zones.ts";

/** One write that makes a group larger. The orders for one group are carried out in turn. */
export interface Order extends Pick<Launch, "group" | "method" | "zones" | "zonal" | "gamble" | "units" | "demands"> {
  readonly nodes: number;
  /** Completes "because ...". */
  readonly cause: string;
  readonly pods: readonly Pod[];
  /** The launches whose lead it evens out. */
  readonly evens: readonly Launch[];
}

/** `LaunchInstances` takes no more. */
const mostPerLaunch = 100;
const mostDemands = 50;

function describePods(pods: readonly Pod[]): string {
  const names = pods.slice(0, 3).map(keyOf);
  const list = listInWords(pods.length > 3 ? [...names, `${pods.length - 3} more`] : names);
  return pods.length === 1 ? `pod ${list} fits no node` : `pods ${list} fit no node`;
}

function orderOf({ group }: Offer, nodes: number, pods: readonly Pod[], rest: Partial<Order>): Order {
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

function resizeFor(offer: Offer, basket: Basket, pods: readonly Pod[]): Order {
  const { pinned, quote, gamble } = basket;
  const zones = offer.group.zones.flatMap((zone, index) => Array<string>(pinned[index] ?? 0).fill(zone));
  const order = orderOf(offer, quote.least, pods, { zones, zonal: zones.length > 0, gamble });
  if (surplusOf(basket) === 0) return order;
  const detour = `reaching ${listInWords(unique(zones))} by size alone takes up to ${countOf(quote.most, "launch", "launches")}`;
  return { ...order, cause: `${order.cause}, and ${detour}` };
}

/** @param planned the zone and the pods of each planned node */
function ordersFor(offer: Offer, basket: Basket, planned: readonly { zone: string; pods: Pod[] }[]): Order[] {
  const podsOn = (nodes: typeof planned): Pod[] => nodes.flatMap(({ pods }) => pods);
  if (!offer.namesZones || sum(basket.pinned) === 0) return [resizeFor(offer, basket, podsOn(planned))];
  const { gamble } = basket;
  const orders: Order[] = [];
  const rest: (typeof planned)[number][] = [];
  for (const [zone, nodes] of groupBy(planned, (node) => node.zone)) {
    // Pods that are tied to zones are packed first, so the first nodes of a zone are theirs.
    const pinned = nodes.splice(0, basket.pinned[offer.group.zones.indexOf(zone)] ?? 0);
    rest.push(...nodes);
    while (pinned.length > 0) {
      const batch = pinned.splice(0, mostPerLaunch);
      const zones = batch.map(() => zone);
      orders.push(orderOf(offer, batch.length, podsOn(batch), { method: "launch", zones, zonal: true, gamble }));
    }
  }
  return rest.length > 0 ? [...orders, orderOf(offer, rest.length, podsOn(rest), { gamble })] : orders;
}

export function* ordersForPods(offers: readonly Offer[], cart: Cart, shopper: Shopper): Sliced<Order[]> {
  const tenants = groupBy(shopper.homes, ([, info]) => info);
  const orders: Order[] = [];
  for (const offer of offers) {
    const basket = cart.baskets.get(offer.group.name);
    if (basket === undefined) continue;
    const planned = shopper.bought
      .filter(({ group }) => group === offer.group.name)
      .map(({ zone, info }) => ({ zone, pods: (tenants.get(info) ?? []).map(([pod]) => pod) }));
    orders.push(...ordersFor(offer, basket, planned));
    yield;
  }
  return orders;
}

/** As many of `wanted` nodes as the limits allow, taken out of the cart. */
function afford(offer: Offer, cart: Cart, wanted: number): number {
  const { maxSize, unitsPerNode } = offer.group;
  const capacity = offer.templates[0]?.capacity ?? {};
  let nodes = Math.min(wanted, Math.floor((maxSize - offer.committed) / unitsPerNode));
  while (nodes > 0 && cart.refusal(capacity, nodes)) nodes -= 1;
  cart.reserve(capacity, Math.max(0, nodes));
  return nodes;
}

/** Padding is bought only once the launch that needs it has succeeded, and for just the lead that it gave. */
function padding({ ledger, policy }: Situation, offer: Offer, cart: Cart): Order | undefined {
  const { name, zones, rebalances, rolling } = offer.group;
  const evens = ledger.launches.filter(
    ({ group, method, stage, evened }) => group === name && method === "launch" && stage === "filled" && !evened,
  );
  const ahead = zones.map((zone) => (evens.some((launch) => launch.zones[0] === zone) ? 1 : 0));
  const before = offer.counts.map((count, zone) => count - (ahead[zone] ?? 0));
  const lacking = quoteEvened(before, ahead, 0, rebalances && !rolling ? offer.open : []).most - sum(ahead);
  const nodes = afford(offer, cart, Math.min(lacking, policy.maxSurplus));
  if (nodes <= 0) {
    for (const launch of evens) launch.evened = true;
    return undefined;
  }
  const leaders = listInWords(zones.filter((_, zone) => ahead[zone]));
  const cause = `AZRebalance would terminate a node in ${leaders} unless the other zones keep up`;
  return orderOf(offer, nodes, [], { zonal: true, cause, evens });
}

function minimum({ policy }: Situation, offer: Offer, cart: Cart): Order | undefined {
  const { minSize, unitsPerNode } = offer.group;
  if (!policy.enforcesMinimum || offer.committed >= minSize) return undefined;
  const nodes = afford(offer, cart, Math.ceil((minSize - offer.committed) / unitsPerNode));
  return nodes > 0 ? orderOf(offer, nodes, [], { cause: `it is below its minimum of ${minSize}` }) : undefined;
}

/** What groups need for their own sake. One that is buying for pods has its turn in the next plan. */
export function ordersForGroups(situation: Situation, offers: readonly Offer[], cart: Cart): Order[] {
  return offers
    .filter((offer) => !cart.baskets.has(offer.group.name) && offer.obstacle() === undefined)
    .flatMap((offer) => padding(situation, offer, cart) ?? minimum(situation, offer, cart) ?? []);
}
