import { pairs } from "../../../settings/pairs.ts";
import { boolean, choice, integer, refine, word } from "../../../settings/parsers.ts";
import { ingressPrefix, ownPrefix } from "../objects.ts";
import { ingressAction } from "./action-decoders.ts";
import * as listener from "./listener-decoders.ts";
import { conditions, transforms } from "./match-decoders.ts";
import type { Annotations } from "./reader.ts";
import {
  type AnnotationTable,
  type DocSection,
  defaulted,
  guards,
  optional,
  unsupported,
  type ValuesOf,
} from "./table.ts";
import * as value from "./values.ts";

const none = "none";
const untouched = "left as it is";

const membership = {
  "group.name": optional(value.groupName, "a group of its own", "Shares one load balancer with others.", guards()),
  "group.order": defaulted(
    integer(-1000, 1000),
    "0",
    "Lower comes first. Ties go to the member that is served, then by namespace and name.",
  ),
};

const balancer = {
  "load-balancer-name": optional(value.balancerName, "generated", "Used only when the load balancer is made."),
  scheme: optional(
    value.scheme,
    "`--default-load-balancer-scheme`",
    "Setting another scheme replaces the load balancer.",
    guards("scheme"),
  ),
  "ip-address-type": optional(
    choice("ipv4", "dualstack", "dualstack-without-public-ipv4"),
    "`ipv4`",
    "The address families on which clients are accepted.",
  ),
  subnets: optional(value.idsOrNames("subnet"), "those in use, else discovered", "One subnet in each zone."),
  "security-groups": optional(
    value.idsOrNames("sg"),
    "a managed group",
    "Groups of your own, in place of the managed one.",
    guards("sources"),
  ),
  "manage-backend-security-group-rules": optional(
    boolean,
    "`--enable-manage-backend-security-group-rules`",
    "Whether node rules are still managed beside `security-groups`.",
  ),
  tags: optional(value.tags, none, "AWS tags. A backend Service's win on its target groups, key by key."),
  "load-balancer-attributes": optional(value.attributes, none, "Members must agree on each key that they share."),
  "customer-owned-ipv4-pool": optional(value.identifier, none, "An Outposts address pool, used only at creation."),
  "ipam-ipv4-pool-id": optional(value.identifier, none, "The IPAM pool of its public addresses."),
  "minimum-load-balancer-capacity": optional(value.capacityUnits, untouched, "Reserved capacity. 0 cancels it."),
  "wafv2-acl-arn": optional(
    value.orNone(value.arn),
    untouched,
    "The web ACL to attach. `none` detaches.",
    guards("web-acl"),
  ),
  "wafv2-acl-name": optional(
    value.orNone(value.identifier),
    untouched,
    "The same by name. It wins over any ARN.",
    guards("web-acl"),
  ),
  "shield-advanced-protection": optional(boolean, untouched, "Adds Shield protection, or removes the managed one."),
};

const listeners = {
  "listen-ports": optional(
    listener.listenPorts,
    "HTTP 80, or HTTPS 443 with `certificate-arn`",
    'The listeners that get this member\'s rules, as in `[{"HTTP": 80}, {"HTTPS": 443}]`.',
    guards("port", "tls", "authentication", "client-certificate"),
  ),
  "ssl-redirect": optional(
    value.port,
    none,
    "An HTTPS port to which the group's HTTP listeners redirect.",
    guards("tls", "port"),
  ),
  "inbound-cidrs": optional(
    value.cidrs,
    "everyone",
    "The clients that the managed security group lets in.",
    guards("sources"),
  ),
  "security-group-prefix-lists": optional(value.prefixLists, none, "Prefix lists that it lets in.", guards("sources")),
  "certificate-arn": optional(
    value.arns,
    "discovered in ACM",
    "The first member's first is the default.",
    guards("tls", "port"),
  ),
  "create-acm-cert": defaulted(
    boolean,
    "false",
    "Request a certificate for the Ingress's hosts, unless `certificate-arn` is set. It needs the gate `EnableCertificateManagement`.",
    guards("tls", "port"),
  ),
  "acm-pca-arn": optional(value.identifier, "`--default-pca-arn`", "The private CA that issues that certificate."),
  "certificate-discovery": defaulted(
    choice("all", "best"),
    "all",
    "Attach every match, or one for each host: one already attached, else an exact name before a wildcard, a public CA before a private one, and the latest expiry.",
    { prefix: ownPrefix },
  ),
  "ssl-policy": optional(
    value.identifier,
    "`--default-ssl-policy`",
    "The TLS policy of HTTPS listeners.",
    guards("tls-policy"),
  ),
  "mutual-authentication": optional(
    listener.mutualAuthentication,
    untouched,
    "`[{port, mode, trustStore, ignoreClientCertificateExpiry, advertiseTrustStoreCaNames}]`. The mode is `off`, `passthrough` or `verify`, and only `verify` takes the last three.",
    guards("client-certificate"),
  ),
  "listener-attributes.<PROTOCOL>-<port>": optional(value.attributes, none, "The attributes of one listener."),
};

