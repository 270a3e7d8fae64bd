import { expect, test } from "vitest";
import { gatewayApiKinds } from "../../../../sandbox/gateway-api.ts";
import { gateways, referenceGrants, routeResources } from "../../../../src/api/gateway.ts";
import { targetGroupConfigurations } from "../../../../src/api/gateway-configuration.ts";
import { configuredBy, gateway, grant, manifest, route, rule, to } from "../../../support/gateways.ts";
import { remedy } from "../../../support/remedies/index.ts";
import { ingress } from "../../../support/sources.ts";
import { balancerConfiguration, onlyFrom, startGateways, withParameters } from "./world.ts";

const classOf = (name: string, controllerName: string, more = {}) =>
  manifest("GatewayClass", name, { controllerName, ...more });
const sourcesOf = (world) =>
  world
    .process()
    .reader.states.get("alb-gateway:shop/edge")
    .live.securityGroups[0].inbound.map(({ source }) => source);
const confirm = (world) => world.annotate("Gateway", "edge", { "ballast/confirm-deletion": "true" });
const finalizersOf = (world) => world.object("Gateway", "edge").metadata.finalizers ?? [];

test("a Gateway has upstream's marks, keeps its load balancer across Ballast's classes, and leaves nothing behind", async () => {
  const world = await startGateways(gateway("alb"), route("a"));
  const { arn, tags } = world.balancerOf("edge");
  expect(tags).toEqual({
    "elbv2.k8s.aws/cluster": "demo",
    "gateway.k8s.aws.alb/stack": "shop/edge",
    "gateway.k8s.aws.alb/resource": "LoadBalancer",
  });
  for (const next of [gateway("ballast"), gateway("ballast", ["TCP:5432", "HTTP:80"]), gateway("alb")]) {
    await world.apply(next);
    expect([[...world.aws.elb.loadBalancers.keys()], finalizersOf(world), world.answer()]).toEqual([
      [arn],
      ["gateway.k8s.aws/alb"],
      "web",
    ]);
  }
  await world.expectQuiet();
  await world.remove("Gateway", "edge");
  await world.wait(5);
  const { loadBalancers, targetGroups } = world.aws.elb;
  expect([
    world.object("Gateway", "edge"),
    loadBalancers.size,
    targetGroups.size,
    world.bindings(),
    world.cluster.all("ConfigMap"),
  ]).toEqual([undefined, 0, 0, [], []]);
});

test("a Gateway that changes from an ALB to an NLB keeps the ALB until DNS has followed", async () => {
  const world = await startGateways(
    gateway("alb"),
    route("a"),
    route("b", [{ backendRefs: [to("web")] }], { kind: "TCPRoute" }),
  );
  await world.restart({ flags: { "replacement-overlap": "15m" } });
  const types = () => [...world.aws.elb.loadBalancers.values()].map(({ type }) => type);
  await world.apply(gateway("nlb", ["TCP:80"]));
  await world.wait(15);
  await world.wait(800);
  expect(types()).toEqual(["application", "network"]);
  expect(world.object("Gateway", "edge").status.addresses[0].value).toBe(
    world.balancerOf("edge").dnsName.toLowerCase(),
  );
  await world.wait(100);
  await world.wait(5);
  expect([types(), finalizersOf(world)]).toEqual([["network"], ["gateway.k8s.aws/nlb"]]);
});

test("a Gateway that moves to another controller's class gives its load balancer up", async () => {
  const world = await startGateways(classOf("istio", "istio.io/gateway-controller"), gateway("alb"), route("a"));
  await world.apply(gateway("istio"));
  await world.wait(5);
  expect([world.answer(), finalizersOf(world)]).toEqual(["refused", []]);
  expect(world.object("Gateway", "edge").status.addresses ?? []).toEqual([]);
});

