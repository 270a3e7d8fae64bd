// When a load balancer may go, and when its successor may be published.

import { keyOf } from "../../api/ref.ts";
import { balancerTypeFor, firstHealthChecksMs } from "../../api/targets.ts";
import type { LiveBalancer } from "../model/live.ts";
import { allowDowntimeAnnotation, type Member, memberKey, type PublishedAddress } from "../model/objects.ts";
import { publishedHostnames } from "../model/published.ts";
import { groupsOf } from "../model/routing.ts";
import { compareAccess } from "./access.ts";
import { nameCertificate, pairCertificates } from "./certificate-pairing.ts";
import { editBalancer, editTargetGroup, without } from "./edits.ts";
import { currentBalancers, desiredExposures, liveExposures } from "./exposure.ts";
import { type DiffInput, isActive, isHealthy, wordingFor } from "./input.ts";
import {
  groupsFronting,
  isProtected,
  nameBalancer,
  pairBalancers,
  pairTargetGroups,
  protectionAttribute,
  protectionHold,
} from "./pairing.ts";
import { propagationLeftMs } from "./propagation.ts";
import { type Step, type StepOrWait, step, type Wait, waitForAws, waitForTimer } from "./step.ts";
import { nameTargetGroup } from "./target-groups.ts";

function remove(diffInput: DiffInput, balancer: LiveBalancer): StepOrWait[] {
  const { arn } = balancer;
  const deletion = step({
    action: "delete",
    resource: nameBalancer(balancer),
    write: { operation: "DeleteLoadBalancer", input: { arn } },
    after: (live) => ({ ...live, balancers: without(live.balancers, arn) }),
  });
  if (!isProtected(balancer)) return [deletion];
  if (!diffInput.overrides.liftProtection) return [protectionHold(diffInput, balancer)];
  const attributes = { [protectionAttribute]: "false" };
  const lift: Step = step({
    action: "update",
    resource: nameBalancer(balancer),
    differences: [{ field: protectionAttribute, from: "true", to: "false" }],
    write: { operation: "ModifyLoadBalancerAttributes", input: { arn, attributes } },
    after: (live) => editBalancer(live, arn, (before) => ({ attributes: { ...before.attributes, ...attributes } })),
  });
  return [lift, deletion];
}

function detach(diffInput: DiffInput, { arn: target, name }: LiveBalancer): Step[] {
  return groupsFronting(diffInput, target).flatMap((group) =>
    (group.balancerTargets ?? []).map(({ port }) =>
      step({
        action: "update",
        resource: nameTargetGroup(group),
        differences: [{ field: "targets", from: `${name}:${port}` }],
        write: { operation: "DeregisterTargets", input: { arn: group.arn, target, port } },
        after: (live) => editTargetGroup(live, group.arn, () => ({ balancerTargets: [] })),
      }),
    ),
  );
}

export function deleteBeforeReplacing(diffInput: DiffInput): StepOrWait[] {
  return pairBalancers(diffInput).flatMap(({ deleteFirst, predecessors }) =>
    deleteFirst ? predecessors.flatMap((old) => [...detach(diffInput, old), ...remove(diffInput, old)]) : [],
  );
}

/**
 * Whether it lets in what its successor does not, and could not be narrowed. Its own clients' ranges are its to keep.
 */
function admitsTooMuch(diffInput: DiffInput, old: LiveBalancer): boolean {
  const behind = currentBalancers(diffInput).filter(({ resourceId }) => resourceId !== old.resourceId);
  const before = liveExposures(diffInput.live, [old, ...behind], diffInput.backendGroupId);
  return compareAccess(before, desiredExposures(diffInput)).some(({ widens, kind }) => !widens && kind !== "sources");
}

function overlap(diffInput: DiffInput, old: LiveBalancer): Wait | undefined {
  const text = {
    code: "Overlapping",
    resource: nameBalancer(old),
    evidence: `Load balancer ${old.name} keeps serving while DNS moves to its successor.`,
    remedy: "It is deleted when --replacement-overlap has passed.",
  } as const;
  const overlapMs = diffInput.settings.flag("replacement-overlap");
  if (publishedHostnames(diffInput.members).has(old.dnsName)) return waitForAws(text, Number.POSITIVE_INFINITY);
  // A Service that is not of type LoadBalancer has no status to show that its successor is ready.
  const successors = pairBalancers(diffInput).flatMap(({ live }) => live ?? []);
  const unpublished = diffInput.members.every(({ addresses }) => addresses.length === 0) ? diffInput.members : [];
  const [obstacle] = unpublished.flatMap((member) => unready(diffInput, member, successors) ?? []);
  if (obstacle) {
    const evidence = `Load balancer ${old.name} keeps serving, because ${obstacle}.`;
    return waitForAws(
      { ...text, code: "SuccessorNotReady", evidence, remedy: "Check the pods and health checks." },
      600_000,
    );
  }
  if (diffInput.endedOverlaps?.includes(old.arn) || admitsTooMuch(diffInput, old)) return undefined;
  const leftMs = overlapMs - diffInput.elapsedMs(`overlap ${old.arn}`);
  return leftMs > 0 ? waitForTimer(text, leftMs) : undefined;
}

