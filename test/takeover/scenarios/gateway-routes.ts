import {
  alb,
  at,
  certified,
  grant,
  groupsOf,
  grpcRoute,
  httpRoute,
  listener,
  listenerSet,
  plain,
  pods,
  rule,
  secure,
  to,
} from "../gateway-builder.ts";
import { http, ScenarioBuilder, type Scenarios } from "../scenario-builder.ts";

const redirect = (path: string, requestRedirect: object) => ({
  matches: [at(path)],
  filters: [{ type: "RequestRedirect", requestRedirect }],
});
const rewrite = (path: string, urlRewrite: object) => rule(path, { filters: [{ type: "URLRewrite", urlRewrite }] });
const newPrefix = (replacePrefixMatch: string) => ({ path: { type: "ReplacePrefixMatch", replacePrefixMatch } });
const newPath = (replaceFullPath: string) => ({ path: { type: "ReplaceFullPath", replaceFullPath } });
const fromAll = { allowedRoutes: { namespaces: { from: "All" } } };

export const gatewayRoutes: Scenarios = {
  "gw-plain"(s) {
    s.app();
    alb(s);
    httpRoute(s);
  },
  "gw-no-routes"(s) {
    alb(s, { listeners: [plain, listener("HTTP", 8080)] });
  },
  "gw-matches"(s) {
    pods(s);
    alb(s);
    const headers = [
      { name: "x-tier", value: "gold,silver" },
      { name: "x-build", type: "RegularExpression", value: "^v[0-9]+$" },
    ];
    const matches = [
      at("/cart", "Exact"),
      at("/api/"),
      at("^/items/[0-9]+$", "RegularExpression"),
      { ...at("/a", "Exact"), headers },
      { ...at("/a", "Exact"), method: "POST" },
      {
        ...at("/a", "Exact"),
        queryParams: [
          { name: "page", value: "1" },
          { name: "sort", value: "up" },
        ],
      },
      { headers: [{ name: "x-list", value: "one\\,two" }] },
    ];
    httpRoute(s, [{ matches, backendRefs: [to()] }], { hostnames: ["shop.example.com", "*.shop.example.com"] });
  },
  "gw-precedence"(s) {
    pods(s);
    const hosts = [
      { name: "wild", hostname: "*.example.com" },
      { name: "shop", hostname: "shop.example.com" },
      { name: "any" },
    ];
    alb(s, { listeners: [...hosts.map((each) => ({ ...plain, ...each })), listener("HTTP", 81)] });
    httpRoute(s, [rule("/"), rule("/long/path")], { name: "everywhere" });
    httpRoute(s, [rule("/long"), rule("/long", { backendRefs: undefined })], {
      name: "named",
      hostnames: ["a.example.com", "other.example"],
    });
    httpRoute(s, [rule("/section")], { name: "section", parent: { sectionName: "shop" } });
    httpRoute(s, [rule("/port")], { name: "port", parent: { port: 81 }, hostnames: ["*.b.example.com"] });
  },
  "gw-redirects"(s) {
    alb(s);
    httpRoute(s, [
      redirect("/secure", { scheme: "https", statusCode: 301 }),
      redirect("/host", { hostname: "new.example.com" }),
      redirect("/port", { port: 8080 }),
      redirect("/path", newPath("/elsewhere")),
      redirect("/prefix", { scheme: "https", port: 8443, ...newPrefix("/v2") }),
    ]);
  },
  "gw-rewrites"(s) {
    pods(s);
    alb(s);
    httpRoute(s, [
      rewrite("/host", { hostname: "inner.example.com" }),
      rewrite("/full", { hostname: "inner.example.com", ...newPath("/index") }),
      rewrite("/v1.0", newPrefix("/v2")),
      rewrite("/strip", newPrefix("/")),
      rewrite("/empty", newPrefix("")),
      rewrite("/slash/", newPrefix("/other/")),
    ]);
  },
  "gw-weights"(s) {
    pods(s);
    pods(s, "canary");
    alb(s);
    const weighted = (web: number, canary: number) => ({
      backendRefs: [to("web", 80, { weight: web }), to("canary", 80, { weight: canary })],
    });
    httpRoute(s, [
      rule("/split", weighted(90, 10)),
      rule("/over", weighted(0, 100)),
      rule("/closed", weighted(0, 0)),
      rule("/lone", { backendRefs: [to("web", 80, { weight: 7 })] }),
      rule("/nowhere", { backendRefs: undefined }),
    ]);
  },
  "gw-grpc"(s) {
    pods(s);
    pods(s, "ledger", {}, { healthCheckConfig: { matcher: { grpcCode: "0-12" } } });
    alb(s, { listeners: [secure], own: certified(s) });
    const method = (rest: object) => ({ method: rest });
    const matches = [
      method({ service: "shop.Ledger", method: "Post" }),
      method({ service: "shop.Audit" }),
      { ...method({ method: "Ping" }), headers: [{ name: "x-tier", value: "gold" }] },
    ];
    grpcRoute(s, [{ matches, backendRefs: [to("ledger")] }, { backendRefs: [to()] }], {
      hostnames: ["grpc.shared.example"],
    });
    httpRoute(s, [rule("/")], { hostnames: ["www.shared.example"] });
  },
  "gw-versions"(s) {
    const h2c = { ports: [{ ...http, appProtocol: "kubernetes.io/h2c" }] };
    pods(s, "web", h2c);
    pods(s, "stated", {}, { protocol: "HTTPS", protocolVersion: "HTTP2" });
    alb(s, { listeners: [plain, secure], own: certified(s) });
    const rules = [rule("/"), rule("/stated", { backendRefs: [to("stated")] })];
    httpRoute(s, rules, { name: "secure", parent: { port: 443 } });
    httpRoute(s, rules, { name: "both", hostnames: ["both.shared.example"] });
  },
  "gw-namespaces"(s) {
    const team = new ScenarioBuilder(`${s.name}-team`, s.cluster);
    const infrastructure = { labels: { team: "edge" }, annotations: { "example.com/owner": "edge" } };
    const selected = {
      allowedRoutes: { namespaces: { from: "Selector", selector: { matchLabels: { scenario: team.name } } } },
    };
    alb(s, {
      listeners: [{ ...plain, ...fromAll }, listener("HTTP", 81, selected), listener("HTTP", 82)],
      infrastructure,
    });
    pods(team);
    grant(team, s.name);
    httpRoute(s, [rule("/granted", { backendRefs: [to("web", 80, { namespace: team.name })] })]);
    httpRoute(team, [rule("/team")], { parent: { namespace: s.name } });
  },
  "gw-existing-group"(s) {
    s.targetGroup();
    pods(s);
    alb(s);
    httpRoute(s, [rule("/", { backendRefs: [{ kind: "TargetGroupName", name: s.name, weight: 3 }, to()] })]);
  },
  "gw-listener-sets"(s) {
    pods(s);
    alb(s, { own: certified(s), spec: { allowedListeners: { namespaces: { from: "Same" } } } });
    listenerSet(s, "shop", [
      { ...plain, hostname: "shop.shared.example" },
      { ...secure, hostname: "shop.shared.example" },
    ]);
    listenerSet(s, "admin", [listener("HTTP", 8080)]);
    httpRoute(s);
    for (const name of ["shop", "admin"])
      httpRoute(s, [rule(`/${name}`)], { name, parent: { kind: "ListenerSet", name } });
  },
  "gw-ipv6"(s) {
    pods(s, "web", { ipv6: true });
    s.app("nodes");
    alb(s, { own: { ipAddressType: "dualstack-without-public-ipv4", scheme: "internet-facing" } });
    httpRoute(s, [rule("/"), rule("/nodes", { backendRefs: [to("nodes")] })]);
  },
  "gw-edited"(s) {
    s.app();
    pods(s, "api");
    s.aws.shield.subscribed = true;
    const addOns = {
      wafV2: { webACL: s.aws.waf.addWebAcl(s.name).arn },
      shieldConfiguration: { enabled: true },
      minimumLoadBalancerCapacity: { capacityUnits: 200 },
    };
    alb(s, { listeners: [plain, listener("HTTP", 81)], own: { ...addOns, tags: { team: "a" } } });
    httpRoute(s, [rule("/a"), rule("/bb", { backendRefs: [to("api")] })]);
    s.later();
    alb(s, { listeners: [plain, secure], own: { ...certified(s), sourceRanges: ["192.0.2.0/24"] } });
    groupsOf(s, "api", { targetType: "ip", healthCheckConfig: { healthCheckPath: "/ready" } });
    httpRoute(s, [rule("/ccc"), rule("/bb", { backendRefs: [to("api")] }), rule("/")]);
  },
};
