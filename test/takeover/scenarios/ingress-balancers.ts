import { http, prefix, type ScenarioBuilder, type Scenarios } from "../scenario-builder.ts";

const ip = { "target-type": "ip" };
const pairs = (record: Record<string, string>) => Object.entries(record).map(([key, value]) => ({ key, value }));

/** Small subnets beside the cluster's own, which discovery does not find. */
export function subnets(
  s: ScenarioBuilder,
  third: number,
  options: { tags?: Record<string, string>; outpostArn?: string },
): string[] {
  return ["a", "b"].map((zone, index) => {
    const tags = { Name: `${s.name}-${zone}`, ...options.tags };
    const cidr = `10.0.${third + index}.0/24`;
    return s.aws.ec2.addSubnet({ vpcId: s.vpcId, zone: s.aws.region + zone, cidr, ...options, tags }).id;
  });
}

export const ingressBalancers: Scenarios = {
  "named-public"(s) {
    s.app();
    s.ingress({
      ...ip,
      scheme: "internet-facing",
      "load-balancer-name": "Storefront-1",
      "ipam-ipv4-pool-id": "ipam-pool-0123456789abcdef0",
      "minimum-load-balancer-capacity": "CapacityUnits=200",
    });
  },
  "named-subnets"(s) {
    s.app();
    subnets(s, 20, {});
    s.ingress({ ...ip, subnets: `${s.name}-b,${s.name}-a` });
  },
  outpost(s) {
    s.app();
    const [subnet] = subnets(s, 22, {
      outpostArn: "arn:aws:outposts:us-west-2:111122223333:outpost/op-0123456789abcdef0",
    });
    s.ingress({ ...ip, subnets: subnet, "customer-owned-ipv4-pool": "ipv4pool-coip-0123456789abcdef0" });
  },
  "alb-attributes"(s) {
    s.app();
    s.ingress({
      ...ip,
      "load-balancer-attributes":
        "idle_timeout.timeout_seconds=600,deletion_protection.enabled=true,access_logs.s3.enabled=true,access_logs.s3.bucket=logs,routing.http2.enabled=true",
      "listener-attributes.HTTP-80": "routing.http.response.server.enabled=false",
      "target-group-attributes": "stickiness.enabled=true,stickiness.lb_cookie.duration_seconds=60",
    });
  },
  "alb-health-checks"(s) {
    s.app("web", { ports: [http, { name: "health", port: 81, targetPort: 8081 }] });
    const checks = {
      "healthcheck-protocol": "HTTP",
      "healthcheck-path": "/ready?deep=1",
      "healthcheck-interval-seconds": "30",
      "healthcheck-timeout-seconds": "8",
      "healthy-threshold-count": "3",
      "unhealthy-threshold-count": "4",
      "success-codes": "200-299",
    };
    s.ingress({ ...ip, ...checks, "backend-protocol": "HTTPS", "healthcheck-port": "9090" });
    s.ingress({ ...ip, "healthcheck-port": "health", "success-codes": "200,204" }, { name: "named-port" });
    s.ingress({ "healthcheck-port": "health" }, { name: "named-node-port" });
  },
  "service-overrides"(s) {
    const annotations = {
      ...ip,
      tags: "team=api,tier=2",
      "healthcheck-path": "/api",
      "target-group-attributes": "slow_start.duration_seconds=30",
    };
    s.app();
    s.app("api", { annotations });
    s.ingress(
      {
        tags: "team=shop,cost=1",
        "healthcheck-path": "/shop",
        "target-group-attributes": "deregistration_delay.timeout_seconds=20",
      },
      { paths: [prefix("/api", "api"), prefix("/")] },
    );
  },
  "grpc-and-http2"(s) {
    s.app();
    s.app("h2", { annotations: { "backend-protocol-version": "HTTP2" } });
    s.app("codes", { annotations: { "success-codes": "0-5", "backend-protocol": "HTTPS" } });
    s.ingress(
      { ...ip, "certificate-arn": s.certificate, "backend-protocol-version": "GRPC" },
      { paths: [prefix("/h2", "h2"), prefix("/codes", "codes"), prefix("/")] },
    );
  },
  "alb-node-labels"(s) {
    s.app();
    s.ingress({ "target-type": "instance", "target-node-labels": "pool=web" });
  },
  "alb-multi-cluster"(s) {
    s.app("web", { pods: [{}, {}] });
    s.ingress({ ...ip, "multi-cluster-target-group": "true" });
  },
  "alb-dualstack"(s) {
    s.app();
    s.app("six", { ipv6: true, pods: [{}, {}] });
    s.ingress({ ...ip, "ip-address-type": "dualstack" }, { paths: [prefix("/six", "six"), prefix("/")] });
    s.ingress(
      {
        ...ip,
        scheme: "internet-facing",
        "ip-address-type": "dualstack-without-public-ipv4",
        "inbound-cidrs": "2001:db8:ff::/48,192.0.2.0/24",
      },
      { name: "six-only", paths: [prefix("/", "six")] },
    );
  },
  "frontend-plain"(s) {
    s.app();
    s.ingress({ ...ip, "enable-frontend-nlb": "true", tags: "team=shop" });
  },
  "frontend-tuned"(s) {
    s.app();
    const frontend = {
      scheme: "internet-facing",
      subnets: s.publicSubnets.toReversed().join(","),
      "eip-allocations": s.elasticIps(3),
      "security-groups": s.securityGroup(),
      "listener-port-mapping": "8080=80,8443=443",
      attributes: "load_balancing.cross_zone.enabled=true",
      tags: "layer=front",
      "healthcheck-port": "443",
      "healthcheck-protocol": "HTTPS",
      "healthcheck-path": "/up",
      "healthcheck-interval-seconds": "20",
      "healthcheck-timeout-seconds": "7",
      "healthcheck-healthy-threshold-count": "4",
      "healthcheck-unhealthy-threshold-count": "5",
      "healthcheck-success-codes": "200-404",
    };
    s.ingress({
      ...ip,
      "group.name": s.name,
      "certificate-arn": s.certificate,
      "listen-ports": [{ HTTP: 80 }, { HTTPS: 443 }],
      "enable-frontend-nlb": "true",
      ...Object.fromEntries(Object.entries(frontend).map(([key, value]) => [`frontend-nlb-${key}`, value])),
    });
  },
  "class-overrides"(s) {
    s.app();
    const ofClass = s.ingressClass({
      namespaceSelector: { matchLabels: { scenario: s.name } },
      group: { name: s.name },
      loadBalancerName: "from-the-class",
      scheme: "internet-facing",
      ipAddressType: "dualstack",
      targetType: "ip",
      subnets: { ids: s.publicSubnets.slice(1) },
      tags: pairs({ team: "platform" }),
      loadBalancerAttributes: pairs({ "idle_timeout.timeout_seconds": "90" }),
      listeners: [
        { protocol: "HTTP", port: 80, listenerAttributes: pairs({ "routing.http.response.server.enabled": "false" }) },
      ],
      minimumLoadBalancerCapacity: { capacityUnits: 300 },
      ipamConfiguration: { ipv4IPAMPoolId: "ipam-pool-0fedcba9876543210" },
    });
    const overridden = {
      scheme: "internal",
      "group.name": "ignored",
      "target-type": "instance",
      tags: "team=shop,cost=1",
      "load-balancer-attributes": "idle_timeout.timeout_seconds=30,routing.http2.enabled=false",
    };
    s.ingress(overridden, { ...ofClass, name: "a", host: "a.example.com" });
    s.ingress({}, { ...ofClass, name: "b", host: "b.example.com" });
  },
  "class-security"(s) {
    s.app();
    const ofClass = s.ingressClass({
      certificateArn: [s.certificate],
      sslPolicy: "ELBSecurityPolicy-TLS13-1-3-2021-06",
      sslRedirectPort: "443",
      inboundCIDRs: ["192.0.2.0/24"],
      prefixListsIDs: [s.aws.ec2.addPrefixList().id],
      wafv2AclArn: s.aws.waf.addWebAcl(s.name).arn,
    });
    s.ingress({ ...ip, "listen-ports": [{ HTTP: 80 }, { HTTPS: 443 }], "inbound-cidrs": "0.0.0.0/0" }, ofClass);
  },
  "class-by-lookup"(s) {
    s.app();
    subnets(s, 24, { tags: { tier: "edge" } });
    const ofClass = s.ingressClass({
      subnets: { tags: { tier: ["edge", "dmz"] } },
      PrefixListsIDs: [s.aws.ec2.addPrefixList().id],
      wafv2AclName: s.aws.waf.addWebAcl(s.name).name,
    });
    s.ingress(ip, ofClass);
  },
};
