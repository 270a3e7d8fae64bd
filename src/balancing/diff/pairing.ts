// Which live resource stands for which wanted one. Identity comes from tags, never from names.

import { isDefined, sortedBy } from "../../common/collections.ts";
import type { LiveBalancer, LiveListener, LiveTargetGroup } from "../model/live.ts";
import { allowDowntimeAnnotation } from "../model/objects.ts";
import { publishedHostnames } from "../model/published.ts";
import { groupsOf, isArn } from "../model/routing.ts";
import type { WantedBalancer, WantedListener, WantedTargetGroup } from "../model/wanted.ts";
import type { Scene } from "./scene.ts";
import { hold, type Wait } from "./step.ts";

export interface BalancerPair {
  readonly wanted: WantedBalancer;
  readonly live: LiveBalancer | undefined;
  /** Those that it replaces. */
  readonly predecessors: readonly LiveBalancer[];
  /** The two cannot exist at once, and the user accepts the gap. */
  readonly deleteFirst?: boolean;
  /** A replacement that waits for consent. `wanted` then describes the load balancer that stays. */
  readonly held?: Wait;
}

export interface TargetGroupPair {
  readonly wanted: WantedTargetGroup;
  readonly live: LiveTargetGroup | undefined;
  /** The live group is of another type, and stays as it is. */
  readonly held?: Wait;
}

export interface ListenerPair {
  readonly balancer: LiveBalancer;
  readonly wanted: WantedListener;
  readonly live: LiveListener;
}

export const protectionAttribute = "deletion_protection.enabled";
export const isProtected = (balancer: LiveBalancer): boolean => balancer.attributes[protectionAttribute] === "true";
export const isSecure = ({ protocol }: Pick<WantedListener, "protocol">): boolean =>
  protocol === "HTTPS" || protocol === "TLS";
export const nameBalancer = ({ name }: { readonly name: string }): string => `load balancer ${name}`;

/** The frontend's groups that forward to a load balancer, or to one of its ports. AWS deletes neither while they do. */
export function groupsFronting({ live }: Scene, arn: string, port?: number): LiveTargetGroup[] {
  return live.targetGroups.filter(({ balancerTargets = [] }) =>
    balancerTargets.some((target) => target.arn === arn && target.port === (port ?? target.port)),
  );
}

/** What the two would both need, and only one can have. */
function contested(wanted: WantedBalancer, old: LiveBalancer): string | undefined {
  if (wanted.name === old.name) return `the name ${old.name}`;
  const addresses = ({ subnets }: Pick<WantedBalancer, "subnets">): string[] =>
    subnets.flatMap(({ allocationId, privateIpv4, ipv6 }) => [allocationId, privateIpv4, ipv6]).filter(isDefined);
  const address = addresses(wanted).find((one) => addresses(old).includes(one));
  if (address) return `the address ${address}`;
  const attached = groupsOf([old]);
  const group = [...groupsOf([wanted])].find((ref) => isArn(ref) && attached.has(ref));
  return group && `target group ${group}`;
}

export function protectionHold(balancer: LiveBalancer): Wait {
  return hold({
    code: "DeletionProtected",
    resource: nameBalancer(balancer),
    evidence: `Load balancer ${balancer.name} has deletion protection, so it stays and goes on serving.`,
    remedy: `To let it go, put ${protectionAttribute}=false in this object's load balancer attributes.`,
  });
}

function replacementHold(scene: Scene, wanted: WantedBalancer, old: LiveBalancer): Wait | undefined {
  const base = { code: "ReplacementHeld", resource: nameBalancer(old) } as const;
  const change = `Load balancer ${old.name} is ${old.scheme}, and only a new one can be ${wanted.scheme}`;
  if (!wanted.schemeIsStated) {
    return hold({
      ...base,
      evidence: `${change}. No object states that scheme: it follows from a default.`,
      remedy: `Set the scheme annotation to ${old.scheme} to keep it, or to ${wanted.scheme} to replace it under a new DNS name.`,
    });
  }
  const obstacle = contested(wanted, old);
  if (obstacle === undefined) return undefined;
  const inheriting = withProtectionsOf(old, wanted);
  const inherits =
    inheriting.webAcl !== wanted.webAcl || inheriting.listeners.some((one) => !wanted.listeners.includes(one));
  if (scene.consent.downtime && inherits) {
    return hold({
      ...base,
      evidence: `${change}. It must be deleted first, and it has a web ACL or mutual TLS that no annotation sets.`,
      remedy:
        old.type === "application"
          ? "Set wafv2-acl-arn and mutual-authentication to what the new one should have, or to none and off."
          : `Let the two overlap, by not giving the new one ${obstacle}. Or turn mutual TLS off in AWS, and on again for the new one.`,
    });
  }
  if (scene.consent.downtime)
    return isProtected(old) && !scene.consent.liftProtection ? protectionHold(old) : undefined;
  return hold({
    ...base,
    evidence: `${change}. The two cannot overlap, because both need ${obstacle}.`,
    remedy: `Give the new one another, or set ${allowDowntimeAnnotation}=true to delete the old one first.`,
  });
}

