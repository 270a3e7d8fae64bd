import { paginateDescribeSubnets } from "@aws-sdk/client-ec2";
import { expect, test } from "vitest";
import { fixture, refusal } from "./fixture.ts";

const from = (...cidrs: string[]) => [
  { IpProtocol: "6", FromPort: 80, ToPort: 80, IpRanges: cidrs.map((CidrIp) => ({ CidrIp })) },
];

test("rules come back with host bits cleared, grouped by port range", async () => {
  const { ec2, vpcId } = await fixture();
  const { GroupId } = await ec2.createSecurityGroup({ VpcId: vpcId, GroupName: "front", Description: "[k8s] front" });
  await ec2.authorizeSecurityGroupIngress({ GroupId, IpPermissions: from("10.1.2.3/8") });
  await ec2.authorizeSecurityGroupIngress({
    GroupId,
    IpPermissions: [
      { IpProtocol: "tcp", FromPort: 80, ToPort: 80, UserIdGroupPairs: [{ GroupId, Description: "a=b" }] },
    ],
  });
  expect((await ec2.describeSecurityGroups({ GroupIds: [GroupId] })).SecurityGroups[0].IpPermissions).toMatchObject([
    { IpProtocol: "tcp", IpRanges: [{ CidrIp: "10.0.0.0/8" }], UserIdGroupPairs: [{ GroupId, Description: "a=b" }] },
  ]);
});

test("one duplicate fails a whole grant, one stale rule a whole revoke, and the quota holds", async () => {
  const { aws, ec2, vpcId } = await fixture({ quotas: { rulesPerSecurityGroup: 2 } });
  const group = aws.ec2.addSecurityGroup({ vpcId, name: "front" });
  const grant = (IpPermissions) => refusal(ec2.authorizeSecurityGroupIngress({ GroupId: group.id, IpPermissions }));
  const revoke = (IpPermissions) => refusal(ec2.revokeSecurityGroupIngress({ GroupId: group.id, IpPermissions }));
  await grant(from("10.0.0.0/8"));
  expect(await grant(from("172.16.0.0/12", "10.0.0.1/8"))).toBe("InvalidPermission.Duplicate");
  expect(await revoke(from("10.0.0.0/8", "172.16.0.0/12"))).toBe("InvalidPermission.NotFound");
  expect(await grant(from("10.0.0.1"))).toBe("InvalidParameterValue");
  const PrefixListIds = [{ PrefixListId: aws.ec2.addPrefixList({ maxEntries: 2 }).id }];
  expect(await grant([{ IpProtocol: "-1", PrefixListIds }])).toBe("RulesPerSecurityGroupLimitExceeded");
  expect(group.ingress).toMatchObject([{ peer: "10.0.0.0/8" }]);
});

test("a group stays in use while a deleted load balancer's interfaces linger, or a rule names it", async () => {
  const { aws, ec2, elb, clock, vpcId, balancer } = await fixture();
  const GroupId = aws.ec2.addSecurityGroup({ vpcId, name: "front" }).id;
  const remove = () => refusal(ec2.deleteSecurityGroup({ GroupId }));
  await elb.setSecurityGroups({ LoadBalancerArn: balancer, SecurityGroups: [GroupId] });
  await elb.deleteLoadBalancer({ LoadBalancerArn: balancer });
  expect(await remove()).toBe("DependencyViolation");
  await clock.advance(1000);
  const nodes = aws.ec2.addSecurityGroup({ vpcId, name: "nodes", ingress: [{ protocol: "-1", peer: GroupId }] });
  expect(await remove()).toBe("DependencyViolation");
  await ec2.revokeSecurityGroupIngress({ GroupId: nodes.id, SecurityGroupRuleIds: [nodes.ingress[0].id] });
  expect([await remove(), await remove()]).toEqual(["accepted", "InvalidGroup.NotFound"]);
});

