import { describeRef, refOf } from "../../../api/ref.ts";
import { groupBy } from "../../../common/collections.ts";
import { sameValue } from "../../../common/digest.ts";
import { quote } from "../../../common/text.ts";
import type { DesiredRule } from "../../model/desired.ts";
import type { LiveListener, LiveRule } from "../../model/live.ts";
import { shadows } from "../../model/overlap.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { groupsForwardedTo, matchKey, type Routing, ruleKey } from "../../model/routing.ts";
import type { TranslationContext } from "../context.ts";
import { withDefaultTags } from "../shared/tags.ts";
import { describeRoute, type IngressPath } from "./conditions.ts";
import type { GroupMember } from "./group.ts";
import { isPrunedBy, redirectOf, redirectsToItself } from "./pruning.ts";
import { restrictedActions, restrictedConditions } from "./restrictions.ts";
import type { MemberRoutes } from "./routes.ts";

/** A rule of a listener, with whose it is. */
export interface PlacedRule {
  readonly groupMember: GroupMember;
  readonly rule: DesiredRule;
  /** Set for a valid member's rule. */
  readonly route?: IngressPath;
  /** As in `RoutedRule`. */
  readonly isAddedRedirect?: boolean;
  /** Set for an invalid member's rule. */
  readonly kept?: LiveRule;
}

interface ListenerParts {
  readonly port: number;
  readonly protocol: string;
  readonly groupMembers: readonly GroupMember[];
  readonly routes: ReadonlyMap<string, MemberRoutes>;
  /** The rules that each member had when the group was last applied, in the order that the members then had. */
  readonly recorded: ReadonlyMap<string, readonly string[]>;
  readonly live: LiveListener | undefined;
}

/** The resource IDs of the target groups that a rule forwards to, whether it names them so or by ARN. */
type Backends = (rule: Routing) => string[];

function backendsIn({ live }: TranslationContext): Backends {
  const resourceIds = new Map(live.targetGroups.map(({ arn, resourceId }) => [arn, resourceId]));
  return (rule) =>
    groupsForwardedTo(rule.actions)
      .map((group) => resourceIds.get(group) ?? group)
      .sort();
}

/**
 * Deals the live rules out to the records. Of rules that match alike, a member gets one with its backend, else the
 * next.
 */
function attribute(
  { port, recorded, live }: ListenerParts,
  backends: Backends,
): { byMember: Map<string, LiveRule[]>; orphans: LiveRule[] } {
  const pool = groupBy(live?.rules ?? [], (rule) => ruleKey(port, rule));
  const taken = new Set<LiveRule>();
  const deal = (member: string, key: string): LiveRule[] => {
    const alike = pool.get(key) ?? [];
    const free = alike.filter((rule) => !taken.has(rule));
    const rule =
      free.find((each) => backends(each).some((id) => id.startsWith(`${member}-`))) ?? free[0] ?? alike.at(-1);
    if (rule) taken.add(rule);
    return rule ? [rule] : [];
  };
  // Halfway through a change a record lists old rules and then new ones, whichever are in front by now.
  const inLiveOrder = (rules: LiveRule[]): LiveRule[] => rules.sort((a, b) => a.priority - b.priority);
  const byMember = new Map(
    [...recorded].map(([member, keys]) => [member, inLiveOrder(keys.flatMap((key) => deal(member, key)))]),
  );
  return { byMember, orphans: (live?.rules ?? []).filter((rule) => !taken.has(rule)) };
}

function keep(
  groupMember: GroupMember,
  kept: LiveRule,
  { protocol }: ListenerParts,
  { settings }: TranslationContext,
): PlacedRule {
  const { conditions, transforms } = kept;
  const actions = restrictedActions(kept.actions, protocol, groupMember);
  const tags = withDefaultTags(groupMember.claims.get("tags") ?? {}, settings);
  return { groupMember, kept, rule: { conditions, actions, transforms, owner: refOf(groupMember.ingress), tags } };
}

function keepRestricted(
  groupMember: GroupMember,
  rules: readonly LiveRule[],
  parts: ListenerParts,
  context: TranslationContext,
): PlacedRule[] {
  return rules.flatMap((live) => {
    const conditions = restrictedConditions(live, rules, groupMember.restrictions?.routes);
    const isChanged = conditions && matchKey(conditions) !== matchKey(live.conditions);
    // Its narrower form may have been made already.
    if (!conditions || (isChanged && rules.some((other) => matchKey(other.conditions) === matchKey(conditions))))
      return [];
    const placed = keep(groupMember, live, parts, context);
    return [{ ...placed, rule: { ...placed.rule, conditions } }];
  });
}

/** The live rule that each placed rule stands for. Among rules that match alike, the backend tells them apart. */
function counterparts(
  placed: readonly PlacedRule[],
  { port, live }: ListenerParts,
  backends: Backends,
): Map<LiveRule, PlacedRule> {
  const found = new Map(placed.flatMap((each) => (each.kept ? [[each.kept, each] as const] : [])));
  const pool = groupBy(live?.rules ?? [], (rule) => ruleKey(port, rule));
  for (const each of placed.filter(({ kept }) => !kept)) {
    const free = pool.get(ruleKey(port, each.rule))?.filter((rule) => !found.has(rule)) ?? [];
    const match = free.find((rule) => sameValue(backends(rule), backends(each.rule))) ?? free[0];
    if (match) found.set(match, each);
  }
  return found;
}

