import { DescribeLoadBalancersCommand } from "@aws-sdk/client-elastic-load-balancing-v2";
import { allPages } from "../../../aws/paging.ts";
import { findSecurityGroups } from "../../../balancing/cloud/describe.ts";
import { readQuotas } from "../../../balancing/cloud/facts.ts";
import type { LiveBalancer } from "../../../balancing/model/live.ts";
import { quotaRequest } from "../../../balancing/model/quotas.ts";
import { clusterTag } from "../../../balancing/model/stack-id.ts";
import { groupBy, unique } from "../../../common/collections.ts";
import { command } from "../../../common/command.ts";
import { attempt } from "../../session/read-result.ts";
import type { CheckContext } from "../context.ts";
import { type CheckOutput, type Finding, type FindingSubject, isolated } from "../finding.ts";
import { nearly, raiseQuota, readQuota, showQuota } from "../service-quotas.ts";

const rulesQuota = { ServiceCode: "vpc", QuotaCode: "L-0EA8095F" };
const defaultRulesPerGroup = 60;

/** `quota` is named as DescribeAccountLimits names it. */
type Usage = readonly [subject: FindingSubject, quota: string, used: number];

function near([subject, quota, used]: Usage, limit: number): Finding<"QUOTA001"> {
  const request = quotaRequest(quota, Math.max(used, limit));
  return {
    code: "QUOTA001",
    subject,
    evidence: `${used} of ${limit} are used of the quota ${quota}.`,
    fix: request
      ? "Use less of it, or ask for more."
      : "AWS does not raise this quota, so spread what is served over more load balancers.",
    commands: [request ?? command("kubectl", "get", "ingresses,services", "-A")],
  };
}

function usageOf({ name, type, listeners }: LiveBalancer, targetCounts: readonly number[]): Usage[] {
  const extraCertificates = listeners.flatMap((one) =>
    one.certificates.filter((arn) => arn !== one.defaultCertificate),
  );
  const counts = {
    listeners: listeners.length,
    rules: listeners.flatMap(({ rules }) => rules).length,
    certificates: unique(extraCertificates).length,
    "target-groups": targetCounts.length,
    targets: targetCounts.reduce((sum, count) => sum + count, 0),
  };
  return Object.entries(counts).map(([what, used]) => [
    { kind: "LoadBalancer", name },
    `${what}-per-${type}-load-balancer`,
    used,
  ]);
}

async function* usages(context: CheckContext): AsyncGenerator<Usage> {
  const { reads, region } = await context.session.aws();
  const account = { kind: "Region", name: region };
  const groups = await context.targetGroups();
  yield [account, "target-groups", groups.length];
  const types = await allPages(
    (Marker) => reads.elb.send(new DescribeLoadBalancersCommand({ Marker, PageSize: 400 })),
    (page) => [page.LoadBalancers?.map(({ Type }) => Type), page.NextMarker],
  );
  for (const [type, alike] of groupBy(types, String)) yield [account, `${type}-load-balancers`, alike.length];
  const { reports } = await context.bindings();
  const registered = new Map(reports.map(({ desired, live }) => [desired.binding.spec.targetGroupARN, live?.length]));
  const byBalancer = groupBy(groups, ({ LoadBalancerArns }) => LoadBalancerArns?.[0]);
  for (const balancer of (await context.stacks()).stacks.flatMap(({ snapshot }) => snapshot.live.balancers)) {
    yield* usageOf(
      balancer,
      byBalancer.get(balancer.arn)?.map(({ TargetGroupArn }) => registered.get(TargetGroupArn) ?? 0) ?? [],
    );
  }
}

async function* checkRules(context: CheckContext): CheckOutput<"quotas"> {
  const { vpcId, settings, aws } = (await context.balancing()).scope;
  const quota = await attempt(() => readQuota(aws.reads, rulesQuota));
  const isKnown = quota.state === "read";
  const limit = isKnown ? quota.value.limit : defaultRulesPerGroup;
  if (!isKnown) {
    const unchecked = `Security groups were held to AWS's default of ${limit} rules, since the account's quota is unknown. ${quota.reason}`;
    yield { unchecked, isOptional: true };
  }
  const ours = { "vpc-id": [vpcId], "tag-key": [clusterTag, `kubernetes.io/cluster/${settings.cluster}`] };
  for (const { id, inbound, tags } of await findSecurityGroups(aws.reads, ours)) {
    // IPv4 and IPv6 are counted apart, and a rule that names a group counts for both.
    const used = Math.max(...[".", ":"].map((other) => inbound.filter(({ source }) => !source.includes(other)).length));
    const isOurs = (tags[clusterTag] ?? settings.cluster) === settings.cluster;
    // A group that has more than the default shows that the quota was raised.
    if (!isOurs || used < limit * nearly || (!isKnown && used > limit)) continue;
    yield {
      code: "QUOTA001",
      subject: { kind: "SecurityGroup", name: id },
      evidence: `It has ${used} inbound rules, of the ${limit} that AWS allows${isKnown ? "" : " unless that was raised"}.`,
      fix: "Remove rules, or ask for more.",
      commands: [isKnown ? raiseQuota(rulesQuota, Math.ceil(limit * 1.5)) : showQuota(rulesQuota)],
    };
  }
}

export async function* checkQuotas(context: CheckContext): CheckOutput<"quotas"> {
  const { aws } = (await context.balancing()).scope;
  yield* isolated(checkRules(context));
  const limits = await readQuotas({ aws: aws.reads });
  for await (const usage of usages(context)) {
    const [, quota, used] = usage;
    const limit = limits.get(quota);
    if (limit && used >= limit * nearly) yield near(usage, limit);
  }
  yield* [...(await context.stacks()).skippedChecks, ...(await context.bindings()).skippedChecks];
}
