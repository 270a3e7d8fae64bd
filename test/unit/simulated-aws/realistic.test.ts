import { expect, test } from "vitest";
import { fixture, forwardTo, onPath, refusal } from "./fixture.ts";

const atOnce = { latencyMs: 0, latencyMsOf: {}, readLagMs: 0, notFoundMs: 0 };

/** The realistic profile, with an API that answers at once unless `timings` say otherwise. */
async function realistic(timings = {}) {
  const made = await fixture({ profile: "realistic", timings: { ...atOnce, ...timings } });
  const { aws, clock, a } = made;
  const address = (last: number) => aws.ec2.subnet(a).cidr.replace(/0\/\d+$/, `${last}`);
  const pass = async (seconds: number) => {
    for (let second = 0; second < seconds; second++) {
      aws.tick();
      await clock.advance(1000);
    }
  };
  return { ...made, address, pass };
}

/** A load balancer of either type whose listener forwards to `old`. Both groups have one target. */
async function serving(type: "application" | "network") {
  const made = await realistic();
  const { aws, a, b, addGroup, address } = made;
  const Protocol = type === "network" ? "TCP" : "HTTP";
  const [old, next] = ["old", "next"].map((name) => addGroup(name, { Protocol }));
  aws.elb.addTargets({ TargetGroupArn: old, Targets: [{ Id: address(10) }] });
  aws.elb.addTargets({ TargetGroupArn: next, Targets: [{ Id: address(20) }] });
  const { arn } = aws.elb.addLoadBalancer({ Name: "shop", Type: type, Subnets: [a, b] });
  const listener = aws.elb.addListener({ LoadBalancerArn: arn, Protocol, Port: 80, DefaultActions: forwardTo(old) });
  const met = () => aws.elb.routes({ loadBalancer: "shop", port: 80 }).map((route) => route?.targetGroups[0]);
  return { ...made, old, next, ListenerArn: listener.arn, met };
}

test.each([
  ["application", 155],
  ["network", 300],
] as const)("a new %s load balancer has a healthy target after %d s", async (type, seconds) => {
  const { aws, clock, old } = await serving(type);
  await clock.advance(seconds * 1000 - 1);
  expect(aws.elb.targetsOf(old)).toMatchObject([{ state: "initial" }]);
  await clock.advance(1);
  expect(aws.elb.targetsOf(old)).toMatchObject([{ state: "healthy" }]);
});

test.each([
  ["application", 25],
  ["network", 75],
] as const)("%s: nodes use the old group for %d s after a switch", async (type, seconds) => {
  const { aws, clock, elb, old, next, ListenerArn, met, address } = await serving(type);
  await clock.advance(300_000);
  await elb.modifyListener({ ListenerArn, DefaultActions: forwardTo(next) });
  await clock.advance(seconds * 1000 - 1);
  expect(aws.elb.targetsOf(old)).toMatchObject([{ state: "unused" }]);
  expect(met()).toMatchObject([{ group: { arn: next } }, { group: { arn: old }, serving: [{ id: address(10) }] }]);
  const behind = (ms: number) => aws.elb.route({ loadBalancer: "shop", port: 80 }, ms).targetGroups[0].group.name;
  expect([behind(0), behind(1000), behind(seconds * 1000)]).toEqual(["next", "next", "old"]);

  await elb.deregisterTargets({ TargetGroupArn: old, Targets: [{ Id: address(10) }] });
  expect(met()[1]).toMatchObject({ serving: [], deregistered: [{ id: address(10) }] });
  await elb.deleteTargetGroup({ TargetGroupArn: old });
  expect(met()[1]).toMatchObject({ group: { arn: old }, targets: [] });
  await clock.advance(1);
  expect(met()).toHaveLength(1);
});

test("every edit of rules and listeners leaves the configuration before it in use", async () => {
  const { aws, clock, elb, listener, addRule } = await realistic();
  const met = () =>
    aws.elb.routes({ loadBalancer: "web", port: 80, path: "/a" }).map((route) => route && (route.rule?.priority ?? 0));
  const RuleArn = addRule(5);
  await elb.setRulePriorities({ RulePriorities: [{ RuleArn, Priority: 7 }] });
  await clock.advance(10_000);
  await elb.modifyRule({ RuleArn, Conditions: onPath("/b") });
  await elb.deleteRule({ RuleArn });
  await elb.deleteListener({ ListenerArn: listener });
  expect(met()).toEqual([undefined, 0, 0, 7, 5, 0]);
  await clock.advance(15_000);
  expect(met()).toEqual([undefined, 0, 0, 7]);
});

test.each([
  ["application", 25],
  ["network", 120],
] as const)("%s: a deregistered target is used for %d s, however short the delay", async (type, seconds) => {
  const { aws, clock, elb, old, met, address } = await serving(type);
  await clock.advance(300_000);
  const Attributes = [{ Key: "deregistration_delay.timeout_seconds", Value: "10" }];
  await elb.modifyTargetGroupAttributes({ TargetGroupArn: old, Attributes });
  await elb.registerTargets({ TargetGroupArn: old, Targets: [{ Id: address(11) }] });
  await elb.deregisterTargets({ TargetGroupArn: old, Targets: [{ Id: address(10) }, { Id: address(11) }] });
  await clock.advance(seconds * 1000 - 1);
  expect(aws.elb.targetsOf(old)).toEqual([]);
  expect(met()).toMatchObject([{ deregistered: [{ id: address(10) }] }]);
  await clock.advance(1);
  expect(met()).toMatchObject([{ deregistered: [] }]);
});

