import { groupBy } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import { FirstFit, type NodeInfo, type Pod } from "../../fit/index.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import type { Earmark } from "./earmarks.ts";
import { choose, type Option } from "./expanders.ts";
import type { Offer } from "./group-candidate.ts";
import type { Situation } from "./input.ts";
import { differOnlyInTies, type NewNode, type Packing, type Pool, pack, packingOrder, placeAll } from "./pack.ts";
import type { Cart } from "./planned-capacity.ts";
import type { Demand } from "./pod-groups.ts";
import { dissimilarity } from "./similar.ts";

/** For each demand, when the choice of a lead decides no more than who gets an odd node. */
const podsToBreakTies = 16;

/** Finds pending pods their places: on the nodes that there are, then on new ones from the groups that suit best. */
export class Shopper {
  readonly homes = new Map<Pod, NodeInfo>();
  readonly bought: NewNode[] = [];
  /** For each group bought from, why others that could have served were not given a share. */
  readonly unlike = new Map<string, Map<string, string>>();
  readonly #situation: Situation;
  readonly #present: NodeInfo[];
  readonly #twins = new Map<Offer, Offer[]>();
  #demands: Demand[];

  constructor(situation: Situation, demands: readonly Demand[], present: readonly NodeInfo[]) {
    this.#situation = situation;
    this.#demands = [...demands];
    this.#present = [...present];
  }

  /** The demands that still have pods without a place. */
  get unplaced(): readonly Demand[] {
    return this.#demands;
  }

