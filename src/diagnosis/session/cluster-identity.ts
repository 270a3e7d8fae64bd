// Where the cluster is, when no flag says so. A controller asks instance metadata, which here would describe the wrong machine.

import { DescribeVpcsCommand, type Instance } from "@aws-sdk/client-ec2";
import type { Node } from "../../api/wire.ts";
import type { Aws } from "../../aws/connect.ts";
import { isAwsError } from "../../aws/errors.ts";
import { instancesOf } from "../../aws/vpc.ts";
import { unique } from "../../common/collections.ts";
import { UserError } from "../../common/errors.ts";
import type { KubeClient } from "../../kube/client.ts";
import { sampleNodes } from "../../kube/node-sample.ts";
import { attempt } from "./read-result.ts";

/** None when they may not be read. */
export async function someNodes(kube: KubeClient): Promise<Node[]> {
  const sample = await attempt(() => sampleNodes(kube));
  return sample.state === "read" ? sample.value : [];
}

function clustersOf({ Tags = [] }: Instance): string[] {
  return Tags.flatMap(({ Key = "", Value = "" }) =>
    Key === "eks:cluster-name" ? Value : (/^kubernetes\.io\/cluster\/(.+)$/.exec(Key)?.[1] ?? []),
  );
}

/** Each is given only when all the instances agree on it. */
export async function clusterOfNodes(aws: Aws, sample: readonly Node[]): Promise<{ vpcId?: string; cluster?: string }> {
  const instances = (await instancesOf(aws, sample)) ?? [];
  const sole = (values: string[]): string | undefined => (unique(values).length === 1 ? values[0] : undefined);
  return { vpcId: sole(instances.flatMap(({ VpcId }) => VpcId ?? [])), cluster: sole(instances.flatMap(clustersOf)) };
}

/** With the credentials of another account, everything would seem to be missing. */
export async function confirmVpc(aws: Aws, vpcId: string): Promise<void> {
  try {
    await aws.reads.ec2.send(new DescribeVpcsCommand({ VpcIds: [vpcId] }));
  } catch (error) {
    if (!isAwsError(error)) throw error;
    if (error.kind === "denied") return;
    if (error.kind !== "not-found") throw error;
    throw new UserError(
      `Your AWS credentials see no ${vpcId} in ${aws.region}. Choose the cluster's account with AWS_PROFILE, or correct --aws-region or --aws-vpc-id.`,
    );
  }
}

/** Another account may well have groups of the same names and tags, whose instances would all seem to be strays. */
export async function confirmNodes(aws: Aws, sample: readonly Node[]): Promise<void> {
  // The autoscaler's own policy does not allow this read, so a failure proves nothing.
  const instances = await attempt(() => instancesOf(aws, sample));
  if (instances.state !== "read" || instances.value?.length !== 0) return;
  throw new UserError(
    `Your AWS credentials do not see the instances of the cluster's nodes in ${aws.region}. Choose the cluster's account with AWS_PROFILE, or correct --aws-region.`,
  );
}
