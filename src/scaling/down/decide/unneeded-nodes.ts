import { keyOf } from "../../../api/ref.ts";
import { compareText } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import { describeExclusion, loneReplicaOf } from "../../drain/decide/surge.ts";
import { KeptRoom } from "../../fit/imaginary.ts";
import { FirstFit, type NodeInfo, type Pod } from "../../fit/index.ts";
import { largestFirst, needsEviction, simulateDrain } from "../../fit/simulate-drain.ts";
import { deletionTaint, hasTaint } from "../../fit/taints.ts";
import { isInterrupted } from "../../groups/decide/interruption-notice.ts";
import { lastPodBlocker, lastTargetBlocker } from "../../traffic/decide/drain-blockers.ts";
import { findBlocker } from "./blockers.ts";
import { exemptionOf, protectionOf } from "./exemptions.ts";
import type { MovingNode, ScaleDownInput } from "./input.ts";
import { type GroupScaleDownOptions, optionsOfGroup } from "./options.ts";
import { type MoveReason, removalReasonOf } from "./removal-reason.ts";
import { simulateRemoval } from "./simulate-removal.ts";
import { type Departure, type GroupNode, groupNodesOf, Sizes } from "./sizes.ts";
import type { UnremovableReason } from "./unremovable-reason.ts";
import { usageOf } from "./utilisation.ts";

export interface Candidate extends Departure {
  readonly options: GroupScaleDownOptions;
  readonly since: number;
  readonly share: number;
  /** Completes "because ...", where its utilisation is not the cause. */
  readonly cause?: string;
}

export interface UnneededNodes {
  /** Nodes that could all go, in the order in which they should. */
  readonly unneeded: Candidate[];
  readonly kept: (GroupNode & { readonly reason: UnremovableReason; readonly move?: MovingNode })[];
  /** The nodes being removed whose pods no longer fit elsewhere, each with a clause. */
  readonly withoutRoom: ReadonlyMap<string, string>;
}

const oldestFirst = (a: Pod, b: Pod): number => a.createdAt - b.createdAt || compareText(a.name, b.name);

/** Unfinished removals, moves, then empty nodes. Then seniority, so that timers are not reset by a change of mind. */
function inRemovalOrder(candidates: Candidate[], { moving }: ScaleDownInput): Candidate[] {
  const moved = [...(moving?.keys() ?? [])];
  const rank = ({ node, move, evictable }: Candidate): number => {
    if (hasTaint(node, deletionTaint)) return -1;
    return move ? moved.indexOf(node.name) : moved.length + Math.min(evictable.length, 1);
  };
  return candidates.sort(
    (a, b) => rank(a) - rank(b) || a.since - b.since || a.share - b.share || compareText(a.node.name, b.node.name),
  );
}

function reasonToKeep(
  { node, group }: GroupNode,
  { managed, policy, backedOff, now }: ScaleDownInput,
  isMoved: boolean,
): UnremovableReason | undefined {
  const exemption = exemptionOf(node, now);
  if (exemption) return exemption;
  if (group.hold !== undefined) return { code: "Held", text: `in group ${group.name}, ${group.hold}` };
  const reservation = managed.reserved.get(node.name);
  if (reservation !== undefined) return { code: "Reserved", text: reservation };
  if (!node.ready && !policy.removesUnready) {
    return { code: "ScaleDownUnreadyDisabled", text: "it is unready, and --scale-down-unready-enabled is false" };
  }
  const reason = backedOff.get(node.name)?.reason;
  // A move brings room of its own.
  return isMoved && reason?.code === "NoPlaceToMovePods" ? undefined : reason;
}

/** A drain that is under way may well be waiting for a replacement, and checks this for itself. */
function lastTarget(
  { node }: GroupNode,
  { pods }: NodeInfo,
  { surges, isMoved }: GroupScaleDownOptions & { isMoved: boolean },
  { routes, policy, workloads }: ScaleDownInput,
): UnremovableReason | undefined {
  if (!routes || policy.replacementMs === 0 || policy.targetDrainMs === 0 || hasTaint(node, deletionTaint))
    return undefined;
  const text = (isMoved ? lastPodBlocker : lastTargetBlocker)(routes, node, pods, (pod, { kind }) => {
    const lone = loneReplicaOf(pod, workloads, surges);
    if (!lone?.surges) return lone && describeExclusion(lone.why);
    // Without a cordon the taint comes first, and that deregisters the node.
    return kind !== "local" || policy.cordons || describeExclusion("--cordon-node-before-terminating is false");
  });
  return text === undefined ? undefined : { code: "LastHealthyTarget", text };
}