test("health changes after its threshold of checks, though nobody reads it", async () => {
  const { aws, clock, elb, old, pass } = await serving("application");
  const check = { HealthCheckIntervalSeconds: 10, UnhealthyThresholdCount: 2, HealthyThresholdCount: 3 };
  await elb.modifyTargetGroup({ TargetGroupArn: old, ...check });
  await clock.advance(300_000);
  const after = async (answers: boolean, seconds: number) => {
    aws.elb.answers = () => answers;
    await pass(seconds);
    return aws.elb.targetsOf(old)[0].state;
  };
  expect([await after(true, 1), await after(false, 19), await after(true, 1)]).toEqual(Array(3).fill("healthy"));
  expect([await after(false, 19), await after(false, 1)]).toEqual(["healthy", "unhealthy"]);
  expect([await after(true, 29), await after(true, 2)]).toEqual(["unhealthy", "healthy"]);
});

test("a call takes effect halfway through its latency", async () => {
  const { aws, clock, vpcId } = await fixture({ profile: "realistic" });
  const input = { Name: "slow", VpcId: vpcId, Protocol: "HTTP", Port: 80 };
  let isAnswered = false;
  void aws
    .invoke({ service: "elasticloadbalancing", operation: "CreateTargetGroup", input, accessKeyId: "" })
    .then(() => {
      isAnswered = true;
    });
  const after = async (ms: number) => {
    await clock.advance(ms);
    return [aws.elb.targetGroups.size, isAnswered];
  };
  expect([await after(124), await after(124), await after(1)]).toEqual([
    [1, false],
    [2, false],
    [2, true],
  ]);
});

test("each category of ELB's calls has its own bucket", async () => {
  const { clock, elb, group, balancer, a, b, address } = await realistic();
  const tag = () => refusal(elb.addTags({ ResourceArns: [group], Tags: [{ Key: "a" }] }));
  const place = () => refusal(elb.setSubnets({ LoadBalancerArn: balancer, Subnets: [a, b] }));
  const register = () => refusal(elb.registerTargets({ TargetGroupArn: group, Targets: [{ Id: address(10) }] }));
  const accepted = async (call: () => Promise<string>) =>
    (await Promise.all(Array.from({ length: 22 }, call))).filter((answer) => answer === "accepted").length;
  expect([await accepted(tag), await accepted(place), await accepted(register)]).toEqual([20, 10, 20]);
  expect(await refusal(elb.deleteTargetGroup({ TargetGroupArn: group }))).toBe("Throttling");
  expect(await refusal(elb.describeTargetGroups({}))).toBe("accepted");
  await clock.advance(5000);
  expect([await accepted(tag), await accepted(place), await accepted(register)]).toEqual([15, 1, 20]);
});

test("some reads miss a recent write, and none an old one", async () => {
  const { clock, elb, vpcId } = await realistic({ readLagMs: 5000 });
  await elb.createTargetGroup({ Name: "new", VpcId: vpcId, Protocol: "HTTP", Port: 80 });
  const counts = async () => {
    const reads = await Promise.all(Array.from({ length: 30 }, () => elb.describeTargetGroups({})));
    return new Set(reads.map(({ TargetGroups }) => TargetGroups.length));
  };
  await clock.advance(100);
  expect(await counts()).toEqual(new Set([1, 2]));
  await clock.advance(4900);
  expect(await counts()).toEqual(new Set([2]));
});

test("some writes do not find what was just made, and change nothing", async () => {
  const { aws, clock, elb, ec2, vpcId, listener, balancer } = await realistic({ notFoundMs: 50_000 });
  const refused: { code: string; use: () => Promise<string> }[] = [];
  for (let count = 0; count < 20; count++) {
    const made = await elb.createTargetGroup({ Name: `g${count}`, VpcId: vpcId, Protocol: "HTTP", Port: 80 });
    const Actions = forwardTo(made.TargetGroups[0].TargetGroupArn);
    const { GroupId } = await ec2.createSecurityGroup({ GroupName: `g${count}`, Description: "d", VpcId: vpcId });
    await clock.advance(1000);
    for (const use of [
      () => refusal(elb.modifyListener({ ListenerArn: listener, DefaultActions: Actions })),
      () => refusal(elb.setSecurityGroups({ LoadBalancerArn: balancer, SecurityGroups: [GroupId] })),
      () => refusal(ec2.createTags({ Resources: [GroupId], Tags: [{ Key: "a", Value: "b" }] })),
    ]) {
      const before = aws.snapshot();
      const code = await use();
      expect(aws.snapshot() === before).toBe(code !== "accepted");
      if (code !== "accepted") refused.push({ code, use });
    }
  }
  const codes = new Set(refused.map(({ code }) => code));
  expect(codes).toEqual(new Set(["TargetGroupNotFound", "InvalidSecurityGroup", "InvalidGroup.NotFound"]));
  expect(refused.length).toBeLessThan(30);
  await clock.advance(49_000);
  for (const { use } of refused) expect(await use()).toBe("accepted");
});
