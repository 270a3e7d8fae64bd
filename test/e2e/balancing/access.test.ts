// Access widens only through an edit that says so, and nothing holds up one that narrows it.

import { describe, expect, test } from "vitest";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { ingresses, services } from "../../../src/api/resources.ts";
import { afterEachWrite, alb, annotate, answers, only, settled, stackIn } from "../../support/balancers.ts";
import { ballast } from "../../support/command.ts";
import { eventually, useWorld } from "../../support/world.ts";
import {
  addressOfService,
  admits,
  admitted,
  balancerAt,
  bothPorts,
  everyone,
  flags,
  fromOffice,
  hostOf,
  https,
  login,
  met,
  networkService,
  newAddress,
  office,
  open,
  partner,
  ranges,
  restartWith,
  sceneIn,
} from "./access-scene.ts";

let certificate = "";
const world = useWorld({
  controller: { flags },
  ipv6: true,
  aws: { quotas: { applicationLoadBalancers: 200 } },
  prepare({ aws }) {
    certificate = aws.acm.addCertificate({ domains: ["*.example.com"] }).arn;
  },
});
const [web, secureWeb] = [hostOf("web"), hostOf("web", 443)];
const watch = (hostname: string, request = web) =>
  afterEachWrite(world, () => admitted(world, hostname, request).join());
const isGone = (hostname: string) => eventually(() => expect(balancerAt(world, hostname)).toBeUndefined());
const ownGroup = (name: string) => world.aws.ec2.addSecurityGroup({ vpcId: world.network.vpc.id, name }).id;

/** An Ingress or a Service, with a way to give it a scheme and an allow-list. */
async function exposed(kind: string) {
  const { space, put, now } = await sceneIn(world);
  const set = (scheme: string, list?: string) =>
    kind === "Ingress"
      ? put("web", { scheme, ...(list && { "inbound-cidrs": list }) })
      : networkService(space, { scheme, ...(list && ranges(list)) });
  const warning = (pattern: RegExp) => space.event(ingresses, "web", pattern);
  return { set, now, warning, address: () => (kind === "Ingress" ? space.hostname("web") : addressOfService(space)) };
}

describe.concurrent.each(["Ingress", "Service"])("replacing the load balancer of an %s", (kind) => {
  test("going internal without the allow-list never opens the public one, which goes once the new one serves", async () => {
    const { set, address, now } = await exposed(kind);
    await set("internet-facing", office);
    const old = await address();
    await admits(world, old, ["office"], web);
    const seen = watch(old);
    await set("internal");
    await admits(world, await newAddress(address, old), everyone, web);
    await isGone(old);
    expect(seen()).toEqual(["office", ""]);
    await eventually(() => expect(now().securityGroups).toHaveLength(1));
  });

  test("going public with an allow-list keeps the old one's clients, until a later edit shuts some out", async () => {
    const { set, address } = await exposed(kind);
    await set("internal");
    const old = await address();
    await admits(world, old, everyone, web);
    const seen = watch(old);
    await set("internet-facing", `${office},${partner}`);
    const next = await newAddress(address, old);
    await admits(world, next, ["office", "partner"], web);
    expect(seen()).toEqual([everyone.join()]);
    await set("internet-facing", office);
    for (const hostname of [next, old]) await admits(world, hostname, ["office"], web);
  });

  test("a scheme that becomes empty during the overlap does not lead back to the old one", async () => {
    const { set, address, warning } = await exposed(kind);
    await set("internal");
    const old = await address();
    await set("internet-facing", office);
    const next = await newAddress(address, old);
    await set("", `${office},${partner}`);
    if (kind === "Ingress") await warning(/Warning ReplacementHeld/);
    else await admits(world, next, ["office", "partner"], web);
    expect([await address(), admitted(world, old, web)]).toEqual([next, everyone]);
  });
});

