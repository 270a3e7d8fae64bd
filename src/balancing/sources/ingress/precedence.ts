// Among members of one group.order, names decide whose rules come first. They never take a served member's requests.

import { describeRef } from "../../../api/ref.ts";
import type { LiveBalancer, LiveListener } from "../../model/live.ts";
import { mayOverlap, shadows } from "../../model/overlap.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { isPublishedOn } from "../../model/published.ts";
import { groupsForwardedTo, matchKey, type Routing, ruleKey } from "../../model/routing.ts";
import type { TranslationContext } from "../context.ts";
import { ingressPrefix } from "../objects.ts";
import { type GroupMember, InvalidMembersError } from "./group.ts";
import type { MemberRoutes } from "./routes.ts";

/** For each member, those that it stays behind. */
export type Precedence = ReadonlyMap<string, readonly string[]>;

interface Rule extends Pick<Routing, "conditions"> {
  readonly port: number;
  /** Set for a rule that the member already had. Its priority is known only where no record says who goes first. */
  readonly before?: { readonly priority?: number };
}

const orderOf = ({ claims }: GroupMember): number => claims.get("group.order") ?? 0;
const overlap = (a: Rule, b: Rule): boolean => a.port === b.port && mayOverlap(a.conditions, b.conditions);

/** Of live rules that match alike, the member's is the one with its backend. */
function priorityOf(
  rule: Routing,
  listener: LiveListener | undefined,
  { live }: TranslationContext,
): number | undefined {
  const alike = listener?.rules.filter(({ conditions }) => matchKey(conditions) === matchKey(rule.conditions)) ?? [];
  const backends = groupsForwardedTo(rule.actions);
  const arns = live.targetGroups.flatMap(({ arn, resourceId }) => (backends.includes(resourceId) ? arn : []));
  return (alike.find(({ actions }) => groupsForwardedTo(actions).some((arn) => arns.includes(arn))) ?? alike[0])
    ?.priority;
}

/** The live rules that the member's record names. */
function recordedRules({ key }: GroupMember, live: LiveBalancer, { records }: TranslationContext): Rule[] {
  const recorded = new Set(records[key]?.rules);
  return live.listeners.flatMap(({ port, rules }) =>
    rules.flatMap((rule) =>
      recorded.has(ruleKey(port, rule)) ? { port, conditions: rule.conditions, before: {} } : [],
    ),
  );
}

function rulesOf(
  groupMember: GroupMember,
  own: MemberRoutes | undefined,
  live: LiveBalancer,
  context: TranslationContext,
): Rule[] {
  if (!own) return recordedRules(groupMember, live, context);
  const record = context.records[groupMember.key];
  const recorded = new Set(record?.rules);
  const isUnrecorded = !record && isPublishedOn(context.live, groupMember.ingress);
  return [...own.listeners].flatMap(([port, { rules }]) => {
    const listener = live.listeners.find((one) => one.port === port);
    return rules.map(({ rule }) => {
      const priority = isUnrecorded ? priorityOf(rule, listener, context) : undefined;
      const isOld = priority !== undefined || recorded.has(ruleKey(port, rule));
      return { port, conditions: rule.conditions, before: isOld ? { priority } : undefined };
    });
  });
}

/**
 * Whether `mine`, put ahead of `theirs`, would take requests that one of theirs serves.
 * @param previous the member's own rules so far, on any port
 */
function takesRequests(mine: readonly Rule[], previous: readonly Rule[], theirs: readonly Rule[]): boolean {
  return theirs.some((served) => {
    if (!served.before) return false;
    const { priority = Number.POSITIVE_INFINITY } = served.before;
    const isAhead = ({ before }: Rule): boolean => before !== undefined && (before.priority ?? 0) <= priority;
    // A member that already takes a part of a broader rule's requests may take another part.
    const takesPart = [...mine.filter(isAhead), ...previous].some((rule) =>
      mayOverlap(rule.conditions, served.conditions),
    );
    return mine.some(
      (rule) => !isAhead(rule) && overlap(rule, served) && (!takesPart || shadows(rule.conditions, served.conditions)),
    );
  });
}

/** No rule can go behind a default backend, so a new one that matches every request would take all of its own. */
function displacedDefault(
  groupMember: GroupMember,
  rules: readonly Rule[],
  groupMembers: readonly GroupMember[],
  context: TranslationContext,
): GroupMember | undefined {
  const ports = rules.flatMap(({ port, conditions, before }) => (!before && shadows(conditions, []) ? port : []));
  return groupMembers.find(
    (other) =>
      other !== groupMember &&
      orderOf(other) <= orderOf(groupMember) &&
      isPublishedOn(context.live, other.ingress) &&
      ports.some((port) => other.claims.has("defaultBackend", port)),
  );
}

