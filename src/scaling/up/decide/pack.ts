import type { Sliced } from "../../../common/slices.ts";
import { FirstFit, type NodeInfo, type Pod, type Resources } from "../../fit/index.ts";
import { nodeNamed } from "../../groups/decide/group.ts";
import type { Offer, Slot } from "./group-candidate.ts";
import type { Situation } from "./input.ts";
import type { Cart } from "./planned-capacity.ts";
import type { Demand } from "./pod-groups.ts";

/** A group, and the twins that may take nodes in its stead. */
export interface Pool {
  readonly lead: Offer;
  readonly twins: readonly Offer[];
  readonly gambles: boolean;
}

export interface NewNode {
  readonly info: NodeInfo;
  readonly group: string;
  readonly zone: string;
  readonly capacity: Resources;
}

export interface Packing {
  readonly nodes: readonly NewNode[];
  /** Where the first pods of each demand went. */
  readonly placed: ReadonlyMap<Demand, readonly NodeInfo[]>;
}

const podsPerSlice = 16;

/** Places a demand's pods in order, until one finds no node. Equal pods would not find one either. */
export function* placeAll(demand: Demand, place: (pod: Pod) => NodeInfo | undefined): Sliced<NodeInfo[]> {
  const homes: NodeInfo[] = [];
  for (const pod of demand.pods) {
    const info = place(pod);
    if (homes.length % podsPerSlice === 0) yield;
    if (info === undefined) break;
    homes.push(info);
  }
  return homes;
}

/** Within a priority, pods that are tied to zones choose them first. Then large pods go before small ones. */
export function* packingOrder(demands: readonly Demand[], { lead, gambles }: Omit<Pool, "twins">): Sliced<Demand[]> {
  const { cpu = 1, memory = 1 } = lead.templates[0]?.node.allocatable ?? {};
  const ranked = [];
  for (const demand of demands) {
    const { priority, shape } = demand.sample;
    const zones = lead.templates.filter((template) => gambles || !lead.misfit(demand.sample, template)).length;
    const tied = (zones < lead.templates.length ? 2 : 0) + (demand.topologyKeys.length > 0 ? 1 : 0);
    const size = (shape.requests.cpu ?? 0) / cpu + (shape.requests.memory ?? 0) / memory;
    if (zones > 0 || demand.relational || demand.topologyKeys.length > 0) ranked.push({ demand, priority, tied, size });
    yield;
  }
  return ranked
    .sort((a, b) => b.priority - a.priority || b.tied - a.tied || b.size - a.size)
    .map(({ demand }) => demand);
}

/** Without balancing, twins serve only to spread pods over the zones that the lead lacks. */
function sellersFor(demand: Demand, { lead, twins }: Pool, balances: boolean): Offer[] {
  if (balances) return [lead, ...twins];
  const sellers = [lead];
  for (const twin of demand.topologyKeys.length > 0 ? twins : []) {
    const isCovered = (zone: string): boolean => sellers.some(({ group }) => group.zones.includes(zone));
    if (!twin.group.zones.every(isCovered)) sellers.push(twin);
  }
  return sellers;
}

/** Whether the pools all take the same pods in the same order to the same groups, whichever of those leads. */
export function* differOnlyInTies(
  pools: readonly Pool[],
  demands: readonly Demand[],
  balances: boolean,
): Sliced<boolean> {
  const [first, ...others] = pools;
  if (first === undefined || others.length === 0) return true;
  const order = yield* packingOrder(demands, first);
  for (const other of others) {
    for (const demand of order) {
      const [ours, theirs] = [sellersFor(demand, first, balances), sellersFor(demand, other, balances)];
      if (ours.length !== theirs.length || !ours.every((offer) => theirs.includes(offer))) return false;
      yield;
    }
    const own = yield* packingOrder(demands, other);
    if (own.length !== order.length || own.some((demand, index) => demand !== order[index])) return false;
  }
  return true;
}

/**
 * First-fit decreasing onto new nodes of one pool, which it adds to the cart and to the open fork.
 * @param present the nodes that pods can have already. Only a pod that waits for other pods may still fit one.
 */
export function* pack(
  { state, policy }: Situation,
  pool: Pool,
  cart: Cart,
  { demands, present }: { demands: readonly Demand[]; present: readonly NodeInfo[] },
): Sliced<Packing> {
  const nodes: NewNode[] = [];
  const placed = new Map<Demand, NodeInfo[]>();
  const fresh = new FirstFit(state);
  const all = new FirstFit(state, demands.some(({ relational }) => relational) ? present : []);

  function open(pod: Pod, { group }: Offer, { zone, prospect, basket }: Slot): NodeInfo {
    const info = state.addNode(nodeNamed(prospect, `planned:${present.length + nodes.length}`), prospect.daemons);
    cart.put(group.name, basket, prospect.capacity);
    nodes.push({ info, group: group.name, zone, capacity: prospect.capacity });
    fresh.append(info);
    all.append(info);
    state.place(pod, info);
    return info;
  }

  function buy(pod: Pod, demand: Demand, sellers: Offer[]): NodeInfo | undefined {
    for (const offer of sellers.sort((a, b) => a.size(cart) - b.size(cart))) {
      const slot = offer.slot(demand, cart, pool.gambles);
      if (slot) return open(pod, offer, slot);
    }
    return undefined;
  }

  for (const demand of yield* packingOrder(demands, pool)) {
    const sellers = sellersFor(demand, pool, policy.balances);
    const fit = demand.relational ? all : fresh;
    const homes = yield* placeAll(demand, (pod) => fit.place(pod) ?? buy(pod, demand, sellers));
    if (homes.length > 0) placed.set(demand, homes);
  }
  return { nodes, placed };
}
