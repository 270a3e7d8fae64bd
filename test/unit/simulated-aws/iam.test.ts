import { AutoScaling } from "@aws-sdk/client-auto-scaling";
import { EC2 } from "@aws-sdk/client-ec2";
import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import { STS } from "@aws-sdk/client-sts";
import { expect, test } from "vitest";
import { fixture, notFound, refusal } from "./fixture.ts";

const allow = (Action, Condition = {}, Resource = "*") => ({ Effect: "Allow", Action, Resource, Condition });
const owner = [{ Key: "owner", Value: "us" }];

test("a policy binds its own key only, and a denial beats an allowance", async () => {
  const { aws, elb } = await fixture();
  aws.iam.setPolicy("limited", {
    Statement: [
      allow("elasticloadbalancing:Describe*"),
      { Effect: "Deny", Action: "*:DescribeTargetGroups", Resource: "*" },
    ],
  });
  const config = aws.clientConfig("limited");
  const limited = new ElasticLoadBalancingV2(config);
  expect(await refusal(limited.describeLoadBalancers({}))).toBe("accepted");
  await expect(limited.describeTargetGroups({})).rejects.toThrow(
    /user\/limited.*elasticloadbalancing:DescribeTargetGroups/,
  );
  expect(await refusal(new EC2(config).describeVpcs({}))).toBe("UnauthorizedOperation");
  expect(await refusal(elb.describeTargetGroups({}))).toBe("accepted");
  expect(await new STS(config).getCallerIdentity({})).toMatchObject({ Account: aws.accountId });
});

test("tagging at creation needs a permission of its own, which does not extend to later tagging", async () => {
  const { aws, elb, ec2, vpcId, balancer, group } = await fixture();
  const create = allow(["elasticloadbalancing:Create*", "ec2:CreateSecurityGroup"]);
  const attempts = async () => [
    await refusal(elb.createTargetGroup({ Name: "new", VpcId: vpcId, Protocol: "TCP", Port: 1, Tags: owner })),
    await refusal(
      ec2.createSecurityGroup({
        VpcId: vpcId,
        GroupName: "new",
        Description: "new",
        TagSpecifications: [{ ResourceType: "security-group", Tags: owner }],
      }),
    ),
    await refusal(
      elb.createListener({
        LoadBalancerArn: balancer,
        Protocol: "HTTP",
        Port: 81,
        DefaultActions: notFound,
        Tags: owner,
      }),
    ),
    await refusal(elb.addTags({ ResourceArns: [group], Tags: owner })),
  ];
  aws.iam.setPolicy("someone-else", { Statement: create });
  expect(await attempts()).toEqual(["AccessDenied", "UnauthorizedOperation", "AccessDenied", "AccessDenied"]);
  aws.iam.setPolicy("someone-else", {
    Statement: [
      create,
      allow(
        "elasticloadbalancing:AddTags",
        { StringLike: { "elasticloadbalancing:CreateAction": "Create*" } },
        "arn:aws:*:targetgroup/*/*",
      ),
      allow("ec2:CreateTags", {
        StringEquals: { "ec2:CreateAction": "CreateSecurityGroup", "aws:RequestTag/owner": "us" },
      }),
    ],
  });
  expect(await attempts()).toEqual(["accepted", "accepted", "AccessDenied", "AccessDenied"]);
});

test("a condition on a resource's tag denies the untagged, and what is already gone", async () => {
  const { aws, elb, group, addGroup } = await fixture();
  const ours = addGroup("ours", { Tags: owner });
  aws.iam.setPolicy("someone-else", { Statement: allow("*", { Null: { "aws:ResourceTag/owner": false } }) });
  const remove = (TargetGroupArn) => refusal(elb.deleteTargetGroup({ TargetGroupArn }));
  expect([await remove(group), await remove(ours), await remove(ours)]).toEqual([
    "AccessDenied",
    "accepted",
    "AccessDenied",
  ]);
});

test("an Auto Scaling write is authorized by its group's tags, even when it names only an instance", async () => {
  const { aws, a } = await fixture();
  const ours = aws.autoScaling.addGroup({ name: "ours", subnetIds: [a], desired: 1, tags: { owner: "us" } });
  const theirs = aws.autoScaling.addGroup({ name: "theirs", subnetIds: [a], desired: 1 });
  aws.iam.setPolicy("someone-else", {
    Statement: allow("*", { StringEquals: { "autoscaling:ResourceTag/owner": "us" } }),
  });
  const client = new AutoScaling(aws.clientConfig());
  const terminate = ({ members }) =>
    refusal(
      client.terminateInstanceInAutoScalingGroup({ InstanceId: members[0].id, ShouldDecrementDesiredCapacity: true }),
    );
  expect([await terminate(ours), await terminate(theirs)]).toEqual(["accepted", "AccessDenied"]);
});

test("a policy that cannot be evaluated is refused", async () => {
  const { aws } = await fixture();
  const Statement = allow("*", { IpAddress: { "aws:SourceIp": "10.0.0.0/8" } });
  expect(() => aws.iam.setPolicy("key", { Statement })).toThrow(/IpAddress/);
});

test("an assumed role sees its own account until it expires", async () => {
  const { aws, clock, group } = await fixture();
  const other = aws.addAccount("444455556666");
  other.elb.addTargetGroup({ Name: "theirs", VpcId: other.ec2.addVpc().id, Protocol: "TCP", Port: 1 });
  const RoleArn = aws.iam.addRole({ accountId: other.accountId, name: "binder", externalId: "word" }).arn;
  const sts = new STS(aws.clientConfig());
  expect(await refusal(sts.assumeRole({ RoleArn, RoleSessionName: "test" }))).toBe("AccessDenied");
  const { Credentials } = await sts.assumeRole({ RoleArn, RoleSessionName: "test", ExternalId: "word" });
  const theirs = new ElasticLoadBalancingV2(aws.clientConfig(Credentials.AccessKeyId));
  expect((await theirs.describeTargetGroups({})).TargetGroups).toMatchObject([{ TargetGroupName: "theirs" }]);
  expect(await refusal(theirs.describeTargetHealth({ TargetGroupArn: group }))).toBe("ValidationError");
  await clock.advance(3_600_000);
  expect(await refusal(theirs.describeTargetGroups({}))).toBe("ExpiredToken");
});

test("a web identity becomes its role, and its token is not recorded", async () => {
  const { aws } = await fixture();
  const RoleArn = aws.iam.addRole({ name: "pod" }).arn;
  const input = { RoleArn, RoleSessionName: "test", WebIdentityToken: "a-token" };
  const { Credentials } = await new STS(aws.clientConfig()).assumeRoleWithWebIdentity(input);
  const { Arn } = await new STS(aws.clientConfig(Credentials.AccessKeyId)).getCallerIdentity({});
  expect(Arn).toBe(`arn:aws:sts::${aws.accountId}:assumed-role/pod/test`);
  expect(JSON.stringify(aws.calls)).not.toContain("a-token");
});
