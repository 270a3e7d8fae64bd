import type { Action, QueryStringKeyValuePair, RuleCondition } from "@aws-sdk/client-elastic-load-balancing-v2";
import { RE2JS } from "re2js";
import { cidrContains } from "../ec2/addresses.ts";
import { matchesWildcard } from "../wildcard.ts";
import { type Patterns, rewritesOf } from "./conditions.ts";
import { targetsOf } from "./health.ts";
import type { DeregisteredTarget, EarlierConfiguration } from "./propagation.ts";
import type { Registry } from "./registry.ts";
import type { Listener, LoadBalancer, Rule, Target, TargetGroup } from "./state.ts";

export interface RouteRequest {
  /** An ARN, a name or a DNS name. */
  readonly loadBalancer: string;
  readonly port: number;
  /** Defaults to the load balancer's DNS name. */
  readonly host?: string;
  /** May end in a query string. */
  readonly path?: string;
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly query?: Readonly<Record<string, string>>;
  readonly sourceIp?: string;
}

export interface Destination {
  readonly group: TargetGroup;
  readonly weight: number;
  readonly targets: readonly Target[];
  /** The healthy targets. With none, AWS fails open to the unhealthy ones. */
  readonly serving: readonly Target[];
  /** Deregistered, yet a node that is behind still sends them new requests. */
  readonly deregistered: readonly DeregisteredTarget[];
}

export interface Route {
  readonly listener: Listener;
  /** Absent when the listener's default actions apply. */
  readonly rule: Rule | undefined;
  readonly actions: readonly Action[];
  /** The last action, which decides the response. */
  readonly action: Action | undefined;
  /** As a target would see them, after the rule's transforms. */
  readonly host: string;
  readonly path: string;
  readonly targetGroups: readonly Destination[];
}

interface Seen {
  readonly host: string;
  readonly path: string;
  readonly method: string;
  readonly sourceIp: string;
  readonly headers: Headers;
  readonly query: readonly (readonly [string, string])[];
}

const compiled = new Map<string, RE2JS>();
const mostCompiled = 1000;

function expressionOf(source: string): RE2JS {
  if (compiled.size >= mostCompiled) compiled.clear();
  const expression = compiled.get(source) ?? RE2JS.compile(source);
  compiled.set(source, expression);
  return expression;
}

function matches({ Values = [], RegexValues = [] }: Patterns, text: string | null, ignoreCase: boolean): boolean {
  if (text === null) return false;
  const fold = (value: string): string => (ignoreCase ? value.toLowerCase() : value);
  return (
    Values.some((pattern) => matchesWildcard(fold(pattern), fold(text))) ||
    RegexValues.some((pattern) =>
      expressionOf(ignoreCase ? `(?i)${pattern}` : pattern)
        .matcher(text)
        .find(),
    )
  );
}

function hasParameter({ query }: Seen, { Key, Value = "" }: QueryStringKeyValuePair): boolean {
  const fits = (pattern: string, text: string): boolean =>
    matchesWildcard(pattern.toLowerCase(), text.toLowerCase(), true);
  return query.some(([key, value]) => fits(Key || "*", key) && fits(Value, value));
}

function holds(condition: RuleCondition, seen: Seen): boolean {
  const { HostHeaderConfig: host, PathPatternConfig: path, HttpHeaderConfig: header } = condition;
  if (host) return matches(host, seen.host, true);
  if (path) return matches(path, seen.path, false);
  if (header) return matches(header, seen.headers.get(header.HttpHeaderName ?? ""), true);
  return Boolean(
    condition.HttpRequestMethodConfig?.Values?.includes(seen.method) ||
      condition.SourceIpConfig?.IpAddressType === (seen.sourceIp.includes(":") ? "ipv6" : "ipv4") ||
      condition.SourceIpConfig?.Values?.some((cidr) => cidrContains(cidr, seen.sourceIp)) ||
      condition.QueryStringConfig?.Values?.some((pair) => hasParameter(seen, pair)),
  );
}

