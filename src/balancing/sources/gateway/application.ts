// The listeners of an ALB, from the HTTPRoutes and GRPCRoutes that are attached to them.

import { describeRef, refOf } from "../../../api/ref.ts";
import { groupBy, isDefined, unique } from "../../../common/collections.ts";
import type { DesiredTargetGroup } from "../../model/desired.ts";
import type { RouteObject } from "../../model/gateway-objects.ts";
import { packRulesAnnotation } from "../../model/objects.ts";
import { shadows } from "../../model/overlap.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { isSet } from "../annotations/own.ts";
import { attempt } from "../attempt.ts";
import { notFound } from "../shared/actions.ts";
import { withDefaultTags } from "../shared/tags.ts";
import { includesHost } from "./hostnames.ts";
import { fitsLimits, hostConditions } from "./matches.ts";
import { packed } from "./packing.ts";
import { byPrecedence } from "./precedence.ts";
import { pastQuotas } from "./quotas.ts";
import type { ResolvedPort } from "./resolve.ts";
import { RouteGroups, sharedIdentity } from "./route-groups.ts";
import { placeOf, type RankedRule, rulesOf } from "./rules.ts";
import type { GatewayScope, Routed, RouteOutcome } from "./scope.ts";

export interface TranslatedRoute {
  readonly route: RouteObject;
  readonly rules: readonly RankedRule[];
  readonly targetGroups: readonly DesiredTargetGroup[];
}

function translateRoutes(
  ports: readonly ResolvedPort[],
  outcomes: Map<RouteObject, RouteOutcome>,
  scope: GatewayScope,
): TranslatedRoute[] {
  const taken = new Map<string, DesiredTargetGroup>();
  const attached = ports.flatMap(({ port, protocol, routes }) =>
    routes.map(({ route, hosts }) => ({ route, port, protocol, hosts })),
  );
  const portsByRoute = groupBy(attached, ({ route }) => route);
  return scope.resolved.routes.flatMap((resolved) => {
    const { route } = resolved;
    const own = portsByRoute.get(route);
    if (!own) return [];
    const groups = new RouteGroups(resolved, scope);
    const rules = attempt(() => rulesOf({ route, ports: own, groups }, scope));
    const targetGroups = [...groups.all.values()];
    const rival = targetGroups.map(({ resourceId }) => taken.get(resourceId)).find(isDefined);
    const outcome = rules instanceof ProblemError || !rival ? rules : sharedIdentity(rival);
    outcomes.set(route, {
      refusal: outcome instanceof ProblemError ? outcome : undefined,
      faults: groups.faults,
    });
    if (outcome instanceof ProblemError) return [];
    for (const group of targetGroups) taken.set(group.resourceId, group);
    return { route, rules: outcome, targetGroups };
  });
}

/** A 404 behind the rules of each listener's hostname, where a request could else fall through to another listener's. */
function isolatingRules(
  { port, listeners, routes }: ResolvedPort,
  rules: readonly RankedRule[],
  scope: GatewayScope,
): RankedRule[] {
  const { behaviour, resolved, context } = scope;
  if (!behaviour.isolatesListeners) return [];
  const [owner, tags] = [refOf(resolved.gateway), withDefaultTags({}, context.settings)];
  // A refused route counts too, since it may keep its rules.
  const attached = unique(routes.flatMap(({ hosts }) => hosts));
  return unique(listeners.flatMap(({ spec }) => spec.hostname ?? [])).flatMap((host) => {
    const conditions = hostConditions(host, behaviour);
    const isNeeded =
      fitsLimits(conditions) &&
      attached.some((other) => other !== host && includesHost(other, host)) &&
      !rules.some((one) => one.host === host && shadows(one.rule.conditions, conditions));
    const rule = { conditions, actions: [notFound], transforms: [], owner, tags };
    return isNeeded ? { port, host, rank: [-1], route: resolved.gateway, ruleIndex: 0, matchIndex: 0, rule } : [];
  });
}

