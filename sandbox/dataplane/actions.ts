// The responses that an ALB gives by itself.
import type { Action, RedirectActionConfig } from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Route } from "../aws/index.ts";

interface OwnResponse {
  readonly status: number;
  readonly headers?: Record<string, string>;
  readonly body?: string;
}

/** No identity provider is simulated, so no request is ever authenticated. */
function unauthenticated(action: Action): OwnResponse | undefined {
  const { AuthenticateOidcConfig: oidc, AuthenticateCognitoConfig: cognito, JwtValidationConfig: jwt } = action;
  const choice = jwt ? "deny" : (oidc ?? cognito)?.OnUnauthenticatedRequest;
  if (choice === "deny") return { status: 401 };
  if (choice !== "authenticate") return undefined;
  const location = oidc?.AuthorizationEndpoint ?? `https://${cognito?.UserPoolDomain}/oauth2/authorize`;
  return { status: 302, headers: { location } };
}

function redirect(config: RedirectActionConfig, { listener, host, path: target }: Route): OwnResponse {
  const [path = "", ...query] = target.split("?");
  const parts: Record<string, string> = {
    protocol: listener.protocol,
    host: host.replace(/:\d+$/, ""),
    port: `${listener.port}`,
    path: path.slice(1),
    query: query.join("?"),
  };
  const filled = (text = ""): string => text.replace(/#\{(\w+)\}/g, (whole, name: string) => parts[name] ?? whole);
  const search = filled(config.Query);
  const origin = `${filled(config.Protocol).toLowerCase()}://${filled(config.Host)}:${filled(config.Port)}`;
  return {
    status: config.StatusCode === "HTTP_301" ? 301 : 302,
    headers: { location: `${origin}${filled(config.Path)}${search && `?${search}`}` },
  };
}

/** Nothing if the request goes on to a target. */
export function ownResponse(route: Route): OwnResponse | undefined {
  const refusal = route.actions.map(unauthenticated).find((response) => response !== undefined);
  if (refusal) return refusal;
  const { RedirectConfig, FixedResponseConfig: fixed } = route.action ?? {};
  if (RedirectConfig) return redirect(RedirectConfig, route);
  if (!fixed) return undefined;
  const headers = { "content-type": fixed.ContentType ?? "text/plain" };
  return { status: Number(fixed.StatusCode), headers, body: fixed.MessageBody };
}
