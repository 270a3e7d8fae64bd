// Who can reach a route, and how that can change.

import type { ObjectRef } from "../../api/ref.ts";
import { memberKey } from "./objects.ts";
import type { Condition } from "./routing.ts";

/** Each thing that stands between a client and a backend. `route` is whether the requests are served at all. */
export type AccessKind =
  | "route"
  | "scheme"
  | "port"
  | "sources"
  | "tls"
  | "tls-policy"
  | "client-certificate"
  | "web-acl"
  | "authentication"
  | "conditions";

export interface AccessChange {
  /** The requests concerned, as in `host shop.example.com, path /*`. */
  readonly route: string;
  readonly conditions: readonly Condition[];
  readonly kind: AccessKind;
  /** Whether the route gains clients or loses a protection. Otherwise it is the reverse. */
  readonly widens: boolean;
  /** Completes a sentence about the route, as in `becomes reachable from 0.0.0.0/0`. */
  readonly text: string;
  readonly port: number;
  /** The member whose rule serves it from now on. None when its own rule is deleted. */
  readonly owner?: ObjectRef;
  /** The change is from the load balancer that the owner is moving from, to this one. */
  readonly isMove?: boolean;
  /** Every IPv4 address could connect before. */
  readonly wasOpen?: boolean;
}

export const concernsRouteOf = (member: ObjectRef, { owner }: Pick<AccessChange, "owner">): boolean =>
  owner !== undefined && memberKey(owner) === memberKey(member);
