import { describe, expect, test } from "vitest";
import { hostExpression } from "../../../src/balancing/model/hosts.ts";
import { missingGatewayClass } from "../../../src/balancing/sources/gateway/membership.ts";
import { trimGateway, trimRoute } from "../../../src/balancing/sources/index.ts";
import { missingParents } from "../../../src/balancing/stacks/decide/missing-parents.ts";
import { matchRule } from "../../../src/diagnosis/explain/decide/request.ts";
import { rivalNotes } from "../../../src/diagnosis/explain/gateway-request.ts";
import { inNamespace, touchedBy } from "../../../src/diagnosis/plan/selection.ts";
import { gateway, gatewayViewOf, listener, manifest, route, rule, to } from "../../support/gateways.ts";
import { settingsWith } from "../../support/sources.ts";

/** `Kind namespace/name`, or `Kind name`. */
function ref(text: string) {
  const [kind, key] = text.split(" ");
  const [name, namespace] = key.split("/").reverse();
  return { apiVersion: "", kind, namespace, name };
}

describe("a plan shows a Gateway", () => {
  const tls = { certificateRefs: [{ namespace: "certs", name: "tls" }] };
  const gateways = gatewayViewOf([
    gateway("ballast", [listener("HTTPS:443", { tls })]),
    manifest("ListenerSet", "team/more", { parentRef: { namespace: "shop", name: "edge" }, listeners: [] }),
    route("blog/site", [rule("/", { backendRefs: [to("db", { namespace: "data" })] })]),
    route("team/app", [rule()], { parentRefs: [{ kind: "ListenerSet", name: "more" }] }),
    route("other/app", [rule()], { parentRefs: [{ name: "mesh" }] }),
  ]);
  const objects = { view: { gateways }, candidates: () => [gateways.gateway("shop", "edge")] };
  const stack = { source: "alb-gateway", name: "shop/edge" };

  test.each([
    ["GatewayClass ballast", true],
    ["GatewayClass istio", false],
    ["HTTPRoute team/app", true],
    ["HTTPRoute other/app", false],
    ["ListenerSet team/more", true],
    ["Service data/db", true],
    ["Service blog/db", false],
    ["ReferenceGrant data/any", true],
    ["TargetGroupConfiguration data/any", true],
    ["ListenerRuleConfiguration other/any", false],
    ["Secret certs/tls", true],
    ["Namespace blog", true],
    ["IngressClass alb", false],
  ])("for %s: %s", (named, isShown) => {
    expect(touchedBy([ref(named)]).stack(stack, objects)).toBe(isShown);
  });

  test("in the namespaces of its routes", () => {
    expect(["shop", "blog", "other"].map((one) => inNamespace(one).stack(stack, objects))).toEqual([true, true, false]);
  });
});

describe("a route whose parent does not exist", () => {
  const served = [ref("Gateway infra/edge"), ref("ListenerSet shop/more")];
  const remediesOf = (parentRef: object, others: string[] = []) =>
    missingParents([trimRoute("HTTPRoute", route("site", [rule()], { parentRefs: [parentRef] }))], {
      all: [...served, ...others.map(ref)],
      served,
      isVisible: ({ namespace }) => namespace !== "unwatched",
    }).map(({ remedy }) => remedy);

  test.each([
    [{ name: "edge" }, "For Gateway infra/edge, set namespace: infra in parentRefs."],
    [{ name: "more" }, "For ListenerSet shop/more, set kind: ListenerSet in parentRefs."],
    [{ name: "egde", namespace: "infra" }, "Create it, or set name: edge in parentRefs."],
    [{ name: "public" }, "Create it, or correct parentRefs."],
  ])("is told what %j may have meant", (parentRef, remedy) => {
    expect(remediesOf(parentRef)).toEqual([remedy]);
  });

  test.each([
    ["exists", { name: "edge", namespace: "infra" }, []],
    ["may be another controller's", { name: "public" }, ["Gateway mesh/istio"]],
    ["is a mesh's Service", { group: "", kind: "Service", name: "edge" }, []],
    ["cannot be seen", { name: "edge", namespace: "unwatched" }, []],
  ])("is not reported when the parent %s", (_, parentRef, others) => {
    expect(remediesOf(parentRef, others)).toEqual([]);
  });
});

test.each([
  ["no class exists", [], true],
  ["only another controller has a class", [["istio", "istio.io/gateway-controller"]], false],
  ["its class is another controller's", [["mine", "application-networking.k8s.aws/gateway-api-controller"]], false],
  ["its class names the controller of Ingresses", [["mine", "ingress.k8s.aws/alb"]], true],
])("a Gateway that nobody serves, when %s", (_, named, isReported) => {
  const classes = named.map(([name, controllerName]) => ({ name, spec: { controllerName } }));
  const gateways = { gatewayClasses: () => classes, gatewayClass: (name) => classes.find((one) => one.name === name) };
  expect(missingGatewayClass(trimGateway(gateway("mine")), { gateways }, settingsWith()) !== undefined).toBe(
    isReported,
  );
});

describe("a request", () => {
  const request = { method: "GET", host: "a.example.com", path: "/cart", query: [["q", "ab"]], headers: [] };
  const host = (name: string) => ({ field: "host-header", values: [hostExpression(name)], regex: true });
  const path = (...values: string[]) => ({ field: "path-pattern", values, regex: false });
  const method = { field: "http-request-method", values: ["GET"] };
  const cart = path("/cart", "/cart/*");

  test.each([
    [[host("*.example.com"), cart, method], "its hostname is less specific"],
    [[host("a.example.com"), path("/*"), method], "its path is less specific"],
    [[host("a.example.com"), cart], "it has fewer conditions"],
    [[host("a.example.com"), cart, method], "of equal matches the oldest route's wins"],
  ])("is told why another route's rule comes later: %#", (conditions, why) => {
    const rules = [[host("a.example.com"), cart, method], conditions, [host("b.example.com"), cart]].map(
      (one, index) => ({ priority: index + 1, conditions: one }),
    );
    const notes = rivalNotes({ rules }, rules[0], request, ({ priority }) => ref(`HTTPRoute shop/r${priority}`));
    expect(notes.map(({ name }) => name)).toEqual([
      expect.stringContaining(`shop/r2, matches too and comes later: ${why}`),
    ]);
  });

  test("meets an escaped wildcard of a query condition only with that character", () => {
    const meets = (value: string, given: string) =>
      matchRule([{ conditions: [{ field: "query-string", values: [{ key: "q", value }] }] }], {
        ...request,
        query: [["q", given]],
      }).rule !== undefined;
    expect([meets("a*", "ab"), meets("a\\*", "ab"), meets("a\\*", "a*")]).toEqual([true, false, true]);
  });
});
