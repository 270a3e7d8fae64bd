import type { Sliced } from "../../../common/slices.ts";
import { Timers } from "../../../common/timers.ts";
import type { MovingNode, ScaleDownInput } from "../../down/decide/input.ts";
import { optionsOfGroup } from "../../down/decide/options.ts";
import { planScaleDown, type ScaleDownPlan } from "../../down/decide/plan.ts";
import { groupNodesOf } from "../../down/decide/sizes.ts";
import type { UnremovableReason } from "../../down/decide/unremovable-reason.ts";
import { disruptionsOf } from "../../drain/decide/workloads.ts";
import { nodeNamed, type Template } from "../../groups/decide/group.ts";
import { isForMove } from "../../launches/decide/record.ts";
import type { ScaleUpRequest } from "../../up/decide/requests.ts";
import { abandon, advance, type Judge, noteDrains, objectionIn, oldNodesOf } from "./advance.ts";
import { arrivalsOf } from "./arrivals.ts";
import { NewMoves } from "./begin.ts";
import { dueForRetirement, type Retirement } from "./due.ts";
import { backedOffNodes, consolidates, historyOf, trackedForMoves, updateHistory } from "./history.ts";
import type { MoveEvent, MoveProblem, MovesInput, MovesMemory, Step } from "./input.ts";
import { type MoveContext, noMemory, type ProposedMove, type Verdict } from "./move.ts";
import { checkOutcome, stoppedProblem } from "./outcome.ts";
import { proposeMoves } from "./propose.ts";
import { isUnderWay, type Move, type MoveRecord } from "./record.ts";
import { replaceNodes } from "./replace.ts";
import { retire } from "./retire.ts";

/** Its `record` and `memory` are for the caller to keep, or to drop if the plan was only a what-if. */
export interface MovesPlan {
  /** To be stored before any of the launches or removals. */
  readonly record: MoveRecord;
  readonly memory: MovesMemory;
  /** The moves that begin now, and their launches. */
  readonly begun: readonly ProposedMove[];
  readonly requests: readonly ScaleUpRequest[];
  /** With the old nodes of moves among its candidates, and the verdicts as the reasons of the nodes that are kept. */
  readonly scaleDown: ScaleDownPlan;
  /** By node name: why it is not replaced. */
  readonly verdicts: ReadonlyMap<string, Verdict>;
  /** By node name, oldest first. */
  readonly retiring: ReadonlyMap<string, Retirement>;
  readonly events: readonly MoveEvent[];
  readonly problems: readonly MoveProblem[];
}

/** The planner has judged a move this young already. */
const freshMs = 30_000;

function stepOf(input: MovesInput, stored: MoveRecord): Step {
  const { down, tracked, memory } = input;
  const groups = tracked.readiness.groups;
  return {
    ...input,
    draft: structuredClone(stored),
    events: [],
    timers: new Timers(memory?.timers ?? {}, down.now),
    groupNodes: groupNodesOf(down.managed, down.state.realNodes),
    groups: new Map(groups.map((each) => [each.group.name, each])),
    options: new Map(groups.map(({ group }) => [group.name, optionsOfGroup(group, down.policy.groupDefaults)])),
  };
}

/** The nodes that moves have launched: reserved while their move needs them, and surplus when none does. */
function launchedNodes(step: Step, spares: ReadonlySet<string>): Record<"reserved" | "surplus", Map<string, string>> {
  const { draft, down } = step;
  const [reserved, surplus] = [new Map(down.managed.reserved), new Map<string, string>()];
  const owners = new Map(draft.moves.flatMap((move) => move.launches.map(({ id }) => [id, move] as const)));
  for (const { members } of step.groups.values()) {
    for (const { node, instance, launch } of members) {
      if (!node || !launch || !isForMove(launch) || draft.completed.includes(launch.id)) continue;
      const owner = owners.get(launch.id);
      if (owner === undefined) surplus.set(node.name, `node ${node.name} was launched for a move that was given up`);
      else if (spares.has(instance.id))
        surplus.set(node.name, `node ${node.name} was launched only to reach another zone`);
      else if (isUnderWay(owner)) reserved.set(node.name, `it was launched because ${owner.cause}`);
    }
  }
  return { reserved, surplus };
}

