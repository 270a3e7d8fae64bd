import { expect, test } from "vitest";
import { configuredBy, gateway, grant, manifest, route, rule, to } from "../../../support/gateways.ts";
import { remedy } from "../../../support/remedies/index.ts";
import { balancerConfiguration, named, onlyFrom, startGateways, withParameters } from "./world.ts";

const toApi = { backendRefs: [to("api")] };
const mirror = { type: "RequestMirror" };
const redirect = {
  backendRefs: [],
  filters: [{ type: "RequestRedirect", requestRedirect: { hostname: "example.com" } }],
};
const tcp = (name: string, backend: object, more = {}) =>
  route(name, [{ backendRefs: [backend] }], { kind: "TCPRoute", ...more });
const refuse = (operation: string, text: string) => ({
  operation,
  match: (input) => JSON.stringify(input).includes(text),
  effect: { error: "ValidationError" },
});

test("a change queues only the Gateways that it concerns, and one route's edit is one call", async () => {
  const other = { parentRefs: [{ name: "other" }] };
  const world = await startGateways(
    ...[gateway("alb"), route("a", [rule("/a")]), route("b", [rule("/b"), rule("/c", toApi)])],
    ...[
      named("other", gateway("alb")),
      route("x", [rule("/x", { backendRefs: [to("ledger", { namespace: "bank" })] })], other),
    ],
  );
  const queuedBy = async (change) => {
    world.reconciled.length = 0;
    await change();
    await world.settle();
    return [...new Set(world.reconciled.map((key) => key.split("/")[1]))];
  };
  expect(await queuedBy(() => world.apply(grant("bank", "HTTPRoute", "Service")))).toEqual(["other"]);
  expect(await queuedBy(() => world.addService("ledger", "bank"))).toEqual(["other"]);
  expect(world.answer("/x", { gateway: "other" })).toBe("ledger");
  expect(await queuedBy(() => world.addService("unused"))).toEqual([]);
  expect(await queuedBy(() => world.apply(route("foreign", [rule()], { parentRefs: [{ name: "istio" }] })))).toEqual(
    [],
  );
  const calls = world.aws.calls.length;
  expect(await queuedBy(() => world.apply(route("b", [rule("/b", toApi), rule("/c")])))).toEqual(["edge"]);
  expect(
    world.aws.calls
      .slice(calls)
      .filter(({ write }) => write)
      .map(({ operation }) => operation),
  ).toEqual(["ModifyRule", "ModifyRule"]);
  expect(world.aws.calls.length - calls).toBe(2);
  await world.expectQuiet();
});

test("a namespace's label admits its routes, and takes them away", async () => {
  const allowedRoutes = { namespaces: { from: "Selector", selector: { matchLabels: { edge: "yes" } } } };
  const world = await startGateways(
    gateway("alb", [{ name: "http", protocol: "HTTP", port: 80, allowedRoutes }]),
    route("a"),
  );
  for (const [edge, answer] of [
    ["yes", "web"],
    ["no", "404"],
  ]) {
    await world.apply({ kind: "Namespace", metadata: { name: "shop", labels: { edge } } });
    expect(world.answer()).toBe(answer);
  }
});

test("a rule or target group that AWS refuses holds only its route, which keeps its rules", async () => {
  const world = await startGateways(
    gateway("alb"),
    route("a", [rule("/a"), rule("/old", redirect)]),
    route("b", [rule("/b")]),
  );
  world.aws.faults.inject(refuse("CreateRule", "/bad"));
  world.aws.faults.inject(refuse("CreateTargetGroup", "k8s-shop-new"));
  await world.apply(
    route("a", [rule("/bad")]),
    route("b", [rule("/b2")]),
    route("new", [rule("/n")]),
    route("c", [rule("/a/c", toApi)]),
  );
  const answers = () => ["/a", "/old", "/bad", "/b", "/b2", "/n", "/a/c"].map((path) => world.answer(path));
  expect(answers()).toEqual(["web", "HTTP_302", "404", "404", "web", "404", "api"]);
  expect(world.problems()).toEqual(["HTTPRoute/a FailedDeployModel", "HTTPRoute/new FailedDeployModel"]);
  expect([...(await world.wait(60)), ...(await world.restart())]).toEqual([]);
  world.aws.faults.clear();
  await world.wait(60);
  expect(answers()).toEqual(["404", "404", "web", "404", "web", "web", "api"]);
  expect(world.problems()).toEqual([]);
});

