// The settings through which one member of a group decides who can reach the others.

import { unique } from "../../../common/collections.ts";
import { canonicalJson, sameValue } from "../../../common/digest.ts";
import { listInWords } from "../../../common/text.ts";
import { type AccessChange, type AccessKind, concernsRouteOf } from "../../model/access.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { everyIpv4 } from "../../model/ranges.ts";
import type { SideEffect } from "../../model/translation.ts";
import { ingressPrefix } from "../objects.ts";
import type { GroupMember } from "./group.ts";
import { type GroupSetting, GroupSettings, type SettingName } from "./group-settings.ts";
import type { LastAppliedGroup } from "./last-applied.ts";

interface Topic {
  readonly kinds: readonly AccessKind[];
  /** Any of these stands in for the others. */
  readonly names: readonly SettingName[];
  /** Kept along with it, since it depends on them. */
  readonly needs?: readonly SettingName[];
  /** Not kept by itself for a member that has gone. */
  readonly lapses?: boolean;
}

const scheme: Topic = { kinds: ["scheme"], names: ["scheme"] };
const webAcl: Topic = { kinds: ["web-acl"], names: ["wafv2-acl-arn", "wafv2-acl-name"] };
const clientCertificates: Topic = { kinds: ["client-certificate"], names: ["mutual-authentication"] };
const sources: Topic = {
  kinds: ["sources"],
  names: ["inbound-cidrs", "security-group-prefix-lists", "security-groups"],
  needs: ["manage-backend-security-group-rules"],
};

const topics: readonly Topic[] = [
  scheme,
  sources,
  clientCertificates,
  webAcl,
  { kinds: ["tls", "port", "route"], names: ["ssl-redirect"] },
  { kinds: ["tls-policy"], names: ["ssl-policy"] },
  { kinds: ["sources"], names: ["ip-address-type"] },
  { kinds: ["sources"], names: ["frontend-nlb-security-groups"] },
  {
    kinds: ["scheme", "sources", "port"],
    names: ["enable-frontend-nlb"],
    needs: ["frontend-nlb-scheme", "frontend-nlb-subnets", "frontend-nlb-eip-allocations"],
  },
  { kinds: ["scheme", "port"], names: ["frontend-nlb-scheme", "frontend-nlb-listener-port-mapping"], lapses: true },
];

const topicOf = (name: SettingName): Topic | undefined => topics.find(({ names }) => names.includes(name));
const describeNames = (claims: readonly GroupSetting[]): string => listInWords(unique(claims.map(({ name }) => name)));

const sets = (claims: GroupSettings | undefined, { names }: Topic, port?: number): boolean =>
  names.some((name) => claims?.has(name) || claims?.has(name, port));

function isDefault({ value }: GroupSetting, { flag }: BalancingSettings): boolean {
  const defaults = [
    flag("default-load-balancer-scheme"),
    flag("default-ssl-policy"),
    "none",
    "ipv4",
    false,
    { mode: "off" },
  ];
  return defaults.some((one) => sameValue(one, value)) || (Array.isArray(value) && value.includes(everyIpv4));
}

/**
 * The restrictions that members had set and took with them, by leaving the group or a port. They stand until a member
 * sets another value.
 */
export function restrictionsLeftBehind(
  history: LastAppliedGroup,
  groupMembers: readonly GroupMember[],
  settings: BalancingSettings,
): GroupSettings {
  const present = new Map(groupMembers.map((groupMember) => [groupMember.key, groupMember]));
  const ports = unique(
    groupMembers.flatMap((groupMember) => (history.hasClients(groupMember) ? groupMember.claims.ports() : [])),
  );
  const isOpenAgain = (topic: Topic, port: number | undefined): boolean =>
    (port === undefined ? ports : ports.filter((one) => one === port)).some(
      (one) => !groupMembers.some(({ claims }) => sets(claims, topic, one)),
    );
  const kept = new GroupSettings();
  for (const [key, claims] of history.allClaims(groupMembers)) {
    const now = present.get(key);
    const left = [...claims].filter(({ name, port }) => {
      const topic = topicOf(name);
      const staysThere =
        now !== undefined && !history.hasReturned(now) && (port === undefined || now.claims.has("listen-ports", port));
      return topic && !topic.lapses && !staysThere && !claims.has("inferred") && isOpenAgain(topic, port);
    });
    const restricting = left.filter((claim) => !isDefault(claim, settings));
    const needed = restricting.flatMap(({ name }) => topicOf(name)?.needs ?? []);
    for (const claim of [...restricting, ...[...claims].filter(({ name }) => needed.includes(name))]) kept.add(claim);
  }
  return kept;
}

