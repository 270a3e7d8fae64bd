// Which objects name a Gateway, and which they name, whether or not those exist or admit them.

import { gateways, isParentGroup, listenerSets, type Reference } from "../../../api/gateway.ts";
import { keyOf, type ObjectRef } from "../../../api/ref.ts";
import { unique } from "../../../common/collections.ts";
import type { GatewayObject, GatewayView, ListenerSetObject, RouteObject } from "../../model/gateway-objects.ts";

/** A route or a ListenerSet. */
export interface Child extends ObjectRef {
  readonly namespace: string;
  readonly spec: { readonly parentRefs?: readonly Reference[]; readonly parentRef?: Reference };
}

export type ParentRef = ObjectRef & { readonly namespace: string };

/** Undefined for a parent of another kind, such as the Service of a mesh. */
export function parentNamedBy(ref: Reference, from: Pick<Child, "namespace">): ParentRef | undefined {
  const { group, kind = gateways.kind, namespace = from.namespace, name } = ref;
  const isOurs = isParentGroup(group) && [gateways.kind, listenerSets.kind].includes(kind);
  return isOurs ? { apiVersion: gateways.apiVersion, kind, namespace, name } : undefined;
}

export function parentsOf(child: Child): ParentRef[] {
  const { parentRef, parentRefs = [] } = child.spec;
  return (parentRef ? [parentRef] : parentRefs).flatMap((ref) => parentNamedBy(ref, child) ?? []);
}

/** The Gateway that a parent is, or that it belongs to. */
export function gatewayBehind({ kind, namespace, name }: ParentRef, view: GatewayView): GatewayObject | undefined {
  if (kind === gateways.kind) return view.gateway(namespace, name);
  const listenerSet = view.listenerSet(namespace, name);
  const [parent] = listenerSet ? parentsOf(listenerSet) : [];
  return parent?.kind === gateways.kind ? gatewayBehind(parent, view) : undefined;
}

export function childrenOf(
  gateway: GatewayObject,
  view: GatewayView,
): { listenerSets: readonly ListenerSetObject[]; routes: RouteObject[] } {
  const sets = view.listenerSets(gateway);
  return { listenerSets: sets, routes: unique([gateway, ...sets].flatMap((parent) => view.routes(parent))) };
}

/** As `namespace/name`. */
export function servicesOf({ namespace: own, spec }: RouteObject): string[] {
  return (spec.rules ?? [])
    .flatMap(({ backendRefs = [] }) => backendRefs)
    .flatMap(({ kind, namespace = own, name }) => (kind === "Service" ? keyOf({ namespace, name }) : []));
}