describe.concurrent("while a replacement is held or fails", () => {
  const list = { "inbound-cidrs": office };

  test.each([
    ["under a fixed name", { ...open, ...list }, { scheme: "internal" }, ["office"]],
    ["by default", { ...open, ...list }, {}, ["office"]],
    ["the other way round", { scheme: "internal" }, { ...open, ...list }, everyone],
  ])("the load balancer that stays keeps its access (%s)", async (_how, before, after, clients) => {
    const { space, put, serve } = await sceneIn(world);
    const name = { "load-balancer-name": space.name };
    const hostname = await serve("web", { ...name, ...before });
    await put("web", { ...name, ...after });
    await space.event(ingresses, "web", /Warning ReplacementHeld.*changes are held/);
    expect(admitted(world, hostname, web)).toEqual(clients);
  });

  test("one that must go first waits until its web ACL is stated", async () => {
    const { space, put, serve, now } = await sceneIn(world);
    const [name, acl] = [{ "load-balancer-name": space.name }, world.aws.waf.addWebAcl(space.name).arn];
    await serve("web", { ...name, "wafv2-acl-arn": acl });
    await put("web", { ...name, ...open, "ballast/allow-downtime": "true" });
    await space.event(ingresses, "web", /Warning ReplacementHeld.*web ACL or mutual TLS that no annotation sets/);
    expect(only(now().balancers).scheme).toBe("internal");
  });

  test("a narrowing reaches it, and a renamed route keeps serving there", async () => {
    const { space, put, serve } = await sceneIn(world);
    const both = { "inbound-cidrs": `${office},${partner}` };
    const hostname = await serve("web", { ...open, ...both });
    const match = (input) => JSON.stringify(input).includes(`${space.name}/`);
    world.aws.faults.inject({ operation: "CreateLoadBalancer", match, effect: "deny" });
    await put("web", { scheme: "internal", ...both }, hostOf("private"));
    await space.event(ingresses, "web", /Warning FailedDeployModel.*CreateLoadBalancer/);
    await put("web", { scheme: "internal", ...list }, hostOf("private"));
    await admits(world, hostname, ["office"], web);
    await space.delete(ingresses, "web");
  });
});

describe.concurrent("new clients reach nothing that is on its way out", () => {
  test("a public frontend", async () => {
    const { put, serve, now } = await sceneIn(world);
    await serve("web", {
      "enable-frontend-nlb": "true",
      "frontend-nlb-scheme": "internet-facing",
      "inbound-cidrs": office,
    });
    const isOpen = () => only(now().securityGroups).ingress.some(({ peer }) => peer === "0.0.0.0/0");
    const seen = afterEachWrite(world, () => isOpen() && now().balancers.length > 1);
    await put("web");
    await eventually(() => expect(isOpen()).toBe(true));
    expect(seen()).toEqual([false]);
  });

  test("a rule that waits for the new backend of the rule that takes its requests", async () => {
    const { space, put, serve, now } = await sceneIn(world);
    await space.app("next", { replicas: 0 });
    const hostname = await serve("web", { "inbound-cidrs": office }, { paths: { "/admin": "web", "/": "web" } });
    await answers(world, hostname, web, "web-web");
    await put("web", { tags: "edit=second" }, { paths: { "/": "next" } });
    await eventually(() => expect(only(now().balancers).tags.edit).toBe("second"));
    expect(admitted(world, hostname, { ...web, path: "/admin" })).toEqual(["office"]);
    await space.app("next", { replicas: 1 });
    await admits(world, hostname, everyone, web);
  });
});

