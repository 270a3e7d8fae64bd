// A mistake is not a request to delete, and one fault stays one fault.
import { describe, expect, test } from "vitest";
import { ingresses, namespaces, services } from "../../../src/api/resources.ts";
import {
  afterEachWrite,
  annotate,
  answers,
  driftChecks,
  nlb,
  nothing,
  only,
  settled,
  someoneElse,
  stackIn,
} from "../../support/balancers.ts";
import { eventually, useWorld } from "../../support/world.ts";
import { addressOfService, fixtureIn, flags, hostOf, met, networkService, restartWith } from "./access-fixture.ts";

const world = useWorld({ controller: { flags } });
const web = hostOf("web");
const classKey = "kubernetes.io/ingress.class";

describe.concurrent("an object that nothing claims any more", () => {
  test.each([false, true])(
    "an Ingress with a mistyped class is served until its deletion is confirmed (in a group: %s)",
    async (isGroup) => {
      const { space, serve } = await fixtureIn(world, isGroup);
      const hostname = await serve("web");
      await answers(world, hostname, web, "web-web");
      await annotate(space, "web", { [classKey]: "albb" });
      await space.event(ingresses, "web", /Warning DeletionHeld.*"albb".*ballast\/confirm-deletion/);
      await serve("blog");
      expect(met(world, hostname, web)).toBe("web-web");
      await annotate(space, "web", { "ballast/confirm-deletion": "true" });
      await eventually(() => expect(met(world, hostname, web)).toBe(isGroup ? "404" : "gone"));
    },
  );

  test.each(["LoadBalancer", "NodePort"])("a %s Service that loses its type annotation is served", async (type) => {
    const { space, now } = await fixtureIn(world);
    // Made as another type, it gets no class from the webhook.
    await networkService(space, {}, "NodePort");
    await settled(world, `service:${space.name}/web`);
    if (type === "LoadBalancer") {
      await networkService(space, {}, type);
      await addressOfService(space);
    }
    expect((await space.get(services, "web")).spec.loadBalancerClass).toBeUndefined();
    await space.annotate(services, "web", { [nlb("type")]: null });
    await space.event(services, "web", /Warning DeletionHeld.*has lost .*aws-load-balancer-type/);
    expect(now().listeners).toHaveLength(1);
    await space.annotate(services, "web", { "ballast/confirm-deletion": "true" });
    await eventually(() => expect(now()).toEqual(nothing));
  });
});

describe.concurrent("routes", () => {
  test("a mistyped backend leaves the old one serving, while a deleted one answers 503", async () => {
    const { space, put, serve } = await fixtureIn(world);
    const hostname = await serve("web");
    await answers(world, hostname, web, "web-web");
    await put("web", {}, { paths: { "/": "wbe" } });
    await space.event(ingresses, "web", /Warning BackendNotFound.*wbe does not exist, so the backend that it replaces/);
    expect(met(world, hostname, web)).toBe("web-web");
    await space.delete(services, "web");
    await answers(world, hostname, web, "503");
  });

  test("a served member keeps its requests, unless group.order says otherwise", async () => {
    const { space, put, serve } = await fixtureIn(world, true);
    const hostname = await serve("web");
    await serve("blog");
    await answers(world, hostname, web, "web-web");
    const seen = afterEachWrite(world, () => met(world, hostname, web));
    await serve("a-copy", {}, web);
    await space.event(ingresses, "a-copy", /Warning UnreachableRule.*group.order/);
    await serve("any-host", {}, { host: undefined });
    await answers(world, hostname, hostOf("other"), "any-host-web");
    await put("blog", {}, { ...web, paths: { "/": "web", "/api": "web" } });
    await space.event(ingresses, "blog", /Warning UnreachableRule.*web.example.com\/api/);
    expect(seen()).toEqual(["web-web"]);
    await put("a-copy", { "group.order": "-1" }, web);
    await answers(world, hostname, web, "a-copy-web");
  });

  test("a mistyped backend holds a move to another group", async () => {
    const { space, put, serve } = await fixtureIn(world, true);
    const hostname = await serve("web");
    await answers(world, hostname, web, "web-web");
    await put("web", { "group.name": `${space.name}-next` }, { paths: { "/": "wbe" } });
    await space.event(ingresses, "web", /Warning ChangeHeld.*wbe does not exist/);
    expect([await space.hostname("web"), met(world, hostname, web)]).toEqual([hostname, "web-web"]);
  });

  test("a member that is ahead stays ahead through edits of its own path and port", async () => {
    const { space, put, serve } = await fixtureIn(world, true);
    const request = { ...web, path: "/api/v1" };
    const hostname = await serve("api", {}, { ...web, paths: { "/api": "web" } });
    await serve("web");
    const more = { "listen-ports": '[{"HTTP": 80}, {"HTTP": 8080}]' };
    await put("web", more);
    await answers(world, hostname, { ...request, port: 8080 }, "web-web");
    await put("api", more, { ...web, paths: { "/api/v1": "web" } });
    await answers(world, hostname, { ...request, port: 8080 }, "api-web");
    await put("api", more, web);
    await space.event(ingresses, "api", /Warning GroupConflict.*would take requests from Ingress .*web/);
    expect([met(world, hostname, request), met(world, hostname, web)]).toEqual(["api-web", "web-web"]);
  });

  test("a member without a host does not take the requests of a default backend", async () => {
    const { space, put, serve } = await fixtureIn(world, true);
    const hostname = await serve("web");
    await space.patch(ingresses, "web", {
      spec: { defaultBackend: { service: { name: "web", port: { number: 80 } } } },
    });
    await answers(world, hostname, hostOf("other"), "web-web");
    await put("any-host", {}, { host: undefined });
    await space.event(ingresses, "any-host", /Warning GroupConflict.*group.order/);
    expect(met(world, hostname, hostOf("other"))).toBe("web-web");
  });

  test("a member past the quota of rules is refused before any write", async () => {
    const { space, put, serve, now } = await fixtureIn(world, true);
    await serve("web");
    const listener = only(now().listeners).arn;
    const mark = world.mark();
    await put("big", {}, { paths: Object.fromEntries(Array.from({ length: 300 }, (_, n) => [`/${n}`, "web"])) });
    await space.event(
      ingresses,
      "big",
      /Warning QuotaExceeded.*301 of the quota rules-per-application-load-balancer, which is 100/,
    );
    await serve("blog");
    expect(mark.writes().filter(({ input }) => input.ListenerArn === listener)).toHaveLength(1);
    expect(now().groups).toHaveLength(2);
  });
});

