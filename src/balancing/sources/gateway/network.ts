// The listeners of an NLB. It cannot tell connections apart, so each port serves one route.

import { describeRef, keyOf, refOf } from "../../../api/ref.ts";
import { isDefined } from "../../../common/collections.ts";
import { sameValue } from "../../../common/digest.ts";
import type { DesiredTargetGroup } from "../../model/desired.ts";
import type { RouteObject } from "../../model/gateway-objects.ts";
import { memberKey } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { ForwardAction } from "../../model/routing.ts";
import { attempt } from "../attempt.ts";
import { nameAfterObject } from "../shared/names.ts";
import { withDefaultTags } from "../shared/tags.ts";
import { checkWeightsAllowed } from "../shared/target-group.ts";
import { listenerSettingsOf } from "./config/index.ts";
import { groupIdsOf, liveRoutesOf } from "./last-applied/live-routes.ts";
import type { ResolvedPort, ResolvedRoute } from "./resolve.ts";
import { RouteGroups, sharedIdentity } from "./route-groups.ts";
import type { GatewayScope, ListenerRouting, Routed, RouteOutcome } from "./scope.ts";
import { weightedGroups } from "./weights.ts";

/** Has no binding, so the NLB resets connections and drops datagrams, which is what the specification asks of an invalid backend. */
function emptyGroup(
  route: RouteObject,
  { port, protocol }: ResolvedPort,
  { resolved, context }: GatewayScope,
): DesiredTargetGroup {
  const { gateway } = resolved;
  const groupProtocol = protocol === "TLS" ? "TCP" : protocol;
  return {
    resourceId: `${keyOf(gateway)}:no-backend:${groupProtocol}:${port}`,
    name: nameAfterObject(gateway, [context.settings.cluster, gateway.uid, "no-backend", groupProtocol, port]),
    owner: refOf(route),
    targetType: "ip",
    targetTypeIsStated: true,
    port,
    protocol: groupProtocol,
    ipAddressType: "ipv4",
    healthCheck: {
      protocol: "TCP",
      port: "traffic-port",
      intervalSeconds: 15,
      healthyThreshold: 3,
      unhealthyThreshold: 3,
    },
    tags: withDefaultTags({}, context.settings),
    attributes: {},
  };
}

function forwardOf(
  { route, backends }: ResolvedRoute,
  onPort: ResolvedPort,
  groups: RouteGroups,
  scope: GatewayScope,
): ForwardAction["groups"] | undefined {
  const weighted = weightedGroups(
    backends.flatMap((_, index) => groups.ofRule(index, onPort.protocol)),
    "The route",
  );
  checkWeightsAllowed(weighted?.length ?? 0, scope.context.settings);
  if (weighted || !scope.behaviour.resetsWithoutBackend) return weighted;
  const group = emptyGroup(route, onPort, scope);
  groups.all.set(group.resourceId, group);
  return [{ group: group.resourceId }];
}

function warnOfLosers(
  { port, routes }: ResolvedPort,
  [winner, ...losers]: readonly ResolvedRoute[],
  { context }: GatewayScope,
): void {
  if (!winner) return;
  const backendsOf = ({ route, backends }: ResolvedRoute): unknown =>
    backends.flat().map(({ ref }) => [ref.kind, ref.namespace ?? route.namespace, ref.name, ref.port]);
  for (const loser of losers) {
    // A TCPRoute and a UDPRoute to one Service is the way to serve both on a port.
    if (sameValue(backendsOf(loser), backendsOf(winner))) continue;
    const isOlder = routes.find((one) => one === winner || one === loser) === winner;
    const name = describeRef(winner.route);
    const evidence = `Port ${port} sends all its traffic to ${isOlder ? `the older ${name}` : `${name}, whose listener comes first`}, since an NLB cannot choose by protocol or hostname.`;
    context.collector.warn(
      loser.route,
      new ProblemError("UnreachableRule", evidence, "Attach this route to a listener on another port.", {
        severity: "Failed",
      }),
    );
  }
}

