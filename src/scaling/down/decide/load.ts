import { keyOf } from "../../../api/ref.ts";
import { Counter } from "../../../common/counter.ts";
import { budgetsCharged, disruptionsOf } from "../../drain/decide/workloads.ts";
import { BudgetUse } from "./budget-use.ts";
import type { ScaleDownInput } from "./input.ts";
import { type Departure, groupNodesOf, Sizes } from "./sizes.ts";
import type { UnremovableReason } from "./unremovable-reason.ts";

export type LoadInput = Omit<ScaleDownInput, "unneededSince" | "backedOff" | "history" | "isOverdue">;

/** What the removals and moves under way take up. Every voluntary removal passes it. */
export class Load {
  readonly #input: LoadInput;
  readonly #sizes: Sizes;
  readonly #budgets: BudgetUse;
  readonly #disruptions = new Counter<string>();
  #removals = 0;
  #drains = 0;

  constructor(input: LoadInput) {
    const { state, managed, removing } = input;
    this.#input = input;
    this.#sizes = new Sizes(managed, state.realNodes, "any");
    const groupNodes = groupNodesOf(managed, state.realNodes);
    this.#budgets = new BudgetUse(input, groupNodes);
    for (const [name, { drains, disruptions }] of removing) {
      const groupNode = groupNodes.get(name);
      if (groupNode) this.#sizes.take(groupNode);
      this.#count(drains, disruptions);
    }
  }

  add(candidate: Departure): void {
    this.#sizes.take(candidate);
    this.#budgets.add(candidate);
    this.#count(candidate.evictable.length > 0, disruptionsOf(candidate.evictable, this.#input.workloads));
  }

  objection(candidate: Departure): UnremovableReason | undefined {
    const { policy } = this.#input;
    const objection = this.#sizes.objection(candidate);
    if (objection) return objection.code === "ZoneBalance" ? awaiting("a fuller zone must shrink first") : objection;
    const lack = this.#budgets.objection([candidate]);
    if (lack) return lack;
    if (this.#removals >= policy.mostRemovals) return awaiting("--max-scale-down-parallelism allows no more removals");
    if (candidate.evictable.length === 0) return undefined;
    if (this.#drains >= policy.mostDrains) return awaiting("--max-drain-parallelism allows no more drains");
    return this.#overdraft(candidate);
  }

  /** Why no move may begin that replaces these nodes. Sizes are left to the move, which knows what it launches. */
  objectionToMove(departures: readonly Departure[]): UnremovableReason | undefined {
    return this.closedTo(departures) ?? this.#budgets.objection(departures);
  }

  /** Counts a move that has just been chosen. From the next iteration on it is among the input's `moving`. */
  addMove(departures: readonly Departure[]): void {
    this.#budgets.addMove(departures);
  }

  /** Why nothing of the kind is allowed now, however little else goes on. A move that has evicted nothing then stops. */
  closedTo(departures: readonly Departure[]): UnremovableReason | undefined {
    const { mostRemovals, mostDrains } = this.#input.policy;
    if (mostRemovals === 0) return awaiting("--max-scale-down-parallelism allows no more removals");
    const drains = departures.some(({ evictable }) => evictable.length > 0);
    if (drains && mostDrains === 0) return awaiting("--max-drain-parallelism allows no more drains");
    return this.#budgets.closure(departures);
  }

  /** A drain may need more than a budget allows at once, and then evicts in batches. But it does not share one. */
  #overdraft({ evictable }: Departure): UnremovableReason | undefined {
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