/** What scale-down decides from, with all that the moves under way hand over to it or keep from it. */
function withMoves(step: Step, moves: readonly Move[]): ScaleDownInput {
  const moving = new Map<string, MovingNode>();
  const spares = new Set<string>();
  const templates: Template[] = [];
  for (const move of moves) {
    const { reason: removalReason, cause, openedAt: since, drainingSince } = move;
    const old = oldNodesOf(step, move);
    const arrivals = move.stage === "launching" ? arrivalsOf(step, move, old) : undefined;
    const awaits = arrivals && (arrivals.awaits ?? "its move has yet to be confirmed");
    const closes = drainingSince !== undefined;
    const isCommitted = closes && move.removed > 0;
    for (const { node } of old) moving.set(node.name, { removalReason, cause, since, awaits, closes, isCommitted });
    for (const { instance } of arrivals?.spares ?? []) spares.add(instance.id);
    templates.push(...(arrivals?.incoming ?? []));
  }
  const incoming = templates.map((each, index) => ({
    node: nodeNamed(each, `incoming:${index}`),
    daemons: each.daemons,
  }));
  const { reserved, surplus } = launchedNodes(step, spares);
  return { ...step.down, managed: { ...step.down.managed, reserved }, moving, incoming, surplus };
}

/** What further moves are planned from. The removals that are about to start count as under way. */
function contextOf(step: Step, due: ScaleDownPlan["due"]): MoveContext {
  const underWay = step.draft.moves.filter(isUnderWay);
  const down = withMoves(step, underWay);
  const removing = new Map(down.removing);
  for (const { node, evictable } of due) {
    removing.set(node.name, { drains: evictable.length > 0, disruptions: disruptionsOf(evictable, down.workloads) });
  }
  return {
    up: step.up,
    tracked: trackedForMoves(step),
    down: { ...down, removing, backedOff: backedOffNodes(step) },
    underWay: underWay.map((move) => ({
      reason: move.reason,
      nodes: oldNodesOf(step, move).map(({ node }) => node.name),
    })),
    history: historyOf(step),
  };
}

/** Scale-down's own simulation is all that a retirement needs, and a move that has launched nothing was just judged. */
function judgeIn(step: Step): Judge {
  return function* ({ reason, nodes, launches, openedAt }, launched) {
    if (reason !== "cheaper" || (launches.length === 0 && step.down.now - openedAt < freshMs)) return undefined;
    const context = contextOf(step, []);
    const result = yield* replaceNodes(context, { reason, launched, nodes: nodes.map(({ name }) => name) });
    return "code" in result ? result : undefined;
  };
}

function* advanceAll(step: Step, retiring: MovesPlan["retiring"]): Sliced<void> {
  const { draft, down, paused } = step;
  if (paused || !down.policy.enabled) {
    const why = paused ? "Ballast runs with --paused" : "--scale-down-enabled is false";
    for (const move of draft.moves.filter(isUnderWay)) abandon(step, move, { why });
  }
  if (down.managed.hold !== undefined) return;
  updateHistory(step);
  for (const move of draft.moves.filter(isUnderWay)) yield* advance(step, move, retiring, judgeIn(step));
  for (const move of draft.moves.filter((each) => !isUnderWay(each))) checkOutcome(step, move);
}

/** Plans scale-down, and again without each move that cannot go on, so that none removes only some of its nodes. */
function* handOver(step: Step): Sliced<ScaleDownPlan> {
  for (;;) {
    const underWay = step.draft.moves.filter(isUnderWay);
    const plan = yield* planScaleDown(withMoves(step, underWay));
    const isHeld = step.down.managed.hold !== undefined;
    const failures = underWay.flatMap((move) => {
      const failure = isHeld ? undefined : objectionIn(step, move, plan);
      return failure ? [{ move, failure }] : [];
    });
    for (const { move, failure } of failures) abandon(step, move, failure);
    if (failures.length > 0) continue;
    for (const move of underWay) noteDrains(step, move, plan);
    return plan;
  }
}