test("an attribute that AWS refuses holds up no other", async () => {
  const { space, put, serve, now } = await fixtureIn(world);
  await serve("web");
  const match = (input) => JSON.stringify(input).includes("no-access");
  world.aws.faults.inject({
    operation: "ModifyLoadBalancerAttributes",
    match,
    effect: { error: "InvalidConfigurationRequest" },
  });
  const attributes = "access_logs.s3.enabled=true,access_logs.s3.bucket=no-access,idle_timeout.timeout_seconds=90";
  await put("web", { "load-balancer-attributes": attributes });
  await space.event(ingresses, "web", /Warning FailedDeployModel.*InvalidConfigurationRequest/);
  expect(only(now().balancers).attributes).toEqual({ "idle_timeout.timeout_seconds": "90" });
  await space.delete(ingresses, "web");
});

test("the order of rules outlasts the loss of the records, and drift that was found is only reported", async () => {
  const [copied, drifted] = [await fixtureIn(world, true), await fixtureIn(world)];
  const hostname = await copied.serve("web");
  await answers(world, hostname, web, "web-web");
  await copied.serve("a-copy", {}, web);
  const other = await drifted.serve("web");
  await world.controller.stop();
  await someoneElse(world).elb.deleteRule({ RuleArn: only(drifted.now().rules).arn });
  await world.controller.start({ flags: [...flags, "--drift-repair=report", "--drift-interval=1s"] });
  await restartWith(world, "lost");
  await eventually(() => expect(world.controller.logs.filter(({ code }) => code === "DriftDetected")).not.toEqual([]));
  await driftChecks(world, only(drifted.now().balancers).arn, 1);
  expect([met(world, hostname, web), met(world, other, web)]).toEqual(["web-web", "404"]);
  expect(await copied.space.events(ingresses, "web")).not.toContainEqual(
    expect.objectContaining({ reason: "DriftDetected" }),
  );
  await annotate(drifted.space, "web", { tags: "team=shop" });
  await answers(world, other, web, "web-web");
});

test("a namespace's deletion is not held as a burst", async () => {
  await world.controller.restart({ flags: [...flags, "--max-deletion-burst=1"] });
  // Pods would hold the deletion up for as long as they sleep.
  const space = await world.namespace();
  const names = ["a", "b", "c"];
  const now = (name: string) => stackIn(world, `${space.name}/${name}`);
  for (const name of names) await space.ingress(name);
  for (const name of names) await space.hostname(name);
  await world.root.delete(namespaces, space.name);
  await eventually(() => expect(names.map(now)).toEqual(names.map(() => nothing)));
});
