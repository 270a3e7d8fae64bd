// EC2 limits the vCPUs of a region for each class of instance, On-Demand and Spot apart.
import { DescribeInstancesCommand, DescribeInstanceTypesCommand, type Instance } from "@aws-sdk/client-ec2";
import type { AwsClients } from "../../../aws/clients.ts";
import { allPages } from "../../../aws/paging.ts";
import { chunked, groupBy, isDefined, unique } from "../../../common/collections.ts";
import { Counter } from "../../../common/counter.ts";
import { listInWords } from "../../../common/text.ts";
import type { NodeGroup } from "../../../scaling/groups/index.ts";
import type { CheckContext } from "../context.ts";
import type { CheckOutput } from "../finding.ts";
import { nearly, raiseQuota, readQuota } from "../service-quotas.ts";

type Market = "on-demand" | "spot";

/** The first that matches a type's name has its quota codes. */
const classes: readonly (readonly [RegExp, onDemand?: string, spot?: string])[] = [
  [/^mac/],
  [/^hpc/, "L-F7808C92"],
  [/^u/, "L-43DA4232"],
  [/^dl/, "L-6E869C2A", "L-85EED4F7"],
  [/^inf/, "L-1945791B", "L-B5D1601B"],
  [/^trn/, "L-2C3B7624", "L-6B0D517C"],
  [/^(g|vt)/, "L-DB2E81BA", "L-3819A6DF"],
  [/^p[234]/, "L-417A185B", "L-7212CCBC"],
  [/^p/, "L-417A185B"],
  [/^f/, "L-74FC7D96", "L-88CF9481"],
  [/^x/, "L-7295265B", "L-E3A00192"],
  [/^[acdhimrtz]/, "L-1216C47A", "L-34B43A08"],
];

export function quotaCodeOf(type: string, market: Market): string | undefined {
  return classes.find(([pattern]) => pattern.test(type))?.[market === "spot" ? 2 : 1];
}

/** Dedicated Hosts and Capacity Blocks count towards neither market. */
function marketOf({ InstanceLifecycle, Placement }: Instance): Market | undefined {
  if (InstanceLifecycle === "spot") return "spot";
  return InstanceLifecycle || Placement?.Tenancy === "host" ? undefined : "on-demand";
}

/** By quota code, over all of the account's instances in the region. */
async function vcpusInUse({ ec2 }: AwsClients): Promise<Counter<string>> {
  const Filters = [{ Name: "instance-state-name", Values: ["pending", "running"] }];
  const counted = (instance: Instance): { type: string; code: string }[] => {
    const [type, market] = [instance.InstanceType ?? "", marketOf(instance)];
    const code = market && quotaCodeOf(type, market);
    return code ? [{ type, code }] : [];
  };
  const instances = await allPages(
    (NextToken) =>
      ec2.send(new DescribeInstancesCommand({ Filters, IncludeManagedResources: true, MaxResults: 1000, NextToken })),
    (page) => [page.Reservations?.flatMap(({ Instances = [] }) => Instances.flatMap(counted)), page.NextToken],
  );
  const sizes = new Map<string | undefined, number | undefined>();
  for (const Values of chunked(unique(instances.map(({ type }) => type)), 100)) {
    const types = await allPages(
      (NextToken) =>
        ec2.send(new DescribeInstanceTypesCommand({ Filters: [{ Name: "instance-type", Values }], NextToken })),
      (page) => [page.InstanceTypes, page.NextToken],
    );
    for (const { InstanceType, VCpuInfo } of types) sizes.set(InstanceType, VCpuInfo?.DefaultVCpus);
  }
  const used = new Counter<string>();
  for (const { type, code } of instances) used.add(code, sizes.get(type) ?? 0);
  return used;
}

/** The quotas that a group can draw on in one market, each with the vCPUs of its smallest node there. Empty when one is unknown. */
interface Outlet {
  readonly group: NodeGroup;
  readonly smallest: ReadonlyMap<string, number>;
}

function outletsOf(group: NodeGroup): Outlet[] {
  const markets: Market[] = group.market === "mixed" ? ["on-demand", "spot"] : [group.market];
  return markets.map((market) => {
    const byCode = groupBy(group.offerings, ({ type }) => quotaCodeOf(type.name, market));
    const sizes = [...byCode].map(([code, some]): [string, number] | undefined =>
      code ? [code, Math.min(...some.map(({ type }) => type.cpus))] : undefined,
    );
    return { group, smallest: new Map(sizes.every(isDefined) ? sizes : []) };
  });
}

export async function* checkVcpus(context: CheckContext): CheckOutput<"vcpus"> {
  const { groups } = (await context.scaling()).input;
  const outlets = groups.filter(({ minSize, maxSize }) => maxSize > minSize).flatMap(outletsOf);
  for (const { group } of outlets.filter(({ smallest }) => smallest.size === 0))
    yield { unchecked: `No vCPU quota is known for some instance type of group ${group.name}.` };
  const { reads, region } = await context.session.aws();
  const quotas = new Map<string, { name: string; limit: number }>();
  for (const QuotaCode of unique(outlets.flatMap(({ smallest }) => [...smallest.keys()])))
    quotas.set(QuotaCode, await readQuota(reads, { ServiceCode: "ec2", QuotaCode }));
  if (quotas.size === 0) return;
  const used = await vcpusInUse(reads);
  const isTight = ([code, cpus]: readonly [string, number]): boolean => {
    const limit = quotas.get(code)?.limit ?? 0;
    return used.get(code) >= limit * nearly || used.get(code) + cpus > limit;
  };
  // A group of many types still grows while one of their classes has room.
  const cramped = outlets.filter(({ smallest }) => [...smallest].every(isTight));
  for (const [QuotaCode, { name, limit }] of quotas) {
    const held = cramped.filter(({ smallest }) => smallest.has(QuotaCode));
    if (held.length === 0) continue;
    const growth = held.reduce(
      (sum, { group, smallest }) =>
        sum + Math.ceil((group.maxSize - group.desired) / group.unitsPerNode) * (smallest.get(QuotaCode) ?? 0),
      0,
    );
    // A group at its maximum has no growth, and would still be short of one node.
    const oneMore = Math.max(...held.map(({ smallest }) => smallest.get(QuotaCode) ?? 0));
    const inUse = used.get(QuotaCode);
    const needed = Math.ceil(Math.max(limit * 1.5, inUse + growth, inUse + oneMore, inUse / nearly + 1));
    yield {
      code: "QUOTA002",
      subject: { kind: "Region", name: region },
      evidence: `${used.get(QuotaCode)} of ${limit} vCPUs are used of the quota "${name}". That limits group ${listInWords(held.map(({ group }) => group.name))}.`,
      fix: "Ask for enough to reach the groups' maximum sizes. AWS may take days to grant it.",
      commands: [raiseQuota({ ServiceCode: "ec2", QuotaCode }, needed)],
    };
  }
}