const rules = {
  "actions.<name>": optional(
    ingressAction,
    "503",
    "What a backend with the port name `use-annotation` does. `type` is `forward` (with `targetGroupARN`, `targetGroupName` or `forwardConfig: {targetGroups: [{serviceName, servicePort, weight}], targetGroupStickinessConfig: {enabled, durationSeconds}}`), `redirect` (with `redirectConfig: {statusCode, protocol, host, port, path, query}`) or `fixed-response` (with `fixedResponseConfig: {statusCode, contentType, messageBody}`).",
  ),
  "conditions.<name>": optional(
    conditions,
    none,
    "Further conditions, each a `field` with its config: `host-header` (`hostHeaderConfig`), `path-pattern` (`pathPatternConfig`), `http-header` (`httpHeaderConfig`, with `httpHeaderName`), `http-request-method` (`httpRequestMethodConfig`), `query-string` (`queryStringConfig`, of `{key, value}`) or `source-ip` (`sourceIPConfig`). Each takes `values`; the first three take `regexValues` instead. Hosts and paths add to the rule's own.",
    guards("conditions"),
  ),
  "transforms.<name>": optional(
    transforms,
    none,
    "Rewrites, each of `type` `url-rewrite` (`urlRewriteConfig`) or `host-header-rewrite` (`hostHeaderRewriteConfig`), holding `{rewrites: [{regex, replace}]}`.",
  ),
  "use-regex-path-match": defaulted(
    boolean,
    "false",
    "Reads `ImplementationSpecific` paths, after their first character, as regular expressions.",
  ),
  "jwt-validation": optional(
    listener.jwtValidation,
    none,
    "Checks bearer tokens on HTTPS listeners, in place of `auth-type`: `{jwksEndpoint, issuer, additionalClaims: [{format, name, values}]}`.",
    guards("authentication"),
  ),
};

const auth = {
  "auth-type": defaulted(
    choice("none", "cognito", "oidc"),
    "none",
    "How users authenticate.",
    guards("authentication"),
  ),
  "auth-idp-cognito": optional(
    listener.cognitoProvider,
    none,
    "`{userPoolARN, userPoolClientID, userPoolDomain, authenticationRequestExtraParams}`",
  ),
  "auth-idp-oidc": optional(
    listener.oidcProvider,
    none,
    "`{issuer, authorizationEndpoint, tokenEndpoint, userInfoEndpoint, secretName, authenticationRequestExtraParams}`. The Secret, in the Ingress's namespace, holds `clientID` and `clientSecret`.",
  ),
  "auth-on-unauthenticated-request": defaulted(
    choice("authenticate", "allow", "deny"),
    "authenticate",
    "What happens to a request with no session.",
  ),
  "auth-scope": defaulted(value.singleLine, "openid", "The scopes asked of the provider, with spaces between."),
  "auth-session-cookie": defaulted(value.identifier, "AWSELBAuthSessionCookie", "The name of the session's cookie."),
  "auth-session-timeout": defaulted(integer(1, 604_800), "604800", "How many seconds a session lasts."),
};

const targets = {
  "target-type": optional(value.targetType, "`--default-target-type`", "Node ports or pod addresses."),
  "backend-protocol": defaulted(listener.webProtocol, "HTTP", "The protocol spoken to targets."),
  "backend-protocol-version": defaulted(choice("HTTP1", "HTTP2", "GRPC"), "HTTP1", "Its version."),
  "target-group-attributes": optional(value.attributes, none, "A Service's annotation replaces the whole list."),
  "target-node-labels": optional(value.nodeLabels, "every node", "The labels that an instance target must have."),
  "multi-cluster-target-group": defaulted(
    boolean,
    "false",
    "Leaves other clusters' targets registered. True on either object is enough.",
  ),
  "healthcheck-port": defaulted(value.checkPort, value.trafficPort, "The port that is checked."),
  "healthcheck-protocol": optional(listener.webProtocol, "`backend-protocol`", "The protocol of checks."),
  "healthcheck-path": optional(value.checkPath, "`/`, or `/AWS.ALB/healthcheck` for gRPC", "The path that is checked."),
  "healthcheck-interval-seconds": defaulted(value.checkInterval, "15", "The time between checks."),
  "healthcheck-timeout-seconds": defaulted(value.checkTimeout, "5", "Must be shorter than the interval."),
  "healthy-threshold-count": defaulted(
    value.checkThreshold,
    "2",
    "Consecutive successful checks that make a target healthy.",
  ),
  "unhealthy-threshold-count": defaulted(value.checkThreshold, "2", "Failures in a row that make it unhealthy."),
  "success-codes": optional(value.successCodes, "`200`, or `12` for gRPC", "The answers that pass."),
};