describe.concurrent("during an overlap", () => {
  test("a login, a condition and a member's deletion reach the old load balancer, which keeps serving the rest", async () => {
    const { space, put, serve } = await sceneIn(world, true);
    const old = await serve("web", bothPorts);
    for (const name of ["blog", "wiki"]) await serve(name);
    await put("web", { ...bothPorts, ...open });
    await newAddress(() => space.hostname("web"), old);
    await put("web", { ...bothPorts, ...open, ...login });
    await answers(world, old, secureWeb, "login, web-web");
    await answers(world, old, web, "HTTP_301");
    await put("wiki", { "conditions.web": fromOffice });
    await admits(world, old, ["office"], hostOf("wiki"));
    await space.delete(ingresses, "blog");
    await space.gone(ingresses, "blog");
    expect([hostOf("blog"), secureWeb].map((request) => met(world, old, request))).toEqual(["404", "login, web-web"]);
  });

  test("a narrowing that cannot reach the old load balancer ends the overlap", async () => {
    const { space, put, serve } = await sceneIn(world);
    const old = await serve("web");
    await put("web", open);
    await newAddress(() => space.hostname("web"), old);
    await put("web", { ...open, ...https });
    await isGone(old);
  });

  test("the successor gets the web ACL and the mutual TLS that no annotation sets any more", async () => {
    const { space, put, serve } = await sceneIn(world);
    const acl = world.aws.waf.addWebAcl(space.name).arn;
    const trustStore = world.aws.elb.addTrustStore(space.name).arn;
    const mutual = JSON.stringify([{ port: 443, mode: "verify", trustStore }]);
    const old = await serve("web", { ...https, "wafv2-acl-arn": acl, "mutual-authentication": mutual });
    await put("web", { ...https, ...open });
    const { arn } = balancerAt(world, await newAddress(() => space.hostname("web"), old));
    expect(world.aws.waf.associations.get(arn)).toBe(acl);
    expect(only(world.aws.elb.listenersOf(arn)).mutualAuthentication).toMatchObject({ Mode: "verify" });
  });

  test("a member that has moved keeps its access on both sides, and its neighbour's widening waits for it", async () => {
    const { space, put, serve } = await sceneIn(world, true);
    const old = await serve("guard", { "inbound-cidrs": office });
    await serve("web");
    const seen = watch(old);
    await put("web", { "group.name": `${space.name}-next` });
    const next = await newAddress(() => space.hostname("web"), old);
    expect(admitted(world, next, web)).toEqual(["office"]);
    await put("guard", { "inbound-cidrs": "0.0.0.0/0" });
    await space.event(ingresses, "guard", /Warning ChangeHeld.*web.example.com.*is leaving the group/);
    await put("web", { "group.name": `${space.name}-next`, "conditions.web": fromOffice });
    await admits(world, old, everyone, hostOf("guard"));
    expect(seen()).toEqual(["office", ""]);
  });

  test("a member that comes back without the allow-list that it had set does not open its neighbours", async () => {
    const { space, put, serve } = await sceneIn(world, true);
    const old = await serve("guard", { "inbound-cidrs": office });
    await serve("web");
    await put("guard", { "group.name": `${space.name}-next`, "inbound-cidrs": office });
    await newAddress(() => space.hostname("guard"), old);
    await put("guard");
    await space.event(ingresses, "web", /Warning ChangeHeld.*keeps inbound-cidrs/);
    expect(admitted(world, old, web)).toEqual(["office"]);
  });

  test("a move into a wider group is held until the member itself asks for that access", async () => {
    const { space, put, serve } = await sceneIn(world, true);
    const wide = { "group.name": `${space.name}-wide` };
    const next = await serve("blog", { ...wide, ...open });
    await serve("web");
    await put("web", wide);
    await space.event(ingresses, "web", /Warning ChangeHeld.*reachable from the internet.*Set .*scheme/);
    expect(admitted(world, next, web)).toEqual([]);
    await put("web", { ...wide, ...open });
    await admits(world, next, everyone, web);
  });
});

