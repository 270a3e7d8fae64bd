import { expect, test } from "vitest";
import { fixture, refusal } from "./fixture.ts";

test("tags are read for one kind of resource at a time, and written for one resource", async () => {
  const { elb, balancer, group, addGroup } = await fixture();
  const ResourceArns = [group, addGroup("more")];
  expect((await elb.describeTags({ ResourceArns })).TagDescriptions).toHaveLength(2);
  const calls = [
    elb.describeTags({ ResourceArns: [balancer, group] }),
    elb.addTags({ ResourceArns, Tags: [{ Key: "a" }] }),
    elb.removeTags({ ResourceArns, TagKeys: ["a"] }),
  ];
  expect(await Promise.all(calls.map(refusal))).toEqual(calls.map(() => "ValidationError"));
});

test("a group can be sticky only under a forward that is, whichever comes first", async () => {
  const { elb, listener, group, addGroup } = await fixture();
  const TargetGroups = [group, addGroup("more")].map((TargetGroupArn) => ({ TargetGroupArn, Weight: 1 }));
  const weigh = (TargetGroupStickinessConfig) => {
    const DefaultActions = [{ Type: "forward", ForwardConfig: { TargetGroups, TargetGroupStickinessConfig } }];
    return refusal(elb.modifyListener({ ListenerArn: listener, DefaultActions }));
  };
  const Attributes = [{ Key: "stickiness.enabled", Value: "true" }];
  const stick = () => refusal(elb.modifyTargetGroupAttributes({ TargetGroupArn: group, Attributes }));
  expect([await weigh(undefined), await stick()]).toEqual(["accepted", "InvalidConfigurationRequest"]);
  expect([await weigh({ Enabled: true, DurationSeconds: 1 }), await stick()]).toEqual(["accepted", "accepted"]);
  expect(await weigh(undefined)).toBe("InvalidConfigurationRequest");
});

test("EC2 counts the filter values of a whole call, and wants many interfaces listed in pages", async () => {
  const { ec2, vpcId } = await fixture({ quotas: { unpagedInterfaces: 1 } });
  const inVpc = { Name: "vpc-id", Values: [vpcId] };
  const byId = (count: number) => ({ Name: "network-interface-id", Values: Array(count).fill("eni-1") });
  const inputs = [
    { Filters: [inVpc, byId(199)] },
    { Filters: [inVpc, byId(200)] },
    { Filters: [byId(1)] },
    { Filters: [byId(1)], MaxResults: 5 },
  ];
  expect(await Promise.all(inputs.map((input) => refusal(ec2.describeNetworkInterfaces(input))))).toEqual([
    "accepted",
    "FilterLimitExceeded",
    "OperationNotPermitted",
    "accepted",
  ]);
});