/** Nothing says where such rules belong but the listener, so each goes right behind the rule that precedes it there. */
function withUnattributedRules(
  placed: readonly PlacedRule[],
  strays: readonly PlacedRule[],
  parts: ListenerParts,
  backends: Backends,
): PlacedRule[] {
  const known = counterparts(placed, parts, backends);
  const byLiveRule = new Map(strays.map((stray) => [stray.kept, stray]));
  const result = [...placed];
  let position = 0;
  for (const rule of parts.live?.rules ?? []) {
    const [counterpart, stray] = [known.get(rule), byLiveRule.get(rule)];
    if (counterpart) position = Math.max(position, result.indexOf(counterpart) + 1);
    else if (stray) result.splice(position++, 0, stray);
  }
  return result;
}

function pruned(placed: readonly PlacedRule[], parts: ListenerParts): PlacedRule[] {
  const redirects: Routing[] = [];
  return placed.filter(({ rule, kept, isAddedRedirect }) => {
    if (!kept && (redirectsToItself(rule, parts) || redirects.some((each) => isPrunedBy(each, rule)))) return false;
    if (redirectOf(kept ?? rule) && !isAddedRedirect) redirects.push(rule);
    return true;
  });
}

/** The rules of one listener, by priority: valid members' as they specify, invalid members' as AWS has them. */
export function placeRules(parts: ListenerParts, context: TranslationContext): PlacedRule[] {
  const { port, routes } = parts;
  const groupMembers = parts.groupMembers.filter(({ claims }) => claims.has("listen-ports", port));
  const hasInvalid = groupMembers.some(({ classified }) => !classified);
  const backends = backendsIn(context);
  const { byMember, orphans } = attribute(
    hasInvalid ? parts : { ...parts, recorded: new Map(), live: undefined },
    backends,
  );
  const placed = groupMembers.flatMap((groupMember): PlacedRule[] => {
    if (!groupMember.classified)
      return keepRestricted(groupMember, byMember.get(groupMember.key) ?? [], parts, context);
    const own = routes.get(groupMember.key)?.listeners.get(port)?.rules ?? [];
    return own.map((each) => ({ groupMember, ...each }));
  });
  const rules = pruned(placed, parts);
  // While any member's past is unknown, every rule that nobody accounts for may be its.
  const unknown = groupMembers.find(({ claims }) => claims.has("inferred"));
  const strays = unknown ? orphans.map((rule) => keep(unknown, rule, parts, context)) : [];
  return strays.length > 0 ? withUnattributedRules(rules, strays, parts, backends) : rules;
}

/** Comparing each rule with all before it is quadratic, and no quota of AWS allows a listener this many. */
const mostCompared = 500;

function shadowedBy(route: IngressPath, groupMember: GroupMember, earlier: PlacedRule): ProblemError {
  const rule = earlier.route
    ? `the rule for ${quote(`${earlier.route.host ?? ""}${earlier.route.path ?? ""}`)}`
    : "a rule";
  const isOwn = earlier.groupMember === groupMember;
  const evidence = `${describeRoute(route)} can never match: ${rule} of ${describeRef(earlier.groupMember.ingress)} comes first and takes its requests.`;
  const remedy = isOwn
    ? "Exact paths go first, then Prefix paths, then the rest as written. Change a pathType, or put the path in an earlier entry of spec.rules."
    : "Give this Ingress a lower group.order, or narrow the other rule.";
  return new ProblemError("UnreachableRule", evidence, remedy);
}

/** Warns of each route that no request can reach on any of its listeners. */
export function warnOfUnreachable(
  groupMembers: readonly GroupMember[],
  routes: ReadonlyMap<string, MemberRoutes>,
  listeners: readonly (readonly PlacedRule[])[],
  { collector }: TranslationContext,
): void {
  const obstacles = new Map<IngressPath | undefined, PlacedRule | undefined>();
  for (const placed of listeners) {
    placed.forEach(({ rule, route }, index) => {
      if (obstacles.has(route) && !obstacles.get(route)) return;
      const before = index < mostCompared ? placed.slice(0, index) : [];
      obstacles.set(
        route,
        before.find((earlier) => shadows(earlier.rule.conditions, rule.conditions)),
      );
    });
  }
  for (const groupMember of groupMembers) {
    const [listener] = routes.get(groupMember.key)?.listeners.values() ?? [];
    for (const { route } of listener?.rules ?? []) {
      const earlier = obstacles.get(route);
      if (earlier) collector.warn(groupMember.ingress, shadowedBy(route, groupMember, earlier));
      if (obstacles.has(route)) continue;
      const evidence = `${describeRoute(route)} is left out: it redirects to itself, or an earlier redirect takes its requests.`;
      collector.warn(
        groupMember.ingress,
        new ProblemError("UnreachableRule", evidence, "Remove it, or narrow the redirect."),
      );
    }
  }
}