describe.concurrent("an annotation that a chart renders empty", () => {
  test.each([
    ["inbound-cidrs", ""],
    ["inbound-cidrs", " , "],
    ["security-groups", ""],
    ["conditions.web", "[]"],
  ])("%s: %j is held, and removing it is applied", async (key, blank) => {
    const { space, serve } = await sceneIn(world);
    const values = { "inbound-cidrs": office, "security-groups": ownGroup(space.name), "conditions.web": fromOffice };
    const hostname = await serve("web", { [key]: values[key] });
    const before = admitted(world, hostname, web);
    await annotate(space, "web", { [key]: blank });
    await space.event(ingresses, "web", new RegExp(`Warning ChangeHeld.*${key} is empty.*remove it`));
    expect(admitted(world, hostname, web)).toEqual(before);
    expect(before).not.toContain("stranger");
    await annotate(space, "web", { [key]: null });
    await admits(world, hostname, everyone, web);
  });

  test.each(["listen-ports", "auth-type"])("%s keeps the login", async (key) => {
    const { space, serve } = await sceneIn(world);
    const hostname = await serve("web", { ...https, ...login });
    await annotate(space, "web", { [key]: "" });
    await space.event(ingresses, "web", new RegExp(`Warning .*${key}`));
    expect([web, secureWeb].map((request) => met(world, hostname, request))).toEqual(["refused", "login, web-web"]);
  });

  test("a Service keeps its TLS, and is narrowed meanwhile", async () => {
    const { space, now } = await sceneIn(world);
    await networkService(space, { "ssl-cert": certificate });
    const hostname = await addressOfService(space);
    await networkService(space, { "ssl-cert": "", ...ranges(office) });
    await space.event(services, "web", /Warning ChangeHeld.*without TLS.*ssl-cert is empty/);
    await admits(world, hostname, ["office"]);
    expect(only(now().listeners).protocol).toBe("TLS");
  });

  test.each([{}, { "disable-nlb-sg": "true" }])("a Service with %j keeps its source ranges", async (more) => {
    const { space } = await sceneIn(world);
    const base = { ...open, ...more, "target-group-attributes": "preserve_client_ip.enabled=true" };
    await networkService(space, { ...base, ...ranges(office) });
    const hostname = await addressOfService(space);
    await networkService(space, { ...base, ...ranges("") });
    await space.event(services, "web", /Warning ChangeHeld.*becomes reachable from 0.0.0.0\/0/);
    expect(JSON.stringify(await space.list(targetGroupBindings))).not.toContain("0.0.0.0/0");
    if (!more["disable-nlb-sg"]) expect(admitted(world, hostname)).toEqual(["office"]);
  });

  test.each(["group.name", "group.order", "enable-frontend-nlb"])("%s keeps the routes where they are", async (key) => {
    const { space, serve, now } = await sceneIn(world, true);
    await serve("app", {}, web);
    const hostname = await serve("web", { "group.order": "-1", "enable-frontend-nlb": "true" });
    await answers(world, hostname, web, "web-web");
    await annotate(space, "web", { [key]: "" });
    await space.event(ingresses, "web", new RegExp(`Warning ChangeHeld.*${key}.*empty`));
    expect([met(world, hostname, web), now().balancers.length]).toEqual(["web-web", 2]);
  });

  test("on a new object it counts as absent", async () => {
    const { space, serve } = await sceneIn(world);
    const keys = ["inbound-cidrs", "security-groups", "listen-ports", "auth-type", "scheme", "group.name"];
    await admits(world, await serve("web", Object.fromEntries(keys.map((key) => [key, ""]))), everyone, web);
    await settled(world, `ingress:${space.name}/web`);
    expect((await space.events(ingresses, "web")).filter(({ type }) => type === "Warning")).toEqual([]);
  });
});