  /**
   * Gives pods the nodes that were bought for them, packed as they were then. In any other order some would be left
   * over, and buy again. Higher priorities still come first.
   */
  *claim(earmarks: readonly Earmark[]): Sliced<void> {
    if (earmarks.length === 0) return;
    const { state } = this.#situation;
    const anywhere = new FirstFit(state, this.#present);
    for (const tier of groupBy(this.#demands, ({ sample }) => sample.priority).values()) {
      for (const { offer, nodes, workloads } of earmarks) {
        const own = tier.filter(({ sample, pods }) => pods.length > 0 && workloads.has(workloadKey(sample)));
        yield* this.#place(yield* packingOrder(own, { lead: offer, gambles: false }), new FirstFit(state, nodes));
      }
      yield* this.#place(tier, anywhere);
    }
  }

  /** Places what fits without buying. One pod's place can open a node to another, so it repeats until none does. */
  *settle(): Sliced<void> {
    const fit = new FirstFit(this.#situation.state, this.#present);
    let candidates = this.#demands;
    for (let placed = -1; placed < this.homes.size && candidates.length > 0; ) {
      placed = this.homes.size;
      yield* this.#place(candidates, fit);
      this.#demands = this.#demands.filter(({ pods }) => pods.length > 0);
      candidates = this.#demands.filter(({ relational }) => relational);
    }
  }

  /** Buys from the best group for what is left, again and again. A gamble is the last resort. */
  *buy(offers: readonly Offer[], cart: Cart): Sliced<void> {
    const mixed = offers.filter(({ templates }) => templates.some(({ variants }) => variants.length > 0));
    while (this.#demands.length > 0) {
      const pool = (yield* this.#best(offers, cart, false)) ?? (yield* this.#best(mixed, cart, true));
      if (pool === undefined && this.#giveUpZones(offers, cart)) continue;
      if (pool === undefined) return;
      const { nodes, placed } = yield* this.#pack(pool, cart);
      for (const [demand, homes] of placed) this.#assign(demand, homes);
      this.bought.push(...nodes);
      this.#present.push(...nodes.map(({ info }) => info));
      yield* this.settle();
    }
  }

  /** A node that its load balancer cannot reach yet is still better for a pod than none. False when none is left to. */
  #giveUpZones(offers: readonly Offer[], cart: Cart): boolean {
    const mayYetBuy = (demand: Demand): boolean =>
      offers.some((offer) => offer.answers(demand, cart, false).some(({ answer }) => answer.kind === "later"));
    const stuck = this.#demands.filter((demand) => demand.served !== undefined && !mayYetBuy(demand));
    for (const demand of stuck) demand.served = undefined;
    return stuck.length > 0;
  }

  *#place(demands: readonly Demand[], fit: FirstFit): Sliced<void> {
    for (const demand of demands) this.#assign(demand, yield* placeAll(demand, (pod) => fit.place(pod)));
  }

  #assign(demand: Demand, homes: readonly NodeInfo[]): void {
    for (const [index, pod] of demand.pods.splice(0, homes.length).entries()) {
      const home = homes[index];
      if (home) this.homes.set(pod, home);
    }
  }

  #pack(pool: Pool, cart: Cart, demands = this.#demands): Sliced<Packing> {
    return pack(this.#situation, pool, cart, { demands, present: this.#present });
  }

  *#best(offers: readonly Offer[], cart: Cart, gambles: boolean): Sliced<Pool | undefined> {
    const { state, policy, priorities, random } = this.#situation;
    const sellers = offers.filter((offer) => offer.templates.length > 0 && offer.obstacle() === undefined);
    const needsTwins = policy.balances || this.#demands.some(({ topologyKeys }) => topologyKeys.length > 0);
    const pools = sellers.map((lead) => ({
      lead,
      twins: needsTwins && !gambles ? this.#twinsOf(lead, sellers) : [],
      gambles,
    }));
    const tried = (yield* differOnlyInTies(pools, this.#demands, policy.balances))
      ? this.#demands.map((demand) => ({ ...demand, pods: demand.pods.slice(0, podsToBreakTies) }))
      : this.#demands;
    const options: (Option & { pool: Pool })[] = [];
    for (const pool of pools) {
      const { lead } = pool;
      state.fork();
      const trial = cart.copy();
      const packing = yield* this.#pack(pool, trial, tried);
      const pads = lead.surplus(trial) > lead.surplus(cart);
      if (packing.nodes.length > 0) options.push({ ...rate(lead, packing), pads, pool });
      state.revert();
      yield;
    }
    const best = choose(options, { expanders: policy.expanders, priorities, random })?.pool;
    if (best && policy.balances) for (const { pool } of options) this.#noteUnlike(best.lead, pool.lead);
    return best;
  }

  #difference(a: Offer, b: Offer): string | undefined {
    const [ours, theirs] = [a.templates[0], b.templates[0]];
    return ours && theirs && dissimilarity(ours, theirs, this.#situation.policy.similarity);
  }

  #twinsOf(lead: Offer, sellers: readonly Offer[]): Offer[] {
    const tier = ({ group }: Offer): number => this.#situation.priorities?.tierOf(group.name) ?? -Number.MAX_VALUE;
    const twins =
      this.#twins.get(lead) ??
      sellers.filter((other) => other !== lead && !this.#difference(lead, other)).sort((a, b) => tier(b) - tier(a));
    this.#twins.set(lead, twins);
    return twins;
  }

  #noteUnlike(lead: Offer, other: Offer): void {
    const difference = lead === other ? undefined : this.#difference(lead, other);
    const known = this.unlike.get(lead.group.name) ?? new Map<string, string>();
    if (difference) this.unlike.set(lead.group.name, known.set(other.group.name, difference));
  }
}

function rate({ group, backoffs }: Offer, { nodes, placed }: Packing): Omit<Option, "pads"> {
  const unused = (resource: string): number => {
    const capacity = nodes.reduce((sum, node) => sum + (node.capacity[resource] ?? 0), 0);
    return capacity > 0 ? 1 - nodes.reduce((sum, { info }) => sum + info.requested(resource), 0) / capacity : 0;
  };
  let [pods, waitingSince] = [0, Number.POSITIVE_INFINITY];
  for (const [{ sample }, homes] of placed) {
    pods += homes.length;
    waitingSince = Math.min(waitingSince, sample.createdAt);
  }
  const failures = backoffs.filter(({ zone }) => zone === undefined || nodes.some((node) => node.zone === zone));
  return {
    group: group.name,
    pods,
    nodes: nodes.length,
    waste: unused("cpu") + unused("memory"),
    hasFailed: failures.some(({ at }) => at >= waitingSince),
  };
}
