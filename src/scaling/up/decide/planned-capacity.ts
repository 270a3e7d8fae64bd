import type { Resources } from "../../fit/index.ts";
import { noTotals, plus } from "./available-nodes.ts";
import type { ResourceTotals, ScaleUpOptions } from "./options.ts";
import type { Charges } from "./quotas.ts";
import type { SkipReason } from "./skip-reason.ts";
import { type Counts, type LaunchRange, sum } from "./zones.ts";

/** What a plan takes from one group. */
export interface GroupIncrease {
  /** The nodes that must be in their zones. */
  readonly pinned: Counts;
  /** The nodes that AWS may put anywhere, by the zone expected. */
  readonly free: Counts;
  readonly range: LaunchRange;
  /** Each pinned node would have done in any zone where a plain increase could land. */
  readonly plain: boolean;
  readonly gamble: boolean;
  /** What it counts for under the CapacityQuotas. */
  readonly charges: Charges;
}

/** The launches beyond those that pods need, in the worst case. */
export const surplusOf = ({ pinned, free, range }: GroupIncrease): number => range.most - sum(pinned) - sum(free);

/** What a plan takes from all groups, within the cluster's limits. */
export class PlannedCapacity {
  readonly increases: Map<string, GroupIncrease>;
  /** What it counts for under the CapacityQuotas. */
  charged: Charges;
  #added: ResourceTotals;
  readonly present: ResourceTotals;
  readonly #policy: ScaleUpOptions;

  constructor(present: ResourceTotals, policy: ScaleUpOptions, from?: PlannedCapacity) {
    this.present = present;
    this.#policy = policy;
    this.increases = new Map(from?.increases);
    this.charged = from?.charged ?? [];
    this.#added = from ? from.#added : noTotals;
  }

  copy(): PlannedCapacity {
    return new PlannedCapacity(this.present, this.#policy, this);
  }

  /** Why the cluster has no room for so many more nodes. */
  skip(capacity: Resources, nodes: number): SkipReason | undefined {
    const { ceiling, maxNodesPerPlan } = this.#policy;
    const added = plus(this.#added, capacity, nodes);
    const exceeds = (measure: keyof ResourceTotals): boolean =>
      this.present[measure] + added[measure] > ceiling[measure];
    if (exceeds("nodes")) return { kind: "clusterLimit", flag: "max-nodes-total" };
    if (exceeds("millicores")) return { kind: "clusterLimit", flag: "cores-total" };
    if (exceeds("memoryBytes")) return { kind: "clusterLimit", flag: "memory-total" };
    return added.nodes > maxNodesPerPlan && this.#added.nodes > 0 ? { kind: "later" } : undefined;
  }

  put(group: string, increase: GroupIncrease, capacity: Resources): void {
    const before = this.increases.get(group);
    const charges = increase.charges.map((charge, index) => charge - (before?.charges[index] ?? 0));
    this.reserve(capacity, increase.range.most - (before?.range.most ?? 0), charges);
    this.increases.set(group, increase);
  }

  reserve(capacity: Resources, nodes: number, charges: Charges): void {
    this.charged = charges.map((charge, index) => charge + (this.charged[index] ?? 0));
    this.#added = plus(this.#added, capacity, nodes);
  }
}
