// Asks the cluster and its account what a record cannot say. The answer does without whatever fails here.

import { DescribeNetworkInterfacesCommand } from "@aws-sdk/client-ec2";
import { targetGroupBindings } from "../../api/binding.ts";
import { instanceIdOf } from "../../api/provider-id.ts";
import { keyOf } from "../../api/ref.ts";
import { nodes } from "../../api/resources.ts";
import type { AwsClients } from "../../aws/clients.ts";
import { firstItem } from "../../aws/paging.ts";
import { balancerNamed, describeTags, findSecurityGroups, targetGroupNamed } from "../../balancing/cloud/describe.ts";
import { readJournals } from "../../changes/journal.ts";
import { unique } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import { attempt } from "../session/read-result.ts";
import { roleOf } from "../session/role.ts";
import type { Session } from "../session/session.ts";
import type { KnownRole } from "./caller.ts";
import type { TrailRecord } from "./records.ts";
import type { ClusterContext } from "./report.ts";
import { type Owner, ownersByTags, type ResourceRef, resourcesIn } from "./resources.ts";

const mostLookUps = 100;

/** By name, since the account in an ARN is often redacted. The end of the ARN tells a successor of that name apart. */
async function ownersInElb(aws: AwsClients, { kind, id }: ResourceRef): Promise<Owner[]> {
  const name = id.split("/").at(-2) ?? "";
  const arn =
    kind === "target group"
      ? (await targetGroupNamed(aws, name))?.TargetGroupArn
      : (await balancerNamed(aws, name))?.LoadBalancerArn;
  const tags = arn?.endsWith(id) && (await describeTags(aws, [arn])).get(arn);
  return tags ? ownersByTags(tags, `the tags of ${kind} ${name}`) : [];
}

async function ownersOfInterface(aws: AwsClients, { kind, id }: ResourceRef): Promise<Owner[]> {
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

async function ownersInAws(aws: AwsClients, resource: ResourceRef): Promise<Owner[]> {
  const { kind, id } = resource;
  if (kind === "load balancer" || kind === "target group") return ownersInElb(aws, resource);
  if (kind === "interface" || kind === "attachment") return ownersOfInterface(aws, resource);
  const groups = kind === "security group" ? await findSecurityGroups(aws, { "group-id": [id] }) : [];
  return groups.flatMap(({ tags }) => ownersByTags(tags, `the tags of security group ${id}`));
}

async function ownersInCluster({ kube }: Session, resources: readonly ResourceRef[]): Promise<[string, Owner][]> {
  const has = (kind: ResourceRef["kind"]): boolean => resources.some((resource) => resource.kind === kind);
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

export async function readClusterContext(session: Session, records: readonly TrailRecord[]): Promise<ClusterContext> {
  const notLookedUp: string[] = [];
  const orNone = async <T>(read: () => Promise<T[]>): Promise<T[]> => {
    const outcome = await attempt(read);
    if (outcome.state === "read") return outcome.value;
    notLookedUp.push(outcome.reason);
    return [];
  };
  const resources = [...new Map(records.flatMap(resourcesIn).map((resource) => [resource.id, resource])).values()];
  const inAws = async (): Promise<[string, Owner][]> => {
    const asked = resources.filter(({ kind }) => kind !== "instance" && kind !== "node group");
    if (asked.length === 0) return [];
    const { reads, region } = await session.aws();
    if (records.some((record) => record.region && record.region !== region))
      notLookedUp.push(`Only ${region} was searched.`);
    if (asked.length > mostLookUps)
      notLookedUp.push(`Only ${mostLookUps} of ${asked.length} resources were looked up.`);
    const found = await mapLimited(asked.slice(0, mostLookUps), async (resource) =>
      (await orNone(() => ownersInAws(reads, resource))).map((owner): [string, Owner] => [resource.id, owner]),
    );
    return found.flat();
  };
  const [roles, journal, ...pairs] = await Promise.all([
    orNone(() => rolesOf(session)),
    orNone(async () => (await readJournals(session.kube)).entries),
    orNone(inAws),
    orNone(() => ownersInCluster(session, resources)),
  ]);
  const owners = new Map<string, Owner[]>();
  for (const [id, owner] of pairs.flat()) owners.set(id, [...(owners.get(id) ?? []), owner]);
  return { roles, journal, owners, notLookedUp: unique(notLookedUp) };
}
