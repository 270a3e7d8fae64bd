import { expect, test } from "vitest";
import { installGatewayApi } from "../../../sandbox/gateway-api.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { gateways, referenceGrants, routeResources } from "../../../src/api/gateway.ts";
import { customResourceDefinitions } from "../../../src/api/resources.ts";
import { eventually, useWorld } from "../../support/world.ts";
import { addressOf, answerOf, edge, grantTo, ownClass, routeTo } from "./support.ts";

const world = useWorld({
  nodes: 1,
  controller: { flags: ["--controllers=load-balancers", "--min-target-group-drain-time=0s"] },
});

test("a Gateway is served once its CRDs arrive, outlasts its routes' CRD, and leaves nothing behind", async () => {
  const [front, back] = [await world.namespace(), await world.namespace()];
  await installGatewayApi(world.kube);
  await back.service("web");
  await back.apply(grantTo(front));
  await front.apply(ownClass, edge, routeTo("web", back.name));
  const address = await addressOf(front);
  const binding = await eventually(async () => (await back.list(targetGroupBindings))[0] ?? expect.fail("No binding."));

  await back.deployment("web");
  for (const { spec } of await back.readyPods("web")) {
    expect(spec.readinessGates).toEqual([{ conditionType: `target-health.elbv2.k8s.aws/${binding.metadata.name}` }]);
    expect(spec.containers[0].lifecycle.preStop.sleep.seconds).toBeGreaterThan(0);
  }
  await eventually(() => expect(answerOf(world, address, "/web")).toBe(2));

  const definition = "httproutes.gateway.networking.k8s.io";
  await world.root.delete(customResourceDefinitions, definition);
  await front.event(gateways, "edge", /DeletionHeld: HTTPRoute \S+web went when a CustomResourceDefinition/);
  expect(answerOf(world, address, "/web")).toBe(2);
  await world.root.gone(customResourceDefinitions, definition);
  await installGatewayApi(world.kube, [routeResources.HTTPRoute]);
  await front.apply(routeTo("web", back.name));
  await eventually(async () =>
    expect((await front.get(routeResources.HTTPRoute, "web")).status?.parents).toHaveLength(1),
  );
  expect(world.aws.writes().filter(({ operation }) => /^(Delete|Deregister)/.test(operation))).toEqual([]);

  await back.delete(referenceGrants, "routes");
  await eventually(() => expect(answerOf(world, address, "/web")).toBe("500"));
  await front.delete(gateways, "edge");
  await front.gone(gateways, "edge");
  expect([world.aws.elb.loadBalancers.size, world.aws.elb.targetGroups.size]).toEqual([0, 0]);
});