/**
 * Evaluates a node on its own, leaving aside where its pods would go.
 * @param moveReason evaluate it for a move, which a busy node may be part of
 */
export function screen(
  groupNode: GroupNode,
  info: NodeInfo,
  options: GroupScaleDownOptions,
  input: ScaleDownInput,
  moveReason?: MoveReason,
): Candidate | UnremovableReason {
  const { now, policy, unneededSince } = input;
  const reason = reasonToKeep(groupNode, input, moveReason !== undefined);
  if (reason) return reason;

  const { share, busy } = usageOf(
    info,
    { ...options, ignoresMirrorPods: policy.ignoresMirrorPods },
    now,
    input.state.devices,
  );
  if (busy && !moveReason && info.pods.some((pod) => needsEviction(pod, now))) return busy;
  const evictable = info.pods.filter((pod) => needsEviction(pod, now));
  const since = unneededSince.get(info.name) ?? now;
  const removalReason = removalReasonOf(evictable, moveReason);
  const blocker =
    protectionOf(input.workloads.protectedOn?.(info.name) ?? info.pods, now) ??
    findBlocker(evictable.sort(oldestFirst), input, { removalReason, options }) ??
    lastTarget(groupNode, info, { ...options, isMoved: moveReason !== undefined }, input);
  // A move leaves little room to spare, which small pods must not take from large ones.
  if (moveReason) evictable.sort(largestFirst);
  return blocker ?? { ...groupNode, evictable, removalReason, options, since, share };
}

function withMove(candidate: Candidate, { moving, surplus, managed }: ScaleDownInput): Candidate {
  const move = moving?.get(candidate.node.name);
  if (move) return { ...candidate, move, cause: move.cause, since: move.since };
  const cause = surplus?.get(candidate.node.name) ?? managed.undone?.get(candidate.node.name);
  return cause === undefined || candidate.evictable.length > 0 ? candidate : { ...candidate, cause, isUndo: true };
}

export function isLeaving(
  name: string,
  groupNode: GroupNode | undefined,
  { state, removing }: ScaleDownInput,
): boolean {
  const node = state.realNodes.get(name);
  if (removing.has(name) || node?.deletedAt !== undefined) return true;
  return groupNode
    ? !groupNode.member.active || isInterrupted(groupNode.node)
    : node !== undefined && hasTaint(node, deletionTaint);
}

/** Gives room to the pods that are pending or about to be, so that it is not counted as free. */
export function* placePendingPods(
  leaving: readonly NodeInfo[],
  destinations: FirstFit,
  { state, now, removing }: ScaleDownInput,
): Sliced<UnneededNodes["withoutRoom"]> {
  const waiting = [...state.pending.values()].filter(
    ({ traits, unschedulable }) =>
      !traits.gated && !traits.daemonSet && (unschedulable || traits.schedulerName === "default-scheduler"),
  );
  for (const info of leaving) {
    yield;
    waiting.push(...simulateDrain(state, info, now));
    state.removeNode(info);
  }
  const withoutRoom = new Map<string, string>();
  for (const pod of waiting) {
    yield;
    const { nodeName = "" } = pod;
    if (!destinations.place(pod) && removing.has(nodeName))
      withoutRoom.set(nodeName, `pod ${keyOf(pod)} no longer has room elsewhere`);
  }
  return withoutRoom;
}

function* screenAll(
  groupNodes: Iterable<GroupNode>,
  input: ScaleDownInput,
): Sliced<{ candidates: Candidate[] } & Pick<UnneededNodes, "kept">> {
  const { state, managed, policy } = input;
  const options = new Map(managed.groups.map((group) => [group, optionsOfGroup(group, policy.groupDefaults)]));
  const candidates: Candidate[] = [];
  const kept: UnneededNodes["kept"] = [];
  for (const groupNode of groupNodes) {
    yield;
    const info = state.nodes.get(groupNode.node.name);
    if (info === undefined || isLeaving(info.name, groupNode, input)) continue;
    const moveReason = input.moving?.get(info.name)?.removalReason;
    const result = screen(groupNode, info, options.get(groupNode.group) ?? policy.groupDefaults, input, moveReason);
    if ("code" in result) kept.push({ ...groupNode, reason: result });
    else candidates.push(withMove(result, input));
  }
  return { candidates: inRemovalOrder(candidates, input), kept };
}

