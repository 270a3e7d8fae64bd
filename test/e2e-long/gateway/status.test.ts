// With BALLAST_GATEWAY_CRDS set to a folder of the Gateway API's own CRDs, these run against those.
import { expect, test } from "vitest";
import { installCrds } from "../../../sandbox/manifests.ts";
import { gatewayClasses, gateways, listenerSets, routeResources } from "../../../src/api/gateway.ts";
import { loadBalancerConfigurations } from "../../../src/api/gateway-configuration.ts";
import { namespaces } from "../../../src/api/resources.ts";
import { gateway, listener, manifest, route, rule } from "../../support/gateways.ts";
import { eventually, type Space, useWorld } from "../../support/world.ts";
import { accepted, condition, foreignCondition, parameters, summary } from "../../unit/gateway-status/cluster.ts";

const realCrds = process.env.BALLAST_GATEWAY_CRDS;
const world = useWorld({
  gatewayApi: !realCrds,
  prepare: ({ kube }) => realCrds && installCrds(kube, [realCrds]),
  controller: { flags: ["--controllers=load-balancers", "--min-target-group-drain-time=0s"] },
});
const routes = routeResources.HTTPRoute;
const programmed = { Accepted: "True", Programmed: "True" };

const put = (ns: Space, ...manifests) =>
  ns.apply(...manifests.map(({ metadata: { name }, ...rest }) => ({ ...rest, metadata: { name } })));
const site = (name: string, ...parents: string[]) =>
  route(name, [rule(`/${name}`)], { parentRefs: parents.map((parent) => ({ name: parent })) });
const classOf = (name: string, controllerName = "ballast/gateway", spec = {}) =>
  put(world.root, manifest("GatewayClass", name, { controllerName, ...spec }));
const entriesOf = async (ns: Space, name: string) => (await ns.get(routes, name)).status?.parents ?? [];
const shows = (ns: Space, resource, name: string, conditions: object) =>
  eventually(async () => {
    const { metadata, status } = await ns.get(resource, name);
    expect(summary(status?.conditions)).toEqual(conditions);
    for (const one of status.conditions) expect(one.observedGeneration).toBe(metadata.generation);
  });
const hasParents = (ns: Space, name: string, ...conditions: object[]) =>
  eventually(async () => expect((await entriesOf(ns, name)).map((one) => summary(one.conditions))).toEqual(conditions));

async function served() {
  const ns = await world.namespace();
  await Promise.all([ns.app("web"), classOf("ballast")]);
  await put(
    ns,
    gateway("ballast", ["HTTP:80"], { allowedListeners: { namespaces: { from: "Same" } } }),
    manifest("ListenerSet", "more", { parentRef: { name: "edge" }, listeners: [listener("HTTP:81")] }),
    site("a", "edge"),
    site("b", "edge"),
  );
  await shows(ns, gateways, "edge", programmed);
  await shows(ns, listenerSets, "more", programmed);
  for (const name of ["a", "b"]) await hasParents(ns, name, accepted);
  return ns;
}

