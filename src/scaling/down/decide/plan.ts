import { keyOf } from "../../../api/ref.ts";
import { Counter } from "../../../common/counter.ts";
import type { Sliced } from "../../../common/slices.ts";
import { recordOf } from "../../drain/decide/annotations.ts";
import { describeDuration } from "../../drain/decide/options.ts";
import { budgetsCharged, disruptionsOf, unreadyPeersOfLast } from "../../drain/decide/workloads.ts";
import { runsToCompletion } from "../../fit/simulate-drain.ts";
import { deletionTaint, hasTaint } from "../../fit/taints.ts";
import type { ShrinkableGroup } from "./input.ts";
import { Sizes, seatsOf } from "./sizes.ts";
import { type Candidate, type Situation, type Survey, survey } from "./unneeded-nodes.ts";
import type { Reason } from "./unremovable-reason.ts";

/** When each kind of thing last happened in a group. */
export interface History {
  readonly removedAt?: number;
  /** Holds back further drains, but not empty nodes. */
  readonly drainFailedAt?: number;
  readonly terminationFailedAt?: number;
}

export interface Circumstances extends Situation {
  /** By group name. */
  readonly history: ReadonlyMap<string, History>;
}

export interface Plan {
  /** To be removed now. */
  readonly due: Candidate[];
  /** Unneeded, but not yet to be removed. */
  readonly waiting: (Candidate & { readonly reason: Reason })[];
  readonly kept: Survey["kept"];
  readonly cramped: Survey["cramped"];
}

/** The pause that holds back a removal from `group`. */
export function cooldownOf(group: ShrinkableGroup, drains: boolean, circumstances: Circumstances): Reason | undefined {
  const { policy, turn, history, now } = circumstances;
  const pause = (event: string, at: number | undefined, lastingMs: number, flag: string): string | undefined =>
    at !== undefined && now - at < lastingMs
      ? `${event} less than ${describeDuration(lastingMs)} ago (--scale-down-delay-after-${flag})`
      : undefined;
  for (const { name, grewAt } of policy.delaysAreLocal ? [group] : turn.groups) {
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

function timerOf({ node, options, since }: Candidate, now: number): Reason | undefined {
  const wantedMs = node.ready ? options.unneededMs : options.unreadyMs;
  if (now - since >= wantedMs) return undefined;
  const text = `it has not yet been so for ${describeDuration(wantedMs)}`;
  return { code: node.ready ? "NotUnneededLongEnough" : "NotUnreadyLongEnough", text };
}

function awaitedPod({ tenants }: Candidate, { policy, workloads }: Situation): Reason | undefined {
  for (const pod of tenants) {
    if (runsToCompletion(pod)) return { code: "WaitingForPod", text: `pod ${keyOf(pod)} is to run to completion` };
    if (policy.replacementMs > 0 && unreadyPeersOfLast(pod, workloads, () => false)?.length) {
      return { code: "WaitingForPod", text: `pod ${keyOf(pod)} is the only Ready replica of its workload` };
    }
  }
  return undefined;
}

/** What the removals under way take up. */
class Load {
  readonly #situation: Situation;
  readonly #sizes: Sizes;
  readonly #disruptions = new Counter<string>();
  #removals = 0;
  #drains = 0;

  constructor(situation: Situation) {
    const { state, turn, removing } = situation;
    this.#situation = situation;
    this.#sizes = new Sizes(turn, state.realNodes, "any");
    const seats = seatsOf(turn, state.realNodes);
    for (const [name, { drains, disruptions }] of removing) {
      const seat = seats.get(name);
      if (seat) this.#sizes.take(seat);
      this.#count(drains, disruptions);
    }
  }

  add(candidate: Candidate): void {
    this.#sizes.take(candidate);
    this.#count(candidate.tenants.length > 0, disruptionsOf(candidate.tenants, this.#situation.workloads));
  }

  objection(candidate: Candidate): Reason | undefined {
    const { policy } = this.#situation;
    const objection = this.#sizes.objection(candidate);
    if (objection) return objection.code === "ZoneBalance" ? awaiting("a fuller zone must shrink first") : objection;
    if (this.#removals >= policy.mostRemovals) return awaiting("--max-scale-down-parallelism allows no more removals");
    if (candidate.tenants.length === 0) return undefined;
    if (this.#drains >= policy.mostDrains) return awaiting("--max-drain-parallelism allows no more drains");
    return this.#overdraft(candidate);
  }

  /** A drain may need more than a budget allows at once, and then evicts by turns. But it does not share one. */
  #overdraft({ tenants }: Candidate): Reason | undefined {
    const own = new Counter<string>();
    for (const budget of tenants.flatMap((pod) => budgetsCharged(pod, this.#situation.workloads))) {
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

const awaiting = (text: string): Reason => ({ code: "WaitingForOtherRemovals", text });

/** A removal that an earlier leader began has served its waits. */
const wasBegun = ({ node }: Candidate): boolean =>
  hasTaint(node, deletionTaint) && recordOf(node.annotations) !== undefined;

function delayOf(candidate: Candidate, circumstances: Circumstances): Reason | undefined {
  const { turn, now } = circumstances;
  const drains = candidate.tenants.length > 0;
  const timer = wasBegun(candidate) ? undefined : timerOf(candidate, now);
  if (timer) return timer;
  if (turn.hold !== undefined) return { code: "Held", text: turn.hold };
  if (wasBegun(candidate) && !candidate.tenants.some(runsToCompletion)) return undefined;
  return cooldownOf(candidate.group, drains, circumstances) ?? awaitedPod(candidate, circumstances);
}

/** What becomes of every node of the groups. It must run in a fork of the cluster state. */
export function* planScaleDown(circumstances: Circumstances): Sliced<Plan> {
  const { unneeded, kept, cramped } = yield* survey(circumstances);
  yield* circumstances.state.unwind();
  const plan: Plan = { due: [], waiting: [], kept, cramped };
  if (unneeded.length === 0) return plan;
  const load = new Load(circumstances);
  for (const candidate of unneeded) {
    yield;
    const reason = delayOf(candidate, circumstances) ?? load.objection(candidate);
    if (reason) plan.waiting.push({ ...candidate, reason });
    else {
      load.add(candidate);
      plan.due.push(candidate);
    }
  }
  return plan;
}
