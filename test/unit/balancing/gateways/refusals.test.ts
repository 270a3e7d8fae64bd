// What AWS refuses of one listener holds up nothing else of its Gateway.
import { expect, test } from "vitest";
import { issue, tlsData, tlsSecret } from "../../../support/certificates.ts";
import { gateway, listener, manifest, route, rule, to } from "../../../support/gateways.ts";
import { remedy } from "../../../support/remedies/index.ts";
import { parentsOf, summary } from "../../gateway-status/cluster.ts";
import { balancerConfiguration, named, startGateways, withParameters } from "./world.ts";

const allowing = { allowedListeners: { namespaces: { from: "All" } } };
const listenerSet = (name: string, ...listeners: object[]) =>
  manifest("ListenerSet", name, { parentRef: { name: "edge" }, listeners });
const inSet = (name: string) => ({ parentRefs: [{ kind: "ListenerSet", name }] });
const toApi = (path = "/") => rule(path, { backendRefs: [to("api")] });
const listenerOf = (world, kind: string, name: string, index = 0) =>
  summary(world.object(kind, name).status.listeners[index].conditions);
const onPort = (world, port: number) => [...world.aws.elb.listeners.values()].find((one) => one.port === port);
const secure = { port: 443, host: "a.example.com" };
const withHttps = (more: object) =>
  balancerConfiguration({ listenerConfigurations: [{ protocolPort: "HTTPS:443", ...more }] });
const edge = gateway("alb", ["HTTP:80", "HTTPS:443:a.example.com"], withParameters());
const missing = "arn:aws:acm:eu-west-1:123456789012:certificate/00000000-0000-0000-0000-000000000000";

test("a port that AWS refuses fails its ListenerSet alone, and opens once AWS takes it", async () => {
  const world = await startGateways(gateway("ballast", ["HTTP:80"], allowing), route("site"));
  world.aws.faults.inject({
    operation: "CreateListener",
    match: ({ Port }) => Port === 81,
    effect: { error: "ValidationError" },
  });
  const both = { parentRefs: [{ name: "edge" }, ...inSet("bad").parentRefs] };
  await world.apply(
    ...[listenerSet("bad", listener("HTTP:81")), listenerSet("good", listener("HTTP:82"))],
    ...[route("site", [toApi()]), route("both", [rule("/both")], both)],
  );
  expect([world.answer(), world.answer("/both"), world.answer("/", { port: 82 })]).toEqual(["api", "web", "404"]);
  expect(world.problems()).toEqual(["ListenerSet/bad FailedDeployModel"]);
  expect(listenerOf(world, "ListenerSet", "bad").Accepted).toBe("False PortUnavailable");
  expect(summary(world.object("Gateway", "edge").status.conditions)).toEqual({ Accepted: "True", Programmed: "True" });
  expect(parentsOf({ get: world.object }, "both").map(({ Accepted }) => Accepted)).toEqual([
    "True",
    "False NoMatchingParent",
  ]);
  expect([...(await world.wait(60)), ...(await world.restart())]).toEqual([]);
  world.aws.faults.clear();
  await world.wait(60);
  expect([world.answer("/both", { port: 81 }), world.problems()]).toEqual(["web", []]);
});

test.each([443, 8443])("a ListenerSet's certificate that AWS refuses on port %i is left out", async (port) => {
  const world = await startGateways(
    gateway("ballast", ["HTTP:80", "HTTPS:443:a.example.com"], allowing),
    route("site"),
  );
  const own = onPort(world, 443).defaultCertificate;
  for (const name of ["bad", "good"]) world.cluster.put(tlsSecret("shop", name, tlsData(await issue([`${name}.org`]))));
  const tenant = (name: string) =>
    listenerSet(name, listener(`HTTPS:${port}:${name}.org`, { tls: { certificateRefs: [{ name }] } }));
  let refused: string;
  world.aws.faults.inject({
    operation: /^(CreateListener|AddListenerCertificates)$/,
    match({ Certificates: [{ CertificateArn }] }) {
      if (CertificateArn !== own) refused ??= CertificateArn;
      return CertificateArn === refused;
    },
    effect: { error: "UnsupportedCertificate" },
  });
  await world.apply(tenant("bad"), route("site", [toApi()]));
  expect(world.answer()).toBe("api");
  await world.apply(tenant("good"));
  expect(world.problems()).toEqual(["ListenerSet/bad FailedDeployModel"]);
  expect(listenerOf(world, "ListenerSet", "bad").ResolvedRefs).toBe("False InvalidCertificateRef");
  expect(listenerOf(world, "ListenerSet", "good").Programmed).toBe("True");
  expect([...(await world.wait(600)), ...(await world.restart())]).toEqual([]);
});

remedy("FailedDeployModel", "correct a port's certificate, while its old one serves", async () => {
  const world = await startGateways(withHttps({}), edge, route("site"));
  const before = onPort(world, 443).defaultCertificate;
  await world.apply(withHttps({ defaultCertificate: missing }), route("site", [toApi()]));
  expect([world.answer(), world.answer("/", secure), onPort(world, 443).defaultCertificate]).toEqual([
    "api",
    "api",
    before,
  ]);
  expect(listenerOf(world, "Gateway", "edge", 1).ResolvedRefs).toBe("False InvalidCertificateRef");
  return {
    printed: world.printed,
    says: /Correct the reference/,
    follow: () => world.apply(withHttps({ defaultCertificate: before })),
    works: () => expect(listenerOf(world, "Gateway", "edge", 1).ResolvedRefs).toBe("True"),
  };
});

