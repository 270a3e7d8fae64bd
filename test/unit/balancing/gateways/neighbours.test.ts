// What others add to a Gateway, or to its backends, does not stop it.
import { expect, test } from "vitest";
import { issue, tlsData, tlsSecret } from "../../../support/certificates.ts";
import { gateway, listener, manifest, route, rule, to } from "../../../support/gateways.ts";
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
