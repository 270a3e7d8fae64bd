// The inbound rules of the stack's security group: clients are shut out first, and let in last.

import { keyOf } from "../../api/ref.ts";
import { groupBy, sortedBy } from "../../common/collections.ts";
import type { IngressPermission } from "../model/desired.ts";
import { isRefused } from "../model/listener-refusals.ts";
import type { LiveListener, LiveSecurityGroup } from "../model/live.ts";
import { intersection, isCidr, isIpv6, mayShareClients, narrowedTo } from "../model/ranges.ts";
import { forwards, groupsOf, matchKey } from "../model/routing.ts";
import { servingGroups } from "./actions.ts";
import { keepsFormerGroups } from "./balancers.ts";
import { type KeptListener, keptListeners } from "./departing-listeners.ts";
import { describePermission } from "./describe.ts";
import { editSecurityGroup } from "./edits.ts";
import { admitsPort } from "./exposure.ts";
import type { DiffInput } from "./input.ts";
import { isAttachedTo, isCovered, lacking, managedGroup, samePorts } from "./managed-group.ts";
import { awaitsSettings, pairBalancers, pairListeners } from "./pairing.ts";
import { propagationLeftMs, settledPorts } from "./propagation.ts";
import { nameSecurityGroup } from "./security-groups.ts";
import { type Step, type StepOrWait, step, waitForTimer } from "./step.ts";

function authorize(group: LiveSecurityGroup, permissions: readonly IngressPermission[]): Step[] {
  if (permissions.length === 0) return [];
  return [
    step({
      action: "update",
      resource: nameSecurityGroup(group),
      differences: permissions.map((permission) => ({ field: "inbound", to: describePermission(permission) })),
      write: { operation: "AuthorizeSecurityGroupIngress", input: { id: group.id, permissions } },
      after: (live) => editSecurityGroup(live, group.id, ({ inbound }) => ({ inbound: [...inbound, ...permissions] })),
    }),
  ];
}

function deauthorize(group: LiveSecurityGroup, permissions: readonly IngressPermission[]): Step[] {
  if (permissions.length === 0) return [];
  return [
    step({
      action: "update",
      resource: nameSecurityGroup(group),
      differences: permissions.map((permission) => ({ field: "inbound", from: describePermission(permission) })),
      write: { operation: "RevokeSecurityGroupIngress", input: { id: group.id, permissions } },
      after: (live) => editSecurityGroup(live, group.id, ({ inbound }) => ({ inbound: lacking(inbound, permissions) })),
    }),
  ];
}

/**
 * Grants `coming`. Where the quota has no room for them beside the `leaving` ones, it first grants all but as many as
 * leave. That fails, with nothing revoked, unless the result fits. The quota counts IPv4 and IPv6 apart.
 */
function grantWithinQuota(
  group: LiveSecurityGroup,
  coming: readonly IngressPermission[],
  leaving: readonly IngressPermission[],
): Step[] {
  const isOfIpv6 = ({ source }: IngressPermission): boolean => isIpv6(source);
  // Those whose clients are new go last, since they have no traffic to lose.
  const byNeed = sortedBy(coming, (permission) => (isCovered(permission, group.inbound) ? "0" : "1"));
  const last = [...groupBy(byNeed, isOfIpv6)].flatMap(([family, permissions]) => {
    const room = leaving.filter((permission) => isOfIpv6(permission) === family).length;
    return permissions.slice(Math.max(0, permissions.length - room));
  });
  const inTurn = [
    ...authorize(group, lacking(coming, last)),
    ...deauthorize(group, leaving),
    ...authorize(group, last),
  ];
  // A prefix list that does not exist has no clients to wait for. Granting it last reports the refusal.
  const [ranges, lists] = [
    coming.filter(({ source }) => isCidr(source)),
    coming.filter(({ source }) => !isCidr(source)),
  ];
  const hasOthers = ranges.length + lacking(group.inbound, leaving).length > 0;
  const withoutLists = [...authorize(group, ranges), ...deauthorize(group, leaving), ...authorize(group, lists)];
  const ifRefused = {
    quota: last.length > 0 ? inTurn : undefined,
    "not-found": lists.length > 0 && hasOthers ? withoutLists : undefined,
  };
  return authorize(group, coming).map((whole) => ({ ...whole, ifRefused }));
}

/** Those that may be the only way in for clients that are to stay, since what replaces them is not granted yet. */
function stillNeeded(
  leaving: readonly IngressPermission[],
  ungranted: readonly IngressPermission[],
): IngressPermission[] {
  return leaving.filter((old) =>
    ungranted.some((next) => samePorts(old, next) && mayShareClients(old.source, next.source)),
  );
}

/** Shuts out the clients that `desired` lacks, and lets in no new one. */
function narrowInbound(group: LiveSecurityGroup, desired: readonly IngressPermission[]): Step[] {
  const [coming, obsolete] = [lacking(desired, group.inbound), lacking(group.inbound, desired)];
  const covered = coming.filter((permission) => isCovered(permission, group.inbound));
  const leaving = lacking(obsolete, stillNeeded(obsolete, lacking(coming, covered)));
  if (leaving.length === 0) return [];
  const [grant] = grantWithinQuota(group, covered, leaving);
  const revoked = deauthorize(group, leaving);
  return (grant ? [{ ...grant, next: revoked }] : revoked).map((one) => ({ ...one, role: "side" }));
}

