// Listeners that are invalid or past a quota, and the fields of a Gateway that have no effect.
import { expect } from "vitest";
import { gateway, listener, manifest, translateGateway } from "../../../support/gateways.ts";
import { certificateArn, desiredOf, leftBy, told } from "../../../support/sources.ts";
import { translationRemedy } from "../translations.ts";
import { gatewayRemedy, second, site, withListener } from "./translation-cases.ts";

gatewayRemedy("InvalidListener", "a protocol of the other type of load balancer", {
  reason: "UnsupportedProtocol",
  bad: withListener(second("TCP:81")),
  says: /"TCP", which this Gateway's application load balancer cannot serve. Use HTTP or HTTPS, or move/,
  good: withListener(second("HTTP:81")),
  gives: '"port":81',
});
gatewayRemedy("InvalidListener", "two protocols on a port", {
  reason: "ProtocolConflict",
  bad: withListener(second("HTTPS:80:a.example.com")),
  says: /shares port 80 with listener "http" of Gateway shop\/edge, which has another protocol. Give it another port/,
  good: withListener(second("HTTPS:443:a.example.com")),
  gives: certificateArn("wildcard"),
});
gatewayRemedy("InvalidListener", "two listeners for the same hosts", {
  reason: "HostnameConflict",
  bad: withListener(second("HTTP:80")),
  says: /neither has a hostname. Give it another hostname or port/,
  good: withListener(second("HTTP:80:a.example.com")),
});
gatewayRemedy("InvalidListener", "a kind that the protocol cannot carry", {
  reason: "InvalidRouteKinds",
  bad: withListener(second("HTTP:81", { allowedRoutes: { kinds: [{ kind: "GRPCRoute" }] } })),
  says: /cannot serve routes of kind "GRPCRoute". List only HTTPRoute in allowedRoutes.kinds/,
  good: withListener(second("HTTP:81", { allowedRoutes: { kinds: [{ kind: "HTTPRoute" }] } })),
});
for (const [title, reason, spec, says] of [
  ["an address", "UnsupportedAddress", { addresses: [{ value: "192.0.2.1" }] }, /Remove it, and point DNS at/],
  ["client certificates", "Invalid", { tls: { frontend: {} } }, /Remove it, and set mutualAuthentication/],
  ["a certificate towards backends", "Invalid", { tls: { backend: {} } }, /cannot present. Remove it/],
] as const) {
  const [bad, good] = [(name) => [gateway(name, undefined, spec), site], (name) => [gateway(name), site]];
  gatewayRemedy("UnsupportedFeature", `a Gateway with ${title}`, {
    reason,
    stopsAll: true,
    bad: bad("ballast"),
    says,
    good: good("ballast"),
  });
  gatewayRemedy("IneffectiveField", `a Gateway with ${title}`, { bad: bad("alb"), says, good: good("alb") });
}

const onPorts = (name: string, ports: number[]) =>
  manifest("ListenerSet", name, {
    parentRef: { name: "edge" },
    listeners: ports.map((port) => listener(`HTTP:${port}`, { name: `http-${port}` })),
  });
const manyPorts = Array.from({ length: 48 }, (_, index) => 1000 + index);
const shared = gateway("ballast", undefined, { allowedListeners: { namespaces: { from: "Same" } } });
const withPorts = (older: number[], newer: number[], options = {}) =>
  translateGateway([shared, site, onPorts("older", older), onPorts("newer", newer)], {
    ...options,
    facts: { quota: () => 50 },
  });
translationRemedy("QuotaExceeded", "a ListenerSet with one port too many, however old it is", {
  cause() {
    const translation = withPorts([81, 82], manyPorts, leftBy(withPorts([81], manyPorts)));
    expect(desiredOf(translation).balancers[0].listeners.map(({ port }) => port)).toEqual([80, 81, ...manyPorts]);
    expect(translation.report.listenerSets[0].listeners[1].notAccepted.reason).toBe("PortUnavailable");
    expect(told(translation)).toEqual([expect.stringMatching(/^older QuotaExceeded/)]);
    return translation;
  },
  says: /With listener "http-82" .* 51 of the quota listeners-per-application-load-balancer.* Move listeners/,
  follow: () => withPorts([81, 82], manyPorts.slice(1)),
  gives: '"port":82',
});
const annotations = { "alb.ingress.kubernetes.io/scheme": "internet-facing" };
const parametersRef = { group: "gateway.k8s.aws", kind: "LoadBalancerConfiguration", name: "edge" };
gatewayRemedy("IneffectiveAnnotation", "an Ingress's annotation on a Gateway", {
  bad: [manifest("Gateway", "edge", gateway("ballast").spec, { annotations })],
  says: /Remove them, and make those settings in a LoadBalancerConfiguration/,
  good: [
    gateway("ballast", ["HTTP:80"], { infrastructure: { parametersRef } }),
    manifest(parametersRef.kind, "edge", { scheme: "internet-facing" }),
  ],
  gives: '"scheme":"internet-facing"',
});