test.each(["kept", "lost"])(
  "an invalid edit leaves a route's rules in their place, with the records %s",
  async (records) => {
    const rules = [rule("/a/b"), rule("/old", redirect)];
    const world = await startGateways(gateway("alb"), route("all", [rule("/", toApi)]), route("a", rules));
    const invalid = route("a", [rule("/x", { filters: [mirror] })]);
    if (records === "lost")
      for (const { metadata } of world.cluster.all("ConfigMap")) world.cluster.remove("ConfigMap", metadata);
    world.applyManifest(invalid);
    expect(await world.restart()).toEqual([]);
    await world.apply(route("near", [rule("/a/b/c", toApi), rule("/a", toApi)]));
    expect(["/a/b", "/a/b/c", "/a", "/old"].map((path) => world.answer(path))).toEqual([
      "web",
      "api",
      "api",
      "HTTP_302",
    ]);
    await world.expectQuiet();
    await world.remove("HTTPRoute", "a");
    expect(["/a/b", "/old"].map((path) => world.answer(path))).toEqual(["api", "api"]);
  },
);

const stuck = {
  "the route is invalid": (rules) => route("a", [...rules, rule("/x", { filters: [mirror] })]),
  "the Gateway is invalid": () => gateway("alb", ["HTTP:80"], withParameters("missing")),
};

test.each(Object.keys(stuck))(
  "a revoked grant, a deleted backend and a new source range apply while %s",
  async (name) => {
    const rules = (filters) => [
      rule("/bank", { backendRefs: [to("ledger", { namespace: "bank" })] }),
      rule("/api", toApi),
      rule("/admin", { filters }),
    ];
    const world = await startGateways(
      gateway("alb"),
      grant("bank", "HTTPRoute", "Service"),
      onlyFrom("10.1.0.0/16"),
      route("a", rules([])),
      route("b", [rule("/b")]),
    );
    world.addService("ledger", "bank");
    await world.settle();
    await world.apply(stuck[name](rules([])));
    const answers = () => ["/bank", "/api", "/admin", "/b"].map((path) => world.answer(path, { sourceIp: "10.2.0.1" }));
    expect(answers()).toEqual(["ledger", "api", "web", "web"]);
    await world.remove("ReferenceGrant", "grant", "bank");
    await world.remove("Service", "api");
    await world.remove("HTTPRoute", "b");
    await world.apply(route("a", rules([configuredBy("office")])), stuck[name](rules([configuredBy("office")])));
    expect(answers()).toEqual(["500", "500", "404", "404"]);
    expect(world.answer("/admin", { sourceIp: "10.1.0.1" })).toBe("web");
    await world.expectQuiet();
  },
);

test("a login that an invalid edit adds reaches the kept rules, and closes the plain port", async () => {
  const login = manifest("ListenerRuleConfiguration", "login", {
    actions: [
      {
        type: "jwt-validation",
        jwtValidationConfig: { issuer: "https://id.example.com", jwksEndpoint: "https://id.example.com/keys" },
      },
    ],
  });
  const world = await startGateways(gateway("alb", ["HTTP:80", "HTTPS:443:shop.example.com"]), login, route("a"));
  await world.apply(route("a", [rule("/", { filters: [configuredBy("login"), mirror] })]));
  expect([80, 443].map((port) => world.answer("/", { port, host: "shop.example.com" }))).toEqual(["500", "login web"]);
  await world.expectQuiet();
});

test("on an NLB, a refused route keeps its listener, and a refused listener holds up no other", async () => {
  const on = (port) => ({ parentRefs: [{ name: "edge", port }] });
  const listeners = [1, 2, 3].map((port) => ({ name: `p${port}`, protocol: "TCP", port }));
  const world = await startGateways(gateway("nlb", listeners), tcp("a", to("web"), on(1)));
  world.aws.faults.inject({ ...refuse("CreateListener", ""), match: ({ Port }) => Port === 2 });
  const invalid = manifest("TargetGroupConfiguration", "api", {
    targetReference: { name: "api" },
    defaultConfiguration: { targetType: "lambda" },
  });
  await world.apply(invalid, tcp("a", to("api"), on(1)), tcp("b", to("web"), on(2)), tcp("c", to("web"), on(3)));
  expect([1, 2, 3].map((port) => world.answer("/", { port }))).toEqual(["web", "refused", "web"]);
  expect(await world.restart()).toEqual([]);
  await world.remove("Service", "web");
  expect(world.answer("/", { port: 1 })).toBe("refused");
});

remedy("BackendNotHealthy", "allow downtime on the route, whose old backend serves until then", async () => {
  const world = await startGateways(gateway("alb"), route("a", [rule("/a")]), route("b", [rule("/b")]));
  world.unhealthy.add("api");
  await world.apply(route("a", [rule("/a", toApi)]), route("b", [rule("/b", toApi)]));
  await world.wait(300);
  expect([world.answer("/a"), world.answer("/b")]).toEqual(["web", "web"]);
  return {
    printed: (code) => (world.problems().includes(`HTTPRoute/a ${code}`) ? world.printed(code) : undefined),
    says: /annotate this object with (ballast\/allow-downtime)=true/,
    follow: ({ named: [key] }) => world.annotate("HTTPRoute", "a", { [key]: "true" }),
    works: () => expect([world.answer("/a"), world.answer("/b")]).toEqual(["api", "web"]),
  };
});

