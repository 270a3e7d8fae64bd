// What an invalid or leaving member has narrowed since it was last applied. That is applied although the rest is not.

import { keyOf } from "../../../api/ref.ts";
import { sameValue } from "../../../common/digest.ts";
import { isHostOrPath, shadows } from "../../model/overlap.ts";
import {
  type Action,
  authenticationOf,
  type Condition,
  forwards,
  matchKey,
  type Routing,
  ruleKey,
} from "../../model/routing.ts";
import { resourceIds, stackOwnerName } from "../../model/stack-id.ts";
import { tryOrUndefined } from "../attempt.ts";
import type { TranslationContext } from "../context.ts";
import type { IngressObject } from "../objects.ts";
import { securePortOf, sslRedirectTo } from "../shared/actions.ts";
import { authActionsOf } from "./actions.ts";
import { conditionsOf } from "./conditions.ts";
import { GroupSettings } from "./group-settings.ts";
import { mutualAuthenticationOf, webAclByName } from "./member-settings.ts";
import { annotationsOf, type ClassifiedIngress, classParamsOf } from "./membership.ts";

const sourceSettings = ["inbound-cidrs", "security-group-prefix-lists"] as const;

type Subject = Pick<ClassifiedIngress, "ingress" | "annotations">;

export interface Restrictions {
  readonly sources: Partial<Record<(typeof sourceSettings)[number], readonly string[]>>;
  readonly authentication?: Action;
  /** The conditions of each of its routes, where it has dropped a rule or changed one's conditions. */
  readonly routes?: readonly (readonly Condition[])[];
  /** The web ACL and the client certificates that it has begun to specify. */
  readonly protections: GroupSettings;
}

function changedRoutes(
  { ingress, annotations }: Subject,
  port: number,
  { records }: TranslationContext,
): Restrictions["routes"] {
  const routes = tryOrUndefined(() =>
    ingress.spec.rules.flatMap(({ host, http }) =>
      (http?.paths ?? []).map((path) => {
        const all = annotations.get("conditions.<name>", path.backend.service?.name) ?? [];
        // A field that is not spelt exactly is held by itself.
        const explicit = all.filter(({ isLoose }) => !isLoose);
        return conditionsOf(
          { ...path, host },
          explicit.map(({ condition }) => condition),
          annotations,
        );
      }),
    ),
  );
  const present = new Set(routes?.map((conditions) => ruleKey(port, { conditions })));
  const recorded = records[keyOf(ingress)]?.rules.filter((key) => key.startsWith(`${port}:`)) ?? [];
  return recorded.every((key) => present.has(key)) ? undefined : routes;
}

function newProtections({ annotations }: Subject, claims: GroupSettings, context: TranslationContext): GroupSettings {
  const protections = new GroupSettings();
  const webAcl = tryOrUndefined(() => webAclByName(annotations, context) ?? annotations.get("wafv2-acl-arn"));
  const hasWebAcl = claims.has("wafv2-acl-arn") || claims.has("wafv2-acl-name");
  if (!hasWebAcl && webAcl !== "none" && context.settings.flag("enable-wafv2"))
    protections.set("wafv2-acl-arn", webAcl);
  for (const port of claims.ports("certificates").filter((one) => !claims.has("mutual-authentication", one))) {
    // AWS would refuse the listener over a trust store that does not exist, and hold up the rest of the group.
    const mutual = tryOrUndefined(() => mutualAuthenticationOf(annotations, port, context));
    const name = /:truststore\/([^/]+)/.exec(mutual?.trustStoreArn ?? "")?.[1];
    const exists =
      name !== undefined && tryOrUndefined(() => context.facts.trustStoreArn(name)) === mutual?.trustStoreArn;
    if (exists) protections.set("mutual-authentication", mutual, port);
  }
  return protections;
}

/**
 * Undefined when there are none.
 * @param claims as last applied
 * @param sharesClients whether what it asks of a whole load balancer is meant for this one
 */
export function restrictionsOf(
  ingress: IngressObject,
  claims: GroupSettings,
  sharesClients: boolean,
  context: TranslationContext,
): Restrictions | undefined {
  const port = claims.ports().at(-1);
  const isAlone = stackOwnerName(context.stack) !== undefined;
  if (port === undefined || (claims.has("inferred") && !isAlone)) return undefined;
  const annotations = annotationsOf({ ingress, params: classParamsOf(ingress, context.view) });
  // Ranges that come with another scheme are meant for another load balancer.
  const schemes = context.live.balancers.flatMap((live) =>
    live.resourceId === resourceIds.balancer ? live.scheme : [],
  );
  const scheme = tryOrUndefined(() => annotations.get("scheme"));
  const isInUse = (live: string): boolean => live === scheme && claims.get("scheme") === scheme;
  const keepsScheme =
    scheme === undefined
      ? claims.get("scheme") !== "internet-facing"
      : schemes.every((live) => live === scheme) || schemes.some(isInUse);
  const changed = (sharesClients && keepsScheme ? sourceSettings : []).flatMap((name) => {
    const explicit = tryOrUndefined(() => annotations.get(name));
    return explicit?.length && !sameValue(explicit, claims.get(name, port)) ? [[name, explicit]] : [];
  });
  const keys = [annotations.key("auth-type"), annotations.key("jwt-validation")];
  const guards = context.records[keyOf(ingress)]?.guards;
  const liveRules = context.live.balancers.flatMap(({ listeners }) => listeners).flatMap(({ rules }) => rules);
  const hadNone = guards
    ? guards.every(({ key, origin }) => origin || !keys.includes(key))
    : isAlone && !liveRules.some(({ actions }) => authenticationOf(actions));
  const [authentication] =
    (hadNone && tryOrUndefined(() => authActionsOf(annotations, annotations, ingress.namespace, context))) || [];
  const routes = changedRoutes({ ingress, annotations }, port, context);
  const protections = sharesClients ? newProtections({ ingress, annotations }, claims, context) : new GroupSettings();
  const hasAny = changed.length > 0 || authentication || routes || !protections.isEmpty;
  return hasAny ? { sources: Object.fromEntries(changed), authentication, routes, protections } : undefined;
}

/**
 * The conditions of a rule that is kept. Undefined when its member has dropped it, and has no new route in its place.
 */
export function restrictedConditions(
  rule: Routing,
  others: readonly Routing[],
  routes: Restrictions["routes"],
): readonly Condition[] | undefined {
  const hostAndPath = (conditions: readonly Condition[]): string => matchKey(conditions.filter(isHostOrPath));
  if (!routes || !forwards(rule.actions)) return rule.conditions;
  const [alike, another] = routes.filter((route) => hostAndPath(route) === hostAndPath(rule.conditions));
  if (alike) return !another && shadows(rule.conditions, alike) ? alike : rule.conditions;
  const live = new Set(others.map(({ conditions }) => hostAndPath(conditions)));
  return routes.length > 0 && routes.every((route) => live.has(hostAndPath(route))) ? undefined : rule.conditions;
}

/** The actions of a rule that is kept, behind the authentication that its member now specifies. */
export function restrictedActions(
  actions: readonly Action[],
  protocol: string,
  { claims, restrictions }: { readonly claims: GroupSettings; readonly restrictions?: Restrictions },
): readonly Action[] {
  if (!restrictions?.authentication || !forwards(actions) || authenticationOf(actions)) return actions;
  if (protocol === "HTTPS") return [restrictions.authentication, ...actions];
  const securePort = securePortOf(claims.ports().map((port) => [port, claims.get("listen-ports", port)]));
  return securePort === undefined ? actions : [sslRedirectTo(securePort)];
}
