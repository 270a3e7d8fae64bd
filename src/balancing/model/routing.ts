import { sortedBy, unique } from "../../common/collections.ts";
import { canonicalJson, digestOf } from "../../common/digest.ts";

/** An ARN, or the resource ID of a target group in the same stack. Live rules hold only ARNs. */
type TargetGroupRef = string;

export const isArn = (ref: string): boolean => ref.startsWith("arn:");

export interface ForwardAction {
  readonly type: "forward";
  /** A lone group's weight means nothing. */
  readonly groups: readonly { readonly group: TargetGroupRef; readonly weight?: number }[];
  /** Present when stickiness is on. Network load balancers take no duration. */
  readonly stickiness?: { readonly seconds?: number };
  /** The duration of stickiness that is off. It is only sent, since upstream rewrites a rule that lacks it. */
  readonly unusedStickinessSeconds?: number;
}

/** An absent part is left as the request has it. */
export interface RedirectAction {
  readonly type: "redirect";
  readonly statusCode: "HTTP_301" | "HTTP_302";
  readonly protocol?: string;
  readonly host?: string;
  readonly port?: string;
  readonly path?: string;
  readonly query?: string;
}

export interface FixedResponseAction {
  readonly type: "fixed-response";
  readonly statusCode: string;
  readonly contentType?: string;
  readonly body?: string;
}

interface AuthSession {
  readonly scope: string;
  readonly sessionCookie: string;
  readonly sessionSeconds: number;
  readonly onUnauthenticated: "authenticate" | "allow" | "deny";
  readonly extraParams: Readonly<Record<string, string>>;
}

export interface OidcAction extends AuthSession {
  readonly type: "authenticate-oidc";
  readonly issuer: string;
  readonly authorizationEndpoint: string;
  readonly tokenEndpoint: string;
  readonly userInfoEndpoint: string;
  readonly clientId: string;
  /** Absent from live rules, since AWS never returns it. A function, so that no JSON or log can hold it. */
  readonly clientSecret?: () => string;
}

export interface CognitoAction extends AuthSession {
  readonly type: "authenticate-cognito";
  readonly userPoolArn: string;
  readonly userPoolClientId: string;
  readonly userPoolDomain: string;
}

export interface JwtAction {
  readonly type: "jwt-validation";
  readonly jwksEndpoint: string;
  readonly issuer: string;
  readonly claims: readonly {
    readonly format: "single-string" | "string-array" | "space-separated-values";
    readonly name: string;
    readonly values: readonly string[];
  }[];
}

export type Action = ForwardAction | RedirectAction | FixedResponseAction | OidcAction | CognitoAction | JwtAction;

export type Condition =
  | { readonly field: "host-header" | "path-pattern"; readonly values: readonly string[]; readonly regex: boolean }
  | {
      readonly field: "http-header";
      readonly name: string;
      readonly values: readonly string[];
      readonly regex: boolean;
    }
  | { readonly field: "http-request-method" | "source-ip"; readonly values: readonly string[] }
  | { readonly field: "query-string"; readonly values: readonly { readonly key?: string; readonly value: string }[] };

export interface Transform {
  readonly type: "url-rewrite" | "host-header-rewrite";
  readonly rewrites: readonly { readonly regex: string; readonly replace: string }[];
}

export interface Routing {
  readonly conditions: readonly Condition[];
  readonly actions: readonly Action[];
  readonly transforms: readonly Transform[];
}

/** Every step of a reconcile pairs the rules anew. */
const matchKeys = new WeakMap<readonly Condition[], string>();

/** Identifies the requests that a rule matches. AWS returns conditions and their values in any order. */
export function matchKey(conditions: readonly Condition[]): string {
  const known = matchKeys.get(conditions);
  if (known !== undefined) return known;
  const normalised = conditions.map((condition) =>
    canonicalJson({ ...condition, values: unique(condition.values.map(canonicalJson)).sort() }),
  );
  const key = digestOf(sortedBy(normalised, (condition) => condition));
  matchKeys.set(conditions, key);
  return key;
}

export function groupsForwardedTo(actions: readonly Action[]): TargetGroupRef[] {
  return actions.flatMap((action) => (action.type === "forward" ? action.groups.map(({ group }) => group) : []));
}

/** Identifies a rule on a load balancer, as members' records do. */
export const ruleKey = (port: number, { conditions }: Pick<Routing, "conditions">): string =>
  `${port}:${matchKey(conditions)}`;

export const forwards = (actions: readonly Action[]): boolean => actions.at(-1)?.type === "forward";

/** What a request must pass before the last action: user authentication, or the check of a token. */
export const authenticationOf = (actions: readonly Action[]): Action | undefined =>
  actions.length > 1 ? actions[0] : undefined;

interface Routed {
  readonly listeners: readonly {
    readonly defaultActions: readonly Action[];
    readonly rules: readonly { readonly actions: readonly Action[] }[];
  }[];
}

export function groupsOf(balancers: readonly Routed[]): Set<string> {
  const routes = balancers
    .flatMap(({ listeners }) => listeners)
    .flatMap(({ defaultActions, rules }) => [defaultActions, ...rules.map(({ actions }) => actions)]);
  return new Set(routes.flatMap(groupsForwardedTo));
}

export function needsAuthentication(actions: readonly Action[]): boolean {
  const check = authenticationOf(actions);
  return check !== undefined && !("onUnauthenticated" in check && check.onUnauthenticated === "allow");
}
