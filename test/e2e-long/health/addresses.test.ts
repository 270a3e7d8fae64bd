// A Service without a selector, whose endpoints are addresses that are not pods.
import { expect, test } from "vitest";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { ingresses, services } from "../../../src/api/resources.ts";
import { bind, networking, reaches, targetGroup } from "../../e2e/targets/fixture.ts";
import { ballast } from "../../support/command.ts";
import { pasteAll, remedy, warningOn } from "../../support/remedies/index.ts";
import { eventually, type Space, useWorld } from "../../support/world.ts";
import { healthOf, nlb, targetsIn } from "./fixture.ts";

const world = useWorld({ controller: { flags: ["--controllers=load-balancers", "--health-poll-interval=500ms"] } });

function service(ns: Space, { serviceType: type, serviceAnnotations: annotations } = {}) {
  const spec = { type, ports: [{ name: "http", port: 80, targetPort: 8080 }] };
  return ns.apply({ apiVersion: "v1", kind: "Service", metadata: { name: "web", annotations }, spec });
}

function slice(ns: Space, addresses: string[], addressType = "IPv4") {
  return ns.apply({
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { name: addressType.toLowerCase(), labels: { "kubernetes.io/service-name": "web" } },
    addressType,
    ports: [{ name: "http", port: 8080 }],
    endpoints: addresses.map((address) => ({ addresses: [address] })),
  });
}

const holds = (ns: Space, ...targets: string[]) =>
  eventually(async () => {
    const found = (await targetsIn(world, ns)).filter(({ state }) => state !== "draining");
    expect(found.map(({ id, port, zone }) => `${id}:${port} ${zone}`).sort()).toEqual(targets.toSorted());
  });

/** An instance that is no node, in a security group of its own. */
function machine(name: string) {
  const [{ id: subnetId, zone }] = world.network.privateSubnets;
  const group = world.aws.ec2.addSecurityGroup({ vpcId: world.network.vpc.id, name });
  const { privateIp } = world.aws.ec2.launchInstance({ subnetId, securityGroupIds: [group.id], bootMs: 0 });
  return { group, zone, address: privateIp };
}

test("they are registered, inside the VPC and outside it, and their security groups are left alone", async () => {
  const [ns, { address, zone, group }] = [await world.namespace(), machine("database")];
  await service(ns, nlb());
  await slice(ns, [address, "192.168.7.7"]);
  await holds(ns, `${address}:8080 ${zone}`, "192.168.7.7:8080 all");
  await ns.event(services, "web", /^Normal FirstTargetHealthy/);

  await world.controller.stop();
  await slice(ns, ["192.168.7.8"]);
  await world.controller.start();
  await holds(ns, "192.168.7.8:8080 all");
  expect(group.ingress).toEqual([]);
  expect(await healthOf(ns, "Service")).toBe("");
});

test("a Service that gains them later has asked for them", async () => {
  const ns = await world.namespace();
  await service(ns);
  await ns.ingress("web");
  await ns.event(ingresses, "web", /^Warning NoEndpoints/);
  await slice(ns, ["192.168.7.7"]);
  await holds(ns, "192.168.7.7:8080 all");
  await eventually(async () => expect(await healthOf(ns)).toBe(""));
});

remedy("EndpointNotRegistered", "a group that another controller left empty", async () => {
  const [ns, group] = [await world.namespace(), targetGroup(world)];
  await world.controller.stop();
  await service(ns);
  await slice(ns, ["192.168.7.7"]);
  await bind(ns, "web", { targetGroupARN: group.arn, targetType: "ip", networking: networking(group.source, 8080) });
  await world.kube.patch(
    targetGroupBindings,
    { namespace: ns.name, name: "web" },
    { status: { observedGeneration: 1 } },
    { subresource: "status" },
  );
  const mark = world.mark();
  await world.controller.start();
  await reaches(ns, "web", "EndpointNotRegistered");
  await ns.event(services, "web", /^Warning NoHealthyTarget: .*address-targets=true$/);
  expect(mark.writes().filter(({ input }) => group.isMeant(input))).toEqual([]);
  return {
    printed: warningOn(world, { kind: "TargetGroupBinding", namespace: ns.name, name: "web" }),
    says: /its clients would now reach them/,
    follow: pasteAll(world),
    works: () => group.holds(["192.168.7.7:8080"]),
  };
});

remedy("EndpointNotRegistered", "a public address and a DNS name, beside one that works", async () => {
  const [ns, mark] = [await world.namespace(), world.mark()];
  await service(ns);
  await slice(ns, ["192.168.7.7", "198.51.100.7"]);
  await ns.ingress("web");
  await holds(ns, "192.168.7.7:8080 all");
  await ns.event(ingresses, "web", /198.51.100.7 is not registered. Outside its VPC/);
  expect((await ballast(world, ["doctor", "--check=bindings", "-n", ns.name])).stdout).toContain("198.51.100.7");
  await slice(ns, ["legacy.example.com"], "FQDN");
  return {
    printed: warningOn(world, { kind: "Ingress", namespace: ns.name, name: "web" }),
    says: /cannot forward to a DNS name. List IP addresses instead/,
    async follow() {
      await slice(ns, [], "FQDN");
      await slice(ns, ["192.168.7.7", "192.168.7.8"]);
    },
    async works() {
      await holds(ns, "192.168.7.7:8080 all", "192.168.7.8:8080 all");
      expect(mark.writes().filter(({ input }) => JSON.stringify(input).includes("198.51.100.7"))).toEqual([]);
    },
  };
});
