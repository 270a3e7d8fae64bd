// What Elastic Load Balancing accepts, and what it answers.
import type { Action } from "@aws-sdk/client-elastic-load-balancing-v2";
import { accepted, codeOf } from "../account.ts";
import { type Belief, same } from "../belief.ts";
import { type Fixtures, forwardTo, respondWith } from "../fixtures.ts";

const settleMs = 10_000;

/** A belief that a call gets this code. The call may make what it needs. */
function refusal(
  id: string,
  claim: string,
  code: string,
  prepare: (fixtures: Fixtures) => Promise<() => Promise<unknown>>,
): Belief {
  return { id, claim, test: async (fixtures) => same(await fixtures.account.answerTo(await prepare(fixtures)), code) };
}

function ruleRefusal(id: string, claim: string, code: string, rule: Parameters<Fixtures["rule"]>[0]): Belief {
  return refusal(id, claim, code, async (fixtures) => {
    await fixtures.listener();
    return () => fixtures.rule(rule);
  });
}

async function weightedOnNlb(fixtures: Fixtures, isSticky: boolean): Promise<{ idle: string; action?: Action }> {
  const [busy, idle] = [
    await fixtures.targetGroup({ Protocol: "TCP" }),
    await fixtures.targetGroup({ Protocol: "TCP" }),
  ];
  const ForwardConfig = {
    TargetGroups: [busy, idle].map(({ arn }, index) => ({ TargetGroupArn: arn, Weight: 1 - index })),
    TargetGroupStickinessConfig: { Enabled: isSticky },
  };
  const { DefaultActions } = await fixtures.listen(await fixtures.nlb(), [{ Type: "forward", ForwardConfig }]);
  return { idle: idle.arn, action: DefaultActions?.[0] };
}

