// Which Gateway listener takes a request, and why one route's rule wins over the others that match it.

import { describeRef, type ObjectRef } from "../../api/ref.ts";
import type { GatewayObject, RouteObject } from "../../balancing/model/gateway-objects.ts";
import type { LiveListener, LiveRule } from "../../balancing/model/live.ts";
import type { Condition } from "../../balancing/model/routing.ts";
import { claimOf } from "../../balancing/sources/gateway/classes.ts";
import { includesHost } from "../../balancing/sources/gateway/hostnames.ts";
import { compareConditions } from "../../balancing/sources/gateway/precedence.ts";
import { resolveGateway } from "../../balancing/sources/gateway/resolve.ts";
import type { BalancingDeps } from "../../balancing/stacks/deps.ts";
import type { StackObjects } from "../../balancing/stacks/objects.ts";
import { listInWords, quote } from "../../common/text.ts";
import { routesOf } from "../gateway-family.ts";
import { type HttpRequest, matchRule } from "./decide/request.ts";
import { note, type TreeNode } from "./result.ts";

export const routeNamesHost = ({ spec }: RouteObject, host: string): boolean =>
  (spec.hostnames ?? []).some((hostname) => includesHost(hostname, host));

export function gatewayNamesHost(gateway: GatewayObject, host: string, objects: StackObjects): boolean {
  const listeners = [gateway, ...objects.view.gateways.listenerSets(gateway)].flatMap(({ spec }) => spec.listeners);
  return (
    listeners.some(({ hostname }) => hostname && includesHost(hostname, host)) ||
    routesOf(gateway, objects).some((route) => routeNamesHost(route, host))
  );
}

export const gatewayTakesAnyHost = (gateway: GatewayObject, objects: StackObjects): boolean =>
  gateway.spec.listeners.some(({ hostname }) => !hostname) &&
  routesOf(gateway, objects).some(({ kind, spec }) => kind === "HTTPRoute" && !spec.hostnames?.length);

/** Names the Gateway's listener for a request, and says which routes for its host have no rule there. */
export function listenerNotes(
  { objects, settings }: BalancingDeps,
  gateway: GatewayObject,
  { port, host, owner }: { readonly port: number; readonly host: string; readonly owner: ObjectRef | undefined },
): TreeNode[] {
  const claim = claimOf(gateway, objects.view, settings);
  const resolved = claim && resolveGateway(gateway, claim, objects.view);
  const onPort = resolved?.ports.find((one) => one.port === port);
  if (!resolved || !onPort) return [];
  const winner = onPort.routes.find(({ route }) => owner && describeRef(route) === describeRef(owner));
  const fitting = (winner?.listeners ?? onPort.listeners).filter(
    ({ spec }) => spec.port === port && includesHost(spec.hostname, host),
  );
  const listener = fitting.find((one) => fitting.every(({ spec }) => includesHost(spec.hostname, one.spec.hostname)));
  if (!listener) {
    const hostnames = listInWords(onPort.listeners.flatMap(({ spec }) => spec.hostname ?? []));
    return hostnames ? [note(`On this port ${describeRef(gateway)} serves only ${hostnames}.`, "bad")] : [];
  }
  const absent = resolved.routes
    .filter(({ listeners }) => (winner ? listeners.length === 0 : !listeners.includes(listener)))
    .filter(({ route }) => routeNamesHost(route, host))
    .map(({ route }) =>
      note(`${describeRef(route)} names this host, and is not attached to that listener.`, "warning"),
    );
  return [note(`It enters by listener ${quote(listener.spec.name)} of ${describeRef(listener.parent)}.`), ...absent];
}

/** In the order in which the specification compares two matches. */
const criteria: readonly (readonly [fields: readonly Condition["field"][], why: string])[] = [
  [["host-header"], "its hostname is less specific"],
  [["path-pattern"], "its path is less specific"],
  [["http-request-method", "http-header", "query-string"], "it has fewer conditions"],
];

function whyLater(winner: LiveRule, later: LiveRule): string {
  const among = ({ conditions }: LiveRule, fields: readonly string[]): Condition[] =>
    conditions.filter(({ field }) => fields.includes(field));
  const [, why = "of equal matches the oldest route's wins, and then the first by name"] =
    criteria.find(([fields]) => compareConditions(among(winner, fields), among(later, fields)) < 0) ?? [];
  return why;
}

/** The first rule of each other route that would take the request without the winner. */
export function rivalNotes(
  listener: LiveListener,
  winner: LiveRule,
  request: HttpRequest,
  ownerOf: (rule: LiveRule) => ObjectRef | undefined,
): TreeNode[] {
  const nameOf = (rule: LiveRule): string | undefined => {
    const owner = ownerOf(rule);
    return owner?.kind.endsWith("Route") ? describeRef(owner) : undefined;
  };
  const seen = new Set([undefined, nameOf(winner)]);
  return listener.rules.flatMap((rule) => {
    const name = nameOf(rule);
    if (rule.priority <= winner.priority || seen.has(name) || !matchRule([rule], request).rule) return [];
    seen.add(name);
    return note(`Rule ${rule.priority}, of ${name}, matches too and comes later: ${whyLater(winner, rule)}.`);
  });
}
