import { keyOf } from "../../../api/ref.ts";
import { sameValue } from "../../../common/digest.ts";
import type { LiveBalancer } from "../../model/live.ts";
import { isPublishedOn } from "../../model/published.ts";
import { type Condition, groupsForwardedTo, matchKey, type Routing, ruleKey } from "../../model/routing.ts";
import type { TranslationContext } from "../context.ts";
import type { IngressObject } from "../objects.ts";
import { notFound } from "../shared/actions.ts";
import { lookUpService } from "../shared/target-group.ts";
import { unavailable } from "./actions.ts";

const noBackends = [notFound, unavailable("service"), unavailable("action")];

/**
 * What a route does now, if that can continue while its Ingress names a backend that does not exist. It cannot when its
 * own Service has been deleted.
 * @param route undefined conditions stand for the listener's default actions
 */
export function formerBackend(
  ingress: IngressObject,
  { port, conditions }: { readonly port: number; readonly conditions: readonly Condition[] | undefined },
  balancer: LiveBalancer | undefined,
  context: TranslationContext,
): Omit<Routing, "conditions"> | undefined {
  const listener = balancer?.listeners.find((one) => one.port === port);
  if (!listener || !isPublishedOn(context.live, ingress)) return undefined;
  const record = context.records[keyOf(ingress)];
  const isRecorded = conditions
    ? record?.rules.includes(ruleKey(port, { conditions }))
    : `defaultBackend ${port}` in (record?.claims ?? {});
  // The resource ID of a target group is `<namespace>/<Ingress>-<Service>:<port>`.
  const prefix = `${keyOf(ingress)}-`;
  const stillServes = ({ actions }: Pick<Routing, "actions">): boolean => {
    const groups = context.live.targetGroups.filter(({ arn }) => groupsForwardedTo(actions).includes(arn));
    if (groups.length === 0) return isRecorded === true && !noBackends.some((one) => sameValue(one, actions.at(-1)));
    return groups.every(
      ({ resourceId: id }) =>
        id.startsWith(prefix) &&
        lookUpService(ingress.namespace, id.slice(prefix.length, id.lastIndexOf(":")), context),
    );
  };
  const candidates = conditions
    ? listener.rules.filter((rule) => matchKey(rule.conditions) === matchKey(conditions))
    : [{ actions: listener.defaultActions, transforms: [] }];
  return candidates.find(stillServes);
}
