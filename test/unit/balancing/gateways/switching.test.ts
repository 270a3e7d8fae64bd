// What keeps a route served while its backends change.
import { expect, test } from "vitest";
import { gateway, grant, manifest, route, rule, to } from "../../../support/gateways.ts";
import { startGateways } from "./world.ts";

const targets = (name: string, targetType: string) =>
  manifest("TargetGroupConfiguration", name, { targetReference: { name }, defaultConfiguration: { targetType } });
const split = (web: number) => ({ backendRefs: [to("web", { weight: web }), to("api", { weight: 100 - web })] });

function weightsOf(world, path = "/") {
  const { targetGroups } = world.aws.elb.route({ loadBalancer: world.balancerOf("edge").arn, port: 80, path });
  const serviceOf = ({ arn }) => world.bindings().find(({ spec }) => spec.targetGroupARN === arn).spec.serviceRef.name;
  return targetGroups.map(({ group, weight }) => `${serviceOf(group)} ${group.targetType} ${weight}`).sort();
}

test.each([
  ["alb", "HTTP:80", (web: number) => route("a", [rule("/", split(web))])],
  ["nlb", "TCP:80", (web: number) => route("a", [split(web)], { kind: "TCPRoute" })],
])("on an %s, a weighted Service's old group has its weight until the new one is healthy", async (type, port, site) => {
  const world = await startGateways(gateway(type, [port]), site(90), targets("web", "instance"), targets("api", "ip"));
  const old = new Set(world.aws.elb.targetGroups.keys());
  world.setHealth((arn) => old.has(arn));
  await world.apply(targets("web", "ip"));
  expect(weightsOf(world)).toEqual(["api ip 10", "web instance 90", "web ip 0"]);
  await world.apply(site(40));
  expect(weightsOf(world)).toEqual(["api ip 60", "web instance 40", "web ip 0"]);
  world.setHealth(() => true);
  await world.wait(60);
  expect(weightsOf(world)).toEqual(["api ip 60", "web ip 40"]);
  await world.expectQuiet();
});

test("a new rule with weights takes requests from another only once its backends are healthy", async () => {
  const world = await startGateways(gateway("alb"), route("a", [rule("/")]));
  world.unhealthy.add("api");
  await world.apply(route("a", [rule("/"), rule("/new", split(50))]));
  expect(world.answer("/new")).toBe("web");
  world.unhealthy.clear();
  await world.wait(30);
  expect(world.answer("/new").split(",").sort()).toEqual(["api", "web"]);
});

test("a route could be switched to Services of its own namespace, and to those that are granted to it", async () => {
  const remote = { backendRefs: [to("ledger", { namespace: "bank" })] };
  const world = await startGateways(gateway("nlb", ["TCP:80"]), grant("bank", "TCPRoute", "Service"));
  world.addService("ledger", "bank");
  await world.apply(route("a", [remote], { kind: "TCPRoute" }));
  const allows = (namespace: string, name: string) =>
    world
      .process()
      .expectedBindings(namespace)
      .switchable.some((one) => one.allows(name));
  expect([allows("shop", "web"), allows("bank", "any"), allows("depot", "stock")]).toEqual([true, true, false]);
  await world.apply(grant("depot", "TCPRoute", "Service", "stock"));
  expect([allows("depot", "stock"), allows("depot", "other")]).toEqual([true, false]);
});

test("the old backend keeps its targets for two minutes after the switch, however long that write had to wait", async () => {
  const world = await startGateways(gateway("alb"), route("a"));
  await world.restart({ flags: { "min-target-group-drain-time": "5m" } });
  const before = () => world.clock.advance(100_000);
  world.aws.faults.inject({ operation: "ModifyRule", times: 1, effect: { before } });
  await world.apply(route("a", [rule("/", { backendRefs: [to("api")] })]));
  await world.clock.advance(110_000);
  expect(await world.apply(route("a", [rule("/", { backendRefs: [to("api")], name: "named" })]))).toEqual([]);
  expect(await world.wait(15)).toEqual(["DeleteBinding"]);
});
