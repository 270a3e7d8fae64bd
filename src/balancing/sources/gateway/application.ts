// The listeners of an ALB, from the HTTPRoutes and GRPCRoutes that are attached to them.

import { describeRef } from "../../../api/ref.ts";
import { groupBy, isDefined } from "../../../common/collections.ts";
import type { DesiredTargetGroup } from "../../model/desired.ts";
import type { RouteObject } from "../../model/gateway-objects.ts";
import { packRulesAnnotation } from "../../model/objects.ts";
import { shadows } from "../../model/overlap.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { isSet } from "../annotations/own.ts";
import { attempt } from "../attempt.ts";
import { notFound } from "../shared/actions.ts";
import { askingForIsolation, placeRules } from "./isolation.ts";
import { packed } from "./packing.ts";
import { pastQuotas, ruleExcess } from "./quotas.ts";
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

interface Admission extends Pick<Routed, "refusedListeners"> {
  readonly routes: readonly TranslatedRoute[];
  /** For each port. */
  readonly placed: readonly RankedRule[][];
  /** The same, as AWS gets them. */
  readonly admitted: readonly RankedRule[][];
}

/** The routes that the load balancer's quotas have room for. The others are refused in `outcomes`. */
function withinQuotas(
  ports: readonly ResolvedPort[],
  translated: readonly TranslatedRoute[],
  outcomes: Map<RouteObject, RouteOutcome>,
  scope: GatewayScope,
): Admission {
  const admit = (routes: readonly TranslatedRoute[]): Admission => {
    const placed = placeRules(ports, routes, scope);
    const isPacked = isSet(scope.resolved.gateway, packRulesAnnotation);
    return { routes, placed, admitted: isPacked ? placed.map((rules) => packed(rules)) : placed };
  };
  const without = (before: Admission, refused: ReadonlyMap<RouteObject, ProblemError>): Admission => {
    for (const [route, refusal] of refused) outcomes.set(route, { ...outcomes.get(route), refusal });
    return refused.size > 0 ? admit(before.routes.filter(({ route }) => !refused.has(route))) : before;
  };
  const all = admit(translated);
  // What is still too much then is owed to the rules that isolate listeners.
  for (let now = without(all, pastQuotas(translated, all.admitted.flat(), scope)); ; ) {
    const excess = ruleExcess(now.routes, now.admitted.flat(), scope);
    if (!excess) return now;
    const { listeners, routes } = askingForIsolation(now.routes, now.admitted.flat(), scope);
    const refusedListeners = new Map(listeners.slice(-excess.count).map((one) => [one, excess.ofListener(one)]));
    const newest = routes.at(-1);
    if (refusedListeners.size > 0 || !newest) return { ...now, refusedListeners };
    now = without(now, new Map([[newest, excess.ofRoute]]));
  }
}

export function routeRequests(ports: readonly ResolvedPort[], scope: GatewayScope): Routed {
  const outcomes = new Map<RouteObject, RouteOutcome>();
  const translated = translateRoutes(ports, outcomes, scope);
  const { routes, placed, admitted, refusedListeners } = withinQuotas(ports, translated, outcomes, scope);
  warnOfUnreachable(routes, placed, scope);
  warnOfTakenHosts(ports, scope);
  return {
    outcomes,
    refusedListeners,
    targetGroups: routes.flatMap(({ targetGroups }) => targetGroups),
    listeners: new Map(
      ports.flatMap((onPort, index) => {
        const rules = (admitted[index] ?? []).map(({ rule }) => rule);
        return hasListener(onPort, scope) ? [[onPort.port, { defaultActions: [notFound], rules }] as const] : [];
      }),
    ),
  };
}
