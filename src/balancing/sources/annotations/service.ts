import { boolean, choice, listOf, type Parser, sequenceOf, text, word } from "../../../settings/parsers.ts";
import { everyIpv4 } from "../../model/ranges.ts";
import { servicePrefix } from "../objects.ts";
import { serviceAction } from "./action-decoders.ts";
import { address, sourceNatPrefix } from "./addresses.ts";
import { alpnPolicy } from "./listener-decoders.ts";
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
const bare = { prefix: servicePrefix };

/** The cloud provider first took a range here, and charts still document that. */
const isInternal: Parser<boolean> = {
  type: boolean.type,
  parse: (raw) => word(raw) === everyIpv4 || boolean.parse(raw),
};

const portList = value.spaced(listOf(value.portOrName));
const tlsPorts: Parser<(number | string)[]> = {
  type: `${portList.type}, or *`,
  parse: (raw) => (word(raw) === "*" ? [] : portList.parse(raw)),
};

const balancer = {
  type: optional(
    text,
    none,
    "Claims a Service with no `loadBalancerClass`: `external` beside a target type, or `nlb-ip`, which also means `ip` targets.",
  ),
  name: optional(value.balancerName, "generated", "Used only when the load balancer is made."),
  scheme: optional(
    value.scheme,
    "the one in use, else `--default-load-balancer-scheme`",
    "Setting another scheme replaces the load balancer.",
    guards("scheme"),
  ),
  internal: optional(
    isInternal,
    none,
    "The older way to state the scheme. `false` means internet-facing, and `0.0.0.0/0` counts as true.",
    guards("scheme"),
  ),
  "ip-address-type": defaulted(choice("ipv4", "dualstack"), "ipv4", "The address families of clients."),
  subnets: optional(value.idsOrNames("subnet"), "those in use, else discovered", "One subnet in each zone."),
  "eip-allocations": optional(value.elasticIps, none, "An Elastic IP for each subnet, by position. Public only."),
  "private-ipv4-addresses": optional(
    value.spaced(listOf(address("IPv4"))),
    none,
    "One address inside each subnet. Internal only.",
  ),
  "ipv6-addresses": optional(
    value.spaced(listOf(address("IPv6"))),
    none,
    "One address inside each subnet. Dual-stack only.",
  ),
  "enable-prefix-for-ipv6-source-nat": defaulted(value.onOrOff, "off", "Source NAT by prefix. Dual-stack only."),
  "source-nat-ipv6-prefixes": optional(
    value.spaced(sequenceOf(sourceNatPrefix)),
    none,
    "A prefix for each subnet, by position.",
  ),
  "additional-resource-tags": optional(value.tags, none, "AWS tags for all that is made for the Service."),
  attributes: optional(value.attributes, none, "The load balancer's attributes."),
  "cross-zone-load-balancing-enabled": optional(boolean, untouched, "Wins over the attribute."),
  "access-log-enabled": defaulted(boolean, "false", "True wins over the attribute. False changes nothing."),
  "access-log-s3-bucket-name": optional(text, untouched, "Read only beside `access-log-enabled`."),
  "access-log-s3-bucket-prefix": optional(text, untouched, "Read only beside `access-log-enabled`."),
  "minimum-load-balancer-capacity": optional(value.capacityUnits, untouched, "Reserved capacity. 0 cancels it."),
};

const access = {
  "load-balancer-source-ranges": optional(
    value.cidrs,
    "everyone",
    "The clients that are let in, where `spec.loadBalancerSourceRanges` is empty.",
    { ...bare, ...guards("sources") },
  ),
  "security-group-prefix-lists": optional(
    value.prefixLists,
    none,
    "Prefix lists that are let in. Its presence ends the default of everyone.",
    guards("sources"),
  ),
  "security-groups": optional(value.idsOrNames("sg"), "a managed group", "Groups of your own.", guards("sources")),
  "manage-backend-security-group-rules": optional(
    boolean,
    "`--enable-manage-backend-security-group-rules`, or `true` with no security groups",
    "Whether node rules are managed when there is no managed group.",
  ),
  "disable-nlb-sg": defaulted(boolean, "false", "Makes the load balancer without security groups, for good."),
  "inbound-sg-rules-on-private-link-traffic": optional(
    value.onOrOff,
    untouched,
    "Whether its inbound rules also apply to PrivateLink.",
  ),
  "enable-icmp-for-path-mtu-discovery": defaulted(
    choice("on", "off", "true", "false"),
    "off",
    "Lets path MTU messages in from the clients' ranges.",
  ),
};

