// Who can reach each route of each load balancer, read from the simulated AWS alone.
import type { Action } from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Account, Listener, LoadBalancer, Rule } from "../../aws/index.ts";
import { anyHost, exampleOf } from "../declared.ts";
import { clientIn, everyone, intersection } from "../ranges.ts";

export type Guard = "authentication" | "TLS" | "mutual TLS" | "web ACL";

/** One host and path of a rule that forwards, or a listener's default action. */
export interface LiveRoute {
  readonly address: string;
  /** The load balancer's group, as a declaration names it. */
  readonly group: string;
  readonly isPublic: boolean;
  /** From the target group's tags. It begins with the owner, as in `Ingress shop/web-blue:80` or `HTTPRoute shop-web on edge/public`. */
  readonly backend: string;
  readonly port: number;
  readonly host: string;
  readonly path: string;
  /** What both the security groups and the rule's conditions admit. */
  readonly ranges: readonly string[];
  readonly guards: readonly Guard[];
}

function admitted({ ec2 }: Account, { securityGroupIds }: LoadBalancer, { port, protocol }: Listener): string[] {
  if (securityGroupIds.length === 0) return [...everyone];
  const transports = protocol === "TCP_UDP" ? ["tcp", "udp"] : [protocol === "UDP" ? "udp" : "tcp"];
  return securityGroupIds
    .flatMap((id) => ec2.securityGroups.get(id)?.ingress ?? [])
    .filter(
      ({ protocol: allowed, fromPort = 0, toPort = 65_535 }) =>
        allowed === "-1" || (transports.includes(allowed) && fromPort <= port && port <= toPort),
    )
    .map(({ peer }) => peer);
}

function authenticates({ Type, AuthenticateCognitoConfig, AuthenticateOidcConfig }: Action): boolean {
  const config = AuthenticateCognitoConfig ?? AuthenticateOidcConfig;
  return Type === "jwt-validation" || (config !== undefined && config.OnUnauthenticatedRequest !== "allow");
}

const gatewayTag = (tags: LoadBalancer["tags"], name: string): string | undefined =>
  tags[`gateway.k8s.aws.alb/${name}`] ?? tags[`gateway.k8s.aws.nlb/${name}`];

function groupOf({ tags }: LoadBalancer): string {
  const gateway = gatewayTag(tags, "stack");
  return gateway ? `Gateway ${gateway}` : (tags["ingress.k8s.aws/stack"] ?? `Service ${tags["service.k8s.aws/stack"]}`);
}

/** Only for an expression that stands for one name, with or without a port. */
const hostIn = (expression: string): string => expression.replace(/\(:.*|[\\^$]/g, "");

function backendsOf({ elb }: Account, { port }: Listener, actions: readonly Action[]): string[] {
  const forwards = actions.at(-1)?.ForwardConfig?.TargetGroups ?? [];
  return forwards
    .filter(({ Weight = 1 }) => Weight > 0 || forwards.length === 1)
    .flatMap(({ TargetGroupArn }) => {
      const { tags } = elb.targetGroup(TargetGroupArn);
      const [ingress, service] = [tags["ingress.k8s.aws/resource"], tags["service.k8s.aws/stack"]];
      if (ingress) return [`Ingress ${ingress}`];
      if (service) return [`Service ${service}:${port}`];
      const [gateway, route, backend] = gatewayTag(tags, "resource")?.split(":") ?? [];
      return backend ? [`${backend.split("-")[0]} ${route} on ${gateway}`] : [];
    });
}

export const guardsAmong = (flags: Readonly<Record<Guard, boolean>>): Guard[] =>
  (["authentication", "TLS", "mutual TLS", "web ACL"] as const).filter((guard) => flags[guard]);

function routesOfListener(aws: Account, balancer: LoadBalancer, listener: Listener, hasWebAcl: boolean): LiveRoute[] {
  const { dnsName, scheme } = balancer;
  const { port, protocol, mutualAuthentication, defaultActions } = listener;
  const group = groupOf(balancer);
  const common = { address: dnsName.toLowerCase(), group, isPublic: scheme === "internet-facing", port };
  const open = admitted(aws, balancer, listener);
  const rules: Pick<Rule, "priority" | "conditions" | "actions">[] = [
    ...aws.elb.rulesOf(listener.arn),
    { priority: Infinity, conditions: [], actions: defaultActions },
  ];
  return rules.flatMap(({ priority, conditions, actions }) => {
    const guards = guardsAmong({
      authentication: actions.some(authenticates),
      TLS: protocol === "HTTPS" || protocol === "TLS",
      "mutual TLS": mutualAuthentication?.Mode === "verify",
      "web ACL": hasWebAcl,
    });
    const valuesOf = (config: "HostHeaderConfig" | "PathPatternConfig" | "SourceIpConfig"): string[] | undefined =>
      conditions.find((condition) => condition[config]?.Values?.length)?.[config]?.Values;
    const sources = intersection(open, valuesOf("SourceIpConfig") ?? everyone);
    const expressions = conditions.find(({ HostHeaderConfig }) => HostHeaderConfig)?.HostHeaderConfig?.RegexValues;
    return (valuesOf("HostHeaderConfig") ?? expressions?.map(hostIn) ?? [anyHost]).map(exampleOf).flatMap((host) =>
      (valuesOf("PathPatternConfig") ?? ["/*"]).map(exampleOf).flatMap((path) => {
        const ranges = sources.filter((range) => {
          const first = aws.elb.route({ loadBalancer: balancer.arn, port, host, path, sourceIp: clientIn(range) });
          return (first?.rule?.priority ?? Infinity) >= priority;
        });
        return backendsOf(aws, listener, actions).map((backend) => ({
          ...common,
          backend,
          host,
          path,
          ranges,
          guards,
        }));
      }),
    );
  });
}

export function routesOf(aws: Account, balancer: LoadBalancer, hasWebAcl: boolean): LiveRoute[] {
  return aws.elb.listenersOf(balancer.arn).flatMap((listener) => routesOfListener(aws, balancer, listener, hasWebAcl));
}

/** Equal for as long as `routesOf` would give the same, and far cheaper. */
export function fingerprintOf({ elb, ec2 }: Account, balancer: LoadBalancer, hasWebAcl: boolean): string {
  return JSON.stringify([
    hasWebAcl,
    balancer.securityGroupIds.map((id) => ec2.securityGroups.get(id)?.ingress),
    elb.listenersOf(balancer.arn).map((listener) => [listener, elb.rulesOf(listener.arn)]),
  ]);
}
