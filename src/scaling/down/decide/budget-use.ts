import { formatTime } from "../../../api/time.ts";
import { unique } from "../../../common/collections.ts";
import { countOf } from "../../../common/text.ts";
import { describeDuration } from "../../drain/decide/options.ts";
import { needsEviction } from "../../fit/simulate-drain.ts";
import { isInterrupted } from "../../groups/decide/interruption-notice.ts";
import { activeBudgets, type Budget, type Rate } from "./budget.ts";
import type { ScaleDownInput, ShrinkableGroup } from "./input.ts";
import { optionsOfGroup } from "./options.ts";
import { type PastRemoval, resumedIn } from "./removal-history.ts";
import type { RemovalReason } from "./removal-reason.ts";
import type { Departure, GroupNode } from "./sizes.ts";
import type { UnremovableReason } from "./unremovable-reason.ts";
import { describeEnd } from "./window.ts";

type BudgetInput = Pick<
  ScaleDownInput,
  "policy" | "now" | "state" | "managed" | "removing" | "moving" | "pastRemovals"
>;
type Spent = Pick<PastRemoval, "node" | "reason" | "evictions"> & { readonly at: number | undefined };

/** The nodes that share some budgets: one group with a tag, or all the groups without. Nodes go by name. */
interface Pool {
  readonly budgets: readonly Budget[];
  size: number;
  readonly leaving: Set<string>;
  /** Unready or interrupted. */
  readonly unavailable: Set<string>;
  /** The old nodes of moves, before their removals begin. */
  readonly moving: Map<string, Spent>;
  /** Without a time while it is under way. */
  readonly spent: Spent[];
}

const amountOf = ({ of }: Rate, evictions: number): number => (of === "nodes" ? 1 : evictions);
const sum = (amounts: readonly number[]): number => amounts.reduce((total, amount) => total + amount, 0);
const neededBy = (rate: Rate, departures: readonly Departure[]): number =>
  sum(departures.map(({ evictable }) => amountOf(rate, evictable.length)));
const describeRate = ({ of, most, periodMs }: Rate): string =>
  `${countOf(most, of.slice(0, -1))} in ${describeDuration(periodMs)}`;
const spentBy = ({ node, removalReason, evictable }: Departure): Spent => ({
  node: node.name,
  reason: removalReason,
  evictions: evictable.length,
  at: undefined,
});

const byBudget = (text: string): UnremovableReason => ({ code: "DisruptionBudget", text });

/** Why a budget would refuse these nodes even if nothing else used it. */
function closureBy(
  { name, atOnce, rates, window }: Budget,
  departures: readonly Departure[],
  now: number,
): UnremovableReason | undefined {
  const exceeded = rates.find((rate) => neededBy(rate, departures) > rate.most);
  if (atOnce?.most !== 0 && exceeded === undefined) return undefined;
  const end = window && describeEnd(window, now);
  const until = end === undefined ? "" : ` until ${end}`;
  if (atOnce?.most === 0 || exceeded === undefined) return byBudget(`${name} allows no removal${until}`);
  const text = `${name} allows only ${describeRate(exceeded)}${until}, and this takes ${neededBy(exceeded, departures)}`;
  return end === undefined
    ? { code: "DisruptionRateTooLow", text: `${text}, so it needs a higher rate` }
    : byBudget(text);
}

/** Why the budgets of a node's group stop its removal, if that has evicted nothing yet. */
export function closureOf(budgets: readonly Budget[], departure: Departure, now: number): string | undefined {
  if (departure.isUndo || departure.move?.isCommitted) return undefined;
  const active = activeBudgets(budgets, departure.removalReason, now);
  return active.map((budget) => closureBy(budget, [departure], now)).find(Boolean)?.text;
}

/** How much of each disruption budget is taken. */
export class BudgetUse {
  readonly #input: BudgetInput;
  /** By group name. */
  readonly #pools = new Map<string, Pool>();

  constructor(input: BudgetInput, groupNodes: ReadonlyMap<string, GroupNode>) {
    this.#input = input;
    const byBudgets = new Map<readonly Budget[], Pool>();
    for (const group of input.managed.groups) {
      const { budgets } = optionsOfGroup(group, input.policy.groupDefaults);
      const pool = byBudgets.get(budgets) ?? {
        budgets,
        size: 0,
        leaving: new Set(),
        unavailable: new Set(),
        moving: new Map(),
        spent: [],
      };
      byBudgets.set(budgets, pool);
      this.#pools.set(group.name, pool);
    }
    for (const groupNode of groupNodes.values()) this.#count(groupNode);
    for (const past of input.pastRemovals?.removals ?? []) {
      const isRunning = !past.hasEnded && input.removing.has(past.node);
      this.#pools.get(past.group)?.spent.push({ ...past, at: isRunning ? undefined : past.at });
    }
  }