/** The members in the order of their rules: each in its place, or right after the last one that it stays behind. */
export function inRuleOrder(groupMembers: readonly GroupMember[], precedence: Precedence): GroupMember[] {
  const [ordered, waiting]: [GroupMember[], GroupMember[]] = [[], []];
  const unplaced = new Set(groupMembers.map(({ key }) => key));
  const isFree = ({ key }: GroupMember): boolean => !precedence.get(key)?.some((other) => unplaced.has(other));
  for (const groupMember of groupMembers) {
    waiting.push(groupMember);
    for (let next = waiting.find(isFree); next; next = waiting.find(isFree)) {
      ordered.push(...waiting.splice(waiting.indexOf(next), 1));
      unplaced.delete(next.key);
    }
  }
  return [...ordered, ...waiting];
}

function cannotYield({ key }: GroupMember, other: GroupMember): InvalidMembersError {
  const evidence = `A new rule of this Ingress would take requests from ${describeRef(other.ingress)}, and cannot go behind that one.`;
  const remedy = `Narrow the rule, or give this Ingress a lower ${ingressPrefix}group.order to let it take them.`;
  return new InvalidMembersError(new Map([[key, new ProblemError("GroupConflict", evidence, remedy)]]));
}

/** @throws InvalidMembersError for a member that can go neither ahead of another nor behind it */
export function precedenceOf(
  groupMembers: readonly GroupMember[],
  routes: ReadonlyMap<string, MemberRoutes>,
  live: LiveBalancer | undefined,
  context: TranslationContext,
): Precedence {
  if (!live || groupMembers.length < 2) return new Map();
  const { records } = context;
  const rules = new Map(
    groupMembers.map((groupMember) => [groupMember, rulesOf(groupMember, routes.get(groupMember.key), live, context)]),
  );
  const of = (groupMember: GroupMember): Rule[] => rules.get(groupMember) ?? [];
  const meet = (a: readonly Rule[], b: readonly Rule[]): boolean =>
    a.some((one) => b.some((other) => overlap(one, other)));
  const isUnsettled = (rule: Rule): boolean => !rule.before || rule.before.priority !== undefined;
  const precedence = new Map<string, readonly string[]>();
  for (const groupMember of groupMembers) {
    const earlier = records[groupMember.key]?.behind ?? [];
    const overlaps = (other: GroupMember): boolean =>
      of(groupMember).some((one) => of(other).some(({ conditions }) => mayOverlap(one.conditions, conditions)));
    const peers = groupMembers.filter(
      (other) => earlier.includes(other.key) && orderOf(other) === orderOf(groupMember) && overlaps(other),
    );
    precedence.set(
      groupMember.key,
      peers.map(({ key }) => key),
    );
  }
  for (const groupMember of groupMembers.filter((one) => of(one).some(isUnsettled))) {
    const before = inRuleOrder(groupMembers, precedence);
    const later = before
      .slice(before.indexOf(groupMember) + 1)
      .filter((other) => orderOf(other) === orderOf(groupMember));
    const previous = recordedRules(groupMember, live, context);
    const robbed = later.filter((other) => {
      // What a third member's rule takes first was never the other's.
      const taken = before.slice(0, before.indexOf(other)).flatMap((third) => (third === groupMember ? [] : of(third)));
      const isTaken = ({ port, conditions }: Rule): boolean =>
        taken.some((rule) => rule.before && rule.port === port && shadows(rule.conditions, conditions));
      return (
        takesRequests(of(groupMember), previous, of(other)) &&
        takesRequests(
          of(groupMember).filter((rule) => !isTaken(rule)),
          previous,
          of(other),
        )
      );
    });
    const [last, displaced] = [robbed.at(-1), displacedDefault(groupMember, of(groupMember), groupMembers, context)];
    if (!(last || displaced) || context.isProvisioning()) continue;
    // Behind the last of them, its present rules would lose their own requests.
    const passed = later.slice(0, last ? later.indexOf(last) + 1 : 0);
    const obstacle = displaced ?? (passed.some((other) => meet(previous, of(other))) ? last : undefined);
    if (obstacle) throw cannotYield(groupMember, obstacle);
    precedence.set(groupMember.key, [...(precedence.get(groupMember.key) ?? []), ...robbed.map(({ key }) => key)]);
  }
  return precedence;
}