/** `inbound` less the clients that `allowed` lacks on the same ports. */
function within(inbound: readonly IngressPermission[], allowed: readonly IngressPermission[]): IngressPermission[] {
  return inbound.flatMap((old) => {
    const sources = allowed.flatMap((next) => (samePorts(old, next) ? next.source : []));
    return sources.length > 0 ? intersection([old.source], sources).map((source) => ({ ...old, source })) : [old];
  });
}

/**
 * A load balancer that is being replaced keeps its clients, until an edit shuts some of them out of its successor.
 * That shows only while the successor's group still has them, so this comes first.
 */
export function narrowReplacedGroups(diffInput: DiffInput): Step[] {
  const pairs = pairBalancers(diffInput);
  const desired = diffInput.desired.securityGroup?.inbound ?? [];
  const own = managedGroup(diffInput);
  const successors = pairs.flatMap(({ live, predecessors }) => (predecessors.length > 0 ? [live] : []));
  const serving = diffInput.live.securityGroups.filter((group) => group === own || isAttachedTo(successors, group));
  const shutOut = serving.flatMap(({ inbound }) => inbound).filter((permission) => !isCovered(permission, desired));
  const replaced = pairs.flatMap(({ predecessors }) => predecessors);
  return diffInput.live.securityGroups
    .filter((group) => group !== own && isAttachedTo(replaced, group))
    .flatMap((group) => {
      const affected = stillNeeded(group.inbound, shutOut);
      return narrowInbound(group, [...lacking(group.inbound, affected), ...within(affected, desired)]);
    });
}

/** Leaves each port the clients that it has and that are `allowed`. */
function limited(inbound: readonly IngressPermission[], allowed: readonly string[]): IngressPermission[] {
  const byPort = groupBy(inbound, ({ protocol, fromPort, toPort }) => `${protocol} ${fromPort} ${toPort}`);
  return [...byPort.values()].flatMap((alike) => {
    const sources = narrowedTo(
      alike.map(({ source }) => source),
      allowed,
    );
    return alike.slice(0, 1).flatMap((permission) => sources.map((source) => ({ ...permission, source })));
  });
}

export const narrowTo = (group: LiveSecurityGroup, allowed: readonly string[]): Step[] =>
  narrowInbound(group, limited(group.inbound, allowed));

const leadsTo = (kept: readonly KeptListener[], permission: IngressPermission): boolean =>
  kept.some(({ live }) => admitsPort(permission, live.port));

export function narrowOwnGroup(diffInput: DiffInput): Step[] {
  const group = managedGroup(diffInput);
  const desired = diffInput.desired.securityGroup?.inbound ?? [];
  if (!group) return [];
  const isAmong = (others: readonly IngressPermission[]) => (one: IngressPermission) =>
    others.some((other) => samePorts(one, other));
  const [staying, coming] = [
    desired.filter(isAmong(group.inbound)),
    desired.filter((one) => !isAmong(group.inbound)(one)),
  ];
  // A port that is closed waits for those that come, and meanwhile admits no more than they will.
  const [obsolete, kept] = [group.inbound.filter((one) => !isAmong(desired)(one)), keptListeners(diffInput)];
  const going = coming.length > 0 ? obsolete.filter((one) => !leadsTo(kept, one)) : [];
  const ofKept = kept.flatMap(({ live, successors }) =>
    successors.reduce(
      (permissions, { port }) =>
        limited(
          permissions,
          desired.flatMap((one) => (admitsPort(one, port) ? one.source : [])),
        ),
      obsolete.filter((one) => admitsPort(one, live.port)),
    ),
  );
  return narrowInbound(group, [
    ...staying,
    ...ofKept,
    ...limited(
      going,
      desired.map(({ source }) => source),
    ),
  ]);
}

/** Whether the port may gain no client, because of what AWS has refused. */
function isWithheld(diffInput: DiffInput, port: number | undefined): boolean {
  const { listenerRefusals } = diffInput;
  if (!listenerRefusals?.length) return false;
  if (isRefused(listenerRefusals, port, "inbound")) return true;
  return pairBalancers(diffInput).some((pair) => {
    const desired = pair.desired.listeners.find((one) => one.port === port);
    const live = pair.live?.listeners.find((one) => one.port === port);
    return (
      desired && (live ? awaitsSettings(diffInput, desired, live) : listenerRefusals.some((one) => one.port === port))
    );
  });
}

