import { labelValue } from "../../../api/selector.ts";
import { nearestWord } from "../../../common/text.ts";
import {
  boolean,
  choice,
  decimal,
  duration,
  InvalidValue,
  type Parser,
  refine,
  word,
} from "../../../settings/parsers.ts";
import type { DrainOptions } from "../../drain/decide/options.ts";
import type { Labels } from "../../fit/index.ts";
import { type Budget, budgetsOf, unreadableBudget } from "./budget.ts";

export const consolidationLevel = choice("off", "gentle", "balanced", "eager");
export type ConsolidationLevel = ReturnType<typeof consolidationLevel.parse>;

/** A duration, which may also be in days. 0 is no limit, and so is Karpenter's `Never`. */
export const nodeAge: Parser<number> = {
  type: "duration",
  parse(raw) {
    const value = word(raw).toLowerCase();
    if (value === "never" || value === "off") return 0;
    const [, days, rest] = /^(\d{1,5}(?:\.\d{1,6})?) ?d(?:ays?)? ?(\d.*)?$/.exec(value) ?? [];
    return duration.parse(days === undefined ? raw : `${(Number(days) * 24).toFixed(6)}h${rest ?? ""}`);
  },
};

/** What a group's tags can override. */
export interface GroupScaleDownOptions {
  readonly threshold: number;
  readonly gpuThreshold: number;
  readonly unneededMs: number;
  readonly unreadyMs: number;
  readonly ignoresDaemonSets: boolean;
  readonly consolidate: ConsolidationLevel;
  readonly surges: boolean;
  /** 0 when nodes are never too old. */
  readonly maxAgeMs: number;
  readonly replacesOutdated: boolean;
  /** The groups that have the very same list share its budgets. */
  readonly budgets: readonly Budget[];
}

/** The scale-down flags, read. Their table says what each means. */
export interface ScaleDownOptions extends DrainOptions {
  readonly enabled: boolean;
  readonly removesUnready: boolean;
  readonly groupDefaults: GroupScaleDownOptions;
  readonly ignoresMirrorPods: boolean;
  readonly systemPodsBlockMs: number;
  readonly localStorageBlocks: boolean;
  readonly customControllersBlock: boolean;
  readonly minReplicas: number;
  readonly afterAddMs: number;
  readonly afterDeleteMs: number;
  readonly afterFailureMs: number;
  readonly delaysAreLocal: boolean;
  readonly candidateTtlMs: number;
  readonly simulationMs: number;
  readonly mostRemovals: number;
  readonly softTaintsPerIteration: number;
  readonly deletionDelayMs: number;
}

interface BadOption {
  readonly tag: string;
  readonly error: InvalidValue;
  /** What holds instead, where that is not the flag. */
  readonly effect?: string;
}

const optionPrefix = "k8s.io/cluster-autoscaler/node-template/autoscaling-options/";

const budgetTag = "ballast/disruption-budget";
const tagBudgets = refine(budgetsOf("its group's disruption budget"), "budget", (budgets) => {
  if (budgets.length === 0)
    throw new InvalidValue("It is empty", "Write a budget such as nodes=10%, or remove the tag.");
  return budgets;
});

function misspelt(tags: Labels, known: readonly string[]): BadOption[] {
  const nameOf = (tag: string): string => tag.trim().slice("ballast/".length);
  const isOwn = (tag: string): boolean => /^\s*ballast\//i.test(tag);
  return Object.keys(tags).flatMap((tag) => {
    const nearest = isOwn(tag) && !known.includes(tag) && nearestWord(nameOf(tag), known.filter(isOwn).map(nameOf));
    return nearest
      ? [{ tag, error: new InvalidValue("Ballast has no such tag", `Did you mean ballast/${nearest}?`) }]
      : [];
  });
}

/** A tag that cannot be read leaves the flag's value in force, unless its row names a more cautious one. */
export function optionsOfGroup(
  group: { readonly tags: Labels },
  defaults: GroupScaleDownOptions,
): GroupScaleDownOptions & { bad: BadOption[] } {
  const bad: BadOption[] = [];
  const known: string[] = [];
  function read<T>(tag: string, parser: Parser<T>, fallback: T, ifUnreadable: T): T {
    known.push(tag);
    const text = labelValue(group.tags, tag);
    try {
      return text === undefined ? fallback : parser.parse(text);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      bad.push({ tag, error, effect: tag === budgetTag ? "allows no removal" : undefined });
      return ifUnreadable;
    }
  }
  const option = <T>(name: string, parser: Parser<T>, fallback: T): T =>
    read(optionPrefix + name, parser, fallback, fallback);
  /** One of Ballast's own flags, whose tag is `ballast/NAME`. */
  const own = <T>(name: string, parser: Parser<T>, fallback: T, ifUnreadable: T = fallback): T =>
    read(`ballast/${name}`, parser, fallback, ifUnreadable);
  return {
    threshold: option("scaledownutilizationthreshold", decimal(0, 1), defaults.threshold),
    gpuThreshold: option("scaledowngpuutilizationthreshold", decimal(0, 1), defaults.gpuThreshold),
    unneededMs: option("scaledownunneededtime", duration, defaults.unneededMs),
    unreadyMs: option("scaledownunreadytime", duration, defaults.unreadyMs),
    ignoresDaemonSets: option("ignoredaemonsetsutilization", boolean, defaults.ignoresDaemonSets),
    consolidate: own("consolidate", consolidationLevel, defaults.consolidate),
    surges: own("surge-lone-replicas", boolean, defaults.surges),
    maxAgeMs: own("max-node-age", nodeAge, defaults.maxAgeMs),
    replacesOutdated: own("replace-outdated", boolean, defaults.replacesOutdated),
    budgets: own("disruption-budget", tagBudgets, defaults.budgets, [unreadableBudget]),
    bad: [...bad, ...misspelt(group.tags, known)],
  };
}
