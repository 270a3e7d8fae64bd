import { Counter } from "../../common/counter.ts";
import { runSliced } from "../../common/slices.ts";
import { candidateTaint, stampOf } from "../fit/taints.ts";
import { changeOf } from "./decide/changes.ts";
import type { Turn } from "./decide/input.ts";
import { groupPolicy } from "./decide/options.ts";
import { type Circumstances, cooldownOf, type Plan, planScaleDown } from "./decide/plan.ts";
import { optionProblems, rebalanceProblems } from "./decide/problems.ts";
import { seatsOf } from "./decide/sizes.ts";
import type { Host, Setting } from "./deps.ts";
import { NoticeBoard, noticesOf, retractions } from "./node-marker.ts";
import { type Leadership, Removals } from "./removals.ts";

/** For the status ConfigMap. */
export interface ScaleDownStatus {
  /** How many nodes of each group are unneeded. */
  readonly candidates: ReadonlyMap<string, number>;
}

type Memory = Pick<Circumstances, "removing" | "resting" | "history" | "unneededSince">;

/** The timers that soft taints hold, for those no older than `ttlMs`. */
export function timersOnNodes({ state, clock }: Setting, ttlMs: number): Map<string, number> {
  const now = clock.now();
  const timers = new Map<string, number>();
  for (const node of state.realNodes.values()) {
    const since = stampOf(node, candidateTaint);
    if (since !== undefined && since <= now && now - since < ttlMs) timers.set(node.name, since);
  }
  return timers;
}

/** Decides, and writes nothing. */
export async function decide(setting: Setting, turn: Turn, memory: Memory): Promise<Plan & { inCooldown: boolean }> {
  const { policy, state, workloads, traffic, clock, paused } = setting;
  if (!policy.enabled) return { due: [], waiting: [], kept: [], cramped: new Map(), inCooldown: false };
  const now = clock.now();
  const hold = paused ? "Ballast runs with --paused" : (turn.hold ?? workloads.staleness() ?? traffic.staleness());
  const routes = traffic.routes.all.length > 0 ? traffic.routes : undefined;
  const isOverdue = (): boolean => clock.now() - now > policy.simulationMs;
  const circumstances = { ...memory, policy, state, workloads, routes, now, isOverdue, turn: { ...turn, hold } };
  const plan = await state.whatIf(() => runSliced(planScaleDown(circumstances)));
  const pausable = policy.delaysAreLocal ? turn.groups : turn.groups.slice(0, 1);
  return { ...plan, inCooldown: pausable.some((group) => cooldownOf(group, true, circumstances)) };
}

/** Scale-down during one term as the leader. */
export class Shrinker {
  readonly #setting: Setting;
  readonly #term: Leadership;
  readonly #host: Host;
  readonly #removals: Removals;
  readonly #board: NoticeBoard;
  #unneededSince: Map<string, number>;

  constructor(setting: Setting, term: Leadership, host: Host) {
    this.#setting = setting;
    this.#term = term;
    this.#host = host;
    this.#removals = new Removals(setting, term, host);
    this.#board = new NoticeBoard(term.kube, setting, setting.policy.softTaintsPerPass, host.lease);
    this.#unneededSince = timersOnNodes(setting, setting.policy.candidateTtlMs);
  }

  /** For drains that scale-down did not decide on. */
  get removals(): Pick<Removals, "takeOver" | "retire"> {
    return this.#removals;
  }

  /** The nodes being removed. They take no pods, and those on them will need room. */
  get leaving(): ReadonlySet<string> {
    return new Set(this.#removals.running.keys());
  }

  /** Decides in a fork of the cluster state, starts the removals that are due, and returns without awaiting them. */
  async turn(given: Turn): Promise<ScaleDownStatus> {
    const { policy, metrics } = this.#setting;
    const { running, resting, history } = this.#removals;
    const turn = this.#removals.update(given);
    // Removals may end while the plan is made, and it must not see half of that.
    const memory = {
      removing: new Map(running),
      resting: new Map(resting),
      history,
      unneededSince: this.#unneededSince,
    };
    const plan = await decide(this.#setting, turn, memory);
    const unneeded = [...plan.due, ...plan.waiting];
    this.#unneededSince = new Map(unneeded.map(({ node, since }) => [node.name, since]));
    this.#restCramped(plan);
    this.#removals.cramped = plan.cramped;

    metrics.show(plan, plan.inCooldown);
    const { statusRef } = this.#host;
    const problems = [
      ...optionProblems(turn.groups, policy.groupDefaults, statusRef),
      ...rebalanceProblems(plan, statusRef),
      ...this.#setting.traffic.problems(statusRef),
    ];
    this.#term.reporter.report("scale-down", problems);
    if (this.#term.dryRun) this.#term.executor.preview("scale-down", plan.due.map(changeOf));
    else if (!this.#term.signal.aborted) this.#act(plan, turn);

    const candidates = new Counter<string>();
    for (const { group } of unneeded) candidates.add(group.name);
    return { candidates: new Map(candidates) };
  }

  /** Resolves once no removal or other write is under way. The end of the term cuts them short. */
  async idle(): Promise<void> {
    await Promise.all([...this.#removals.tasks, this.#board.writing]);
  }

  /** Finding that a pod fits nowhere is the costly verdict, so it stands for a small part of the node's timer. */
  #restCramped({ kept }: Plan): void {
    const { policy, clock } = this.#setting;
    const { resting } = this.#removals;
    for (const { node, group, reason } of kept) {
      if (reason.code !== "NoPlaceToMovePods" || resting.has(node.name)) continue;
      const restMs = Math.min(policy.recheckMs, groupPolicy(group, policy.groupDefaults).unneededMs / 10);
      resting.set(node.name, { reason, until: clock.now() + restMs });
    }
  }

  #act(plan: Plan, turn: Turn): void {
    const { policy, paused, state } = this.#setting;
    for (const candidate of plan.due) this.#removals.start(candidate);
    const seats = seatsOf(turn, state.realNodes);
    for (const seat of seats.values()) this.#removals.restoreIfStranded(seat);
    const notices = policy.enabled
      ? noticesOf(plan, policy.softTaintsPerPass > 0 && !paused)
      : [...seats.values()].map(({ node }) => ({ node, verdict: undefined }));
    // A group that could not be read is not one that was given up.
    const retracted = turn.hold === undefined ? retractions(state.realNodes.values(), seats, this.#host.lease) : [];
    this.#board.post([...notices, ...retracted]);
  }
}
