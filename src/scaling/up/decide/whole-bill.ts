import type { Node } from "../../fit/objects.ts";
import type { NodeGroup } from "../../groups/decide/group.ts";
import type { Prices, Purchase } from "../../prices/decide/prices.ts";
import { purchasesOf } from "../../prices/decide/purchases.ts";

/** What the groups' instances cost together. With commitments, the price of one depends on all the others. */
export class WholeBill {
  readonly prices: Prices;
  /** Equal instances are one entry. Empty without commitments. */
  readonly #running = new Map<string, Purchase>();
  #isSumSpent: boolean | undefined;

  private constructor(prices: Prices) {
    this.prices = prices;
  }

  static of(prices: Prices, groups: readonly NodeGroup[] = [], nodes: Iterable<Node> = []): WholeBill {
    const bill = new WholeBill(prices);
    return prices.hasCommitments ? bill.after([], [...purchasesOf(prices, groups, nodes).values()]) : bill;
  }

  after(removed: readonly Purchase[], added: readonly Purchase[]): WholeBill {
    if (!this.prices.hasCommitments) return this;
    const next = new WholeBill(this.prices);
    for (const purchase of [...this.#running.values(), ...added]) next.#count(purchase, 1);
    for (const purchase of removed) next.#count(purchase, -1);
    return next;
  }

  /** Nothing says how much of the committed sum an unpriced instance takes, so it counts as taking all. */
  get isSumSpent(): boolean {
    this.#isSumSpent ??=
      this.prices.bill([...this.#running.values()].filter(({ market }) => market !== "spot")).unpriced > 0;
    return this.#isSumSpent;
  }

  /** By how much the hourly bill rises. */
  change(removed: readonly Purchase[], added: readonly Purchase[]): number {
    const { prices } = this;
    if (!prices.hasCommitments) return prices.bill(added).hourly - prices.bill(removed).hourly;
    const hourlyOf = (bill: WholeBill): number => prices.bill(bill.#running.values(), this.isSumSpent).hourly;
    return hourlyOf(this.after(removed, added)) - hourlyOf(this);
  }

  #count(purchase: Purchase, sign: 1 | -1): void {
    // One of an unknown market may be using a commitment, which then is not free for others.
    const { market = "on-demand" } = purchase;
    const key = `${purchase.type.name} ${market} ${purchase.zone}`;
    const count = (this.#running.get(key)?.count ?? 0) + sign * (purchase.count ?? 1);
    if (count > 0) this.#running.set(key, { ...purchase, market, count });
    else this.#running.delete(key);
  }
}
