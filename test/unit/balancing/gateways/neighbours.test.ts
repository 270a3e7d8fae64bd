// What others add to a Gateway, or to its backends, does not stop it.
import { expect, test } from "vitest";
import { issue, tlsData, tlsSecret } from "../../../support/certificates.ts";
import { gateway, listener, manifest, route, rule, to } from "../../../support/gateways.ts";
import { remedy } from "../../../support/remedies/index.ts";
import { startGateways } from "./world.ts";

const allowing = { allowedListeners: { namespaces: { from: "All" } } };
const listenerSet = (name: string, listeners: object[]) =>
  manifest("ListenerSet", name, { parentRef: { name: "edge" }, listeners });
const onPorts = (...ports: number[]) => ports.map((port) => listener(`HTTP:${port}`, { name: `http-${port}` }));
const toApi = route("site", [rule("/", { backendRefs: [to("api")] })]);

test.each(["imported", "found in ACM"])("a certificate too many, %s, fails its ListenerSet alone", async (how) => {
  const world = await startGateways();
  const data = tlsData(await issue(["tenant.example.org"]));
  const tenant = (name: string) => {
    const host = `${name}.example.org`;
    if (how === "imported") world.cluster.put(tlsSecret("shop", name, data));
    else world.aws.acm.addCertificate({ domains: [host] });
    return listener(`HTTPS:443:${host}`, {
      name,
      tls: how === "imported" ? { certificateRefs: [{ name }] } : undefined,
    });
  };
  const [late, ...fitting] = Array.from({ length: 27 }, (_, index) => tenant(`t${index}`));
  await world.apply(
    ...[gateway("ballast", ["HTTP:80"], allowing), route("site")],
    ...[listenerSet("older", onPorts(81)), listenerSet("newer", fitting)],
  );
  const served = () => {
    const found = [...world.aws.elb.listeners.values()].find(({ port }) => port === 443);
    return new Set([found.defaultCertificate, ...found.certificates]);
  };
  const before = served();
  expect([before.size, world.problems()]).toEqual([26, []]);
  await world.apply(listenerSet("older", [...onPorts(81), late]), toApi);
  expect([world.answer(), world.problems(), served()]).toEqual(["api", ["ListenerSet/older QuotaExceeded"], before]);
});

test("a BackendTLSPolicy warns the routes to its port, and no Gateway waits for that kind", async () => {
  const world = await startGateways(gateway("ballast"), route("site"));
  const policy = (more = {}) =>
    manifest("BackendTLSPolicy", "tls", { targetRefs: [{ group: "", kind: "Service", name: "web", ...more }] });
  expect([await world.apply(policy()), world.problems()]).toEqual([[], ["HTTPRoute/site IneffectiveField"]]);
  expect([await world.apply(policy({ sectionName: "metrics" })), world.problems()]).toEqual([[], []]);
  world.cluster.setState("BackendTLSPolicy", "forbidden");
  await world.apply(toApi);
  expect([world.answer(), world.problems()]).toEqual(["api", []]);
});

const tcp = (name: string, backend: object, parentRef: object = { name: "edge" }) =>
  route(name, [{ backendRefs: [backend] }], { kind: "TCPRoute", parentRefs: [parentRef] });
const ofTenant = tcp("older", to("api"), { kind: "ListenerSet", name: "tenant" });

remedy("UnreachableRule", "move a ListenerSet's route off the port of an NLB's own listener", async () => {
  const world = await startGateways(ofTenant, gateway("nlb", ["TCP:80"], allowing), tcp("own", to("web")));
  await world.apply(listenerSet("tenant", [listener("TCP:80")]));
  expect([world.answer(), world.problems()]).toEqual(["web", ["TCPRoute/older UnreachableRule"]]);
  return {
    printed: world.printed,
    says: /to TCPRoute shop\/own, whose listener comes first.*Attach this route to a listener on another port/,
    follow: () => world.apply(listenerSet("tenant", [listener("TCP:81")])),
    works: () => expect([world.answer(), world.answer("/", { port: 81 })]).toEqual(["web", "api"]),
  };
});

test("a ListenerSet's hostname does not give it an NLB's port, unless upstream's class serves it there", async () => {
  const tenant = listenerSet("tenant", [listener("TLS:80:a.example.com", { tls: { mode: "Passthrough" } })]);
  const asTls = (one) => ({ ...one, kind: "TLSRoute" });
  const edge = (type: string) => gateway(type, [listener("TLS:80", { tls: { mode: "Passthrough" } })], allowing);
  const world = await startGateways(asTls(ofTenant), edge("nlb"), tenant);
  await world.apply(asTls(tcp("own", to("web"))));
  for (const { metadata } of world.cluster.all("ConfigMap")) world.cluster.remove("ConfigMap", metadata);
  expect([await world.restart(), world.answer()]).toEqual([[], "api"]);
  await world.apply(edge("ballast"));
  expect(world.answer()).toBe("web");
});

test.each(["ReferenceGrant", "Gateway"])("a kept route stops forwarding to a Gateway whose %s goes", async (kind) => {
  const [group, backend] = ["gateway.networking.k8s.io", { kind: "Gateway", namespace: "my-bank" }];
  const world = await startGateways(
    manifest("Gateway", "my-bank/in-ner", gateway("ballast").spec),
    manifest("ReferenceGrant", "my-bank/in-ner", {
      from: [{ group, kind: "TCPRoute", namespace: "shop" }],
      to: [{ group, kind: "Gateway" }],
    }),
    ...[gateway("nlb", ["TCP:80"]), tcp("a", to("in-ner", { ...backend, group }))],
  );
  await world.wait(5);
  await world.annotate("TCPRoute", "a", { "ballast/paused": "true" });
  expect(world.answer()).toBe("alb");
  await world.remove(kind, "in-ner", "my-bank");
  expect(world.answer()).toBe("refused");
});
