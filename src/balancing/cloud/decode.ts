// AWS's answers, in the model's terms.
import type * as ec2 from "@aws-sdk/client-ec2";
import type * as elb from "@aws-sdk/client-elastic-load-balancing-v2";
import { fromTagList } from "../../aws/tags.ts";
import type { HealthCheck, MutualAuthentication } from "../model/desired.ts";
import type { LiveBalancer, LiveListener, LiveRule, LiveSecurityGroup, LiveTargetGroup } from "../model/live.ts";
import type { Action, CognitoAction, Condition, ForwardAction, Transform } from "../model/routing.ts";

function oneOf<const T extends string>(value: string | undefined, choices: readonly T[]): T | undefined {
  return choices.find((choice) => choice === value);
}

function decodeForward({ TargetGroupArn, ForwardConfig: config }: elb.Action): ForwardAction {
  const groups = config?.TargetGroups?.length ? config.TargetGroups : [{ TargetGroupArn, Weight: undefined }];
  const stickiness = config?.TargetGroupStickinessConfig;
  return {
    type: "forward",
    groups: groups.map((one) => ({
      group: one.TargetGroupArn ?? "",
      weight: groups.length > 1 ? one.Weight : undefined,
    })),
    stickiness: stickiness?.Enabled ? { seconds: stickiness.DurationSeconds } : undefined,
  };
}

function decodeSession(
  config: elb.AuthenticateOidcActionConfig | elb.AuthenticateCognitoActionConfig | undefined,
): Pick<CognitoAction, "scope" | "sessionCookie" | "sessionSeconds" | "onUnauthenticated" | "extraParams"> {
  return {
    scope: config?.Scope ?? "openid",
    sessionCookie: config?.SessionCookieName ?? "AWSELBAuthSessionCookie",
    sessionSeconds: config?.SessionTimeout ?? 604_800,
    onUnauthenticated: config?.OnUnauthenticatedRequest ?? "authenticate",
    extraParams: config?.AuthenticationRequestExtraParams ?? {},
  };
}

function decodeAuthentication({
  Type,
  AuthenticateOidcConfig: oidc,
  AuthenticateCognitoConfig: cognito,
}: elb.Action): Action {
  if (Type === "authenticate-cognito") {
    return {
      type: Type,
      ...decodeSession(cognito),
      userPoolArn: cognito?.UserPoolArn ?? "",
      userPoolClientId: cognito?.UserPoolClientId ?? "",
      userPoolDomain: cognito?.UserPoolDomain ?? "",
    };
  }
  return {
    type: "authenticate-oidc",
    ...decodeSession(oidc),
    issuer: oidc?.Issuer ?? "",
    authorizationEndpoint: oidc?.AuthorizationEndpoint ?? "",
    tokenEndpoint: oidc?.TokenEndpoint ?? "",
    userInfoEndpoint: oidc?.UserInfoEndpoint ?? "",
    clientId: oidc?.ClientId ?? "",
  };
}

function decodeAction(action: elb.Action): Action {
  const { Type: type, RedirectConfig: redirect, FixedResponseConfig: fixed, JwtValidationConfig: jwt } = action;
  switch (type) {
    case "forward":
      return decodeForward(action);
    case "authenticate-oidc":
    case "authenticate-cognito":
      return decodeAuthentication(action);
    case "redirect": {
      const { Protocol: protocol, Host: host, Port: port, Path: path, Query: query } = redirect ?? {};
      return { type, statusCode: redirect?.StatusCode ?? "HTTP_301", protocol, host, port, path, query };
    }
    case "jwt-validation": {
      const claims = (jwt?.AdditionalClaims ?? []).map(({ Format, Name, Values }) => ({
        format: Format ?? "single-string",
        name: Name ?? "",
        values: Values ?? [],
      }));
      return { type, jwksEndpoint: jwt?.JwksEndpoint ?? "", issuer: jwt?.Issuer ?? "", claims };
    }
    default:
      // An action of a kind that Ballast does not know equals no desired one.
      return {
        type: "fixed-response",
        statusCode: fixed?.StatusCode ?? `(${type})`,
        contentType: fixed?.ContentType,
        body: fixed?.MessageBody,
      };
  }
}

