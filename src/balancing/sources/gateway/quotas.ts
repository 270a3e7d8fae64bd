// Refuses the newest routes that would take an ALB past a quota, before hundreds of writes find that out.

import type { DesiredTargetGroup } from "../../model/desired.ts";
import type { RouteObject } from "../../model/gateway-objects.ts";
import { memberKey } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { defaultQuota, quotaRequest } from "../../model/quotas.ts";
import { groupsForwardedTo, ruleKey } from "../../model/routing.ts";
import { tryOrUndefined } from "../attempt.ts";
import type { RankedRule } from "./rules.ts";
import type { GatewayScope } from "./scope.ts";

interface Candidate {
  readonly route: RouteObject;
  readonly rules: readonly RankedRule[];
  readonly targetGroups: readonly DesiredTargetGroup[];
}

interface Demand {
  readonly route: RouteObject;
  readonly had: number;
  readonly needs: number;
}

function exceeded(quota: string, used: number, limit: number): ProblemError {
  const request = quotaRequest(quota, used);
  return new ProblemError(
    "QuotaExceeded",
    `With this route the load balancer would use ${used} of the quota ${quota}, which is ${limit}.`,
    request
      ? ["Move routes to another Gateway, or ask AWS for more: ", request]
      : "Move routes to another Gateway. AWS does not raise this quota.",
  );
}

/** Each route keeps what it has, and grows, oldest first, while there is room. An unreadable quota is left to AWS. */
function refusals(
  what: string,
  demands: readonly Demand[],
  ofOthers: number,
  { context }: GatewayScope,
): [RouteObject, ProblemError][] {
  const quota = `${what}-per-application-load-balancer`;
  const total = demands.reduce((sum, { needs }) => sum + needs, ofOthers);
  const growing = demands.filter(({ had, needs }) => needs > had);
  const limit =
    total > defaultQuota && growing.length > 0 ? tryOrUndefined(() => context.facts.quota(quota)) : undefined;
  if (limit === undefined) return [];
  let used = growing.reduce((sum, { had, needs }) => sum - needs + had, total);
  return growing.flatMap(({ route, had, needs }): [RouteObject, ProblemError][] => {
    if (used + needs - had > limit) return [[route, exceeded(quota, used + needs - had, limit)]];
    used += needs - had;
    return [];
  });
}

/**
 * @param routes oldest first
 * @param ruleCount theirs and the Gateway's own
 */
export function pastQuotas(
  routes: readonly Candidate[],
  ruleCount: number,
  scope: GatewayScope,
): Map<RouteObject, ProblemError> {
  const { records, live } = scope.context;
  const listeners = scope.plan?.live?.listeners ?? [];
  const liveRules = new Set(listeners.flatMap(({ port, rules }) => rules.map((rule) => ruleKey(port, rule))));
  const countLive = (keys: readonly string[] = []): number => keys.filter((key) => liveRules.has(key)).length;
  // A route that is refused for another reason keeps its rules.
  const translated = new Set(routes.map(({ route }) => route));
  const kept = scope.resolved.routes.reduce(
    (sum, { route }) => sum + (translated.has(route) ? 0 : countLive(records[memberKey(route)]?.rules)),
    0,
  );
  const hasRecords = Object.keys(records).length > 0;
  const ofRules = routes.map(({ route, rules }) => {
    const keys = hasRecords ? records[memberKey(route)]?.rules : rules.map(({ port, rule }) => ruleKey(port, rule));
    return { route, had: countLive(keys), needs: rules.length };
  });
  const ofGateway = ofRules.reduce((sum, { needs }) => sum - needs, ruleCount);
  const refused = new Map(refusals("rules", ofRules, ofGateway + kept, scope));
  const existing = new Set(live.targetGroups.map(({ resourceId }) => resourceId));
  const ofGroups = routes.map(({ route, rules, targetGroups }) => {
    const used = new Set(rules.flatMap(({ rule }) => groupsForwardedTo(rule.actions)));
    const own = targetGroups.filter(({ resourceId }) => used.has(resourceId));
    const had = own.filter(({ resourceId }) => existing.has(resourceId)).length;
    return { route, had, needs: refused.has(route) ? had : own.length };
  });
  return new Map([...refused, ...refusals("target-groups", ofGroups, 0, scope)]);
}
