import { expect, test } from "vitest";
import { configuredBy, gateway, route, rule, to } from "../../support/gateways.ts";
import { service } from "../../support/sources.ts";
import { type Cluster, condition, configuration, gatewayClass, parameters, startCluster, summary } from "./cluster.ts";

const acceptance = (cluster: Cluster, name: string) => summary(cluster.get("GatewayClass", name).status?.conditions);
const terminating = (name: string) => ({
  kind: "Namespace",
  metadata: { name, deletionTimestamp: "2030-01-01T00:00:00Z", finalizers: ["example.com/wait"] },
});

async function remove(cluster: Cluster, kind: string, name: string, namespace?: string) {
  cluster.deleteObject(kind, name, namespace);
  await cluster.settle();
}

test("only Ballast's classes are written, and only its own name lists features", async () => {
  const cluster = await startCluster({ gates: { NLBGatewayAPI: "false" } });
  await cluster.apply(gatewayClass("mesh", "example.com/mesh"));
  for (const name of ["mesh", "nlb"]) {
    const { status, metadata } = cluster.get("GatewayClass", name);
    expect([status, metadata.finalizers]).toEqual([undefined, undefined]);
  }
  expect(Object.keys(cluster.get("GatewayClass", "alb").status)).toEqual(["conditions"]);
  const names = cluster.get("GatewayClass", "ballast").status.supportedFeatures.map(({ name }) => name);
  expect(names).toContain("HTTPRoute");
  expect(names).toEqual(names.toSorted());
});

test.each([
  ["gateway.k8s.aws/alb", parameters("common"), "False InvalidParametersRef"],
  ["gateway.k8s.aws/alb", parameters("other", "shop"), "False NotFound"],
  [
    "gateway.k8s.aws/alb",
    { parametersRef: { group: "", kind: "ConfigMap", namespace: "shop", name: "common" } },
    "True",
  ],
  ["ballast/gateway", parameters("other", "shop"), "False InvalidParameters"],
  [
    "ballast/gateway",
    { parametersRef: { group: "", kind: "ConfigMap", namespace: "shop", name: "common" } },
    "False InvalidParameters",
  ],
])("a class of %s with %j is %s", async (controllerName, spec, Accepted) => {
  const cluster = await startCluster();
  await cluster.apply(configuration("LoadBalancer", "common"), gatewayClass("public", controllerName, spec));
  expect(acceptance(cluster, "public")).toEqual({ Accepted });
  await cluster.apply(gatewayClass("public", controllerName, parameters("common", "shop")));
  const { status } = cluster.get("GatewayClass", "public");
  expect(condition(status, "Accepted")).toMatchObject({ status: "True", message: "", observedGeneration: 2 });
});

test("a shard does not judge a class whose parameters it cannot see", async () => {
  const cluster = await startCluster({ flags: { "watch-namespace": "shop" } });
  await cluster.apply(gatewayClass("public", "gateway.k8s.aws/alb", parameters("common", "infra")));
  expect(acceptance(cluster, "public")).toEqual({});
});

test("a class and its configurations stay, one behind the other, until the last Gateway has gone", async () => {
  const cluster = await startCluster();
  await cluster.apply(
    configuration("TargetGroup", "defaults"),
    configuration("LoadBalancer", "common", { defaultTargetGroupConfiguration: { name: "defaults" } }),
    configuration("LoadBalancer", "edge"),
    configuration("LoadBalancer", "unused"),
    gatewayClass("public", "gateway.k8s.aws/alb", parameters("common", "shop")),
    gateway("public", ["HTTP:80"], { infrastructure: parameters("edge") }),
  );
  const all = [
    ["TargetGroupConfiguration", "defaults"],
    ["LoadBalancerConfiguration", "common"],
    ["LoadBalancerConfiguration", "edge"],
    ["LoadBalancerConfiguration", "unused"],
    ["GatewayClass", "public"],
  ];
  const left = () => all.flatMap(([kind, name]) => (cluster.get(kind, name) ? name : []));
  for (const [kind, name] of all) await remove(cluster, kind, name);
  expect(left()).toEqual(["defaults", "common", "edge", "public"]);
  expect(cluster.aws.elb.loadBalancers.size).toBe(1);
  await remove(cluster, "Gateway", "edge");
  expect(left()).toEqual([]);
});