function decodeActions(actions: readonly elb.Action[] = []): Action[] {
  return [...actions].sort((a, b) => (a.Order ?? 0) - (b.Order ?? 0)).map(decodeAction);
}

type Patterns = Pick<elb.RuleCondition, "Values" | "RegexValues">;

function decodePatterns(config: Patterns | undefined, older: Patterns): { values: string[]; regex: boolean } {
  const regexes = config?.RegexValues?.length ? config.RegexValues : older.RegexValues;
  if (regexes?.length) return { values: regexes, regex: true };
  return { values: config?.Values ?? older.Values ?? [], regex: false };
}

function decodeCondition(condition: elb.RuleCondition): Condition {
  const { Field: field, HttpHeaderConfig: header } = condition;
  switch (field) {
    case "host-header":
      return { field, ...decodePatterns(condition.HostHeaderConfig, condition) };
    case "path-pattern":
      return { field, ...decodePatterns(condition.PathPatternConfig, condition) };
    case "http-request-method":
      return { field, values: condition.HttpRequestMethodConfig?.Values ?? [] };
    case "source-ip":
      return { field, values: condition.SourceIpConfig?.Values ?? [] };
    case "query-string": {
      const pairs = condition.QueryStringConfig?.Values ?? [];
      return { field, values: pairs.map(({ Key, Value }) => ({ key: Key || undefined, value: Value ?? "" })) };
    }
    default:
      return {
        field: "http-header",
        name: header?.HttpHeaderName ?? `(${field})`,
        ...decodePatterns(header, condition),
      };
  }
}

function decodeTransform({ Type, UrlRewriteConfig, HostHeaderRewriteConfig }: elb.RuleTransform): Transform {
  const rewrites = (UrlRewriteConfig ?? HostHeaderRewriteConfig)?.Rewrites ?? [];
  return {
    type: Type ?? "url-rewrite",
    rewrites: rewrites.map(({ Regex, Replace }) => ({ regex: Regex ?? "", replace: Replace ?? "" })),
  };
}

export function decodeRule(rule: elb.Rule): Omit<LiveRule, "tags"> {
  return {
    arn: rule.RuleArn ?? "",
    priority: Number(rule.Priority),
    conditions: (rule.Conditions ?? []).map(decodeCondition),
    actions: decodeActions(rule.Actions),
    transforms: (rule.Transforms ?? []).map(decodeTransform),
  };
}

function decodeMutual(mutual: elb.MutualAuthenticationAttributes | undefined): MutualAuthentication | undefined {
  const mode = oneOf(mutual?.Mode, ["off", "passthrough", "verify"]);
  if (mode !== "verify") return mode && { mode };
  const filters = (mutual?.ClientCertificateIdentityFilters ?? []).map((one) => ({
    field: one.Field,
    action: one.Action,
    match: one.MatchType,
    value: one.Value,
  }));
  return {
    mode,
    ...(filters.length > 0 && { identityFilters: filters }),
    trustStoreArn: mutual?.TrustStoreArn,
    ignoreExpiry: mutual?.IgnoreClientCertificateExpiry ?? false,
    advertiseCaNames: mutual?.AdvertiseTrustStoreCaNames ?? "off",
  };
}

/** A network listener's stickiness has no duration that can be set, so any that AWS reports is no difference. */
const withoutDuration = (action: Action): Action =>
  action.type === "forward" && action.stickiness ? { ...action, stickiness: { seconds: undefined } } : action;

export function decodeListener(listener: elb.Listener): Omit<LiveListener, "tags" | "rules" | "certificates"> {
  const actions = decodeActions(listener.DefaultActions);
  return {
    arn: listener.ListenerArn ?? "",
    port: listener.Port ?? 0,
    protocol: oneOf(listener.Protocol, ["HTTP", "HTTPS", "TLS", "UDP", "TCP_UDP", "QUIC", "TCP_QUIC"]) ?? "TCP",
    sslPolicy: listener.SslPolicy,
    alpnPolicy: listener.AlpnPolicy?.[0],
    defaultCertificate: listener.Certificates?.[0]?.CertificateArn,
    mutualAuthentication: decodeMutual(listener.MutualAuthentication),
    defaultActions: listener.Protocol?.startsWith("HTTP") ? actions : actions.map(withoutDuration),
  };
}

