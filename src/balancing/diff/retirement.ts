// When a load balancer may go, and when its successor may be published.

import { keyOf } from "../../api/ref.ts";
import { balancerTypeFor, firstHealthChecksMs } from "../../api/targets.ts";
import type { LiveBalancer } from "../model/live.ts";
import { allowDowntimeAnnotation, type Member, type PublishedAddress } from "../model/objects.ts";
import { publishedHostnames } from "../model/published.ts";
import { groupsOf } from "../model/routing.ts";
import { compareAccess } from "./access.ts";
import { editBalancer, editTargetGroup, without } from "./edits.ts";
import { currentBalancers, desiredExposures, liveExposures } from "./exposure.ts";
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
import { isActive, isHealthy, type Scene } from "./scene.ts";
import { type Decision, type Step, step, type Wait, waitForAws, waitOut } from "./step.ts";
import { nameTargetGroup } from "./target-groups.ts";

function remove(scene: Scene, balancer: LiveBalancer): Decision[] {
  const { arn } = balancer;
  const deletion = step({
    action: "delete",
    resource: nameBalancer(balancer),
    write: { operation: "DeleteLoadBalancer", input: { arn } },
    after: (live) => ({ ...live, balancers: without(live.balancers, arn) }),
  });
  if (!isProtected(balancer)) return [deletion];
  if (!scene.consent.liftProtection) return [protectionHold(balancer)];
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

function detach(scene: Scene, { arn: target, name }: LiveBalancer): Step[] {
  return groupsFronting(scene, target).flatMap((group) =>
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

export function deleteBeforeReplacing(scene: Scene): Decision[] {
  return pairBalancers(scene).flatMap(({ deleteFirst, predecessors }) =>
    deleteFirst ? predecessors.flatMap((old) => [...detach(scene, old), ...remove(scene, old)]) : [],
  );
}

/** Whether it lets in what its successor does not, and could not be narrowed. Its own clients' ranges are its to keep. */
function admitsTooMuch(scene: Scene, old: LiveBalancer): boolean {
  const behind = currentBalancers(scene).filter(({ resourceId }) => resourceId !== old.resourceId);
  const before = liveExposures(scene.live, [old, ...behind], scene.backendGroupId);
  return compareAccess(before, desiredExposures(scene)).some(({ widens, kind }) => !widens && kind !== "sources");
}

function overlap(scene: Scene, old: LiveBalancer): Wait | undefined {
  const text = {
    code: "Overlapping",
    resource: nameBalancer(old),
    evidence: `Load balancer ${old.name} serves on while DNS moves to its successor.`,
    remedy: "It is deleted when --replacement-overlap has passed.",
  } as const;
  const overlapMs = scene.settings.flag("replacement-overlap");
  if (publishedHostnames(scene.members).has(old.dnsName)) return waitForAws(text, Number.POSITIVE_INFINITY);
  // A Service that is not of type LoadBalancer has no status to show that its successor is ready.
  const successors = pairBalancers(scene).flatMap(({ live }) => live ?? []);
  const unpublished = scene.members.every(({ addresses }) => addresses.length === 0) ? scene.members : [];
  const [obstacle] = unpublished.flatMap((member) => unready(scene, member, successors) ?? []);
  if (obstacle) {
    const evidence = `Load balancer ${old.name} serves on, because ${obstacle}.`;
    return waitForAws(
      { ...text, code: "SuccessorNotReady", evidence, remedy: "Check the pods and health checks." },
      600_000,
    );
  }
  if (scene.endedOverlaps?.includes(old.arn) || admitsTooMuch(scene, old)) return undefined;
  const leftMs = overlapMs - scene.elapsedMs(`overlap ${old.arn}`);
  return leftMs > 0 ? waitOut(text, leftMs) : undefined;
}

export function deleteBalancers(scene: Scene, type: LiveBalancer["type"]): Decision[] {
  const pairs = pairBalancers(scene);
  const leaving = scene.live.balancers.filter((balancer) => !pairs.some(({ live }) => live === balancer));
  // A protected load balancer goes on serving, so whatever stands in front of it stays too.
  const kept = pairs.length === 0 && !scene.consent.liftProtection ? leaving.filter(isProtected) : [];
  return (kept.length > 0 ? kept : leaving)
    .filter((balancer) => balancer.type === type)
    .flatMap((balancer) => {
      const isReplaced = pairs.some(({ predecessors }) => predecessors.includes(balancer));
      const wait = isReplaced ? overlap(scene, balancer) : undefined;
      if (wait) return [wait];
      return groupsFronting(scene, balancer.arn).length > 0 && kept.length === 0 ? [] : remove(scene, balancer);
    });
}

/** What keeps a member's clients on its old load balancer: the new one must serve all that the old one does. */
function unready(scene: Scene, member: Member, balancers: readonly LiveBalancer[]): string | undefined {
  const predecessors = pairBalancers(scene).flatMap((pair) => pair.predecessors);
  const taken = groupsOf(predecessors);
  const former = [...scene.formerGroups, ...scene.live.targetGroups.filter(({ arn }) => taken.has(arn))];
  if (predecessors.length === 0 && former.length === 0) return undefined;
  const starting = balancers.find((balancer) => !isActive(scene, balancer));
  if (starting) return `load balancer ${starting.name} is not active`;
  if (scene.consent.downtime) return undefined;
  const [cold] = pairTargetGroups(scene).filter(({ wanted, live }) => {
    if (!live || (wanted.targetType !== "alb" && keyOf(wanted.owner) !== keyOf(member))) return false;
    const namesakes = former.filter(({ resourceId }) => resourceId === wanted.resourceId);
    // A backend that came with the move, or during it, may take over any route. It may also have no pods.
    const isNew = namesakes.length === 0;
    const wasServed = (isNew ? former : namesakes).some(({ arn }) => isHealthy(scene, arn));
    if (!wasServed || isHealthy(scene, live.arn)) return false;
    return !isNew || scene.elapsedMs(`warm-up ${live.arn}`) < firstHealthChecksMs[balancerTypeFor(wanted.protocol)];
  });
  return cold && `target group ${cold.live?.name} has no healthy target`;
}

/** DNS must not lead to a new load balancer before its web ACL is in place. */
function unguarded(scene: Scene, member: Member): Wait | undefined {
  const published = publishedHostnames(scene.members);
  const bare = pairBalancers(scene).find(
    ({ wanted: { webAcl = "none" }, live }) =>
      live && webAcl !== "none" && live.webAcl !== webAcl && !published.has(live.dnsName),
  )?.live;
  if (!bare) return undefined;
  const text = {
    code: "WebAclNotAttached",
    resource: `address of ${keyOf(member)}`,
    owner: member,
    evidence: `The address of load balancer ${bare.name} is not published, because its web ACL is not attached.`,
    remedy: "Mend what this object's other Warning names, or remove the web ACL annotation.",
  } as const;
  return waitForAws(text, 600_000);
}

/** A load balancer that was serving already is active at once, while some of its nodes lack the member's rules. */
function awaitPropagation(scene: Scene, member: Member): Wait | undefined {
  const hasOldRoute =
    scene.formerGroups.length > 0 || pairBalancers(scene).some((pair) => pair.predecessors.length > 0);
  const leftMs = hasOldRoute && !scene.consent.downtime ? propagationLeftMs(scene, keyOf(member)) : 0;
  const text = {
    code: "Propagating",
    resource: `address of ${keyOf(member)}`,
    owner: member,
    evidence: "The old address stays published until all nodes of the new load balancer have this object's rules.",
    remedy: "That is two minutes after the rules changed.",
  } as const;
  return leftMs > 0 ? waitOut(text, leftMs) : undefined;
}

/** What the member's status should say now, or why it must wait. */
export function addressesFor(scene: Scene, member: Member): readonly PublishedAddress[] | Wait {
  const unguardedWait = unguarded(scene, member);
  if (unguardedWait) return unguardedWait;
  const pairs = pairBalancers(scene);
  const balancers = pairs.flatMap(({ live }) => live ?? []);
  const isMoving = balancers.some(({ dnsName }) => !member.addresses.some(({ hostname }) => hostname === dnsName));
  const hasOldAddress = isMoving && member.addresses.length > 0;
  const obstacle = hasOldAddress ? unready(scene, member, balancers) : undefined;
  if (obstacle) {
    const text = {
      code: "SuccessorNotReady",
      resource: `address of ${keyOf(member)}`,
      owner: member,
      evidence: `The old address stays published, because ${obstacle}.`,
      remedy: `Check the pods and health checks, or set ${allowDowntimeAnnotation}=true to publish the new one regardless.`,
    } as const;
    return waitForAws(text, 600_000);
  }
  const propagation = hasOldAddress ? awaitPropagation(scene, member) : undefined;
  if (propagation) return propagation;
  const ports = (pairs[0]?.wanted.listeners ?? []).map(({ port }) => ({ port })).sort((a, b) => a.port - b.port);
  return balancers.map(({ dnsName: hostname }, index) => (index === 0 ? { hostname, ports } : { hostname }));
}
