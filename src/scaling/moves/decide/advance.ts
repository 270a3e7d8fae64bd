// Takes a move from its launch to the end of its drains.

import { keyOf } from "../../../api/ref.ts";
import { unique } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import { Load } from "../../down/decide/load.ts";
import type { ScaleDownPlan } from "../../down/decide/plan.ts";
import { removalReasonOf } from "../../down/decide/removal-reason.ts";
import type { Departure, GroupNode } from "../../down/decide/sizes.ts";
import type { UnremovableReason } from "../../down/decide/unremovable-reason.ts";
import { needsEviction } from "../../fit/simulate-drain.ts";
import { isInterrupted } from "../../groups/decide/interruption-notice.ts";
import { provisionMsOf } from "../../launches/decide/input.ts";
import { missingIn } from "../../traffic/decide/served-zones.ts";
import { type Arrivals, arrivalsOf, type Failure } from "./arrivals.ts";
import type { Retirement } from "./due.ts";
import { type Blame, backOff, stamp } from "./history.ts";
import type { Step } from "./input.ts";
import type { Move } from "./record.ts";

const minuteMs = 60_000;
/** How long a move waits for its next drain to be allowed, and how long for its turn among other removals. */
const patienceMs = 15 * minuteMs;
const queueMs = 120 * minuteMs;

/** Those of a move's old nodes that are left. */
export function oldNodesOf({ groupNodes }: Step, { nodes }: Move): GroupNode[] {
  return nodes.flatMap(({ name, instance }) => {
    const found = groupNodes.get(name);
    return found?.member.instanceId === instance && found.member.active ? [found] : [];
  });
}

function departuresOf({ down }: Step, old: readonly GroupNode[], reason: Move["reason"]): Departure[] {
  return old.map((groupNode) => {
    const evictable =
      down.state.nodes.get(groupNode.node.name)?.pods.filter((pod) => needsEviction(pod, down.now)) ?? [];
    return { ...groupNode, evictable, removalReason: removalReasonOf(evictable, reason) };
  });
}

const isRemoving = ({ down }: Step, { nodes }: Move): boolean => nodes.some(({ name }) => down.removing.has(name));

/** Its launches are then in no move, which makes their empty nodes surplus. */
export function abandon(step: Step, move: Move, { why, blame = [] }: Failure): void {
  step.draft.moves = step.draft.moves.filter((each) => each !== move);
  for (const each of blame) backOff(step, each, why);
  step.events.push({ move, result: "abandoned", why });
}

const blameNodes = (old: readonly GroupNode[]): Blame[] => old.map(({ node }) => ({ of: "node", key: node.name }));

/** Why the move is no longer wanted, as a clause. */
function overtaken(
  step: Step,
  move: Move,
  old: readonly GroupNode[],
  due: ReadonlyMap<string, Retirement>,
): string | undefined {
  for (const { node, group } of old) {
    if (isInterrupted(node) && move.stage === "launching") return `AWS is taking node ${node.name} away`;
    if (move.reason !== "cheaper" && !due.has(node.name)) return `node ${node.name} is no longer due for retirement`;
    const level = step.options.get(group.name)?.consolidate;
    if (move.reason === "cheaper" && level === "off") return `consolidation is off in group ${group.name}`;
  }
  for (const name of unique([...move.nodes, ...move.launches].map(({ group }) => group))) {
    const rolling = step.groups.get(name)?.group.rolling;
    if (rolling !== undefined) return `in group ${name}, ${rolling}`;
  }
  if (move.stage === "launching" && old.length < move.nodes.length) return "one of its nodes has gone by other means";
  if (move.drainingSince !== undefined) return undefined;
  return new Load(step.down).closedTo(departuresOf(step, old, move.reason))?.text;
}

function isLate({ groups, up }: Step, { launches, openedAt }: Move): boolean {
  const allowedMs = launches.flatMap(({ group: name }) => {
    const group = groups.get(name)?.group;
    return group ? provisionMsOf(group, up.policy) + (group.options.maxStartupMs ?? up.policy.startupMs) : [];
  });
  return up.now - openedAt > Math.max(0, ...allowedMs) + patienceMs;
}

/** AWS chooses the zone of most launches, and a pod gets no requests in one that its load balancer lacks. */
function unreached(step: Step, move: Move, old: readonly GroupNode[], { members }: Arrivals): string | undefined {
  for (const { member, evictable } of departuresOf(step, old, move.reason)) {
    for (const pod of evictable) {
      const served = step.up.servedZones(pod);
      const [missing] = members.flatMap(({ instance }) => missingIn(served, instance.zone) ?? []);
      if (missing && !missingIn(served, member.zone)) {
        return `the load balancer of ${missing.targetGroup} would not reach pod ${keyOf(pod)} in a new node's zone`;
      }
    }
  }
  return undefined;
}

/** Why the move no longer fits or pays, on the nodes that came. */
export type Judge = (move: Move, launched: readonly string[]) => Sliced<UnremovableReason | undefined>;

