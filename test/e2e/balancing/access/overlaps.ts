// While old and new routes both serve.
import { describe, expect, test } from "vitest";
import { ingresses } from "../../../../src/api/resources.ts";
import { afterEachWrite, answers, only } from "../../../support/balancers.ts";
import { eventually, type World } from "../../../support/world.ts";
import {
  admits,
  admitted,
  balancerAt,
  bothPorts,
  everyone,
  fixtureIn,
  fromOffice,
  hostOf,
  https,
  isGone,
  login,
  met,
  newAddress,
  office,
  open,
  secureWeb,
  watch,
  web,
} from "../access-fixture.ts";

export function testOverlaps(world: World) {
  describe.concurrent("new clients reach nothing that is on its way out", () => {
    test("a public frontend", async () => {
      const { put, serve, now } = await fixtureIn(world);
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
      const { space, put, serve, now } = await fixtureIn(world);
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
    test("authentication, a condition and a member's deletion reach the old load balancer, which keeps serving the rest", async () => {
      const { space, put, serve } = await fixtureIn(world, true);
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
      const { space, put, serve } = await fixtureIn(world);
      const old = await serve("web");
      await put("web", open);
      await newAddress(() => space.hostname("web"), old);
      await put("web", { ...open, ...https });
      await isGone(world, old);
    });

    test("the successor gets the web ACL and the mutual TLS that no annotation sets any more", async () => {
      const { space, put, serve } = await fixtureIn(world);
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
      const { space, put, serve } = await fixtureIn(world, true);
      const old = await serve("guard", { "inbound-cidrs": office });
      await serve("web");
      const seen = watch(world, old);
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
      const { space, put, serve } = await fixtureIn(world, true);
      const old = await serve("guard", { "inbound-cidrs": office });
      await serve("web");
      await put("guard", { "group.name": `${space.name}-next`, "inbound-cidrs": office });
      await newAddress(() => space.hostname("guard"), old);
      await put("guard");
      await space.event(ingresses, "web", /Warning ChangeHeld.*keeps inbound-cidrs/);
      expect(admitted(world, old, web)).toEqual(["office"]);
    });

    test("a move into a wider group is held until the member itself specifies that access", async () => {
      const { space, put, serve } = await fixtureIn(world, true);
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
}
