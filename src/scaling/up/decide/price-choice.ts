import { Counter } from "../../../common/counter.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import { describeMoney } from "../../prices/decide/money.ts";
import type { Prices } from "../../prices/decide/prices.ts";

export interface PricedSet {
  /** How many nodes each group adds. */
  readonly nodes: readonly { readonly group: string; readonly count: number }[];
  /** By how much they raise the hourly bill. */
  readonly hourly: number;
}

/** What the price expander chose for some pods. */
export interface PriceChoice extends PricedSet, Pick<Prices, "currency" | "isEstimate"> {
  /** The cheapest other group that would have taken the same pods alone. */
  readonly runnerUp: PricedSet | undefined;
  /** Smaller nodes would have cost less for these pods alone. */
  readonly passesOverSmall: boolean;
}

export function countByGroup(nodes: readonly { readonly group: string }[]): PricedSet["nodes"] {
  const counts = new Counter<string>();
  for (const { group } of nodes) counts.add(group);
  return [...counts].map(([group, count]) => ({ group, count }));
}

/** As in `2 nodes of small and 1 node of large`. */
export const describeNodes = (nodes: PricedSet["nodes"]): string =>
  listInWords(nodes.map(({ group, count }) => `${countOf(count, "node")} of ${group}`));

/** As sentences. */
export function describeChoice(choice: PriceChoice): string {
  const describe = ({ nodes, hourly }: PricedSet): string =>
    `${describeNodes(nodes)}, at ${describeMoney(choice, hourly)} an hour`;
  const runnerUp = choice.runnerUp ? `Runner-up: ${describe(choice.runnerUp)}.` : "There is no runner-up.";
  const among = choice.passesOverSmall ? " of the sizes that pay in a cluster this large" : "";
  return `Cheapest${among}: ${describe(choice)}. ${runnerUp}`;
}
