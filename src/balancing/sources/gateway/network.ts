// The listeners of an NLB. It cannot tell connections apart, so each port serves its oldest route.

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

function warnOfLosers({ port, routes }: ResolvedPort, winner: ResolvedRoute, { context }: GatewayScope): void {
  const backendsOf = ({ route, backends }: ResolvedRoute): unknown =>
    backends.flat().map(({ ref }) => [ref.kind, ref.namespace ?? route.namespace, ref.name, ref.port]);
  for (const loser of routes.slice(routes.findIndex(({ route }) => route === winner.route) + 1)) {
    // A TCPRoute and a UDPRoute to one Service is the way to serve both on a port.
    if (sameValue(backendsOf(loser), backendsOf(winner))) continue;
    const evidence = `Port ${port} sends all its traffic to the older ${describeRef(winner.route)}, since an NLB cannot choose by protocol or hostname.`;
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

export function routeConnections(ports: readonly ResolvedPort[], scope: GatewayScope): Routed {
  const free = new Set(ports);
  const targetGroups = new Map<string, DesiredTargetGroup>();
  const outcomes = new Map<RouteObject, RouteOutcome>();
  const listeners: [number, ListenerRouting][] = [];
  for (const resolved of scope.resolved.routes) {
    const { route } = resolved;
    const won = [...free].filter(({ routes }) => routes.some((one) => one.route === route));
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
    if (refusal && !hasServed(route, scope)) continue;
    for (const onPort of won) {
      free.delete(onPort);
      warnOfLosers(onPort, resolved, scope);
    }
  }
  return { listeners: new Map(listeners), targetGroups: [...targetGroups.values()], outcomes };
}
