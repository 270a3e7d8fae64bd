// Listeners, ListenerSets, certificates and quotas: what is reported, and what is left serving.
import { expect, test } from "vitest";
import { describeConditions } from "../../../../src/balancing/diff/describe.ts";
import { factUnreadable } from "../../../../src/balancing/model/facts.ts";
import { issue, tlsData } from "../../../support/certificates.ts";
import { gateway, grant, listener, manifest, route, rule, to, translateGateway } from "../../../support/gateways.ts";
import { certificateArn, desiredOf, leftBy, told } from "../../../support/sources.ts";

const listenersOf = (translation) => desiredOf(translation).balancers[0].listeners;
const rulesOf = (translation) =>
  listenersOf(translation)[0].rules.map(({ owner, conditions }) => `${owner.name}: ${describeConditions(conditions)}`);
const faultsOf = (listeners) =>
  listeners.map(({ notAccepted, unresolvedRefs }) => (notAccepted ?? unresolvedRefs)?.reason);
const named = (name: string, text: string, more = {}) => listener(text, { name, ...more });
const allowing = { allowedListeners: { namespaces: { from: "All" } } };
const listenerSet = (key: string, ...listeners: object[]) =>
  manifest("ListenerSet", key, { parentRef: { name: "edge", namespace: "shop" }, listeners });
const annotated = (object, annotations) => ({ ...object, metadata: { ...object.metadata, annotations } });

test("the Gateway's listeners win over a ListenerSet's, and an older ListenerSet's over a newer one's", () => {
  const { report } = translateGateway([
    gateway("ballast", ["HTTP:80:a.com"], allowing),
    listenerSet("z-older", named("a", "HTTP:80:a.com"), named("b", "HTTP:80:b.com")),
    listenerSet("newer", named("b", "HTTP:80:b.com"), named("tcp", "TCP:80")),
  ]);
  expect(faultsOf(report.listeners)).toEqual([undefined]);
  expect(
    report.listenerSets.map(({ notAccepted, listeners }) => [notAccepted?.reason, ...faultsOf(listeners)]),
  ).toEqual([
    [undefined, "HostnameConflict", undefined],
    ["ListenersNotValid", "HostnameConflict", "ProtocolConflict"],
  ]);
  expect(report.listenerSets[1].listeners.map(({ conflicted }) => conflicted.reason)).toEqual([
    "HostnameConflict",
    "ProtocolConflict",
  ]);
});

test("a ListenerSet's listener admits the routes of its own namespace, and only those that name the ListenerSet", () => {
  const parentRefs = [{ kind: "ListenerSet", namespace: "team", name: "set" }];
  const answers = [{ matches: [{ path: { value: "/a" } }] }];
  const translation = translateGateway([
    gateway("ballast", ["HTTP:80:a.com"], allowing),
    listenerSet("team/set", listener("HTTP:80:b.com")),
    route("team/own", answers, { parentRefs }),
    route("foreign", answers, { parentRefs }),
    route("direct", answers),
  ]);
  expect(rulesOf(translation)).toEqual(["own: host b.com, path /a or /a/*", "direct: host a.com, path /a or /a/*"]);
  expect(translation.report.parents.map(({ notAccepted }) => notAccepted?.reason)).toEqual([
    undefined,
    "NotAllowedByListeners",
    undefined,
  ]);
});

test.each([
  ["ballast", ["own: host b.com, path /*"]],
  ["alb", ["own: host a.com, path /*", "own: host b.com, path /*"]],
])("under the class %s, a route on a valid and a conflicting listener gets %j", (className, rules) => {
  const set = listenerSet("set", named("a", "HTTP:80:a.com"), named("b", "HTTP:80:b.com"));
  const own = route("own", [rule()], { parentRefs: [{ kind: "ListenerSet", name: "set" }] });
  expect(rulesOf(translateGateway([gateway(className, ["HTTP:80:a.com"], allowing), set, own]))).toEqual(rules);
});

