// Under upstream's classes, the rules and listeners are those that upstream makes, so that a takeover writes nothing.
import { expect, test } from "vitest";
import { describeActions, describeConditions } from "../../../../src/balancing/diff/describe.ts";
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
import { desiredOf, told } from "../../../support/sources.ts";

const listenersOf = (manifests) => desiredOf(translateGateway(manifests)).balancers[0].listeners;
const rulesOf = (...routes) => listenersOf([gateway("alb", ["HTTPS:443:*.example.com"]), ...routes])[0].rules;
const only = (one, more?) => rulesOf(route("site", [one], more))[0];
const order = (rules) => rules.map(({ conditions, owner }) => `${owner.name}: ${describeConditions(conditions)}`);
const path = (type: string, value: string) => ({ path: { type, value } });

test("each match and host is a rule, in order of host, path, method, headers, query and age", () => {
  const one = [{ name: "a", value: "1" }];
  const older = route("z-older", [rule(path("RegularExpression", "^/long/expression")), rule("/"), rule("/a")]);
  const newer = route("newer", [
    rule("/a"),
    rule({ ...path("PathPrefix", "/a"), queryParams: one }),
    rule({ ...path("PathPrefix", "/a"), headers: one }),
    rule({ ...path("PathPrefix", "/a"), method: "GET" }),
    rule("/ab/"),
    rule(path("Exact", "/")),
  ]);
  const named = route("named", [rule()], {
    hostnames: ["*.a.example.com", "b.example.com", "long.example.com", "a.b.example.com", "other.org"],
  });
  expect(order(rulesOf(older, newer, named)).map((line) => line.replace("host *.example.com, ", ""))).toEqual([
    "named: host a.b.example.com, path /*",
    "named: host long.example.com, path /*",
    "named: host b.example.com, path /*",
    "named: host *.a.example.com, path /*",
    "newer: path /",
    "newer: path /ab or /ab/*",
    "newer: method GET, path /a or /a/*",
    "newer: header a 1, path /a or /a/*",
    "newer: path /a or /a/*, query a=1",
    "z-older: path /a or /a/*",
    "newer: path /a or /a/*",
    "z-older: path /*",
    "z-older: path ~ ^/long/expression",
  ]);
});

test("gRPC methods are paths, and sort among those of HTTPRoutes", () => {
  const methods = [
    {},
    { method: { method: "Get" } },
    { method: { service: "a.B" } },
    { method: { service: "a.B", method: "Get" } },
  ];
  const rules = rulesOf(
    route(
      "grpc",
      methods.map((match) => rule(match)),
      { kind: "GRPCRoute" },
    ),
    route("site"),
  );
  expect(rules.map(({ conditions, owner }) => `${owner.name} ${conditions[1].values}`)).toEqual([
    "grpc /a.B/Get",
    "grpc /a.B/*",
    "grpc /*/Get",
    "site /*",
    "grpc /*",
  ]);
});

test("a route on a listener with a hostname and on one without gets only the first one's hosts", () => {
  const listeners = ["HTTP:80", listener("HTTP:80:a.example.com", { name: "a" })];
  expect(order(listenersOf([gateway("alb", listeners), route("site")])[0].rules)).toEqual([
    "site: host a.example.com, path /*",
  ]);
});

test.each([
  ["a,b", ["a", "b"]],
  [String.raw`a\,b,c`, ["a,b", "c"]],
  [String.raw`a\\,b`, ["a\\", "b"]],
  ["a\\", ["a\\"]],
])("the header value %s is a list", (value, values) => {
  expect(only(rule({ headers: [{ name: "x", value }] })).conditions[2]).toMatchObject({ values, regex: false });
});

test.each([
  [{ type: "ReplaceFullPath", replaceFullPath: "/b" }, "^([^?]*)", "/b"],
  [{ type: "ReplacePrefixMatch", replacePrefixMatch: "/b" }, "(^/v1.0(/)?)", "/b$2"],
  [{ type: "ReplacePrefixMatch", replacePrefixMatch: "/b/" }, "(^/v1.0(/)?)", "/b/"],
  [{ type: "ReplacePrefixMatch", replacePrefixMatch: "" }, "(^/v1.0(/)?)", "/"],
])("the rewrite %j has upstream's expression, ahead of the host's", (modifier, regex, replace) => {
  const filters = [{ type: "URLRewrite", urlRewrite: { hostname: "b.example.com", path: modifier } }];
  expect(only(rule("/v1.0", { filters })).transforms).toEqual([
    { type: "url-rewrite", rewrites: [{ regex, replace }] },
    { type: "host-header-rewrite", rewrites: [{ regex: ".*", replace: "b.example.com" }] },
  ]);
});