test("an old backend whose grant is revoked does not serve on while its successor warms up", async () => {
  const world = await startGateways(
    gateway("alb"),
    grant("bank", "HTTPRoute", "Service"),
    route("a", [rule("/", { backendRefs: [to("ledger", { namespace: "bank" })] })]),
  );
  world.addService("ledger", "bank");
  await world.settle();
  world.unhealthy.add("api");
  await world.apply(route("a", [rule("/", toApi)]));
  expect(world.answer()).toBe("ledger");
  await world.remove("ReferenceGrant", "grant", "bank");
  expect(world.answer()).toBe("api");
});

remedy("Paused", "remove the annotation from a route", async () => {
  const world = await startGateways(gateway("alb"), route("a", [rule("/a")]));
  await world.annotate("HTTPRoute", "a", { "ballast/paused": "true" });
  await world.apply(route("a", [rule("/a", toApi)]), route("b", [rule("/b")]));
  expect([world.answer("/a"), world.answer("/b")]).toEqual(["web", "web"]);
  return {
    printed: world.printed,
    says: /kubectl -n shop annotate httproute.* a ballast\/paused-/,
    follow: () => world.annotate("HTTPRoute", "a", {}),
    works: () => expect(world.answer("/a")).toBe("api"),
  };
});

const overlapping = { flags: { "replacement-overlap": "15m" } };
const under = (name: string, rules = [rule()]) => route("a", rules, { parentRefs: [{ name }] });

test("a route that moves is served by its old Gateway until the new one serves it, and DNS has followed", async () => {
  const world = await startGateways(gateway("alb"), named("next", gateway("alb")), route("a"));
  await world.restart(overlapping);
  const answers = () => ["edge", "next"].map((gateway) => world.answer("/", { gateway }));
  world.unhealthy.add("shop/next web");
  await world.apply(under("next"));
  await world.wait(3600);
  expect(answers()).toEqual(["web", "web"]);
  expect(world.printed("Overlapping")).toMatch(/has no healthy target/);
  world.unhealthy.clear();
  await world.restart(overlapping);
  await world.wait(899);
  expect(answers()).toEqual(["web", "web"]);
  await world.wait(1);
  expect(answers()).toEqual(["404", "web"]);
  await world.expectQuiet();
});

test.each([
  ["it moves from a public load balancer to an internal one", [], under("next")],
  [
    "it only drops one of two parents",
    [route("a", [rule()], { parentRefs: [{ name: "edge" }, { name: "next" }] })],
    under("next"),
  ],
  ["it moves to another controller's Gateway", [named("foreign", gateway("istio"))], under("foreign")],
])("a route does not linger when %s", async (_title, before, after) => {
  const edge = [gateway("alb", ["HTTP:80"], withParameters()), balancerConfiguration({ scheme: "internet-facing" })];
  const world = await startGateways(...edge, named("next", gateway("alb")), route("a"), ...before);
  await world.restart(overlapping);
  await world.apply(after);
  await world.wait(1);
  expect(world.answer()).toBe("404");
});

remedy("Overlapping", "end the overlap of a route whose new Gateway does not exist", async () => {
  const world = await startGateways(gateway("alb"), route("a"));
  await world.apply(under("egde"));
  await world.wait(60);
  expect(world.answer()).toBe("web");
  return {
    printed: world.printed,
    says: /moves to Gateway shop\/egde, because that does not exist.*kubectl -n shop annotate httproute.* a --overwrite (ballast\/allow-downtime)=true/,
    follow: ({ named: [key] }) => world.annotate("HTTPRoute", "a", { [key]: "true" }),
    works: () => expect(world.answer()).toBe("404"),
  };
});

remedy("Overlapping", "name the former parent of a route that its new Gateway does not accept", async () => {
  const world = await startGateways(gateway("alb"), named("next", gateway("nlb", ["TCP:80"])), route("a"));
  await world.apply(under("next"));
  await world.wait(15);
  return {
    printed: world.printed,
    says: /ExternalDNS deletes the records.*name the former parent again/,
    follow: () => world.apply(route("a", [rule()], { parentRefs: [{ name: "edge" }, { name: "next" }] })),
    works() {
      const { conditions } = world.object("HTTPRoute", "a").status.parents.find((one) => one.parentRef.name === "edge");
      expect([conditions.find(({ type }) => type === "Accepted").status, world.answer()]).toEqual(["True", "web"]);
    },
  };
});