type Beginnings = Pick<MovesPlan, "begun" | "requests" | "verdicts" | "problems"> & Pick<MovesMemory, "planner">;

const afterRetirement: UnremovableReason = { code: "WaitingForOtherRemovals", text: "a retirement launches first" };

/** Retirements come before savings. */
function* beginMoves(step: Step, plan: ScaleDownPlan, retiring: MovesPlan["retiring"]): Sliced<Beginnings> {
  const context = contextOf(step, plan.due);
  const newMoves = new NewMoves(step, context.down);
  const unneeded = new Set(plan.waiting.map(({ node }) => node.name));
  const { verdicts, problems } = yield* retire({ step, context, newMoves, unneeded }, retiring.values());
  // A retirement's launch is not yet among the upcoming nodes, which quotas and the cluster's limits count.
  const isLaunching = newMoves.requests.length > 0;
  const savings = yield* proposeMoves({
    ...(newMoves.begun.length > 0 ? contextOf(step, plan.due) : context),
    memory: step.memory?.planner,
    objection: (move) => (isLaunching && move.requests.length > 0 ? afterRetirement : newMoves.begin(move)),
  });
  const { begun, requests } = newMoves;
  return { begun, requests, problems, planner: savings.memory, verdicts: new Map([...savings.verdicts, ...verdicts]) };
}

/** Scale-down acts on these codes, so they stay. */
const actedOn: readonly UnremovableReason["code"][] = ["NoPlaceToMovePods", "ZoneBalance", "RecentlyUnremovable"];

/** The plan as nodes are to show it, after the moves have been decided. */
function annotated(step: Step, plan: ScaleDownPlan, verdicts: MovesPlan["verdicts"]): ScaleDownPlan {
  const draining = step.draft.moves.filter((move) => isUnderWay(move) && move.drainingSince !== undefined);
  const closing = draining.length > 0 ? withMoves(step, draining).moving : undefined;
  const waiting = plan.waiting.map((each) => ({ ...each, move: closing?.get(each.node.name) ?? each.move }));
  // A drain uses up PodDisruptionBudgets, which keeps the move's next nodes just while its pods look for room.
  const evicting = draining.filter(
    ({ nodes, removed }) => removed > 0 || nodes.some(({ name }) => step.down.removing.has(name)),
  );
  const next = new Set(evicting.flatMap(({ nodes }) => nodes.map(({ name }) => name)));
  const kept = plan.kept.map((each) => {
    const { node, reason } = each;
    const verdict = verdicts.get(node.name);
    const { code } = reason;
    const move = next.has(node.name) && code !== "ScaleDownDisabledAnnotation" ? closing?.get(node.name) : undefined;
    const shown = verdict && { ...verdict, code: actedOn.includes(code) ? code : verdict.code };
    return { ...each, move, reason: shown ?? reason };
  });
  return { ...plan, waiting, kept };
}

/**
 * Decides all that follows scale-up in an iteration: advances the stored moves, plans scale-down with their nodes,
 * and begins new moves. It needs an open, empty fork, and changes nothing else.
 */
export function* stepMoves(input: MovesInput, stored: MoveRecord): Sliced<MovesPlan> {
  const step = stepOf(input, stored);
  const { down, draft, events } = step;
  const retiring = dueForRetirement(step);
  yield* advanceAll(step, retiring);
  const plan = yield* handOver(step);

  const mayBegin = down.policy.enabled && (input.hold ?? down.managed.hold) === undefined;
  const isWanted = retiring.size > 0 || consolidates(step);
  const idle = {
    begun: [],
    requests: [],
    verdicts: new Map(),
    problems: [],
    planner: input.memory?.planner ?? noMemory,
  };
  const { planner, problems, ...begun } = mayBegin && isWanted ? yield* beginMoves(step, plan, retiring) : idle;
  return {
    ...{ ...begun, record: draft, retiring, events },
    memory: { planner, timers: step.timers.toKeep(mayBegin) },
    problems: [...problems, ...draft.moves.flatMap((move) => stoppedProblem(step, move) ?? [])],
    scaleDown: annotated(step, plan, begun.verdicts),
  };
}
