// Fewer listener rules for the same routing, for a Gateway that is short of them.

import { digestOf } from "../../../common/digest.ts";
import { mayOverlap } from "../../model/overlap.ts";
import type { Condition } from "../../model/routing.ts";
import { fitsLimits } from "./matches.ts";
import type { RankedRule } from "./rules.ts";

type Field = "host-header" | "path-pattern";

/** Equal for the rules that differ at most in their values of `field`. */
function shapeOf({ rule, ruleIndex }: RankedRule, field: Field): string {
  const conditions = rule.conditions.map((one) => (one.field === field ? { ...one, values: [] } : one));
  return digestOf({ ...rule, conditions, ruleIndex });
}

function joined(earlier: RankedRule, later: RankedRule, field: Field): RankedRule {
  const more = later.rule.conditions.flatMap((one) => (one.field === field ? one.values : []));
  const conditions = earlier.rule.conditions.map(
    (one): Condition => (one.field === field ? { ...one, values: [...new Set([...one.values, ...more])] } : one),
  );
  return { ...earlier, rule: { ...earlier.rule, conditions } };
}

/** A rule joins an earlier one only if none between the two could take any of its requests. */
function packBy(field: Field, rules: readonly RankedRule[]): RankedRule[] {
  const packed: RankedRule[] = [];
  const lastOfShape = new Map<string, number>();
  for (const later of rules) {
    const shape = shapeOf(later, field);
    const index = lastOfShape.get(shape) ?? packed.length;
    const [earlier, ...between] = packed.slice(index);
    const isFree = between.every(({ rule }) => !mayOverlap(rule.conditions, later.rule.conditions));
    const both = earlier && isFree ? joined(earlier, later, field) : undefined;
    if (both && fitsLimits(both.rule.conditions)) packed[index] = both;
    else lastOfShape.set(shape, packed.push(later) - 1);
  }
  return packed;
}

/** Puts the hosts, and then the paths, of one rule of a route into as few listener rules as their order allows. */
export const packed = (rules: readonly RankedRule[]): RankedRule[] =>
  packBy("path-pattern", packBy("host-header", rules));
