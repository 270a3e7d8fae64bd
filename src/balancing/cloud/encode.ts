// The model, in the shapes that AWS's requests take.
import type * as ec2 from "@aws-sdk/client-ec2";
import type * as elb from "@aws-sdk/client-elastic-load-balancing-v2";
import { toTagList } from "../../aws/tags.ts";
import type { ListenerSpec } from "../diff/step.ts";
import type { HealthCheck, IngressPermission, MutualAuthentication, SubnetMapping } from "../model/desired.ts";
import type { Action, CognitoAction, Condition, ForwardAction, OidcAction, Transform } from "../model/routing.ts";
import type { Tags } from "../model/stack-id.ts";

/** AWS refuses some empty lists that it would accept if they were absent. */
export const unlessEmpty = <T>(items: readonly T[]): T[] | undefined => (items.length > 0 ? [...items] : undefined);

export const encodeTags = (tags: Tags): elb.Tag[] | undefined => unlessEmpty(toTagList(tags));

function encodeForward({ groups, stickiness, unusedStickinessSeconds }: ForwardAction, mayWeigh: boolean): elb.Action {
  const off = unusedStickinessSeconds ? { Enabled: false, DurationSeconds: unusedStickinessSeconds } : undefined;
  if (!mayWeigh && groups.length === 1) return { Type: "forward", TargetGroupArn: groups[0]?.group };
  return {
    Type: "forward",
    ForwardConfig: {
      TargetGroups: groups.map(({ group, weight }) => ({ TargetGroupArn: group, Weight: weight })),
      TargetGroupStickinessConfig: stickiness ? { Enabled: true, DurationSeconds: stickiness.seconds } : off,
    },
  };
}

type Session = Pick<
  elb.AuthenticateOidcActionConfig,
  "Scope" | "SessionCookieName" | "SessionTimeout" | "OnUnauthenticatedRequest" | "AuthenticationRequestExtraParams"
>;

function encodeSession(action: OidcAction | CognitoAction): Session {
  return {
    Scope: action.scope,
    SessionCookieName: action.sessionCookie,
    SessionTimeout: action.sessionSeconds,
    OnUnauthenticatedRequest: action.onUnauthenticated,
    AuthenticationRequestExtraParams:
      Object.keys(action.extraParams).length > 0 ? { ...action.extraParams } : undefined,
  };
}

function encodeAction(action: Action, mayWeigh: boolean): elb.Action {
  switch (action.type) {
    case "forward":
      return encodeForward(action, mayWeigh);
    case "redirect": {
      const { statusCode: StatusCode, protocol: Protocol, host: Host, port: Port, path: Path, query: Query } = action;
      return { Type: action.type, RedirectConfig: { StatusCode, Protocol, Host, Port, Path, Query } };
    }
    case "fixed-response": {
      const { statusCode: StatusCode, contentType: ContentType, body: MessageBody } = action;
      return { Type: action.type, FixedResponseConfig: { StatusCode, ContentType, MessageBody } };
    }
    case "authenticate-oidc":
      return {
        Type: action.type,
        AuthenticateOidcConfig: {
          ...encodeSession(action),
          Issuer: action.issuer,
          AuthorizationEndpoint: action.authorizationEndpoint,
          TokenEndpoint: action.tokenEndpoint,
          UserInfoEndpoint: action.userInfoEndpoint,
          ClientId: action.clientId,
          ...(action.clientSecret ? { ClientSecret: action.clientSecret() } : { UseExistingClientSecret: true }),
        },
      };
    case "authenticate-cognito":
      return {
        Type: action.type,
        AuthenticateCognitoConfig: {
          ...encodeSession(action),
          UserPoolArn: action.userPoolArn,
          UserPoolClientId: action.userPoolClientId,
          UserPoolDomain: action.userPoolDomain,
        },
      };
    case "jwt-validation": {
      const claims = action.claims.map(({ format, name, values }) => ({
        Format: format,
        Name: name,
        Values: [...values],
      }));
      return {
        Type: action.type,
        JwtValidationConfig: {
          JwksEndpoint: action.jwksEndpoint,
          Issuer: action.issuer,
          AdditionalClaims: unlessEmpty(claims),
        },
      };
    }
  }
}

/** @param mayWeigh false in regions whose load balancers know no weighted forwards */
export function encodeActions(actions: readonly Action[], mayWeigh: boolean): elb.Action[] {
  return actions.map((action, index) => ({ ...encodeAction(action, mayWeigh), Order: index + 1 }));
}

