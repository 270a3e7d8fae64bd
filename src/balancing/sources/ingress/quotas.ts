// Refuses the members that would take a load balancer past a quota, before hundreds of writes find that out.

import { ProblemError } from "../../model/problem-error.ts";
import { groupsOf, ruleKey } from "../../model/routing.ts";
import type { WantedStack } from "../../model/wanted.ts";
import type { Context } from "../context.ts";
import { ifSound } from "../trouble.ts";
import { Blame, type Party } from "./group.ts";
import type { MemberRoutes } from "./routes.ts";

interface Made {
  readonly wanted: WantedStack;
  /** The keys of each member's rules. */
  readonly rules: ReadonlyMap<string, readonly string[]>;
  readonly routes: ReadonlyMap<string, MemberRoutes>;
}

interface Usage {
  /** As DescribeAccountLimits names it. */
  readonly quota: string;
  readonly used: number;
  /** How much each member adds to what it had. */
  readonly growth: ReadonlyMap<Party, number>;
}

/** Of rules and of target groups. An account's own is looked up only past it. */
const defaultQuota = 100;

/** Blames the members that add most, until the rest fit. A quota that cannot be read is left to AWS. */
function checkQuota({ quota, used, growth }: Usage, { facts }: Context): void {
  const growing = [...growth].filter(([{ applicant }, added]) => applicant && added > 0).sort(([, a], [, b]) => b - a);
  const limit = used > defaultQuota && growing.length > 0 ? ifSound(() => facts.quota(quota)) : undefined;
  if (limit === undefined || used <= limit) return;
  const trouble = new ProblemError(
    "QuotaExceeded",
    `With this Ingress the load balancer would use ${used} of the quota ${quota}, which is ${limit}.`,
    "Move Ingresses to another group, or raise the quota in Service Quotas.",
  );
  const refused = new Map<string, ProblemError>();
  let excess = used - limit;
  for (const [{ key }, added] of growing) {
    if (excess > 0) refused.set(key, trouble);
    excess -= added;
  }
  throw new Blame(refused);
}

/** @throws Blame */
export function checkQuotas(parties: readonly Party[], made: Made, context: Context): void {
  const { records, live } = context;
  const existing = new Set(live.targetGroups.map(({ resourceId }) => resourceId));
  const check = (what: string, used: number, added: (key: string) => number): void => {
    const growth = new Map(parties.map((party) => [party, added(party.key)]));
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
    groupsOf(made.wanted.balancers.slice(0, 1)).size,
    (key) => made.routes.get(key)?.targetGroups.filter(({ resourceId }) => !existing.has(resourceId)).length ?? 0,
  );
}
