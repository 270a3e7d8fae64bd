// Refuses the members that would take a load balancer past a quota, before hundreds of writes find that out.

import type { DesiredStack } from "../../model/desired.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { defaultQuota, quotaRequest } from "../../model/quotas.ts";
import { groupsOf, ruleKey } from "../../model/routing.ts";
import { tryOrUndefined } from "../attempt.ts";
import type { TranslationContext } from "../context.ts";
import { type GroupMember, InvalidMembersError } from "./group.ts";
import type { MemberRoutes } from "./routes.ts";

interface PlannedResources {
  readonly desired: DesiredStack;
  /** The keys of each member's rules. */
  readonly rules: ReadonlyMap<string, readonly string[]>;
  readonly routes: ReadonlyMap<string, MemberRoutes>;
}

interface Usage {
  /** As DescribeAccountLimits names it. */
  readonly quota: string;
  readonly used: number;
  /** How much each member adds to what it had. */
  readonly growth: ReadonlyMap<GroupMember, number>;
}

/** Blames the members that add most, until the rest fit. A quota that cannot be read is left to AWS. */
function checkQuota({ quota, used, growth }: Usage, { facts }: TranslationContext): void {
  const growing = [...growth]
    .filter(([{ classified }, added]) => classified && added > 0)
    .sort(([, a], [, b]) => b - a);
  const limit = used > defaultQuota && growing.length > 0 ? tryOrUndefined(() => facts.quota(quota)) : undefined;
  if (limit === undefined || used <= limit) return;
  const request = quotaRequest(quota, used);
  const problem = new ProblemError(
    "QuotaExceeded",
    `With this Ingress the load balancer would use ${used} of the quota ${quota}, which is ${limit}.`,
    request
      ? ["Move Ingresses to another group, or ask AWS for more: ", request]
      : "Move Ingresses to another group, or split this one. AWS does not raise this quota.",
  );
  const refused = new Map<string, ProblemError>();
  let excess = used - limit;
  for (const [{ key }, added] of growing) {
    if (excess > 0) refused.set(key, problem);
    excess -= added;
  }
  throw new InvalidMembersError(refused);
}

/** @throws InvalidMembersError */
export function checkQuotas(
  groupMembers: readonly GroupMember[],
  made: PlannedResources,
  context: TranslationContext,
): void {
  const { records, live } = context;
  const existing = new Set(live.targetGroups.map(({ resourceId }) => resourceId));
  const check = (what: string, used: number, added: (key: string) => number): void => {
    const growth = new Map(groupMembers.map((groupMember) => [groupMember, added(groupMember.key)]));
    checkQuota({ quota: `${what}-per-application-load-balancer`, used, growth }, context);
  };
  const liveRules = new Set(
    live.balancers
      .flatMap(({ listeners }) => listeners)
      .flatMap(({ port, rules }) => rules.map((rule) => ruleKey(port, rule))),
  );
  const had = (key: string): number =>
    (records[key]?.rules ?? made.rules.get(key) ?? []).filter((rule) => liveRules.has(rule)).length;
  check("rules", [...made.rules.values()].flat().length, (key) => (made.rules.get(key)?.length ?? 0) - had(key));
  check(
    "target-groups",
    groupsOf(made.desired.balancers.slice(0, 1)).size,
    (key) => made.routes.get(key)?.targetGroups.filter(({ resourceId }) => !existing.has(resourceId)).length ?? 0,
  );
}
