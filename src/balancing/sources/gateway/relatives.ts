// Which objects name a Gateway, and which they name, whether or not those exist or admit them.

import { gatewayGroup, gateways, listenerSets, type Reference } from "../../../api/gateway.ts";
import { keyOf, type ObjectRef } from "../../../api/ref.ts";
import { unique } from "../../../common/collections.ts";
import type { GatewayObject, GatewayView, ListenerSetObject, RouteObject } from "../../model/gateway-objects.ts";

/** A route or a ListenerSet. */
export interface Child extends ObjectRef {
  readonly namespace: string;
  readonly spec: { readonly parentRefs?: readonly Reference[]; readonly parentRef?: Reference };
}

export type ParentRef = ObjectRef & { readonly namespace: string };

/** Without the parents of other kinds, such as the Services of a mesh. */
export function parentsOf({ namespace: own, spec }: Child): ParentRef[] {
  return (spec.parentRef ? [spec.parentRef] : (spec.parentRefs ?? [])).flatMap((ref) => {
    const { group, kind = gateways.kind, namespace = own, name } = ref;
    const isOurs = (group || gatewayGroup) === gatewayGroup && [gateways.kind, listenerSets.kind].includes(kind);
    return isOurs ? { apiVersion: gateways.apiVersion, kind, namespace, name } : [];
  });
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