test.each([
  ["ballast", undefined, 1],
  ["alb", "InvalidRouteKinds", 0],
])(
  "under the class %s, a listener with one valid and one unknown kind is refused as %s",
  (className, reason, count) => {
    const kinds = [{ kind: "HTTPRoute" }, { kind: "MailRoute" }];
    const translation = translateGateway([
      gateway(className, [named("a", "HTTP:80", { allowedRoutes: { kinds } }), "HTTP:81"]),
      route("site"),
    ]);
    const [{ notAccepted, unresolvedRefs, supportedKinds }] = translation.report.listeners;
    expect([notAccepted?.reason, unresolvedRefs.reason, supportedKinds.map(({ kind }) => kind)]).toEqual([
      reason,
      "InvalidRouteKinds",
      ["HTTPRoute"],
    ]);
    expect(listenersOf(translation).filter(({ port }) => port === 80)).toHaveLength(count);
  },
);

test("a listener's hosts end in a 404 while a less specific listener has a route, even one that is refused", () => {
  const edge = gateway("ballast", ["HTTP:80", named("a", "HTTP:80:a.com")]);
  const on = (sectionName: string, one: object) =>
    route(sectionName, [one], { parentRefs: [{ name: "edge", sectionName }] });
  const refused = on("http", rule("/", { filters: [{ type: "CORS" }] }));
  expect(rulesOf(translateGateway([edge, on("a", rule("/a"))]))).toHaveLength(1);
  expect(rulesOf(translateGateway([edge, on("a", rule("/")), refused]))).toHaveLength(1);
  expect(rulesOf(translateGateway([edge, on("a", rule("/a")), refused]))).toEqual([
    "a: host a.com, path /a or /a/*",
    "edge: host a.com",
  ]);
});

test("a Gateway without a valid listener is not accepted, and AWS is left as it is", () => {
  const { desired, report } = translateGateway([gateway("alb", ["SMTP:25"])]);
  expect([desired, report.notAccepted.reason, report.listeners[0].supportedKinds]).toEqual([
    undefined,
    "ListenersNotValid",
    [],
  ]);
});

test("of two TLS modes on a port neither wins, unless one was accepted before", () => {
  const edge = gateway("nlb", [
    named("a", "TLS:443:a.example.com"),
    named("b", "TLS:443:b.example.com", { tls: { mode: "Passthrough" } }),
  ]);
  const status = { listeners: [{ name: "b", conditions: [{ type: "Accepted", status: "True" }] }] };
  expect(faultsOf(translateGateway([edge]).report.listeners)).toEqual(["ProtocolConflict", "ProtocolConflict"]);
  expect(translateGateway([edge]).report.listeners.flatMap(({ supportedKinds }) => supportedKinds)).toEqual([]);
  expect(faultsOf(translateGateway([{ ...edge, status }]).report.listeners)).toEqual(["ProtocolConflict", undefined]);
});

test("one redirect to HTTPS can be attached to both ports", () => {
  const filters = [{ type: "RequestRedirect", requestRedirect: { scheme: "https" } }];
  const translation = translateGateway([
    gateway("ballast", ["HTTP:80", "HTTPS:443:a.example.com"]),
    route("redirect", [{ filters }]),
  ]);
  expect([listenersOf(translation).map(({ rules }) => rules.length), told(translation)]).toEqual([[1, 0], []]);
});

test.each([
  ["ballast", [{ targetType: "ip", protocol: "TCP" }]],
  ["nlb", []],
])("under the class %s, a TCPRoute without a backend has the groups %j", (className, groups) => {
  const translation = translateGateway([
    gateway(className, ["TCP:80"]),
    route("site", [{ backendRefs: [to("gone")] }], { kind: "TCPRoute" }),
  ]);
  expect(desiredOf(translation).targetGroups).toMatchObject(groups);
  expect(desiredOf(translation).targetGroups.filter(({ binding }) => binding)).toEqual([]);
  expect(listenersOf(translation)).toHaveLength(groups.length);
});

