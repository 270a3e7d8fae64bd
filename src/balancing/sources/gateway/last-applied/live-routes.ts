// Whose the rules of a live load balancer are.

import { isRouteKind, type RouteKind, routeResources } from "../../../../api/gateway.ts";
import type { ObjectRef } from "../../../../api/ref.ts";
import { refTo } from "../../../../api/resources.ts";
import type { DesiredBalancer, DesiredListener } from "../../../model/desired.ts";
import type { LiveBalancer, LiveListener } from "../../../model/live.ts";
import { memberKey } from "../../../model/objects.ts";
import { groupsForwardedTo, type Routing, ruleKey } from "../../../model/routing.ts";
import type { Tags } from "../../../model/stack-id.ts";
import type { TranslationContext } from "../../context.ts";

/** A rule of an ALB, or all that a listener of an NLB does. */
export interface LiveRoute extends Routing {
  readonly arn: string;
  readonly listener: LiveListener;
  readonly priority: number;
  readonly tags: Tags;
}

export function liveRoutesOf({ type, listeners }: LiveBalancer): LiveRoute[] {
  return listeners.flatMap((listener): LiveRoute[] => {
    const { arn, rules, defaultActions: actions } = listener;
    if (type === "application") return rules.map((rule) => ({ ...rule, listener }));
    return [{ arn, listener, priority: 0, conditions: [], actions, transforms: [], tags: {} }];
  });
}

export const isWholeListener = ({ arn, listener }: LiveRoute): boolean => arn === listener.arn;

const keyOfLive = (route: LiveRoute): string => ruleKey(route.listener.port, route);

/** Each rule that has an owner, as records name it. */
export function desiredKeys(balancers: readonly DesiredBalancer[]): { owner: ObjectRef; key: string }[] {
  const ofListener = ({ port, rules, defaultOwner }: DesiredListener): { owner: ObjectRef; key: string }[] => [
    ...rules.map((rule) => ({ owner: rule.owner, key: ruleKey(port, rule) })),
    ...(defaultOwner ? [{ owner: defaultOwner, key: ruleKey(port, { conditions: [] }) }] : []),
  ];
  return balancers.flatMap(({ listeners }) => listeners).flatMap(ofListener);
}

export type RouteRef = ObjectRef & { readonly kind: RouteKind; readonly namespace: string };

/** Undefined for the key of anything but a route. */
export function routeOfKey(key: string): RouteRef | undefined {
  const [kind = "", namespace = "", name = ""] = key.split(/[ /]/);
  return isRouteKind(kind) ? { ...refTo(routeResources[kind], { name }), kind, namespace } : undefined;
}

/** For each target group of the stack that the rule forwards to, the parts of its resource ID. */
export function groupIdsOf({ actions }: Routing, { live }: TranslationContext): { route: string; kind: string }[] {
  const arns = groupsForwardedTo(actions);
  return live.targetGroups
    .filter(({ arn }) => arns.includes(arn))
    .map(({ resourceId }) => resourceId.split(":"))
    .map(([, route = "", backend = ""]) => ({ route, kind: backend.split("-")[0] ?? "" }))
    .filter(({ kind }) => isRouteKind(kind));
}

/**
 * A target group names its route. Any other rule is known by the route's record, or by none when the records are lost.
 * @param others the keys of the rules that are desired of routes which are not among `owners`
 */
export function attribute(
  routes: readonly LiveRoute[],
  owners: readonly ObjectRef[],
  others: readonly string[],
  context: TranslationContext,
): Map<LiveRoute, ObjectRef> {
  const { records } = context;
  const unclaimed = new Map(owners.map((owner) => [owner, [...(records[memberKey(owner)]?.rules ?? [])]]));
  const accounted = [...others];
  const take = (keys: string[], key: string): boolean =>
    keys.includes(key) && keys.splice(keys.indexOf(key), 1).length > 0;
  const ownerOf = (rule: LiveRoute): ObjectRef | undefined => {
    const [key, [group]] = [keyOfLive(rule), groupIdsOf(rule, context)];
    if (group)
      return owners.find(({ kind, namespace, name }) => kind === group.kind && `${namespace}-${name}` === group.route);
    const recorded = owners.find((owner) => take(unclaimed.get(owner) ?? [], key));
    return recorded ?? (Object.keys(records).length === 0 && !take(accounted, key) ? owners[0] : undefined);
  };
  return new Map(
    routes.flatMap((rule) => {
      const owner = ownerOf(rule);
      return owner ? [[rule, owner]] : [];
    }),
  );
}
