// Only HTTPS listeners can authenticate, and no rule is made that skips authentication.

import { keyOf } from "../../../api/ref.ts";
import type { LiveBalancer } from "../../model/live.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { type Action, authenticationOf, type Condition, forwards } from "../../model/routing.ts";
import type { TranslationContext } from "../context.ts";
import { ingressPrefix } from "../objects.ts";
import { liveActions, securePortOf, sslRedirectTo } from "../shared/actions.ts";
import { listenPortsOf } from "./member-settings.ts";
import type { ClassifiedIngress } from "./membership.ts";

/**
 * What an HTTP port does with a route that needs authentication. Undefined keeps a rule that already skips it, which
 * has clients that only the user knows.
 * @throws ProblemError when there is no HTTPS port to redirect to
 */
export function insteadOfForwarding(
  { ingress, annotations }: ClassifiedIngress,
  route: { readonly port: number; readonly conditions: readonly Condition[] | undefined },
  balancer: LiveBalancer | undefined,
  { records, collector }: TranslationContext,
): Action | undefined {
  const securePort = securePortOf([...listenPortsOf({ ingress, annotations })]);
  const record = records[keyOf(ingress)];
  const [plain, secure] = [route.port, securePort].map((port) => liveActions(balancer, port ?? 0, route.conditions));
  const wasFound = record?.guards === undefined ? ingress.addresses.length > 0 : record.skipsAuthentication;
  const isLive = plain && forwards(plain) && (securePort === undefined || authenticationOf(secure ?? []));
  const remedy =
    securePort === undefined
      ? `Put HTTPS in ${ingressPrefix}listen-ports, or remove the authentication.`
      : `Set ${ingressPrefix}ssl-redirect to ${securePort}, or drop HTTP from listen-ports.`;
  if (wasFound && isLive) {
    const evidence = `HTTP port ${route.port} serves this Ingress without its authentication, which only HTTPS listeners can check.`;
    collector.warn(ingress, new ProblemError("AuthenticationSkipped", evidence, remedy));
    return undefined;
  }
  if (securePort !== undefined) return sslRedirectTo(securePort);
  const evidence = "Only HTTPS listeners can check authentication, and the Ingress has none, so it is not applied.";
  throw new ProblemError("InvalidAnnotation", evidence, remedy);
}
