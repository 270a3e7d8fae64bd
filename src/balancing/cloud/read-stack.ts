import {
  DescribeListenerCertificatesCommand,
  DescribeListenersCommand,
  DescribeLoadBalancerAttributesCommand,
  DescribeRulesCommand,
  type Listener,
  type LoadBalancer,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import type { AwsClients } from "../../aws/clients.ts";
import { isAwsError } from "../../aws/errors.ts";
import { allPages } from "../../aws/paging.ts";
import { fromTagList } from "../../aws/tags.ts";
import { sortedBy } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import type { LiveBalancer, LiveListener, LiveSecurityGroup, LiveStack } from "../model/live.ts";
import { resourceTag, type StackId, stackKey, stackOfTags, stackTag, type Tags } from "../model/stack-id.ts";
import { decodeBalancer, decodeListener, decodeRule, decodeTargetGroup } from "./decode.ts";
import { describeBalancers, describeTags, describeTargetGroups, findSecurityGroups } from "./describe.ts";
import type { Inventory, InventoryScope, Listed } from "./inventory.ts";

/** AWS does not show yet what it has just made. */
export class NotVisibleYet extends Error {
  override readonly name = "NotVisibleYet";
}

interface ReadContext extends InventoryScope {
  readonly aws: AwsClients;
  readonly inventory: Inventory;
  readonly readsListenerTags: boolean;
}

async function readListener({ elb }: AwsClients, listener: Listener, isDualStack: boolean): Promise<LiveListener> {
  const { ListenerArn, Protocol } = listener;
  const isOfHttp = Protocol?.startsWith("HTTP");
  const [rules, certificates] = await Promise.all([
    // Of NLBs, only dual-stack ones take rules.
    isOfHttp || isDualStack
      ? allPages(
          (Marker) => elb.send(new DescribeRulesCommand({ ListenerArn, Marker, PageSize: 400 })),
          (page) => [page.Rules?.filter(({ IsDefault }) => !IsDefault), page.NextMarker],
        )
      : [],
    Protocol === "HTTPS" || Protocol === "TLS"
      ? allPages(
          (Marker) => elb.send(new DescribeListenerCertificatesCommand({ ListenerArn, Marker })),
          (page) => [page.Certificates?.filter(({ IsDefault }) => !IsDefault), page.NextMarker],
        )
      : [],
  ]);
  return {
    ...decodeListener(listener),
    tags: {},
    certificates: certificates.flatMap(({ CertificateArn }) => CertificateArn ?? []),
    rules: (isOfHttp ? rules : [])
      .map((rule) => ({ ...decodeRule(rule), tags: {} }))
      .sort((a, b) => a.priority - b.priority),
    ...(!isOfHttp && rules.length > 0 && { hasForeignRules: true }),
  };
}

async function readBalancer(
  aws: AwsClients,
  balancer: LoadBalancer,
): Promise<Omit<LiveBalancer, "tags" | "resourceId">> {
  const { LoadBalancerArn } = balancer;
  const [{ Attributes }, listeners] = await Promise.all([
    aws.elb.send(new DescribeLoadBalancerAttributesCommand({ LoadBalancerArn })),
    allPages(
      (Marker) => aws.elb.send(new DescribeListenersCommand({ LoadBalancerArn, Marker })),
      (page) => [page.Listeners, page.NextMarker],
    ),
  ]);
  return {
    ...decodeBalancer(balancer),
    attributes: fromTagList(Attributes),
    listeners: (
      await mapLimited(listeners, (listener) => readListener(aws, listener, balancer.IpAddressType === "dualstack"))
    ).sort((a, b) => a.port - b.port),
  };
}

/** Asks AWS only for what the listing has not just shown. */
async function describeResources(
  { aws, vpcId }: ReadContext,
  stack: StackId,
  known: readonly string[],
  listed: ReadonlyMap<string, Listed>,
): Promise<[LoadBalancer[], ReturnType<typeof decodeTargetGroup>[], LiveSecurityGroup[]]> {
  const unlisted = (kind: string): string[] => known.filter((id) => id.includes(kind) && !listed.has(id));
  const shown = [...listed.values()];
  const [balancers, targetGroups, securityGroups] = await Promise.all([
    describeBalancers(aws, unlisted(":loadbalancer/")),
    describeTargetGroups(aws, unlisted(":targetgroup/")),
    listed.size === known.length
      ? shown.flatMap((one) => ("securityGroup" in one ? one.securityGroup : []))
      : findSecurityGroups(aws, { "vpc-id": [vpcId], [`tag:${stackTag(stack.source)}`]: [stack.name] }),
  ]);
  return [
    [...balancers, ...shown.flatMap((one) => ("balancer" in one ? one.balancer : []))],
    [...targetGroups.map(decodeTargetGroup), ...shown.flatMap((one) => ("targetGroup" in one ? one.targetGroup : []))],
    securityGroups,
  ];
}

/**
 * What AWS holds for a stack now. The cost does not depend on what else is in the account.
 * A resource whose tags name another owner is left out. A leader's first read takes some from its listing of the account.
 */
export async function readStack(reading: ReadContext, stack: StackId): Promise<LiveStack> {
  const { aws, inventory, cluster } = reading;
  await inventory.ready(aws);
  const known = inventory.resourcesOf(stackKey(stack));
  if (known.length === 0) return { securityGroups: [], balancers: [], targetGroups: [] };
  const listed = inventory.takeListed(stackKey(stack));
  const [found, targetGroups, securityGroups] = await describeResources(reading, stack, known, listed);
  const balancers = await mapLimited(found, (balancer) => readBalancer(aws, balancer)).catch((error: unknown) => {
    // One read has listed it, and the next does not know it: it was made or deleted a moment ago.
    throw isAwsError(error) && error.kind === "not-found" ? new NotVisibleYet(error.message) : error;
  });
  const listeners = reading.readsListenerTags ? balancers.flatMap((balancer) => balancer.listeners) : [];
  const taggable = [...balancers, ...targetGroups, ...listeners, ...listeners.flatMap(({ rules }) => rules)];
  const tags = await describeTags(
    aws,
    taggable.map(({ arn }) => arn).filter((arn) => !listed.has(arn)),
  );
  for (const group of securityGroups) tags.set(group.id, group.tags);
  for (const [id, resource] of listed) tags.set(id, resource.tags);

  for (const id of new Set([...known, ...securityGroups.map((group) => group.id)])) {
    const own = tags.get(id);
    if (own) inventory.seen(id, own);
    else if (inventory.mayBeInvisible(id)) throw new NotVisibleYet(`AWS does not show ${id} yet.`);
    else inventory.forget(id);
  }
  // One read has listed it and the next has not, which says nothing of its tags.
  const unseen = listeners.flatMap((listener) => [listener, ...listener.rules]).find(({ arn }) => !tags.has(arn));
  if (unseen) throw new NotVisibleYet(`AWS does not show the tags of ${unseen.arn} yet.`);
  const tagged = <T extends { arn: string }>(resource: T): T & { tags: Tags } => ({
    ...resource,
    tags: tags.get(resource.arn) ?? {},
  });
  const identified = <T extends { arn: string }>(resource: T): T & { tags: Tags; resourceId: string } => ({
    ...tagged(resource),
    resourceId: tags.get(resource.arn)?.[resourceTag(stack.source)] ?? "",
  });
  const isOurs = (resource: { tags: Tags }): boolean => {
    const owner = stackOfTags(cluster, resource.tags);
    return owner !== undefined && stackKey(owner) === stackKey(stack);
  };
  return {
    securityGroups: sortedBy(securityGroups.filter(isOurs), ({ id }) => id),
    balancers: sortedBy(balancers.map(identified).filter(isOurs), ({ arn }) => arn).map((balancer) => ({
      ...balancer,
      listeners: balancer.listeners.map((listener) => ({ ...tagged(listener), rules: listener.rules.map(tagged) })),
    })),
    targetGroups: sortedBy(targetGroups.map(identified).filter(isOurs), ({ arn }) => arn),
  };
}
