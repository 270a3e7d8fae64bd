// Nothing holds up an edit that narrows access.
import { describe, expect, test } from "vitest";
import { ingresses } from "../../../../src/api/resources.ts";
import { afterEachWrite, answers, only } from "../../../support/balancers.ts";
import { eventually, type World } from "../../../support/world.ts";
import {
  admits,
  admitted,
  bothPorts,
  certificateOf,
  everyone,
  fixtureIn,
  fromOffice,
  hostOf,
  https,
  isGone,
  login,
  newAddress,
  office,
  open,
  ownGroup,
  partner,
  secureWeb,
  web,
} from "../access-fixture.ts";

export function testNarrowing(world: World) {
  describe.concurrent("narrowing", () => {
    const many = (count: number) => [office, ...Array.from({ length: count - 1 }, (_, n) => `192.0.${n}.0/24`)].join();

    test("any list that fits the quota is applied, and one that does not cuts no one off", async () => {
      const { space, put, serve, now } = await fixtureIn(world);
      const hostname = await serve("web", bothPorts);
      await put("web", { ...bothPorts, "inbound-cidrs": many(31) });
      await space.event(ingresses, "web", /Warning FailedDeployModel.*RulesPerSecurityGroupLimitExceeded/);
      expect(admitted(world, hostname, web)).toEqual(everyone);
      await put("web", { ...bothPorts, "inbound-cidrs": many(30) });
      await admits(world, hostname, ["office"], web);
      await eventually(() => expect(only(now().securityGroups).ingress).toHaveLength(60));
    });

    test("it does not wait behind a call that is denied", async () => {
      const { space, put, serve, now } = await fixtureIn(world, true);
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
      const { space, put, serve } = await fixtureIn(world, true);
      const old = await serve("web");
      await serve("blog");
      await put("web", { "group.name": `${space.name}-own`, "security-groups": ownGroup(world, `${space.name}-own`) });
      await newAddress(() => space.hostname("web"), old);
      await answers(world, old, web, "404");
    });

    test("a member that went public, and then moves to an internal group, leaves nothing public", async () => {
      const { space, put, serve } = await fixtureIn(world);
      await serve("blog", { "group.name": space.name });
      const first = await serve("web", { scheme: "internal" });
      await put("web", open);
      const second = await newAddress(() => space.hostname("web"), first);
      await put("web", { "group.name": space.name });
      await isGone(world, second);
    });

    test("an open route may gain a port and IPv6 in one edit", async () => {
      const { put, serve } = await fixtureIn(world);
      const hostname = await serve("web");
      await put("web", { ...bothPorts, "ip-address-type": "dualstack" });
      await admits(world, hostname, everyone, secureWeb);
    });

    test("it is applied beside a mistake during an overlap", async () => {
      const { space, put, serve } = await fixtureIn(world);
      const both = { "inbound-cidrs": `${office},${partner}`, "conditions.web": "[]" };
      const old = await serve("web", { ...both, scheme: "internal" });
      await put("web", { ...both, ...open });
      const next = await newAddress(() => space.hostname("web"), old);
      await put("web", { ...open, "inbound-cidrs": office, "listen-ports": "nonsense" });
      for (const hostname of [next, old]) await admits(world, hostname, ["office"], web);
    });

    test("a web ACL that a member sets while it moves ends the overlap", async () => {
      const { space, put, serve } = await fixtureIn(world);
      const group = { "group.name": space.name };
      const acl = { "wafv2-acl-arn": world.aws.waf.addWebAcl(`${space.name}-moved`).arn };
      await serve("blog", { ...group, ...acl });
      const old = await serve("web");
      await put("web", group);
      await newAddress(() => space.hostname("web"), old);
      await put("web", { ...group, ...acl });
      await isGone(world, old);
    });

    test("one that the old load balancer has too does not end it", async () => {
      const { space, put, serve } = await fixtureIn(world);
      const acl = { "wafv2-acl-arn": world.aws.waf.addWebAcl(`${space.name}-both`).arn };
      const group = { "group.name": space.name };
      const old = await serve("web", acl);
      await put("web", { ...group, "wafv2-acl-arn": "none" });
      const moved = world.aws.elb.loadBalancerNamed(await newAddress(() => space.hostname("web"), old));
      await put("web", { ...group, ...acl });
      await eventually(() => expect(world.aws.waf.associations.has(moved.arn)).toBe(true));
      // The reconcile that attached it has ended once a later edit is applied.
      await put("web", { ...group, ...acl, tags: "later=edit" });
      await eventually(() => expect(moved.tags.later).toBe("edit"));
      expect(world.aws.elb.loadBalancerNamed(old)).toBeDefined();
    });

    test("a new web ACL goes ahead of the rules of the same edit", async () => {
      const { space, put, serve, now } = await fixtureIn(world);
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
      const { space, put, serve } = await fixtureIn(world);
      const hostname = await serve("web");
      await put("web", { "inbound-cidrs": office, "security-group-prefix-lists": "pl-0123" });
      await space.event(ingresses, "web", /Warning FailedDeployModel.*pl-0123/);
      expect(admitted(world, hostname, web)).toEqual(["office"]);
      await space.delete(ingresses, "web");
    });

    test("it ends the overlap of a load balancer whose groups are the user's own", async () => {
      const { space, put, serve } = await fixtureIn(world);
      const old = await serve("web", { "security-groups": ownGroup(world, space.name) });
      await put("web", open);
      await newAddress(() => space.hostname("web"), old);
      await put("web", { ...open, "inbound-cidrs": office });
      await isGone(world, old);
    });

    test("it reaches a port that stays because AWS refuses the new one", async () => {
      const { space, put, serve } = await fixtureIn(world);
      const hostname = await serve("web");
      await put("web", { "certificate-arn": certificateOf(world).replace(/.{4}$/, "0000"), "inbound-cidrs": office });
      await space.event(ingresses, "web", /Warning FailedDeployModel.*CertificateNotFound/);
      expect(admitted(world, hostname, web)).toEqual(["office"]);
      await space.delete(ingresses, "web");
    });

    test("it is applied although the rest of the edit is invalid", async () => {
      const { space, put, serve } = await fixtureIn(world);
      const hostname = await serve("web", bothPorts);
      await put("web", { ...bothPorts, ...login, "inbound-cidrs": office, "healthcheck-interval-seconds": "soon" });
      await space.event(ingresses, "web", /Warning InvalidAnnotation.*soon/);
      await admits(world, hostname, ["office"], secureWeb);
      await answers(world, hostname, secureWeb, "login, web-web");
      await answers(world, hostname, web, "HTTP_301");
    });

    test("so are a condition, a deleted path and a web ACL", async () => {
      const { space, put, serve, now } = await fixtureIn(world);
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
}
