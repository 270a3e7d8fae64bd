import { expect, test } from "vitest";
import { fixture, forwardTo, refusal } from "./fixture.ts";

test("a target goes from unused through initial, healthy and unhealthy to draining, and then vanishes", async () => {
  const { aws, elb, clock, group, addRule } = await fixture();
  const call = { TargetGroupArn: group, Targets: [{ Id: "10.0.0.50" }] };
  const health = async () => {
    const { State, Reason } = (await elb.describeTargetHealth(call)).TargetHealthDescriptions[0].TargetHealth;
    return [State, Reason].join(" ").trim();
  };
  await elb.registerTargets(call);
  await clock.advance(60_000);
  expect(await health()).toBe("unused Target.NotInUse");
  addRule(1, { Actions: forwardTo(group) });
  expect(await health()).toBe("initial Elb.RegistrationInProgress");
  await clock.advance(600);
  expect(await health()).toBe("initial Elb.InitialHealthChecking");
  await clock.advance(400);
  await elb.registerTargets(call);
  expect(await health()).toBe("healthy");
  aws.elb.answers = ({ address, port }) => !(address === "10.0.0.50" && port === 8080);
  expect(await health()).toBe("unhealthy Target.FailedHealthChecks");
  await elb.deregisterTargets(call);
  expect(await health()).toBe("draining Target.DeregistrationInProgress");
  await clock.advance(1000);
  expect(await health()).toBe("unused Target.NotRegistered");
  expect(aws.elb.targetsOf(group)).toEqual([]);
});

test("draining lasts for the group's delay, and registering again starts afresh", async () => {
  const { aws, elb, clock, group, addRule } = await fixture({ timings: { targetDrainMs: Infinity } });
  const call = { TargetGroupArn: group, Targets: [{ Id: "10.0.0.50" }] };
  addRule(1, { Actions: forwardTo(group) });
  await elb.registerTargets(call);
  await elb.deregisterTargets(call);
  await clock.advance(299_000);
  expect(aws.elb.targetsOf(group)).toMatchObject([{ state: "draining" }]);
  await elb.registerTargets(call);
  expect(aws.elb.targetsOf(group)).toMatchObject([{ state: "initial" }]);
});

test("a target drains even in a group that no listener uses", async () => {
  const { aws, elb, clock, group } = await fixture();
  const call = { TargetGroupArn: group, Targets: [{ Id: "10.0.0.50" }] };
  await elb.registerTargets(call);
  await elb.deregisterTargets(call);
  expect(aws.elb.targetsOf(group)).toMatchObject([{ state: "draining" }]);
  await clock.advance(1000);
  expect(aws.elb.targetsOf(group)).toEqual([]);
});

test("a target in a zone that the load balancer lacks is unused until the zone is added", async () => {
  const { aws, elb, clock, group, addRule, balancer, a, b, c } = await fixture();
  addRule(1, { Actions: forwardTo(group) });
  await elb.registerTargets({ TargetGroupArn: group, Targets: [{ Id: "10.0.32.9" }] });
  await clock.advance(1000);
  expect(aws.elb.targetsOf(group)).toMatchObject([{ state: "unused", zone: "us-west-2c" }]);
  await elb.setSubnets({ LoadBalancerArn: balancer, Subnets: [a, b, c] });
  expect(aws.elb.targetsOf(group)).toMatchObject([{ state: "healthy" }]);
});

test("one bad address fails its whole batch", async () => {
  const { aws, elb, group } = await fixture();
  const register = (bad) =>
    refusal(elb.registerTargets({ TargetGroupArn: group, Targets: [{ Id: "10.0.0.50" }, bad] }));
  for (const bad of [
    { Id: "i-0123" },
    { Id: "2001:db8:1::5" },
    { Id: "10.0.200.1" },
    { Id: "192.168.0.1" },
    { Id: "203.0.113.9", AvailabilityZone: "all" },
    { Id: "10.0.0.51", AvailabilityZone: "all" },
    { Id: "10.0.0.51", Port: 0 },
  ]) {
    expect(await register(bad), JSON.stringify(bad)).toBe("ValidationError");
  }
  expect(aws.elb.targetsOf(group)).toEqual([]);
  expect(await register({ Id: "192.168.0.1", AvailabilityZone: "all" })).toBe("accepted");
  aws.quotas.targetsPerTargetGroup = 2;
  expect(await register({ Id: "10.0.0.52" })).toBe("TooManyTargets");
});

test("instances must be running to be registered, and leave when terminated", async () => {
  const { aws, elb, clock, addGroup, a } = await fixture();
  const group = addGroup("nodes", { TargetType: "instance" });
  const { id } = aws.ec2.launchInstance({ subnetId: a });
  const register = () => refusal(elb.registerTargets({ TargetGroupArn: group, Targets: [{ Id: id }] }));
  expect(await register()).toBe("InvalidTarget");
  await clock.advance(1000);
  expect(await register()).toBe("accepted");
  aws.ec2.terminateInstance(id);
  await clock.advance(1000);
  expect((await elb.describeTargetHealth({ TargetGroupArn: group })).TargetHealthDescriptions).toEqual([]);
});

test("a target group gets defaults, and refuses health checks that cannot work", async () => {
  const { elb, vpcId, group } = await fixture();
  const base = { Name: "pods", VpcId: vpcId, Protocol: "HTTP", Port: 8080, TargetType: "ip" };
  expect((await elb.createTargetGroup(base)).TargetGroups).toMatchObject([
    { TargetGroupArn: group, ProtocolVersion: "HTTP1", HealthCheckPath: "/", Matcher: { HttpCode: "200" } },
  ]);
  const create = (more) => refusal(elb.createTargetGroup({ ...base, ...more }));
  expect(await create({ Port: 81 })).toBe("DuplicateTargetGroupName");
  expect(await create({ HealthCheckIntervalSeconds: 5 })).toBe("ValidationError");
  expect(await create({ Matcher: { HttpCode: "200-500" } })).toBe("ValidationError");
  expect(await create({ HealthCheckProtocol: "TCP" })).toBe("ValidationError");
  expect(await create({ Protocol: "TCP", HealthCheckPath: "/" })).toBe("InvalidConfigurationRequest");
});

test("a target group serves one load balancer, and cannot be deleted while it does", async () => {
  const { aws, elb, group, addRule, a, b } = await fixture();
  const rule = addRule(1, { Actions: forwardTo(group) });
  const LoadBalancerArn = aws.elb.addLoadBalancer({ Name: "other", Subnets: [a, b] }).arn;
  const share = () =>
    refusal(elb.createListener({ LoadBalancerArn, Protocol: "HTTP", Port: 80, DefaultActions: forwardTo(group) }));
  expect(await share()).toBe("TargetGroupAssociationLimit");
  await expect(elb.deleteTargetGroup({ TargetGroupArn: group })).rejects.toMatchObject({
    name: "ResourceInUseException",
  });
  await elb.deleteRule({ RuleArn: rule });
  expect(await share()).toBe("accepted");
  await elb.deleteLoadBalancer({ LoadBalancerArn });
  await elb.deleteTargetGroup({ TargetGroupArn: group });
  expect(await refusal(elb.describeTargetHealth({ TargetGroupArn: group }))).toBe("TargetGroupNotFound");
});
