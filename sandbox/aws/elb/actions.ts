import type * as sdk from "@aws-sdk/client-elastic-load-balancing-v2";
import { refuse } from "../wire/errors.ts";
import { hasRepeats, invalid, matching, oneOf, within } from "./checks.ts";
import { checkGroupQuota, forwardOf, type Slot } from "./forwarding.ts";
import type { Registry } from "./registry.ts";

const configNames = {
  forward: "ForwardConfig",
  redirect: "RedirectConfig",
  "fixed-response": "FixedResponseConfig",
  "authenticate-oidc": "AuthenticateOidcConfig",
  "authenticate-cognito": "AuthenticateCognitoConfig",
  "jwt-validation": "JwtValidationConfig",
} as const;
const finalTypes = ["forward", "redirect", "fixed-response"] as const;
const guardTypes = ["authenticate-oidc", "authenticate-cognito", "jwt-validation"] as const;
const contentTypes = ["text/plain", "text/css", "text/html", "application/javascript", "application/json"];

function badAction(message: string): never {
  return refuse("InvalidLoadBalancerAction", message);
}

function isFinal({ Type }: sdk.Action): boolean {
  return finalTypes.some((type) => type === Type);
}

function redirectOf(config: sdk.RedirectActionConfig, slot: Slot): sdk.RedirectActionConfig {
  const {
    Protocol = "#{protocol}",
    Host = "#{host}",
    Port = "#{port}",
    Path = "/#{path}",
    Query = "#{query}",
  } = config;
  oneOf("Redirect protocol", Protocol, ["HTTP", "HTTPS", "#{protocol}"]);
  if (Port !== "#{port}") within("Redirect port", Number(Port), 1, 65535);
  matching("Redirect host", Host, /^\S+$/, 128);
  matching("Redirect path", Path, /^\//, 128);
  matching("Redirect query", Query, /^(?!\?)/, 128);
  if (slot.protocol === "HTTPS" && Protocol === "HTTP") badAction("You cannot redirect HTTPS to HTTP");
  const staysPut = ["#{protocol}", slot.protocol].includes(Protocol) && ["#{port}", `${slot.port}`].includes(Port);
  if (staysPut && Host === "#{host}" && Path === "/#{path}") {
    badAction("The redirect configuration is not valid because it creates a loop");
  }
  const StatusCode = oneOf("Redirect status code", config.StatusCode, ["HTTP_301", "HTTP_302"]);
  return { Protocol, Host, Port, Path, Query, StatusCode };
}

function fixedResponseOf(config: sdk.FixedResponseActionConfig): sdk.FixedResponseActionConfig {
  matching("Status code", config.StatusCode, /^[245]\d\d$/, 3);
  if (config.ContentType !== undefined) oneOf("Content type", config.ContentType, contentTypes);
  if ((config.MessageBody?.length ?? 0) > 1024) invalid("The message body cannot be longer than '1024' characters");
  return config;
}

function withSession<T extends sdk.AuthenticateCognitoActionConfig | sdk.AuthenticateOidcActionConfig>(config: T): T {
  const { OnUnauthenticatedRequest = "authenticate", SessionTimeout = 604_800 } = config;
  return {
    SessionCookieName: "AWSELBAuthSessionCookie",
    Scope: "openid",
    ...config,
    SessionTimeout: within("Session timeout", SessionTimeout, 1, 604_800),
    OnUnauthenticatedRequest: oneOf("Behaviour", OnUnauthenticatedRequest, ["authenticate", "allow", "deny"]),
  };
}

function checkUrls(...urls: (string | undefined)[]): void {
  for (const url of urls) if (!url?.startsWith("https://")) badAction(`'${url}' must be an HTTPS URL`);
}

function oidcOf(given: sdk.AuthenticateOidcActionConfig, { replacing }: Slot): sdk.AuthenticateOidcActionConfig {
  const { UseExistingClientSecret, ...config } = given;
  checkUrls(config.Issuer, config.AuthorizationEndpoint, config.TokenEndpoint, config.UserInfoEndpoint);
  if (UseExistingClientSecret && config.ClientSecret) {
    badAction("You cannot both specify a client secret and set UseExistingClientSecret to true");
  }
  const existing = replacing?.find((action) => action.AuthenticateOidcConfig)?.AuthenticateOidcConfig;
  const ClientSecret = UseExistingClientSecret ? existing?.ClientSecret : config.ClientSecret;
  return ClientSecret ? withSession({ ...config, ClientSecret }) : badAction("A client secret must be specified");
}

function jwtOf(config: sdk.JwtValidationActionConfig): sdk.JwtValidationActionConfig {
  checkUrls(config.JwksEndpoint);
  const claims = config.AdditionalClaims ?? [];
  within("The number of additional claims", claims.length, 0, 10);
  for (const { Format, Values = [] } of claims) {
    const format = oneOf("Claim format", Format, ["single-string", "string-array", "space-separated-values"]);
    within("The number of claim values", Values.length, 1, format === "single-string" ? 1 : 10);
  }
  return config;
}

function configured(elb: Registry, action: sdk.Action, slot: Slot): Partial<sdk.Action> {
  const type = oneOf("Action type", action.Type, [...finalTypes, ...guardTypes]);
  const stray = Object.values(configNames).find((name) => name !== configNames[type] && action[name]);
  if (stray) invalid(`${stray} cannot be specified for an action of type '${type}'`);
  if (type === "forward") return forwardOf(elb, action, slot);
  if (slot.balancer.type === "network") badAction(`The action type '${type}' is not valid with network load balancers`);
  if (action.RedirectConfig) return { RedirectConfig: redirectOf(action.RedirectConfig, slot) };
  if (action.FixedResponseConfig) return { FixedResponseConfig: fixedResponseOf(action.FixedResponseConfig) };
  if (!action[configNames[type]]) invalid(`${configNames[type]} must be specified for an action of type '${type}'`);
  if (slot.protocol !== "HTTPS") badAction(`Actions of type '${type}' are supported only on HTTPS listeners`);
  return {
    AuthenticateOidcConfig: action.AuthenticateOidcConfig && oidcOf(action.AuthenticateOidcConfig, slot),
    AuthenticateCognitoConfig: action.AuthenticateCognitoConfig && withSession(action.AuthenticateCognitoConfig),
    JwtValidationConfig: action.JwtValidationConfig && jwtOf(action.JwtValidationConfig),
  };
}

/** Checks actions, and gives them in their order as AWS stores them. */
export function storedActions(elb: Registry, given: readonly sdk.Action[] | undefined, slot: Slot): sdk.Action[] {
  if (!given?.length) invalid("At least one action must be specified");
  for (const { Order } of given) if (Order !== undefined || given.length > 1) within("Action order", Order, 1, 50_000);
  if (hasRepeats(given.map(({ Order }) => Order))) invalid("Two actions cannot have the same order");
  const actions = given
    .toSorted((a, b) => (a.Order ?? 0) - (b.Order ?? 0))
    .map((action) => ({ Type: action.Type, Order: action.Order, ...configured(elb, action, slot) }));
  if (actions.findIndex(isFinal) !== actions.length - 1) {
    badAction("Exactly one forward, redirect or fixed-response action must be specified, and it must be the last");
  }
  if (actions.length > 2) badAction("Only one authentication or validation action can be specified");
  checkGroupQuota(elb, actions, slot);
  return actions;
}

/** An OIDC secret is never returned. */
export function actionsView(actions: readonly sdk.Action[]): sdk.Action[] {
  return actions.map(({ AuthenticateOidcConfig: oidc, ...rest }) => ({
    ...rest,
    AuthenticateOidcConfig: oidc && { ...oidc, ClientSecret: undefined },
  }));
}
