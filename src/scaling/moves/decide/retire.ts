// Begins the retirements that are due, and says what holds the others back.

import type { Remedy } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { joinTexts } from "../../../common/command.ts";
import type { Sliced } from "../../../common/slices.ts";
import type { GroupNode } from "../../down/decide/sizes.ts";
import {
  type Candidate,
  destinationsAmong,
  isLeaving,
  placePendingPods,
  screen,
} from "../../down/decide/unneeded-nodes.ts";
import type { UnremovableReason } from "../../down/decide/unremovable-reason.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import { addUpcomingNodes } from "../../up/decide/available-nodes.ts";
import { GroupCandidate } from "../../up/decide/group-candidate.ts";
import { PlannedCapacity } from "../../up/decide/planned-capacity.ts";
import type { NewMoves, Proposal } from "./begin.ts";
import type { Retirement } from "./due.ts";
import { isProven } from "./history.ts";
import type { MoveProblem, Step } from "./input.ts";
import { likeForLike, type MoveRequest, type Obstacle } from "./like-for-like.ts";
import type { MoveContext, Verdict } from "./move.ts";
import { isUnderWay } from "./record.ts";
import { replaceNodes } from "./replace.ts";

/** A node is blocked for this long before it is a problem, since a rollout blocks one for a moment. */
const blockedMs = 60_000;

const remedies: Partial<Record<UnremovableReason["code"], Remedy>> = {
  BlockedByPod: "Ballast never forces a pod off a node. Allow its eviction, or move it yourself.",
  ScaleDownDisabledAnnotation: "Remove that annotation from the node.",
  DisruptionRateTooLow: "Raise that rate.",
  LastHealthyTarget: "Run another of its pods on another node.",
  RecentlyUnremovable: "Fix that cause. It is tried again after a back-off.",
};

interface Hindrance extends Obstacle {
  readonly code: UnremovableReason["code"];
}

function hindranceOf({ code, text }: UnremovableReason): Hindrance {
  const remedy = remedies[code];
  return { code, why: text, remedies: remedy === undefined ? [] : [remedy] };
}

export interface Retirements {
  /** By node name, for the nodes that are due and in no move. */
  readonly verdicts: Map<string, Verdict>;
  readonly problems: MoveProblem[];
}

/** Why the group's next retirement must wait for an earlier one. */
function awaitedRetirement(step: Step, { group }: GroupNode): UnremovableReason | undefined {
  const earlier = step.draft.moves.filter(
    ({ reason, nodes }) => reason !== "cheaper" && nodes[0]?.group === group.name,
  );
  if (earlier.some(({ stage }) => stage === "stopped")) {
    return { code: "Held", text: `retirement in group ${group.name} has stopped, as a new node does not work` };
  }
  // The zone of the next new node depends on where the last one has landed, and on which node has gone.
  const mustWait = isProven(step, group.name) ? group.rebalances && earlier.some(isUnderWay) : earlier.length > 0;
  const text = `another node of group ${group.name} is being replaced first`;
  return mustWait ? { code: "WaitingForOtherRemovals", text } : undefined;
}

/** It needs an open, empty fork, and leaves it empty. */
function* replacementOf(
  step: Step,
  context: MoveContext,
  old: Candidate,
  cause: string,
): Sliced<MoveRequest | Obstacle> {
  const { up, down, tracked } = context;
  const { state } = down;
  const readiness = step.groups.get(old.group.name);
  if (readiness === undefined) return { why: "its group is unknown", remedies: [] };
  const destinations = destinationsAmong(step.groupNodes, [], down);
  const leaving = [...state.nodes.values()].filter(
    ({ name }) => down.moving?.has(name) || isLeaving(name, step.groupNodes.get(name), down),
  );
  const available = yield* addUpcomingNodes(up, tracked.readiness, []);
  yield* placePendingPods(leaving, destinations, down);
  const room = {
    up,
    workloads: down.workloads,
    destinations,
    capacityPlan: new PlannedCapacity(available.totals, up.policy),
  };
  const result = yield* likeForLike(room, new GroupCandidate(up, tracked.record, readiness, available), old, cause);
  yield* state.unwind();
  return result;
}

