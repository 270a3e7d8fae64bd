// What AWS refuses of one listener holds up nothing else of its Gateway.
import { expect, test } from "vitest";
import { issue, tlsData, tlsSecret } from "../../../support/certificates.ts";
import { configuredBy, gateway, grant, listener, manifest, route, rule, to } from "../../../support/gateways.ts";
import { remedy } from "../../../support/remedies/index.ts";
import { parentsOf, summary } from "../../gateway-status/cluster.ts";
import { balancerConfiguration, named, onlyFrom, startGateways, withParameters } from "./world.ts";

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

const inboundOf = async (world) => {
  const { live } = (await world.process().plan({ source: "alb-gateway", name: "shop/edge" })).snapshot;
  return live.securityGroups[0].inbound.map(({ fromPort, source }) => `${fromPort} ${source}`).sort();
};
const movedTo = (port: number, more: object, sourceRanges = ["10.0.0.0/8"]) => [
  balancerConfiguration({ sourceRanges, listenerConfigurations: [{ protocolPort: `HTTPS:${port}`, ...more }] }),
  gateway("alb", [`HTTPS:${port}:a.example.com`], withParameters()),
];

test.each([{ sslPolicy: "ELBSecurityPolicy-Typo" }, { defaultCertificate: missing }])(
  "a listener that moves to a port with %j serves on its old one, and is narrowed there",
  async (fault) => {
    const routes = ["site", "gone", "office"].map((name) => route(name, [rule(`/${name}`)]));
    const world = await startGateways(...movedTo(443, {}), ...routes);
    await world.apply(...movedTo(8443, fault));
    expect([...(await world.wait(600)), ...(await world.restart())]).toEqual([]);
    expect([world.answer("/site", secure), await inboundOf(world)]).toEqual(["web", ["443 10.0.0.0/8"]]);

    world.deleteObject("HTTPRoute", "gone");
    await world.apply(
      ...[...movedTo(8443, fault, ["10.1.0.0/16"]), onlyFrom("10.1.1.0/24")],
      route("office", [rule("/office", { filters: [configuredBy("office")] })]),
    );
    const answers = ["/site", "/gone", "/office"].map((path) => world.answer(path, secure));
    expect([answers, await inboundOf(world)]).toEqual([["web", "404", "404"], ["443 10.1.0.0/16"]]);
    expect(world.answer("/office", { ...secure, sourceIp: "10.1.1.1" })).toBe("web");

    await world.apply(...movedTo(8443, {}, ["10.1.0.0/16"]));
    await world.wait(600);
    expect([world.answer("/site", { ...secure, port: 8443 }), onPort(world, 443)]).toEqual(["web", undefined]);
    expect([await inboundOf(world), world.problems()]).toEqual([["8443 10.1.0.0/16"], []]);
  },
);

test("a listener that moves to a port with no room in the security group serves on its old one", async () => {
  const ranges = balancerConfiguration({ sourceRanges: Array.from({ length: 25 }, (_, n) => `10.0.${n}.0/24`) });
  const on = (...ports: number[]) =>
    gateway(
      "alb",
      ports.map((port) => listener(`HTTP:${port}`, { name: `p${port}` })),
      withParameters(),
    );
  const site = (port: number) => route("site", [rule()], { parentRefs: [{ name: "edge", port }] });
  const world = await startGateways(ranges, on(80, 81), site(81));
  await world.apply(on(80, 82, 83), site(82));
  await world.wait(600);
  const inbound = await inboundOf(world);
  expect([81, 82].filter((port) => inbound.includes(`${port} 10.0.0.0/24`))).toEqual([81]);
  expect(world.answer("/", { port: 81 })).toBe("web");
});