remedy(
  "DeletionHeld",
  "confirm that a Gateway gives up the load balancer that upstream kept after it moved",
  async () => {
    const world = await startGateways(classOf("istio", "istio.io/gateway-controller"), gateway("alb"), route("a"));
    world.applyManifest(gateway("istio"));
    for (const { metadata } of world.cluster.all("ConfigMap"))
      world.deleteObject("ConfigMap", metadata.name, metadata.namespace);
    expect([await world.restart(), await world.wait(600), world.answer()]).toEqual([[], [], "web"]);
    return {
      printed: world.printed,
      says: /belongs to istio.io\/gateway-controller.*ballast\/confirm-deletion=true/,
      follow: () => confirm(world),
      works: () => expect(world.answer()).toBe("refused"),
    };
  },
);

remedy("DeletionHeld", "confirm that a Gateway whose class does not exist gives its load balancer up", async () => {
  const world = await startGateways(gateway("alb"), route("a"));
  await world.apply(route("b", [rule("/b", { backendRefs: [to("api")] })]));
  expect([await world.apply(gateway("abl")), await world.restart(), world.answer("/b")]).toEqual([[], [], "api"]);
  expect([await world.remove("HTTPRoute", "b"), world.answer("/b")]).toEqual([["DeleteRule"], "web"]);
  return {
    printed: world.printed,
    says: /no GatewayClass "abl".*ballast\/confirm-deletion=true/,
    follow: () => confirm(world),
    works: () => expect(world.answer()).toBe("refused"),
  };
});

remedy("DeletionProtected", "lift the protection in a deleted Gateway's configuration", async () => {
  const protection = (value) =>
    balancerConfiguration({ loadBalancerAttributes: [{ key: "deletion_protection.enabled", value }] });
  const world = await startGateways(protection("true"), gateway("alb", ["HTTP:80"], withParameters()), route("a"));
  await world.remove("Gateway", "edge");
  expect(world.answer()).toBe("web");
  return {
    printed: world.printed,
    says: /put deletion_protection.enabled=(false) in loadBalancerAttributes of the Gateway's LoadBalancerConfiguration/,
    follow: ({ named: [value] }) => world.apply(protection(value)),
    works: () => expect(world.answer()).toBe("refused"),
  };
});

remedy("Paused", "remove upstream's dry-run annotation", async () => {
  const rehearsal = gateway("alb");
  rehearsal.metadata.annotations = { "gateway.k8s.aws/dry-run": "true" };
  const world = await startGateways(rehearsal, route("a"));
  expect([world.aws.writes(), finalizersOf(world), world.process().expectedBindings("shop").all]).toEqual([[], [], []]);
  return {
    printed: world.printed,
    says: /kubectl -n shop annotate gateway.* edge gateway.k8s.aws\/dry-run-/,
    follow: () => world.annotate("Gateway", "edge", {}),
    works: () => expect(world.answer()).toBe("web"),
  };
});

remedy("ReplacementHeld", "state the scheme in the Gateway's configuration", async () => {
  const world = await startGateways(
    balancerConfiguration({ scheme: "internet-facing" }),
    gateway("alb", ["HTTP:80"], withParameters()),
    route("a"),
  );
  const { arn } = world.balancerOf("edge");
  await world.apply(balancerConfiguration({}));
  return {
    printed: world.printed,
    says: /Set scheme in the Gateway's LoadBalancerConfiguration to (\S+) to keep it/,
    follow: ({ named: [scheme] }) => world.apply(balancerConfiguration({ scheme })),
    works: () => expect([...world.aws.elb.loadBalancers.keys()]).toEqual([arn]),
  };
});

test("deleting a configuration that restricts access opens nothing", async () => {
  const world = await startGateways(
    ...[balancerConfiguration({ sourceRanges: ["10.0.0.0/8"] }), gateway("alb", ["HTTP:80"], withParameters())],
    ...[onlyFrom("10.1.0.0/16"), route("a", [rule("/admin", { filters: [configuredBy("office")] })]), route("all")],
  );
  await world.remove("ListenerRuleConfiguration", "office");
  expect(world.answer("/admin", { sourceIp: "10.2.0.1" })).toBe("500");
  expect([await world.remove("LoadBalancerConfiguration", "edge"), await world.restart()]).toEqual([[], []]);
  expect(sourcesOf(world)).toEqual(["10.0.0.0/8"]);
  await world.apply(gateway("alb"));
  expect(sourcesOf(world)).toEqual(["0.0.0.0/0"]);
});