function grantThose(
  diffInput: DiffInput,
  isDue: (permission: IngressPermission, group: LiveSecurityGroup) => boolean,
): Step[] {
  const group = managedGroup(diffInput);
  const desired = diffInput.desired.securityGroup?.inbound ?? [];
  if (!group) return [];
  const coming = lacking(desired, group.inbound);
  const due = coming
    .filter((permission) => isDue(permission, group))
    .filter((permission) => isCovered(permission, group.inbound) || !isWithheld(diffInput, permission.fromPort));
  // A kept listener's rules make room only for the ports that it waits for.
  const kept = keptListeners(diffInput).filter(({ awaited }) =>
    awaited.some(({ port }) => !due.some((one) => admitsPort(one, port))),
  );
  const obsolete = lacking(group.inbound, desired).filter((one) => !leadsTo(kept, one));
  const role = due.every((permission) => isCovered(permission, group.inbound)) ? "side" : undefined;
  const leaving = lacking(obsolete, stillNeeded(obsolete, lacking(coming, due)));
  return grantWithinQuota(group, due, leaving).map((one) => ({ ...one, role }));
}

/** A group must admit traffic before it alone is attached. One in use opens a port only once the port's rules are there. */
export const grantBeforeAttaching = (diffInput: DiffInput): Step[] =>
  grantThose(
    diffInput,
    (_permission, group) => !isAttachedTo(diffInput.live.balancers, group) && !keepsFormerGroups(diffInput),
  );

/**
 * A redirect may be about to lead there. A port that has had clients gains sources only once its guards are in place,
 * even if a narrowing has just left it none.
 */
export function grantNewPorts(diffInput: DiffInput): Step[] {
  const settled = settledPorts(diffInput);
  return grantThose(
    diffInput,
    ({ fromPort: port }, { inbound }) => !settled.has(port) && !inbound.some(({ fromPort }) => fromPort === port),
  );
}

/** Those that still forward requests which no rule is to match, or to a former member. */
function listenersWithLeavingRules(diffInput: DiffInput): LiveListener[] {
  const isOfMember = (resourceId: string): boolean =>
    diffInput.members.some((one) => resourceId.startsWith(`${keyOf(one)}-`));
  const desiredGroups = new Set(diffInput.desired.targetGroups.map(({ resourceId }) => resourceId));
  const ofFormerMembers = new Set(
    diffInput.live.targetGroups.flatMap(({ arn, resourceId: id }) =>
      desiredGroups.has(id) || isOfMember(id) ? [] : arn,
    ),
  );
  const unsettled = pairListeners(diffInput).filter(({ desired, live }) => {
    const matches = new Set(desired.rules.map(({ conditions }) => matchKey(conditions)));
    const named = groupsOf([{ listeners: [desired] }]);
    const isOfFormerMember = ({ group }: { group: string }): boolean => !named.has(group) && ofFormerMembers.has(group);
    return live.rules.some(
      ({ conditions, actions }) =>
        forwards(actions) && (!matches.has(matchKey(conditions)) || servingGroups(actions).some(isOfFormerMember)),
    );
  });
  return unsettled.map(({ live }) => live);
}

/** New clients wait until they can reach no load balancer and no rule that is on its way out, on any node. */
export function grant(diffInput: DiffInput): StepOrWait[] {
  const current = pairBalancers(diffInput).map(({ live }) => live);
  const leaving = diffInput.live.balancers.filter((balancer) => !current.includes(balancer));
  const unsettled = listenersWithLeavingRules(diffInput);
  const admitsNobodyNew = (permission: IngressPermission, { inbound }: LiveSecurityGroup): boolean =>
    isCovered(permission, inbound);
  const isDue = (permission: IngressPermission, group: LiveSecurityGroup): boolean =>
    admitsNobodyNew(permission, group) ||
    !(isAttachedTo(leaving, group) || unsettled.some(({ port }) => admitsPort(permission, port)));
  const group = managedGroup(diffInput);
  const coming = diffInput.desired.securityGroup?.inbound ?? [];
  const widens = group && coming.some((one) => isDue(one, group) && !admitsNobodyNew(one, group));
  // A source or a group that is to go stays until its replacement is granted, and no narrowing may wait.
  const narrows =
    group &&
    stillNeeded(lacking(group.inbound, coming), lacking(coming, group.inbound)).some((old) => !isCovered(old, coming));
  const leftMs = propagationLeftMs(
    diffInput,
    widens && !narrows && !keepsFormerGroups(diffInput) ? group.id : undefined,
  );
  if (!group || leftMs === 0) return grantThose(diffInput, isDue);
  const text = {
    code: "Propagating",
    resource: nameSecurityGroup(group),
    evidence: "New clients are admitted once all nodes of the load balancer have its latest rules.",
    remedy: "That is two minutes after the rules changed.",
  } as const;
  return [...grantThose(diffInput, admitsNobodyNew), waitForTimer(text, leftMs)];
}

export function revoke(diffInput: DiffInput): Step[] {
  const group = managedGroup(diffInput);
  const desired = diffInput.desired.securityGroup?.inbound ?? [];
  if (!group) return [];
  const kept = keptListeners(diffInput);
  const obsolete = lacking(group.inbound, desired).filter((one) => !leadsTo(kept, one));
  return deauthorize(group, lacking(obsolete, stillNeeded(obsolete, lacking(desired, group.inbound))));
}
