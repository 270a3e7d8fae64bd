// Which live resource stands for which desired one. Identity comes from tags, never from names.

import { isDefined, sortedBy } from "../../common/collections.ts";
import type { DesiredBalancer, DesiredListener, DesiredTargetGroup } from "../model/desired.ts";
import { isRefused } from "../model/listener-refusals.ts";
import type { LiveBalancer, LiveListener, LiveTargetGroup } from "../model/live.ts";
import { allowDowntimeAnnotation } from "../model/objects.ts";
import { publishedHostnames } from "../model/published.ts";
import { groupsOf, isArn } from "../model/routing.ts";
import { resourceIds } from "../model/stack-id.ts";
import { withCertificateArns } from "./certificate-pairing.ts";
import { type DiffInput, wordingFor } from "./input.ts";
import { hold, type Wait } from "./step.ts";

export interface BalancerPair {
  readonly desired: DesiredBalancer;
  readonly live: LiveBalancer | undefined;
  /** Those that it replaces. */
  readonly predecessors: readonly LiveBalancer[];
  /** The two cannot exist at once, and the user accepts the gap. */
  readonly deleteFirst?: boolean;
  /** A replacement that needs confirmation. `desired` then describes the load balancer that stays. */
  readonly held?: Wait;
}

interface TargetGroupPair {
  readonly desired: DesiredTargetGroup;
  readonly live: LiveTargetGroup | undefined;
  /** The live group is of another type, and stays as it is. */
  readonly held?: Wait;
}

export interface ListenerPair {
  readonly balancer: LiveBalancer;
  readonly desired: DesiredListener;
  readonly live: LiveListener;
}

export const protectionAttribute = "deletion_protection.enabled";
export const isProtected = (balancer: LiveBalancer): boolean => balancer.attributes[protectionAttribute] === "true";
export const isSecure = ({ protocol }: Pick<DesiredListener, "protocol">): boolean =>
  protocol === "HTTPS" || protocol === "TLS";
export const nameBalancer = ({ name }: { readonly name: string }): string => `load balancer ${name}`;

/** The frontend's groups that forward to a load balancer, or to one of its ports. AWS deletes neither while they do. */
export function groupsFronting({ live }: DiffInput, arn: string, port?: number): LiveTargetGroup[] {
  return live.targetGroups.filter(({ balancerTargets = [] }) =>
    balancerTargets.some((target) => target.arn === arn && target.port === (port ?? target.port)),
  );
}

/** What the two would both need, and only one can have. */
function contested(desired: DesiredBalancer, old: LiveBalancer): string | undefined {
  if (desired.name === old.name) return `the name ${old.name}`;
  const addresses = ({ subnets }: Pick<DesiredBalancer, "subnets">): string[] =>
    subnets.flatMap(({ allocationId, privateIpv4, ipv6 }) => [allocationId, privateIpv4, ipv6]).filter(isDefined);
  const address = addresses(desired).find((one) => addresses(old).includes(one));
  if (address) return `the address ${address}`;
  const attached = groupsOf([old]);
  const group = [...groupsOf([desired])].find((ref) => isArn(ref) && attached.has(ref));
  return group && `target group ${group}`;
}

/** Leads a remedy that deletes the load balancer by hand. */
export const protectionNote = (balancer: LiveBalancer): string =>
  isProtected(balancer) ? "AWS deletes it only once you have turned its deletion protection off there. " : "";

export function protectionHold(diffInput: DiffInput, balancer: LiveBalancer): Wait {
  return hold({
    code: "DeletionProtected",
    resource: nameBalancer(balancer),
    evidence: `Load balancer ${balancer.name} has deletion protection, so it stays and keeps serving.`,
    remedy: `To let it go, put ${protectionAttribute}=false in ${wordingFor(diffInput).balancerAttributes}.`,
  });
}

