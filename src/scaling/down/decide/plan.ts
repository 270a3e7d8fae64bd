import { keyOf } from "../../../api/ref.ts";
import { Counter } from "../../../common/counter.ts";
import type { Sliced } from "../../../common/slices.ts";
import { recordOf } from "../../drain/decide/annotations.ts";
import { describeDuration } from "../../drain/decide/options.ts";
import { budgetsCharged, disruptionsOf, unreadyPeersOfLast } from "../../drain/decide/workloads.ts";
import { runsToCompletion } from "../../fit/simulate-drain.ts";
import { deletionTaint, hasTaint } from "../../fit/taints.ts";
import type { ScaleDownInput, ShrinkableGroup } from "./input.ts";
import { groupNodesOf, Sizes } from "./sizes.ts";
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
): UnremovableReason | undefined {
  const { policy, managed, history, now } = input;
  const pause = (event: string, at: number | undefined, lastingMs: number, flag: string): string | undefined =>
    at !== undefined && now - at < lastingMs
      ? `${event} less than ${describeDuration(lastingMs)} ago (--scale-down-delay-after-${flag})`
      : undefined;
  for (const { name, grewAt } of policy.delaysAreLocal ? [group] : managed.groups) {
    const { removedAt, drainFailedAt, terminationFailedAt } = history.get(name) ?? {};
    const text =
      pause(`group ${name} grew`, grewAt, policy.afterAddMs, "add") ??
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

function awaitedPod({ evictable }: Candidate, { policy, workloads }: ScaleDownInput): UnremovableReason | undefined {
  for (const pod of evictable) {
    if (runsToCompletion(pod)) return { code: "WaitingForPod", text: `pod ${keyOf(pod)} is to run to completion` };
    if (policy.replacementMs > 0 && unreadyPeersOfLast(pod, workloads, () => false)?.length) {
      return { code: "WaitingForPod", text: `pod ${keyOf(pod)} is the only Ready replica of its workload` };
    }
  }
  return undefined;
}

/** What the removals under way take up. */
class Load {
  readonly #input: ScaleDownInput;
  readonly #sizes: Sizes;
  readonly #disruptions = new Counter<string>();
  #removals = 0;
  #drains = 0;

  constructor(input: ScaleDownInput) {
    const { state, managed, removing } = input;
    this.#input = input;
    this.#sizes = new Sizes(managed, state.realNodes, "any");
    const groupNodes = groupNodesOf(managed, state.realNodes);
    for (const [name, { drains, disruptions }] of removing) {
      const groupNode = groupNodes.get(name);
      if (groupNode) this.#sizes.take(groupNode);
      this.#count(drains, disruptions);
    }
  }

  add(candidate: Candidate): void {
    this.#sizes.take(candidate);
    this.#count(candidate.evictable.length > 0, disruptionsOf(candidate.evictable, this.#input.workloads));
  }

  objection(candidate: Candidate): UnremovableReason | undefined {
    const { policy } = this.#input;
    const objection = this.#sizes.objection(candidate);
    if (objection) return objection.code === "ZoneBalance" ? awaiting("a fuller zone must shrink first") : objection;
    if (this.#removals >= policy.mostRemovals) return awaiting("--max-scale-down-parallelism allows no more removals");
    if (candidate.evictable.length === 0) return undefined;
    if (this.#drains >= policy.mostDrains) return awaiting("--max-drain-parallelism allows no more drains");
    return this.#overdraft(candidate);
  }

  /** A drain may need more than a budget allows at once, and then evicts in batches. But it does not share one. */
  #overdraft({ evictable }: Candidate): UnremovableReason | undefined {
    const own = new Counter<string>();
    for (const budget of evictable.flatMap((pod) => budgetsCharged(pod, this.#input.workloads))) {
      const key = keyOf(budget);
      const taken = this.#disruptions.get(key);
      if (taken > 0 && taken + own.add(key) > budget.allowed)
        return awaiting(`another drain uses PodDisruptionBudget ${key}`);
    }
    return undefined;
  }

  #count(drains: boolean, disruptions: readonly string[]): void {
    this.#removals += 1;
    if (drains) this.#drains += 1;
    for (const key of disruptions) this.#disruptions.add(key);
  }
}

const awaiting = (text: string): UnremovableReason => ({ code: "WaitingForOtherRemovals", text });

/** A removal that an earlier leader began has served its waits. */
const wasBegun = ({ node }: Candidate): boolean =>
  hasTaint(node, deletionTaint) && recordOf(node.annotations) !== undefined;

function delayOf(candidate: Candidate, input: ScaleDownInput): UnremovableReason | undefined {
  const { managed, now } = input;
  const drains = candidate.evictable.length > 0;
  const timer = wasBegun(candidate) ? undefined : timerOf(candidate, now);
  if (timer) return timer;
  if (managed.hold !== undefined) return { code: "Held", text: managed.hold };
  if (wasBegun(candidate) && !candidate.evictable.some(runsToCompletion)) return undefined;
  return cooldownOf(candidate.group, drains, input) ?? awaitedPod(candidate, input);
}

/** What becomes of every node of the groups. It must run in a fork of the cluster state. */
export function* planScaleDown(input: ScaleDownInput): Sliced<ScaleDownPlan> {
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