describe.concurrent("authentication and conditions", () => {
  test("plain HTTP redirects, whether the login is there from the start or comes later", async () => {
    const { put, serve } = await sceneIn(world, true);
    const hostname = await serve("web", { ...bothPorts, ...login });
    await serve("blog", bothPorts);
    expect([web, hostOf("blog")].map((request) => met(world, hostname, request))).toEqual([
      "HTTP_301",
      expect.stringMatching(/^blog-web/),
    ]);
    await put("blog", { ...bothPorts, ...login });
    await answers(world, hostname, hostOf("blog"), "HTTP_301");
  });

  test("a copy of the Ingress with the login takes over from it, ahead of the rule behind both", async () => {
    const { space, serve } = await sceneIn(world, true);
    const [admin, request] = [
      { ...web, paths: { "/admin": "web" } },
      { ...secureWeb, path: "/admin" },
    ];
    const hostname = await serve("admin", { ...https, ...login, "enable-frontend-nlb": "true" }, admin);
    await serve("web", https);
    await answers(world, hostname, secureWeb, "web-web");
    await serve("admin2", { ...https, ...login }, admin);
    await space.delete(ingresses, "admin");
    await answers(world, hostname, request, "login, admin2-web");
    await space.event(ingresses, "web", /Warning ChangeHeld.*keeps enable-frontend-nlb/);
    expect(stackIn(world, space.name).balancers).toHaveLength(2);
  });

  test("renaming a backend is held while its conditions stay behind", async () => {
    const { space, put, serve } = await sceneIn(world);
    await space.app("next", { replicas: 1 });
    const hostname = await serve("web", { "conditions.web": fromOffice });
    const seen = watch(hostname);
    await put("web", { "conditions.web": fromOffice }, { paths: { "/": "next" } });
    await space.event(ingresses, "web", /Warning ChangeHeld.*no longer limited to requests from 203.*conditions.web/);
    await put("web", { "conditions.next": fromOffice }, { paths: { "/": "next" } });
    await answers(world, hostname, { ...web, sourceIp: "203.0.113.7" }, "web-next");
    expect(seen()).toEqual(["office"]);
  });

  test.each([
    ["renamed, ahead of an open /", "/", { "conditions.admin": fromOffice }, "next"],
    ["renamed, beside an open rule for the same path", "/api", { "conditions.admin": fromOffice }, "next"],
    ["emptied, ahead of an open /", "/", { "conditions.admin": "" }, "admin"],
    ["emptied, beside an open rule for the same path", "/api", { "conditions.admin": "" }, "admin"],
    ["mistyped, ahead of an open /", "/", { "conditions.admin": fromOffice }, "amdin"],
    ["mistyped, beside an open rule for the same path", "/api", { "conditions.admin": fromOffice }, "amdin"],
  ])("a backend with conditions keeps them (%s)", async (_how, path, annotations, backend) => {
    const { space, put, serve } = await sceneIn(world);
    for (const name of ["admin", "next"]) await space.app(name, { replicas: 1 });
    const specOf = (name: string) => ({ paths: { "/api/": name, [path]: "web" } });
    const hostname = await serve("web", { "conditions.admin": fromOffice }, specOf("admin"));
    const both = () =>
      ["203.0.113.7", "8.8.8.8"].map((sourceIp) => met(world, hostname, { ...web, path: "/api/", sourceIp }));
    await eventually(() => expect(both()).toEqual(["web-admin", "web-web"]));
    await put("web", annotations, specOf(backend));
    await space.event(ingresses, "web", /Warning ChangeHeld/);
    expect(both()).toEqual(["web-admin", "web-web"]);
  });

  test("so is moving one of a backend's paths to another, and the backend need not exist yet", async () => {
    const { space, put, serve } = await sceneIn(world);
    const [guarded, second] = [{ "conditions.web": fromOffice }, { ...web, path: "/b" }];
    const hostname = await serve("web", guarded, { paths: { "/a": "web", "/b": "web" } });
    const seen = watch(hostname, second);
    await put("web", guarded, { paths: { "/a": "web", "/b": "next" } });
    await space.event(ingresses, "web", /Warning ChangeHeld.*no longer served.*next does not exist/);
    await space.app("next", { replicas: 1 });
    await space.event(ingresses, "web", /Warning ChangeHeld.*no longer limited.*"\[\]" for none/);
    expect([...seen(), admitted(world, hostname, second).join()].filter((one) => one !== "office")).toEqual([]);
    await put("web", { ...guarded, "conditions.next": "[]" }, { paths: { "/a": "web", "/b": "next" } });
    await admits(world, hostname, everyone, second);
  });

  test("a new path without conditions is a request, also beneath one that has them", async () => {
    const { space, put, serve, now } = await sceneIn(world);
    await space.app("next", { replicas: 1 });
    const guarded = { "conditions.web": fromOffice };
    const hostname = await serve("web", guarded, { paths: { "/": "web", "/api": "web" } });
    await put("web", guarded);
    await eventually(() => expect(now().rules).toHaveLength(1));
    await put("web", guarded, { paths: { "/": "web", "/api": "next" } });
    await admits(world, hostname, everyone, { ...web, path: "/api" });
    expect(admitted(world, hostname, web)).toEqual(["office"]);
  });

  test("leaving a Service that carries the login is held", async () => {
    const { space, put, serve } = await sceneIn(world);
    const serviceAnnotations = Object.fromEntries(Object.entries(login).map(([key, value]) => [alb(key), value]));
    await space.app("admin", { replicas: 1, serviceAnnotations });
    const hostname = await serve("web", https, { paths: { "/": "admin" } });
    await put("web", https, { paths: { "/": "wbe" } });
    await space.event(ingresses, "web", /Warning BackendNotFound/);
    await put("web", https);
    await space.event(ingresses, "web", /Warning ChangeHeld.*no longer requires authentication.*Service admin/);
    await answers(world, hostname, secureWeb, "login, web-admin");
    await put("web", { ...https, "auth-type": "none" });
    await answers(world, hostname, secureWeb, "web-web");
  });
});

