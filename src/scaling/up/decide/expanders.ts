import type { Sliced } from "../../../common/slices.ts";
import type { ExpanderName } from "./options.ts";
import type { Priorities } from "./priorities.ts";

/** What came of packing the pending pods into one group, or into the mix of them that the price expander found. */
export interface ExpansionOption {
  /** The first of a mix. */
  readonly group: string;
  readonly pods: number;
  readonly nodes: number;
  /** The unused share of the CPU added, plus that of the memory. */
  readonly waste: number;
  /** The group has failed while these pods waited. */
  readonly hasFailed: boolean;
  /** It takes surplus nodes to reach the pods' zones. */
  readonly addsSurplus: boolean;
  /** What its nodes are ranked by, once the price expander has priced them. */
  readonly cost?: number;
}

interface ExpanderConfig {
  readonly expanders: readonly ExpanderName[];
  readonly priorities: Priorities | undefined;
  /** From 0 up to 1. */
  readonly random: () => number;
}

type Score = (option: ExpansionOption, config: ExpanderConfig) => number;

const scores: Record<ExpanderName, Score> = {
  "least-waste": ({ waste }) => -waste,
  "most-pods": ({ pods }) => pods,
  "least-nodes": ({ nodes }) => -nodes,
  random: (_, { random }) => random(),
  priority: ({ group }, { priorities }) => priorities?.tierOf(group) ?? Number.NEGATIVE_INFINITY,
  // Rounded, so that equal prices tie in whatever order they were added up.
  price: ({ cost = Number.POSITIVE_INFINITY }) => -Math.round(cost * 1e7),
};

// Without this, favoured groups that lack capacity take turns as their back-offs end, and the rest are never reached.
const untriedFirst: Score = ({ hasFailed }) => (hasFailed ? 0 : 1);

const directFirst: Score = ({ addsSurplus }) => (addsSurplus ? 0 : 1);

function narrow<T extends ExpansionOption>(options: readonly T[], by: readonly Score[], config: ExpanderConfig): T[] {
  let best = [...options];
  for (const score of by) {
    const rated = best.map((option) => score(option, config));
    const top = Math.max(...rated);
    best = best.filter((_, index) => rated[index] === top);
  }
  return best;
}

/**
 * Each expander keeps the options that it rates highest, and ties are broken at random.
 * @param price gives the options that reach the price expander their costs, and may add one
 */
export function* choose<T extends ExpansionOption>(
  options: readonly T[],
  config: ExpanderConfig,
  price: (finalists: readonly T[]) => Sliced<T[]>,
): Sliced<T | undefined> {
  let best = narrow(options, [untriedFirst, directFirst], config);
  for (const name of config.expanders)
    best = narrow(name === "price" ? yield* price(best) : best, [scores[name]], config);
  // At one price, fewer nodes spend less on DaemonSets and leave their spare room in larger pieces.
  if (config.expanders.includes("price")) best = narrow(best, [scores["least-nodes"]], config);
  return narrow(best, [scores.random], config)[0];
}