test("a refused route's rules keep their places, and a new rule goes where its match belongs", () => {
  const expression = rule({ path: { type: "RegularExpression", value: "^/x" } });
  const kept = [rule("/"), rule("/a(1)"), rule("/b/")];
  const others = [gateway("ballast"), route("other", [rule("/b"), expression])];
  const before = translateGateway([...others, route("site", kept)]);
  const refused = route("site", [...kept, rule("/c", { filters: [{ type: "CORS" }] })]);
  expect(rulesOf(translateGateway([...others, refused], leftBy(before)))).toEqual(rulesOf(before));
  const late = route("late", [rule({ path: { type: "RegularExpression", value: "y" } }), rule("/b/c")]);
  const rules = rulesOf(translateGateway([...others, refused, late], leftBy(before)));
  expect(rules.filter((line) => !line.includes("^/"))).toEqual([
    "late: path /b/c or /b/c/*",
    "site: path /b or /b/*",
    "other: path /b or /b/*",
    "late: path ~ y",
    "site: path /*",
  ]);
});

const secure = gateway("alb", ["HTTPS:443"]);
const forHost = (host: string) => route(host.replaceAll(".", "-"), [rule()], { hostnames: [host] });

test("a host without a certificate is the problem of its route alone", () => {
  const translation = translateGateway([secure, forHost("a.example.com"), forHost("other.org")]);
  expect(listenersOf(translation)[0].certificates).toEqual([certificateArn("wildcard")]);
  expect(told(translation)).toEqual([expect.stringMatching(/^other-org CertificateNotFound/)]);
});

test.each([
  ["has none that fits any more", () => []],
  [
    "cannot be read",
    () => {
      throw factUnreadable("ACM is down.", "Wait.");
    },
  ],
])("a live listener keeps its certificates and takes new routes while ACM %s", (_, certificates) => {
  const before = leftBy(translateGateway([secure, forHost("a.example.com")]));
  const translation = translateGateway([secure, forHost("a.example.com"), forHost("b.example.com")], {
    ...before,
    facts: { certificates },
  });
  expect(listenersOf(translation)).toMatchObject([{ certificates: [certificateArn("wildcard")], rules: [{}, {}] }]);
  expect(translation.report.listeners[0].unresolvedRefs.reason).toBe("InvalidCertificateRef");
});

const withSecret = (namespace: string) => ({ tls: { certificateRefs: [{ namespace, name: "tls" }] } });

/** A listener with a Secret of this namespace, and perhaps a default certificate that its configuration names. */
function secretIn(namespace: string, isNamed: boolean) {
  const listenerConfigurations = [{ protocolPort: "HTTPS:443", defaultCertificate: certificateArn("wildcard") }];
  const own = manifest("LoadBalancerConfiguration", "own", isNamed ? { listenerConfigurations } : {});
  const infrastructure = { parametersRef: { group: "gateway.k8s.aws", kind: own.kind, name: "own" } };
  const edge = gateway("ballast", [listener("HTTPS:443", withSecret(namespace))], { infrastructure });
  return [edge, { ...own, apiVersion: "gateway.k8s.aws/v1" }];
}

test("a named certificate does not stand in for a Secret that no grant permits", () => {
  const translation = translateGateway([...secretIn("data", true), route("site", [rule()])]);
  expect(translation.report.listeners).toMatchObject([
    { isServed: false, unresolvedRefs: { reason: "RefNotPermitted" } },
  ]);
  expect(listenersOf(translation).flatMap(({ rules }) => rules)).toEqual([]);
});

test.each([
  ["no name, alone", [], {}, false, { isServed: false, unresolvedRefs: { reason: "InvalidCertificateRef" } }],
  ["no name, behind a named default", [], {}, true, { isServed: true, unresolvedRefs: undefined }],
  [
    "a name, but expired",
    ["a.example.com"],
    { from: -9000, until: -8000 },
    true,
    { unresolvedRefs: { reason: "InvalidCertificateRef" } },
  ],
])("a Secret's certificate with %s", async (_, hosts, options, isNamed, listenerReport) => {
  const keyPair = tlsData(await issue(hosts, options));
  const translation = translateGateway(secretIn("shop", isNamed), { facts: { secret: () => keyPair } });
  expect(translation.report.listeners).toMatchObject([listenerReport]);
  expect(told(translation)).toEqual([expect.stringContaining("edge CertificateNotImported")]);
});