test("the configurations of a Service and of a rule stay while a route uses them", async () => {
  const cluster = await startCluster();
  await cluster.apply(
    configuration("TargetGroup", "web", { targetReference: { name: "web" } }),
    configuration("ListenerRule", "tags", { tags: { team: "shop" } }),
    gateway("alb"),
    route("site", [rule("/", { filters: [configuredBy("tags")] })]),
    route("unserved", [rule()], { parentRefs: [{ name: "mesh" }] }),
  );
  const left = () => [cluster.get("TargetGroupConfiguration", "web"), cluster.get("ListenerRuleConfiguration", "tags")];
  await remove(cluster, "TargetGroupConfiguration", "web");
  await remove(cluster, "ListenerRuleConfiguration", "tags");
  expect(left().map(({ metadata }) => metadata.finalizers)).toEqual([
    ["gateway.k8s.aws/targetgroupconfigurations"],
    ["gateway.k8s.aws/listenerruleconfigurations"],
  ]);
  await cluster.apply(route("site", [rule("/", { backendRefs: [to("api")] })]));
  expect(left()).toEqual([undefined, undefined]);
});

test("a route without a grant keeps nothing in another namespace", async () => {
  const cluster = await startCluster();
  cluster.put({ ...service("web"), namespace: "data" });
  await cluster.apply(
    configuration("TargetGroup", "data/web", { targetReference: { name: "web" } }),
    gateway("alb"),
    route("site", [rule("/", { backendRefs: [to("web", { namespace: "data" })] })]),
  );
  await remove(cluster, "TargetGroupConfiguration", "web", "data");
  expect(cluster.get("TargetGroupConfiguration", "data/web")).toBeUndefined();
});

test("a class does not hold up the deletion of the namespace that has its parameters", async () => {
  const cluster = await startCluster();
  await cluster.apply(
    configuration("LoadBalancer", "infra/common"),
    gatewayClass("public", "gateway.k8s.aws/alb", parameters("common", "infra")),
    gateway("public"),
  );
  await remove(cluster, "LoadBalancerConfiguration", "common", "infra");
  expect(cluster.get("LoadBalancerConfiguration", "infra/common")).toBeDefined();
  await cluster.apply(terminating("infra"));
  expect(cluster.get("LoadBalancerConfiguration", "infra/common")).toBeUndefined();
  expect(acceptance(cluster, "public")).toEqual({ Accepted: "False NotFound" });
  expect(cluster.aws.elb.loadBalancers.size).toBe(1);
});

test("a finalizer that upstream left is released, and nobody else's", async () => {
  const cluster = await startCluster();
  const finalizers = ["example.com/backup", "gateway.k8s.aws/loadbalancerconfigurations"];
  const metadata = { name: "old", finalizers, deletionTimestamp: "2030-01-01T00:00:00Z" };
  await cluster.apply({ ...configuration("LoadBalancer", "old"), metadata });
  expect(cluster.get("LoadBalancerConfiguration", "old").metadata.finalizers).toEqual(["example.com/backup"]);
});

test("a ListenerRuleConfiguration is accepted once its Secret exists", async () => {
  const cluster = await startCluster();
  const url = "https://login.example.com";
  const authenticateOIDCConfig = {
    ...{ issuer: url, authorizationEndpoint: url, tokenEndpoint: url, userInfoEndpoint: url },
    secret: { name: "later" },
  };
  const actions = [{ type: "authenticate-oidc", authenticateOIDCConfig }];
  await cluster.apply(configuration("ListenerRule", "login", { actions }));
  const statusOf = () => cluster.get("ListenerRuleConfiguration", "login").status;
  expect(statusOf()).toEqual({ accepted: false, message: expect.stringMatching(/later/), observedGeneration: 1 });
  await cluster.apply({ ...cluster.get("Secret", "login"), metadata: { name: "later" } });
  expect(statusOf()).toEqual({ accepted: true, message: "Accepted", observedGeneration: 1 });
});

test("configurations are released a minute after the Gateway API has been uninstalled", async () => {
  const cluster = await startCluster();
  await cluster.apply(configuration("LoadBalancer", "common"));
  const finalizers = () => cluster.get("LoadBalancerConfiguration", "common").metadata.finalizers;
  cluster.caches().gateways.setState("not-served");
  await cluster.clock.advance(50_000);
  expect(finalizers()).toHaveLength(1);
  await cluster.clock.advance(20_000);
  expect(finalizers()).toEqual([]);
  expect(cluster.get("GatewayClass", "ballast").metadata.finalizers).toEqual([]);
});