test.each([
  ["site", "web"],
  ["other", "refused"],
])("an NLB's old port waits for a refused one only if that has its route: %s", async (name, answer) => {
  const tcp = (key: string, service: string) => route(key, [{ backendRefs: [to(service)] }], { kind: "TCPRoute" });
  const world = await startGateways(gateway("nlb", ["TCP:80"]), tcp("site", "web"));
  world.aws.faults.inject({ operation: "CreateListener", effect: { error: "ValidationError" } });
  if (name !== "site") world.deleteObject("TCPRoute", "site");
  await world.apply(gateway("nlb", ["TCP:81"]), tcp(name, "api"));
  await world.wait(600);
  const served = world.bindings().some(({ spec }) => spec.serviceRef.name === "web") ? "web" : "unbound";
  expect(onPort(world, 80) ? served : "refused").toBe(answer);
});

test("a port that is removed goes at once if another serves its routes, though a third is refused", async () => {
  const on = (...ports: number[]) =>
    gateway(
      "alb",
      ports.map((port) => listener(`HTTP:${port}`, { name: `p${port}` })),
    );
  const world = await startGateways(on(80, 81), route("site"));
  world.aws.faults.inject({ operation: "CreateListener", effect: { error: "ValidationError" } });
  await world.apply(on(81, 82));
  expect([onPort(world, 80), world.answer("/", { port: 81 })]).toEqual([undefined, "web"]);
});

test("a load balancer is not replaced by one that lacks the port to which its listener moves", async () => {
  const world = await startGateways(...movedTo(443, {}), route("site"));
  const [{ spec }, moved] = movedTo(8443, { sslPolicy: "ELBSecurityPolicy-Typo" });
  await world.apply(balancerConfiguration({ ...spec, scheme: "internet-facing" }), moved);
  await world.wait(600);
  expect(onPort(world, 443)).toBeDefined();
});

test("a route does not serve without the mutual TLS that came with it and with another certificate", async () => {
  const world = await startGateways(withHttps({}), edge, route("old", [rule("/old")]));
  const added = world.aws.acm.addCertificate({ domains: ["other.org"] });
  const trustStore = "arn:aws:elasticloadbalancing:eu-west-1:123456789012:truststore/gone/0000000000000000";
  await world.apply(
    withHttps({ defaultCertificate: added.arn, mutualAuthentication: { mode: "verify", trustStore } }),
    route("new", [rule("/new")]),
  );
  expect([world.answer("/new"), world.answer("/new", secure)]).toEqual(["web", "404"]);
});

test.each([
  ["has a mistyped ARN", 443, ["kept", "lent"]],
  ["waits for a refused one", 8443, ["kept", "lent"]],
  ["waits for a refused one, and has it as its default,", 8443, ["lent", "kept"]],
])("a port that %s stops serving a Secret whose grant is withdrawn", async (_, port, names) => {
  const world = await startGateways(grant("vault", "Gateway", "Secret"));
  const namespaces = { kept: "shop", lent: "vault" };
  for (const name of names) world.cluster.put(tlsSecret(namespaces[name], name, tlsData(await issue([`${name}.org`]))));
  const on = (at: number, more: object) => {
    const tls = (name: string) => ({ certificateRefs: [{ name, namespace: namespaces[name] }] });
    const listeners = names.map((name) => listener(`HTTPS:${at}:${name}.org`, { name, tls: tls(name) }));
    return [movedTo(at, more)[0], gateway("ballast", listeners, withParameters())];
  };
  const served = () => new Set([onPort(world, 443).defaultCertificate, ...onPort(world, 443).certificates]);
  await world.apply(...on(443, {}), route("site"));
  await world.apply(...on(port, port === 443 ? { defaultCertificate: missing } : { sslPolicy: "Typo" }));
  expect(served().size).toBe(2);
  await world.remove("ReferenceGrant", "grant", "vault");
  expect([served().size, world.answer("/", { port: 443, host: "kept.org" })]).toEqual([1, "web"]);
  expect([...served()].map((arn) => world.aws.acm.certificates.get(arn).domains)).toEqual([["kept.org"]]);
});