test("bindings live beside their Services, carry the Gateway's infrastructure, and are expected before they exist", async () => {
  const edge = (infrastructure) => gateway("alb", ["HTTP:80"], { infrastructure });
  const world = await startGateways(grant("bank", "HTTPRoute", "Service"));
  const expected = (part) =>
    world
      .process()
      .expectedBindings("bank")
      [part].map(({ name }) => name);
  world.addService("ledger", "bank");
  world.applyManifest(
    edge({ labels: { team: "a", tier: "1", "ingress.k8s.aws/stack": "theirs" }, annotations: { note: "x" } }),
  );
  expect(expected("all")).toEqual([]);
  world.applyManifest(route("a", [rule("/", { backendRefs: [to("ledger", { namespace: "bank" })] })]));
  const ahead = expected("missing");
  await world.settle();
  const [binding] = world.bindings();
  expect([ahead, expected("missing"), world.process().expectedBindings("shop").all]).toEqual([
    [binding.metadata.name],
    [],
    [],
  ]);
  const own = { "gateway.k8s.aws.alb/stack-namespace": "shop", "gateway.k8s.aws.alb/stack-name": "edge" };
  expect(binding.metadata).toMatchObject({ namespace: "bank", annotations: { note: "x" } });
  expect(binding.metadata.labels).toEqual({ ...own, team: "a", tier: "1" });
  world.cluster.put({
    ...binding,
    metadata: { ...binding.metadata, labels: { ...binding.metadata.labels, theirs: "stays" } },
  });
  expect(await world.apply(edge({ labels: { team: "b" } }))).toEqual(["RelabelBinding"]);
  expect(world.bindings()[0].metadata.labels).toEqual({ ...own, team: "b", theirs: "stays" });
  expect(world.bindings()[0].metadata.annotations).toEqual({});
  await world.remove("ReferenceGrant", "grant", "bank");
  expect(expected("all")).toEqual([]);
});

test("a backend's outage reaches its route and the Gateway, also while the route is invalid", async () => {
  const world = await startGateways(gateway("alb"), route("a", [rule("/a")]), route("b", [rule("/b", toApi)]));
  await world.apply(route("a", [rule("/a", { filters: [mirror] })]));
  const binding = world.bindings().find(({ spec }) => spec.serviceRef.name === "web");
  const conditions = ["Ready", "Serving"].map((type) => ({
    type,
    status: "False",
    reason: "NoReadyPods",
    message: "No pods.",
  }));
  world.cluster.put({ ...binding, status: { conditions } });
  await world.settle();
  expect(world.problems().filter((one) => one.endsWith("NoReadyPods"))).toEqual([
    "Gateway/edge NoReadyPods",
    "HTTPRoute/a NoReadyPods",
  ]);
});

test("an NLB targets another Gateway's ALB, follows its replacement, and lets it be deleted", async () => {
  const inner = (scheme) => [
    named("inner", gateway("alb", ["HTTP:80"], withParameters())),
    route("web", [rule()], { parentRefs: [{ name: "inner" }] }),
    balancerConfiguration({ scheme }),
  ];
  const backend = to("inner", { kind: "Gateway", group: "gateway.networking.k8s.io" });
  const world = await startGateways(gateway("nlb", ["TCP:80"]), tcp("a", backend), ...inner("internal"));
  const targets = () =>
    world.aws.elb
      .route({ loadBalancer: world.balancerOf("edge").arn, port: 80 })
      ?.targetGroups.flatMap(({ targets }) => targets.map(({ id }) => id));
  await world.wait(5);
  expect(targets()).toEqual([world.balancerOf("inner").arn]);
  await world.apply(...inner("internet-facing"));
  await world.expectQuiet();
  expect(world.balancerOf("inner").scheme).toBe("internet-facing");
  expect([targets(), world.aws.elb.loadBalancers.size]).toEqual([[world.balancerOf("inner").arn], 2]);
  await world.remove("Gateway", "inner");
  await world.wait(5);
  expect([world.object("Gateway", "inner"), targets(), world.aws.elb.targetGroups.size]).toEqual([
    undefined,
    undefined,
    0,
  ]);
});

test("a route that is kept keeps its certificate, and no host that its listener has stopped serving", async () => {
  const hosted = (name, hostname, filters = []) => route(name, [rule("/", { filters })], { hostnames: [hostname] });
  const world = await startGateways(gateway("alb", ["HTTPS:443"]), hosted("a", "a.example.com"));
  const { arn } = world.aws.acm.addCertificate({ domains: ["b.example.org"] });
  await world.apply(hosted("b", "b.example.org"));
  await world.apply(hosted("b", "b.example.com", [mirror]));
  const state = () => [
    world.answer("/", { port: 443, host: "b.example.org" }),
    [...world.aws.elb.listeners.values()][0].certificates.includes(arn),
  ];
  expect(state()).toEqual(["web", true]);
  await world.apply(gateway("alb", ["HTTPS:443:*.example.com"]));
  expect(state()).toEqual(["404", false]);
});
