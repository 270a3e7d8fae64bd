// A Gateway's listeners, attached routes and backends, from the cluster's objects alone.

import { describeRef } from "../../../api/ref.ts";
import { groupBy, unique } from "../../../common/collections.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { GatewayObject, ListenerSetObject, RouteObject } from "../../model/gateway-objects.ts";
import { type Attachment, attach, hostsOnPort, whyNotAllowed } from "./attachment.ts";
import { type ResolvedBackend, resolveBackend } from "./backends.ts";
import type { Claim, ClassBehaviour } from "./classes.ts";
import { ConditionError } from "./fault.ts";
import {
  type BalancerType,
  type CheckedListener,
  checkListeners,
  type ListenerParent,
  type PortProtocol,
  portProtocolOf,
} from "./listeners.ts";
import { oldestFirst } from "./precedence.ts";
import { parentNamedBy } from "./relatives.ts";

export interface ResolvedRoute {
  readonly route: RouteObject;
  /** One for each entry of `parentRefs` that names this Gateway or one of its ListenerSets. */
  readonly attachments: readonly Attachment[];
  /** Of all those. */
  readonly listeners: readonly CheckedListener[];
  /** For each of its rules. */
  readonly backends: readonly (readonly ResolvedBackend[])[];
}

export interface RouteOnPort extends ResolvedRoute {
  /** Undefined stands for any host. Empty when more specific listeners own all of the route's. */
  readonly hosts: readonly (string | undefined)[];
}

/** What becomes one listener in AWS. */
export interface ResolvedPort {
  readonly port: number;
  readonly protocol: PortProtocol;
  readonly listeners: readonly CheckedListener[];
  /** Oldest first. */
  readonly routes: readonly RouteOnPort[];
}

export interface ResolvedGateway {
  readonly gateway: GatewayObject;
  readonly type: BalancerType;
  /** All that name the Gateway, oldest first. */
  readonly listenerSets: readonly { readonly listenerSet: ListenerSetObject; readonly refusal?: ConditionError }[];
  /** The Gateway's own, then those of the ListenerSets that it allows. */
  readonly listeners: readonly CheckedListener[];
  /** All that name the Gateway or one of its ListenerSets, attached or not, oldest first. */
  readonly routes: readonly ResolvedRoute[];
  /** Of the accepted listeners, by rising number. */
  readonly ports: readonly ResolvedPort[];
}

export function portsOf(
  served: readonly CheckedListener[],
  routes: readonly ResolvedRoute[],
  behaviour: ClassBehaviour,
): ResolvedPort[] {
  const byPort = [...groupBy(served, ({ spec }) => spec.port)].sort(([a], [b]) => a - b);
  return byPort.map(([port, listeners]) => ({
    port,
    protocol: portProtocolOf(listeners),
    listeners,
    routes: routes.flatMap((resolved) => {
      const own = listeners.filter((listener) => resolved.listeners.includes(listener));
      if (own.length === 0) return [];
      // Upstream counts the hostnames of invalid listeners too, once a valid one has brought the route to the port.
      const invalid = behaviour.isolatesListeners
        ? []
        : resolved.listeners.filter(({ spec, refusal }) => refusal && spec.port === port);
      return { ...resolved, hosts: hostsOnPort(resolved.route, [...own, ...invalid], listeners, behaviour) };
    }),
  }));
}

function attachmentsOf(
  route: RouteObject,
  parents: readonly { readonly parent: ListenerParent; readonly refusal?: ConditionError }[],
  listeners: readonly CheckedListener[],
  view: ClusterView,
): Attachment[] {
  return (route.spec.parentRefs ?? []).flatMap((parentRef) => {
    const named = parentNamedBy(parentRef, route);
    const { parent, refusal } = (named && parents.find((one) => describeRef(one.parent) === describeRef(named))) ?? {};
    if (!parent) return [];
    if (!refusal)
      return attach(route, parentRef, { parent, all: listeners.filter((one) => one.parent === parent) }, view);
    const evidence = `${describeRef(parent)} is not attached. ${refusal.evidence}`;
    return { parentRef, listeners: [], refusal: new ConditionError("NoMatchingParent", evidence, refusal.remedy) };
  });
}

export function resolveGateway(
  gateway: GatewayObject,
  { source, behaviour }: Claim,
  view: ClusterView,
): ResolvedGateway {
  const type = source === "alb-gateway" ? "application" : "network";
  const listenerSets = view.gateways
    .listenerSets(gateway)
    .toSorted(oldestFirst)
    .map((listenerSet) => ({ listenerSet, refusal: whyNotAllowed(listenerSet, gateway, view) }));
  const parents = [
    { parent: gateway, refusal: undefined },
    ...listenerSets.map(({ listenerSet, refusal }) => ({ parent: listenerSet, refusal })),
  ];
  const allowed = parents.flatMap(({ parent, refusal }) => (refusal ? [] : [parent]));
  const listeners = checkListeners(allowed, type, behaviour);
  const candidates = unique(parents.flatMap(({ parent }) => view.gateways.routes(parent))).sort(oldestFirst);
  const routes = candidates.flatMap((route): ResolvedRoute[] => {
    const attachments = attachmentsOf(route, parents, listeners, view);
    if (attachments.length === 0) return [];
    const backends = (route.spec.rules ?? []).map(({ backendRefs = [] }) =>
      backendRefs.map((ref) => ({ ref, backend: resolveBackend(route, ref, view, behaviour) })),
    );
    return [{ route, attachments, listeners: unique(attachments.flatMap((one) => one.listeners)), backends }];
  });
  const accepted = listeners.filter(({ refusal }) => !refusal);
  return { gateway, type, listenerSets, listeners, routes, ports: portsOf(accepted, routes, behaviour) };
}

/** For listeners that are valid, and that the load balancer cannot take. */
export function withRefused(
  resolved: ResolvedGateway,
  refusals: ReadonlyMap<CheckedListener, ConditionError>,
  behaviour: ClassBehaviour,
): ResolvedGateway {
  if (refusals.size === 0) return resolved;
  const refused = new Map([...refusals].map(([listener, refusal]) => [listener, { ...listener, refusal }]));
  const updated = <T extends Pick<Attachment, "listeners">>(holder: T): T => ({
    ...holder,
    listeners: holder.listeners.map((listener) => refused.get(listener) ?? listener),
  });
  const routes = resolved.routes.map((one) => ({ ...updated(one), attachments: one.attachments.map(updated) }));
  const accepted = resolved.listeners.filter((listener) => !listener.refusal && !refusals.has(listener));
  return { ...updated(resolved), routes, ports: portsOf(accepted, routes, behaviour) };
}
