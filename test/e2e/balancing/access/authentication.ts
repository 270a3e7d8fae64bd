// Authentication and rule conditions.
import { describe, expect, test } from "vitest";
import { ingresses } from "../../../../src/api/resources.ts";
import { alb, answers, stackIn } from "../../../support/balancers.ts";
import { eventually, type World } from "../../../support/world.ts";
import {
  admits,
  admitted,
  bothPorts,
  everyone,
  fixtureIn,
  fromOffice,
  hostOf,
  https,
  login,
  met,
  secureWeb,
  watch,
  web,
} from "../access-fixture.ts";

export function testAuthentication(world: World) {
  describe.concurrent("authentication and conditions", () => {
    test("plain HTTP redirects, whether the authentication is there from the start or comes later", async () => {
      const { put, serve } = await fixtureIn(world, true);
      const hostname = await serve("web", { ...bothPorts, ...login });
      await serve("blog", bothPorts);
      expect([web, hostOf("blog")].map((request) => met(world, hostname, request))).toEqual([
        "HTTP_301",
        expect.stringMatching(/^blog-web/),
      ]);
      await put("blog", { ...bothPorts, ...login });
      await answers(world, hostname, hostOf("blog"), "HTTP_301");
    });

    test("a copy of the Ingress with the authentication takes over from it, ahead of the rule behind both", async () => {
      const { space, serve } = await fixtureIn(world, true);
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
      const { space, put, serve } = await fixtureIn(world);
      await space.app("next", { replicas: 1 });
      const hostname = await serve("web", { "conditions.web": fromOffice });
      const seen = watch(world, hostname);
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
      const { space, put, serve } = await fixtureIn(world);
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
      const { space, put, serve } = await fixtureIn(world);
      const [guarded, second] = [{ "conditions.web": fromOffice }, { ...web, path: "/b" }];
      const hostname = await serve("web", guarded, { paths: { "/a": "web", "/b": "web" } });
      const seen = watch(world, hostname, second);
      await put("web", guarded, { paths: { "/a": "web", "/b": "next" } });
      await space.event(ingresses, "web", /Warning ChangeHeld.*no longer served.*next does not exist/);
      await space.app("next", { replicas: 1 });
      await space.event(ingresses, "web", /Warning ChangeHeld.*no longer limited.*"\[\]" for none/);
      expect([...seen(), admitted(world, hostname, second).join()].filter((one) => one !== "office")).toEqual([]);
      await put("web", { ...guarded, "conditions.next": "[]" }, { paths: { "/a": "web", "/b": "next" } });
      await admits(world, hostname, everyone, second);
    });

    test("a new path without conditions is a request, also beneath one that has them", async () => {
      const { space, put, serve, now } = await fixtureIn(world);
      await space.app("next", { replicas: 1 });
      const guarded = { "conditions.web": fromOffice };
      const hostname = await serve("web", guarded, { paths: { "/": "web", "/api": "web" } });
      await put("web", guarded);
      await eventually(() => expect(now().rules).toHaveLength(1));
      await put("web", guarded, { paths: { "/": "web", "/api": "next" } });
      await admits(world, hostname, everyone, { ...web, path: "/api" });
      expect(admitted(world, hostname, web)).toEqual(["office"]);
    });

    test("leaving a Service that carries the authentication is held", async () => {
      const { space, put, serve } = await fixtureIn(world);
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
}