function replacementHold(diffInput: DiffInput, desired: DesiredBalancer, old: LiveBalancer): Wait | undefined {
  const base = { code: "ReplacementHeld", resource: nameBalancer(old) } as const;
  const change = `Load balancer ${old.name} is ${old.scheme}, and only a new one can be ${desired.scheme}`;
  const wording = wordingFor(diffInput);
  if (!desired.schemeIsStated) {
    const isFrontend = desired.resourceId === resourceIds.frontendBalancer;
    const setting = isFrontend ? "the frontend-nlb-scheme annotation" : wording.scheme;
    return hold({
      ...base,
      evidence: `${change}. No object states that scheme: it follows from a default.`,
      remedy: `Set ${setting} to ${old.scheme} to keep it, or to ${desired.scheme} to replace it under a new DNS name.`,
    });
  }
  const obstacle = contested(desired, old);
  if (obstacle === undefined) return undefined;
  const inheriting = withProtectionsOf(old, desired);
  const ports = inheriting.listeners.filter((one) => !desired.listeners.includes(one)).map(({ port }) => port);
  const statements = [
    ...(inheriting.webAcl !== desired.webAcl ? [wording.stateWebAcl(inheriting.webAcl ?? "")] : []),
    ...(ports.length > 0 ? [wording.stateMutualTls(ports)] : []),
  ];
  if (diffInput.overrides.downtime && statements.length > 0) {
    return hold({
      ...base,
      evidence: `${change}. It must be deleted first, and it has a web ACL or mutual TLS that no ${wording.setter} sets.`,
      remedy:
        old.type === "application"
          ? statements.join(" ")
          : `Let the two overlap, by not giving the new one ${obstacle}. Or turn mutual TLS off in AWS, and on again for the new one.`,
    });
  }
  if (diffInput.overrides.downtime)
    return isProtected(old) && !diffInput.overrides.liftProtection ? protectionHold(diffInput, old) : undefined;
  return hold({
    ...base,
    evidence: `${change}. The two cannot overlap, because both need ${obstacle}.`,
    remedy: `Give the new one another, or annotate this object with ${allowDowntimeAnnotation}=true to delete the old one first.`,
  });
}

/** A web ACL or mutual TLS that no annotation sets is left as it is, so a successor gets those of its predecessor. */
function withProtectionsOf(old: LiveBalancer | undefined, desired: DesiredBalancer): DesiredBalancer {
  if (!old) return desired;
  const listeners = desired.listeners.map((listener) => {
    const before = old.listeners.find(({ port }) => port === listener.port)?.mutualAuthentication;
    const keeps = isSecure(listener) && !listener.mutualAuthentication && before && before.mode !== "off";
    return keeps ? { ...listener, mutualAuthentication: before } : listener;
  });
  return { ...desired, listeners, webAcl: desired.webAcl ?? (old.webAcl === "none" ? undefined : old.webAcl) };
}

function pairBalancer(diffInput: DiffInput, desired: DesiredBalancer): BalancerPair {
  const namesakes = diffInput.live.balancers.filter(({ resourceId }) => resourceId === desired.resourceId);
  const fitting = namesakes.filter(({ type, scheme }) => type === desired.type && scheme === desired.scheme);
  const isPublished = ({ dnsName }: LiveBalancer): boolean => publishedHostnames(diffInput.members).has(dnsName);
  const old = namesakes.find(isPublished) ?? namesakes[0];
  // A default that happens to fit a replaced load balancer does not lead back to it.
  const mayLeaveOld = desired.schemeIsStated || !namesakes.some(isPublished);
  const live = fitting.find(isPublished) ?? (mayLeaveOld ? fitting[0] : undefined);
  if (live || !old) return { desired, live, predecessors: namesakes.filter((one) => one !== live) };
  const held = replacementHold(diffInput, desired, old);
  if (!held) return { desired, live, predecessors: namesakes, deleteFirst: contested(desired, old) !== undefined };
  const staying = { ...desired, scheme: old.scheme, subnets: old.subnets };
  return { desired: staying, live: old, predecessors: namesakes.filter((one) => one !== old), held };
}

export function pairBalancers(diffInput: DiffInput): BalancerPair[] {
  return diffInput.desired.balancers.map((desired) => {
    const pair = pairBalancer(diffInput, desired);
    return { ...pair, desired: withProtectionsOf(pair.predecessors[0], pair.desired) };
  });
}

