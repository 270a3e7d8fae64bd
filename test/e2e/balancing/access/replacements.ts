// Replacing a load balancer.
import { describe, expect, test } from "vitest";
import { ingresses } from "../../../../src/api/resources.ts";
import { only } from "../../../support/balancers.ts";
import { eventually, type World } from "../../../support/world.ts";
import {
  addressOfService,
  admits,
  admitted,
  everyone,
  fixtureIn,
  hostOf,
  isGone,
  networkService,
  newAddress,
  office,
  open,
  partner,
  ranges,
  watch,
  web,
} from "../access-fixture.ts";

/** An Ingress or a Service, with a way to give it a scheme and an allow-list. */
async function exposed(world: World, kind: string) {
  const { space, put, now } = await fixtureIn(world);
  const set = (scheme: string, list?: string) =>
    kind === "Ingress"
      ? put("web", { scheme, ...(list && { "inbound-cidrs": list }) })
      : networkService(space, { scheme, ...(list && ranges(list)) });
  const warning = (pattern: RegExp) => space.event(ingresses, "web", pattern);
  return { set, now, warning, address: () => (kind === "Ingress" ? space.hostname("web") : addressOfService(space)) };
}

export function testReplacements(world: World) {
  describe.concurrent.each(["Ingress", "Service"])("replacing the load balancer of an %s", (kind) => {
    test("going internal without the allow-list never opens the public one, which is deleted once the new one serves", async () => {
      const { set, address, now } = await exposed(world, kind);
      await set("internet-facing", office);
      const old = await address();
      await admits(world, old, ["office"], web);
      const seen = watch(world, old);
      await set("internal");
      await admits(world, await newAddress(address, old), everyone, web);
      await isGone(world, old);
      expect(seen()).toEqual(["office", ""]);
      await eventually(() => expect(now().securityGroups).toHaveLength(1));
    });

    test("going public with an allow-list keeps the old one's clients, until a later edit shuts some out", async () => {
      const { set, address } = await exposed(world, kind);
      await set("internal");
      const old = await address();
      await admits(world, old, everyone, web);
      const seen = watch(world, old);
      await set("internet-facing", `${office},${partner}`);
      const next = await newAddress(address, old);
      await admits(world, next, ["office", "partner"], web);
      expect(seen()).toEqual([everyone.join()]);
      await set("internet-facing", office);
      for (const hostname of [next, old]) await admits(world, hostname, ["office"], web);
    });

    test("a scheme that becomes empty during the overlap does not lead back to the old one", async () => {
      const { set, address, warning } = await exposed(world, kind);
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
      const { space, put, serve } = await fixtureIn(world);
      const name = { "load-balancer-name": space.name };
      const hostname = await serve("web", { ...name, ...before });
      await put("web", { ...name, ...after });
      await space.event(ingresses, "web", /Warning ReplacementHeld.*changes are held/);
      expect(admitted(world, hostname, web)).toEqual(clients);
    });

    test("one that must go first waits until its web ACL is set", async () => {
      const { space, put, serve, now } = await fixtureIn(world);
      const [name, acl] = [{ "load-balancer-name": space.name }, world.aws.waf.addWebAcl(space.name).arn];
      await serve("web", { ...name, "wafv2-acl-arn": acl });
      await put("web", { ...name, ...open, "ballast/allow-downtime": "true" });
      await space.event(ingresses, "web", /Warning ReplacementHeld.*web ACL or mutual TLS that no annotation sets/);
      expect(only(now().balancers).scheme).toBe("internal");
    });

    test("a narrowing reaches it, and a renamed route keeps serving there", async () => {
      const { space, put, serve } = await fixtureIn(world);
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
}