function rewritten(text: string, rule: Rule | undefined, type: "url-rewrite" | "host-header-rewrite"): string {
  const [rewrite] = rule?.transforms.filter(({ Type }) => Type === type).flatMap(rewritesOf) ?? [];
  if (!rewrite) return text;
  const { Regex = "", Replace = "" } = rewrite;
  return expressionOf(Regex).matcher(text).replaceFirst(Replace);
}

function destinationsOf(elb: Registry, action: Action | undefined, earlier?: EarlierConfiguration): Destination[] {
  return (action?.ForwardConfig?.TargetGroups ?? []).map(({ TargetGroupArn = "", Weight = 1 }) => {
    const { group, usage } = earlier?.groups.get(TargetGroupArn) ?? { group: elb.targetGroup(TargetGroupArn) };
    const targets = elb.targetGroups.has(group.arn) ? targetsOf(elb, group, usage) : [];
    const healthy = targets.filter(({ state }) => state === "healthy");
    const serving = healthy.length > 0 ? healthy : targets.filter(({ state }) => state === "unhealthy");
    return { group, weight: Weight, targets, serving, deregistered: elb.propagation.deregisteredFrom(group) };
  });
}

function listenerOn(
  elb: Registry,
  balancer: LoadBalancer,
  port: number,
  earlier?: EarlierConfiguration,
): { listener: Listener; rules: readonly Rule[] } | undefined {
  if (earlier) return earlier.listeners.find(({ listener }) => listener.port === port);
  const listener = elb.listenersOf(balancer.arn).find((one) => one.port === port);
  return listener && { listener, rules: elb.rulesOf(listener.arn) };
}

/** What a request would meet on a node that lacks the changes of the last `behindMs`. Nothing if no listener takes it. */
export function route(elb: Registry, request: RouteRequest, behindMs = 0): Route | undefined {
  const balancer = elb.loadBalancerNamed(request.loadBalancer);
  if (!balancer) return undefined;
  const since = elb.world.now() - behindMs;
  const earlier = elb.propagation.earlierConfigurations(balancer).findLast(({ replacedAt }) => replacedAt > since);
  return routeUnder(elb, balancer, request, earlier);
}

/** What a request could meet: under the current configuration, then under each that a node may still be using. */
export function routes(elb: Registry, request: RouteRequest): (Route | undefined)[] {
  const balancer = elb.loadBalancerNamed(request.loadBalancer);
  if (!balancer) return [undefined];
  const configurations = [undefined, ...elb.propagation.earlierConfigurations(balancer)];
  return configurations.map((earlier) => routeUnder(elb, balancer, request, earlier));
}

function routeUnder(
  elb: Registry,
  balancer: LoadBalancer,
  request: RouteRequest,
  earlier: EarlierConfiguration | undefined,
): Route | undefined {
  const found = listenerOn(elb, balancer, request.port, earlier);
  if (!found) return undefined;
  const { listener, rules } = found;
  const { host = balancer.dnsName, path: target = "/", method = "GET", sourceIp = "198.51.100.1" } = request;
  const [path = "/", ...search] = target.split("?");
  const query = [...new URLSearchParams(search.join("?")), ...Object.entries(request.query ?? {})];
  // A Host header that names another port than the listener's matches no host.
  const bareHost = host.replace(new RegExp(`:${listener.port}$`), "");
  const seen = { host: bareHost, path, method, sourceIp, query, headers: new Headers(request.headers) };
  const rule = rules.find(({ conditions }) => conditions.every((one) => holds(one, seen)));
  const actions = rule?.actions ?? listener.defaultActions;
  const action = actions.at(-1);
  return {
    listener,
    rule,
    actions,
    action,
    host: rewritten(host, rule, "host-header-rewrite"),
    path: rewritten(target, rule, "url-rewrite"),
    targetGroups: destinationsOf(elb, action, earlier),
  };
}
