// What the groups' instances cost now, and the least that their pods could.
import { instanceIdOf } from "../../../api/provider-id.ts";
import { Counter } from "../../../common/counter.ts";
import type { ClusterState } from "../../fit/cluster-state.ts";
import type { NodeInfo } from "../../fit/node-info.ts";
import type { Pod, Resources } from "../../fit/objects.ts";
import type { NodeGroup, Template } from "../../groups/decide/group.ts";
import { type BoundOffer, linearBound } from "./bound.ts";
import type { Bill, Market, Prices, Purchase } from "./prices.ts";
import { purchaseOf } from "./purchases.ts";

export interface CostInput {
  /** Outside any fork. */
  readonly state: Pick<ClusterState, "nodes" | "realNodes">;
  readonly groups: readonly NodeGroup[];
  readonly templates: ReadonlyMap<string, readonly Template[]>;
  readonly prices: Prices;
}

export interface GroupCost {
  readonly group: string;
  /** For an hour, after discounts and before commitments. It has each market that the group buys in. */
  readonly hourly: ReadonlyMap<Market, number>;
  readonly unpriced: number;
}

export interface Cost {
  readonly groups: readonly GroupCost[];
  readonly bill: Bill;
  /** For the pods on the priced nodes, before commitments. */
  readonly bound: number | undefined;
}

const marketsOf = ({ market }: NodeGroup): Market[] => (market === "mixed" ? ["on-demand", "spot"] : [market]);

const isOverhead = ({ traits }: Pod): boolean => traits.daemonSet || traits.mirror;

function roomOf(resources: readonly string[], allocatable: Resources, daemons: readonly Pod[]): Resources {
  const taken = (name: string): number =>
    daemons.reduce((sum, { shape }) => sum + (name === "pods" ? 1 : (shape.requests[name] ?? 0)), 0);
  return Object.fromEntries(resources.map((name) => [name, (allocatable[name] ?? 0) - taken(name)]));
}

function* offersOf({ groups, templates, prices }: CostInput, resources: readonly string[]): Iterable<BoundOffer> {
  for (const group of groups) {
    const types = new Map(group.offerings.map(({ type }) => [type.name, type]));
    for (const template of templates.get(group.name) ?? []) {
      for (const { instanceType = "", node, daemons } of [template, ...template.variants]) {
        const type = types.get(instanceType);
        const known = marketsOf(group).flatMap(
          (market) => (type && prices.hourly({ type, market, zone: template.zone })) ?? [],
        );
        if (known.length > 0) yield { hourly: Math.min(...known), room: roomOf(resources, node.allocatable, daemons) };
      }
    }
  }
}

/** The running nodes are offers too, so that the bound is never above what they cost. */
function boundOf(input: CostInput, priced: readonly (readonly [NodeInfo, number])[]): number | undefined {
  const devices = input.groups.flatMap(({ offerings }) => offerings.flatMap(({ type }) => Object.keys(type.devices)));
  const resources = [...new Set(["cpu", "memory", "pods", ...devices])];
  const demand = new Counter<string>();
  const offers = [...offersOf(input, resources)];
  for (const [info, hourly] of priced) {
    const room = roomOf(resources, info.node.allocatable, info.unusualPods.filter(isOverhead));
    offers.push({ hourly, room });
    for (const name of resources) demand.add(name, Math.max(0, (room[name] ?? 0) - Math.max(0, info.free(name))));
  }
  return linearBound(offers, Object.fromEntries(demand))?.hourly;
}

/** An instance is paid for from its launch until it has left its group, whether or not it has a Node. */
export function costOf(input: CostInput): Cost {
  const { state, prices } = input;
  const nodes = new Map([...state.realNodes.values()].map((node) => [instanceIdOf(node.providerId), node]));
  const purchases: Purchase[] = [];
  const priced: [NodeInfo, number][] = [];
  const groups = input.groups.map((group): GroupCost => {
    const sums = new Map(marketsOf(group).map((market) => [market, 0]));
    let unpriced = 0;
    for (const instance of group.instances) {
      const node = nodes.get(instance.id);
      const purchase = purchaseOf(prices, group, instance, node?.labels);
      const [hourly, info] = [prices.hourly(purchase), node && state.nodes.get(node.name)];
      purchases.push(purchase);
      if (hourly === undefined || purchase.market === undefined) unpriced += 1;
      else sums.set(purchase.market, (sums.get(purchase.market) ?? 0) + hourly);
      if (hourly !== undefined && info) priced.push([info, hourly]);
    }
    return { group: group.name, hourly: sums, unpriced };
  });
  return { groups, bill: prices.bill(purchases), bound: boundOf(input, priced) };
}
