import {
  configuredBy,
  gateway,
  listener,
  manifest,
  route,
  rule,
  to,
  translateGateway,
} from "../../../support/gateways.ts";
import { translationRemedy } from "../translations.ts";
import { gatewayRemedy } from "./translation-cases.ts";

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
