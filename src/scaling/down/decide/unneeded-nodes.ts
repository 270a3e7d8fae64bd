import { keyOf } from "../../../api/ref.ts";
import { compareText } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import { type ClusterState, FirstFit, type NodeInfo, type Pod } from "../../fit/index.ts";
import { isTenant, vacate } from "../../fit/simulate-drain.ts";
import { deletionTaint, hasTaint } from "../../fit/taints.ts";
import { isInterrupted } from "../../groups/decide/interruption-notice.ts";
import { standingNeed } from "../../traffic/decide/drain-blockers.ts";
import type { Routes } from "../../traffic/decide/target-group-index.ts";
import { findBlocker, type PodContext } from "./blockers.ts";
import { exemptionOf } from "./exemptions.ts";
import type { Turn } from "./input.ts";
import { type GroupPolicy, groupPolicy } from "./options.ts";
import { rehouse } from "./simulate-removal.ts";
import { type Seat, Sizes, seatsOf } from "./sizes.ts";
import type { Reason } from "./unremovable-reason.ts";
import { usageOf } from "./utilisation.ts";

/** All that one pass decides from. Nodes go by name throughout. */
export interface Situation extends PodContext {
  readonly state: ClusterState;
  readonly turn: Turn;
  /** Absent when the cluster has no load balancer. */
  readonly routes?: Routes;
  /** The nodes being removed, each with the disruptions that it draws from budgets when it is a drain. */
  readonly removing: ReadonlyMap<string, { readonly drains: boolean; readonly disruptions: readonly string[] }>;
  readonly unneededSince: ReadonlyMap<string, number>;
  /** Nodes that are not judged again for a while. */
  readonly resting: ReadonlyMap<string, { readonly reason: Reason }>;
  readonly isOverdue: () => boolean;
}

export interface Candidate extends Seat {
  /** The pods that have to leave, oldest first. */
  readonly tenants: readonly Pod[];
  readonly options: GroupPolicy;
  readonly since: number;
  readonly share: number;
}

export interface Survey {
  /** Nodes that could all go, in the order in which they should. */
  readonly unneeded: Candidate[];
  readonly kept: (Seat & { readonly reason: Reason })[];
  /** The nodes being removed whose pods no longer fit elsewhere, each with a clause. */
  readonly cramped: ReadonlyMap<string, string>;
}

const oldestFirst = (a: Pod, b: Pod): number => a.createdAt - b.createdAt || compareText(a.name, b.name);

/** Unfinished removals, then empty nodes. Then seniority, so that timers are not reset by a change of mind. */
function byMerit(a: Candidate, b: Candidate): number {
  const rank = ({ node, tenants }: Candidate): number =>
    hasTaint(node, deletionTaint) ? 0 : 1 + Math.min(tenants.length, 1);
  return rank(a) - rank(b) || a.since - b.since || a.share - b.share || compareText(a.node.name, b.node.name);
}

function standingReason({ node, group }: Seat, { turn, policy, resting }: Situation): Reason | undefined {
  const exemption = exemptionOf(node.annotations);
  if (exemption) return exemption;
  if (group.hold !== undefined) return { code: "Held", text: `in group ${group.name}, ${group.hold}` };
  const reservation = turn.reserved.get(node.name);
  if (reservation !== undefined) return { code: "Reserved", text: reservation };
  if (!node.ready && !policy.removesUnready) {
    return { code: "ScaleDownUnreadyDisabled", text: "it is unready, and --scale-down-unready-enabled is false" };
  }
  return resting.get(node.name)?.reason;
}

/** A drain that is under way may well be waiting for a replacement, and judges this for itself. */
function lastTarget({ node }: Seat, { pods }: NodeInfo, { routes, policy }: Situation): Reason | undefined {
  if (!routes || policy.replacementMs === 0 || policy.targetDrainMs === 0 || hasTaint(node, deletionTaint))
    return undefined;
  const text = standingNeed(routes, node, pods);
  return text === undefined ? undefined : { code: "LastHealthyTarget", text };
}

/** Judges a node on its own, leaving aside where its pods would go. */
function screen(seat: Seat, info: NodeInfo, options: GroupPolicy, situation: Situation): Candidate | Reason {
  const { now, policy, unneededSince } = situation;
  const standing = standingReason(seat, situation);
  if (standing) return standing;

  const { share, busy } = usageOf(info, { ...options, ignoresMirrorPods: policy.ignoresMirrorPods }, now);
  if (busy && info.pods.some((pod) => isTenant(pod, now))) return busy;
  const tenants = info.pods.filter((pod) => isTenant(pod, now));
  const since = unneededSince.get(info.name) ?? now;
  const blocker = findBlocker(tenants.sort(oldestFirst), situation) ?? lastTarget(seat, info, situation);
  return blocker ?? { ...seat, tenants, options, since, share };
}

