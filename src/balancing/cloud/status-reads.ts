import { DescribeNetworkInterfacesCommand } from "@aws-sdk/client-ec2";
import type { TargetHealth } from "@aws-sdk/client-elastic-load-balancing-v2";
import { ruleDescription } from "../../api/binding.ts";
import type { AwsClients } from "../../aws/clients.ts";
import { decodeTargetState } from "../../aws/elb.ts";
import { allPages } from "../../aws/paging.ts";
import type { Dependents, StatusReads } from "../diff/input.ts";
import { certificateReadsOf } from "./certificate-reads.ts";
import { describeBalancers, describeTargets, findSecurityGroups } from "./describe.ts";
import { SuspendingCache } from "./suspending-cache.ts";

export async function readDependents(aws: AwsClients, id: string): Promise<Dependents> {
  const Filters = [{ Name: "group-id", Values: [id] }];
  const [interfaces, groups] = await Promise.all([
    allPages(
      (NextToken) => aws.ec2.send(new DescribeNetworkInterfacesCommand({ Filters, NextToken })),
      (page) => [page.NetworkInterfaces?.flatMap(({ NetworkInterfaceId }) => NetworkInterfaceId ?? []), page.NextToken],
    ),
    findSecurityGroups(aws, { "ip-permission.group-id": [id] }),
  ]);
  return {
    interfaces: interfaces.sort(),
    groups: groups
      .filter((group) => group.id !== id)
      .map((group) => ({
        id: group.id,
        foreign: group.inbound.filter(
          ({ source, description }) => source === id && !description?.includes(ruleDescription),
        ),
      })),
  };
}

/** The same reason is given for a target in a zone that the load balancer lacks. */
const isInIdleGroup = (health: TargetHealth | undefined): boolean =>
  health?.Reason === "Target.NotInUse" && !/Availability Zone/i.test(health.Description ?? "");

/** For one reconcile: each thing is read once at most. */
export function statusReadsOf(aws: AwsClients): StatusReads {
  const any = { values: 0, failures: 0 };
  const targets = new SuspendingCache(async (arn) => {
    const healths = (await describeTargets(aws, arn)).map(({ TargetHealth }) => TargetHealth);
    const states = healths.map(decodeTargetState);
    const count = (state: string): number => states.filter((one) => one === state).length;
    return { healthy: count("healthy"), draining: count("draining"), isUnchecked: healths.some(isInIdleGroup) };
  });
  const states = new SuspendingCache(
    async (arn) => (await describeBalancers(aws, [arn]))[0]?.State?.Code ?? "provisioning",
  );
  const dependents = new SuspendingCache((id) => readDependents(aws, id));
  return {
    targets: (arn) => targets.get(arn, any),
    state: ({ arn }) => states.get(arn, any),
    dependents: (id) => dependents.get(id, any),
    certificates: certificateReadsOf(aws),
  };
}
