// Bad Gateways, ListenerSets and routes: the condition's reason, the remedy, and that a neighbour keeps serving.
import { expect } from "vitest";
import { issue, tlsData } from "../../support/certificates.ts";
import {
  configuredBy,
  type GatewayOptions,
  gateway,
  grant,
  listener,
  manifest,
  route,
  rule,
  to,
  translateGateway,
} from "../../support/gateways.ts";
import { certificateArn, desiredOf, leftBy, service, told } from "../../support/sources.ts";
import { translationRemedy } from "./translations.ts";

const services = [
  service("web"),
  service("api"),
  service("db", { metadata: { namespace: "data" } }),
  service("cname", { spec: { type: "ExternalName" } }),
];
const keyPair = tlsData(await issue(["a.example.com"]));
const neighbour = route("neighbour", [rule("/neighbour", { backendRefs: [to("api")] })]);

interface Case {
  /** Of the condition that is not as it should be. None for a Warning. */
  reason?: string;
  bad: object[];
  says: RegExp;
  good: object[];
  gives?: string | RegExp;
  /** For `bad` only. */
  options?: GatewayOptions;
  /** The Gateway itself is refused. */
  stopsAll?: boolean;
}

function gatewayRemedy(
  code: string,
  title: string,
  { reason, bad, says, good, gives = "shop-web", options, stopsAll }: Case,
) {
  const isNetwork = bad.some(({ spec }) => spec.gatewayClassName === "nlb");
  const translate = (manifests, more?) =>
    translateGateway(isNetwork ? manifests : [...manifests, neighbour], {
      services,
      facts: { secret: () => keyPair },
      ...more,
    });
  translationRemedy(code, title, {
    cause() {
      const translation = translate(bad, options);
      const reasons = [...JSON.stringify(translation.report).matchAll(/"reason":"(\w+)"/g)].map(([, one]) => one);
      expect([...new Set(reasons)]).toEqual(reason ? reason.split(" ") : []);
      if (stopsAll) expect(translation.desired).toBeUndefined();
      else if (!isNetwork) expect(JSON.stringify(desiredOf(translation).balancers)).toContain("/neighbour");
      return translation;
    },
    says,
    follow: () => translate(good),
    gives,
  });
}

const site = route("site");
const withListener = (second: object | string, more: object[] = [site]) => [
  gateway("ballast", ["HTTP:80", second]),
  ...more,
];
const second = (text: string, more = {}) => listener(text, { name: "second", ...more });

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
const forHost = (host: string) => route("site", [rule()], { hostnames: [host] });
gatewayRemedy("NotAttached", "a hostname that no listener has", {
  reason: "NoMatchingListenerHostname",
  bad: [gateway("alb", ["HTTP:80:*.example.com"]), forHost("example.com")],
  says: /Give the route a hostname that matches "\*.example.com"/,
  good: [gateway("alb", ["HTTP:80:*.example.com"]), forHost("www.example.com")],
});

const sending = (backend: object, className = "ballast") => [
  gateway(className),
  route("site", [rule("/", { backendRefs: [backend] })]),
];
gatewayRemedy("RefNotPermitted", "a Service of another namespace", {
  reason: "RefNotPermitted",
  bad: [...sending(to("db", { namespace: "data" })), grant("data", "HTTPRoute", "Service", "other")],
  says: /Create one in namespace data, from kind HTTPRoute in namespace shop to kind Service/,
  good: [...sending(to("db", { namespace: "data" })), grant("data", "HTTPRoute", "Service")],
  gives: "data-db",
});
gatewayRemedy("FactUnreadable", "ReferenceGrants that cannot be read", {
  reason: "Pending BackendNotFound",
  bad: sending(to("db", { namespace: "data" })),
  options: { unread: ["ReferenceGrant"] },
  says: /Install their CRD, and let Ballast list and watch them/,
  good: [...sending(to("db", { namespace: "data" })), grant("data", "HTTPRoute", "Service")],
  gives: "data-db",
});
for (const [title, reason, backend, says] of [
  [
    "a missing Service",
    "BackendNotFound",
    to("wbe"),
    /Service shop\/wbe does not exist. Its requests get 500. Create it, or correct the name/,
  ],
  ["a missing port", "BackendNotFound", to("web", { port: 8080 }), /Name 80 \(http\)/],
  ["no port", "BackendNotFound", { name: "web" }, /Add the port/],
  ["another kind", "InvalidKind", to("web", { group: "x.example", kind: "Bucket" }), /Name a Service, with no group/],
  ["an ExternalName", "InvalidKind", to("cname"), /Name a Service that has endpoints/],
  ["a missing group", "BackendNotFound", { kind: "TargetGroupName", name: "missing" }, /correct the name/],
] as const)
  gatewayRemedy("BackendNotFound", `a route to ${title}`, {
    reason,
    bad: sending(backend),
    says,
    good: sending(to("web")),
  });