export const gainsVerification = (desired: DesiredListener, live: LiveListener): boolean =>
  desired.mutualAuthentication?.mode === "verify" &&
  desired.mutualAuthentication.trustStoreArn !== live.mutualAuthentication?.trustStoreArn;

/** Its desired rules and clients count on settings that AWS has refused, so it is only narrowed. */
export const awaitsSettings = (diffInput: DiffInput, desired: DesiredListener, live: LiveListener): boolean =>
  isRefused(diffInput.listenerRefusals, live.port, "settings") &&
  (desired.protocol !== live.protocol || gainsVerification(desired, live));

export function pairListeners(diffInput: DiffInput): ListenerPair[] {
  return pairBalancers(diffInput).flatMap(({ desired: { listeners }, live: balancer }) =>
    listeners.flatMap((listener) => {
      const live = balancer?.listeners.find(({ port }) => port === listener.port);
      const desired =
        live && !awaitsSettings(diffInput, listener, live) && withCertificateArns(diffInput, listener, live);
      return balancer && live && desired ? [{ balancer, desired, live }] : [];
    }),
  );
}

function fits(desired: DesiredTargetGroup, live: LiveTargetGroup): boolean {
  const isTarget = ({ arn, port }: { arn: string; port: number }): boolean =>
    port === desired.balancerPort && arn === (desired.balancerArn ?? arn);
  return (
    desired.targetType === live.targetType &&
    desired.protocol === live.protocol &&
    desired.ipAddressType === live.ipAddressType &&
    (desired.protocolVersion ?? "HTTP1") === (live.protocolVersion ?? "HTTP1") &&
    (desired.targetType !== "alb" || (live.balancerTargets ?? []).every(isTarget))
  );
}

function targetTypeHold(diffInput: DiffInput, desired: DesiredTargetGroup, live: LiveTargetGroup): Wait {
  return hold({
    code: "ReplacementHeld",
    resource: `target group ${live.name}`,
    owner: desired.owner,
    evidence: `Target group ${live.name} has ${live.targetType} targets, and a default now specifies ${desired.targetType} targets, which need a new group.`,
    remedy: `Set ${wordingFor(diffInput).targetType} to ${live.targetType} to keep it, or to ${desired.targetType} to replace it.`,
  });
}

export function pairTargetGroups(diffInput: DiffInput): TargetGroupPair[] {
  const predecessors = pairBalancers(diffInput).flatMap((pair) => pair.predecessors);
  // A target group serves one load balancer, so a successor needs groups of its own.
  const taken = groupsOf(predecessors);
  const isFree = ({ arn, balancerTargets = [] }: LiveTargetGroup): boolean =>
    !taken.has(arn) && !predecessors.some((old) => balancerTargets.some((target) => target.arn === old.arn));
  const attached = groupsOf(diffInput.live.balancers);
  const bound = new Set(
    diffInput.live.bindings.filter(({ isDeleting }) => !isDeleting).map(({ spec }) => spec.targetGroupARN),
  );
  // Ordered, so that the choice among equals is the same after a fresh read.
  const groups = sortedBy(diffInput.live.targetGroups, ({ name }) => name);
  return diffInput.desired.targetGroups.map((desired) => {
    const namesakes = groups.filter((one) => one.resourceId === desired.resourceId && isFree(one));
    const fitting = namesakes.filter((one) => fits(desired, one));
    const live =
      fitting.find(({ arn }) => attached.has(arn)) ?? fitting.find(({ arn }) => bound.has(arn)) ?? fitting[0];
    if (live || desired.targetTypeIsStated) return { desired, live };
    const other = namesakes.find(({ targetType }) => targetType !== desired.targetType);
    const staysAnyway = namesakes.some(({ targetType }) => targetType === desired.targetType);
    return other && !staysAnyway
      ? { desired, live: other, held: targetTypeHold(diffInput, desired, other) }
      : { desired, live };
  });
}
