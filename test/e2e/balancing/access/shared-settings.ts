// What a class or another member sets, and what `plan` says of it.
import { expect, test } from "vitest";
import { ingresses, services } from "../../../../src/api/resources.ts";
import { alb, annotate, stackIn } from "../../../support/balancers.ts";
import { ballast } from "../../../support/command.ts";
import type { World } from "../../../support/world.ts";
import {
  addressOfService,
  admits,
  admitted,
  bothPorts,
  everyone,
  fixtureIn,
  https,
  login,
  met,
  networkService,
  newAddress,
  office,
  open,
  restartWith,
  secureWeb,
  watch,
  web,
} from "../access-fixture.ts";

export function testSharedSettings(world: World) {
  test("a class that sets another scheme is a request, and one that drops a restriction is not", async () => {
    const { space, serve } = await fixtureIn(world);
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
    const { space, serve } = await fixtureIn(world);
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
    const scenes = await Promise.all([1, 2, 3, 4].map(() => fixtureIn(world, true)));
    const [leaving, joining, narrowing, forgotten] = scenes;
    const guard = { "inbound-cidrs": office, ...bothPorts, "ssl-redirect": "443" };
    for (const { serve } of [leaving, joining, forgotten]) await serve("guard", guard);
    const [left, joined, narrowed, lost] = await Promise.all(scenes.map(({ serve }) => serve("web", bothPorts)));
    const [plain, held] = [await fixtureIn(world, true), await fixtureIn(world)];
    await plain.serve("web");
    const loggedIn = await held.serve("web", { ...https, ...login });
    await restartWith(world, "aged");
    const seen = [left, joined, lost].map((hostname) => watch(world, hostname, secureWeb));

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

    const blank = await fixtureIn(world);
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
}