function* awaitNodes(step: Step, move: Move, old: readonly GroupNode[], judge: Judge): Sliced<Failure | undefined> {
  const arrivals = arrivalsOf(step, move, old);
  if (arrivals.failure) return arrivals.failure;
  const blame = blameNodes(old);
  const wait = (text: string): Failure | undefined =>
    isLate(step, move) ? { why: `it took too long: ${text}`, blame } : undefined;
  if (arrivals.awaits !== undefined) return wait(arrivals.awaits);
  const launched = arrivals.members.flatMap(({ node }) => node?.name ?? []);
  const why = unreached(step, move, old, arrivals);
  if (why !== undefined) return { why, blame };
  const verdict = yield* judge(move, launched);
  if (verdict)
    return mayPass(step, verdict, true)
      ? wait(verdict.text)
      : { why: `a second look showed that ${verdict.text}`, blame };
  const instances = arrivals.members.map(({ instance }) => instance.id);
  Object.assign(move, { stage: "draining", steppedAt: step.down.now, instances } satisfies Partial<Move>);
  return undefined;
}

/** Before scale-down is planned: gives the move up, or takes it to its next stage. */
export function* advance(step: Step, move: Move, due: ReadonlyMap<string, Retirement>, judge: Judge): Sliced<void> {
  const old = oldNodesOf(step, move);
  const removed = move.nodes.length - old.length;
  if (move.stage === "draining" && removed > move.removed) {
    Object.assign(move, { removed, steppedAt: step.down.now, stage: old.length > 0 ? "draining" : "checking" });
  }
  // A removal makes its own checks, and its new node must not be taken back under it.
  if (move.stage === "checking" || isRemoving(step, move)) return;
  const why = overtaken(step, move, old, due);
  const waited =
    why === undefined && move.stage === "launching" ? yield* awaitNodes(step, move, old, judge) : undefined;
  const failure = why === undefined ? waited : { why };
  if (failure) abandon(step, move, failure);
}

/** These pass by themselves, or once the new nodes are there. */
const passing: readonly UnremovableReason["code"][] = ["Held", "NotJudged", "LastHealthyTarget", "Reserved"];

function blameFor({ down }: Step, move: Move, kept: GroupNode): Blame[] {
  const failedAt = down.history.get(kept.group.name)?.terminationFailedAt;
  // The next node's termination would fail too, after another launch and more evictions.
  const isGroups = failedAt !== undefined && failedAt >= move.openedAt;
  return isGroups ? [{ of: "removal", key: kept.group.name }] : blameNodes([kept]);
}

function mayPass({ down, draft }: Step, { code }: UnremovableReason, hasTurn: boolean): boolean {
  // The scheduler places the pods of the earlier nodes in its own way, so a later node is judged in its turn.
  if (code === "NoPlaceToMovePods" || code === "ZoneBalance") return !hasTurn;
  // A PodDisruptionBudget allows nothing while the pods of the last drain are starting.
  const isUnsettled =
    down.removing.size > 0 || draft.moves.some(({ stage, removed }) => removed > 0 && stage !== "stopped");
  return passing.includes(code) || (code === "BlockedByPod" && isUnsettled);
}

/** After scale-down is planned: why the move cannot go on, by what became of its nodes there. */
export function objectionIn(step: Step, move: Move, plan: ScaleDownPlan): Failure | undefined {
  const old = oldNodesOf(step, move);
  const isOwn = ({ node }: GroupNode): boolean => old.some((each) => each.node === node);
  if (isRemoving(step, move)) return undefined;
  const isDue = plan.due.some(isOwn);
  const held = [...plan.kept, ...plan.waiting].filter(isOwn);
  const hasTurn = !isDue && !plan.waiting.some(isOwn);
  const kept = plan.kept.find((each) => isOwn(each) && !mayPass(step, each.reason, hasTurn));
  if (kept) return { why: `node ${kept.node.name} must stay: ${kept.reason.text}`, blame: blameFor(step, move, kept) };
  if (move.stage !== "draining" || isDue) return undefined;
  const isQueued = held.some(({ reason }) => reason.code === "WaitingForOtherRemovals");
  if (step.down.now - move.steppedAt < (isQueued ? queueMs : patienceMs)) return undefined;
  return { why: `it waited too long: ${held[0]?.reason.text ?? "no drain began"}`, blame: blameNodes(old) };
}

/** Notes that scale-down begins to remove one of the move's nodes. */
export function noteDrains({ draft, down }: Step, move: Move, { due }: ScaleDownPlan): void {
  if (!due.some(({ node }) => move.nodes.some(({ name }) => name === node.name))) return;
  // A removal that is refused falls due again and again, which is no progress.
  if (move.drainingSince !== undefined) return;
  move.steppedAt = down.now;
  move.drainingSince = down.now;
  draft.moved = stamp(draft.moved, move.workloads, down.now);
}
