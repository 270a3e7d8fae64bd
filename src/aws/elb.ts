// The ELB reads that both controllers make.
import {
  DescribeLoadBalancersCommand,
  DescribeTargetGroupsCommand,
  type LoadBalancer,
  type TargetGroup,
  type TargetHealth,
  type TargetHealthDescription,
  type TargetHealthStateEnum,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Binding } from "../api/binding.ts";
import { canonicalAddress, type LiveTarget } from "../api/targets.ts";
import type { AssumedRole, AwsClients } from "./clients.ts";
import { allPages } from "./paging.ts";

type BalancerQuery = { LoadBalancerArns: string[] } | { Names: string[] };
type GroupQuery = { TargetGroupArns: string[] } | { Names: string[] };

export function balancersBy({ elb }: AwsClients, query: BalancerQuery): Promise<LoadBalancer[]> {
  return allPages(
    (Marker) => elb.send(new DescribeLoadBalancersCommand({ ...query, Marker })),
    (page) => [page.LoadBalancers, page.NextMarker],
  );
}

export function targetGroupsBy({ elb }: AwsClients, query: GroupQuery): Promise<TargetGroup[]> {
  return allPages(
    (Marker) => elb.send(new DescribeTargetGroupsCommand({ ...query, Marker })),
    (page) => [page.TargetGroups, page.NextMarker],
  );
}

/**
 * `draining` is the one state of a deregistered target. One that is `unhealthy.draining` only fails its checks:
 * it stays registered, and serves again if it recovers.
 */
export function decodeTargetState(health: TargetHealth | undefined): TargetHealthStateEnum {
  return health?.Reason === "Target.DeregistrationInProgress" ? "draining" : (health?.State ?? "unavailable");
}

export function roleOf({ spec }: Binding): AssumedRole | undefined {
  return spec.iamRoleArnToAssume
    ? { roleArn: spec.iamRoleArnToAssume, externalId: spec.assumeRoleExternalId }
    : undefined;
}

export function toLiveTarget({ Target, TargetHealth }: TargetHealthDescription): LiveTarget {
  return {
    id: canonicalAddress(Target?.Id ?? ""),
    port: Target?.Port ?? 0,
    zone: Target?.AvailabilityZone,
    state: decodeTargetState(TargetHealth),
    reason: TargetHealth?.Reason,
    description: TargetHealth?.Description,
  };
}