const listeners = {
  "ssl-cert": optional(
    value.arns,
    none,
    "Certificates that make TCP listeners TLS. The first is the default.",
    guards("tls"),
  ),
  "ssl-ports": optional(tlsPorts, "every TCP port", "The ports that are TLS.", guards("tls")),
  "ssl-negotiation-policy": optional(
    value.identifier,
    "`--default-ssl-policy`",
    "The policy of TLS listeners.",
    guards("tls-policy"),
  ),
  "alpn-policy": optional(alpnPolicy, untouched, "The protocols that TLS listeners offer."),
  "backend-protocol": defaulted(
    choice("tcp", "http", "*", "ssl", "tls", "https"),
    "tcp",
    "`ssl` encrypts again behind TLS listeners. So do `tls` and `https`, except on a target group that is already plain TCP.",
  ),
  "enable-tcp-udp-listener": optional(
    boolean,
    "the gate `EnableTCPUDPListener`",
    "Joins a TCP and a UDP port of one number.",
  ),
  "listener-attributes.<PROTOCOL>-<port>": optional(
    value.attributes,
    none,
    "The attributes of one listener. TLS listeners take none.",
  ),
  "actions.<PROTOCOL>-<port>": optional(
    serviceAction,
    none,
    'Shares a listener by weight: `{type: "forward", forwardConfig: {baseServiceWeight, targetGroups: [{serviceName, servicePort, weight, decrypt}], targetGroupStickinessConfig: {enabled}}}`. `targetGroupARN` may stand for a Service.',
    bare,
  ),
};

const targets = {
  "nlb-target-type": optional(value.targetType, "`--default-target-type`", "Node ports or pod addresses."),
  "target-node-labels": optional(value.nodeLabels, "every node", "The labels that an instance target must have."),
  "multi-cluster-target-group": defaulted(boolean, "false", "Leaves other clusters' targets registered."),
  "target-group-attributes": optional(value.attributes, none, "The attributes of every target group."),
  "target-group-attributes.<port>": optional(value.attributes, none, "Those of one port. Empty values are skipped."),
  "proxy-protocol-per-target-group": optional(
    value.spaced(listOf(value.port)),
    "off",
    "The ports that use PROXY protocol v2. It wins over the attribute.",
  ),
  "proxy-protocol": optional(choice("*"), "off", "Turns PROXY protocol v2 on for every port, whatever else is said."),
};

const health = {
  "healthcheck-protocol": optional(choice("TCP", "HTTP", "HTTPS"), "`TCP` (`HTTP`)", "The protocol of checks."),
  "healthcheck-port": optional(value.checkPort, "`traffic-port` (`healthCheckNodePort`)", "The port that is checked."),
  "healthcheck-path": optional(value.checkPath, "`/` (`/healthz`)", "For HTTP and HTTPS checks."),
  "healthcheck-success-codes": defaulted(value.successCodes, "200-399", "For HTTP and HTTPS checks."),
  "healthcheck-interval": defaulted(value.checkInterval, "10", "Seconds between checks."),
  "healthcheck-timeout": optional(value.checkTimeout, "`10` (`6`)", "Seconds allowed for an answer."),
  "healthcheck-healthy-threshold": optional(
    value.checkThreshold,
    "`3` (`2`)",
    "Consecutive successful checks that make a target healthy.",
  ),
  "healthcheck-unhealthy-threshold": optional(value.checkThreshold, "`3` (`2`)", "Failures that make it unhealthy."),
};

const missing = { "quic-enabled-ports": unsupported("QUIC") };

const ignored = {
  "connection-idle-timeout":
    "Its TCP connections may idle for 350 s. To change that, set `tcp.idle_timeout.seconds` in `aws-load-balancer-listener-attributes.TCP-<port>`.",
  "connection-draining-enabled": "Its targets always drain.",
  "connection-draining-timeout":
    "Set `deregistration_delay.timeout_seconds` in `aws-load-balancer-target-group-attributes`.",
  "access-log-emit-interval": "It writes access logs every five minutes.",
  "extra-security-groups": "List all of its groups in `aws-load-balancer-security-groups`.",
  external: "Set `aws-load-balancer-scheme`.",
};

const rows = { ...balancer, ...access, ...listeners, ...targets, ...health, ...missing };

type ServiceValues = ValuesOf<typeof rows>;
export type ServiceAnnotations = Annotations<ServiceValues>;
export const serviceTable = {
  prefix: `${servicePrefix}aws-load-balancer-`,
  rows,
  ignored,
} satisfies AnnotationTable<ServiceValues>;

export const isBalancerSetting = (name: string): boolean => name in balancer || name in access;

export const serviceSections: readonly DocSection[] = [
  { title: "Load balancer", rows: balancer },
  { title: "Access", rows: access },
  { title: "Listeners", rows: listeners },
  { title: "Target groups", rows: targets },
  {
    title: "Health checks",
    intro:
      "Defaults in brackets are for instance targets of a LoadBalancer Service with `externalTrafficPolicy: Local`. The time-out and the codes need the gate `NLBHealthCheckAdvancedConfig`.",
    rows: health,
  },
  { title: "Not supported", rows: missing },
];
