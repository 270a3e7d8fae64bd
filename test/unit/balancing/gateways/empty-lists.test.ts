// A list that becomes empty asks for nothing, also while the Gateway has two load balancers or is to get a second.
import { expect, test } from "vitest";
import { gateway, route } from "../../../support/gateways.ts";
import { balancerConfiguration, startGateways, withParameters } from "./world.ts";

async function start(first: object) {
  const world = await startGateways(
    balancerConfiguration(first),
    gateway("alb", ["HTTP:80"], withParameters()),
    route("a"),
  );
  await world.restart({ flags: { "replacement-overlap": "1h" } });
  const own = world.aws.ec2.addSecurityGroup({ vpcId: world.network.vpc.id, name: "own" }).id;
  const configure = (spec: object) => world.apply(balancerConfiguration(spec));
  return { world, own, configure };
}

test("securityGroups, while the predecessor's managed group is still there", async () => {
  const { world, own, configure } = await start({ scheme: "internal", sourceRanges: ["10.0.0.0/8"] });
  await configure({ scheme: "internet-facing", securityGroups: [own] });
  expect(world.aws.elb.loadBalancers.size).toBe(2);
  await configure({ scheme: "internet-facing", securityGroups: [] });
  await world.wait(300);
  expect(world.balancerOf("edge").securityGroupIds).toEqual([own]);
  expect(world.printed("ChangeHeld")).toContain("securityGroups");
});

test("securityGroups, in the edit that changes the scheme", async () => {
  const { world, own, configure } = await start({ scheme: "internal" });
  await configure({ scheme: "internal", securityGroups: [own] });
  await configure({ scheme: "internet-facing", securityGroups: [] });
  expect([...world.aws.elb.loadBalancers.values()]).toMatchObject([{ scheme: "internal", securityGroupIds: [own] }]);
});

test("securityGroupPrefixes, while the predecessor's group is open", async () => {
  const { world, configure } = await start({ scheme: "internal" });
  world.aws.ec2.addPrefixList({ id: "pl-0123456789abcdef0" });
  await configure({ scheme: "internet-facing", securityGroupPrefixes: ["pl-0123456789abcdef0"] });
  const admitted = () =>
    world.balancerOf("edge").securityGroupIds.flatMap((id) => world.aws.ec2.securityGroups.get(id).ingress);
  expect([world.aws.elb.loadBalancers.size, admitted()]).toMatchObject([2, [{ peer: "pl-0123456789abcdef0" }]]);
  await configure({ scheme: "internet-facing", securityGroupPrefixes: [] });
  await world.wait(300);
  expect(admitted()).toMatchObject([{ peer: "pl-0123456789abcdef0" }]);
});
