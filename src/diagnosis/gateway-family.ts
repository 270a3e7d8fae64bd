// A Gateway with the objects around it, for choosing what to read and what to show.

import { gateways } from "../api/gateway.ts";
import { describeRef, type ObjectRef } from "../api/ref.ts";
import type { GatewayObject, RouteObject } from "../balancing/model/gateway-objects.ts";
import type { Member } from "../balancing/model/objects.ts";
import { childrenOf, servicesOf } from "../balancing/sources/gateway/relatives.ts";
import { backendServices } from "../balancing/sources/index.ts";
import type { StackObjects } from "../balancing/stacks/objects.ts";

export const isGateway = (object: Member): object is GatewayObject => object.kind === gateways.kind;

/** The routes that name the object, attached or not. Only a Gateway has any. */
export const routesOf = (object: Member, { view }: StackObjects): RouteObject[] =>
  isGateway(object) ? childrenOf(object, view.gateways).routes : [];

/** The object, and the ListenerSets and routes that name it. */
export function familyOf(object: Member, { view }: StackObjects): ObjectRef[] {
  return isGateway(object) ? [object, ...Object.values(childrenOf(object, view.gateways)).flat()] : [object];
}

/** The Gateways that a route or ListenerSet names, itself or through a ListenerSet. */
export function gatewaysOf(child: ObjectRef, objects: StackObjects): GatewayObject[] {
  const isChild = (ref: ObjectRef): boolean => describeRef(ref) === describeRef(child);
  return objects.caches.gateway.gateways.values().filter((gateway) => familyOf(gateway, objects).some(isChild));
}

/** The Services that the object or its routes forward to, as `namespace/name`. */
export const servicesBehind = (object: Member, objects: StackObjects): string[] => [
  ...backendServices(object),
  ...routesOf(object, objects).flatMap(servicesOf),
];
