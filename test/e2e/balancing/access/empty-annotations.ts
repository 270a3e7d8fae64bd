// Annotations that a chart renders empty.
import { describe, expect, test } from "vitest";
import { targetGroupBindings } from "../../../../src/api/binding.ts";
import { ingresses, services } from "../../../../src/api/resources.ts";
import { annotate, answers, only, settled } from "../../../support/balancers.ts";
import type { World } from "../../../support/world.ts";
import {
  addressOfService,
  admits,
  admitted,
  certificateOf,
  everyone,
  fixtureIn,
  fromOffice,
  https,
  login,
  met,
  networkService,
  office,
  open,
  ownGroup,
  ranges,
  secureWeb,
  web,
} from "../access-fixture.ts";

export function testEmptyAnnotations(world: World) {
  describe.concurrent("an annotation that a chart renders empty", () => {
    test.each([
      ["inbound-cidrs", ""],
      ["inbound-cidrs", " , "],
      ["security-groups", ""],
      ["conditions.web", "[]"],
    ])("%s: %j is held, and removing it is applied", async (key, blank) => {
      const { space, serve } = await fixtureIn(world);
      const values = {
        "inbound-cidrs": office,
        "security-groups": ownGroup(world, space.name),
        "conditions.web": fromOffice,
      };
      const hostname = await serve("web", { [key]: values[key] });
      const before = admitted(world, hostname, web);
      await annotate(space, "web", { [key]: blank });
      await space.event(ingresses, "web", new RegExp(`Warning ChangeHeld.*${key} is empty.*remove it`));
      expect(admitted(world, hostname, web)).toEqual(before);
      expect(before).not.toContain("stranger");
      await annotate(space, "web", { [key]: null });
      await admits(world, hostname, everyone, web);
    });

    test.each(["listen-ports", "auth-type"])("%s keeps the authentication", async (key) => {
      const { space, serve } = await fixtureIn(world);
      const hostname = await serve("web", { ...https, ...login });
      await annotate(space, "web", { [key]: "" });
      await space.event(ingresses, "web", new RegExp(`Warning .*${key}`));
      expect([web, secureWeb].map((request) => met(world, hostname, request))).toEqual(["refused", "login, web-web"]);
    });

    test("a Service keeps its TLS, and is narrowed meanwhile", async () => {
      const { space, now } = await fixtureIn(world);
      await networkService(space, { "ssl-cert": certificateOf(world) });
      const hostname = await addressOfService(space);
      await networkService(space, { "ssl-cert": "", ...ranges(office) });
      await space.event(services, "web", /Warning ChangeHeld.*without TLS.*ssl-cert is empty/);
      await admits(world, hostname, ["office"]);
      expect(only(now().listeners).protocol).toBe("TLS");
    });

    test.each([{}, { "disable-nlb-sg": "true" }])("a Service with %j keeps its source ranges", async (more) => {
      const { space } = await fixtureIn(world);
      const base = { ...open, ...more, "target-group-attributes": "preserve_client_ip.enabled=true" };
      await networkService(space, { ...base, ...ranges(office) });
      const hostname = await addressOfService(space);
      await networkService(space, { ...base, ...ranges("") });
      await space.event(services, "web", /Warning ChangeHeld.*becomes reachable from 0.0.0.0\/0/);
      expect(JSON.stringify(await space.list(targetGroupBindings))).not.toContain("0.0.0.0/0");
      if (!more["disable-nlb-sg"]) expect(admitted(world, hostname)).toEqual(["office"]);
    });

    test.each(["group.name", "group.order", "enable-frontend-nlb"])(
      "%s keeps the routes where they are",
      async (key) => {
        const { space, serve, now } = await fixtureIn(world, true);
        await serve("app", {}, web);
        const hostname = await serve("web", { "group.order": "-1", "enable-frontend-nlb": "true" });
        await answers(world, hostname, web, "web-web");
        await annotate(space, "web", { [key]: "" });
        await space.event(ingresses, "web", new RegExp(`Warning ChangeHeld.*${key}.*empty`));
        expect([met(world, hostname, web), now().balancers.length]).toEqual(["web-web", 2]);
      },
    );

    test("on a new object it counts as absent", async () => {
      const { space, serve } = await fixtureIn(world);
      const keys = ["inbound-cidrs", "security-groups", "listen-ports", "auth-type", "scheme", "group.name"];
      await admits(world, await serve("web", Object.fromEntries(keys.map((key) => [key, ""]))), everyone, web);
      await settled(world, `ingress:${space.name}/web`);
      expect((await space.events(ingresses, "web")).filter(({ type }) => type === "Warning")).toEqual([]);
    });
  });
}
