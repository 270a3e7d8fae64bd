import {
  alb,
  certified,
  groupsOf,
  httpRoute,
  listener,
  nlb,
  pairs,
  passthrough,
  pods,
  tcpRoute,
  terminating,
  tlsRoute,
  to,
  udpRoute,
} from "../gateway-builder.ts";
import { http, type ScenarioBuilder, type Scenarios } from "../scenario-builder.ts";
import { dns, inSubnets } from "./services.ts";

const toDns = [{ backendRefs: [to("web", 53)] }];
const onPort = (port: number, rest = {}) => ({ name: `port-${port}`, parent: { port }, ...rest });
const hostnames = ["shop.shared.example"];

function bothTransports(s: ScenarioBuilder, own?: object): void {
  pods(s, "web", { ports: [dns("TCP"), dns("UDP")] });
  nlb(s, { listeners: [listener("TCP", 53), listener("UDP", 53)], own });
  tcpRoute(s, toDns);
  udpRoute(s, toDns, { name: "later" });
}

export const networkGateways: Scenarios = {
  "gw-tcp"(s) {
    s.app();
    nlb(s, { listeners: [listener("TCP", 80), listener("TCP", 81)] });
    tcpRoute(s, undefined, onPort(80));
  },
  "gw-udp"(s) {
    pods(s, "web", { ports: [dns("UDP")] });
    pods(
      s,
      "checked",
      { ports: [dns("UDP")] },
      { healthCheckConfig: { healthCheckPort: "8080", healthCheckProtocol: "HTTP" } },
    );
    const listenerConfigurations = [{ protocolPort: "UDP:53", quicEnabled: false }];
    nlb(s, {
      listeners: [listener("UDP", 53), listener("UDP", 54)],
      own: { listenerConfigurations, enableICMP: true },
    });
    udpRoute(s, toDns, onPort(53));
    udpRoute(s, [{ backendRefs: [to("checked", 53)] }], onPort(54));
  },
  "gw-tcp-and-udp": (s) => bothTransports(s),
  "gw-tls"(s) {
    pods(s);
    pods(s, "plain", {}, { protocol: "TCP" });
    const policies = { sslPolicy: "ELBSecurityPolicy-TLS13-1-2-2021-06", alpnPolicy: "HTTP2Preferred" };
    const listenerConfigurations = [443, 444].flatMap(
      (port) => certified(s, `TLS:${port}`, port === 443 ? policies : {}).listenerConfigurations,
    );
    nlb(s, {
      listeners: [terminating(443), terminating(444), terminating(445), passthrough(446)],
      own: { listenerConfigurations },
    });
    tlsRoute(s, undefined, onPort(443, { hostnames }));
    tcpRoute(s, undefined, onPort(444));
    for (const port of [445, 446]) tlsRoute(s, [{ backendRefs: [to("plain")] }], onPort(port, { hostnames }));
  },
  "gw-elastic-ips"(s) {
    pods(s);
    const allocations = s.elasticIps(3).split(",");
    const loadBalancerSubnets = s.publicSubnets
      .toReversed()
      .map((identifier, index) => ({ identifier, eipAllocation: allocations[index] }));
    nlb(s, {
      own: {
        scheme: "internet-facing",
        loadBalancerSubnets,
        enforceSecurityGroupInboundRulesOnPrivateLinkTraffic: "off",
        minimumLoadBalancerCapacity: { capacityUnits: 9000 },
        loadBalancerAttributes: pairs({ "load_balancing.cross_zone.enabled": "true" }),
        listenerConfigurations: [
          { protocolPort: "TCP:80", listenerAttributes: pairs({ "tcp.idle_timeout.seconds": "400" }) },
        ],
      },
    });
    tcpRoute(s);
  },
  "gw-fixed-addresses"(s) {
    pods(s);
    const [ipv4, ipv6] = [inSubnets(s, "cidr", 9000n).toReversed(), inSubnets(s, "ipv6Cidr", 9000n)];
    const loadBalancerSubnets = ipv4.map((privateIPv4Allocation, index) => ({
      privateIPv4Allocation,
      ipv6Allocation: ipv6[index],
    }));
    nlb(s, { own: { ipAddressType: "dualstack", loadBalancerSubnets } });
    tcpRoute(s);
  },
  "gw-source-nat"(s) {
    pods(s, "web", { ipv6: true, ports: [dns("UDP")] });
    const prefixes = inSubnets(s, "ipv6Cidr", 0x99n << 48n).map((address) => `${address}/80`);
    const loadBalancerSubnets = s.privateSubnets.map((identifier, index) => ({
      identifier,
      sourceNatIPv6Prefix: prefixes[index],
    }));
    nlb(s, { listeners: [listener("UDP", 53)], own: { ipAddressType: "dualstack", loadBalancerSubnets } });
    udpRoute(s, toDns);
  },
  "gw-no-groups"(s) {
    const none = { disableSecurityGroup: true };
    bothTransports(s, none);
    pods(s, "pods");
    s.app("nodes");
    const backends = [{ backendRefs: [to("nodes")] }];
    nlb(s, { name: "inner", own: none, listeners: [listener("TCP", 80), listener("TCP", 81)] });
    tcpRoute(s, backends, { name: "nodes", parent: { name: "inner", port: 80 } });
    tcpRoute(s, [{ backendRefs: [to("pods")] }], { name: "pods", parent: { name: "inner", port: 81 } });
    nlb(s, { name: "office", own: { ...none, scheme: "internet-facing", sourceRanges: ["192.0.2.0/24"] } });
    tcpRoute(s, backends, { name: "office", parent: { name: "office" } });
  },
  "gw-local-traffic"(s) {
    s.app("web", {
      spec: { type: "LoadBalancer", loadBalancerClass: "example.com/other", externalTrafficPolicy: "Local" },
    });
    s.app("stated", { spec: { externalTrafficPolicy: "Local" } });
    groupsOf(s, "stated", { healthCheckConfig: { healthCheckPort: "10256" } });
    nlb(s, { listeners: [listener("TCP", 80), listener("TCP", 81)] });
    tcpRoute(s, undefined, onPort(80));
    tcpRoute(s, [{ backendRefs: [to("stated")] }], onPort(81));
  },
  "gw-tcp-weights"(s) {
    pods(s);
    pods(s, "canary", { ports: [http] });
    const listenerConfigurations = [{ protocolPort: "TCP:80", targetGroupStickiness: true }];
    nlb(s, { listeners: [listener("TCP", 80), listener("TCP", 81)], own: { listenerConfigurations } });
    tcpRoute(s, [{ backendRefs: [to("web", 80, { weight: 9 }), to("canary")] }], {
      name: "a-oldest",
      parent: { port: 80 },
    });
    tcpRoute(s, [{ backendRefs: [to("canary")] }], { name: "b-later", parent: { port: 80 } });
    tcpRoute(s, [{ backendRefs: [to("web", 80, { weight: 0 })] }], onPort(81));
  },
  "gw-chained"(s) {
    pods(s);
    alb(s);
    httpRoute(s);
    const targetReference = { group: "gateway.networking.k8s.io", kind: "Gateway", name: "edge" };
    groupsOf(
      s,
      "edge",
      { healthCheckConfig: { healthCheckPath: "/ready", healthCheckPort: "80" } },
      { targetReference },
    );
    nlb(s, { name: "outer", listeners: [listener("TCP", 8080)], own: { scheme: "internet-facing" } });
    s.later();
    tcpRoute(s, [{ backendRefs: [{ ...targetReference, port: 80 }] }], { parent: { name: "outer" } });
  },
};