function placeRules(
  ports: readonly ResolvedPort[],
  routes: readonly TranslatedRoute[],
  scope: GatewayScope,
): RankedRule[][] {
  const byPort = groupBy(
    routes.flatMap(({ rules }) => rules),
    ({ port }) => port,
  );
  return ports.map((onPort) => {
    const rules = byPort.get(onPort.port) ?? [];
    return [...rules, ...isolatingRules(onPort, rules, scope)].sort(byPrecedence);
  });
}

/** Comparing each rule with all before it is quadratic, and no quota of AWS allows a listener this many. */
const mostCompared = 500;

/** Warns of each rule of a route that no request can reach, by any match, host or port. */
function warnOfUnreachable(
  routes: readonly TranslatedRoute[],
  placed: readonly RankedRule[][],
  { context }: GatewayScope,
): void {
  const obstacles = new Map<RankedRule, RankedRule | undefined>();
  for (const alike of placed.flatMap((rules) => [...groupBy(rules, ({ host }) => host).values()])) {
    for (const [index, later] of alike.slice(0, mostCompared).entries())
      obstacles.set(
        later,
        alike.slice(0, index).find(({ rule }) => shadows(rule.conditions, later.rule.conditions)),
      );
  }
  for (const { route, rules } of routes) {
    for (const [ruleIndex, ofRule] of groupBy(rules, (one) => one.ruleIndex)) {
      const found = ofRule.map((one) => obstacles.get(one));
      const [first] = found;
      if (!first || !found.every(isDefined)) continue;
      const evidence = `${placeOf(ruleIndex)} can never match: ${placeOf(first.ruleIndex)} of ${describeRef(first.route)} comes first and takes its requests.`;
      context.collector.warn(
        route,
        new ProblemError("UnreachableRule", evidence, "Remove one of the two, or give this one a more specific match."),
      );
    }
  }
}

function warnOfTakenHosts(ports: readonly ResolvedPort[], { context }: GatewayScope): void {
  for (const [route, onPorts] of groupBy(
    ports.flatMap(({ routes }) => routes),
    (one) => one.route,
  )) {
    if (onPorts.some(({ hosts }) => hosts.length > 0)) continue;
    const evidence =
      "The route gets no requests: each of its hostnames belongs to a more specific listener than those it is attached to.";
    context.collector.warn(
      route,
      new ProblemError("UnreachableRule", evidence, "Attach it to that listener.", { severity: "Failed" }),
    );
  }
}

/** One that exists outlives its last route, which may be moving, or of a kind that cannot be listed just now. */
const hasListener = ({ port, routes }: ResolvedPort, { behaviour, plan }: GatewayScope): boolean =>
  behaviour.listensWithoutRoutes ||
  routes.length > 0 ||
  Boolean(plan?.live?.listeners.some((one) => one.port === port));

export function routeRequests(ports: readonly ResolvedPort[], scope: GatewayScope): Routed {
  const outcomes = new Map<RouteObject, RouteOutcome>();
  const translated = translateRoutes(ports, outcomes, scope);
  const pack = (rules: RankedRule[]): RankedRule[] =>
    isSet(scope.resolved.gateway, packRulesAnnotation) ? packed(rules) : rules;
  const all = placeRules(ports, translated, scope);
  const wanted = all.map(pack);
  const refused = pastQuotas(translated, wanted.flat(), scope);
  for (const [route, refusal] of refused) outcomes.set(route, { ...outcomes.get(route), refusal });
  const routes = translated.filter(({ route }) => !refused.has(route));
  const placed = refused.size > 0 ? placeRules(ports, routes, scope) : all;
  const admitted = refused.size > 0 ? placed.map(pack) : wanted;
  warnOfUnreachable(routes, placed, scope);
  warnOfTakenHosts(ports, scope);
  return {
    outcomes,
    targetGroups: routes.flatMap(({ targetGroups }) => targetGroups),
    listeners: new Map(
      ports.flatMap((onPort, index) => {
        const rules = (admitted[index] ?? []).map(({ rule }) => rule);
        return hasListener(onPort, scope) ? [[onPort.port, { defaultActions: [notFound], rules }] as const] : [];
      }),
    ),
  };
}
