// Which requests two rules both match.
import { sameValue } from "../../common/digest.ts";
import { hostsOf } from "./hosts.ts";
import { notWithin } from "./ranges.ts";
import type { Condition } from "./routing.ts";

/** Errs towards true: it compares only what stands before the first wildcard and after the last. */
function patternsMeet(a: string, b: string): boolean {
  const [partsA, partsB] = [a.split(/[*?]/), b.split(/[*?]/)];
  if (partsA.length === 1 && partsB.length === 1) return a === b;
  const [headA = "", headB = "", tailA = "", tailB = ""] = [partsA[0], partsB[0], partsA.at(-1), partsB.at(-1)];
  const headsAgree = (partsB.length > 1 && headA.startsWith(headB)) || (partsA.length > 1 && headB.startsWith(headA));
  const tailsAgree = (partsB.length > 1 && tailA.endsWith(tailB)) || (partsA.length > 1 && tailB.endsWith(tailA));
  return headsAgree && tailsAgree;
}

function patternsOf(conditions: readonly Condition[], field: "host-header" | "path-pattern"): readonly string[] {
  if (field === "host-header") return hostsOf(conditions)?.map((host) => host.toLowerCase()) ?? ["*"];
  for (const condition of conditions) if (condition.field === field && !condition.regex) return condition.values;
  return ["*"];
}

/** The `seeds`, and every rule that shares requests with them, directly or through others. */
export function overlappingRules<T extends { readonly conditions: readonly Condition[] }>(
  seeds: readonly T[],
  rules: readonly T[],
): Set<T> {
  const found = new Set(seeds);
  for (const rule of found) {
    for (const other of rules) if (!found.has(other) && mayOverlap(rule.conditions, other.conditions)) found.add(other);
  }
  return found;
}

/** False only when no request can match both rules. */
export function mayOverlap(a: readonly Condition[], b: readonly Condition[]): boolean {
  const meetOn = (field: "host-header" | "path-pattern"): boolean =>
    patternsOf(a, field).some((one) => patternsOf(b, field).some((other) => patternsMeet(one, other)));
  return meetOn("host-header") && meetOn("path-pattern");
}

/** Recognises a wildcard at either end, which is how nearly all are used. */
function patternCovers(wide: string, narrow: string): boolean {
  if (wide.endsWith("*") && narrow.startsWith(wide.slice(0, -1))) return true;
  return wide === narrow || (wide.startsWith("*") && narrow.endsWith(wide.slice(1)));
}

export const isHostOrPath = ({ field }: Condition): boolean => field === "host-header" || field === "path-pattern";

const isOpaque = (condition: Condition & { readonly regex: boolean }): boolean =>
  condition.regex && !hostsOf([condition]);

/** Whether every request that meets `conditions` certainly meets `condition`. */
export function isImplied(condition: Condition, conditions: readonly Condition[]): boolean {
  if (condition.field === "source-ip") {
    return conditions.some(
      (other) => other.field === "source-ip" && notWithin(other.values, condition.values).length === 0,
    );
  }
  if ((condition.field !== "host-header" && condition.field !== "path-pattern") || isOpaque(condition))
    return conditions.some((other) => sameValue(condition, other));
  if (condition.field === "path-pattern" && condition.values.includes("/*")) return true;
  const wide = patternsOf([condition], condition.field);
  return patternsOf(conditions, condition.field).every((value) => wide.some((each) => patternCovers(each, value)));
}

/** True only if a rule with the conditions `earlier` certainly takes every request that meets `later`. */
export function shadows(earlier: readonly Condition[], later: readonly Condition[]): boolean {
  return earlier.every((condition) => isImplied(condition, later));
}
