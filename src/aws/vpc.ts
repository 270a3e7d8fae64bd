import {
  DescribeInstancesCommand,
  DescribeNetworkInterfacesCommand,
  DescribeVpcsCommand,
  type Instance,
} from "@aws-sdk/client-ec2";
import { instanceIdOf } from "../api/provider-id.ts";
import type { Node } from "../api/wire.ts";
import { unique } from "../common/collections.ts";
import { messageOf, UserError } from "../common/errors.ts";
import { clauseOf, listInWords, quote } from "../common/text.ts";
import type { Aws } from "./connect.ts";
import { isAwsError, isCredentialFault } from "./errors.ts";
import { allPages } from "./paging.ts";

const longestCheckMs = 3000;

interface VpcHints {
  readonly aws: Aws;
  /** `--aws-vpc-id` */
  readonly id?: string;
  /** `--aws-vpc-tags` */
  readonly tags?: Readonly<Record<string, string>>;
  /** Some of the cluster's nodes. */
  readonly nodes: () => Promise<readonly Node[]>;
}

/** The VPC that was named, else the one with all the tags, else this instance's, else that of the nodes. */
export async function findVpcId({ aws, id, tags = {}, nodes }: VpcHints): Promise<string> {
  if (id) {
    if (/^vpc-\w+$/.test(id)) return id;
    throw new UserError(`--aws-vpc-id: ${quote(id)} is not a VPC ID. Write it as in vpc-0123456789abcdef0.`);
  }
  if (Object.keys(tags).length > 0) return findByTags(aws, tags);
  return aws.instance.vpcId().catch((ofMetadata: unknown) =>
    nodes()
      .then((sample) => findByNodes(aws, sample))
      .catch((ofNodes: unknown) => {
        throw new UserError(
          `No VPC is named, ${messageOf(ofMetadata)}, and the nodes do not tell it (${clauseOf(messageOf(ofNodes))}). Pass --aws-vpc-id (the chart's value vpcId) or --aws-vpc-tags.`,
        );
      }),
  );
}

/** Undefined when none of the nodes is an EC2 instance. */
export async function instancesOf(aws: Aws, nodes: readonly Node[]): Promise<Instance[] | undefined> {
  const Values = nodes.flatMap(({ spec }) => instanceIdOf(spec?.providerID) ?? []);
  if (Values.length === 0) return undefined;
  const Filters = [{ Name: "instance-id", Values }];
  return allPages(
    (NextToken) =>
      aws.reads.ec2.send(new DescribeInstancesCommand({ Filters, IncludeManagedResources: true, NextToken })),
    (page) => [page.Reservations?.flatMap(({ Instances = [] }) => Instances), page.NextToken],
  );
}

/** A Fargate node is no instance, but has a network interface in the account. */
async function interfacesOf(aws: Aws, nodes: readonly Node[]): Promise<{ VpcId?: string }[]> {
  const Values = nodes
    .filter(({ spec }) => spec?.providerID?.startsWith("aws:"))
    .flatMap(({ status }) => status?.addresses?.find(({ type }) => type === "InternalIP")?.address ?? []);
  if (Values.length === 0) return [];
  const Filters = [{ Name: "addresses.private-ip-address", Values }];
  return allPages(
    (NextToken) => aws.reads.ec2.send(new DescribeNetworkInterfacesCommand({ Filters, NextToken })),
    (page) => [page.NetworkInterfaces, page.NextToken],
  );
}

async function findByNodes(aws: Aws, nodes: readonly Node[]): Promise<string> {
  const found = (await instancesOf(aws, nodes)) ?? (await interfacesOf(aws, nodes));
  const [first, ...others] = unique(found.flatMap(({ VpcId }) => VpcId ?? []));
  if (!first) throw new Error(`this account has none of them in ${aws.region}`);
  if (others.length > 0) throw new Error(`they lead to ${listInWords([first, ...others])}`);
  return first;
}

/**
 * Stops start-up when AWS plainly rejects the credentials or knows no such VPC.
 * Any other failure, and a slow answer, may be transient, so the controller starts and reports it on the objects.
 */
export async function checkAccess(aws: Aws, vpcId: string): Promise<void> {
  const abortSignal = AbortSignal.timeout(longestCheckMs);
  await aws.reads.ec2.send(new DescribeVpcsCommand({ VpcIds: [vpcId] }), { abortSignal }).catch((error: unknown) => {
    if (isCredentialFault(error)) {
      throw new UserError(
        `AWS rejects Ballast's credentials with ${error.code}: ${clauseOf(error.detail)}. Check the keys or role that it was given, and this machine's clock.`,
      );
    }
    if (isAwsError(error, "InvalidVpcID.NotFound", "InvalidVpcID.Malformed")) {
      throw new UserError(
        `This account has no VPC ${vpcId} in ${aws.region}. Check --aws-vpc-id, --aws-region and whose credentials Ballast has.`,
      );
    }
  });
}

async function findByTags(aws: Aws, tags: Readonly<Record<string, string>>): Promise<string> {
  const Filters = Object.entries(tags).map(([key, value]) => ({ Name: `tag:${key}`, Values: [value] }));
  const [first, ...others] = await allPages(
    (NextToken) => aws.reads.ec2.send(new DescribeVpcsCommand({ Filters, NextToken })),
    (page) => [page.Vpcs?.flatMap((vpc) => vpc.VpcId ?? []), page.NextToken],
  );
  if (first && others.length === 0) return first;
  const wanted = listInWords(Object.entries(tags).map(([key, value]) => quote(`${key}=${value}`)));
  throw new UserError(
    first
      ? `${listInWords([first, ...others])} are all tagged ${wanted}. Add to --aws-vpc-tags, or pass --aws-vpc-id.`
      : `No VPC in ${aws.region} is tagged ${wanted}. Correct --aws-vpc-tags, or pass --aws-vpc-id.`,
  );
}