/** A web ACL or mutual TLS that no annotation sets is left as it is, so a successor gets those of its predecessor. */
function withProtectionsOf(old: LiveBalancer | undefined, wanted: WantedBalancer): WantedBalancer {
  if (!old) return wanted;
  const listeners = wanted.listeners.map((listener) => {
    const before = old.listeners.find(({ port }) => port === listener.port)?.mutualAuthentication;
    const keeps = isSecure(listener) && !listener.mutualAuthentication && before && before.mode !== "off";
    return keeps ? { ...listener, mutualAuthentication: before } : listener;
  });
  return { ...wanted, listeners, webAcl: wanted.webAcl ?? (old.webAcl === "none" ? undefined : old.webAcl) };
}

function pairBalancer(scene: Scene, wanted: WantedBalancer): BalancerPair {
  const namesakes = scene.live.balancers.filter(({ resourceId }) => resourceId === wanted.resourceId);
  const fitting = namesakes.filter(({ type, scheme }) => type === wanted.type && scheme === wanted.scheme);
  const isPublished = ({ dnsName }: LiveBalancer): boolean => publishedHostnames(scene.members).has(dnsName);
  const old = namesakes.find(isPublished) ?? namesakes[0];
  // A default that happens to fit a replaced load balancer does not lead back to it.
  const mayLeaveOld = wanted.schemeIsStated || !namesakes.some(isPublished);
  const live = fitting.find(isPublished) ?? (mayLeaveOld ? fitting[0] : undefined);
  if (live || !old) return { wanted, live, predecessors: namesakes.filter((one) => one !== live) };
  const held = replacementHold(scene, wanted, old);
  if (!held) return { wanted, live, predecessors: namesakes, deleteFirst: contested(wanted, old) !== undefined };
  const staying = { ...wanted, scheme: old.scheme, subnets: old.subnets };
  return { wanted: staying, live: old, predecessors: namesakes.filter((one) => one !== old), held };
}

export function pairBalancers(scene: Scene): BalancerPair[] {
  return scene.wanted.balancers.map((wanted) => {
    const pair = pairBalancer(scene, wanted);
    return { ...pair, wanted: withProtectionsOf(pair.predecessors[0], pair.wanted) };
  });
}

export function pairListeners(scene: Scene): ListenerPair[] {
  return pairBalancers(scene).flatMap(({ wanted: { listeners }, live: balancer }) =>
    listeners.flatMap((wanted) => {
      const live = balancer?.listeners.find(({ port }) => port === wanted.port);
      return balancer && live ? [{ balancer, wanted, live }] : [];
    }),
  );
}

function fits(wanted: WantedTargetGroup, live: LiveTargetGroup): boolean {
  return (
    wanted.targetType === live.targetType &&
    wanted.protocol === live.protocol &&
    wanted.ipAddressType === live.ipAddressType &&
    (wanted.protocolVersion ?? "HTTP1") === (live.protocolVersion ?? "HTTP1") &&
    (wanted.targetType !== "alb" || (live.balancerTargets ?? []).every(({ port }) => port === wanted.balancerPort))
  );
}

function targetTypeHold(wanted: WantedTargetGroup, live: LiveTargetGroup): Wait {
  return hold({
    code: "ReplacementHeld",
    resource: `target group ${live.name}`,
    owner: wanted.owner,
    evidence: `Target group ${live.name} has ${live.targetType} targets, and a default now asks for ${wanted.targetType} targets, which need a new group.`,
    remedy: `Set the target type annotation to ${live.targetType} to keep it, or to ${wanted.targetType} to replace it.`,
  });
}

export function pairTargetGroups(scene: Scene): TargetGroupPair[] {
  const predecessors = pairBalancers(scene).flatMap((pair) => pair.predecessors);
  // A target group serves one load balancer, so a successor needs groups of its own.
  const taken = groupsOf(predecessors);
  const isFree = ({ arn, balancerTargets = [] }: LiveTargetGroup): boolean =>
    !taken.has(arn) && !predecessors.some((old) => balancerTargets.some((target) => target.arn === old.arn));
  const attached = groupsOf(scene.live.balancers);
  const bound = new Set(
    scene.live.bindings.filter(({ isDeleting }) => !isDeleting).map(({ spec }) => spec.targetGroupARN),
  );
  // Ordered, so that the choice among equals is the same after a fresh read.
  const groups = sortedBy(scene.live.targetGroups, ({ name }) => name);
  return scene.wanted.targetGroups.map((wanted) => {
    const namesakes = groups.filter((one) => one.resourceId === wanted.resourceId && isFree(one));
    const fitting = namesakes.filter((one) => fits(wanted, one));
    const live =
      fitting.find(({ arn }) => attached.has(arn)) ?? fitting.find(({ arn }) => bound.has(arn)) ?? fitting[0];
    if (live || wanted.targetTypeIsStated) return { wanted, live };
    const other = namesakes.find(({ targetType }) => targetType !== wanted.targetType);
    const staysAnyway = namesakes.some(({ targetType }) => targetType === wanted.targetType);
    return other && !staysAnyway ? { wanted, live: other, held: targetTypeHold(wanted, other) } : { wanted, live };
  });
}