export interface RetirementInput {
  readonly step: Step;
  readonly context: MoveContext;
  readonly newMoves: NewMoves;
  /** The nodes that scale-down could remove as they are, and that only wait. */
  readonly unneeded: ReadonlySet<string>;
}

/** @param ofGroup what has held back an older node of its group */
function* proposalFor(
  { step, context, unneeded }: RetirementInput,
  old: Candidate,
  { node: name, reason, cause }: Retirement,
  ofGroup: Hindrance | undefined,
): Sliced<Proposal | Hindrance> {
  const { evictable: evictions } = old;
  const move = {
    reason,
    cause,
    evictions,
    nodes: [name],
    workloads: unique(evictions.map(workloadKey)),
    saving: undefined,
  };
  if (unneeded.has(name)) return { ...move, requests: [] };
  const request = ofGroup ?? (yield* replacementOf(step, context, old, cause));
  if (!("why" in request)) return { ...move, requests: [request] };
  const hindrance = ofGroup ?? { ...request, code: "NoReplacement" };
  // A simulation for each node would be too much for a large group that stays blocked.
  if (request.isFinal || ofGroup) return hindrance;
  const otherwise = yield* replaceNodes(context, move);
  return "code" in otherwise ? hindrance : otherwise;
}

function* attempt(
  input: RetirementInput,
  retirement: Retirement,
  groupNode: GroupNode,
  ofGroup: Hindrance | undefined,
): Sliced<Hindrance | undefined> {
  const { step, context, newMoves } = input;
  const { node: name, reason } = retirement;
  const { down } = context;
  const [info, options] = [down.state.nodes.get(name), step.options.get(groupNode.group.name)];
  if (info === undefined || options === undefined) return undefined;
  const old = screen(groupNode, info, options, down, reason);
  if ("code" in old) return hindranceOf(old);
  const wait = awaitedRetirement(step, old) ?? newMoves.objectionTo([old]);
  if (wait) return hindranceOf(wait);
  if (newMoves.begun.length > 0 || down.isOverdue()) {
    return hindranceOf({ code: "WaitingForOtherRemovals", text: "an older node is being replaced first" });
  }
  const proposal = yield* proposalFor(input, old, retirement, ofGroup);
  if ("why" in proposal) return proposal;
  const refusal = newMoves.begin(proposal);
  return refusal && hindranceOf(refusal);
}

function problemOf({ node, group }: GroupNode, { cause }: Retirement, hindrance: Hindrance): MoveProblem {
  const { why, isGroups } = hindrance;
  const problem = {
    code: "RetirementBlocked",
    about: { nodeGroups: [group.name] },
    remedy: joinTexts(hindrance.remedies, " Or: "),
  } as const;
  return isGroups
    ? { ...problem, evidence: `Nodes that are due for retirement stay, as ${why}.` }
    : { ...problem, node, evidence: `It is due for retirement, because ${cause}. It stays, as ${why}.` };
}

/** Begins one retirement at most, since each changes what the next may count on. It needs an open, empty fork. */
export function* retire(input: RetirementInput, due: Iterable<Retirement>): Sliced<Retirements> {
  const { step, context } = input;
  const retirements: Retirements = { verdicts: new Map(), problems: [] };
  const byGroup = new Map<string, Hindrance>();
  for (const retirement of due) {
    yield;
    const { node: name } = retirement;
    const groupNode = step.groupNodes.get(name);
    if (!groupNode?.node.ready || context.down.moving?.has(name) || isLeaving(name, groupNode, context.down)) continue;
    const known = byGroup.get(groupNode.group.name);
    const hindrance = yield* attempt(input, retirement, groupNode, known);
    if (hindrance === undefined) continue;
    if (hindrance.isGroups) byGroup.set(groupNode.group.name, hindrance);
    retirements.verdicts.set(name, { code: hindrance.code, text: `it is due for retirement, but ${hindrance.why}` });
    if (hindrance.remedies.length === 0 || hindrance === known) continue;
    const isLasting = step.memory === undefined || step.timers.elapsedMs(`blocked/${name}`) >= blockedMs;
    if (isLasting) retirements.problems.push(problemOf(groupNode, retirement, hindrance));
  }
  return retirements;
}
