import type { ExpanderName } from "./options.ts";
import type { Priorities } from "./priorities.ts";

/** What came of packing the pending pods into one group. */
export interface ExpansionOption {
  readonly group: string;
  readonly pods: number;
  readonly nodes: number;
  /** The unused share of the CPU added, plus that of the memory. */
  readonly waste: number;
  /** The group has failed while these pods waited. */
  readonly hasFailed: boolean;
  /** It takes surplus nodes to reach the pods' zones. */
  readonly addsSurplus: boolean;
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
};

// Without this, favoured groups that lack capacity take turns as their back-offs end, and the rest are never reached.
const untriedFirst: Score = ({ hasFailed }) => (hasFailed ? 0 : 1);

const directFirst: Score = ({ addsSurplus }) => (addsSurplus ? 0 : 1);

/** Each expander keeps the options that it rates highest, and ties are broken at random. */
export function choose<T extends ExpansionOption>(options: readonly T[], config: ExpanderConfig): T | undefined {
  let best = options;
  for (const score of [untriedFirst, directFirst, ...config.expanders.map((name) => scores[name]), scores.random]) {
    const rated = best.map((option) => score(option, config));
    const top = Math.max(...rated);
    best = best.filter((_, index) => rated[index] === top);
  }
  return best[0];
}