remedy("ChangeHeld", "restate the source ranges that a Gateway's former class had", async () => {
  const parametersRef = { ...withParameters("shared").infrastructure.parametersRef, namespace: "shop" };
  const shared = [
    balancerConfiguration({ sourceRanges: ["10.0.0.0/8"] }, "shared"),
    classOf("office", "gateway.k8s.aws/alb", { parametersRef }),
  ];
  const world = await startGateways(...shared, gateway("office"), route("a"));
  expect([await world.apply(gateway("ballast")), await world.restart(), sourcesOf(world)]).toEqual([
    [],
    [],
    ["10.0.0.0/8"],
  ]);
  return {
    printed: world.printed,
    says: /sourceRanges of GatewayClass office no longer applies.*Set sourceRanges in the Gateway's LoadBalancerConfiguration/,
    follow: () =>
      world.apply(
        balancerConfiguration({ sourceRanges: ["0.0.0.0/0"] }),
        gateway("ballast", ["HTTP:80"], withParameters()),
      ),
    works: () => expect(sourcesOf(world)).toEqual(["0.0.0.0/0"]),
  };
});

remedy("ChangeHeld", "renumber the matchIndexes that a route's edit has stranded", async () => {
  const paths = (...values) =>
    route("a", [
      rule("/", { matches: values.map((value) => ({ path: { value } })), filters: [configuredBy("office")] }),
    ]);
  const world = await startGateways(
    gateway("alb"),
    onlyFrom("10.1.0.0/16", { matchIndexes: [1] }),
    paths("/shop", "/admin"),
  );
  const answers = () => ["/shop", "/admin"].map((path) => world.answer(path, { sourceIp: "10.2.0.1" }));
  await world.apply(paths("/admin"));
  expect(answers()).toEqual(["web", "404"]);
  return {
    printed: world.printed,
    says: /Count the rule's matches from 0/,
    follow: () => world.apply(onlyFrom("10.1.0.0/16", { matchIndexes: [0] })),
    works: () => expect(answers()).toEqual(["404", "404"]),
  };
});

const restricted = (...values) =>
  rule("/", { matches: values.map((value) => ({ path: { value } })), filters: [configuredBy("office")] });

for (const [title, says, edits] of [
  [
    "correct",
    /Count the rule's matches from 0 and correct matchIndexes/,
    [onlyFrom("10.1.0.0/16", { matchIndexes: [0] })],
  ],
  [
    "remove",
    /remove matchIndexes and give the other matches a rule of their own/,
    [onlyFrom("10.1.0.0/16"), route("a", [restricted("/admin"), rule("/blog")])],
  ],
]) {
  remedy("ChangeHeld", `${title} the matchIndexes that a route's edit has moved to another match`, async () => {
    const office = onlyFrom("10.1.0.0/16", { matchIndexes: [1] });
    const world = await startGateways(gateway("alb"), office, route("a", [restricted("/shop", "/admin", "/blog")]));
    const answers = () => ["/shop", "/admin", "/blog"].map((path) => world.answer(path, { sourceIp: "10.2.0.1" }));
    await world.apply(route("a", [restricted("/admin", "/blog")]));
    await world.restart();
    expect(answers()[1]).toBe("404");
    return {
      printed: world.printed,
      says,
      follow: () => world.apply(...edits),
      works: () => expect(answers()).toEqual(["404", "404", "web"]),
    };
  });
}

const officeClass = (name?: string) =>
  classOf("office", "gateway.k8s.aws/alb", {
    parametersRef: name && { ...withParameters(name).infrastructure.parametersRef, namespace: "shop" },
  });

for (const other of [{}, { securityGroups: [] }, { securityGroupPrefixes: [] }]) {
  remedy("ChangeHeld", `restate the source ranges of a class that now names ${JSON.stringify(other)}`, async () => {
    const world = await startGateways(
      ...[balancerConfiguration({ sourceRanges: ["10.0.0.0/8"] }, "old"), balancerConfiguration(other, "new")],
      ...[officeClass("old"), gateway("office"), route("a")],
    );
    expect([await world.apply(officeClass("new")), await world.restart()]).toEqual([[], []]);
    return {
      printed: world.printed,
      says: /Set sourceRanges in the Gateway's LoadBalancerConfiguration or its class's/,
      follow: () => world.apply(balancerConfiguration({ ...other, sourceRanges: ["0.0.0.0/0"] }, "new")),
      works: () => expect(sourcesOf(world)).toEqual(["0.0.0.0/0"]),
    };
  });
}

