import { instanceIdOf } from "../../../api/provider-id.ts";
import { groupBy } from "../../../common/collections.ts";
import { clauseOf, countOf } from "../../../common/text.ts";
import type { Timers } from "../../../common/timers.ts";
import type { Node } from "../../fit/index.ts";
import { deletionTaint, hasTaint } from "../../fit/taints.ts";
import { capacityOf, type Instance, isActive, type NodeGroup } from "../../groups/decide/group.ts";
import { isInterrupted, noticeOn } from "../../groups/decide/interruption-notice.ts";
import { kindOfTaint } from "../../groups/decide/taints.ts";
import { type LaunchInput, type LaunchOptions, provisionMsOf } from "./input.ts";
import type { Launch, LaunchRecord } from "./record.ts";

type NodeState = "ready" | "notStarted" | "unready" | "suspended" | "beingDeleted";
type InstanceState = NodeState | "unregistered" | "longUnregistered";
export type NodeCounts = Record<InstanceState, number>;

/** An instance, and its Node if it has one. */
export interface InstanceWithNode {
  readonly instance: Instance;
  readonly node: Node | undefined;
  /** The name of another Node of the same instance, as is left behind when a kubelet registers under a new name. */
  readonly namesake: string | undefined;
  /** Undefined when it has neither a Node nor a future. */
  readonly status: InstanceState | undefined;
  /** The launch that added it, while that is remembered. */
  readonly launch: Launch | undefined;
}

export interface GroupReadiness {
  readonly group: NodeGroup;
  readonly members: readonly InstanceWithNode[];
  readonly launches: readonly Launch[];
  readonly counts: NodeCounts;
  readonly healthy: boolean;
  /** The nodes that AWS has yet to launch, and is expected to. */
  readonly unfilled: number;
  /** As a clause, when it lacks capacity that is not expected to come. */
  readonly stuck: string | undefined;
}

/** Which instance is which node, and how each is doing. */
export interface ClusterReadiness {
  readonly groups: readonly GroupReadiness[];
  /** Every node by name, those of no group too. */
  readonly nodeStates: ReadonlyMap<string, NodeState>;
  readonly counts: NodeCounts;
  readonly healthy: boolean;
  /** As a clause, when the state of the cluster rules out scaling in either direction. */
  readonly halt: string | undefined;
}

interface ReadinessInput extends Omit<LaunchInput, "timers"> {
  readonly record: LaunchRecord;
  readonly timers: Timers;
}

export function unitsReceived(launch: Launch, group: NodeGroup): number {
  if (launch.instances.length === 0) return 0;
  const weights = new Map(group.instances.map(({ id, weight }) => [id, weight]));
  return launch.instances.reduce((units, id) => units + (weights.get(id) ?? group.unitsPerNode), 0);
}

/** Failures this long before Ballast noticed that capacity was lacking still tell of it. */
export const failureHorizonMs = 5 * 60_000;

function countStates(nodeStates: Iterable<InstanceState | undefined>): NodeCounts {
  const counts = { ready: 0, notStarted: 0, unready: 0, suspended: 0, beingDeleted: 0 };
  const all: NodeCounts = { ...counts, unregistered: 0, longUnregistered: 0 };
  for (const status of nodeStates) if (status) all[status] += 1;
  return all;
}

export const registered = (counts: NodeCounts): number =>
  counts.ready + counts.notStarted + counts.unready + counts.suspended + counts.beingDeleted;

function isHealthy(broken: number, all: number, { okUnready, maxUnreadyPercent }: LaunchOptions): boolean {
  return broken <= okUnready || broken * 100 <= all * maxUnreadyPercent;
}

function nodeStateOf(input: ReadinessInput, node: Node, instance?: Instance): NodeState {
  const { now, policy, taintRules } = input;
  if (instance?.phase === "standby") return "suspended";
  if (node.deletedAt !== undefined || instance?.phase === "leaving") return "beingDeleted";
  const isTainted = hasTaint(node, deletionTaint);
  // Scale-down takes no node that is starting, so such a taint is from before the instance went to a warm pool.
  if (instance && !(isTainted && isInterrupted(node)) && input.awaited(node) !== undefined) return "notStarted";
  if (isTainted) return "beingDeleted";
  if (node.ready && !node.taints.some((taint) => kindOfTaint(taint, taintRules) === "startup")) return "ready";
  return !instance && now - node.createdAt < policy.startupMs ? "notStarted" : "unready";
}

function memberOf(input: ReadinessInput, group: NodeGroup, found: Omit<InstanceWithNode, "status">): InstanceWithNode {
  const { instance, node } = found;
  if (node) return { ...found, status: nodeStateOf(input, node, instance) };
  if (!isActive(instance)) return { ...found, status: undefined };
  const { timers, policy } = input;
  const isLate = timers.elapsedMs(`unregistered/${instance.id}`) >= provisionMsOf(group, policy);
  return { ...found, status: isLate ? "longUnregistered" : "unregistered" };
}