const tcp = (name: string, backend: object, more = {}) =>
  route(name, [{ backendRefs: [backend] }], { kind: "TCPRoute", ...more });
const inner = (type?: string) => ({
  ...manifest("Gateway", "inner", { gatewayClassName: "alb", listeners: [listener("HTTP:80")] }),
  status: type && {
    conditions: [{ type: "Programmed", status: "True", message: `arn:aws:elb:eu:1:loadbalancer/${type}/inner/1` }],
  },
});
const fronting = (type?: string) => [
  gateway("nlb", ["TCP:80"]),
  tcp("site", to("inner", { kind: "Gateway" })),
  inner(type),
];
gatewayRemedy("BackendNotFound", "a Gateway that is not programmed", {
  reason: "Pending BackendNotFound",
  bad: fronting(),
  says: /Wait for it/,
  good: fronting("app"),
  gives: "app/inner",
});
gatewayRemedy("BackendNotFound", "a Gateway without an ALB", {
  reason: "BackendNotFound",
  bad: fronting("net"),
  says: /Name a Gateway that has HTTP or HTTPS listeners/,
  good: fronting("app"),
  gives: "app/inner",
});

const withRule = (one: object, className = "ballast", listeners = ["HTTP:80"]) => [
  gateway(className, listeners),
  route("site", [one], { hostnames: ["a.example.com"] }),
];
const filtered = (...filters: object[]) => rule("/a", { filters });
const redirect = (requestRedirect: object) => ({ type: "RequestRedirect", requestRedirect });
const rewrite = (path: object) => ({ type: "URLRewrite", urlRewrite: { path } });
const fullPath = (replaceFullPath: string) => ({ type: "ReplaceFullPath", replaceFullPath });
const prefix = (replacePrefixMatch: string) => ({ type: "ReplacePrefixMatch", replacePrefixMatch });
const expression = (value: string) => ({ path: { type: "RegularExpression", value } });
const header = (name: string, value = "1", type = "Exact") => ({ name, value, type });
const three = ["a", "b", "c"].map((name) => header(name));
const groups = (count: number) =>
  Array.from({ length: count }, (_, index) => ({ kind: "TargetGroupName", name: `g${index}` }));

