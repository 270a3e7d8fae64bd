import type { Gauge, Registry } from "prom-client";
import { sharedGauge } from "../../common/metrics.ts";
import { type CostInput, costOf } from "./decide/cost.ts";

const gauges = {
  ballast_cost_group_per_hour: [
    "What a group's instances cost, before commitments.",
    ["node_group", "market", "currency"],
  ],
  ballast_cost_bill_per_hour: ["What all groups cost, with commitments.", ["currency"]],
  ballast_cost_bound_per_hour: ["The least that fractions of instances for the running pods would cost.", ["currency"]],
  ballast_cost_unpriced_nodes: ["Instances that have no price, and are left out of the costs.", ["node_group"]],
  ballast_prices_timestamp_seconds: ["When each source of prices in use was changed or read.", ["source"]],
} satisfies Record<string, [string, string[]]>;

export class CostMetrics {
  readonly #registry: Registry;

  constructor(registry: Registry) {
    this.#registry = registry;
    this.clear();
  }

  clear(): void {
    for (const [name, [help, labels]] of Object.entries(gauges)) {
      sharedGauge(this.#registry, name, help, labels).reset();
    }
  }

  show(input: CostInput): void {
    const { currency, sources, isEstimate } = input.prices;
    this.clear();
    // An estimate is not money.
    if (isEstimate) {
      for (const { name, instances } of input.groups)
        this.#gauge("ballast_cost_unpriced_nodes").set({ node_group: name }, instances.length);
      return;
    }
    const { groups, bill, bound } = costOf(input);
    for (const { group: node_group, hourly, unpriced } of groups) {
      this.#gauge("ballast_cost_unpriced_nodes").set({ node_group }, unpriced);
      for (const [market, sum] of hourly)
        this.#gauge("ballast_cost_group_per_hour").set({ node_group, market, currency }, sum);
    }
    this.#gauge("ballast_cost_bill_per_hour").set({ currency }, bill.hourly);
    if (bound !== undefined) this.#gauge("ballast_cost_bound_per_hour").set({ currency }, bound);
    for (const { kind: source, at } of sources) {
      if (at !== undefined) this.#gauge("ballast_prices_timestamp_seconds").set({ source }, at / 1000);
    }
  }

  #gauge(name: keyof typeof gauges): Gauge {
    const [help, labels] = gauges[name];
    return sharedGauge(this.#registry, name, help, labels);
  }
}