export const loadBalancerBeliefs: readonly Belief[] = [
  {
    id: "nlb-checks-weight-zero",
    claim: "An NLB checks the health of a group at weight zero",
    async test(fixtures) {
      await (await fixtures.nlb()).provisioningSeconds;
      const { idle } = await weightedOnNlb(fixtures, false);
      await fixtures.register(idle, await fixtures.address());
      const isChecked = async (): Promise<boolean> => /healthy/.test(await fixtures.stateIn(idle));
      const seconds = await fixtures.account.secondsUntil(isChecked, 420);
      return { holds: Number.isFinite(seconds), seen: await fixtures.stateIn(idle) };
    },
  },
  {
    id: "nlb-stickiness",
    claim: "An NLB's sticky forward reports no duration",
    async test(fixtures) {
      const { action } = await weightedOnNlb(fixtures, true);
      return same(action?.ForwardConfig?.TargetGroupStickinessConfig?.DurationSeconds, undefined);
    },
  },
  {
    id: "forward-defaults",
    claim: "A forward comes back with a weight and disabled stickiness",
    async test(fixtures) {
      const { Actions = [] } = await fixtures.rule({ Actions: forwardTo((await fixtures.targetGroup()).arn) });
      const { TargetGroups = [], TargetGroupStickinessConfig } = Actions[0]?.ForwardConfig ?? {};
      return same([TargetGroups[0]?.Weight, TargetGroupStickinessConfig?.Enabled], [1, false]);
    },
  },
  {
    id: "condition-values",
    claim: "A condition comes back in both forms, with its values in order",
    async test(fixtures) {
      const Values = ["/b", "/c", "/a"];
      const { Conditions: [condition] = [] } = await fixtures.rule({
        Conditions: [{ Field: "path-pattern", PathPatternConfig: { Values } }],
      });
      return same([condition?.Values, condition?.PathPatternConfig?.Values], [Values, Values]);
    },
  },
  ruleRefusal("condition-in-both-forms", "A condition sent in both forms is refused", "ValidationError", {
    Conditions: [{ Field: "path-pattern", Values: ["/a"], PathPatternConfig: { Values: ["/a"] } }],
  }),
  ruleRefusal("regex-lookahead", "Regular expressions have no lookahead", "ValidationError", {
    Conditions: [{ Field: "path-pattern", PathPatternConfig: { RegexValues: ["^/(?!a)"] } }],
  }),
  ruleRefusal("redirect-loop", "A redirect that changes nothing is refused", "InvalidLoadBalancerAction", {
    Actions: [{ Type: "redirect", RedirectConfig: { StatusCode: "HTTP_301" } }],
  }),
  {
    id: "empty-transforms",
    claim: "An empty list in ModifyRule leaves transforms in place",
    async test(fixtures) {
      const { account } = fixtures;
      const { arn: RuleArn } = await fixtures.rule({
        Actions: forwardTo((await fixtures.targetGroup()).arn),
        Transforms: [{ Type: "url-rewrite", UrlRewriteConfig: { Rewrites: [{ Regex: "^/check", Replace: "/b" }] } }],
      });
      const Conditions = [{ Field: "path-pattern", Values: ["/other"] }];
      const { Rules = [] } = await account.call(() => account.elb.modifyRule({ RuleArn, Conditions, Transforms: [] }));
      return same({ transforms: Rules[0]?.Transforms?.length ?? 0 }, { transforms: 1 });
    },
  },
  {
    id: "health-check-timeouts",
    claim: "An HTTP check times out after 5 s by default, and only other checks may take their whole interval",
    async test(fixtures) {
      const equal = { HealthCheckIntervalSeconds: 10, HealthCheckTimeoutSeconds: 10 };
      const seen = {
        usual: (await fixtures.targetGroup()).HealthCheckTimeoutSeconds,
        http: await fixtures.account.answerTo(() => fixtures.targetGroup(equal)),
        tcp: await fixtures.account.answerTo(() => fixtures.targetGroup({ ...equal, Protocol: "TCP" })),
      };
      return same(seen, { usual: 5, http: "ValidationError", tcp: accepted });
    },
  },
  {
    id: "repeated-create",
    claim: "Repeating a create gives the same target group, and is refused with other settings",
    async test(fixtures) {
      const { arn, TargetGroupName: Name } = await fixtures.targetGroup();
      await fixtures.account.pause(settleMs);
      const isSame = await fixtures.targetGroup({ Name }).then((again) => again.arn === arn, codeOf);
      const other = await fixtures.account.answerTo(() => fixtures.targetGroup({ Name, Port: 10 }));
      return same({ isSame, other }, { isSame: true, other: "DuplicateTargetGroupName" });
    },
  },
  refusal("group-in-use", "A target group that a rule names cannot be deleted", "ResourceInUse", async (fixtures) => {
    const { arn: TargetGroupArn } = await fixtures.targetGroup();
    await fixtures.rule({ Actions: forwardTo(TargetGroupArn) });
    await fixtures.account.pause(settleMs);
    return () => fixtures.account.elb.deleteTargetGroup({ TargetGroupArn });
  }),
  {
    id: "deleting-twice",
    claim: "Deleting twice succeeds for a target group, and fails for a listener and a rule",
    async test(fixtures) {
      const { account } = fixtures;
      const twice = async (remove: () => Promise<unknown>): Promise<string> => {
        await account.call(remove);
        await account.pause(settleMs);
        return account.answerTo(remove, { mayBeMissing: true });
      };
      const [group, rule] = [await fixtures.targetGroup(), await fixtures.rule()];
      const listener = await fixtures.listen(await fixtures.alb(), respondWith("brief"));
      const seen = [
        await twice(() => account.elb.deleteTargetGroup({ TargetGroupArn: group.arn })),
        await twice(() => account.elb.deleteListener({ ListenerArn: listener.arn })),
        await twice(() => account.elb.deleteRule({ RuleArn: rule.arn })),
      ];
      return same(seen, [accepted, "ListenerNotFound", "RuleNotFound"]);
    },
  },
  refusal("arn-of-another-region", "An ARN of another region is invalid", "ValidationError", async (fixtures) => {
    const { arn } = await fixtures.targetGroup();
    const { region } = fixtures.account.options.config;
    const TargetGroupArns = [arn.replace(region, region === "us-east-1" ? "us-east-2" : "us-east-1")];
    return () => fixtures.account.elb.describeTargetGroups({ TargetGroupArns });
  }),
  refusal(
    "tags-of-two-kinds",
    "One DescribeTags call takes one kind of resource",
    "ValidationError",
    async (fixtures) => {
      const ResourceArns = [(await fixtures.targetGroup()).arn, (await fixtures.alb()).arn];
      return () => fixtures.account.elb.describeTags({ ResourceArns });
    },
  ),
  refusal("zone-all-in-vpc", "An address in the VPC cannot have the zone all", "ValidationError", async (fixtures) => {
    const { arn: TargetGroupArn } = await fixtures.targetGroup();
    const Targets = [{ Id: await fixtures.address(), AvailabilityZone: "all" }];
    return () => fixtures.account.elb.registerTargets({ TargetGroupArn, Targets });
  }),
  {
    id: "bad-target-fails-batch",
    claim: "One bad target fails its whole batch",
    async test(fixtures) {
      const { account } = fixtures;
      const { arn: TargetGroupArn } = await fixtures.targetGroup();
      const Targets = [{ Id: await fixtures.address() }, { Id: "not-an-address" }];
      const answer = await account.answerTo(() => account.elb.registerTargets({ TargetGroupArn, Targets }));
      await account.pause(settleMs);
      return same([answer, await fixtures.stateIn(TargetGroupArn)], ["ValidationError", "absent"]);
    },
  },
  {
    id: "unused-target-drains",
    claim: "A target is unused while no listener forwards to its group, and drains all the same",
    async test(fixtures) {
      const { account } = fixtures;
      const [{ arn: TargetGroupArn }, Id] = [await fixtures.targetGroup(), await fixtures.address()];
      const settledState = (): Promise<string> => account.pause(settleMs).then(() => fixtures.stateIn(TargetGroupArn));
      await fixtures.register(TargetGroupArn, Id);
      const before = await settledState();
      await account.call(() => account.elb.deregisterTargets({ TargetGroupArn, Targets: [{ Id }] }));
      return same([before, await settledState()], ["unused", "draining"]);
    },
  },
  {
    id: "security-group-rules",
    claim: "A CIDR loses its host bits, and a rule cannot be granted or revoked twice",
    async test({ account, securityGroup, network }) {
      const { cidr } = await network();
      const CidrIp = cidr.replace(/\d+(?=\/)/, (last) => `${Number(last) + 1}`);
      const IpPermissions = [{ IpProtocol: "tcp", FromPort: 9, ToPort: 9, IpRanges: [{ CidrIp }] }];
      const input = { GroupId: await securityGroup(), IpPermissions };
      const { SecurityGroupRules = [] } = await account.call(() => account.ec2.authorizeSecurityGroupIngress(input));
      await account.pause(settleMs);
      const granted = await account.answerTo(() => account.ec2.authorizeSecurityGroupIngress(input));
      await account.call(() => account.ec2.revokeSecurityGroupIngress(input));
      await account.pause(settleMs);
      const revoked = await account.answerTo(() => account.ec2.revokeSecurityGroupIngress(input), {
        mayBeMissing: true,
      });
      const seen = [SecurityGroupRules[0]?.CidrIpv4, granted, revoked];
      return same(seen, [cidr, "InvalidPermission.Duplicate", "InvalidPermission.NotFound"]);
    },
  },
];
