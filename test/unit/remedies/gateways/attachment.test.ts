import { gateway, listener, manifest, route, rule, to, translateGateway } from "../../../support/gateways.ts";
import { translationRemedy } from "../translations.ts";
import { forHost, gatewayRemedy, second, site, tcp, withListener } from "./translation-cases.ts";

const team = manifest("ListenerSet", "team", { parentRef: { name: "edge" }, listeners: [listener("HTTP:81")] });
const onTeam = route("site", [rule()], { parentRefs: [{ kind: "ListenerSet", name: "team" }] });
gatewayRemedy("NotAttached", "a ListenerSet that is not allowed", {
  reason: "NotAllowed NoMatchingParent",
  bad: [gateway("alb"), team, onTeam],
  says: /Admit that namespace in the Gateway's allowedListeners.namespaces/,
  good: [gateway("alb", undefined, { allowedListeners: { namespaces: { from: "Same" } } }), team, onTeam],
});
const onSection = (sectionName: string, more = {}) =>
  route("site", [rule()], { parentRefs: [{ name: "edge", sectionName }], ...more });
gatewayRemedy("NotAttached", "a listener that does not exist", {
  reason: "NoMatchingParent",
  bad: [gateway("alb"), onSection("web")],
  says: /has no listener called "web". In parentRefs, name "http" \(port 80\)/,
  good: [gateway("alb"), onSection("http")],
});
gatewayRemedy("NotAttached", "a listener that is not served", {
  reason: "UnsupportedProtocol NotAllowedByListeners",
  bad: withListener(second("SMTP:25"), [onSection("second")]),
  says: /Attach the route to a listener of protocol HTTP or HTTPS/,
  good: withListener(second("HTTP:25"), [onSection("second")]),
});
gatewayRemedy("NotAttached", "a listener that is in conflict", {
  reason: "HostnameConflict NoMatchingParent",
  bad: withListener(second("HTTP:80"), [onSection("second")]),
  says: /does not serve its listener "second".* Correct that listener as its conditions say/,
  good: withListener(second("HTTP:81"), [onSection("second")]),
});
const grpc = route("site", [{ backendRefs: [to("web")] }], { kind: "GRPCRoute" });
gatewayRemedy("NotAttached", "gRPC without TLS", {
  reason: "NotAllowedByListeners",
  bad: [gateway("alb"), grpc],
  says: /takes no GRPCRoute on listener "http". Attach the route to a listener of protocol HTTPS/,
  good: [gateway("ballast", ["HTTP:80", "HTTPS:443:a.example.com"]), grpc],
  gives: '"protocolVersion":"GRPC"',
});
const elsewhere = route("data/site", [rule("/", { backendRefs: [to("db")] })]);
gatewayRemedy("NotAttached", "a route of another namespace", {
  reason: "NotAllowedByListeners",
  bad: [gateway("alb"), elsewhere],
  says: /takes no routes from namespace data.* Admit that namespace in the listener's allowedRoutes.namespaces/,
  good: [gateway("alb", [listener("HTTP:80", { allowedRoutes: { namespaces: { from: "All" } } })]), elsewhere],
  gives: "data-db",
});
const namespaces = { from: "Selector", selector: { matchLabels: { edge: "yes" } } };
const selecting = [gateway("alb", [listener("HTTP:80", { allowedRoutes: { namespaces } })]), site];
translationRemedy("NotAttached", "a namespace without the label that a listener selects", {
  cause: () => translateGateway(selecting),
  says: /kubectl label namespace shop (\w+)=(\w+) --overwrite$/,
  follow: (key, value) => translateGateway(selecting, { namespaceLabels: { [key]: value } }),
  gives: "shop-web",
});
gatewayRemedy("NotAttached", "a hostname that no listener has", {
  reason: "NoMatchingListenerHostname",
  bad: [gateway("alb", ["HTTP:80:*.example.com"]), forHost("example.com")],
  says: /Give the route a hostname that matches "\*.example.com"/,
  good: [gateway("alb", ["HTTP:80:*.example.com"]), forHost("www.example.com")],
});

gatewayRemedy("UnreachableRule", "a match that an older route has", {
  bad: [gateway("alb"), route("first", [rule("/a")]), route("site", [rule("/a")])],
  says: /spec.rules\[0\] of HTTPRoute shop\/first comes first.* give this one a more specific match/,
  good: [gateway("alb"), route("first", [rule("/a")]), route("site", [rule("/a/b")])],
});
const owned = (sectionName: string) =>
  withListener(second("HTTP:80:a.example.com"), [onSection(sectionName, { hostnames: ["a.example.com"] })]);
gatewayRemedy("UnreachableRule", "a host that another listener owns", {
  bad: owned("http"),
  says: /Attach it to that listener/,
  good: owned("second"),
});
const onPort = (port: number) => [
  gateway("nlb", ["TCP:80", second("TCP:81")]),
  tcp("first", to("api"), { parentRefs: [{ name: "edge", port: 80 }] }),
  tcp("site", to("web"), { parentRefs: [{ name: "edge", port }] }),
];
gatewayRemedy("UnreachableRule", "a second route on a port of an NLB", {
  bad: onPort(80),
  says: /Attach this route to a listener on another port/,
  good: onPort(81),
});

const byName = { from: "Selector", selector: { matchLabels: { "kubernetes.io/metadata.name": "other" } } };
gatewayRemedy("NotAttached", "a selector for another namespace's name, which no label can meet", {
  reason: "NotAllowedByListeners",
  bad: [
    gateway("alb", ["HTTP:81", listener("HTTP:80", { name: "named", allowedRoutes: { namespaces: byName } })]),
    onSection("named"),
  ],
  says: /Admit that namespace in the listener's allowedRoutes.namespaces/,
  good: [gateway("alb", [listener("HTTP:80", { name: "named" })]), onSection("named")],
});

gatewayRemedy("UnreachableRule", "a prefix that ends in a wildcard", {
  bad: [gateway("ballast"), route("site", [rule("/shop/*")])],
  says: /Write it as "\/shop"/,
  good: [gateway("ballast"), route("site", [rule("/shop")])],
  gives: '"/shop/*"',
});
