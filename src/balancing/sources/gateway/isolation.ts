// The 404 rules that keep a request for one listener's hostname from the routes of another, and their share of the quota.

import { refOf } from "../../../api/ref.ts";
import { groupBy, unique } from "../../../common/collections.ts";
import type { RouteObject } from "../../model/gateway-objects.ts";
import { hostsOf } from "../../model/hosts.ts";
import type { LiveRule } from "../../model/live.ts";
import { memberKey } from "../../model/objects.ts";
import { shadows } from "../../model/overlap.ts";
import { ruleKey } from "../../model/routing.ts";
import { notFound } from "../shared/actions.ts";
import { withDefaultTags } from "../shared/tags.ts";
import { includesHost } from "./hostnames.ts";
import { type CheckedListener, wasAccepted } from "./listeners.ts";
import { fitsLimits, hostConditions } from "./matches.ts";
import { byPrecedence } from "./precedence.ts";
import { liveRuleKeys } from "./quotas.ts";
import type { ResolvedPort } from "./resolve.ts";
import type { RankedRule } from "./rules.ts";
import type { GatewayScope } from "./scope.ts";

interface RouteRules {
  readonly route: RouteObject;
  readonly rules: readonly RankedRule[];
}

/** What a route that is not applied may go on serving on a port. */
function keptRulesOf(route: RouteObject, port: number, { plan, context: { records } }: GatewayScope): LiveRule[] {
  const rules = plan?.live?.listeners.find((one) => one.port === port)?.rules ?? [];
  const recorded = records[memberKey(route)]?.rules ?? [];
  return rules.filter((rule) => recorded.includes(ruleKey(port, rule)));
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
  const applied = new Set(rules.map(({ route }) => route));
  const kept = routes.flatMap(({ route, hosts }) =>
    applied.has(route) ? [] : keptRulesOf(route, port, scope).map((rule) => ({ route, hosts, rule })),
  );
  const mayServe = (route: RouteObject): boolean =>
    applied.has(route) || Object.keys(context.records).length === 0 || kept.some((one) => one.route === route);
  const attached = unique(routes.flatMap(({ route, hosts }) => (mayServe(route) ? hosts : [])));
  return unique(listeners.flatMap(({ spec }) => spec.hostname ?? [])).flatMap((host) => {
    const conditions = hostConditions(host, behaviour);
    const own = [
      ...rules.filter((one) => one.host === host),
      ...kept.filter(({ hosts, rule }) => hosts.includes(host) && hostsOf(rule.conditions)?.includes(host)),
    ];
    const isNeeded =
      fitsLimits(conditions) &&
      attached.some((other) => other !== host && includesHost(other, host)) &&
      !own.some(({ rule }) => shadows(rule.conditions, conditions));
    const rule = { conditions, actions: [notFound], transforms: [], owner, tags };
    return isNeeded ? { port, host, rank: [-1], route: resolved.gateway, ruleIndex: 0, matchIndex: 0, rule } : [];
  });
}

/** For each port, the rules of these routes and those that isolate its listeners, in order. */
export function placeRules(
  ports: readonly ResolvedPort[],
  routes: readonly RouteRules[],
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

/** The new listeners, and the new or edited routes, that have brought isolating rules which AWS lacks. The newest is last. */
export function askingForIsolation(
  routes: readonly RouteRules[],
  placed: readonly RankedRule[],
  scope: GatewayScope,
): { listeners: CheckedListener[]; routes: RouteObject[] } {
  const live = liveRuleKeys(scope);
  const isNew = ({ port, rule }: RankedRule): boolean => !live.has(ruleKey(port, rule));
  const added = placed.filter((one) => one.route === scope.resolved.gateway && isNew(one));
  const isIsolated = ({ spec }: CheckedListener): boolean =>
    added.some(({ port, host }) => port === spec.port && host === spec.hostname);
  const isEdited = (route: RouteObject): boolean => placed.some((one) => one.route === route && isNew(one));
  const isCause = (rule: RankedRule): boolean =>
    added.some(({ port, host }) => port === rule.port && includesHost(rule.host, host));
  return {
    listeners: scope.resolved.listeners.filter((one) => !one.refusal && isIsolated(one) && !wasAccepted(one)),
    routes: routes.flatMap(({ route, rules }) => (rules.some(isCause) && isEdited(route) ? route : [])),
  };
}
