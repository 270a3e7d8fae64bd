// Disruption budgets as they are written, in `--disruption-budget` and in a group's tag.

import { nearestWord, quote } from "../../../common/text.ts";
import { choice, duration, InvalidValue, type Parser, unwrap } from "../../../settings/parsers.ts";
import { moveReasons, type RemovalReason, removalReasons } from "./removal-reason.ts";
import { covers, readWindow, type Window } from "./window.ts";

export interface Rate {
  readonly of: "nodes" | "evictions";
  readonly most: number;
  readonly periodMs: number;
}

export interface Budget {
  /** How a verdict names it. */
  readonly name: string;
  readonly atOnce?: { readonly most: number; readonly isPercentage: boolean };
  readonly rates: readonly Rate[];
  readonly reasons: readonly RemovalReason[];
  /** When it applies. Always, without one. */
  readonly window?: Window;
}

/** Plain scale-down is left to `--max-scale-down-parallelism`. */
const defaultBudget: Budget = {
  name: "the default disruption budget of 10%",
  atOnce: { most: 10, isPercentage: true },
  rates: [],
  reasons: moveReasons,
};

export const unreadableBudget: Budget = {
  name: "its group's tag ballast/disruption-budget, which cannot be read,",
  atOnce: { most: 0, isPercentage: false },
  rates: [],
  reasons: removalReasons,
};

/** The default stands wherever no other budget limits the nodes at once. */
export function activeBudgets(budgets: readonly Budget[], reason: RemovalReason, now: number): Budget[] {
  const active = budgets.filter(({ reasons, window }) => reasons.includes(reason) && (!window || covers(window, now)));
  const needsDefault = defaultBudget.reasons.includes(reason) && !active.some(({ atOnce }) => atOnce);
  return needsDefault ? [...active, defaultBudget] : active;
}

const keys = ["nodes", "evictions", "reasons", "during"];
const form = "Write it as in nodes=10%,evictions=200/h,reasons=cheaper+age,during=Mon-Fri 08:00-19:00 Europe/Berlin.";
const longestText = 1000;
const longestPeriodMs = 7 * 86_400_000;
const unitsMs: readonly (readonly [RegExp, number])[] = [
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, longestPeriodMs],
];

function readPeriod(text: string): number {
  const [, count = "1", unit = ""] = /^(\d+)? ?([a-z]+)$/.exec(text) ?? [];
  const unitMs = unitsMs.find(([pattern]) => pattern.test(unit))?.[1];
  const periodMs = unitMs === undefined ? /^\d/.test(text) && duration.parse(text) : Number(count) * unitMs;
  if (periodMs && periodMs >= 1000 && periodMs <= longestPeriodMs) return periodMs;
  throw new InvalidValue(
    `${quote(text)} is not a period from a second to a week`,
    "Write it as in 200/h, 20/10m or 5/d.",
  );
}

function readLimit(of: Rate["of"], text: string): Pick<Budget, "atOnce" | "rates"> {
  const [, amount, percent, period] =
    /^(\d{1,9}(?:\.\d+)?) ?(?:(%|percent)|(?:\/|per ) ?(.+))?$/.exec(text.toLowerCase()) ?? [];
  const most = Number(amount);
  if (of === "nodes" && percent && most <= 100) return { atOnce: { most, isPercentage: true }, rates: [] };
  if (Number.isInteger(most) && !percent) {
    if (period !== undefined) return { rates: [{ of, most, periodMs: readPeriod(period) }] };
    if (of === "nodes") return { atOnce: { most, isPercentage: false }, rates: [] };
    if (most === 0) return { rates: [{ of, most, periodMs: 3_600_000 }] };
  }
  throw of === "nodes"
    ? new InvalidValue(
        `${quote(text)} is not a number of nodes`,
        "Write a count, a percentage or a rate: 3, 10% or 5/h.",
      )
    : new InvalidValue(`${quote(text)} is not a rate of evictions`, "Write a count and its period, as in 200/h.");
}

/** Only a key ends a value, so days and reasons may be listed with commas. EKS allows none in a tag. */
function readPairs(text: string): [string, string][] {
  const [before = "", ...parts] = (/^\d[^=,]*(,|$)/.test(text) ? `nodes=${text}` : text).split(/([a-z][\w-]*) ?=/i);
  if (parts.length === 0 || /[^ ,]/.test(before)) throw new InvalidValue(`${quote(text)} is not a budget`, form);
  return parts.flatMap((typed, index): [string, string][] => {
    if (index % 2 === 1) return [];
    const key = keys.find((known) => [typed, `${typed}s`].some((word) => word.toLowerCase() === known));
    const value = unwrap((parts[index + 1] ?? "").replace(/[ ,]+$/, ""));
    if (key !== undefined && value !== "") return [[key, value]];
    if (key !== undefined) throw new InvalidValue(`${key}= has no value`, form);
    const nearest = nearestWord(typed, keys);
    throw new InvalidValue(`${quote(typed)} is not part of a budget`, nearest ? `Did you mean ${nearest}?` : form);
  });
}

function readBudget(text: string, source: string): Budget {
  const pairs = readPairs(text);
  const valuesOf = (wanted: string): string[] => pairs.flatMap(([key, value]) => (key === wanted ? [value] : []));
  const limits = (["nodes", "evictions"] as const).flatMap((of) => valuesOf(of).map((value) => readLimit(of, value)));
  if (limits.length === 0)
    throw new InvalidValue(`${quote(text)} limits nothing`, "Add nodes= or evictions=, as in nodes=0.");
  const counts = limits.flatMap(({ atOnce }) => atOnce ?? []);
  if (counts.length > 1 || valuesOf("reasons").length > 1 || valuesOf("during").length > 1) {
    throw new InvalidValue(`${quote(text)} repeats a key`, "Put a semicolon between two budgets.");
  }
  const [[reasons], [during]] = [valuesOf("reasons"), valuesOf("during")];
  const reason = choice(...removalReasons);
  return {
    name: `${source} ${quote(text)}`,
    atOnce: counts[0],
    rates: limits.flatMap(({ rates }) => rates),
    reasons: reasons?.split(/(?:[ ,+|]|\band\b)+/).map((word) => reason.parse(word)) ?? removalReasons,
    window: during === undefined ? undefined : readWindow(during),
  };
}

/** One budget, or several with semicolons or line ends between them. @param source what verdicts call their origin */
export function budgetsOf(source: string): Parser<readonly Budget[]> {
  return {
    type: "budget",
    parse(raw) {
      if (raw.length > longestText) throw new InvalidValue(`It is over ${longestText} characters long`, "Shorten it.");
      const texts = unwrap(raw)
        .replace(/[\p{Pd}\u2212]/gu, "-")
        .replace(/,\s*\n/g, ",")
        .split(/[;\n]/)
        .map((text) => unwrap(text.replace(/\s+/g, " ")))
        .filter(Boolean);
      return texts.map((text) => readBudget(text, source));
    },
  };
}
