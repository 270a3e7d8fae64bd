import { expect, test } from "vitest";
import { gatewayApiKinds, installGatewayApi } from "../../../sandbox/gateway-api.ts";
import { gateways, routeResources } from "../../../src/api/gateway.ts";
import { customResourceDefinitions, defineResource, qualifiedName } from "../../../src/api/resources.ts";
import { addressOf, answerOf, edge, ownClass, routeTo } from "../../e2e/gateway/support.ts";
import { eventually, useWorld } from "../../support/world.ts";

const flags = ["--controllers=load-balancers", "--min-target-group-drain-time=0s", "--delete-orphans"];
const world = useWorld({ nodes: 1, controller: { flags } });
const clusterRoles = defineResource({
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "ClusterRole",
  plural: "clusterroles",
  namespaced: false,
});
const problems = (code: string) => world.controller.metric("ballast_problems", { code });

test("a cluster without the Gateway API is asked for Gateways alone, and hears nothing of them", async () => {
  const states = (await world.controller.metrics()).match(/^ballast_kube_caches.*gateway.*/gm);
  expect(states.filter((line) => !line.includes('state="idle"'))).toEqual([
    expect.stringMatching(/resource="gateways.gateway.networking.k8s.io",state="not-served"/),
  ]);
  expect(world.controller.logs.filter((line) => /gateway/i.test(JSON.stringify(line)))).toEqual([]);
});

test("deleting every CRD ends, and the Gateway that comes back adopts its load balancer without a write", async () => {
  const space = await world.namespace();
  await installGatewayApi(world.kube);
  await space.app("web");
  await space.apply(ownClass, edge, routeTo("web"));
  const address = await addressOf(space);
  await eventually(() => expect(answerOf(world, address, "/web")).toBe(2));
  const isRemoval = ({ operation }) => /^(Delete|Deregister|Revoke|Modify|CreateLoadBalancer)/.test(operation);
  const mark = world.mark();

  const names = gatewayApiKinds.map(qualifiedName);
  for (const name of names) await world.root.delete(customResourceDefinitions, name);
  for (const name of names) await world.root.gone(customResourceDefinitions, name);
  await world.controller.restart();
  await eventually(async () => expect(await problems("OrphanedResources")).toBe(1));

  await installGatewayApi(world.kube);
  await space.apply(ownClass, edge);
  await space.event(gateways, "edge", /DeletionHeld: HTTPRoute/);
  await space.apply(routeTo("web"));
  await eventually(async () =>
    expect((await space.get(routeResources.HTTPRoute, "web")).status?.parents).toHaveLength(1),
  );
  expect([await addressOf(space), answerOf(world, address, "/web"), mark.writes().filter(isRemoval)]).toEqual([
    address,
    2,
    [],
  ]);
});

test("a role that lacks the Gateway API's kinds still serves Ingresses, and Gateways follow once it has them", async () => {
  const space = await world.namespace();
  await installGatewayApi(world.kube);
  await space.app("web");
  await space.apply(ownClass, edge, routeTo("web"));
  const address = await addressOf(space);
  const { metadata, rules } = await world.root.get(clusterRoles, "ballast-load-balancers");
  const listing = { apiGroups: ["gateway.networking.k8s.io"], resources: ["gateways"], verbs: ["list"] };
  const older = [...rules.filter(({ apiGroups }) => !apiGroups[0].startsWith("gateway.")), listing];
  await world.root.patch(clusterRoles, metadata.name, { rules: older });
  await world.controller.restart();

  await space.app("api");
  await space.ingress("api");
  await space.apply(routeTo("api"));
  const hostname = await space.hostname("api");
  await eventually(() => expect(answerOf(world, hostname, "/")).toBe(2));
  await space.event(gateways, "edge", /WatchRefused: .*Grant Ballast's role list and watch/);
  expect(answerOf(world, address, "/api")).toBe("404");

  await world.root.patch(clusterRoles, metadata.name, { rules });
  await eventually(() => expect(answerOf(world, address, "/api")).toBe(2));
});