describe.concurrent("narrowing", () => {
  const many = (count: number) => [office, ...Array.from({ length: count - 1 }, (_, n) => `192.0.${n}.0/24`)].join();

  test("any list that fits the quota is applied, and one that does not cuts no one off", async () => {
    const { space, put, serve, now } = await sceneIn(world);
    const hostname = await serve("web", bothPorts);
    await put("web", { ...bothPorts, "inbound-cidrs": many(31) });
    await space.event(ingresses, "web", /Warning FailedDeployModel.*RulesPerSecurityGroupLimitExceeded/);
    expect(admitted(world, hostname, web)).toEqual(everyone);
    await put("web", { ...bothPorts, "inbound-cidrs": many(30) });
    await admits(world, hostname, ["office"], web);
    await eventually(() => expect(only(now().securityGroups).ingress).toHaveLength(60));
  });

  test("it does not wait behind a call that is denied", async () => {
    const { space, put, serve, now } = await sceneIn(world, true);
    const hostname = await serve("web", https, { paths: { "/": "web" } });
    await serve("blog", https);
    const listener = only(now().listeners).arn.split("/").slice(1).join("/");
    const match = (input) => JSON.stringify(input).includes(listener);
    const fault = world.aws.faults.inject({ operation: "SetRulePriorities", match, effect: "deny" });
    const paths = { "/": "web", "/api": "web" };
    await put("web", https, { paths });
    await space.event(ingresses, "web", /Warning FailedDeployModel.*SetRulePriorities/);
    await put("web", { ...https, ...login, "inbound-cidrs": office }, { paths });
    await admits(world, hostname, ["office"], secureWeb);
    await answers(world, hostname, { ...secureWeb, path: "/api" }, "login, web-web");
    await space.delete(ingresses, "blog");
    await answers(world, hostname, hostOf("blog", 443), "404");
    fault.remove();
  });

  test("a member that moves out to security groups of its own leaves no open route behind", async () => {
    const { space, put, serve } = await sceneIn(world, true);
    const old = await serve("web");
    await serve("blog");
    await put("web", { "group.name": `${space.name}-own`, "security-groups": ownGroup(`${space.name}-own`) });
    await newAddress(() => space.hostname("web"), old);
    await answers(world, old, web, "404");
  });

  test("a member that went public, and then moves to an internal group, leaves nothing public", async () => {
    const { space, put, serve } = await sceneIn(world);
    await serve("blog", { "group.name": space.name });
    const first = await serve("web", { scheme: "internal" });
    await put("web", open);
    const second = await newAddress(() => space.hostname("web"), first);
    await put("web", { "group.name": space.name });
    await isGone(second);
  });

  test("an open route may gain a port and IPv6 in one edit", async () => {
    const { put, serve } = await sceneIn(world);
    const hostname = await serve("web");
    await put("web", { ...bothPorts, "ip-address-type": "dualstack" });
    await admits(world, hostname, everyone, secureWeb);
  });

  test("it is applied beside a slip during an overlap", async () => {
    const { space, put, serve } = await sceneIn(world);
    const both = { "inbound-cidrs": `${office},${partner}`, "conditions.web": "[]" };
    const old = await serve("web", { ...both, scheme: "internal" });
    await put("web", { ...both, ...open });
    const next = await newAddress(() => space.hostname("web"), old);
    await put("web", { ...open, "inbound-cidrs": office, "listen-ports": "nonsense" });
    for (const hostname of [next, old]) await admits(world, hostname, ["office"], web);
  });

  test("a web ACL that a member sets while it moves ends the overlap", async () => {
    const { space, put, serve } = await sceneIn(world);
    const group = { "group.name": space.name };
    const acl = { "wafv2-acl-arn": world.aws.waf.addWebAcl(`${space.name}-moved`).arn };
    await serve("blog", { ...group, ...acl });
    const old = await serve("web");
    await put("web", group);
    await newAddress(() => space.hostname("web"), old);
    await put("web", { ...group, ...acl });
    await isGone(old);
  });

  test("a new web ACL goes ahead of the rules of the same edit", async () => {
    const { space, put, serve, now } = await sceneIn(world);
    await serve("web");
    const seen = afterEachWrite(
      world,
      () => `${now().rules.length} ${world.aws.waf.associations.has(only(now().balancers).arn)}`,
    );
    const acl = world.aws.waf.addWebAcl(`${space.name}-first`).arn;
    await put("web", { "wafv2-acl-arn": acl }, { paths: { "/": "web", "/api": "web" } });
    await eventually(() => expect(now().rules).toHaveLength(2));
    expect(seen().filter((state) => state.startsWith("2"))).toEqual(["2 true"]);
  });

  test("it does not wait for a prefix list that does not exist", async () => {
    const { space, put, serve } = await sceneIn(world);
    const hostname = await serve("web");
    await put("web", { "inbound-cidrs": office, "security-group-prefix-lists": "pl-0123" });
    await space.event(ingresses, "web", /Warning FailedDeployModel.*pl-0123/);
    expect(admitted(world, hostname, web)).toEqual(["office"]);
    await space.delete(ingresses, "web");
  });

  test("it ends the overlap of a load balancer whose groups are the user's own", async () => {
    const { space, put, serve } = await sceneIn(world);
    const old = await serve("web", { "security-groups": ownGroup(space.name) });
    await put("web", open);
    await newAddress(() => space.hostname("web"), old);
    await put("web", { ...open, "inbound-cidrs": office });
    await isGone(old);
  });

  test("it reaches a port that stays because AWS refuses the new one", async () => {
    const { space, put, serve } = await sceneIn(world);
    const hostname = await serve("web");
    await put("web", { "certificate-arn": certificate.replace(/.{4}$/, "0000"), "inbound-cidrs": office });
    await space.event(ingresses, "web", /Warning FailedDeployModel.*CertificateNotFound/);
    expect(admitted(world, hostname, web)).toEqual(["office"]);
    await space.delete(ingresses, "web");
  });

  test("it is applied although the rest of the edit is invalid", async () => {
    const { space, put, serve } = await sceneIn(world);
    const hostname = await serve("web", bothPorts);
    await put("web", { ...bothPorts, ...login, "inbound-cidrs": office, "healthcheck-interval-seconds": "soon" });
    await space.event(ingresses, "web", /Warning InvalidAnnotation.*soon/);
    await admits(world, hostname, ["office"], secureWeb);
    await answers(world, hostname, secureWeb, "login, web-web");
    await answers(world, hostname, web, "HTTP_301");
  });

  test("so are a condition, a deleted path and a web ACL", async () => {
    const { space, put, serve, now } = await sceneIn(world);
    const hostname = await serve("web", {}, { paths: { "/a": "web", "/b": "web" } });
    const acl = world.aws.waf.addWebAcl(space.name).arn;
    const edit = { "conditions.web": fromOffice, "wafv2-acl-arn": acl, "healthcheck-interval-seconds": "soon" };
    await put("web", edit, { paths: { "/a": "web" } });
    await admits(world, hostname, ["office"], { ...web, path: "/a" });
    await eventually(() => expect(world.aws.waf.associations.get(only(now().balancers).arn)).toBe(acl));
    await put("web", { ...edit, "inbound-cidrs": office }, { paths: { "/a": "web" } });
    await eventually(() => expect(only(now().securityGroups).ingress.map(({ peer }) => peer)).toEqual([office]));
    expect([now().rules.length, admitted(world, hostname, { ...web, path: "/a" })]).toEqual([1, ["office"]]);
  });
});

