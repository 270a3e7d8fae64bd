import { groupBy } from "../../../common/collections.ts";
import { clauseOf, countOf } from "../../../common/text.ts";
import type { Node } from "../../fit/index.ts";
import { deletionTaint, hasTaint } from "../../fit/taints.ts";
import { capacityOf, type Instance, instanceIdOf, isActive, type NodeGroup } from "../../groups/decide/group.ts";
import { isInterrupted, noticeOn } from "../../groups/decide/interruption-notice.ts";
import { kindOfTaint } from "../../groups/decide/taints.ts";
import type { Situation } from "../../up/decide/input.ts";
import type { Policy } from "../../up/decide/options.ts";
import { provisionMsOf } from "./input.ts";
import type { Launch } from "./record.ts";
import { unitsReceived } from "./track.ts";

export type NodeStanding = "ready" | "notStarted" | "unready" | "suspended" | "beingDeleted";
export type Standing = NodeStanding | "unregistered" | "longUnregistered";
export type NodeCounts = Record<Standing, number>;

/** An instance, and its Node if it has one. */
export interface Member {
  readonly instance: Instance;
  readonly node: Node | undefined;
  /** The name of another Node of the same instance, as is left behind when a kubelet registers under a new name. */
  readonly namesake: string | undefined;
  /** Undefined when it has neither a Node nor a future. */
  readonly standing: Standing | undefined;
  /** The launch that bought it, while that is remembered. */
  readonly launch: Launch | undefined;
}

export interface GroupCensus {
  readonly group: NodeGroup;
  readonly members: readonly Member[];
  readonly launches: readonly Launch[];
  readonly counts: NodeCounts;
  readonly healthy: boolean;
  /** The nodes that AWS has yet to launch, and is expected to. */
  readonly unfilled: number;
  /** As a clause, when it lacks capacity that is not expected to come. */
  readonly stuck: string | undefined;
}

/** Which instance is which node, and how each is doing. */
export interface Census {
  readonly groups: readonly GroupCensus[];
  /** Every node by name, those of no group too. */
  readonly standings: ReadonlyMap<string, NodeStanding>;
  readonly counts: NodeCounts;
  readonly healthy: boolean;
  /** As a clause, when the state of the cluster rules out scaling in either direction. */
  readonly halt: string | undefined;
}

/** Failures this long before Ballast noticed that capacity was lacking still tell of it. */
export const failureHorizonMs = 5 * 60_000;

function tally(standings: Iterable<Standing | undefined>): NodeCounts {
  const counts = { ready: 0, notStarted: 0, unready: 0, suspended: 0, beingDeleted: 0 };
  const all: NodeCounts = { ...counts, unregistered: 0, longUnregistered: 0 };
  for (const standing of standings) if (standing) all[standing] += 1;
  return all;
}

export const registered = (counts: NodeCounts): number =>
  counts.ready + counts.notStarted + counts.unready + counts.suspended + counts.beingDeleted;

function isHealthy(broken: number, all: number, { okUnready, maxUnreadyPercent }: Policy): boolean {
  return broken <= okUnready || broken * 100 <= all * maxUnreadyPercent;
}

function standingOf(situation: Situation, node: Node, instance?: Instance): NodeStanding {
  const { now, policy, taintRules } = situation;
  if (instance?.phase === "standby") return "suspended";
  if (node.deletedAt !== undefined || instance?.phase === "leaving") return "beingDeleted";
  const isTainted = hasTaint(node, deletionTaint);
  // Scale-down takes no node that is starting, so such a taint is from before the instance went to a warm pool.
  if (instance && !(isTainted && isInterrupted(node)) && situation.awaited(node) !== undefined) return "notStarted";
  if (isTainted) return "beingDeleted";
  if (node.ready && !node.taints.some((taint) => kindOfTaint(taint, taintRules) === "startup")) return "ready";
  return !instance && now - node.createdAt < policy.startupMs ? "notStarted" : "unready";
}

function memberOf(situation: Situation, group: NodeGroup, found: Omit<Member, "standing">): Member {
  const { instance, node } = found;
  if (node) return { ...found, standing: standingOf(situation, node, instance) };
  if (!isActive(instance)) return { ...found, standing: undefined };
  const { now, since, policy } = situation;
  const isLate = now - since.seen(`unregistered/${instance.id}`, now) >= provisionMsOf(group, policy);
  return { ...found, standing: isLate ? "longUnregistered" : "unregistered" };
}