function isLeaving(name: string, seat: Seat | undefined, { state, removing }: Situation): boolean {
  const node = state.realNodes.get(name);
  if (removing.has(name) || node?.deletedAt !== undefined) return true;
  return seat ? !seat.member.active || isInterrupted(seat.node) : node !== undefined && hasTaint(node, deletionTaint);
}

/** Gives room to the pods that are pending or about to be, so that it is not counted as spare. */
function* houseTheWaiting(
  leaving: readonly NodeInfo[],
  homes: FirstFit,
  { state, now, removing }: Situation,
): Sliced<Survey["cramped"]> {
  const waiting = [...state.pending.values()].filter(
    ({ traits, unschedulable }) =>
      !traits.gated && !traits.daemonSet && (unschedulable || traits.schedulerName === "default-scheduler"),
  );
  for (const info of leaving) {
    yield;
    waiting.push(...vacate(state, info, now));
    state.removeNode(info);
  }
  const cramped = new Map<string, string>();
  for (const pod of waiting) {
    yield;
    const { nodeName = "" } = pod;
    if (!homes.place(pod) && removing.has(nodeName))
      cramped.set(nodeName, `pod ${keyOf(pod)} no longer has room elsewhere`);
  }
  return cramped;
}

function* screenAll(
  seats: Iterable<Seat>,
  situation: Situation,
): Sliced<{ candidates: Candidate[] } & Pick<Survey, "kept">> {
  const { state, turn, policy } = situation;
  const options = new Map(turn.groups.map((group) => [group, groupPolicy(group, policy.groupDefaults)]));
  const candidates: Candidate[] = [];
  const kept: Survey["kept"] = [];
  for (const seat of seats) {
    yield;
    const info = state.nodes.get(seat.node.name);
    if (info === undefined || isLeaving(info.name, seat, situation)) continue;
    const result = screen(seat, info, options.get(seat.group) ?? policy.groupDefaults, situation);
    if ("code" in result) kept.push({ ...seat, reason: result });
    else candidates.push(result);
  }
  return { candidates: candidates.sort(byMerit), kept };
}

/** Nodes that are sure to stay come first, so that few pods are imagined onto one that is then imagined away. */
function homesAmong(
  seats: ReadonlyMap<string, Seat>,
  candidates: readonly Candidate[],
  situation: Situation,
): FirstFit {
  const { state } = situation;
  const doubtful = new Set(candidates.map(({ node }) => node.name).reverse());
  const names = [...[...state.nodes.keys()].filter((name) => !doubtful.has(name)), ...doubtful];
  const usable = names.filter((name) => {
    const seat = seats.get(name);
    return state.realNodes.get(name)?.ready && seat?.group.hold === undefined && !isLeaving(name, seat, situation);
  });
  return new FirstFit(
    state,
    usable.flatMap((name) => state.nodes.get(name) ?? []),
  );
}

const notJudged: Reason = { code: "NotJudged", text: "it was not judged within --scale-down-simulation-timeout" };

/** Finds the nodes that the cluster can do without, all together. It must run in a fork, which it leaves altered. */
export function* survey(situation: Situation): Sliced<Survey> {
  const { state, turn, now } = situation;
  const seats = seatsOf(turn, state.realNodes);
  const { candidates, kept } = yield* screenAll(seats.values(), situation);
  const unneeded: Candidate[] = [];
  const isDraining = [...situation.removing.values()].some(({ drains }) => drains);
  if (candidates.length === 0 && !isDraining) return { unneeded, kept, cramped: new Map() };

  const homes = homesAmong(seats, candidates, situation);
  const leaving = [...state.nodes.values()].filter(({ name }) => isLeaving(name, seats.get(name), situation));
  const sizes = new Sizes(turn, state.realNodes, "in turn");
  for (const seat of leaving.flatMap(({ name }) => seats.get(name) ?? [])) sizes.take(seat);
  const cramped = yield* houseTheWaiting(leaving, homes, situation);

  function* tryToRemove(candidate: Candidate): Sliced<Reason | undefined> {
    const info = state.nodes.get(candidate.node.name);
    const objection = sizes.objection(candidate);
    if (objection) return objection;
    return info === undefined || situation.isOverdue() ? notJudged : yield* rehouse(state, info, homes, now);
  }

  // A node that its zone cannot spare may be spared once another zone has given one up.
  for (let queue = candidates; queue.length > 0; ) {
    const deferred: (Candidate & { reason: Reason })[] = [];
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
    if (unneeded.length === found) return { unneeded, cramped, kept: kept.concat(deferred) };
    queue = deferred;
  }
  return { unneeded, kept, cramped };
}