for (const [title, bad, says, good, reason = "UnsupportedValue"] of [
  [
    "request headers",
    filtered({ type: "RequestHeaderModifier" }),
    /"RequestHeaderModifier".* Remove it, and do that in the application/,
    rule(),
  ],
  ["response headers", filtered({ type: "ResponseHeaderModifier" }), /Remove it, and use listenerAttributes/, rule()],
  [
    "external authentication",
    filtered({ type: "ExternalAuth" }),
    /Remove it, and authenticate with a ListenerRuleConfiguration/,
    rule(),
  ],
  [
    "a filter behind a redirect",
    filtered(redirect({ port: 81 }), { type: "CORS" }),
    /Remove it/,
    filtered(redirect({ port: 81 })),
  ],
  [
    "another's extension",
    filtered({ type: "ExtensionRef", extensionRef: { group: "x", kind: "Y", name: "z" } }),
    /Remove it, or name kind/,
    rule(),
  ],
  ["timeouts", rule("/", { timeouts: { request: "1s" } }), /Remove it, and set idle_timeout/, rule()],
  [
    "session persistence",
    rule("/", { sessionPersistence: { type: "Cookie" } }),
    /Remove it, and set stickiness.enabled/,
    rule(),
  ],
  [
    "a backend's filter",
    rule("/", { backendRefs: [to("web", { filters: [{ type: "CORS" }] })] }),
    /Remove them/,
    rule(),
  ],
  [
    "a redirect with a rewrite",
    filtered(redirect({ port: 81 }), rewrite(fullPath("/b"))),
    /Remove one/,
    filtered(rewrite(fullPath("/b"))),
    "IncompatibleFilters",
  ],
  [
    "a filter without its field",
    filtered({ type: "URLRewrite" }),
    /without urlRewrite. Add that field/,
    filtered(rewrite(fullPath("/b"))),
  ],
  [
    "status 308",
    filtered(redirect({ port: 81, statusCode: 308 })),
    /Use 301 or 302/,
    filtered(redirect({ port: 81, statusCode: 301 })),
  ],
  [
    "another scheme",
    filtered(redirect({ scheme: "ftp" })),
    /Use http or https/,
    filtered(redirect({ scheme: "https" })),
  ],
  [
    "a redirect to itself",
    filtered(redirect({ scheme: "http" })),
    /Set another scheme/,
    filtered(redirect({ scheme: "https" })),
  ],
  [
    "a redirect that strips a prefix",
    filtered(redirect({ path: prefix("/") })),
    /Set hostname in the filter too/,
    filtered(redirect({ path: prefix("/"), hostname: "a.example.com" })),
  ],
  [
    "a long redirect",
    filtered(redirect({ path: fullPath(`/${"a".repeat(128)}`) })),
    /Shorten it/,
    filtered(redirect({ path: fullPath("/b") })),
  ],
  [
    "a relative replacement",
    filtered(rewrite(fullPath("b"))),
    /Start the replacement with a slash/,
    filtered(rewrite(fullPath("/b"))),
  ],
  [
    "no prefix to replace",
    rule(expression("^/a"), { filters: [rewrite(prefix("/b"))] }),
    /Match a path of type PathPrefix/,
    filtered(rewrite(prefix("/b"))),
    "IncompatibleFilters",
  ],
  [
    "a group that is not there",
    rule(expression("^/(a)"), { filters: [rewrite(fullPath("/$2"))] }),
    /Number only groups/,
    rule(expression("^/(a)"), { filters: [rewrite(fullPath("/$1"))] }),
  ],
  ["a lookahead", rule(expression("^/(?!a)")), /Write it in RE2's syntax/, rule(expression("^/[^a]"))],
  ["a relative path", rule("a"), /Start it with a slash/, rule("/a")],
  [
    "a path type of Ingress",
    rule({ path: { type: "Prefix", value: "/a" } }),
    /Use Exact, PathPrefix or RegularExpression/,
    rule("/a"),
  ],
  ["a long path", rule(`/${"a".repeat(126)}`), /AWS allows 1 to 128 characters/, rule(`/${"a".repeat(125)}`)],
  ["the Host header", rule({ headers: [header("Host")] }), /Put the host in spec.hostnames/, rule()],
  [
    "a long header name",
    rule({ headers: [header("a".repeat(41))] }),
    /Match another header/,
    rule({ headers: [header("a")] }),
  ],
  [
    "an expression on the query",
    rule({ queryParams: [header("q", "a.*", "RegularExpression")] }),
    /Use Exact matches/,
    rule({ queryParams: [header("q")] }),
  ],
  [
    "six values",
    rule({ path: { value: "/a" }, headers: three }),
    /6 values.* write the path as Exact/,
    rule({ path: { type: "Exact", value: "/a" }, headers: three }),
  ],
  [
    "six backends",
    rule("/", { backendRefs: groups(6) }),
    /AWS allows 5. Name fewer/,
    rule("/", { backendRefs: groups(5) }),
  ],
] as const)
  gatewayRemedy("InvalidRule", `a route with ${title}`, {
    reason,
    bad: withRule(bad),
    says,
    good: withRule(good),
    gives: '"name":"site"',
  });

gatewayRemedy("InvalidRule", "a redirect from HTTPS to HTTP", {
  reason: "UnsupportedValue",
  bad: withRule(filtered(redirect({ scheme: "http", port: 81 })), "alb", ["HTTP:80", "HTTPS:443"]),
  says: /attach the route only to HTTP listeners/,
  good: withRule(filtered(redirect({ scheme: "http", port: 81 })), "alb"),
});
gatewayRemedy("InvalidRule", "seven wildcards", {
  reason: "UnsupportedValue",
  bad: withRule(rule({ headers: [header("a", "*?*?*?")] }), "alb"),
  says: /Use fewer, or a RegularExpression/,
  good: withRule(rule({ headers: [header("a", "^...", "RegularExpression")] }), "alb"),
});
const byMethod = (method: object, className = "ballast") => [
  gateway(className, ["HTTPS:443:a.example.com"]),
  route("site", [rule({ method })], { kind: "GRPCRoute" }),
];
gatewayRemedy("InvalidRule", "an empty gRPC method", {
  reason: "UnsupportedValue",
  bad: byMethod({}),
  says: /Name one, or remove the field/,
  good: byMethod({ service: "shop.Cart" }),
});
const hyphenated = (key: string) => route(key, [rule(`/${key}`, { backendRefs: [to("db", { namespace: "data" })] })]);
const open = [gateway("alb", [listener("HTTP:80", { allowedRoutes: { namespaces: { from: "All" } } })])];
const fromBoth = manifest("ReferenceGrant", "data/both", {
  from: ["a", "a-b"].map((namespace) => ({ group: "gateway.networking.k8s.io", kind: "HTTPRoute", namespace })),
  to: [{ kind: "Service" }],
});
gatewayRemedy("InvalidRule", "two routes whose groups have one identity", {
  reason: "UnsupportedValue",
  bad: [...open, fromBoth, hyphenated("a/b-c"), hyphenated("a-b/c")],
  says: /as one of HTTPRoute a\/b-c. Rename one of the routes/,
  good: [...open, fromBoth, hyphenated("a/b-c"), hyphenated("a-b/d")],
  gives: "a-b-d",
});

const configuration = (name: string, spec: object) => manifest("ListenerRuleConfiguration", name, spec);
const fromRange = (range: string) => ({ field: "source-ip", sourceIPConfig: { values: [range] } });
const office = configuration("office", { conditions: [fromRange("10.0.0.0/8")] });
gatewayRemedy("InvalidRule", "two configurations on a rule", {
  reason: "UnsupportedValue",
  bad: [...withRule(filtered(configuredBy("office"), configuredBy("other"))), office, configuration("other", {})],
  says: /Merge them/,
  good: [...withRule(filtered(configuredBy("office"))), office],
  gives: "10.0.0.0/8",
});
const query = configuration("query", { actions: [{ type: "redirect", redirectConfig: { query: "a=b" } }] });
gatewayRemedy("InvalidRule", "a configured redirect without the filter", {
  reason: "IncompatibleFilters",
  bad: [...withRule(filtered(configuredBy("query")), "alb"), query],
  says: /Add the filter/,
  good: [...withRule(filtered(configuredBy("query"), redirect({ port: 81 })), "alb"), query],
  gives: '"query":"a=b"',
});
const closed = configuration("closed", {
  actions: [{ type: "fixed-response", fixedResponseConfig: { statusCode: 403 } }],
});
gatewayRemedy("IneffectiveField", "a redirect beside a fixed response", {
  bad: [...withRule(filtered(configuredBy("closed"), redirect({ port: 81 })), "alb"), closed],
  says: /Remove one of the two/,
  good: [...withRule(filtered(configuredBy("closed")), "alb"), closed],
  gives: "403",
});

for (const [title, bad, says, good] of [
  ["a retry", rule("/", { retry: { attempts: 2 } }), /Remove it, and do that in the application/, rule()],
  [
    "a wildcard in an Exact path",
    rule({ path: { type: "Exact", value: "/a*" } }),
    /Write the match as a RegularExpression/,
    rule(expression("^/a")),
  ],
  [
    "an expression on the query",
    rule({ queryParams: [header("q", "a", "RegularExpression")] }),
    /Use Exact matches/,
    rule({ queryParams: [header("q")] }),
  ],
  [
    "a slash that a rewrite drops",
    rule("/", { filters: [rewrite(prefix("/b"))] }),
    /End the replacement with a slash/,
    rule("/", { filters: [rewrite(prefix("/b/"))] }),
  ],
] as const)
  gatewayRemedy("IneffectiveField", `${title} under upstream's class`, {
    bad: withRule(bad, "alb"),
    says,
    good: withRule(good, "alb"),
  });

const withGroup = rule(expression("^/a/(.*)"), { filters: [rewrite(fullPath("/$1"))] });
gatewayRemedy("IneffectiveField", "a group in a rewrite under upstream's class", {
  bad: withRule(withGroup, "alb"),
  says: /is the whole path. Use ReplacePrefixMatch, or the class ballast\/gateway/,
  good: withRule(withGroup),
});

const secure = (more = {}) => [gateway("alb", [listener("HTTPS:443:a.example.com", more)]), site];
gatewayRemedy("IneffectiveField", "certificateRefs under upstream's class", {
  bad: secure({ tls: { certificateRefs: [{ name: "tls" }] } }),
  says: /Remove the listener's tls/,
  good: secure(),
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

const importing = (ref: object) => withListener(second("HTTPS:443", { tls: { certificateRefs: [ref] } }));
gatewayRemedy("CertificateNotFound", "a certificateRef of another kind", {
  reason: "InvalidCertificateRef",
  bad: importing({ kind: "ConfigMap", name: "tls" }),
  says: /of kind "ConfigMap". Name a Secret/,
  good: importing({ name: "tls" }),
  gives: '"kind":"import"',
});
gatewayRemedy("RefNotPermitted", "a Secret of another namespace", {
  reason: "RefNotPermitted",
  bad: importing({ namespace: "data", name: "tls" }),
  says: /in namespace data, from kind Gateway in namespace shop to kind Secret/,
  good: [...importing({ namespace: "data", name: "tls" }), grant("data", "Gateway", "Secret")],
  gives: '"kind":"import"',
});
const [withRefs] = secure({ tls: { certificateRefs: [{ name: "tls" }] } });
gatewayRemedy("IneffectiveField", "certificateRefs that are to be imported", {
  bad: [withRefs, site],
  says: /annotating the Gateway with ballast\/import-certificates=true/,
  good: [
    { ...withRefs, metadata: { ...withRefs.metadata, annotations: { "ballast/import-certificates": "true" } } },
    site,
  ],
  gives: '"kind":"import"',
});

const https = (hostname: string, more = [site]) => withListener(second(`HTTPS:443${hostname}`), more);
const none = { facts: { certificates: () => [] } };
gatewayRemedy("CertificateNotFound", "a listener's hostname", {
  reason: "InvalidCertificateRef",
  bad: https(":a.example.com"),
  options: none,
  says: /"a.example.com". Request or import one/,
  good: https(":a.example.com"),
  gives: certificateArn("wildcard"),
});
gatewayRemedy("CertificateNotFound", "no hostname at all", {
  reason: "InvalidCertificateRef",
  bad: https(""),
  says: /Give it or a route such a hostname/,
  good: https("", [forHost("a.example.com")]),
  gives: certificateArn("wildcard"),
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

const large = [
  gateway("alb"),
  route(
    "site",
    Array.from({ length: 10 }, (_, index) => rule(`/${index}`)),
    { hostnames: Array.from({ length: 11 }, (_, index) => `h${index}.example.com`) },
  ),
];
gatewayRemedy("QuotaExceeded", "a route with too many rules", {
  reason: "UnsupportedValue",
  bad: large,
  options: { facts: { quota: () => 100 } },
  says: /would use 110 of the quota rules-per-application-load-balancer.* ask AWS for more: aws service-quotas/,
  good: large,
});
const packing = { ...large[0], metadata: { ...large[0].metadata, annotations: { "ballast/pack-rules": "true" } } };
translationRemedy("QuotaExceeded", "a route whose rules can be packed", {
  cause: () => translateGateway(large, { facts: { quota: () => 100 } }),
  says: /set ballast\/pack-rules=true on this one/,
  follow: () => translateGateway([packing, large[1]], { facts: { quota: () => 100 } }),
  gives: '"h0.example.com","h1.example.com"',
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

const tlsPolicy = (name: string) =>
  manifest("BackendTLSPolicy", "tls", { targetRefs: [{ group: "", kind: "Service", name }] });
const encrypting = (protocol: string) =>
  manifest("TargetGroupConfiguration", "web", { targetReference: { name: "web" }, defaultConfiguration: { protocol } });
gatewayRemedy("IneffectiveField", "a BackendTLSPolicy", {
  bad: [gateway("ballast"), site, tlsPolicy("web")],
  says: /BackendTLSPolicy shop\/tls has no effect .* to Service shop\/web.* Set protocol: HTTPS in a TargetGroupConf/,
  good: [gateway("ballast"), site, tlsPolicy("other"), encrypting("HTTPS")],
  gives: '"protocol":"HTTPS"',
});
const overTcp = route("site", [{ backendRefs: [to("web")] }], { kind: "TCPRoute" });
gatewayRemedy("IneffectiveField", "a BackendTLSPolicy behind an NLB", {
  bad: [gateway("nlb", ["TCP:443"]), overTcp, tlsPolicy("web")],
  says: /Set protocol: TLS, behind a listener that terminates TLS, in a TargetGroupConfiguration/,
  good: [gateway("nlb", ["TLS:443:a.example.com"]), overTcp, encrypting("TLS")],
  gives: /"targetGroups".*"protocol":"TLS"/,
});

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

gatewayRemedy("UnreachableRule", "a prefix that ends in a wildcard", {
  bad: [gateway("ballast"), route("site", [rule("/shop/*")])],
  says: /Write it as "\/shop"/,
  good: [gateway("ballast"), route("site", [rule("/shop")])],
  gives: '"/shop/*"',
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
