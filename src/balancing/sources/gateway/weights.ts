import { groupBy } from "../../../common/collections.ts";
import type { ForwardAction } from "../../model/routing.ts";
import { unsupported } from "./fault.ts";

export interface Weighted {
  readonly group: string;
  readonly weight: number;
}

const heaviest = 999;
const mostGroups = 5;

const divisorOf = (a: number, b: number): number => (b === 0 ? a : divisorOf(b, a % b));

/** Exactly in proportion where that fits. No weight above zero becomes zero. */
function withinRange(groups: readonly Weighted[]): readonly Weighted[] {
  const weights = groups.map(({ weight }) => weight);
  const highest = Math.max(...weights);
  if (highest <= heaviest) return groups;
  const unit = Math.max(weights.reduce(divisorOf), highest / heaviest);
  return groups.map(({ group, weight }) => ({ group, weight: weight && Math.max(1, Math.round(weight / unit)) }));
}

/**
 * Undefined when no group is to get any traffic.
 * @throws ConditionError
 */
export function weightedGroups(backends: readonly Weighted[], place: string): ForwardAction["groups"] | undefined {
  const groups = [...groupBy(backends, ({ group }) => group)].map(([group, alike]) => ({
    group,
    weight: alike.reduce((sum, { weight }) => sum + weight, 0),
  }));
  if (groups.every(({ weight }) => weight === 0)) return undefined;
  if (groups.length === 1) return groups.map(({ group }) => ({ group }));
  if (groups.length <= mostGroups) return withinRange(groups);
  throw unsupported(
    place,
    `forwards to ${groups.length} backends, and AWS allows ${mostGroups}`,
    "Name fewer, or one Service that selects the pods of several.",
  );
}
