// Asks the cluster and its account what a record cannot say. The answer does without whatever fails here.

import { DescribeNetworkInterfacesCommand } from "@aws-sdk/client-ec2";
import { targetGroupBindings } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import { nodes } from "../../api/resources.ts";
import type { AwsClients } from "../../aws/clients.ts";
import { firstItem } from "../../aws/paging.ts";
import { balancerNamed, describeTags, findSecurityGroups, targetGroupNamed } from "../../balancing/cloud/describe.ts";
import { readJournals } from "../../changes/journal.ts";
import { unique } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import { instanceIdOf } from "../../scaling/groups/index.ts";
import { attempt } from "../session/outcome.ts";
import { roleOf } from "../session/role.ts";
import type { Session } from "../session/session.ts";
import type { Background } from "./answer.ts";
import type { KnownRole } from "./caller.ts";
import { type Mention, mentionsIn, type Owner, ownersByTags } from "./mentions.ts";
import type { TrailRecord } from "./records.ts";

const mostLookUps = 100;

/** By name, since the account in an ARN is often redacted. The end of the ARN tells a successor of that name apart. */
async function ownersInElb(aws: AwsClients, { kind, id }: Mention): Promise<Owner[]> {
  const name = id.split("/").at(-2) ?? "";
  const arn =
    kind === "target group"
      ? (await targetGroupNamed(aws, name))?.TargetGroupArn
      : (await balancerNamed(aws, name))?.LoadBalancerArn;
  const tags = arn?.endsWith(id) && (await describeTags(aws, [arn])).get(arn);
  return tags ? ownersByTags(tags, `the tags of ${kind} ${name}`) : [];
}

async function ownersOfInterface(aws: AwsClients, { kind, id }: Mention): Promise<Owner[]> {
  const Name = kind === "attachment" ? "attachment.attachment-id" : "network-interface-id";
  // With these filters, EC2 refuses a call without a page size in an account that has many interfaces.
  const input = { Filters: [{ Name, Values: [id] }], MaxResults: 1000 };
  const found = await firstItem(
    (NextToken) => aws.ec2.send(new DescribeNetworkInterfacesCommand({ ...input, NextToken })),
    (page) => [page.NetworkInterfaces, page.NextToken],
  );
  const balancer = /^ELB (\w+\/[\w-]+\/\w+)$/.exec(found?.Description ?? "")?.[1];
  return balancer ? ownersInElb(aws, { kind: "load balancer", id: balancer }) : [];
}

async function ownersInAws(aws: AwsClients, mention: Mention): Promise<Owner[]> {
  const { kind, id } = mention;
  if (kind === "load balancer" || kind === "target group") return ownersInElb(aws, mention);
  if (kind === "interface" || kind === "attachment") return ownersOfInterface(aws, mention);
  const groups = kind === "security group" ? await findSecurityGroups(aws, { "group-id": [id] }) : [];
  return groups.flatMap(({ tags }) => ownersByTags(tags, `the tags of security group ${id}`));
}

async function ownersInCluster({ kube }: Session, mentions: readonly Mention[]): Promise<[string, Owner][]> {
  const has = (kind: Mention["kind"]): boolean => mentions.some((mention) => mention.kind === kind);
  const bindings =
    has("target group") && (await kube.serves(targetGroupBindings)) ? await kube.list(targetGroupBindings) : [];
  return [
    ...bindings.map(({ metadata, spec }): [string, Owner] => [
      spec?.targetGroupARN?.replace(/^.*:targetgroup\//, "") ?? "",
      { object: `TargetGroupBinding ${keyOf(metadata)}`, by: "its targetGroupARN", isReconciled: true },
    ]),
    ...(has("instance") ? await kube.list(nodes) : []).map(({ metadata, spec }): [string, Owner] => [
      instanceIdOf(spec?.providerID) ?? "",
      { object: `Node ${metadata.name}`, by: "its providerID" },
    ]),
  ];
}

async function rolesOf(session: Session): Promise<KnownRole[]> {
  const roles = session.installations.map(async (installation) => {
    const arn = await roleOf(session, installation);
    return arn ? [{ program: installation.program, arn }] : [];
  });
  return (await Promise.all(roles)).flat();
}

export async function lookUpBackground(session: Session, records: readonly TrailRecord[]): Promise<Background> {
  const gaps: string[] = [];
  const orNone = async <T>(read: () => Promise<T[]>): Promise<T[]> => {
    const outcome = await attempt(read);
    if (outcome.state === "read") return outcome.value;
    gaps.push(outcome.reason);
    return [];
  };
  const mentions = [...new Map(records.flatMap(mentionsIn).map((mention) => [mention.id, mention])).values()];
  const inAws = async (): Promise<[string, Owner][]> => {
    const asked = mentions.filter(({ kind }) => kind !== "instance" && kind !== "node group");
    if (asked.length === 0) return [];
    const { reads, region } = await session.aws();
    if (records.some((record) => record.region && record.region !== region)) gaps.push(`Only ${region} was searched.`);
    if (asked.length > mostLookUps) gaps.push(`Only ${mostLookUps} of ${asked.length} resources were looked up.`);
    const found = await mapLimited(asked.slice(0, mostLookUps), async (mention) =>
      (await orNone(() => ownersInAws(reads, mention))).map((owner): [string, Owner] => [mention.id, owner]),
    );
    return found.flat();
  };
  const [roles, journal, ...pairs] = await Promise.all([
    orNone(() => rolesOf(session)),
    orNone(async () => (await readJournals(session.kube)).entries),
    orNone(inAws),
    orNone(() => ownersInCluster(session, mentions)),
  ]);
  const owners = new Map<string, Owner[]>();
  for (const [id, owner] of pairs.flat()) owners.set(id, [...(owners.get(id) ?? []), owner]);
  return { roles, journal, owners, gaps: unique(gaps) };
}