/** Capacity that someone else asked for, or that a launch has given up on, counts only while nothing tells against it. */
function doubtAbout(input: ReadinessInput, group: NodeGroup): string | undefined {
  const { now, timers, policy, record, failures } = input;
  const lackingSince = timers.startedAt(`unfilled/${group.name}`);
  const failure = failures.get(group.name)?.find(({ at }) => at >= lackingSince - failureHorizonMs);
  const backoff = record.backoffs.find((each) => each.group === group.name && each.until >= lackingSince);
  const isLate = now - lackingSince >= provisionMsOf(group, policy);
  if (group.cannotGrow !== undefined) return group.cannotGrow;
  if (failure) return `AWS cannot bring it to its desired size (${failure.code})`;
  if (backoff) return `AWS cannot bring it to its desired size (${clauseOf(backoff.why)})`;
  return isLate ? "AWS has not brought it to its desired size within --max-node-provision-time" : undefined;
}

/** A Spot warning gives two minutes. Auto Scaling has the first quarter to show its own replacement. */
const ownReplacementLeadMs = 90_000;

/** The capacity that Capacity Rebalancing is about to launch again, or has. */
function beingReplaced({ now }: ReadinessInput, group: NodeGroup, members: readonly InstanceWithNode[]): number {
  return (group.replacesSpot ? members : []).reduce((units, { instance, node }) => {
    const notice = node && isActive(instance) && isInterrupted(node) ? noticeOn(node.annotations) : undefined;
    return notice?.kind === "spot" && now < notice.deadline - ownReplacementLeadMs ? units + instance.weight : units;
  }, 0);
}

type NodesByInstance = ReadonlyMap<string | undefined, Node[]>;

const liveliestFirst = (a: Node, b: Node): number => Number(b.ready) - Number(a.ready) || b.createdAt - a.createdAt;

function readinessOfGroup(input: ReadinessInput, group: NodeGroup, nodes: NodesByInstance): GroupReadiness {
  const launches = input.record.launches.filter((launch) => launch.group === group.name);
  const launchOf = new Map(launches.flatMap((launch) => launch.instances.map((id) => [id, launch] as const)));
  const members = group.instances.map((instance) => {
    const [node, other] = nodes.get(instance.id)?.sort(liveliestFirst) ?? [];
    return memberOf(input, group, { instance, node, namesake: other?.name, launch: launchOf.get(instance.id) });
  });
  const owed = (stage: Launch["stage"]): number =>
    launches
      .filter((launch) => launch.method === "resize" && launch.stage === stage)
      .reduce((units, launch) => units + launch.units - unitsReceived(launch, group), 0);
  const lacking = Math.max(0, group.desired - capacityOf(group) + beingReplaced(input, group, members));
  const stuck = lacking > owed("filling") ? doubtAbout(input, group) : undefined;
  const counts = countStates(members.map(({ status }) => status));
  const broken = counts.unready + counts.longUnregistered;
  return {
    group,
    members,
    launches,
    counts,
    healthy: isHealthy(broken, broken + counts.ready + counts.notStarted, input.policy),
    unfilled: Math.ceil(((stuck ? owed("filling") : lacking) + owed("unsent")) / group.unitsPerNode),
    stuck,
  };
}

export function computeReadiness(input: ReadinessInput): ClusterReadiness {
  const { state, policy } = input;
  const byInstance = groupBy(state.realNodes.values(), ({ providerId }) => instanceIdOf(providerId));
  const groups = input.groups.map((group) => readinessOfGroup(input, group, byInstance));
  const members = groups.flatMap((group) => group.members);
  const nodeStates = new Map<string, NodeState>();
  for (const { node, status } of members) {
    if (node && status && status !== "unregistered" && status !== "longUnregistered") {
      nodeStates.set(node.name, status);
    }
  }
  for (const node of state.realNodes.values()) {
    if (!nodeStates.has(node.name)) nodeStates.set(node.name, nodeStateOf(input, node));
  }
  const counts = countStates([
    ...nodeStates.values(),
    ...members.map(({ node, status }) => (node ? undefined : status)),
  ]);
  // Hybrid nodes, and the Nodes of instances in a warm pool, say nothing of whether a group's new node would work.
  const unready = groups.reduce((sum, group) => sum + group.counts.unready, 0);
  const counted = registered(counts) - counts.unready + unready;
  const healthy = isHealthy(unready, counted, policy);
  const isEmpty = !policy.scalesFromZero && counts.ready === 0;
  const unhealthy = `${unready} of the cluster's ${countOf(counted, "node")} are unready`;
  const empty = isEmpty ? "the cluster has no ready node and --scale-up-from-zero is off" : undefined;
  return { groups, nodeStates, counts, healthy, halt: healthy ? empty : unhealthy };
}
