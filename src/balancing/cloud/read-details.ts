// The parts of a stack that cost a call each, and so are read only when the desired stack sets them.

import {
  DescribeCapacityReservationCommand,
  DescribeListenerAttributesCommand,
  DescribeTargetGroupAttributesCommand,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import { DescribeProtectionCommand } from "@aws-sdk/client-shield";
import { GetWebACLForResourceCommand } from "@aws-sdk/client-wafv2";
import type { AwsClients } from "../../aws/clients.ts";
import { decodeTargetState } from "../../aws/elb.ts";
import { type AwsError, ignoreErrorCodes, isAwsError } from "../../aws/errors.ts";
import { fromTagList } from "../../aws/tags.ts";
import { mapLimited } from "../../common/concurrency.ts";
import { holders, type ManagedKeys, managedAttributeKeys } from "../diff/managed-keys.ts";
import type { Attributes, DesiredBalancer, DesiredStack } from "../model/desired.ts";
import type { LiveBalancer, LiveListener, LiveStack, LiveTargetGroup } from "../model/live.ts";
import { describeTargets } from "./describe.ts";

async function withAttributes({ elb }: AwsClients, group: LiveTargetGroup): Promise<LiveTargetGroup> {
  if (group.attributes) return group;
  const { Attributes } = await elb.send(new DescribeTargetGroupAttributesCommand({ TargetGroupArn: group.arn }));
  return { ...group, attributes: fromTagList(Attributes) };
}

async function withBalancerTargets(aws: AwsClients, group: LiveTargetGroup): Promise<LiveTargetGroup> {
  if (group.balancerTargets) return group;
  const targets = (await describeTargets(aws, group.arn)).filter(
    ({ TargetHealth }) => decodeTargetState(TargetHealth) !== "draining",
  );
  return {
    ...group,
    balancerTargets: targets.map(({ Target }) => ({ arn: Target?.Id ?? "", port: Target?.Port ?? 0 })),
  };
}

/** What translating and pairing depend on. */
export async function readEssentials(aws: AwsClients, live: LiveStack, readsAttributes: boolean): Promise<LiveStack> {
  const targetGroups = await mapLimited(live.targetGroups, async (group) => {
    if (group.targetType === "alb") return withBalancerTargets(aws, group);
    return readsAttributes ? withAttributes(aws, group) : group;
  });
  return { ...live, targetGroups };
}

const lacksWebAcl = ({ type, webAcl }: LiveBalancer): boolean => type === "application" && webAcl === undefined;

/**
 * What is unread stays so when its read fails, and the rest of the stack continues.
 * @param readsWebAcls even where none is desired, because routes are about to change load balancers
 */
export async function readDetails(
  aws: AwsClients,
  live: LiveStack,
  desired: DesiredStack,
  owned: ManagedKeys,
  readsWebAcls = false,
): Promise<{ live: LiveStack; failures: AwsError[] }> {
  const failures: AwsError[] = [];
  const attempt = async <T>(isNeeded: boolean, otherwise: T, read: () => Promise<T>): Promise<T> => {
    try {
      return isNeeded ? await read() : otherwise;
    } catch (error) {
      if (!isAwsError(error)) throw error;
      failures.push(error);
      return otherwise;
    }
  };
  const matter = (holder: string, attributes: Attributes | undefined): boolean =>
    attributes !== undefined && Object.keys(attributes).length + managedAttributeKeys(owned, holder).length > 0;

  const listenerOf = (balancer: DesiredBalancer, listener: LiveListener): Promise<LiveListener> => {
    const attributes = balancer.listeners.find(({ port }) => port === listener.port)?.attributes;
    const isNeeded = !listener.attributes && matter(holders.listener(balancer.resourceId, listener), attributes);
    return attempt(isNeeded, listener, async () => {
      const { Attributes } = await aws.elb.send(new DescribeListenerAttributesCommand({ ListenerArn: listener.arn }));
      return { ...listener, attributes: fromTagList(Attributes) };
    });
  };
  const balancers = await mapLimited(live.balancers, async (balancer): Promise<LiveBalancer> => {
    const specified = desired.balancers.find(({ resourceId }) => resourceId === balancer.resourceId);
    if (!specified) return balancer;
    const { arn, webAcl, shield, capacityUnits } = balancer;
    const lacks = (specifiedValue: unknown, read: unknown): boolean =>
      specifiedValue !== undefined && read === undefined;
    return {
      ...balancer,
      listeners: await mapLimited(balancer.listeners, (listener) => listenerOf(specified, listener)),
      webAcl: await attempt(lacks(specified.webAcl, webAcl) || (readsWebAcls && lacksWebAcl(balancer)), webAcl, () =>
        readWebAcl(aws, arn),
      ),
      shield: await attempt(lacks(specified.shield, shield), shield, () => readShield(aws, arn)),
      capacityUnits: await attempt(lacks(specified.capacityUnits, capacityUnits), capacityUnits, () =>
        readCapacity(aws, arn),
      ),
    };
  });
  const specifiedAttributes = new Map(
    desired.targetGroups.map(({ resourceId, attributes }) => [resourceId, attributes]),
  );
  // Whether a group that is leaving is sticky decides how its successor is warmed up.
  const targetGroups = await mapLimited(live.targetGroups, (group) =>
    attempt(matter(holders.targetGroup(group.resourceId), specifiedAttributes.get(group.resourceId) ?? {}), group, () =>
      withAttributes(aws, group),
    ),
  );
  return { live: { ...live, balancers, targetGroups }, failures };
}

async function readWebAcl({ waf }: AwsClients, ResourceArn: string): Promise<string> {
  return (await waf.send(new GetWebACLForResourceCommand({ ResourceArn }))).WebACL?.ARN ?? "none";
}

export async function readShield({ shield }: AwsClients, ResourceArn: string): Promise<LiveBalancer["shield"]> {
  const answer = await ignoreErrorCodes(
    ["ResourceNotFound"],
    shield.send(new DescribeProtectionCommand({ ResourceArn })),
  );
  const protection = answer?.Protection;
  return protection ? { protection: { id: protection.Id ?? "", name: protection.Name ?? "" } } : {};
}

async function readCapacity({ elb }: AwsClients, LoadBalancerArn: string): Promise<number> {
  const answer = await elb.send(new DescribeCapacityReservationCommand({ LoadBalancerArn }));
  return answer.MinimumLoadBalancerCapacity?.CapacityUnits ?? 0;
}