/** @throws ProblemError */
function listenersOf(
  resolved: ResolvedRoute,
  ports: readonly ResolvedPort[],
  groups: RouteGroups,
  scope: GatewayScope,
): [number, ListenerRouting][] {
  return ports.flatMap((onPort): [number, ListenerRouting][] => {
    const weighted = forwardOf(resolved, onPort, groups, scope);
    if (!weighted) return [];
    const { stickiness } = listenerSettingsOf(scope.configuration, onPort.port, onPort.protocol, scope.context);
    const defaultActions = [{ type: "forward" as const, groups: weighted, stickiness }];
    return [[onPort.port, { defaultActions, defaultOwner: refOf(resolved.route), rules: [] }]];
  });
}

/** Without any record, as after a takeover, it may have. */
function hasServed(route: RouteObject, { plan, context: { records } }: GatewayScope): boolean {
  if (Object.keys(records).length === 0) return plan?.live !== undefined;
  return Boolean(records[memberKey(route)]?.rules.length);
}

function isLiveOn(port: number, { kind, namespace, name }: RouteObject, { plan, context }: GatewayScope): boolean {
  return (plan?.live ? liveRoutesOf(plan.live) : [])
    .flatMap((live) => (live.listener.port === port ? groupIdsOf(live, context) : []))
    .some((group) => group.kind === kind && group.route === `${namespace}-${name}`);
}

/** The routes of the Gateway's own listeners, then those of each ListenerSet's. Among them, the oldest comes first. */
function contendersFor({ port, listeners, routes }: ResolvedPort, scope: GatewayScope): ResolvedRoute[] {
  const rankOf = (one: ResolvedRoute): number => {
    // Upstream serves the oldest, whatever its listener, and its clients must not lose it.
    if (one === routes[0] && !scope.behaviour.isolatesListeners && isLiveOn(port, one.route, scope)) return -1;
    const parent = listeners.find((listener) => one.listeners.includes(listener))?.parent;
    return listeners.findIndex((listener) => listener.parent === parent);
  };
  return routes.toSorted((a, b) => rankOf(a) - rankOf(b));
}

/** @param passedOver the routes that are refused, and leave their ports to others */
export function routeConnections(
  ports: readonly ResolvedPort[],
  scope: GatewayScope,
  passedOver: ReadonlyMap<RouteObject, RouteOutcome> = new Map(),
): Routed {
  const contenders = new Map(
    ports.map((onPort) => [onPort, contendersFor(onPort, scope).filter(({ route }) => !passedOver.has(route))]),
  );
  const targetGroups = new Map<string, DesiredTargetGroup>();
  const [outcomes, leaving] = [new Map(passedOver), new Map(passedOver)];
  const listeners: [number, ListenerRouting][] = [];
  for (const resolved of scope.resolved.routes.filter(({ route }) => !passedOver.has(route))) {
    const { route } = resolved;
    const won = ports.filter((onPort) => contenders.get(onPort)?.[0]?.route === route);
    const groups = new RouteGroups(resolved, scope);
    const refusal = attempt(() => {
      const own = listenersOf(resolved, won, groups, scope);
      const rival = [...groups.all.keys()].map((id) => targetGroups.get(id)).find(isDefined);
      if (rival) throw sharedIdentity(rival);
      listeners.push(...own);
      for (const [id, group] of groups.all) targetGroups.set(id, group);
      return undefined;
    });
    outcomes.set(route, { refusal, faults: groups.faults });
    // A refused route that has served keeps its ports, or a bad edit would send its clients to another's backend.
    if (refusal && !hasServed(route, scope)) leaving.set(route, { refusal, faults: groups.faults });
  }
  if (leaving.size > passedOver.size) return routeConnections(ports, scope, leaving);
  for (const [onPort, routes] of contenders) warnOfLosers(onPort, routes, scope);
  return { listeners: new Map(listeners), targetGroups: [...targetGroups.values()], outcomes };
}
