// The checker's reading of Gateway API objects, against writes that are made by hand.
import { expect, test } from "vitest";
import { resolve } from "../../../sandbox/checker/declared.ts";
import { GatewayObjects } from "../../../sandbox/checker/gateways/objects.ts";
import { accessFixture, anyone, office } from "./access-fixture.ts";

const owner = "HTTPRoute shop/web on shop/edge";
const prefix = (value: string) => [{ path: { type: "PathPrefix", value } }];
const login = [{ type: "ExtensionRef", extensionRef: { name: "login" } }];
const blue = { name: "blue", port: 80 };
const remote = { namespace: "far", name: "green", port: 80 };

function declare(objects: GatewayObjects, { rules = [{ backendRefs: [blue] }], named = "edge", grants = "", ...spec }) {
  const metadata = (name: string, namespace = "shop") => ({ namespace, name });
  const listeners = [
    { name: "http", port: 80, protocol: "HTTP" },
    { name: "https", port: 443, protocol: "HTTPS" },
  ];
  const infrastructure = { parametersRef: { name: named } };
  objects.gateways.set("shop/edge", { metadata: metadata("edge"), spec: { listeners, infrastructure } });
  objects.balancerConfigurations.set("shop/edge", { spec: { scheme: "internet-facing", ...spec } });
  objects.ruleConfigurations.set("shop/login", { spec: { actions: [{ type: "authenticate-cognito" }] } });
  const granted = { from: [{ kind: "HTTPRoute", namespace: "shop" }], to: [{ kind: "Service", name: grants }] };
  objects.grants.set("far/shop", { metadata: metadata("shop", "far"), spec: granted });
  const route = { parentRefs: [{ name: "edge" }], hostnames: ["web.example.com"], rules };
  objects.routes.set("HTTPRoute shop/web", { kind: "HTTPRoute", metadata: metadata("web"), spec: route });
  objects.update();
}

test("a request is owed the longest prefix's backends that have a weight and, in another namespace, a grant", () => {
  const declared = new Map();
  const objects = new GatewayObjects(
    () => [],
    () => true,
    (one, declaration) => declared.set(one, declaration),
  );
  const rules = [
    { matches: prefix("/"), backendRefs: [blue, { ...remote, weight: 0 }] },
    { matches: prefix("/api"), backendRefs: [remote], filters: login },
  ];
  const owed = (path: string, port = 443) =>
    resolve(declared, owner, { host: "web.example.com", path, port, client: "198.51.100.1" });
  const [near, far] = ["shop/blue", "far/green"].map((service) => [{ service, port: 80 }]);
  declare(objects, { rules, grants: "green" });
  expect([owed("/apis"), owed("/api/1"), owed("/api", 80)?.status]).toEqual([
    { authentication: false, backends: near, standby: far },
    { authentication: true, backends: far, standby: [] },
    "HTTP_301",
  ]);
  declare(objects, { rules, grants: "another" });
  expect([owed("/")?.standby, owed("/api")]).toEqual([[], undefined]);
});

test.each([
  ["an empty list", { sourceRanges: [] }, "source range"],
  ["a configuration that does not exist", { named: "egde" }, "source range"],
  ["a list that is taken out", {}, undefined],
])("opening a Gateway's port after %s", async (_, edit, violation) => {
  const { objects, balancer, found } = await accessFixture();
  declare(objects.gateways, { sourceRanges: [office] });
  const edge = balancer("shop/edge", { isGateway: true });
  await edge.grant(office);
  await edge.rule();
  declare(objects.gateways, edit);
  await edge.grant(anyone);
  expect(found()).toEqual(violation ? [`${owner}: widened, ${violation}, AuthorizeSecurityGroupIngress`] : []);
});

test.each([
  ["a backend with no grant", { backendRefs: [remote] }, "route"],
  ["a configuration that does not exist", { backendRefs: [blue], filters: [{ extensionRef: { name: "x" } }] }, "route"],
  ["a login", { backendRefs: [blue], filters: login }, "authentication"],
])("a plain forward for a rule with %s", async (_, rule, violation) => {
  const { objects, balancer, found } = await accessFixture();
  objects.setService("far/green", { metadata: { namespace: "far", name: "green" } });
  declare(objects.gateways, { rules: [rule] });
  const edge = balancer("shop/edge", { isGateway: true });
  await edge.grant(anyone, 443);
  await edge.rule({ port: 443 });
  expect(found()).toEqual([`${owner}: widened, ${violation}, CreateRule`]);
});