remedy("ChangeHeld", "restate the TLS policy that a Gateway's former configuration had", async () => {
  const onHttps = (name, more) =>
    balancerConfiguration({ listenerConfigurations: [{ protocolPort: "HTTPS:443", ...more }] }, name);
  const edge = (name) => gateway("alb", ["HTTPS:443:a.example.com"], withParameters(name));
  const strict = { sslPolicy: "ELBSecurityPolicy-TLS13-1-2-2021-06" };
  const world = await startGateways(onHttps("old", strict), onHttps("new", {}), edge("old"), route("a"));
  expect(await world.apply(edge("new"))).toEqual([]);
  return {
    printed: world.printed,
    says: /Set sslPolicy for HTTPS:443 in the Gateway's LoadBalancerConfiguration/,
    follow: async () => expect(await world.apply(onHttps("new", strict))).toEqual([]),
    works: () => expect(world.problems()).toEqual([]),
  };
});

test.each([{ nodeSelector: { matchLabels: { pool: "edge" } } }, { enableMultiCluster: true }])(
  "a takeover that cannot list TargetGroupConfigurations keeps a binding's %j",
  async (defaultConfiguration) => {
    const spec = { targetReference: { name: "web" }, defaultConfiguration };
    const world = await startGateways(manifest("TargetGroupConfiguration", "web", spec), gateway("alb"), route("a"));
    const before = world.bindings().map((binding) => binding.spec);
    world.cluster.undefine(targetGroupConfigurations)();
    for (const { metadata } of world.cluster.all("ConfigMap")) world.cluster.remove("ConfigMap", metadata);
    await world.restart();
    expect([world.bindings().map((binding) => binding.spec), world.problems()]).toEqual([
      before,
      ["HTTPRoute/a FactUnreadable"],
    ]);
  },
);

remedy("DeletionHeld", "install a route's CRD again, and give up the routes that do not come back", async () => {
  const grpc = route("rpc", [{ backendRefs: [to("api")] }], { kind: "GRPCRoute" });
  const world = await startGateways(
    gateway("alb", ["HTTP:80", "HTTPS:443:rpc.example.com"]),
    ...["a", "b", "c"].map((name) => route(name, [rule(`/${name}`)])),
  );
  const answers = () => ["/a", "/b", "/c"].map((path) => world.answer(path));
  const finish = world.cluster.undefine(routeResources.HTTPRoute);
  expect(await world.settle()).toEqual([]);
  finish();
  expect(await world.restart()).toEqual([]);
  await world.apply(grpc);
  expect(world.answer("/x", { port: 443, host: "rpc.example.com" })).toBe("api");
  world.cluster.define(routeResources.HTTPRoute);
  await world.apply(route("a", [rule("/a")]), route("b", [rule("/b")]));
  await world.remove("HTTPRoute", "b");
  await world.restart();
  expect(answers()).toEqual(["web", "404", "web"]);
  return {
    printed: world.printed,
    says: /^HTTPRoute shop\/c went when.*kubectl -n shop annotate gateway.* edge --overwrite ballast\/confirm-deletion=true/,
    follow: () => confirm(world),
    works: () => expect(answers()).toEqual(["web", "404", "404"]),
  };
});

test("a CRD that is replaced while Ballast is down takes no rule with it, whatever its kind", async () => {
  const manifests = [
    grant("bank", "HTTPRoute", "Service"),
    route("a", [rule("/", { backendRefs: [to("ledger", { namespace: "bank" })] })]),
  ];
  const world = await startGateways(gateway("alb"), ...manifests);
  world.addService("ledger", "bank");
  await world.settle();
  for (const resource of [referenceGrants, routeResources.HTTPRoute]) {
    world.cluster.undefine(resource)();
    world.cluster.define(resource);
    expect([await world.restart(), world.answer(), world.problems()]).toEqual([
      [],
      "ledger",
      ["Gateway/edge DeletionHeld"],
    ]);
    expect([await world.apply(...manifests), world.problems()]).toEqual([[], []]);
  }
});