/** Capacity that someone else asked for, or that a launch has given up on, counts only while nothing tells against it. */
function doubtAbout(situation: Situation, group: NodeGroup): string | undefined {
  const { now, since, policy, ledger, failures } = situation;
  const lackingSince = since.seen(`unfilled/${group.name}`, now);
  const failure = failures.get(group.name)?.find(({ at }) => at >= lackingSince - failureHorizonMs);
  const backoff = ledger.backoffs.find((each) => each.group === group.name && each.until >= lackingSince);
  const isLate = now - lackingSince >= provisionMsOf(group, policy);
  if (group.cannotGrow !== undefined) return group.cannotGrow;
  if (failure) return `AWS cannot bring it to its desired size (${failure.code})`;
  if (backoff) return `AWS cannot bring it to its desired size (${clauseOf(backoff.why)})`;
  return isLate ? "AWS has not brought it to its desired size within --max-node-provision-time" : undefined;
}

/** A Spot warning gives two minutes. Auto Scaling has the first quarter to show its own replacement. */
const ownReplacementLeadMs = 90_000;

/** The capacity that Capacity Rebalancing is about to launch again, or has. */
function beingReplaced({ now }: Situation, group: NodeGroup, members: readonly Member[]): number {
  return (group.replacesSpot ? members : []).reduce((units, { instance, node }) => {
    const notice = node && isActive(instance) && isInterrupted(node) ? noticeOn(node.annotations) : undefined;
    return notice?.kind === "spot" && now < notice.deadline - ownReplacementLeadMs ? units + instance.weight : units;
  }, 0);
}

type NodesByInstance = ReadonlyMap<string | undefined, Node[]>;

const liveliestFirst = (a: Node, b: Node): number => Number(b.ready) - Number(a.ready) || b.createdAt - a.createdAt;

function censusOfGroup(situation: Situation, group: NodeGroup, nodes: NodesByInstance): GroupCensus {
  const launches = situation.ledger.launches.filter((launch) => launch.group === group.name);
  const buyers = new Map(launches.flatMap((launch) => launch.instances.map((id) => [id, launch] as const)));
  const members = group.instances.map((instance) => {
    const [node, other] = nodes.get(instance.id)?.sort(liveliestFirst) ?? [];
    return memberOf(situation, group, { instance, node, namesake: other?.name, launch: buyers.get(instance.id) });
  });
  const owed = (stage: Launch["stage"]): number =>
    launches
      .filter((launch) => launch.method === "resize" && launch.stage === stage)
      .reduce((units, launch) => units + launch.units - unitsReceived(launch, group), 0);
  const lacking = Math.max(0, group.desired - capacityOf(group) + beingReplaced(situation, group, members));
  const stuck = lacking > owed("filling") ? doubtAbout(situation, group) : undefined;
  const counts = tally(members.map(({ standing }) => standing));
  const broken = counts.unready + counts.longUnregistered;
  return {
    group,
    members,
    launches,
    counts,
    healthy: isHealthy(broken, broken + counts.ready + counts.notStarted, situation.policy),
    unfilled: Math.ceil(((stuck ? owed("filling") : lacking) + owed("unsent")) / group.unitsPerNode),
    stuck,
  };
}

export function takeCensus(situation: Situation): Census {
  const { state, policy } = situation;
  const byInstance = groupBy(state.realNodes.values(), ({ providerId }) => instanceIdOf(providerId));
  const groups = situation.groups.map((group) => censusOfGroup(situation, group, byInstance));
  const members = groups.flatMap((group) => group.members);
  const standings = new Map<string, NodeStanding>();
  for (const { node, standing } of members) {
    if (node && standing && standing !== "unregistered" && standing !== "longUnregistered") {
      standings.set(node.name, standing);
    }
  }
  for (const node of state.realNodes.values()) {
    if (!standings.has(node.name)) standings.set(node.name, standingOf(situation, node));
  }
  const counts = tally([...standings.values(), ...members.map(({ node, standing }) => (node ? undefined : standing))]);
  // Hybrid nodes, and the Nodes of instances in a warm pool, say nothing of whether a group's new node would work.
  const unready = groups.reduce((sum, group) => sum + group.counts.unready, 0);
  const counted = registered(counts) - counts.unready + unready;
  const healthy = isHealthy(unready, counted, policy);
  const isEmpty = !policy.scalesFromZero && counts.ready === 0;
  const unhealthy = `${unready} of the cluster's ${countOf(counted, "node")} are unready`;
  const empty = isEmpty ? "the cluster has no ready node and --scale-up-from-zero is off" : undefined;
  return { groups, standings, counts, healthy, halt: healthy ? empty : unhealthy };
}
