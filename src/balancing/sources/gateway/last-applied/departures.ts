// Tells a route that moves to another Gateway from one that only leaves this one.

import { describeRef, keyOf } from "../../../../api/ref.ts";
import { unique } from "../../../../common/collections.ts";
import type { GatewayObject, RouteObject } from "../../../model/gateway-objects.ts";
import { allowDowntimeAnnotation, memberKey } from "../../../model/objects.ts";
import type { Departure } from "../../../model/translation.ts";
import { isSet } from "../../annotations/own.ts";
import type { TranslationContext } from "../../context.ts";
import { claimOf } from "../classes.ts";
import { gatewayBehind, parentsOf } from "../relatives.ts";

/** For its record. */
export const parentNames = (route: RouteObject): string => unique(parentsOf(route).map(describeRef)).sort().join();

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
    name: describeRef(parent),
    gateway: gatewayBehind(parent, context.view.gateways),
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
