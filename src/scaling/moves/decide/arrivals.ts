// What has come of a move's launches.

import { describeGroup } from "../../../api/binding.ts";
import type { GroupNode } from "../../down/decide/sizes.ts";
import type { Node } from "../../fit/index.ts";
import { needsEviction } from "../../fit/simulate-drain.ts";
import { isActive, type Template } from "../../groups/decide/group.ts";
import { isInterrupted } from "../../groups/decide/interruption-notice.ts";
import type { InstanceWithNode } from "../../launches/decide/readiness.ts";
import { clockSkewMs } from "../../launches/decide/track.ts";
import { admits } from "../../traffic/decide/target-group-index.ts";
import { retirementOf } from "./due.ts";
import type { Blame } from "./history.ts";
import type { Step } from "./input.ts";
import type { Move, MoveLaunch } from "./record.ts";

/** Why a move is given up. */
export interface Failure {
  /** A clause. */
  readonly why: string;
  /** What backs off. Nothing does when the move was only overtaken by events. */
  readonly blame?: readonly Blame[];
}

export interface Arrivals {
  /** The instances that the move needs, as far as they exist. */
  readonly members: InstanceWithNode[];
  /** Those that were launched only to reach a zone. */
  readonly spares: InstanceWithNode[];
  /** A template for each needed node that is not Ready yet. */
  readonly incoming: Template[];
  /** As a clause, until the new nodes can take over. */
  awaits?: string | undefined;
  failure?: Failure | undefined;
}

/** A new node that is Ready has this long to become a healthy target. */
const targetPatienceMs = 10 * 60_000;

/** Why a launch gave too little, as scale-up recorded it. */
function shortfall({ tracked }: Step, move: Move, { group }: MoveLaunch): Failure {
  const { backoffs, bans } = tracked.record;
  const failed = backoffs.findLast((each) => each.group === group && each.at >= move.openedAt);
  if (failed) return { why: `a launch in group ${group} failed: ${failed.why}`, blame: [{ of: "launch", key: group }] };
  const isRefused = bans.some((each) => each.group === group);
  const why = `group ${group} ${isRefused ? "could not launch into a chosen zone" : "did not get all its new nodes"}`;
  return { why, blame: [{ of: "launch", key: group, wait: "none" }] };
}

function faultOf(
  step: Step,
  move: Move,
  group: string,
  { instance, node, status }: InstanceWithNode,
): Failure | undefined {
  const blame = [{ of: "launch", key: group }] as const;
  if (status === "longUnregistered") return { why: `new instance ${instance.id} did not join the cluster`, blame };
  if (node === undefined) return undefined;
  if (isInterrupted(node)) return { why: `AWS is taking new node ${node.name} away`, blame };
  if (status !== "ready" && status !== "notStarted") return { why: `new node ${node.name} is not Ready`, blame };
  const described = step.groups.get(group)?.group;
  const reason = described && retirementOf(step, described, node, instance)?.reason;
  // Replacing one such node by another would never end. A warm pool gives back nodes with their old age.
  const isDue = reason === "outdated" || (reason === "age" && node.createdAt < move.openedAt - clockSkewMs);
  return isDue ? { why: `new node ${node.name} is due for retirement already`, blame } : undefined;
}

function follow(step: Step, move: Move, own: MoveLaunch, arrivals: Arrivals): void {
  const { group, zone, nodes, needed } = own;
  const readiness = step.groups.get(group);
  const launch = step.tracked.record.launches.find(({ id }) => id === own.id);
  const all = readiness?.members.filter(
    ({ instance }) => isActive(instance) && launch?.instances.includes(instance.id),
  );
  const inZone = all?.filter(({ instance }) => instance.zone === zone).slice(0, needed);
  const members = (needed === undefined ? all : inZone) ?? [];
  const units = members.reduce((sum, { instance }) => sum + instance.weight, 0);
  const isComplete = needed === undefined ? units >= own.units : members.length >= needed;
  arrivals.members.push(...members);
  arrivals.spares.push(...(all ?? []).filter((each) => !members.includes(each)));
  if (!isComplete && (launch === undefined || launch.stage === "filled"))
    arrivals.failure ??= shortfall(step, move, own);
  for (const member of members) arrivals.failure ??= faultOf(step, move, group, member);

  const ready = members.filter(({ status }) => status === "ready").length;
  const missing = (isComplete ? members.length : Math.max(needed ?? nodes, ready + 1)) - ready;
  if (missing > 0 || launch?.stage !== "filled") arrivals.awaits = "its replacement is not Ready yet";
  const templates = step.up.templates.get(group) ?? [];
  const template = templates.find((each) => each.zone === zone) ?? templates[0];
  if (template) arrivals.incoming.push(...Array<Template>(missing).fill(template));
}

/** The target group in which an old node is healthy, and the new one is not yet. */
function awaitedTargetGroup(
  { down, targets }: Step,
  old: readonly GroupNode[],
  node: Node,
  id: string,
): string | undefined {
  const route = down.routes?.ofNodes.find((each) => {
    const reading = targets.get(each.binding.spec.targetGroupARN ?? "");
    if (each.kind !== "instance" || !admits(each, node) || reading?.state !== "read") return false;
    const stateOf = (target: string): string | undefined => reading.targets.find((one) => one.id === target)?.state;
    // A target in a zone that the load balancer lacks is unused, and stays so.
    const isSettled = stateOf(id) === "healthy" || stateOf(id) === "unused";
    return !isSettled && old.some(({ member }) => stateOf(member.instanceId) === "healthy");
  });
  return route && describeGroup(route.binding);
}

export const isEmpty = ({ down }: Step, node: Node): boolean =>
  !down.state.nodes.get(node.name)?.pods.some((pod) => needsEviction(pod, down.now));

/** @param old the move's old nodes */
export function arrivalsOf(step: Step, move: Move, old: readonly GroupNode[]): Arrivals {
  const arrivals: Arrivals = { members: [], spares: [], incoming: [] };
  for (const launch of move.launches) follow(step, move, launch, arrivals);
  if (arrivals.awaits !== undefined) return arrivals;
  for (const { node, instance } of arrivals.members) {
    const targetGroup = node && awaitedTargetGroup(step, old, node, instance.id);
    if (node === undefined || targetGroup === undefined) continue;
    arrivals.awaits = `its replacement is not yet a healthy target of ${targetGroup}`;
    if (step.down.now - node.readyChangedAt < targetPatienceMs) continue;
    const blame = move.launches.map(({ group }): Blame => ({ of: "launch", key: group }));
    arrivals.failure ??= { why: `new node ${node.name} did not become a healthy target of ${targetGroup}`, blame };
  }
  // Evicted pods would spread over them, and keep them.
  if (arrivals.spares.some(({ node }) => node === undefined || isEmpty(step, node))) {
    arrivals.awaits ??= "the nodes that were launched in other zones must be removed first";
  }
  return arrivals;
}