/** Of Gateway API objects, as the API server counts them. That includes a patch which changes nothing. */
async function patchCount() {
  const text = await world.cluster.kubectl(["get", "--raw", "/metrics"]);
  const lines = text.split("\n").filter((line) => /^apiserver_request_total.*group="gateway.*verb="PATCH"/.test(line));
  return lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

test("after a restart, the edit of one route is all that is written", async () => {
  const ns = await served();
  await shows(world.root, gatewayClasses, "ballast", { Accepted: "True" });
  await eventually(async () =>
    expect((await world.root.get(gatewayClasses, "ballast")).metadata.finalizers).toHaveLength(1),
  );
  await world.controller.stop();
  await put(ns, route("a", [rule("/other")], { parentRefs: [{ name: "edge" }] }));
  const before = await patchCount();
  expect(before).toBeGreaterThan(0);
  await world.controller.start();
  await eventually(async () => expect(condition((await entriesOf(ns, "a"))[0], "Accepted").observedGeneration).toBe(2));
  await world.controller.stop();
  await eventually(async () => expect((await patchCount()) - before).toBe(1));
  await world.controller.start();
});

test("two Gateways and another controller share a route's status, and an entry that is wiped comes back", async () => {
  const ns = await served();
  const mesh = { parentRef: { name: "mesh" }, controllerName: "example.com/mesh", conditions: [foreignCondition] };
  await put(ns, manifest("Gateway", "inner", gateway("ballast").spec), site("a", "edge", "inner", "mesh"));
  await world.kube.patch(
    routes,
    { namespace: ns.name, name: "a" },
    { status: { parents: [mesh] } },
    { subresource: "status" },
  );
  await hasParents(ns, "a", summary(mesh.conditions), accepted, accepted);

  await world.controller.stop();
  await ns.patch(gateways, "inner", { metadata: { finalizers: null } });
  await ns.delete(gateways, "inner");
  await world.controller.start();
  await eventually(async () =>
    expect((await entriesOf(ns, "a")).map(({ parentRef }) => parentRef.name)).toEqual(["mesh", "edge"]),
  );
});

test("a Gateway's problem is in its conditions and its health annotation, until it is corrected", async () => {
  const ns = await served();
  const healthOf = async () => (await ns.get(gateways, "edge")).metadata.annotations?.["ballast/health"];
  await ns.patch(gateways, "edge", { spec: { infrastructure: parameters("edge") } });
  await shows(ns, gateways, "edge", { Accepted: "False InvalidParameters", Programmed: "True" });
  await ns.event(gateways, "edge", /^Warning FailedBuildModel/);
  await eventually(async () => expect(await healthOf()).toBe("Failed"));
  await hasParents(ns, "a", accepted);

  await ns.apply({
    ...manifest("LoadBalancerConfiguration", `${ns.name}/edge`, {}, { uid: undefined }),
    apiVersion: "gateway.k8s.aws/v1",
  });
  await shows(ns, gateways, "edge", programmed);
  await eventually(async () => expect(await healthOf()).toBeUndefined());
});

test("a Gateway that is given to another controller keeps nothing of Ballast's", async () => {
  const ns = await served();
  await classOf("mesh", "example.com/mesh");
  await ns.patch(gateways, "edge", { spec: { gatewayClassName: "mesh" } });
  await hasParents(ns, "a");
  await shows(ns, listenerSets, "more", { Accepted: "Unknown Pending", Programmed: "Unknown Pending" });
  await eventually(async () => {
    const { metadata, status = {} } = await ns.get(gateways, "edge");
    expect([metadata.finalizers, status.addresses, status.listeners]).toEqual([undefined, undefined, undefined]);
    expect(status.conditions?.filter((one) => one.status === "True") ?? []).toEqual([]);
  });
});

test("a class's configuration outlasts its deletion, but not its namespace's", async () => {
  const ns = await world.namespace();
  await ns.apply({
    apiVersion: "gateway.k8s.aws/v1",
    kind: "LoadBalancerConfiguration",
    metadata: { name: "common" },
    spec: {},
  });
  await classOf("public", "gateway.k8s.aws/alb", parameters("common", ns.name));
  await shows(world.root, gatewayClasses, "public", { Accepted: "True" });
  await eventually(async () =>
    expect((await ns.get(loadBalancerConfigurations, "common")).metadata.finalizers).toHaveLength(1),
  );
  await ns.delete(loadBalancerConfigurations, "common");
  await ns.event(loadBalancerConfigurations, "common", /^Warning StillInUse: .*GatewayClass public/);

  await world.root.delete(namespaces, ns.name);
  await ns.gone(loadBalancerConfigurations, "common");
  await shows(world.root, gatewayClasses, "public", { Accepted: "False NotFound" });
  await world.root.delete(gatewayClasses, "public");
  await world.root.gone(gatewayClasses, "public");
});
