import { addressAt } from "../../../sandbox/aws/ec2/addresses.ts";
import { http, type Port, type ScenarioBuilder, type Scenarios } from "../scenario-builder.ts";

const ip = { "nlb-target-type": "ip" };
const bare = "service.beta.kubernetes.io/";
const tls: Port = { name: "tls", port: 443, targetPort: 8443 };
export const dns = (protocol: string): Port => ({ name: protocol.toLowerCase(), port: 53, targetPort: 5353, protocol });
const noClass = { spec: { loadBalancerClass: undefined } };
const local = { spec: { externalTrafficPolicy: "Local" } };
export const inSubnets = (s: ScenarioBuilder, block: "cidr" | "ipv6Cidr", offset: bigint) =>
  s.privateSubnets.map((id) => addressAt(s.aws.ec2.subnet(id)[block] ?? "", offset));

export const services: Scenarios = {
  "nlb-plain"(s) {
    s.nlb({});
  },
  "nlb-by-annotation"(s) {
    s.nlb({ type: "external", ...ip }, noClass);
    s.nlb({ type: "nlb-ip", internal: "false" }, { ...noClass, name: "older" });
    s.nlb(
      { type: "external", "nlb-target-type": "instance" },
      { name: "node-port", spec: { ...noClass.spec, type: "NodePort" } },
    );
  },
  "nlb-elastic-ips"(s) {
    s.nlb({
      ...ip,
      name: "Gateway-1",
      scheme: "internet-facing",
      subnets: s.publicSubnets.toReversed().join(","),
      "eip-allocations": s.elasticIps(3),
      "additional-resource-tags": "team=edge,cost=2",
    });
  },
  "nlb-fixed-addresses"(s) {
    s.nlb({
      ...ip,
      "ip-address-type": "dualstack",
      "private-ipv4-addresses": inSubnets(s, "cidr", 9000n).toReversed().join(","),
      "ipv6-addresses": inSubnets(s, "ipv6Cidr", 9000n).join(","),
    });
  },
  "nlb-source-nat"(s) {
    const prefixes = inSubnets(s, "ipv6Cidr", 0x99n << 48n).map((address) => `${address}/80`);
    s.nlb(
      {
        ...ip,
        "ip-address-type": "dualstack",
        subnets: s.privateSubnets.join(","),
        "enable-prefix-for-ipv6-source-nat": "on",
        "source-nat-ipv6-prefixes": prefixes.join(","),
      },
      { ipv6: true, ports: [dns("UDP")] },
    );
  },
  "nlb-tls"(s) {
    const second = s.aws.acm.addCertificate({ domains: ["second.example"] }).arn;
    const ports = [http, tls, { name: "named", port: 444, targetPort: 8444 }];
    s.nlb(
      {
        ...ip,
        "ssl-cert": `${s.certificate},${second}`,
        "ssl-ports": "443,named",
        "ssl-negotiation-policy": "ELBSecurityPolicy-TLS13-1-2-2021-06",
        "alpn-policy": "HTTP2Preferred",
        "backend-protocol": "ssl",
      },
      { ports },
    );
    s.nlb({ "ssl-cert": s.certificate, "backend-protocol": "http" }, { name: "every-port", ports: [http, tls] });
  },
  "nlb-udp"(s) {
    s.nlb(ip, { ports: [http, dns("UDP")] });
    s.nlb({ ...ip, "enable-tcp-udp-listener": "true" }, { name: "both", ports: [dns("TCP"), dns("UDP")] });
    s.nlb({}, { name: "nodes", ports: [dns("UDP")] });
  },
  "nlb-local-traffic"(s) {
    s.nlb({ "target-node-labels": "pool=batch" }, local);
    s.nlb(ip, { ...local, name: "pods" });
  },
  "nlb-health-checks"(s) {
    const ports = [http, { name: "health", port: 81, targetPort: 8081 }];
    s.nlb({
      ...ip,
      "healthcheck-protocol": "http",
      "healthcheck-port": "9090",
      "healthcheck-path": "/ready",
      "healthcheck-success-codes": "200",
      "healthcheck-interval": "20",
      "healthcheck-timeout": "7",
      "healthcheck-healthy-threshold": "4",
      "healthcheck-unhealthy-threshold": "5",
    });
    s.nlb({ ...ip, "healthcheck-port": "health", "healthcheck-protocol": "HTTPS" }, { name: "named-port", ports });
  },
  "nlb-attributes"(s) {
    s.nlb(
      {
        ...ip,
        attributes:
          "load_balancing.cross_zone.enabled=false,dns_record.client_routing_policy=availability_zone_affinity",
        "cross-zone-load-balancing-enabled": "true",
        "access-log-enabled": "true",
        "access-log-s3-bucket-name": "logs",
        "access-log-s3-bucket-prefix": "edge",
        "minimum-load-balancer-capacity": "CapacityUnits=9000",
        "listener-attributes.TCP-80": "tcp.idle_timeout.seconds=400",
        "target-group-attributes": "preserve_client_ip.enabled=true,deregistration_delay.timeout_seconds=20",
        "target-group-attributes.443": "deregistration_delay.timeout_seconds=40",
        "multi-cluster-target-group": "true",
      },
      { ports: [http, tls] },
    );
  },
  "nlb-proxy-protocol"(s) {
    s.nlb({ ...ip, "proxy-protocol": "*" });
    s.nlb({ ...ip, "proxy-protocol-per-target-group": "443" }, { name: "one-port", ports: [http, tls] });
  },
  "nlb-source-ranges"(s) {
    const annotated = { ...ip, [`${bare}load-balancer-source-ranges`]: "192.0.2.0/24,2001:db8:ff::/48" };
    s.nlb({ ...annotated, "ip-address-type": "dualstack", "enable-icmp-for-path-mtu-discovery": "on" });
    s.nlb(annotated, { name: "in-spec", spec: { loadBalancerSourceRanges: ["198.51.100.0/24"] } });
    s.nlb({ ...ip, "security-group-prefix-lists": s.aws.ec2.addPrefixList().id }, { name: "lists" });
  },
  "nlb-own-groups"(s) {
    const own = { ...ip, "security-groups": s.securityGroup() };
    s.nlb({ ...own, "inbound-sg-rules-on-private-link-traffic": "off" });
    s.nlb({ ...own, "manage-backend-security-group-rules": "true" }, { name: "managed" });
  },
  "nlb-no-groups"(s) {
    const none = { "disable-nlb-sg": "true" };
    const ranges = { loadBalancerSourceRanges: ["192.0.2.0/24"] };
    s.nlb({ ...ip, ...none });
    s.nlb(none, { name: "nodes" });
    s.nlb({ ...none, scheme: "internet-facing" }, { name: "local", spec: { ...local.spec, ...ranges } });
    s.nlb({ ...ip, ...none, scheme: "internet-facing" }, { name: "udp", ports: [dns("UDP")] });
    s.nlb({ ...ip, ...none, "ip-address-type": "dualstack" }, { name: "six", ipv6: true });
    s.nlb({ ...ip, ...none, "manage-backend-security-group-rules": "false" }, { name: "unmanaged", ports: [tls] });
  },
  "nlb-weighted"(s) {
    s.app("canary");
    const targetGroups = [{ serviceName: "canary", servicePort: 80, weight: 10 }];
    const forwardConfig = { baseServiceWeight: 90, targetGroups, targetGroupStickinessConfig: { enabled: true } };
    s.nlb({ ...ip, [`${bare}actions.TCP-80`]: { type: "forward", forwardConfig } });
  },
  "nlb-weighted-tls"(s) {
    s.app("canary");
    const { arn } = s.aws.elb.addTargetGroup({
      Name: s.name,
      VpcId: s.vpcId,
      Protocol: "TCP",
      Port: 80,
      TargetType: "ip",
    });
    const forward = (target: object) => ({
      type: "forward",
      forwardConfig: { baseServiceWeight: 1, targetGroups: [{ ...target, weight: 0 }] },
    });
    s.nlb({ ...ip, [`${bare}actions.TCP-80`]: forward({ targetGroupARN: arn }) });
    const canary = forward({ serviceName: "canary", servicePort: "http", decrypt: true });
    s.nlb({ "ssl-cert": s.certificate, [`${bare}actions.TLS-80`]: canary }, { name: "secure" });
  },
  "nlb-upper-case"(s) {
    s.nlb({ ...ip, "ssl-cert": s.certificate, "backend-protocol": "SSL" });
  },
  "nlb-named-port"(s) {
    s.nlb(ip, {
      ports: [{ name: "game", port: 7000, targetPort: "game" }],
      pods: [{ namedPort: 7001 }, { namedPort: 7002 }],
    });
  },
};
