// Tells a route that moves to another Gateway from one that only leaves this one.

import { gateways, isParentGroup, listenerSets } from "../../../../api/gateway.ts";
import { keyOf } from "../../../../api/ref.ts";
import { unique } from "../../../../common/collections.ts";
import type { GatewayObject, RouteObject } from "../../../model/gateway-objects.ts";
import { allowDowntimeAnnotation, memberKey } from "../../../model/objects.ts";
import type { Departure } from "../../../model/translation.ts";
import { isSet } from "../../annotations/own.ts";
import type { TranslationContext } from "../../context.ts";
import { claimOf } from "../classes.ts";

interface Parent {
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

const describe = (parent: Parent): string => `${parent.kind} ${keyOf(parent)}`;

function parentsOf(route: RouteObject): Parent[] {
  return (route.spec.parentRefs ?? []).flatMap(({ group, kind = "", namespace = route.namespace, name }) =>
    isParentGroup(group) && [gateways.kind, listenerSets.kind].includes(kind) ? { kind, namespace, name } : [],
  );
}

/** For its record. */
export const parentNames = (route: RouteObject): string => unique(parentsOf(route).map(describe)).sort().join();

function gatewayBehind({ kind, namespace, name }: Parent, { view }: TranslationContext): GatewayObject | undefined {
  if (kind === gateways.kind) return view.gateways.gateway(namespace, name);
  const ref = view.gateways.listenerSet(namespace, name)?.spec.parentRef;
  return ref && view.gateways.gateway(ref.namespace ?? namespace, ref.name);
}

/**
 * For a route that is no longer attached here. It is moving if it has exchanged a parent for one that is Ballast's, or
 * that does not exist yet.
 */
export function departureOf(
  route: RouteObject,
  from: GatewayObject,
  context: TranslationContext,
): Departure | undefined {
  const before = context.records[memberKey(route)]?.claims.parents?.split(",");
  const isImpatient = [route, from].some((object) => isSet(object, allowDowntimeAnnotation));
  const parents = parentsOf(route).map((parent) => ({
    name: describe(parent),
    gateway: gatewayBehind(parent, context),
  }));
  if (!before || isImpatient || route.isDeleting || parents.some(({ gateway }) => gateway?.uid === from.uid))
    return undefined;
  if (before.every((name) => parents.some((parent) => parent.name === name))) return undefined;
  const departures = parents.flatMap(({ name: parent, gateway }): Departure[] => {
    if (before.includes(parent)) return [];
    if (!gateway) return [{ contributor: route, parent, destination: undefined }];
    const source = claimOf(gateway, context.view, context.settings)?.source;
    return source ? [{ contributor: route, parent, destination: { source, name: keyOf(gateway) } }] : [];
  });
  return departures.find(({ destination }) => destination) ?? departures[0];
}