export function decodeBalancer(
  balancer: elb.LoadBalancer,
): Omit<LiveBalancer, "tags" | "resourceId" | "listeners" | "attributes"> {
  return {
    arn: balancer.LoadBalancerArn ?? "",
    name: balancer.LoadBalancerName ?? "",
    dnsName: (balancer.DNSName ?? "").toLowerCase(),
    type: balancer.Type === "application" ? "application" : "network",
    scheme: balancer.Scheme ?? "internet-facing",
    state: balancer.State?.Code ?? "provisioning",
    ...(balancer.State?.Code === "provisioning" && { provisioningSince: balancer.CreatedTime?.getTime() }),
    ...(balancer.State?.Reason && { stateReason: balancer.State.Reason }),
    ipAddressType: balancer.IpAddressType ?? "ipv4",
    subnets: (balancer.AvailabilityZones ?? []).map(({ SubnetId, LoadBalancerAddresses, SourceNatIpv6Prefixes }) => ({
      subnetId: SubnetId ?? "",
      allocationId: LoadBalancerAddresses?.[0]?.AllocationId,
      privateIpv4: LoadBalancerAddresses?.[0]?.PrivateIPv4Address,
      ipv6: LoadBalancerAddresses?.[0]?.IPv6Address,
      sourceNatPrefix: SourceNatIpv6Prefixes?.[0],
    })),
    securityGroups: balancer.SecurityGroups ?? [],
    customerOwnedPool: balancer.CustomerOwnedIpv4Pool,
    ipamPool: balancer.IpamPools?.Ipv4IpamPoolId,
    privateLinkInboundRules: oneOf(balancer.EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic, ["on", "off"]),
    sourceNatPrefixes: balancer.EnablePrefixForIpv6SourceNat,
  };
}

export function decodeHealthCheck(group: elb.TargetGroup): HealthCheck {
  return {
    protocol: oneOf(group.HealthCheckProtocol, ["HTTP", "HTTPS"]) ?? "TCP",
    port: group.HealthCheckPort ?? "traffic-port",
    path: group.HealthCheckPath,
    successCodes: group.Matcher?.GrpcCode ?? group.Matcher?.HttpCode,
    intervalSeconds: group.HealthCheckIntervalSeconds ?? 0,
    timeoutSeconds: group.HealthCheckTimeoutSeconds,
    healthyThreshold: group.HealthyThresholdCount ?? 0,
    unhealthyThreshold: group.UnhealthyThresholdCount ?? 0,
  };
}

export function decodeTargetGroup(group: elb.TargetGroup): Omit<LiveTargetGroup, "tags" | "resourceId"> {
  return {
    arn: group.TargetGroupArn ?? "",
    name: group.TargetGroupName ?? "",
    targetType: group.TargetType ?? "instance",
    port: group.Port ?? 0,
    protocol: group.Protocol ?? "",
    protocolVersion: group.ProtocolVersion,
    ipAddressType: group.IpAddressType ?? "ipv4",
    healthCheck: decodeHealthCheck(group),
  };
}

/** EC2 groups sources by port range. The model has one permission for each source. */
export function decodeSecurityGroup(group: ec2.SecurityGroup): LiveSecurityGroup {
  const inbound = (group.IpPermissions ?? []).flatMap((rule) => {
    const sources = [
      ...(rule.IpRanges ?? []).map((one) => [one.CidrIp, one.Description]),
      ...(rule.Ipv6Ranges ?? []).map((one) => [one.CidrIpv6, one.Description]),
      ...(rule.PrefixListIds ?? []).map((one) => [one.PrefixListId, one.Description]),
      ...(rule.UserIdGroupPairs ?? []).map((one) => [one.GroupId, one.Description]),
    ];
    const range = { protocol: rule.IpProtocol ?? "-1", fromPort: rule.FromPort ?? -1, toPort: rule.ToPort ?? -1 };
    return sources.map(([source = "", description]) => ({ ...range, source, description }));
  });
  return { id: group.GroupId ?? "", name: group.GroupName ?? "", tags: fromTagList(group.Tags), inbound };
}
