import { sameValue } from "../../../common/digest.ts";
import type { Action, CognitoAction, FixedResponseAction, OidcAction } from "../../model/routing.ts";
import type { IngressAnnotations } from "../annotations/ingress.ts";
import type { TranslationContext } from "../context.ts";
import { notFound, sslRedirectTo, withoutPlaceholders } from "../shared/actions.ts";
import { credentialsOf } from "../shared/authentication.ts";

export function unavailable(what: "service" | "action"): FixedResponseAction {
  return { ...notFound, statusCode: "503", body: `Backend ${what} does not exist` };
}

export function sslRedirectPortOf([action]: readonly Action[]): number | undefined {
  if (action?.type !== "redirect") return undefined;
  const port = Number(action.port);
  return sameValue(withoutPlaceholders(action), sslRedirectTo(port)) ? port : undefined;
}

function authenticateActionOf(
  annotations: IngressAnnotations,
  namespace: string,
  context: TranslationContext,
): OidcAction | CognitoAction | undefined {
  const type = annotations.get("auth-type");
  if (type === "none") return undefined;
  const session = {
    scope: annotations.get("auth-scope"),
    sessionCookie: annotations.get("auth-session-cookie"),
    sessionSeconds: annotations.get("auth-session-timeout"),
    onUnauthenticated: annotations.get("auth-on-unauthenticated-request"),
  };
  const cognito = type === "cognito" && annotations.get("auth-idp-cognito");
  if (cognito) return { type: "authenticate-cognito", ...cognito, ...session };
  const oidc = type === "oidc" && annotations.get("auth-idp-oidc");
  if (!oidc) {
    const provider = annotations.label(`auth-idp-${type}`);
    throw annotations.problem("auth-type", `${type} needs a provider`, `Describe it in ${provider}.`);
  }
  const { secretName, ...provider } = oidc;
  return {
    type: "authenticate-oidc",
    ...provider,
    ...credentialsOf(namespace, secretName, context.facts, annotations.label("auth-idp-oidc")),
    ...session,
  };
}

/**
 * What comes before the backend's action on an HTTPS listener.
 * @param withService the Ingress's annotations under those of the rule's only Service
 */
export function authActionsOf(
  own: IngressAnnotations,
  withService: IngressAnnotations,
  namespace: string,
  context: TranslationContext,
): Action[] {
  const auth = authenticateActionOf(withService, namespace, context);
  const jwt = own.get("jwt-validation");
  if (auth && jwt) {
    throw own.problem(
      "jwt-validation",
      "a rule cannot also authenticate users",
      `Remove it, or ${withService.label("auth-type")}.`,
    );
  }
  const guard = auth ?? jwt;
  return guard ? [guard] : [];
}