remedy("DeletionHeld", "upgrade a CRD that serves its routes only in an older version", async () => {
  const tcp = route("a", [{ backendRefs: [to("web")] }], { kind: "TCPRoute" });
  const world = await startGateways(gateway("nlb", ["TCP:80"]), tcp);
  world.cluster.undefine(routeResources.TCPRoute)();
  for (const { metadata } of world.cluster.all("ConfigMap")) world.cluster.remove("ConfigMap", metadata);
  expect([await world.restart(), await world.restart(), world.answer()]).toEqual([[], [], "web"]);
  return {
    printed: world.printed,
    says: /Install or upgrade the CRD tcproutes.gateway.networking.k8s.io/,
    async follow() {
      world.applyManifest(tcp);
      world.cluster.define(routeResources.TCPRoute);
      expect(await world.settle()).toEqual([]);
    },
    works: () => expect(world.answer()).toBe("web"),
  };
});

remedy("OrphanedResources", "install the Gateway API again, whose deletion has left the load balancer", async () => {
  const manifests = [classOf("alb", "gateway.k8s.aws/alb"), gateway("alb"), route("a")];
  const world = await startGateways(...manifests);
  const deletingOrphans = { flags: { "delete-orphans": "true" } };
  await world.restart(deletingOrphans);
  const finishes = gatewayApiKinds.map((kind) => world.cluster.undefine(kind));
  expect([await world.settle(), world.cluster.all(gateways.kind)]).toEqual([[], []]);
  for (const finish of finishes) finish();
  expect([await world.settle(), await world.restart(deletingOrphans), world.answer()]).toEqual([[], [], "web"]);
  return {
    printed: world.printed,
    says: /Install the CRD and create the object again to adopt it/,
    async follow() {
      for (const kind of gatewayApiKinds) world.cluster.define(kind);
      expect(await world.settle()).toEqual([]);
      for (const one of manifests)
        expect(await world.apply({ ...one, metadata: { ...one.metadata, uid: "another" } })).toEqual([]);
      expect(world.problems()).toEqual([]);
      await world.remove("Gateway", "edge");
    },
    works: () => expect(world.answer()).toBe("refused"),
  };
});

remedy("WatchRefused", "allow a Gateway's kinds, without which Ingresses are served as before", async () => {
  const world = await startGateways(gateway("alb"), route("a"));
  world.cluster.setState("ReferenceGrant", "forbidden");
  world.put(ingress("site"));
  await world.apply(route("a", [rule("/", { backendRefs: [to("api")] })]));
  expect([world.aws.elb.loadBalancers.size, world.answer(), world.problems()]).toEqual([
    2,
    "web",
    ["Gateway/edge WatchRefused"],
  ]);
  return {
    printed: world.printed,
    says: /ReferenceGrant is forbidden/,
    follow() {
      world.cluster.setState("ReferenceGrant", "live");
      return world.settle();
    },
    works: () => expect(world.answer()).toBe("api"),
  };
});

test("with its feature gate off, a Gateway's load balancer is neither changed nor an orphan", async () => {
  const world = await startGateways(gateway("alb"), route("a"));
  await world.restart({ gates: { ALBGatewayAPI: "false" }, flags: { "delete-orphans": "true" } });
  expect([await world.remove("HTTPRoute", "a"), world.answer(), world.problems()]).toEqual([[], "web", []]);
});

test("a watch that breaks while a deleted Gateway is being read does not make it pass for one whose CRD has gone", async () => {
  const world = await startGateways(gateway("alb"), route("a"));
  const before = () => world.cluster.setState("Gateway", "interrupted");
  world.aws.faults.inject({ operation: "DescribeListeners", times: 1, effect: { before } });
  world.deleteObject("Gateway", "edge");
  await world.restart();
  world.cluster.setState("Gateway", "live");
  await world.wait(5);
  expect([world.object("Gateway", "edge"), world.answer()]).toEqual([undefined, "refused"]);
});
