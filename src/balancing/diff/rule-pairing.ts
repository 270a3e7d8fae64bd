import { groupBy } from "../../common/collections.ts";
import { sameValue } from "../../common/digest.ts";
import type { DesiredRule } from "../model/desired.ts";
import type { LiveRule } from "../model/live.ts";
import { mayOverlap } from "../model/overlap.ts";
import { type Action, groupsForwardedTo, matchKey } from "../model/routing.ts";
import { type Resolver, routeNamer, sameActions } from "./actions.ts";
import { describeTransforms } from "./describe.ts";
import type { DiffInput } from "./input.ts";
import type { ListenerPair } from "./pairing.ts";

export interface RulePair {
  readonly desired: DesiredRule;
  readonly priority: number;
  readonly route: string;
  readonly live: LiveRule | undefined;
}

interface RulePairing {
  readonly pairs: readonly RulePair[];
  readonly doomed: readonly LiveRule[];
}

export const byPriority = (rules: readonly LiveRule[]): LiveRule[] =>
  [...rules].sort((a, b) => a.priority - b.priority);

const sameRewrites = (desired: DesiredRule, live: LiveRule): boolean =>
  describeTransforms(desired.transforms) === describeTransforms(live.transforms);

function pairByMatch({ desired, live }: ListenerPair, resolve: Resolver): RulePairing {
  const free = groupBy(live.rules, ({ conditions }) => matchKey(conditions));
  const take = (key: string, suits: (rule: LiveRule) => boolean): LiveRule | undefined => {
    const candidates = free.get(key) ?? [];
    const index = candidates.findIndex(suits);
    return index < 0 ? undefined : candidates.splice(index, 1)[0];
  };
  const identical = desired.rules.map((rule) => {
    const resolved = { ...rule, actions: resolve(rule.actions) };
    const key = matchKey(rule.conditions);
    const twin = take(key, (other) => sameActions(other.actions, resolved.actions) && sameRewrites(rule, other));
    return { resolved, key, twin };
  });
  const routeOf = routeNamer(desired.port);
  const pairs = identical.map(({ resolved, key, twin }, index) => ({
    desired: resolved,
    priority: index + 1,
    route: routeOf(resolved.conditions),
    live: twin ?? take(key, () => true),
  }));
  return { pairs, doomed: [...free.values()].flat() };
}

/** New weights for the same groups must apply at once, whatever else waits. */
function differsInWeightsAtMost(desired: DesiredRule, live: LiveRule): boolean {
  const unweighed = (actions: readonly Action[]): Action[] => actions.filter(({ type }) => type !== "forward");
  return (
    sameActions(unweighed(desired.actions), unweighed(live.actions)) &&
    sameValue(groupsForwardedTo(desired.actions).sort(), groupsForwardedTo(live.actions).sort()) &&
    sameRewrites(desired, live)
  );
}

/**
 * Whether the rule is about to gain or lose requests, so that either its old or its new action would meet the wrong
 * ones.
 */
function tradesRequests({ desired, priority }: RulePair, rule: LiveRule, { pairs, doomed }: RulePairing): boolean {
  const overtakes = ({ live, priority: place }: RulePair): boolean =>
    place < priority !== (live !== undefined && live.priority < rule.priority);
  const others = [
    ...pairs.filter(overtakes).map((other) => other.desired),
    ...doomed.filter((other) => other.priority < rule.priority),
  ];
  return others.some(({ conditions }) => mayOverlap(conditions, desired.conditions));
}

/**
 * Rules pair by the requests that they match, so an untouched rule keeps its ARN wherever it moves.
 * One that changes while it trades requests with others is made anew, so that both happen in one call.
 */
export function pairRules(diffInput: DiffInput, listener: ListenerPair, resolve: Resolver): RulePairing {
  const matched = pairByMatch(listener, resolve);
  const doomed = [...matched.doomed];
  const pairs = matched.pairs.map((pair) => {
    const { desired, live } = pair;
    if (!live || diffInput.atQuota || differsInWeightsAtMost(desired, live) || !tradesRequests(pair, live, matched))
      return pair;
    doomed.push(live);
    return { ...pair, live: undefined };
  });
  return { pairs, doomed: byPriority(doomed) };
}