/** Nodes that are sure to stay come first, so that few pods are placed on one whose removal is simulated next. */
export function destinationsAmong(
  groupNodes: ReadonlyMap<string, GroupNode>,
  candidates: readonly Candidate[],
  input: ScaleDownInput,
): FirstFit {
  const { state } = input;
  const doubtful = new Set(candidates.map(({ node }) => node.name).reverse());
  const names = [...[...state.nodes.keys()].filter((name) => !doubtful.has(name)), ...doubtful];
  const usable = names.filter((name) => {
    const groupNode = groupNodes.get(name);
    const stays = !isLeaving(name, groupNode, input) && !input.moving?.has(name);
    return stays && state.realNodes.get(name)?.ready && groupNode?.group.hold === undefined;
  });
  return new FirstFit(
    state,
    usable.flatMap((name) => state.nodes.get(name) ?? []),
  );
}

/** Gives room to the pods of the moves that wait for their new nodes: on those, and then on the nodes that stay. */
function* placeWaitingMoves(
  waiting: readonly Candidate[],
  destinations: FirstFit,
  { state, now, incoming = [] }: ScaleDownInput,
): Sliced<void> {
  const arrivals = incoming.map(({ node, daemons }) => state.addNode(node, daemons));
  const onArrivals = new FirstFit(state, arrivals);
  for (const info of waiting.flatMap(({ node }) => state.nodes.get(node.name) ?? [])) {
    for (const pod of simulateDrain(state, info, now)) {
      yield;
      if (!onArrivals.place(pod)) destinations.place(pod);
    }
    state.removeNode(info);
  }
}

const notEvaluated: UnremovableReason = {
  code: "NotJudged",
  text: "it was not evaluated within --scale-down-simulation-timeout",
};

/** Finds the nodes that the cluster can do without, all together. It must run in a fork, which it leaves altered. */
export function* findUnneededNodes(input: ScaleDownInput): Sliced<UnneededNodes> {
  const { state, managed } = input;
  const groupNodes = groupNodesOf(managed, state.realNodes);
  const { candidates, kept } = yield* screenAll(groupNodes.values(), input);
  const unneeded: Candidate[] = [];
  const isDraining = [...input.removing.values()].some(({ drains }) => drains);
  if (candidates.length === 0 && !isDraining) return { unneeded, kept, withoutRoom: new Map() };

  const destinations = destinationsAmong(groupNodes, candidates, input);
  const leaving = [...state.nodes.values()].filter(({ name }) => isLeaving(name, groupNodes.get(name), input));
  const sizes = new Sizes(managed, state.realNodes, "in turn");
  for (const groupNode of leaving.flatMap(({ name }) => groupNodes.get(name) ?? [])) sizes.take(groupNode);
  const withoutRoom = yield* placePendingPods(leaving, destinations, input);

  const awaitsMove = ({ move }: Candidate): boolean => move?.awaits !== undefined;
  unneeded.push(...candidates.filter(awaitsMove));
  for (const candidate of unneeded) sizes.take(candidate);
  yield* placeWaitingMoves(unneeded, destinations, input);
  let room = yield* KeptRoom.measure(state, managed.imaginary, destinations.nodes);

  function* tryToRemove(candidate: Candidate): Sliced<UnremovableReason | undefined> {
    const info = state.nodes.get(candidate.node.name);
    const objection = sizes.objection(candidate);
    if (objection) return objection;
    if (info === undefined || input.isOverdue()) return notEvaluated;
    // A retired node has been replaced. If its pods scatter into kept room, that is added again, and only once.
    const isRetired = candidate.removalReason === "age" || candidate.removalReason === "outdated";
    const context = { ...input, options: candidate.options };
    const reason = yield* simulateRemoval(state, info, destinations, context, isRetired ? undefined : room);
    if (isRetired) room = yield* KeptRoom.measure(state, managed.imaginary, destinations.nodes);
    return reason;
  }

  // A node that its zone cannot spare may be spared once another zone has given one up.
  for (let queue = candidates.filter((each) => !awaitsMove(each)); queue.length > 0; ) {
    const deferred: (Candidate & { reason: UnremovableReason })[] = [];
    const found = unneeded.length;
    for (const candidate of queue) {
      yield;
      const reason = yield* tryToRemove(candidate);
      if (reason) (reason.code === "ZoneBalance" ? deferred : kept).push({ ...candidate, reason });
      else {
        sizes.take(candidate);
        unneeded.push(candidate);
      }
    }
    if (unneeded.length === found) return { unneeded, withoutRoom, kept: kept.concat(deferred) };
    queue = deferred;
  }
  return { unneeded, kept, withoutRoom };
}
