// What translating a Gateway found about each of its parts. Conditions follow from this and from what AWS then did.

import type { ParentReference, RouteGroupKind } from "../../api/gateway.ts";
import type { GatewayObject, ListenerSetObject, RouteObject } from "./gateway-objects.ts";

/** Why a condition is not as it should be. */
export interface Fault {
  /** The specification's. */
  readonly reason: string;
  /** The cause and the remedy. */
  readonly message: string;
}

export interface ListenerReport {
  readonly name: string;
  readonly port: number;
  readonly supportedKinds: readonly RouteGroupKind[];
  readonly attachedRoutes: number;
  readonly notAccepted?: Fault;
  readonly conflicted?: Fault;
  readonly unresolvedRefs?: Fault;
  /** Whether the desired load balancer serves it. */
  readonly isServed: boolean;
  /** References, where it has no certificates but those that Ballast makes. */
  readonly certificates?: readonly string[];
  /** The references and ARNs of those that are made or discovered for it. */
  readonly ownCertificates?: readonly string[];
  /** It serves with the settings that it had, since AWS refuses its present ones. */
  readonly notProgrammed?: Fault;
}

export interface ListenerSetReport {
  readonly listenerSet: ListenerSetObject;
  readonly notAccepted?: Fault;
  readonly listeners: readonly ListenerReport[];
}

/** One entry of a route's `parentRefs` that names this Gateway or one of its ListenerSets. */
export interface ParentReport {
  readonly route: RouteObject;
  readonly parentRef: ParentReference;
  /** Of the listeners that serve the route for this entry. */
  readonly ports: readonly number[];
  readonly notAccepted?: Fault;
  readonly unresolvedRefs?: Fault;
}

export interface GatewayReport {
  readonly gateway: GatewayObject;
  readonly controllerName: string;
  readonly notAccepted?: Fault;
  readonly listeners: readonly ListenerReport[];
  readonly listenerSets: readonly ListenerSetReport[];
  readonly parents: readonly ParentReport[];
}

/** In order of precedence. */
export const listenersIn = ({
  gateway,
  listeners,
  listenerSets,
}: GatewayReport): { parent: GatewayObject | ListenerSetObject; listener: ListenerReport }[] => [
  ...listeners.map((listener) => ({ parent: gateway, listener })),
  ...listenerSets.flatMap(({ listenerSet, listeners }) =>
    listeners.map((listener) => ({ parent: listenerSet, listener })),
  ),
];
