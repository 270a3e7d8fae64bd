// Which security group is the stack's own, and which are left to the load balancers that it replaces.
import { sortedBy } from "../../common/collections.ts";
import type { IngressPermission, SecurityGroupRef } from "../model/desired.ts";
import type { LiveBalancer, LiveSecurityGroup } from "../model/live.ts";
import { contains } from "../model/ranges.ts";
import { resourceIds } from "../model/stack-id.ts";
import { describePermission } from "./describe.ts";
import type { DiffInput } from "./input.ts";
import { pairBalancers } from "./pairing.ts";

export function lacking(
  permissions: readonly IngressPermission[],
  others: readonly IngressPermission[],
): IngressPermission[] {
  const present = new Set(others.map(describePermission));
  const byText = new Map(permissions.map((permission) => [describePermission(permission), permission]));
  return [...byText].filter(([text]) => !present.has(text)).map(([, permission]) => permission);
}

export const samePorts = (a: IngressPermission, b: IngressPermission): boolean =>
  a.protocol === b.protocol && a.fromPort === b.fromPort && a.toPort === b.toPort;

/** Whether `others` let all of its clients in. */
export const isCovered = (permission: IngressPermission, others: readonly IngressPermission[]): boolean =>
  others.some((other) => samePorts(other, permission) && contains(other.source, permission.source));

export const isAttachedTo = (balancers: readonly (LiveBalancer | undefined)[], { id }: LiveSecurityGroup): boolean =>
  balancers.some((balancer) => balancer?.securityGroups.includes(id));

/**
 * The group that gets the desired rules. A load balancer that is being replaced shares it only while that neither
 * opens it nor cuts off its clients: otherwise it keeps the group, and its successor needs another.
 */
export function managedGroup(diffInput: DiffInput): LiveSecurityGroup | undefined {
  const desired = diffInput.desired.securityGroup?.inbound;
  if (!desired) return undefined;
  const pairs = pairBalancers(diffInput);
  const [current, replaced] = [pairs.map(({ live }) => live), pairs.flatMap(({ predecessors }) => predecessors)];
  const differs = ({ inbound }: LiveSecurityGroup): boolean =>
    lacking(inbound, desired).length + lacking(desired, inbound).length > 0;
  // Dropping ranges is a narrowing, which is meant for both. Once the successor exists, so is making them smaller.
  const hasSuccessors = pairs.every(({ live }) => live);
  const mayShare = (group: LiveSecurityGroup): boolean =>
    (lacking(desired, group.inbound).length === 0 &&
      group.inbound.every((old) => desired.some((next) => samePorts(old, next)))) ||
    (hasSuccessors && isAttachedTo(current, group) && desired.every((one) => isCovered(one, group.inbound)));
  const usable = diffInput.live.securityGroups.filter((group) => !isAttachedTo(replaced, group) || mayShare(group));
  const rank = (group: LiveSecurityGroup): string =>
    [isAttachedTo(replaced, group), !isAttachedTo(current, group), differs(group)].map(Number).join("");
  return usable.length > 1 ? sortedBy(usable, rank)[0] : usable[0];
}

export function securityGroupId(diffInput: DiffInput, ref: SecurityGroupRef): string {
  if (ref !== resourceIds.backendSecurityGroup && ref !== resourceIds.managedSecurityGroup) return ref;
  const id = ref === resourceIds.backendSecurityGroup ? diffInput.backendGroupId : managedGroup(diffInput)?.id;
  if (id === undefined) throw new Error(`Security group ${ref} is used before it was made.`);
  return id;
}
