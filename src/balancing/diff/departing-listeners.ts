// A listener whose port is no longer desired stays while its routes wait for a port that does not serve yet.

import { keyOf, type ObjectRef } from "../../api/ref.ts";
import type { DesiredListener } from "../model/desired.ts";
import type { LiveBalancer, LiveListener } from "../model/live.ts";
import { isHostOrPath, mayOverlap } from "../model/overlap.ts";
import { forwards, groupsForwardedTo, matchKey, type Routing } from "../model/routing.ts";
import { admitsPort } from "./exposure.ts";
import type { DiffInput } from "./input.ts";
import { managedGroup } from "./managed-group.ts";
import { awaitsSettings, pairBalancers } from "./pairing.ts";

type Route = Pick<Routing, "conditions" | "actions"> & { readonly owner?: ObjectRef };

export interface KeptListener {
  readonly live: LiveListener;
  /** The desired listeners that have any of its routes. */
  readonly successors: readonly DesiredListener[];
  /** Those of them that do not serve yet, and have a route that no serving one has. */
  readonly awaited: readonly DesiredListener[];
}

const routesOf = (listener: LiveListener | DesiredListener): Route[] => [
  ...listener.rules,
  {
    conditions: [],
    actions: listener.defaultActions,
    owner: "defaultOwner" in listener ? listener.defaultOwner : undefined,
  },
];

/** A target group's resource ID names its Ingress, Service or route. */
const isGroupOf = (owner: ObjectRef, resourceId: string): boolean =>
  [`${keyOf(owner)}-`, `${keyOf(owner)}:`].some((prefix) => resourceId.startsWith(prefix)) ||
  resourceId.includes(`:${owner.namespace}-${owner.name}:${owner.kind}-`);

const hostAndPath = ({ conditions }: Route): string => matchKey(conditions.filter(isHostOrPath));

/**
 * A rule counts if it has the route's backend, or its object, host and path. Any other rule for the same requests would
 * keep a deleted route in service.
 */
export function hasRoute({ live }: DiffInput, listener: DesiredListener, { conditions, actions }: Route): boolean {
  const ids = groupsForwardedTo(actions).map(
    (arn) => live.targetGroups.find((group) => group.arn === arn)?.resourceId ?? arn,
  );
  return routesOf(listener).some(({ owner, ...next }) => {
    if (!forwards(actions)) {
      const type = actions.at(-1)?.type;
      const isAlike = next.actions.at(-1)?.type === type && matchKey(next.conditions) === matchKey(conditions);
      return isAlike && (conditions.length > 0 || type === "redirect");
    }
    const isEdited = (id: string): boolean =>
      owner !== undefined && isGroupOf(owner, id) && hostAndPath(next) === hostAndPath({ conditions, actions });
    const isOwn = (id: string): boolean => groupsForwardedTo(next.actions).includes(id) || isEdited(id);
    return ids.some(isOwn) && mayOverlap(next.conditions, conditions);
  });
}

function serves(diffInput: DiffInput, balancer: LiveBalancer, desired: DesiredListener): boolean {
  const live = balancer.listeners.find(({ port }) => port === desired.port);
  const [wanted, granted] = [diffInput.desired.securityGroup, managedGroup(diffInput)].map((group) =>
    group?.inbound.some((one) => admitsPort(one, desired.port)),
  );
  return live !== undefined && !awaitsSettings(diffInput, desired, live) && (!wanted || granted === true);
}

export function keptListeners(diffInput: DiffInput): KeptListener[] {
  return pairBalancers(diffInput).flatMap(({ desired: { listeners }, live: balancer }) => {
    if (!balancer) return [];
    const departing = balancer.listeners.filter(({ port }) => !listeners.some((one) => one.port === port));
    return departing.flatMap((live) => {
      const successors = listeners.filter((one) => routesOf(live).some((route) => hasRoute(diffInput, one, route)));
      const serving = successors.filter((one) => serves(diffInput, balancer, one));
      const waiting = routesOf(live).filter((route) => !serving.some((one) => hasRoute(diffInput, one, route)));
      const awaited = successors.filter((one) => waiting.some((route) => hasRoute(diffInput, one, route)));
      return awaited.length > 0 ? [{ live, successors, awaited }] : [];
    });
  });
}
