import type { Resources } from "../../fit/index.ts";
import { noTotals, plus } from "./available-nodes.ts";
import type { Policy, Totals } from "./options.ts";
import type { Refusal } from "./skip-reason.ts";
import { type Counts, type Quote, sum } from "./zones.ts";

/** What a plan takes from one group. */
export interface Basket {
  /** The nodes that must be in their zones. */
  readonly pinned: Counts;
  /** The nodes that AWS may put anywhere, by the zone expected. */
  readonly free: Counts;
  readonly quote: Quote;
  /** Each pinned node would have done in any zone where a plain increase could land. */
  readonly plain: boolean;
  readonly gamble: boolean;
}

/** The launches beyond those that pods need, should the worst come to pass. */
export const surplusOf = ({ pinned, free, quote }: Basket): number => quote.most - sum(pinned) - sum(free);

/** What a plan takes from all groups, within the cluster's limits. */
export class Cart {
  readonly baskets: Map<string, Basket>;
  #bought: Totals;
  readonly #present: Totals;
  readonly #policy: Policy;

  constructor(present: Totals, policy: Policy, from?: Cart) {
    this.#present = present;
    this.#policy = policy;
    this.baskets = new Map(from?.baskets);
    this.#bought = from ? from.#bought : noTotals;
  }

  copy(): Cart {
    return new Cart(this.#present, this.#policy, this);
  }

  /** Why the cluster has no room for so many more nodes. */
  refusal(capacity: Resources, nodes: number): Refusal | undefined {
    const { ceiling, maxNodesPerPlan } = this.#policy;
    const bought = plus(this.#bought, capacity, nodes);
    const exceeds = (measure: keyof Totals): boolean => this.#present[measure] + bought[measure] > ceiling[measure];
    if (exceeds("nodes")) return { kind: "clusterLimit", flag: "max-nodes-total" };
    if (exceeds("millicores")) return { kind: "clusterLimit", flag: "cores-total" };
    if (exceeds("memoryBytes")) return { kind: "clusterLimit", flag: "memory-total" };
    return bought.nodes > maxNodesPerPlan && this.#bought.nodes > 0 ? { kind: "later" } : undefined;
  }

  put(group: string, basket: Basket, capacity: Resources): void {
    this.reserve(capacity, basket.quote.most - (this.baskets.get(group)?.quote.most ?? 0));
    this.baskets.set(group, basket);
  }

  reserve(capacity: Resources, nodes: number): void {
    this.#bought = plus(this.#bought, capacity, nodes);
  }
}
