import { certificateArn, type ServiceOptions } from "../../support/sources.ts";

export type Text = Record<string, string>;
export type Spec = ServiceOptions["spec"];

export const tls = { "ssl-cert": certificateArn("own") };
export const dual = { "ip-address-type": "dualstack" };
export const ip = { "nlb-target-type": "ip" };
export const ranges = "service.beta.kubernetes.io/load-balancer-source-ranges";
export const port = (protocol: string, number = 53) => ({
  name: `${protocol.toLowerCase()}-${number}`,
  protocol,
  port: number,
  targetPort: 5353,
  nodePort: 30053,
});
const both = { ports: [port("TCP"), port("UDP")] };
const two = { ports: [port("TCP", 80), port("TCP", 443)] };
const proxied = (value: boolean) => ({ attributes: { "proxy_protocol_v2.enabled": String(value) } });

export const effects: [Text, object, Spec?][] = [
  [
    {},
    {
      balancer: { type: "network", scheme: "internal", schemeIsStated: false, sourceNatPrefixes: "off" },
      listener: { resourceId: "80", protocol: "TCP" },
      group: {
        ...proxied(false),
        targetType: "instance",
        port: 30080,
        healthCheck: {
          protocol: "TCP",
          port: "traffic-port",
          path: undefined,
          successCodes: undefined,
          intervalSeconds: 10,
          timeoutSeconds: 10,
          healthyThreshold: 3,
          unhealthyThreshold: 3,
        },
      },
      inbound: ["tcp 80-80 0.0.0.0/0"],
      nodeRules: ["backend-sg > TCP:30080"],
    },
  ],
  [
    {},
    {
      group: {
        healthCheck: {
          protocol: "HTTP",
          port: "31000",
          path: "/healthz",
          successCodes: "200-399",
          timeoutSeconds: 6,
          healthyThreshold: 2,
        },
      },
      nodeRules: ["backend-sg > TCP:30080,TCP:31000"],
    },
    { externalTrafficPolicy: "Local", healthCheckNodePort: 31000 },
  ],
  [
    { type: "nlb-ip", name: "front" },
    { balancer: { name: "front" }, group: { targetType: "ip", port: 8080 } },
  ],
  [{ scheme: "internet-facing", internal: "true" }, { balancer: { scheme: "internet-facing", schemeIsStated: true } }],
  [
    { internal: "false", subnets: "public-b,public-a", "eip-allocations": "eipalloc-1 eipalloc-2" },
    {
      balancer: {
        subnets: [
          { subnetId: "subnet-public-b", allocationId: "eipalloc-1" },
          { subnetId: "subnet-public-a", allocationId: "eipalloc-2" },
        ],
      },
    },
  ],
  [
    { ...dual, "private-ipv4-addresses": "10.0.1.9,10.0.0.9", "ipv6-addresses": "2001:DB8:0:1:0::9,2001:db8:0:2::9" },
    {
      balancer: { subnets: [{ privateIpv4: "10.0.0.9", ipv6: "2001:db8:0:1::9" }, { privateIpv4: "10.0.1.9" }] },
      inbound: ["tcp 80-80 0.0.0.0/0", "tcp 80-80 ::/0"],
    },
  ],
  [
    {
      ...dual,
      "enable-prefix-for-ipv6-source-nat": "on",
      "source-nat-ipv6-prefixes": "auto_assigned,2001:db8:0:2:1::/80",
    },
    {
      balancer: {
        sourceNatPrefixes: "on",
        subnets: [{ sourceNatPrefix: "auto_assigned" }, { sourceNatPrefix: "2001:db8:0:2:1::/80" }],
      },
    },
  ],
  [
    {
      "additional-resource-tags": "a=1",
      "minimum-load-balancer-capacity": "CapacityUnits=3000",
      "inbound-sg-rules-on-private-link-traffic": "off",
    },
    {
      balancer: { tags: { a: "1" }, capacityUnits: 3000, privateLinkInboundRules: "off" },
      listener: { tags: { a: "1" } },
      group: { tags: { a: "1" } },
    },
  ],
  [
    {
      attributes: "load_balancing.cross_zone.enabled=false,x=1",
      "cross-zone-load-balancing-enabled": "true",
      "access-log-enabled": "true",
      "access-log-s3-bucket-name": "b",
      "access-log-s3-bucket-prefix": "p",
    },
    {
      balancer: {
        attributes: {
          x: "1",
          "load_balancing.cross_zone.enabled": "true",
          "access_logs.s3.enabled": "true",
          "access_logs.s3.bucket": "b",
          "access_logs.s3.prefix": "p",
        },
      },
    },
  ],
  [
    { [ranges]: "10.0.0.1/8", "enable-icmp-for-path-mtu-discovery": "on" },
    { inbound: ["tcp 80-80 10.0.0.0/8", "icmp 3-4 10.0.0.0/8"] },
  ],
  [
    { [ranges]: "10.0.0.0/8" },
    { inbound: ["tcp 80-80 192.0.2.0/24"] },
    { loadBalancerSourceRanges: [" 192.0.2.0/24"] },
  ],
  [{ "security-group-prefix-lists": "pl-1" }, { inbound: ["tcp 80-80 pl-1"] }],
  [{ "security-group-prefix-lists": "" }, { inbound: [] }],
  [{ "security-groups": "sg-1" }, { balancer: { securityGroups: ["sg-1"] }, inbound: undefined, nodeRules: undefined }],
  [
    { "security-groups": "sg-1", "manage-backend-security-group-rules": "true" },
    { balancer: { securityGroups: ["sg-1", "backend-sg"] } },
  ],
  [
    {
      ...tls,
      "ssl-ports": "tcp-443",
      "ssl-negotiation-policy": "P",
      "alpn-policy": "http2preferred",
      "backend-protocol": "ssl",
    },
    {
      balancer: {
        listeners: [
          { protocol: "TCP", certificates: [] },
          { protocol: "TLS", sslPolicy: "P", alpnPolicy: "HTTP2Preferred" },
        ],
      },
      targetGroups: [{ protocol: "TCP" }, { protocol: "TLS" }],
    },
    two,
  ],
  [
    { ...tls, "backend-protocol": "http" },
    { listener: { protocol: "TLS" }, group: { protocol: "TCP" } },
  ],
  [tls, { listener: { protocol: "UDP" }, nodeRules: ["backend-sg > UDP:30053,TCP:30053"] }, { ports: [port("UDP")] }],
  [
    { "enable-tcp-udp-listener": "true" },
    { balancer: { listeners: [{ protocol: "TCP_UDP" }] }, inbound: ["tcp 53-53 0.0.0.0/0", "udp 53-53 0.0.0.0/0"] },
    both,
  ],
  [
    { "listener-attributes.TCP-80": "tcp.idle_timeout.seconds=400" },
    { listener: { attributes: { "tcp.idle_timeout.seconds": "400" } } },
  ],
  [
    {
      ...tls,
      "service.beta.kubernetes.io/actions.TLS-80":
        '{"type":"forward","forwardConfig":{"baseServiceWeight":9,"targetGroups":[{"serviceName":"web","servicePort":"http","weight":1},{"serviceName":"api","servicePort":80,"weight":0,"decrypt":true}],"targetGroupStickinessConfig":{"enabled":true}}}',
    },
    {
      listener: {
        defaultActions: [
          {
            groups: [{ group: "shop/mqtt:80", weight: 9 }, { group: "shop/web:80", weight: 1 }, { weight: 0 }],
            stickiness: {},
          },
        ],
      },
      targetGroups: [{ protocol: "TCP" }, { protocol: "TLS" }, { protocol: "TCP" }],
    },
  ],
  [
    { "target-node-labels": "a=b", "multi-cluster-target-group": "true" },
    { group: { binding: { nodeSelector: { matchLabels: { a: "b" } }, multiClusterTargetGroup: true } } },
  ],
  [
    { "target-group-attributes": "a=1,b=1", "target-group-attributes.443": "a=2,b=" },
    { targetGroups: [{ attributes: { a: "1" } }, { attributes: { a: "2", b: "1" } }] },
    two,
  ],
  [
    { "target-group-attributes": "proxy_protocol_v2.enabled=true", "proxy-protocol-per-target-group": "443" },
    { targetGroups: [proxied(false), proxied(true)] },
    two,
  ],
  [
    { "proxy-protocol": "*", "proxy-protocol-per-target-group": "443" },
    { targetGroups: [proxied(true), proxied(true)] },
    two,
  ],
  [
    {
      ...ip,
      "healthcheck-protocol": "http",
      "healthcheck-port": "http",
      "healthcheck-path": "/up",
      "healthcheck-success-codes": "200",
      "healthcheck-interval": "30",
      "healthcheck-timeout": "7",
      "healthcheck-healthy-threshold": "4",
      "healthcheck-unhealthy-threshold": "5",
    },
    {
      group: {
        healthCheck: {
          protocol: "HTTP",
          port: "8080",
          path: "/up",
          successCodes: "200",
          intervalSeconds: 30,
          timeoutSeconds: 7,
          healthyThreshold: 4,
          unhealthyThreshold: 5,
        },
      },
      nodeRules: ["backend-sg > TCP:8080"],
    },
  ],
  [
    { "disable-nlb-sg": "true", "service.beta.kubernetes.io/azure-load-balancer-internal": "true" },
    { balancer: { securityGroups: [] }, inbound: undefined },
  ],
];