test("a class that sets another scheme is a request, and one that drops a restriction is not", async () => {
  const { space, serve } = await sceneIn(world);
  const classes = {
    private: { scheme: "internal", inboundCIDRs: [office] },
    public: { ...open, inboundCIDRs: [office] },
    bare: open,
  };
  for (const [name, spec] of Object.entries(classes)) {
    const parameters = { apiGroup: "elbv2.k8s.aws", kind: "IngressClassParams", name };
    await world.root.apply(
      { apiVersion: "elbv2.k8s.aws/v1beta1", kind: "IngressClassParams", metadata: { name }, spec },
      {
        apiVersion: "networking.k8s.io/v1",
        kind: "IngressClass",
        metadata: { name },
        spec: { controller: "ingress.k8s.aws/alb", parameters },
      },
    );
  }
  const use = (ingressClassName: string) => space.patch(ingresses, "web", { spec: { ingressClassName } });
  const old = await serve("web");
  await use("private");
  await admits(world, old, ["office"], web);
  await use("public");
  const next = await newAddress(() => space.hostname("web"), old);
  await use("bare");
  await space.event(
    ingresses,
    "web",
    /Warning ChangeHeld.*inbound-cidrs of IngressClassParams public no longer applies/,
  );
  expect(admitted(world, next, web)).toEqual(["office"]);
});