test("a TLS policy that AWS refuses leaves its port's settings as they are", async () => {
  const world = await startGateways(withHttps({}), edge, route("site"));
  await world.apply(withHttps({ sslPolicy: "ELBSecurityPolicy-Typo" }), route("site", [toApi()]));
  expect([world.answer(), world.answer("/", secure)]).toEqual(["api", "api"]);
  expect([0, 1].map((index) => listenerOf(world, "Gateway", "edge", index).Programmed)).toEqual([
    "True",
    "False Invalid",
  ]);
});

test("a port whose mutual TLS AWS refuses gains no route and no client, and still loses a route", async () => {
  const configuration = (more: object, range: string) =>
    balancerConfiguration({ ...withHttps(more).spec, sourceRanges: [range] });
  const world = await startGateways(configuration({}, "10.0.0.0/8"), edge, route("old", [rule("/old")]));
  const trustStore = "arn:aws:elasticloadbalancing:eu-west-1:123456789012:truststore/gone/0000000000000000";
  world.deleteObject("HTTPRoute", "old");
  await world.apply(
    configuration({ mutualAuthentication: { mode: "verify", trustStore } }, "0.0.0.0/0"),
    route("new", [rule("/new")]),
  );
  expect([world.answer("/new"), world.answer("/new", secure), world.answer("/old", secure)]).toEqual([
    "web",
    "404",
    "404",
  ]);
  const { live } = (await world.process().plan({ source: "alb-gateway", name: "shop/edge" })).snapshot;
  expect(live.securityGroups[0].inbound.map(({ fromPort, source }) => `${fromPort} ${source}`).sort()).toEqual([
    "443 10.0.0.0/8",
    "80 0.0.0.0/0",
  ]);
});

remedy("FailedDeployModel", "make room in the security group for the newest ListenerSet's port", async () => {
  const ranges = (length: number) =>
    balancerConfiguration({ sourceRanges: Array.from({ length }, (_, index) => `10.0.${index}.0/24`) });
  const world = await startGateways(ranges(25), gateway("ballast", ["HTTP:80"], { ...allowing, ...withParameters() }));
  await world.apply(
    ...[listenerSet("older", listener("HTTP:82")), listenerSet("newer", listener("HTTP:81"))],
    route("site", [toApi()]),
  );
  expect([world.answer(), world.problems()]).toEqual(["api", ["ListenerSet/newer FailedDeployModel"]]);
  const accepted = () => ["older", "newer"].map((name) => listenerOf(world, "ListenerSet", name).Accepted);
  expect(accepted()).toEqual(["True", "False PortUnavailable"]);
  expect([...(await world.wait(60)), ...(await world.restart())]).toEqual([]);
  return {
    printed: world.printed,
    says: /Use less of it/,
    follow: () => world.apply(ranges(20)),
    works: () => expect(accepted()).toEqual(["True", "True"]),
  };
});

test("a route that moves to a port that AWS keeps closed stays with its old Gateway", async () => {
  const next = (...listeners: object[]) => named("next", gateway("ballast", ["HTTP:80", ...listeners]));
  const world = await startGateways(gateway("ballast"), next(), route("site"));
  const effect = { error: "RulesPerSecurityGroupLimitExceeded" };
  world.aws.faults.inject({ operation: "AuthorizeSecurityGroupIngress", effect });
  await world.apply(
    next(listener("HTTP:81", { name: "closed" })),
    route("site", [rule()], { parentRefs: [{ name: "next", port: 81 }] }),
  );
  for (let count = 0; count < 2; count++) await world.wait(60);
  expect(world.answer()).toBe("web");
});

const paths = (count: number) => Array.from({ length: count }, (_, index) => rule(`/${index}`));
const hosts = (...names: string[]) => names.map((name) => listener(`HTTP:80:${name}.example.com`, { name }));

test("of the rules that isolate listeners, one too many fails what has brought it", async () => {
  const world = await startGateways(gateway("ballast", ["HTTP:80"], allowing), route("site", paths(99)));
  await world.apply(listenerSet("older", ...hosts("a")), listenerSet("newer", ...hosts("b")));
  await world.apply(route("site", [toApi("/0"), ...paths(99).slice(1)]));
  expect([world.answer("/0"), world.answer("/0", { host: "a.example.com" })]).toEqual(["api", "404"]);
  expect(world.problems()).toEqual(["ListenerSet/newer QuotaExceeded"]);

  await world.remove("ListenerSet", "newer");
  await world.apply(route("tenant", [toApi()], inSet("older")));
  await world.apply(route("tenant", [toApi("/only")], inSet("older")));
  expect([world.answer("/0", { host: "a.example.com" }), world.problems()]).toEqual([
    "api",
    ["HTTPRoute/tenant QuotaExceeded"],
  ]);

  await world.apply(
    route("tenant", [toApi()], inSet("older")),
    gateway("ballast", ["HTTP:80", listener("HTTP:81", { name: "any" })], allowing),
    route("site", paths(99), { parentRefs: [{ name: "edge", port: 80 }] }),
    listenerSet("idle", listener("HTTP:81:c.example.com")),
  );
  await world.apply(route("late", [rule()], { parentRefs: [{ name: "edge", port: 81 }] }));
  expect(world.problems()).toEqual(["HTTPRoute/late QuotaExceeded"]);
});
