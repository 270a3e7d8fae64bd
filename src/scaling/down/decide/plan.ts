import { keyOf } from "../../../api/ref.ts";
import type { Sliced } from "../../../common/slices.ts";
import { recordOf } from "../../drain/decide/annotations.ts";
import { describeDuration } from "../../drain/decide/options.ts";
import { loneReplicaOf } from "../../drain/decide/surge.ts";
import { unreadyPeersOfLast } from "../../drain/decide/workloads.ts";
import { runsToCompletion } from "../../fit/simulate-drain.ts";
import { deletionTaint, hasTaint } from "../../fit/taints.ts";
import type { ScaleDownInput, ShrinkableGroup } from "./input.ts";
import { Load } from "./load.ts";
import { optionsOfGroup } from "./options.ts";
import type { Departure } from "./sizes.ts";
import { type Candidate, findUnneededNodes, type UnneededNodes } from "./unneeded-nodes.ts";
import type { UnremovableReason } from "./unremovable-reason.ts";

export interface ScaleDownPlan {
  /** To be removed now. */
  readonly due: Candidate[];
  /** Unneeded, but not yet to be removed. */
  readonly waiting: (Candidate & { readonly reason: UnremovableReason })[];
  readonly kept: UnneededNodes["kept"];
  readonly withoutRoom: UnneededNodes["withoutRoom"];
}

/** The pause that holds back a removal from `group`. */
export function cooldownOf(
  group: ShrinkableGroup,
  drains: boolean,
  input: ScaleDownInput,
  isForMove = false,
): UnremovableReason | undefined {
  const { policy, managed, history, now } = input;
  const pause = (event: string, at: number | undefined, lastingMs: number, flag: string): string | undefined =>
    at !== undefined && now - at < lastingMs
      ? `${event} less than ${describeDuration(lastingMs)} ago (--scale-down-delay-after-${flag})`
      : undefined;
  for (const { name, grewAt } of policy.delaysAreLocal ? [group] : managed.groups) {
    const { removedAt, drainFailedAt, terminationFailedAt } = history.get(name) ?? {};
    const text =
      pause(`group ${name} grew`, isForMove ? undefined : grewAt, policy.afterAddMs, "add") ??
      pause("a termination failed", terminationFailedAt, policy.afterFailureMs, "failure") ??
      pause("a drain failed", drains ? drainFailedAt : undefined, policy.afterFailureMs, "failure") ??
      pause("a node was removed", removedAt, policy.afterDeleteMs, "delete");
    if (text !== undefined) return { code: "Cooldown", text };
  }
  return undefined;
}

function timerOf({ node, options, since }: Candidate, now: number): UnremovableReason | undefined {
  const wantedMs = node.ready ? options.unneededMs : options.unreadyMs;
  if (now - since >= wantedMs) return undefined;
  const text = `it has not yet been so for ${describeDuration(wantedMs)}`;
  return { code: node.ready ? "NotUnneededLongEnough" : "NotUnreadyLongEnough", text };
}

export function awaitedPod(
  { evictable, group }: Departure,
  { policy, workloads }: ScaleDownInput,
): UnremovableReason | undefined {
  const { surges } = optionsOfGroup(group, policy.groupDefaults);
  for (const pod of evictable) {
    if (runsToCompletion(pod)) return { code: "WaitingForPod", text: `pod ${keyOf(pod)} is to run to completion` };
    const lone = loneReplicaOf(pod, workloads, surges);
    if (lone?.surges === false && lone.isTemporary)
      return { code: "WaitingForPod", text: `pod ${keyOf(pod)} is a lone replica, and ${lone.why}` };
    if (policy.replacementMs > 0 && unreadyPeersOfLast(pod, workloads, () => false)?.length) {
      return { code: "WaitingForPod", text: `pod ${keyOf(pod)} is the only Ready replica of its workload` };
    }
  }
  return undefined;
}

/** A removal that an earlier leader began has served its waits. */
const wasBegun = ({ node, evictable }: Candidate): boolean =>
  recordOf(node.annotations) !== undefined &&
  (hasTaint(node, deletionTaint) || evictable.some(({ traits }) => traits.release));

function delayOf(candidate: Candidate, input: ScaleDownInput): UnremovableReason | undefined {
  const { managed, now } = input;
  const drains = candidate.evictable.length > 0;
  const { move, isUndo = false } = candidate;
  const isForMove = move !== undefined || isUndo;
  const timer = wasBegun(candidate) || isForMove ? undefined : timerOf(candidate, now);
  if (timer) return timer;
  if (move?.awaits !== undefined) return { code: "WaitingForMove", text: move.awaits };
  if (managed.hold !== undefined) return { code: "Held", text: managed.hold };
  if (wasBegun(candidate) && !candidate.evictable.some(runsToCompletion)) return undefined;
  return cooldownOf(candidate.group, drains, input, isForMove) ?? awaitedPod(candidate, input);
}

/** What becomes of every node of the groups. It must run in a fork of the cluster state. */
export function* planScaleDown(input: ScaleDownInput): Sliced<ScaleDownPlan> {
  if (!input.policy.enabled) return { due: [], waiting: [], kept: [], withoutRoom: new Map() };
  const { unneeded, kept, withoutRoom } = yield* findUnneededNodes(input);
  yield* input.state.unwind();
  const plan: ScaleDownPlan = { due: [], waiting: [], kept, withoutRoom };
  if (unneeded.length === 0) return plan;
  const load = new Load(input);
  for (const candidate of unneeded) {
    yield;
    const reason = delayOf(candidate, input) ?? load.objection(candidate);
    if (reason) plan.waiting.push({ ...candidate, reason });
    else {
      load.add(candidate);
      plan.due.push(candidate);
    }
  }
  return plan;
}