test("plan says how access would change", async () => {
  const { space, serve } = await sceneIn(world);
  await serve("web", { "inbound-cidrs": office });
  const { apiVersion, kind, spec } = await space.get(ingresses, "web");
  await annotate(space, "web", { "ballast/paused": "true" });
  await annotate(space, "web", { "inbound-cidrs": null });
  const metadata = { name: "web", annotations: { [alb("target-type")]: "ip", "ballast/paused": "false" } };
  const input = JSON.stringify({ apiVersion, kind, metadata, spec });
  const vpc = `--aws-vpc-id=${world.network.vpc.id}`;
  const { stdout } = await ballast(world, ["plan", "-f", "-", "-n", space.name, "--cluster-name=sandbox", vpc], {
    input,
  });
  expect(stdout).toMatch(/access to host web.example.com, path \/\*\n +becomes reachable from 0.0.0.0\/0\n/);
});

test("members that come and go never widen their neighbours' access", async () => {
  const scenes = await Promise.all([1, 2, 3, 4].map(() => sceneIn(world, true)));
  const [leaving, joining, narrowing, forgotten] = scenes;
  const guard = { "inbound-cidrs": office, ...bothPorts, "ssl-redirect": "443" };
  for (const { serve } of [leaving, joining, forgotten]) await serve("guard", guard);
  const [left, joined, narrowed, lost] = await Promise.all(scenes.map(({ serve }) => serve("web", bothPorts)));
  const [plain, held] = [await sceneIn(world, true), await sceneIn(world)];
  await plain.serve("web");
  const loggedIn = await held.serve("web", { ...https, ...login });
  await restartWith(world, "aged");
  const seen = [left, joined, lost].map((hostname) => watch(hostname, secureWeb));

  await leaving.space.delete(ingresses, "guard");
  await leaving.space.event(ingresses, "web", /Warning ChangeHeld.*keeps .*inbound-cidrs.*which no member/);
  expect(met(world, left, web)).toBe("HTTP_301");
  await joining.put("public", { ...https, ...open });
  await joining.put("list", { ...https, "security-group-prefix-lists": "pl-0123" });
  await joining.put("front", { ...https, "enable-frontend-nlb": "true", "frontend-nlb-scheme": "internet-facing" });
  await joining.put("weak", { ...https, "ssl-policy": "ELBSecurityPolicy-TLS-1-0-2015-04" });
  for (const name of ["public", "list", "front", "weak"])
    await joining.space.event(ingresses, name, /Warning GroupConflict.*(becomes reachable|weaker).*joins the group/);
  await plain.put("secure", { ...bothPorts, "ssl-redirect": "443" });
  await plain.space.event(ingresses, "secure", /Warning GroupConflict.*web.example.com.*no longer served/);
  expect(stackIn(world, joining.space.name).balancers).toHaveLength(1);
  await narrowing.put("guard", { "inbound-cidrs": office });
  await narrowing.space.event(ingresses, "web", /Warning AccessNarrowed.*only from 203.0.113.0\/24.*guard joins/);
  await admits(world, narrowed, ["office"], web);

  const blank = await sceneIn(world);
  await blank.serve("web", { "inbound-cidrs": " , " });
  await networkService(blank.space, { "ssl-cert": "" });
  await addressOfService(blank.space);

  await world.controller.stop();
  await forgotten.space.delete(ingresses, "guard");
  await held.put("web", https);
  await restartWith(world, "lost");
  await held.space.event(ingresses, "web", /Warning ChangeHeld.*no longer requires authentication.*no record/);
  await blank.space.event(ingresses, "web", /Warning IneffectiveAnnotation.*inbound-cidrs is empty/);
  await blank.space.event(services, "web", /Warning IneffectiveAnnotation.*ssl-cert is empty/);
  await forgotten.space.gone(ingresses, "guard");
  await forgotten.space.event(ingresses, "web", /Warning ChangeHeld.*keeps .*ssl-redirect/);
  expect([met(world, lost, web), met(world, loggedIn, secureWeb)]).toEqual(["HTTP_301", "login, web-web"]);
  expect(seen.flatMap((stop) => stop())).toEqual(["office", "office", "office"]);
  await leaving.put("web", { ...bothPorts, "inbound-cidrs": "0.0.0.0/0" });
  await admits(world, left, everyone, secureWeb);
});