test("a ListenerSet needs a grant of its own for a Secret, and a listener goes when its grant does", async () => {
  const keyPair = tlsData(await issue(["*.example.com"]));
  const facts = { secret: () => keyPair };
  const edge = gateway("ballast", [listener("HTTPS:443:a.example.com", withSecret("data"))], allowing);
  const manifests = [
    edge,
    listenerSet("set", listener("HTTPS:443:b.example.com", withSecret("data"))),
    route("site", [rule()], { parentRefs: [{ name: "edge" }, { kind: "ListenerSet", name: "set" }] }),
  ];
  const granted = translateGateway([...manifests, grant("data", "Gateway", "Secret")], { facts });
  expect(rulesOf(granted)).toEqual(["site: host a.example.com, path /*"]);
  expect(granted.report.listenerSets).toMatchObject([
    {
      notAccepted: { reason: "ListenersNotValid" },
      listeners: [{ unresolvedRefs: { reason: "RefNotPermitted" }, attachedRoutes: 1 }],
    },
  ]);
  const revoked = translateGateway(manifests, { ...leftBy(granted), facts });
  expect([listenersOf(revoked), desiredOf(revoked).certificates]).toEqual([[], undefined]);
});

test("a listener whose placeholder Secret does not exist keeps serving after a move to ballast/gateway", () => {
  const manifests = (className: string) => [
    gateway(className, [listener("HTTPS:443:a.example.com", withSecret("shop"))]),
    route("site"),
  ];
  const moved = translateGateway(manifests("ballast"), {
    ...leftBy(translateGateway(manifests("alb"))),
    facts: { secret: () => undefined },
  });
  expect(listenersOf(moved)).toMatchObject([{ certificates: [certificateArn("wildcard")], rules: [{}] }]);
  expect(moved.report.listeners[0].unresolvedRefs.reason).toBe("InvalidCertificateRef");
});

const numbered = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));
const refusedFor = (translation) =>
  translation.problems.filter(({ code }) => code === "QuotaExceeded").map(({ subject }) => subject.name);

test("the certificate that would pass the quota is left out, and its route is told", () => {
  const hosts = numbered(27, (index) => `h${index}.org`);
  const facts = {
    quota: () => 25,
    certificates: () => hosts.map((host) => ({ arn: certificateArn(host), names: [host] })),
  };
  const translation = translateGateway([secure, ...hosts.map(forHost)], { facts });
  expect([listenersOf(translation)[0].certificates.length, refusedFor(translation)]).toEqual([26, ["h26-org"]]);
});

test("at the quota of rules, the route that grows is refused, however old, and a smaller newcomer is not", () => {
  const sized = (name: string, count: number) =>
    route(
      name,
      numbered(count, (index) => rule(`/${name}/${index}`)),
    );
  const facts = { quota: () => 100 };
  const first = translateGateway([gateway("alb"), sized("a", 40), sized("b", 50), sized("c", 20), sized("d", 5)], {
    facts,
  });
  expect([refusedFor(first), listenersOf(first)[0].rules.length]).toEqual([["c"], 95]);
  const second = translateGateway([gateway("alb"), sized("a", 46), sized("b", 50), sized("d", 5)], {
    ...leftBy(first),
    facts,
  });
  expect(refusedFor(second)).toEqual(["a"]);
});

test("the route with the hundred and first target group is refused", () => {
  const routes = numbered(51, (index) =>
    route(`r${index}`, [rule(`/${index}`, { backendRefs: [to("web"), to("api")] })]),
  );
  expect(refusedFor(translateGateway([gateway("alb"), ...routes], { facts: { quota: () => 100 } }))).toEqual(["r50"]);
});

test("packing joins hosts and paths up to five values, but never across a rule that takes some of their requests", () => {
  const edge = annotated(gateway("alb"), { "ballast/pack-rules": "true" });
  const exact = (value: string) => ({ path: { type: "Exact", value } });
  const hosts = route("hosts", [rule("/a")], { hostnames: ["a.com", "b.com", "c.com", "d.com"] });
  const paths = route("paths", [rule("/", { matches: [exact("/x"), exact("/y"), { path: { value: "/z" } }] })]);
  expect(rulesOf(translateGateway([edge, hosts, paths, route("between", [rule("/z/1")])]))).toEqual([
    "hosts: host a.com or b.com or c.com, path /a or /a/*",
    "hosts: host d.com, path /a or /a/*",
    "paths: path /x or /y",
    "between: path /z/1 or /z/1/*",
    "paths: path /z or /z/*",
  ]);
});
