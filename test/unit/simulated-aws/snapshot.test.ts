import { expect, test } from "vitest";
import { fixture, forwardTo } from "./fixture.ts";

async function populated(waitMs: number) {
  const made = await fixture();
  const { aws, clock, group, addRule, a } = made;
  addRule(1, {
    Actions: forwardTo(group),
    Tags: [
      { Key: "__proto__", Value: "x" },
      { Key: "createdAt", Value: "1" },
    ],
  });
  const Id = aws.ec2.assignPodAddress(aws.ec2.launchInstance({ subnetId: a, bootMs: 0 }).id);
  aws.elb.addTargets({ TargetGroupArn: group, Targets: [{ Id }] });
  aws.autoScaling.addGroup({ name: "nodes", subnetIds: [a], desired: 1 });
  aws.addAccount("444455556666").ec2.addVpc();
  await clock.advance(waitMs);
  return made;
}

test("a restored simulation answers alike, and goes on from the same point in time", async () => {
  const source = await populated(400);
  const { aws, elb, clock } = await fixture();
  await clock.advance(86_400_000);
  aws.restore(source.aws.snapshot());
  expect(aws.snapshot()).toBe(source.aws.snapshot());
  const query = { ListenerArn: source.listener };
  const { Rules } = await elb.describeRules(query);
  expect(Rules).toEqual((await source.elb.describeRules(query)).Rules);
  expect(Object.keys(aws.elb.rule(Rules[0].RuleArn).tags)).toEqual(["__proto__", "createdAt"]);
  expect(aws.elb.targetsOf(source.group)).toMatchObject([{ state: "initial" }]);
  await clock.advance(600);
  expect(aws.elb.targetsOf(source.group)).toMatchObject([{ state: "healthy" }]);
  expect(aws.ec2.addVpc().id).toBe(source.aws.ec2.addVpc().id);
});

test("timeless snapshots of equal states are equal", async () => {
  const [early, late] = [await populated(2000), await populated(9000)];
  expect(early.aws.snapshot()).not.toBe(late.aws.snapshot());
  expect(early.aws.snapshot({ timeless: true })).toBe(late.aws.snapshot({ timeless: true }));
});

test("a snapshot that cannot be used changes nothing", async () => {
  const { aws } = await fixture();
  const before = aws.snapshot();
  expect(() => aws.restore(before.slice(0, -1))).toThrow(/not a snapshot/);
  expect(() => aws.restore(before.replace('"version":1', '"version":2'))).toThrow(/version 1/);
  expect(() => aws.restore(before.replace("us-west-2", "eu-west-1"))).toThrow(/eu-west-1/);
  expect(aws.snapshot()).toBe(before);
});