test("a redirect to another host replaces a prefix by a transform, and its backend keeps a group", () => {
  const requestRedirect = {
    scheme: "https",
    hostname: "b.example.com",
    path: { type: "ReplacePrefixMatch", replacePrefixMatch: "/b" },
  };
  const { balancers, targetGroups } = desiredOf(
    translateGateway([
      gateway("alb"),
      route("site", [rule("/a", { filters: [{ type: "RequestRedirect", requestRedirect }] })]),
    ]),
  );
  expect(balancers[0].listeners[0].rules).toMatchObject([
    {
      actions: [{ type: "redirect", statusCode: "HTTP_302", protocol: "HTTPS", port: "443", host: "b.example.com" }],
      transforms: [{ rewrites: [{ regex: "(^/a(/)?)", replace: "/b$2" }] }],
    },
  ]);
  expect(targetGroups).toHaveLength(1);
});

test.each([
  [
    [70, 30],
    [70, 30],
  ],
  [
    [0, 5],
    [0, 5],
  ],
  [
    [3000, 1000],
    [3, 1],
  ],
  [
    [1_000_000, 1],
    [999, 1],
  ],
  [
    [1001, 0],
    [1, 0],
  ],
])("the weights %j are sent as %j", (written, sent) => {
  const backendRefs = ["web", "api"].map((name, index) => to(name, { weight: written[index] }));
  expect(only(rule("/", { backendRefs })).actions[0].groups.map(({ weight }) => weight)).toEqual(sent);
});

test("a backend that is named twice gets both weights, and an invalid one's share goes to the others", () => {
  const backendRefs = [to("web", { weight: 2 }), to("gone"), to("api"), to("web", { weight: 3 })];
  expect(only(rule("/", { backendRefs })).actions[0].groups.map(({ weight }) => weight)).toEqual([5, 1]);
});

test.each([
  ["no backend", { backendRefs: [] }],
  ["only invalid backends", { backendRefs: [to("gone")] }],
  ["only weights of zero", { backendRefs: [to("web", { weight: 0 })] }],
  ["a configuration that is missing", { filters: [configuredBy("gone")] }],
])("a rule with %s answers 500, and its route is valid", (_, more) => {
  const translation = translateGateway([gateway("alb"), route("site", [rule("/a", more), rule()])]);
  const actions = desiredOf(translation).balancers[0].listeners[0].rules.map((one) => one.actions[0]);
  expect(actions).toMatchObject([{ statusCode: "500", contentType: "text/plain" }, { type: "forward" }]);
  expect(translation.valid).toContain("HTTPRoute shop/site");
});

test("source ranges reach only the matches that they name", () => {
  const conditions = [{ field: "source-ip", sourceIPConfig: { values: ["10.0.0.0/8"] }, matchIndexes: [1] }];
  const matches = [path("Exact", "/a"), path("Exact", "/b")];
  const rules = rulesOf(
    route("site", [rule("/", { matches, filters: [configuredBy("office")] })]),
    manifest("ListenerRuleConfiguration", "office", { conditions }),
  );
  expect(rules.map((one) => one.conditions.length)).toEqual([2, 3]);
});

test("an NLB has a listener for each port with a backend, of the protocol that its listeners add up to", () => {
  const on = (kind: string, port: number, backend: object) =>
    route(`${kind}-${port}`.toLowerCase(), [{ backendRefs: [backend] }], {
      kind,
      parentRefs: [{ name: "edge", port }],
    });
  const listeners = [
    "TCP:53",
    "UDP:53",
    listener("TLS:443", { tls: { mode: "Passthrough" } }),
    listener("TCP:1", { name: "idle" }),
    listener("TCP:2", { name: "zero" }),
  ];
  const existing = { kind: "TargetGroupName", name: "dns" };
  const translation = translateGateway([
    gateway("nlb", listeners),
    on("UDPRoute", 53, existing),
    on("TCPRoute", 53, existing),
    on("TLSRoute", 443, to("web")),
    on("TCPRoute", 2, to("api", { weight: 0 })),
  ]);
  const made = desiredOf(translation).balancers[0].listeners;
  expect(
    made.map((one) => `${one.protocol}:${one.port} ${one.defaultOwner.name} ${describeActions(one.defaultActions)}`),
  ).toEqual([
    "TCP_UDP:53 udproute-53 forward to dns",
    "TCP:443 tlsroute-443 forward to shop/edge:shop-tlsroute-443:TLSRoute-shop-web:8080",
  ]);
  expect(told(translation)).toEqual([]);
});

test("a wildcard in a query has a Warning, and is text in the class that the Warning names", () => {
  const site = route("site", [rule({ queryParams: [{ name: "q", value: "a*" }] })]);
  expect(told(translateGateway([gateway("alb"), site])).join()).toMatch(/"q=a\*" for wildcards.*ballast\/gateway/);
  expect(told(translateGateway([gateway("ballast"), site]))).toEqual([]);
});
