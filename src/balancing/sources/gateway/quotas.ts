// Refuses the newest routes and listeners that would take a load balancer past a quota, before hundreds of writes find that out.

import { groupBy, isDefined, unique } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import { hasResourceId, isReference } from "../../model/certificates.ts";
import type { DesiredTargetGroup } from "../../model/desired.ts";
import type { RouteObject } from "../../model/gateway-objects.ts";
import { memberKey, packRulesAnnotation } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { defaultQuota, quotaRequest } from "../../model/quotas.ts";
import { groupsForwardedTo, ruleKey } from "../../model/routing.ts";
import { resourceIds } from "../../model/stack-id.ts";
import { tryOrUndefined } from "../attempt.ts";
import { liveBalancer, type TranslationContext } from "../context.ts";
import type { ClassBehaviour } from "./classes.ts";
import { ConditionError } from "./fault.ts";
import type { CheckedListener } from "./listeners.ts";
import type { ResolvedGateway } from "./resolve.ts";
import type { RankedRule } from "./rules.ts";
import type { GatewayScope } from "./scope.ts";

interface Candidate {
  readonly route: RouteObject;
  readonly targetGroups: readonly DesiredTargetGroup[];
}

interface Demand {
  readonly route: RouteObject;
  readonly had: number;
  readonly needs: number;
}

/** @param listener what asks for more, unless that is a route */
function exceeded(quota: string, used: number, limit: number, listener?: CheckedListener): ProblemError {
  const request = quotaRequest(quota, used);
  const packing = quota.startsWith("rules") ? `, set ${packRulesAnnotation}=true on this one` : "";
  const advice = `Move ${listener ? "listeners" : "routes"} to another Gateway${packing}`;
  const cause = listener ? `listener ${quote(listener.spec.name)}` : "this route";
  return new ProblemError(
    "QuotaExceeded",
    `With ${cause} the load balancer would use ${used} of the quota ${quota}, which is ${limit}.`,
    request ? [`${advice}, or ask AWS for more: `, request] : `${advice}. AWS does not raise this quota.`,
  );
}

const unavailable = ({ evidence, remedy }: ProblemError): ConditionError =>
  new ConditionError("PortUnavailable", evidence, remedy);

const defaultListenerQuota = 50;

/** The ports that have a listener in AWS keep it. The others get one while there is room, the Gateway's own first. */
export function pastListenerQuota(
  { type, listeners, ports }: ResolvedGateway,
  { listensWithoutRoutes }: ClassBehaviour,
  { live, facts }: TranslationContext,
): Map<CheckedListener, ConditionError> {
  const quota = `listeners-per-${type}-load-balancer`;
  const existing = new Set(liveBalancer(live, resourceIds.balancer)?.listeners.map(({ port }) => port));
  const needed = ports.filter(({ routes }) => routes.length > 0 || (type === "application" && listensWithoutRoutes));
  const asking = new Set(needed.flatMap((one) => (existing.has(one.port) ? [] : one.listeners)));
  const added = unique(listeners.flatMap((one) => (asking.has(one) ? one.spec.port : [])));
  const isLarge = added.length > 0 && existing.size + added.length > defaultListenerQuota;
  const limit = isLarge ? tryOrUndefined(() => facts.quota(quota)) : undefined;
  if (limit === undefined) return new Map();
  return new Map(
    [...asking].flatMap((listener): [CheckedListener, ConditionError][] => {
      const used = existing.size + added.indexOf(listener.spec.port) + 1;
      if (used <= limit) return [];
      return [[listener, unavailable(exceeded(quota, used, limit, listener))]];
    }),
  );
}

/** It does not count each listener's default certificate. */
const defaultCertificateQuota = 25;

/** Gives the room that is left for certificates to those who ask first. Says why where there is none. */
export type CertificateRoom = (
  port: number,
  certificates: readonly string[],
  listener?: CheckedListener,
) => ProblemError | undefined;