export function encodeCondition(condition: Condition): elb.RuleCondition {
  const Field = condition.field;
  if (condition.field === "query-string") {
    return {
      Field,
      QueryStringConfig: { Values: condition.values.map(({ key, value }) => ({ Key: key, Value: value })) },
    };
  }
  const values =
    "regex" in condition && condition.regex
      ? { RegexValues: [...condition.values] }
      : { Values: [...condition.values] };
  switch (condition.field) {
    case "host-header":
      return { Field, HostHeaderConfig: values };
    case "path-pattern":
      return { Field, PathPatternConfig: values };
    case "http-header":
      return { Field, HttpHeaderConfig: { HttpHeaderName: condition.name, ...values } };
    case "http-request-method":
      return { Field, HttpRequestMethodConfig: { Values: values.Values } };
    case "source-ip":
      return { Field, SourceIpConfig: { Values: values.Values } };
  }
}

export function encodeTransform({ type, rewrites }: Transform): elb.RuleTransform {
  const config = { Rewrites: rewrites.map(({ regex, replace }) => ({ Regex: regex, Replace: replace })) };
  return type === "url-rewrite"
    ? { Type: type, UrlRewriteConfig: config }
    : { Type: type, HostHeaderRewriteConfig: config };
}

function encodeMutual(mutual: MutualAuthentication): elb.MutualAuthenticationAttributes {
  if (mutual.mode !== "verify") return { Mode: mutual.mode };
  return {
    Mode: mutual.mode,
    TrustStoreArn: mutual.trustStoreArn,
    IgnoreClientCertificateExpiry: mutual.ignoreExpiry ?? false,
    AdvertiseTrustStoreCaNames: mutual.advertiseCaNames ?? "off",
    ClientCertificateIdentityFilters: mutual.identityFilters?.map((one) => ({
      Field: one.field,
      Action: one.action,
      MatchType: one.match,
      Value: one.value,
    })),
  };
}

export function encodeListener(
  spec: ListenerSpec,
  mayWeigh: boolean,
): Omit<elb.CreateListenerInput, "LoadBalancerArn" | "Tags"> {
  return {
    Port: spec.port,
    Protocol: spec.protocol,
    DefaultActions: encodeActions(spec.defaultActions, mayWeigh),
    Certificates: spec.defaultCertificate ? [{ CertificateArn: spec.defaultCertificate }] : undefined,
    SslPolicy: spec.sslPolicy,
    AlpnPolicy: spec.alpnPolicy ? [spec.alpnPolicy] : undefined,
    MutualAuthentication: spec.mutualAuthentication && encodeMutual(spec.mutualAuthentication),
  };
}

export function encodeHealthCheck(
  check: HealthCheck,
  isGrpc: boolean,
): Omit<elb.ModifyTargetGroupInput, "TargetGroupArn"> {
  const codes = check.successCodes;
  return {
    HealthCheckEnabled: true,
    HealthCheckProtocol: check.protocol,
    HealthCheckPort: check.port,
    HealthCheckPath: check.path,
    HealthCheckIntervalSeconds: check.intervalSeconds,
    HealthCheckTimeoutSeconds: check.timeoutSeconds,
    HealthyThresholdCount: check.healthyThreshold,
    UnhealthyThresholdCount: check.unhealthyThreshold,
    Matcher: codes === undefined ? undefined : { [isGrpc ? "GrpcCode" : "HttpCode"]: codes },
  };
}

export function encodeSubnet(subnet: SubnetMapping): elb.SubnetMapping {
  return {
    SubnetId: subnet.subnetId,
    AllocationId: subnet.allocationId,
    PrivateIPv4Address: subnet.privateIpv4,
    IPv6Address: subnet.ipv6,
    SourceNatIpv6Prefix: subnet.sourceNatPrefix,
  };
}

export function encodePermission({ protocol, fromPort, toPort, source }: IngressPermission): ec2.IpPermission {
  const base =
    protocol === "-1" ? { IpProtocol: protocol } : { IpProtocol: protocol, FromPort: fromPort, ToPort: toPort };
  if (source.startsWith("pl-")) return { ...base, PrefixListIds: [{ PrefixListId: source }] };
  if (source.startsWith("sg-")) return { ...base, UserIdGroupPairs: [{ GroupId: source }] };
  return source.includes(":")
    ? { ...base, Ipv6Ranges: [{ CidrIpv6: source }] }
    : { ...base, IpRanges: [{ CidrIp: source }] };
}
