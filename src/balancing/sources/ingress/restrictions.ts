// What a broken or leaving member has narrowed since it was last applied. That is applied although the rest is not.
import { sameValue } from "../../../common/digest.ts";
import { keyOf } from "../../../kube/objects/ref.ts";
import { type Action, authenticationOf, forwards } from "../../model/routing.ts";
import type { Context } from "../context.ts";
import type { IngressObject } from "../objects.ts";
import { ifSound } from "../trouble.ts";
import { guardsOf, sslRedirectTo } from "./actions.ts";
import { securePortOf } from "./authentication.ts";
import type { Claims } from "./claims.ts";
import { annotationsOf, classParamsOf } from "./membership.ts";

export const sourceSettings = ["inbound-cidrs", "security-group-prefix-lists"] as const;

export interface Restrictions {
  readonly sources: Partial<Record<(typeof sourceSettings)[number], readonly string[]>>;
  readonly authentication?: Action;
}

/**
 * Undefined when there are none.
 * @param claims as last applied
 * @param sharesClients whether its source ranges are meant for this load balancer
 */
export function restrictionsOf(
  ingress: IngressObject,
  claims: Claims,
  sharesClients: boolean,
  context: Context,
): Restrictions | undefined {
  const [port] = claims.ports();
  if (port === undefined || claims.has("inferred")) return undefined;
  const annotations = annotationsOf({ ingress, params: classParamsOf(ingress, context.view) });
  const changed = sourceSettings.flatMap((name) => {
    const stated = ifSound(() => annotations.get(name));
    return sharesClients && stated?.length && !sameValue(stated, claims.get(name, port)) ? [[name, stated]] : [];
  });
  const keys = [annotations.key("auth-type"), annotations.key("jwt-validation")];
  const hadNone = context.records[keyOf(ingress)]?.guards?.every(({ key, origin }) => origin || !keys.includes(key));
  const [authentication] =
    (hadNone && ifSound(() => guardsOf(annotations, annotations, ingress.namespace, context))) || [];
  return changed.length > 0 || authentication ? { sources: Object.fromEntries(changed), authentication } : undefined;
}

/** The actions of a rule that is kept, behind the authentication that its member now asks for. */
export function restrictedActions(
  actions: readonly Action[],
  protocol: string,
  { claims, restrictions }: { readonly claims: Claims; readonly restrictions?: Restrictions },
): readonly Action[] {
  if (!restrictions?.authentication || !forwards(actions) || authenticationOf(actions)) return actions;
  if (protocol === "HTTPS") return [restrictions.authentication, ...actions];
  const securePort = securePortOf(claims.ports().map((port) => [port, claims.get("listen-ports", port)]));
  return securePort === undefined ? actions : [sslRedirectTo(securePort)];
}
