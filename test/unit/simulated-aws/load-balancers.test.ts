import { expect, test } from "vitest";
import { fixture, forwardTo, notFound, refusal } from "./fixture.ts";

test("a repeated create gives the existing load balancer with its old tags", async () => {
  const { aws, elb, balancer, a, b, c } = await fixture();
  const again = await elb.createLoadBalancer({ Name: "web", Subnets: [b, a], Tags: [{ Key: "owner", Value: "us" }] });
  expect(again.LoadBalancers).toMatchObject([{ LoadBalancerArn: balancer }]);
  expect(aws.elb.loadBalancer(balancer).tags).toEqual({});
  for (const difference of [{ Subnets: [a, c] }, { Scheme: "internal" }]) {
    expect(await refusal(elb.createLoadBalancer({ Name: "web", Subnets: [a, b], ...difference }))).toBe(
      "DuplicateLoadBalancerName",
    );
  }
});

test("a load balancer that cannot be built is refused, and leaves nothing behind", async () => {
  const { aws, elb, vpcId, a, b } = await fixture();
  const beside = aws.ec2.addSubnet({ vpcId, zone: "us-west-2a" }).id;
  const before = aws.snapshot();
  const create = (more) => refusal(elb.createLoadBalancer({ Name: "new", Subnets: [a, b], ...more }));
  expect(await create({ Name: "x".repeat(33) })).toBe("ValidationError");
  expect(await create({ Name: "internal-web" })).toBe("ValidationError");
  expect(await create({ Subnets: [a] })).toBe("ValidationError");
  expect(await create({ Subnets: [a, beside] })).toBe("InvalidConfigurationRequest");
  expect(await create({ Subnets: [a, "subnet-1"] })).toBe("SubnetNotFound");
  expect(await create({ SecurityGroups: ["sg-1"] })).toBe("InvalidSecurityGroup");
  expect(await create({ Tags: [{ Key: "a", Value: "b,c" }] })).toBe("ValidationError");
  aws.quotas.applicationLoadBalancers = 1;
  expect(await create({})).toBe("TooManyLoadBalancers");
  expect(aws.snapshot()).toBe(before);
});

test("a network load balancer provisions, holds its Elastic IP, and never gains security groups", async () => {
  const { aws, elb, clock, vpcId, a } = await fixture();
  const input = { Type: "network", SubnetMappings: [{ SubnetId: a, AllocationId: aws.ec2.addElasticIp().id }] };
  const [{ LoadBalancerArn, State }] = (await elb.createLoadBalancer({ Name: "one", ...input })).LoadBalancers;
  expect(State.Code).toBe("provisioning");
  await clock.advance(1000);
  expect((await elb.describeLoadBalancers({ Names: ["one"] })).LoadBalancers[0].State.Code).toBe("active");
  const SecurityGroups = aws.ec2.defaultGroupIds(vpcId);
  expect(await refusal(elb.setSecurityGroups({ LoadBalancerArn, SecurityGroups }))).toBe("InvalidConfigurationRequest");
  await elb.deleteLoadBalancer({ LoadBalancerArn });
  expect(await refusal(elb.createLoadBalancer({ Name: "two", ...input }))).toBe("ResourceInUse");
  await clock.advance(1000);
  expect(await refusal(elb.createLoadBalancer({ Name: "two", ...input }))).toBe("accepted");
});

test("attributes are checked and read back with every default, and deletion protection holds", async () => {
  const { elb, balancer: LoadBalancerArn } = await fixture();
  const set = (Key, Value) =>
    refusal(elb.modifyLoadBalancerAttributes({ LoadBalancerArn, Attributes: [{ Key, Value }] }));
  expect(await set("idle_timeout.timeout_seconds", "4001")).toBe("ValidationError");
  expect(await set("dns_record.client_routing_policy", "any_availability_zone")).toBe("ValidationError");
  expect(await set("access_logs.s3.enabled", "true")).toBe("ValidationError");
  expect(await set("deletion_protection.enabled", "true")).toBe("accepted");
  const { Attributes } = await elb.describeLoadBalancerAttributes({ LoadBalancerArn });
  expect(Attributes).toContainEqual({ Key: "idle_timeout.timeout_seconds", Value: "60" });
  expect(await refusal(elb.deleteLoadBalancer({ LoadBalancerArn }))).toBe("OperationNotPermitted");
});

test("reserved capacity is pending at first, and can be lowered twice a day", async () => {
  const { elb, clock, balancer: LoadBalancerArn } = await fixture();
  const reserve = (CapacityUnits) =>
    refusal(elb.modifyCapacityReservation({ LoadBalancerArn, MinimumLoadBalancerCapacity: { CapacityUnits } }));
  const outcomes = [await reserve(500), await reserve(600)];
  for (const units of [400, 300, 200]) outcomes.push(await clock.advance(1000).then(() => reserve(units)));
  expect(outcomes).toEqual([
    "accepted",
    "CapacityReservationPending",
    "accepted",
    "accepted",
    "CapacityDecreaseRequestLimitExceeded",
  ]);
});