export function describeKept(kept: GroupSettings): { evidence: string; remedy: string } {
  const claims = [...kept].filter(({ name }) => topicOf(name));
  const values = new Set(claims.map(({ name, value }) => `${name} as ${canonicalJson(value)}`));
  return {
    evidence: `The load balancer keeps ${listInWords([...values])}, which no member of its group sets.`,
    remedy: `Set ${ingressPrefix}${describeNames(claims)} on a member, to that value or to the one that you want.${claims.some(({ name }) => name === "security-groups") ? " Setting inbound-cidrs returns to a managed security group." : ""}`,
  };
}

function kindsOf(claims: readonly GroupSetting[]): Set<AccessKind> {
  return new Set(claims.flatMap(({ name }) => topicOf(name)?.kinds ?? []));
}

/** The claims on access in `claims` that none of `others` makes too. */
function differing(claims: GroupSettings | undefined, others: readonly (GroupSettings | undefined)[]): GroupSetting[] {
  return [...(claims ?? [])].filter(
    (claim) => topicOf(claim.name) && !others.some((other) => other?.agreesWith(claim)),
  );
}

/** A member that joins may narrow its neighbours' access. It never widens it, changes their scheme or ends a route. */
export function effectsOfJoining(
  groupMember: GroupMember,
  served: readonly GroupMember[],
  mayWiden: boolean,
): SideEffect[] {
  const claims = differing(
    groupMember.claims,
    served.map((other) => other.claims),
  );
  const kinds = kindsOf(claims);
  const isPlain = ({ claims: own }: GroupMember): boolean =>
    own.ports().every((port) => own.get("listen-ports", port) === "HTTP");
  const cutsOff = ({ kind, widens }: AccessChange): boolean =>
    kind === "route" && !widens && kinds.has(kind) && served.some(isPlain);
  const concerns = (change: AccessChange): boolean =>
    kinds.has(change.kind) && !change.isMove && served.some((other) => concernsRouteOf(other.ingress, change));
  const common = {
    member: groupMember.ingress,
    reason: `Ingress ${groupMember.key} joins the group with ${describeNames(claims)}`,
  };
  const conflict: SideEffect = {
    ...common,
    code: "GroupConflict",
    causes: (change) => cutsOff(change) || (concerns(change) && (change.widens || change.kind === "scheme")),
    remedy: "Set that value on a member that is already served, remove it from this one, or use another group.",
  };
  const narrowing: SideEffect = {
    ...common,
    code: "AccessNarrowed",
    causes: (change) => concerns(change) && !change.widens,
    remedy: `If that is not meant for this Ingress, move it to another group, and set ${ingressPrefix}${describeNames(claims)} on it to what you want there.`,
  };
  return mayWiden ? [narrowing] : [conflict, narrowing];
}

/** A route that gains a port or moves to another group must not lose what its neighbours had set for it. */
export function effectsOfMoving(
  groupMember: GroupMember,
  before: GroupSettings | undefined,
  knownPorts: readonly number[],
): SideEffect[] {
  return [scheme, sources, clientCertificates, webAcl].map((topic) => ({
    member: groupMember.ingress,
    code: "ChangeHeld",
    causes(change) {
      const { widens, kind, port, isMove } = change;
      // A route that was open to all has no restriction to lose by gaining IPv6.
      if (kind === "sources" && change.wasOpen) return false;
      const isElsewhere = isMove || !knownPorts.includes(port);
      const wasOwn = before?.ports().some((one) => sets(before, topic, one) && !sets(groupMember.claims, topic, one));
      // Mutual TLS names its ports, so losing it on a new one is no removal.
      const isAsked = sets(groupMember.claims, topic, port) || (wasOwn && topic !== clientCertificates);
      return (
        widens && topic.kinds.includes(kind) && concernsRouteOf(groupMember.ingress, change) && isElsewhere && !isAsked
      );
    },
    reason: "it moves to a listener without that restriction",
    remedy: `Set ${ingressPrefix}${topic.names[0]} on this Ingress, to the value that you want there.`,
  }));
}

/** The rules of a member that is leaving keep the access that they had, so a neighbour's widening waits for them. */
export function effectsOnFormerMembers(
  groupMember: GroupMember,
  before: GroupSettings | undefined,
  formerMembers: readonly GroupMember[],
): SideEffect[] {
  const kinds = kindsOf([...differing(groupMember.claims, [before]), ...differing(before, [groupMember.claims])]);
  return formerMembers.map((other) => ({
    member: groupMember.ingress,
    code: "ChangeHeld",
    causes: (change) => change.widens && kinds.has(change.kind) && concernsRouteOf(other.ingress, change),
    reason: `Ingress ${other.key} is leaving the group, and is still served here`,
    remedy: "The change is applied once that Ingress has left. Its Events say when.",
  }));
}