  #count({ node, member, group }: GroupNode): void {
    const { removing, moving, managed, state, now } = this.#input;
    const { name } = node;
    const pool = this.#pools.get(group.name);
    if (pool === undefined) return;
    if (member.active) pool.size += 1;
    const isStarting = managed.reserved.has(name);
    if (isInterrupted(node) || (member.active && !node.ready && !isStarting)) pool.unavailable.add(name);
    const reason = moving?.get(name)?.removalReason;
    if (removing.has(name)) pool.leaving.add(name);
    else if (reason && member.active) {
      const evictions = state.nodes.get(name)?.pods.filter((pod) => needsEviction(pod, now)).length ?? 0;
      pool.moving.set(name, { node: name, reason, evictions, at: undefined });
    }
  }

  add(departure: Departure): void {
    const pool = this.#poolOf(departure.group);
    pool?.moving.delete(departure.node.name);
    pool?.leaving.add(departure.node.name);
    if (!departure.isUndo && !this.#isCounted(departure)) pool?.spent.push(spentBy(departure));
  }

  addMove(departures: readonly Departure[]): void {
    for (const departure of departures)
      this.#poolOf(departure.group)?.moving.set(departure.node.name, spentBy(departure));
  }

  closure(departures: readonly Departure[]): UnremovableReason | undefined {
    const stoppable = departures.filter(({ move }) => !move?.isCommitted);
    return this.#first(stoppable, (budget, covered) => closureBy(budget, covered, this.#input.now));
  }

  /** Why the nodes may not begin to go now, together. */
  objection(departures: readonly Departure[]): UnremovableReason | undefined {
    return (
      this.closure(departures) ??
      this.#first(departures, (budget, covered, pool) => {
        // What was set aside for moves is theirs to use.
        const promised = covered.every(({ node }) => pool.moving.has(node.name)) ? [] : [...pool.moving.values()];
        // A move that outlasts the closing of a budget finishes, one node at a time.
        const rates = closureBy(budget, covered, this.#input.now) ? [] : budget.rates;
        const lacks = rates.map((rate) => this.#lackOfRate(budget, rate, covered, [...pool.spent, ...promised]));
        const lack = lacks.find(Boolean) ?? lackAtOnce(budget, covered, pool, promised);
        return lack === undefined ? undefined : byBudget(lack);
      })
    );
  }

  #poolOf({ name }: ShrinkableGroup): Pool | undefined {
    return this.#pools.get(name);
  }

  #isCounted({ node }: Departure): boolean {
    return resumedIn(this.#input.pastRemovals, node) !== undefined;
  }

  #first(
    departures: readonly Departure[],
    check: (budget: Budget, covered: readonly Departure[], pool: Pool) => UnremovableReason | undefined,
  ): UnremovableReason | undefined {
    const voluntary = departures.filter(({ isUndo }) => !isUndo);
    for (const pool of unique(voluntary.flatMap(({ group }) => this.#poolOf(group) ?? []))) {
      const own = voluntary.filter(({ group }) => this.#poolOf(group) === pool);
      const budgetsFor = (reason: RemovalReason): Budget[] => activeBudgets(pool.budgets, reason, this.#input.now);
      for (const budget of unique(own.flatMap(({ removalReason }) => budgetsFor(removalReason)))) {
        const reason = check(
          budget,
          own.filter(({ removalReason }) => budget.reasons.includes(removalReason)),
          pool,
        );
        if (reason) return reason;
      }
    }
    return undefined;
  }

  #lackOfRate(
    { name, reasons }: Budget,
    rate: Rate,
    departures: readonly Departure[],
    spent: readonly Spent[],
  ): string | undefined {
    const { now, pastRemovals } = this.#input;
    const needed = neededBy(
      rate,
      departures.filter((departure) => !this.#isCounted(departure)),
    );
    if (needed === 0) return undefined;
    const allows = `${name} allows ${describeRate(rate)}`;
    const lostUntil = (pastRemovals?.lostAt ?? Number.NEGATIVE_INFINITY) + rate.periodMs;
    if (lostUntil === Number.POSITIVE_INFINITY) return `${allows}, and the record of earlier removals cannot be read`;
    if (now < lostUntil)
      return `${allows}, and the record of earlier removals was lost, so it opens at ${formatTime(lostUntil)}`;
    const endOf = ({ at = Number.MAX_SAFE_INTEGER }: Spent): number => at;
    const counted = spent.filter((each) => reasons.includes(each.reason) && now - endOf(each) < rate.periodMs);
    let excess = needed + sum(counted.map(({ evictions }) => amountOf(rate, evictions))) - rate.most;
    if (excess <= 0) return undefined;
    for (const { evictions, at } of counted.sort((a, b) => endOf(a) - endOf(b))) {
      excess -= amountOf(rate, evictions);
      if (excess <= 0 && at !== undefined) return `${allows}, and has room again at ${formatTime(at + rate.periodMs)}`;
    }
    return `${allows}, which the removals under way use up`;
  }
}

/** A move may have more nodes than a budget allows at once. It then has the budget to itself, and they go in turn. */
function lackAtOnce(
  { name, atOnce }: Budget,
  departures: readonly Departure[],
  pool: Pool,
  promised: readonly Spent[],
): string | undefined {
  if (atOnce === undefined) return undefined;
  const most = atOnce.isPercentage ? Math.max(1, Math.ceil((atOnce.most * pool.size) / 100)) : atOnce.most;
  // Removing an unready node makes nothing worse, and may be the only way to free the budget.
  const unavailable = departures.some(({ node }) => node.ready) ? pool.unavailable : [];
  const others = new Set([...pool.leaving, ...promised.map(({ node }) => node), ...unavailable]);
  for (const { node } of departures) others.delete(node.name);
  if (others.size === 0 || others.size + departures.length <= most) return undefined;
  const isLost = [...unavailable].some((node) => others.has(node));
  return `${name} allows ${countOf(most, "node")} at once, and opens when ${isLost ? "fewer nodes are unready, interrupted or being removed" : "other removals have ended"}`;
}