export function certificateRoom({ type, plan, context }: GatewayScope): CertificateRoom {
  const quota = `certificates-per-${type}-load-balancer`;
  const listeners = plan?.live?.listeners ?? [];
  const byPort = new Map(
    listeners.map((one) => [one.port, new Set([one.defaultCertificate, ...one.certificates].filter(isDefined))]),
  );
  const { certificates: owned = [], certificatesUnread } = context.live;
  return (port, certificates, listener) => {
    const before = byPort.get(port) ?? new Set();
    // While ACM cannot be read, any reference may be to a certificate that serves.
    const isThere = (reference: string): boolean =>
      certificatesUnread !== undefined || owned.some((one) => before.has(one.arn) && hasResourceId(one, reference));
    const after = new Set([...before, ...certificates.filter((one) => !isReference(one) || !isThere(one))]);
    if (after.size === before.size) return undefined;
    const used = [...new Map(byPort).set(port, after).values()].reduce(
      (sum, { size }) => sum + Math.max(0, size - 1),
      0,
    );
    const limit = used > defaultCertificateQuota ? tryOrUndefined(() => context.facts.quota(quota)) : undefined;
    if (limit !== undefined && used > limit) return exceeded(quota, used, limit, listener);
    byPort.set(port, after);
    return undefined;
  };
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

export const liveRuleKeys = ({ plan }: GatewayScope): Set<string> =>
  new Set(plan?.live?.listeners.flatMap(({ port, rules }) => rules.map((rule) => ruleKey(port, rule))));

/** A route that is not among `applied` keeps its rules. */
function countKept(applied: readonly Candidate[], scope: GatewayScope): number {
  const [liveRules, routes] = [liveRuleKeys(scope), new Set(applied.map(({ route }) => route))];
  return scope.resolved.routes
    .flatMap(({ route }) => (routes.has(route) ? [] : (scope.context.records[memberKey(route)]?.rules ?? [])))
    .filter((key) => liveRules.has(key)).length;
}

interface RuleExcess {
  readonly count: number;
  readonly ofRoute: ProblemError;
  ofListener(listener: CheckedListener): ConditionError;
}

/** Undefined when the rules fit, or are no more than AWS has. */
export function ruleExcess(
  routes: readonly Candidate[],
  placed: readonly RankedRule[],
  scope: GatewayScope,
): RuleExcess | undefined {
  const quota = "rules-per-application-load-balancer";
  const used = placed.length + countKept(routes, scope);
  const mayExceed = used > Math.max(defaultQuota, liveRuleKeys(scope).size);
  const limit = mayExceed ? tryOrUndefined(() => scope.context.facts.quota(quota)) : undefined;
  if (limit === undefined || used <= limit) return undefined;
  return {
    count: used - limit,
    ofRoute: exceeded(quota, used, limit),
    ofListener: (listener) => unavailable(exceeded(quota, used, limit, listener)),
  };
}

/**
 * @param routes oldest first
 * @param placed their rules and the Gateway's own
 */
export function pastQuotas(
  routes: readonly Candidate[],
  placed: readonly RankedRule[],
  scope: GatewayScope,
): Map<RouteObject, ProblemError> {
  const { records, live } = scope.context;
  const liveRules = liveRuleKeys(scope);
  const countLive = (keys: readonly string[] = []): number => keys.filter((key) => liveRules.has(key)).length;
  const kept = countKept(routes, scope);
  const byRoute = groupBy(placed, ({ route }) => route);
  const ofRules = routes.map(({ route }) => {
    const rules = byRoute.get(route) ?? [];
    const recorded = records[memberKey(route)]?.rules ?? [];
    const keys = recorded.length > 0 ? recorded : rules.map(({ port, rule }) => ruleKey(port, rule));
    return { route, had: countLive(keys), needs: rules.length };
  });
  const ofGateway = ofRules.reduce((sum, { needs }) => sum - needs, placed.length);
  const refused = new Map(refusals("rules", ofRules, ofGateway + kept, scope));
  const existing = new Set(live.targetGroups.map(({ resourceId }) => resourceId));
  const ofGroups = routes.map(({ route, targetGroups }) => {
    const used = new Set(byRoute.get(route)?.flatMap(({ rule }) => groupsForwardedTo(rule.actions)));
    const own = targetGroups.filter(({ resourceId }) => used.has(resourceId));
    const had = own.filter(({ resourceId }) => existing.has(resourceId)).length;
    return { route, had, needs: refused.has(route) ? had : own.length };
  });
  return new Map([...refused, ...refusals("target-groups", ofGroups, 0, scope)]);
}
