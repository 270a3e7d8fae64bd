import { paginateDescribeTargetGroups } from "@aws-sdk/client-elastic-load-balancing-v2";
import { expect, test } from "vitest";
import { fixture, refusal } from "./fixture.ts";

const newGroup = (VpcId: string) => ({ Name: "new", VpcId, Protocol: "TCP" as const, Port: 1 });

test("a fault hits only the calls that it names, as often as it says, and is recorded", async () => {
  const { aws, elb, ec2 } = await fixture();
  aws.faults.inject({ operation: /^DescribeTarget/, effect: "throttle", skip: 1, times: 1 });
  aws.faults.inject({ service: "ec2", effect: "deny" });
  for (let round = 0; round < 3; round++) await refusal(elb.describeTargetGroups({}));
  await refusal(ec2.describeVpcs({}));
  expect(aws.calls.map(({ error }) => error)).toEqual([undefined, "Throttling", undefined, "UnauthorizedOperation"]);
});

test("an internal error changes nothing, but a lost reply does", async () => {
  const { aws, elb, vpcId } = await fixture();
  aws.faults.inject({ effect: "internal-error", times: 1 });
  expect(await refusal(elb.createTargetGroup(newGroup(vpcId)))).toBe("InternalFailure");
  expect(aws.elb.targetGroups.size).toBe(1);
  aws.faults.inject({ effect: "lost-reply", times: 1 });
  await expect(elb.createTargetGroup(newGroup(vpcId))).rejects.toMatchObject({ code: "ECONNRESET" });
  expect(aws.elb.targetGroups.size).toBe(2);
});

test("lagging reads miss a new resource and still see a deleted one, while writes see the present", async () => {
  const { aws, elb, clock, vpcId, group } = await fixture();
  aws.faults.inject({ effect: { lagMs: 5000 } });
  const names = async () => (await elb.describeTargetGroups({})).TargetGroups.map((one) => one.TargetGroupName);
  const [{ TargetGroupArn }] = (await elb.createTargetGroup(newGroup(vpcId))).TargetGroups;
  await elb.modifyTargetGroup({ TargetGroupArn, HealthyThresholdCount: 3 });
  await clock.advance(2000);
  await elb.deleteTargetGroup({ TargetGroupArn: group });
  expect(await names()).toEqual(["pods"]);
  await clock.advance(3000);
  expect(await names()).toEqual(["pods", "new"]);
  await clock.advance(2000);
  expect(await names()).toEqual(["new"]);
});

test("a rate limit throttles until the clock refills its bucket", async () => {
  const { aws, elb, clock } = await fixture();
  aws.faults.limitRate("elasticloadbalancing", { perSecond: 2 });
  const call = () => refusal(elb.describeLoadBalancers({}));
  expect([await call(), await call(), await call()]).toEqual(["accepted", "accepted", "Throttling"]);
  await clock.advance(500);
  expect([await call(), await call()]).toEqual(["accepted", "Throttling"]);
});

test("a listing keeps its place through empty pages and deletions", async () => {
  const { aws, elb, addGroup } = await fixture({ quotas: { pageSize: 2 } });
  for (const name of "bcd") addGroup(name);
  aws.faults.inject({ effect: "empty-page" });
  const pages = [];
  for await (const { TargetGroups } of paginateDescribeTargetGroups({ client: elb }, {})) {
    pages.push(TargetGroups.map((one) => one.TargetGroupName));
    for (const { TargetGroupArn } of TargetGroups) await elb.deleteTargetGroup({ TargetGroupArn });
  }
  expect(pages).toEqual([[], ["pods", "b"], [], ["c", "d"]]);
  expect(await refusal(elb.describeTargetGroups({ Marker: "nonsense" }))).toBe("ValidationError");
});

test("a listing repeats nothing when the items on both sides of a cut are deleted", async () => {
  const { aws, elb, addGroup } = await fixture();
  const [before, after] = [..."bcd"].map((name) => addGroup(name));
  const { NextMarker } = await elb.describeTargetGroups({ PageSize: 2 });
  for (const arn of [before, after]) aws.elb.targetGroups.delete(arn);
  expect((await elb.describeTargetGroups({ Marker: NextMarker })).TargetGroups).toMatchObject([
    { TargetGroupName: "d" },
  ]);
});

test("an operation that is not simulated says so", async () => {
  const { ec2 } = await fixture();
  await expect(ec2.describeVolumes({})).rejects.toThrow("The simulated AWS does not offer ec2:DescribeVolumes");
});

test("hooks see the state before and after a call takes effect", async () => {
  const { aws, elb, vpcId } = await fixture();
  const sizes = [];
  const look = () => sizes.push(aws.elb.targetGroups.size);
  for (const effect of [{ delayMs: 1 }, { before: look }, { after: look }]) aws.faults.inject({ effect });
  aws.onCall(look);
  await elb.createTargetGroup(newGroup(vpcId));
  expect(sizes).toEqual([1, 2, 2]);
});
