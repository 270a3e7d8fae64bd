// What a Gateway's load balancer serves for its routes, and what is left of that once restrictions are applied.

import { isRouteKind } from "../../../../api/gateway.ts";
import { describeRef, type ObjectRef } from "../../../../api/ref.ts";
import { groupBy } from "../../../../common/collections.ts";
import { sameValue } from "../../../../common/digest.ts";
import type { GatewayObject, RouteObject } from "../../../model/gateway-objects.ts";
import { memberKey } from "../../../model/objects.ts";
import { forwards, matchKey } from "../../../model/routing.ts";
import { resourceIds } from "../../../model/stack-id.ts";
import type { Narrowing, Translation, TranslationInput } from "../../../model/translation.ts";
import { liveBalancer, type TranslationContext } from "../../context.ts";
import { appliedRecordOf } from "../applied-record.ts";
import type { ClassBehaviour } from "../classes.ts";
import { attribute, isWholeListener, type LiveRoute, liveRoutesOf, type RouteRef, routeOfKey } from "./live-routes.ts";
import type { KeptRule } from "./placement.ts";
import { isBarred, restricted, restrictionsOf, withoutGroups } from "./restrictions.ts";

export interface Past {
  readonly gateway: GatewayObject;
  readonly behaviour: ClassBehaviour;
  readonly input: TranslationInput;
  readonly context: TranslationContext;
  readonly liveRoutes: readonly LiveRoute[];
  /** The routes that are attached now. */
  readonly attached: readonly RouteObject[];
  /** Those that have a record and are not. */
  readonly former: readonly RouteRef[];
  readonly lost: ReadonlySet<string>;
}

export const routeNamed = (
  { kind, namespace = "", name }: ObjectRef,
  { view }: TranslationContext,
): RouteObject | undefined => (isRouteKind(kind) ? view.gateways.route(kind, namespace, name) : undefined);

export function pastOf(
  gateway: GatewayObject,
  behaviour: ClassBehaviour,
  { desired, contributors = [], consulted }: Translation,
  input: TranslationInput,
  context: TranslationContext,
): Past {
  const balancer = liveBalancer(context.live, resourceIds.balancer, desired?.balancers[0]?.scheme);
  const attached = contributors.flatMap((one) => routeNamed(one, context) ?? []);
  const present = new Set([gateway, ...attached, ...consulted].map(describeRef));
  const attachedKeys = new Set(attached.map(memberKey));
  return {
    ...{ gateway, behaviour, input, context, attached },
    liveRoutes: balancer ? liveRoutesOf(balancer) : [],
    former: Object.keys(context.records).flatMap((key) => (attachedKeys.has(key) ? [] : (routeOfKey(key) ?? []))),
    lost: new Set([...(input.lost?.() ?? [])].filter((name) => !present.has(name))),
  };
}

/** Without these, what any route specifies is unknown. */
export const lostSettingsOf = ({ lost }: Past): string[] => [...lost].filter((name) => !routeOfKey(name));

export function keptRulesOf(owners: readonly ObjectRef[], others: readonly string[], past: Past): KeptRule[] {
  const { input, context, behaviour, liveRoutes } = past;
  const byOwner = groupBy([...attribute(liveRoutes, owners, others, context)], ([, owner]) => owner);
  return [...byOwner].flatMap(([owner, rules]) => {
    const route = routeNamed(owner, context);
    const restrictions = route ? restrictionsOf(route, behaviour, context) : [];
    const record = appliedRecordOf(owner, context);
    // Upstream serves a route without its login on a plain port, and clients may have come to depend on that.
    const mayStayOpen = !record || record.skipsAuthentication === true;
    const kept = rules.map(([live]): KeptRule => {
      const { conditions, actions } = restricted(live, restrictions, mayStayOpen);
      return {
        live,
        owner,
        routing: { conditions, actions: withoutGroups(actions, (arn) => isBarred(arn, owner, input, context)) },
      };
    });
    // Its narrower form may have been made already.
    const isSuperseded = ({ live, routing }: KeptRule): boolean =>
      kept.some(
        (other) =>
          other.live !== live &&
          other.live.listener === live.listener &&
          matchKey(other.live.conditions) === matchKey(routing.conditions),
      ) && matchKey(routing.conditions) !== matchKey(live.conditions);
    return kept.filter((one) => !isSuperseded(one));
  });
}

/** While the Gateway itself cannot be applied, a route that is deleted or restricted need not wait for it. */
export function narrowingsOf(past: Past): Narrowing[] {
  const { attached, former, lost, context } = past;
  if (Object.keys(context.records).length === 0 || lostSettingsOf(past).length > 0) return [];
  return keptRulesOf([...attached, ...former], [], past).flatMap(({ live, owner, routing }): Narrowing[] => {
    const isGone = !routeNamed(owner, context) && !lost.has(memberKey(owner));
    if (isGone || (isWholeListener(live) && !forwards(routing.actions)))
      return [{ arn: live.arn, owner, routing: undefined }];
    const isSame =
      matchKey(routing.conditions) === matchKey(live.conditions) && sameValue(routing.actions, live.actions);
    return isSame ? [] : [{ arn: live.arn, owner, routing }];
  });
}