const portMapping = refine(pairs, "port=port list", (given) =>
  Object.entries(given).map(([front, back]) => [value.port.parse(front), value.port.parse(back)] as const),
);
const frontendCheckPort = {
  type: `port number or ${value.trafficPort}`,
  parse: (raw: string): string =>
    word(raw).toLowerCase() === value.trafficPort ? value.trafficPort : String(value.port.parse(raw)),
};

/** The health check of a frontend load balancer, where no member says otherwise. */
export const frontendCheckDefaults = {
  port: value.trafficPort,
  protocol: "HTTP",
  path: "/",
  intervalSeconds: 15,
  timeoutSeconds: 5,
  healthyThreshold: 2,
  unhealthyThreshold: 2,
  successCodes: "200",
} as const;
const usual = (field: keyof typeof frontendCheckDefaults): string => `\`${frontendCheckDefaults[field]}\``;

const frontend = {
  "enable-frontend-nlb": optional(boolean, "`false`", "Puts a network load balancer in front of the group's."),
  "frontend-nlb-scheme": optional(
    value.scheme,
    "`--default-load-balancer-scheme`",
    "Its own scheme.",
    guards("scheme"),
  ),
  "frontend-nlb-subnets": optional(value.idsOrNames("subnet"), "those in use, else discovered", "Its subnets."),
  "frontend-nlb-security-groups": optional(
    value.idsOrNames("sg"),
    "the ALB's",
    "Its security groups.",
    guards("sources"),
  ),
  "frontend-nlb-listener-port-mapping": optional(
    portMapping,
    "the same ports",
    "Its ports, and the ALB's behind each.",
  ),
  "frontend-nlb-eip-allocations": optional(value.elasticIps, none, "An Elastic IP for each subnet, by position."),
  "frontend-nlb-attributes": optional(value.attributes, none, "Its attributes."),
  "frontend-nlb-tags": optional(value.tags, "the ALB's", "Its tags, in place of the ALB's and `--default-tags`."),
  "frontend-nlb-healthcheck-port": optional(frontendCheckPort, usual("port"), "The ALB's port that it checks."),
  "frontend-nlb-healthcheck-protocol": optional(listener.webProtocol, usual("protocol"), "The protocol of checks."),
  "frontend-nlb-healthcheck-path": optional(value.checkPath, usual("path"), "The path that is checked."),
  "frontend-nlb-healthcheck-interval-seconds": optional(
    value.checkInterval,
    usual("intervalSeconds"),
    "The time between checks.",
  ),
  "frontend-nlb-healthcheck-timeout-seconds": optional(
    value.checkTimeout,
    usual("timeoutSeconds"),
    "The time allowed for an answer.",
  ),
  "frontend-nlb-healthcheck-healthy-threshold-count": optional(
    value.checkThreshold,
    usual("healthyThreshold"),
    "Consecutive successful checks that make the ALB healthy.",
  ),
  "frontend-nlb-healthcheck-unhealthy-threshold-count": optional(
    value.checkThreshold,
    usual("unhealthyThreshold"),
    "Failures in a row that make it unhealthy.",
  ),
  "frontend-nlb-healthcheck-success-codes": optional(
    value.successCodes,
    usual("successCodes"),
    "The answers that pass.",
  ),
};

const wafClassic = unsupported("WAF Classic", (raw) => !["", "none"].includes(word(raw).toLowerCase()));

const missing = {
  "waf-acl-id": wafClassic,
  "web-acl-id": wafClassic,
  "target-control-port.<service>.<port>": unsupported("the target control sidecar"),
};

const rows = { ...membership, ...balancer, ...listeners, ...rules, ...auth, ...targets, ...frontend, ...missing };

export type IngressValues = ValuesOf<typeof rows>;
export type IngressAnnotations = Annotations<IngressValues>;
export const ingressTable = { prefix: ingressPrefix, rows } satisfies AnnotationTable<IngressValues>;

export const ingressSections: readonly DocSection[] = [
  { title: "Groups", rows: membership },
  { title: "Load balancer", intro: "All members of a group that set one of these must agree.", rows: balancer },
  {
    title: "Listeners",
    intro:
      "Ports and certificates add up across a group. On the rest, members that share a port must agree; on `ssl-redirect`, all members.",
    rows: listeners,
  },
  { title: "Rules", intro: "`<name>` is the Service name of a backend in the Ingress.", rows: rules },
  {
    title: "Authentication",
    intro:
      "These apply on HTTPS listeners, and HTTP ones redirect. On a Service that is a rule's only backend, they win over the Ingress's.",
    rows: auth,
  },
  { title: "Target groups", intro: "On a backend Service, these win over the Ingress's.", rows: targets },
  {
    title: "Frontend network load balancer",
    intro: "All members that set one of these must agree; on the mapping and health checks, port by port.",
    rows: frontend,
  },
  { title: "Not supported", rows: missing },
];