test("tags take twenty ARNs a call, and one unknown ARN fails it", async () => {
  const { elb, group } = await fixture();
  const describe = (ResourceArns) => refusal(elb.describeTags({ ResourceArns }));
  expect(await describe(Array(20).fill(group))).toBe("accepted");
  expect(await describe(Array(21).fill(group))).toBe("ValidationError");
  expect(await describe([group, group.replace("pods", "gone")])).toBe("TargetGroupNotFound");
  const Tags = Array.from({ length: 51 }, (_, index) => ({ Key: `key${index}`, Value: "" }));
  expect(await refusal(elb.addTags({ ResourceArns: [group], Tags }))).toBe("TooManyTags");
});

test("an HTTPS listener needs a real certificate, and may list its default one twice", async () => {
  const { aws, elb, balancer } = await fixture();
  const Certificates = [{ CertificateArn: aws.acm.addCertificate({ domains: ["example.com"] }).arn }];
  const base = { LoadBalancerArn: balancer, Protocol: "HTTPS", Port: 443, DefaultActions: notFound, Certificates };
  const create = (more) => refusal(elb.createListener({ ...base, ...more }));
  expect(await create({ Certificates: undefined })).toBe("ValidationError");
  expect(await create({ Certificates: [{ CertificateArn: `${Certificates[0].CertificateArn}0` }] })).toBe(
    "CertificateNotFound",
  );
  const nameless = aws.acm.addCertificate({ domains: ["default"] }).arn;
  expect(await create({ Certificates: [{ CertificateArn: nameless }] })).toBe("UnsupportedCertificate");
  expect(await create({ SslPolicy: "modern" })).toBe("SSLPolicyNotFound");
  expect(await create({ Port: 80 })).toBe("DuplicateListener");
  expect(await create({ AlpnPolicy: ["HTTP2Only"] })).toBe("ValidationError");
  const TrustStoreArn = aws.elb.addTrustStore("clients").arn;
  const [listener] = (await elb.createListener({ ...base, MutualAuthentication: { Mode: "verify", TrustStoreArn } }))
    .Listeners;
  expect(listener).toMatchObject({
    SslPolicy: "ELBSecurityPolicy-2016-08",
    MutualAuthentication: { TrustStoreAssociationStatus: "active" },
  });
  const { ListenerArn } = listener;
  expect(await refusal(elb.removeListenerCertificates({ ListenerArn, Certificates }))).toBe("OperationNotPermitted");
  await elb.addListenerCertificates({ ListenerArn, Certificates });
  expect((await elb.describeListenerCertificates({ ListenerArn })).Certificates).toMatchObject([
    { IsDefault: true },
    { IsDefault: false },
  ]);
  expect(await refusal(elb.deleteTrustStore({ TrustStoreArn }))).toBe("TrustStoreInUse");
});

test("a listener refuses a target group that it cannot speak to", async () => {
  const { elb, listener, addGroup } = await fixture();
  const use = (group) => refusal(elb.modifyListener({ ListenerArn: listener, DefaultActions: forwardTo(group) }));
  expect(await use(addGroup("tcp", { Protocol: "TCP" }))).toBe("IncompatibleProtocols");
  expect(await use(addGroup("grpc", { ProtocolVersion: "GRPC" }))).toBe("InvalidLoadBalancerAction");
  expect(await use(addGroup("six", { IpAddressType: "ipv6" }))).toBe("InvalidConfigurationRequest");
});

test("an ALB that is a target cannot be deleted", async () => {
  const { elb, balancer, addGroup } = await fixture();
  const call = {
    TargetGroupArn: addGroup("front", { TargetType: "alb", Protocol: "TCP", Port: 80 }),
    Targets: [{ Id: balancer }],
  };
  await elb.registerTargets(call);
  expect(await refusal(elb.deleteLoadBalancer({ LoadBalancerArn: balancer }))).toBe("ResourceInUse");
  await elb.deregisterTargets(call);
  expect(await refusal(elb.deleteLoadBalancer({ LoadBalancerArn: balancer }))).toBe("accepted");
});

test("fixed addresses and source NAT prefixes are kept, and a private address is taken once", async () => {
  const { elb, a } = await fixture();
  const addresses = { PrivateIPv4Address: "10.0.0.99", IPv6Address: "2001:db8:1::99" };
  const input = {
    Type: "network",
    Scheme: "internal",
    IpAddressType: "dualstack",
    EnablePrefixForIpv6SourceNat: "on",
    SubnetMappings: [{ SubnetId: a, ...addresses }],
  };
  expect((await elb.createLoadBalancer({ Name: "one", ...input })).LoadBalancers[0].AvailabilityZones).toMatchObject([
    { LoadBalancerAddresses: [addresses], SourceNatIpv6Prefixes: [expect.stringMatching(/\/80$/)] },
  ]);
  expect(await refusal(elb.createLoadBalancer({ Name: "one", ...input }))).toBe("accepted");
  expect(await refusal(elb.createLoadBalancer({ Name: "two", ...input }))).toBe("InvalidConfigurationRequest");
});

test("an IPAM pool can be attached and removed", async () => {
  const { elb, balancer: LoadBalancerArn } = await fixture();
  const IpamPools = { Ipv4IpamPoolId: "ipam-pool-0123" };
  const pools = async () => (await elb.describeLoadBalancers({})).LoadBalancers[0].IpamPools;
  await elb.modifyIpPools({ LoadBalancerArn, IpamPools });
  expect(await pools()).toEqual(IpamPools);
  await elb.modifyIpPools({ LoadBalancerArn, RemoveIpamPools: ["ipv4"] });
  expect(await pools()).toBeUndefined();
});