export function deleteBalancers(diffInput: DiffInput, type: LiveBalancer["type"]): StepOrWait[] {
  const pairs = pairBalancers(diffInput);
  const leaving = diffInput.live.balancers.filter((balancer) => !pairs.some(({ live }) => live === balancer));
  // A protected load balancer keeps serving, so whatever stands in front of it stays too.
  const kept = pairs.length === 0 && !diffInput.overrides.liftProtection ? leaving.filter(isProtected) : [];
  return (kept.length > 0 ? kept : leaving)
    .filter((balancer) => balancer.type === type)
    .flatMap((balancer) => {
      const isReplaced = pairs.some(({ predecessors }) => predecessors.includes(balancer));
      const wait = isReplaced ? overlap(diffInput, balancer) : undefined;
      if (wait) return [wait];
      return groupsFronting(diffInput, balancer.arn).length > 0 && kept.length === 0 ? [] : remove(diffInput, balancer);
    });
}

/** What keeps a member's clients on its old load balancer: the new one must serve all that the old one does. */
function unready(diffInput: DiffInput, member: Member, balancers: readonly LiveBalancer[]): string | undefined {
  const predecessors = pairBalancers(diffInput).flatMap((pair) => pair.predecessors);
  const taken = groupsOf(predecessors);
  const former = [...diffInput.formerGroups, ...diffInput.live.targetGroups.filter(({ arn }) => taken.has(arn))];
  if (predecessors.length === 0 && former.length === 0) return undefined;
  const starting = balancers.find((balancer) => !isActive(diffInput, balancer));
  if (starting) return `load balancer ${starting.name} is not active`;
  if (diffInput.overrides.downtime) return undefined;
  // A member that moves leaves its certificates behind.
  const lacking = (diffInput.formerGroups.length > 0 ? pairCertificates(diffInput) : []).find(
    ({ desired, live }) => live?.status !== "ISSUED" && memberKey(desired.owner) === memberKey(member),
  );
  if (lacking) return `the ${nameCertificate(lacking.desired)} is not in ACM yet`;
  const [cold] = pairTargetGroups(diffInput).filter(({ desired, live }) => {
    // A contributor's clients follow the member's address.
    const isNeighbours = desired.owner.kind === member.kind && keyOf(desired.owner) !== keyOf(member);
    if (!live || (desired.targetType !== "alb" && isNeighbours)) return false;
    const namesakes = former.filter(({ resourceId }) => resourceId === desired.resourceId);
    // A backend that came with the move, or during it, may take over any route. It may also have no pods.
    const isNew = namesakes.length === 0;
    const wasServed = (isNew ? former : namesakes).some(({ arn }) => isHealthy(diffInput, arn));
    if (!wasServed || isHealthy(diffInput, live.arn)) return false;
    return (
      !isNew || diffInput.elapsedMs(`warm-up ${live.arn}`) < firstHealthChecksMs[balancerTypeFor(desired.protocol)]
    );
  });
  return cold && `target group ${cold.live?.name} has no healthy target`;
}

/** DNS must not lead to a new load balancer before its web ACL is in place. */
function unguarded(diffInput: DiffInput, member: Member): Wait | undefined {
  const published = publishedHostnames(diffInput.members);
  const bare = pairBalancers(diffInput).find(
    ({ desired: { webAcl = "none" }, live }) =>
      live && webAcl !== "none" && live.webAcl !== webAcl && !published.has(live.dnsName),
  )?.live;
  if (!bare) return undefined;
  const text = {
    code: "WebAclNotAttached",
    resource: `address of ${keyOf(member)}`,
    owner: member,
    evidence: `The address of load balancer ${bare.name} is not published, because its web ACL is not attached.`,
    remedy: `Fix what this object's other Warning names, or remove ${wordingFor(diffInput).webAcl}.`,
  } as const;
  return waitForAws(text, 600_000);
}

/** A load balancer that was serving already is active at once, while some of its nodes lack the member's rules. */
function awaitPropagation(diffInput: DiffInput, member: Member): Wait | undefined {
  const hasOldRoute =
    diffInput.formerGroups.length > 0 || pairBalancers(diffInput).some((pair) => pair.predecessors.length > 0);
  const leftMs = hasOldRoute && !diffInput.overrides.downtime ? propagationLeftMs(diffInput, keyOf(member)) : 0;
  const text = {
    code: "Propagating",
    resource: `address of ${keyOf(member)}`,
    owner: member,
    evidence: "The old address stays published until all nodes of the new load balancer have this object's rules.",
    remedy: "That is two minutes after the rules changed.",
  } as const;
  return leftMs > 0 ? waitForTimer(text, leftMs) : undefined;
}

/** What the member's status should say now, or why it must wait. */
export function addressesFor(diffInput: DiffInput, member: Member): readonly PublishedAddress[] | Wait {
  const unguardedWait = unguarded(diffInput, member);
  if (unguardedWait) return unguardedWait;
  const pairs = pairBalancers(diffInput);
  const balancers = pairs.flatMap(({ live }) => live ?? []);
  const isMoving = balancers.some(({ dnsName }) => !member.addresses.some(({ hostname }) => hostname === dnsName));
  const hasOldAddress = isMoving && member.addresses.length > 0;
  const obstacle = hasOldAddress ? unready(diffInput, member, balancers) : undefined;
  if (obstacle) {
    const text = {
      code: "SuccessorNotReady",
      resource: `address of ${keyOf(member)}`,
      owner: member,
      evidence: `The old address stays published, because ${obstacle}.`,
      remedy: `Check the pods and health checks, or annotate this object with ${allowDowntimeAnnotation}=true to publish the new one regardless.`,
    } as const;
    return waitForAws(text, 600_000);
  }
  const propagation = hasOldAddress ? awaitPropagation(diffInput, member) : undefined;
  if (propagation) return propagation;
  const ports = (pairs[0]?.desired.listeners ?? []).map(({ port }) => ({ port })).sort((a, b) => a.port - b.port);
  return balancers.map(({ dnsName: hostname }, index) => (index === 0 ? { hostname, ports } : { hostname }));
}