test("address filters find secondary and branch addresses, but not those in a delegated prefix", async () => {
  const { aws, ec2, a } = await fixture();
  const { id } = aws.ec2.launchInstance({ subnetId: a, bootMs: 0 });
  const types = async (Name, options) => {
    const Filters = [{ Name, Values: [aws.ec2.assignPodAddress(id, options)] }];
    return (await ec2.describeNetworkInterfaces({ Filters })).NetworkInterfaces.map((eni) => eni.InterfaceType);
  };
  expect(await types("addresses.private-ip-address", {})).toEqual(["interface"]);
  expect(await types("addresses.private-ip-address", { mode: "prefix" })).toEqual([]);
  expect(await types("ipv6-addresses.ipv6-address", { family: "ipv6" })).toEqual([]);
  expect(await types("ipv6-addresses.ipv6-address", { family: "ipv6", mode: "branch" })).toEqual(["branch"]);
  const [eni] = (await ec2.describeInstances({ InstanceIds: [id] })).Reservations[0].Instances[0].NetworkInterfaces;
  expect([eni.Ipv4Prefixes, eni.Ipv6Prefixes]).toMatchObject([
    [{ Ipv4Prefix: expect.stringMatching(/\/28$/) }],
    [{ Ipv6Prefix: expect.stringMatching(/\/80$/) }],
  ]);
});

test("listings page and filter, and one unknown ID or filter fails the call", async () => {
  const { ec2, a, b, c } = await fixture({ quotas: { pageSize: 1 } });
  await ec2.createTags({ Resources: [a, b, c], Tags: [{ Key: "role", Value: "public" }] });
  await ec2.deleteTags({ Resources: [b], Tags: [{ Key: "role" }] });
  const pages = [];
  for await (const page of paginateDescribeSubnets(
    { client: ec2 },
    { Filters: [{ Name: "tag:role", Values: ["pub*"] }] },
  )) {
    pages.push(page.Subnets.map(({ SubnetId }) => SubnetId));
  }
  expect(pages).toEqual([[a], [c]]);
  expect(await refusal(ec2.describeSubnets({ SubnetIds: [a, "subnet-1"] }))).toBe("InvalidSubnetID.NotFound");
  expect(await refusal(ec2.describeSubnets({ Filters: [{ Name: "vpc", Values: ["x"] }] }))).toBe(
    "InvalidParameterValue",
  );
});

test("rules are listed one by one, outbound ones too, and a description can change in place", async () => {
  const { aws, ec2, vpcId } = await fixture();
  const GroupId = aws.ec2.addSecurityGroup({ vpcId, name: "front" }).id;
  await ec2.authorizeSecurityGroupIngress({ GroupId, IpPermissions: from("10.0.0.0/8") });
  await ec2.revokeSecurityGroupEgress({
    GroupId,
    IpPermissions: [{ IpProtocol: "-1", Ipv6Ranges: [{ CidrIpv6: "::/0" }] }],
  });
  const IpPermissions = [{ ...from()[0], IpRanges: [{ CidrIp: "10.0.0.0/8", Description: "ours" }] }];
  await ec2.updateSecurityGroupRuleDescriptionsIngress({ GroupId, IpPermissions });
  const listing = await ec2.describeSecurityGroupRules({ Filters: [{ Name: "group-id", Values: [GroupId] }] });
  expect(listing.SecurityGroupRules).toMatchObject([
    { IsEgress: false, CidrIpv4: "10.0.0.0/8", Description: "ours" },
    { IsEgress: true, CidrIpv4: "0.0.0.0/0", FromPort: -1 },
  ]);
});

test("Elastic IPs, prefix lists and tags are listed, and instances terminate", async () => {
  const { aws, ec2, a } = await fixture();
  const address = aws.ec2.addElasticIp({ tags: { Name: "front" } });
  aws.ec2.addPrefixList({ name: "office", maxEntries: 5 });
  const Filters = [{ Name: "tag:Name", Values: ["front"] }];
  expect((await ec2.describeAddresses({ Filters })).Addresses).toMatchObject([{ AllocationId: address.id }]);
  expect((await ec2.describeManagedPrefixLists({})).PrefixLists).toMatchObject([
    { PrefixListName: "office", MaxEntries: 5 },
  ]);
  expect((await ec2.describeTags({})).Tags).toMatchObject([{ ResourceType: "elastic-ip", Value: "front" }]);
  const InstanceIds = [aws.ec2.launchInstance({ subnetId: a, bootMs: 0 }).id];
  expect((await ec2.terminateInstances({ InstanceIds })).TerminatingInstances).toMatchObject([
    { PreviousState: { Name: "running" }, CurrentState: { Name: "shutting-down" } },
  ]);
});
