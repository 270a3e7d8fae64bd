// Among members of one group.order, names decide whose rules come first. They never take a served member's requests.
import { describeRef } from "../../../kube/objects/ref.ts";
import type { LiveBalancer, LiveListener } from "../../model/live.ts";
import { mayOverlap, shadows } from "../../model/overlap.ts";
import { groupsForwardedTo, matchKey, type Routing, ruleKey } from "../../model/routing.ts";
import { type Context, isPublishedHere } from "../context.ts";
import { ingressPrefix } from "../objects.ts";
import { Trouble } from "../trouble.ts";
import { Blame, type Party } from "./group.ts";
import type { MemberRoutes } from "./routes.ts";

/** For each member, those that it stays behind. */
export type Precedence = ReadonlyMap<string, readonly string[]>;

interface Rule extends Pick<Routing, "conditions"> {
  readonly port: number;
  /** Set for a rule that the member already had. Its priority is known only where no record says who goes first. */
  readonly before?: { readonly priority?: number };
}

const orderOf = ({ claims }: Party): number => claims.get("group.order") ?? 0;
const overlap = (a: Rule, b: Rule): boolean => a.port === b.port && mayOverlap(a.conditions, b.conditions);

/** Of live rules that match alike, the member's is the one with its backend. */
function priorityOf(rule: Routing, listener: LiveListener | undefined, { live }: Context): number | undefined {
  const alike = listener?.rules.filter(({ conditions }) => matchKey(conditions) === matchKey(rule.conditions)) ?? [];
  const backends = groupsForwardedTo(rule.actions);
  const arns = live.targetGroups.flatMap(({ arn, resourceId }) => (backends.includes(resourceId) ? arn : []));
  return (alike.find(({ actions }) => groupsForwardedTo(actions).some((arn) => arns.includes(arn))) ?? alike[0])
    ?.priority;
}

function rulesOf(party: Party, own: MemberRoutes | undefined, live: LiveBalancer, context: Context): Rule[] {
  const record = context.records[party.key];
  const recorded = new Set(record?.rules);
  if (!own) {
    return live.listeners.flatMap(({ port, rules }) =>
      rules.flatMap((rule) =>
        recorded.has(ruleKey(port, rule)) ? { port, conditions: rule.conditions, before: {} } : [],
      ),
    );
  }
  const isUnrecorded = !record && isPublishedHere(party.ingress, context);
  return [...own.listeners].flatMap(([port, { rules }]) => {
    const listener = live.listeners.find((one) => one.port === port);
    return rules.map(({ rule }) => {
      const priority = isUnrecorded ? priorityOf(rule, listener, context) : undefined;
      const isOld = priority !== undefined || recorded.has(ruleKey(port, rule));
      return { port, conditions: rule.conditions, before: isOld ? { priority } : undefined };
    });
  });
}

/** Whether `mine`, put ahead of `theirs`, would take requests that one of theirs serves. */
function takesRequests(mine: readonly Rule[], theirs: readonly Rule[]): boolean {
  return theirs.some((served) => {
    if (!served.before) return false;
    const rivals = mine.filter((rule) => overlap(rule, served));
    const { priority = Number.POSITIVE_INFINITY } = served.before;
    const [ahead, coming] = [true, false].map((isAhead) =>
      rivals.filter(({ before }) => (before !== undefined && (before.priority ?? 0) <= priority) === isAhead),
    );
    // A member that already takes a part of a broader rule's requests may take another part.
    return coming?.some((rule) => ahead?.length === 0 || shadows(rule.conditions, served.conditions));
  });
}

/** The parties in the order of their rules: each in its place, or right after the last one that it stays behind. */
export function inRuleOrder(parties: readonly Party[], precedence: Precedence): Party[] {
  const [ordered, waiting]: [Party[], Party[]] = [[], []];
  const unplaced = new Set(parties.map(({ key }) => key));
  const isFree = ({ key }: Party): boolean => !precedence.get(key)?.some((other) => unplaced.has(other));
  for (const party of parties) {
    waiting.push(party);
    for (let next = waiting.find(isFree); next; next = waiting.find(isFree)) {
      ordered.push(...waiting.splice(waiting.indexOf(next), 1));
      unplaced.delete(next.key);
    }
  }
  return [...ordered, ...waiting];
}

function cannotYield(other: Party): Trouble {
  return new Trouble(
    "GroupConflict",
    `A new rule of this Ingress would take requests from ${describeRef(other.ingress)}, and behind that one its other rules would lose theirs.`,
    `Set ${ingressPrefix}group.order to say which comes first.`,
  );
}

/** @throws Blame for a member that can go neither ahead of another nor behind it */
export function precedenceOf(
  parties: readonly Party[],
  routes: ReadonlyMap<string, MemberRoutes>,
  live: LiveBalancer | undefined,
  context: Context,
): Precedence {
  if (!live || parties.length < 2) return new Map();
  const { records } = context;
  const rules = new Map(parties.map((party) => [party, rulesOf(party, routes.get(party.key), live, context)]));
  const of = (party: Party): Rule[] => rules.get(party) ?? [];
  const meet = (a: readonly Rule[], b: readonly Rule[]): boolean =>
    a.some((one) => b.some((other) => overlap(one, other)));
  const isUnsettled = (rule: Rule): boolean => !rule.before || rule.before.priority !== undefined;
  const precedence = new Map<string, readonly string[]>();
  for (const party of parties) {
    const earlier = records[party.key]?.behind ?? [];
    const peers = parties.filter((other) => earlier.includes(other.key) && orderOf(other) === orderOf(party));
    precedence.set(
      party.key,
      peers.flatMap((other) => (meet(of(party), of(other)) ? other.key : [])),
    );
  }
  for (const party of parties.filter((one) => of(one).some(isUnsettled))) {
    const before = inRuleOrder(parties, precedence);
    const later = before.slice(before.indexOf(party) + 1).filter((other) => orderOf(other) === orderOf(party));
    const robbed = later.filter((other) => takesRequests(of(party), of(other)));
    const last = robbed.at(-1);
    if (!last || context.isProvisioning()) continue;
    const serving = of(party).filter((rule) => !isUnsettled(rule));
    if (later.slice(0, later.indexOf(last) + 1).some((other) => meet(serving, of(other))))
      throw new Blame(new Map([[party.key, cannotYield(last)]]));
    precedence.set(party.key, [...(precedence.get(party.key) ?? []), ...robbed.map(({ key }) => key)]);
  }
  return precedence;
}
