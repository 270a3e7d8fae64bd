// Reads that several parts share, paged and batched within AWS's limits.

import { DescribeSecurityGroupsCommand } from "@aws-sdk/client-ec2";
import {
  DescribeTagsCommand,
  DescribeTargetHealthCommand,
  type LoadBalancer,
  type TargetGroup,
  type TargetHealthDescription,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import type { AwsClients } from "../../aws/clients.ts";
import { balancersBy, targetGroupsBy } from "../../aws/elb.ts";
import { ignoreErrorCodes, isAwsError } from "../../aws/errors.ts";
import { allPages } from "../../aws/paging.ts";
import { fromTagList } from "../../aws/tags.ts";
import { chunked, groupBy } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import type { LiveSecurityGroup } from "../model/live.ts";
import type { Tags } from "../model/stack-id.ts";
import { decodeSecurityGroup } from "./decode.ts";

const arnsPerCall = 20;

/** One ARN that is gone fails a whole call, so such a batch is asked again one by one. */
async function describeThoseLeft<T>(
  arns: readonly string[],
  call: (arns: string[]) => Promise<T[] | undefined>,
): Promise<T[]> {
  const attempt = async (batch: string[]): Promise<T[]> => {
    try {
      return (await call(batch)) ?? [];
    } catch (error) {
      if (!isAwsError(error) || error.kind !== "not-found") throw error;
      return batch.length > 1 ? (await mapLimited(chunked(batch, 1), attempt)).flat() : [];
    }
  };
  // AWS does not say that one call may name resources of several kinds.
  const kinds = groupBy(arns, (arn) => arn.split("/", 1)[0]);
  const batches = [...kinds.values()].flatMap((alike) => chunked(alike, arnsPerCall));
  return (await mapLimited(batches, attempt)).flat();
}

export async function describeTags({ elb }: AwsClients, arns: readonly string[]): Promise<Map<string, Tags>> {
  const described = await describeThoseLeft(
    arns,
    async (ResourceArns) => (await elb.send(new DescribeTagsCommand({ ResourceArns }))).TagDescriptions,
  );
  return new Map(described.map(({ ResourceArn, Tags }) => [ResourceArn ?? "", fromTagList(Tags)]));
}

export const describeBalancers = (aws: AwsClients, arns: readonly string[]): Promise<LoadBalancer[]> =>
  describeThoseLeft(arns, (LoadBalancerArns) => balancersBy(aws, { LoadBalancerArns }));

export const describeTargetGroups = (aws: AwsClients, arns: readonly string[]): Promise<TargetGroup[]> =>
  describeThoseLeft(arns, (TargetGroupArns) => targetGroupsBy(aws, { TargetGroupArns }));

export async function balancerNamed(aws: AwsClients, name: string): Promise<LoadBalancer | undefined> {
  return (await ignoreErrorCodes(["LoadBalancerNotFound"], balancersBy(aws, { Names: [name] })))?.[0];
}

export async function targetGroupNamed(aws: AwsClients, name: string): Promise<TargetGroup | undefined> {
  return (await ignoreErrorCodes(["TargetGroupNotFound"], targetGroupsBy(aws, { Names: [name] })))?.[0];
}

/** A group that is gone has none. */
export async function describeTargets({ elb }: AwsClients, TargetGroupArn: string): Promise<TargetHealthDescription[]> {
  const answer = await ignoreErrorCodes(
    ["TargetGroupNotFound"],
    elb.send(new DescribeTargetHealthCommand({ TargetGroupArn })),
  );
  return answer?.TargetHealthDescriptions ?? [];
}

/** EC2 reads `*` and `?` in a filter's value as wildcards. */
const escapeFilter = (value: string): string => value.replace(/[*?\\]/g, "\\$&");

export function findSecurityGroups(
  { ec2 }: AwsClients,
  filters: Readonly<Record<string, readonly string[]>>,
): Promise<LiveSecurityGroup[]> {
  const Filters = Object.entries(filters).map(([Name, values]) => ({ Name, Values: values.map(escapeFilter) }));
  return allPages(
    (NextToken) => ec2.send(new DescribeSecurityGroupsCommand({ Filters, NextToken })),
    (page) => [page.SecurityGroups?.map(decodeSecurityGroup), page.NextToken],
  );
}
