import { Counter } from "../../common/counter.ts";
import { runSliced } from "../../common/slices.ts";
import { candidateTaint, stampOf } from "../fit/taints.ts";
import { changeOf } from "./decide/changes.ts";
import type { ScaleDownGroups } from "./decide/input.ts";
import { optionsOfGroup } from "./decide/options.ts";
import { type Circumstances, cooldownOf, planScaleDown, type ScaleDownPlan } from "./decide/plan.ts";
import { optionProblems, rebalanceProblems } from "./decide/problems.ts";
import { groupNodesOf } from "./decide/sizes.ts";
import type { Host, Setting } from "./deps.ts";
import { marksOf, NodeMarker, staleMarks } from "./node-marker.ts";
import { type Leadership, Removals } from "./removals.ts";

/** For the status ConfigMap. */
export interface ScaleDownStatus {
  /** How many nodes of each group are unneeded. */
  readonly candidates: ReadonlyMap<string, number>;
}

type Memory = Pick<Circumstances, "removing" | "backedOff" | "history" | "unneededSince">;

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
export async function decide(
  deps: Setting,
  managed: ScaleDownGroups,
  memory: Memory,
): Promise<ScaleDownPlan & { inCooldown: boolean }> {
  const { policy, state, workloads, traffic, clock, paused } = deps;
  if (!policy.enabled) return { due: [], waiting: [], kept: [], withoutRoom: new Map(), inCooldown: false };
  const now = clock.now();
  const hold = paused ? "Ballast runs with --paused" : (managed.hold ?? workloads.staleness() ?? traffic.staleness());
  const routes = traffic.routes.all.length > 0 ? traffic.routes : undefined;
  const isOverdue = (): boolean => clock.now() - now > policy.simulationMs;
  const circumstances = { ...memory, policy, state, workloads, routes, now, isOverdue, managed: { ...managed, hold } };
  const plan = await state.whatIf(() => runSliced(planScaleDown(circumstances)));
  const pausable = policy.delaysAreLocal ? managed.groups : managed.groups.slice(0, 1);
  return { ...plan, inCooldown: pausable.some((group) => cooldownOf(group, true, circumstances)) };
}

/** Scale-down during one term as the leader. */
export class ScaleDownController {
  readonly #deps: Setting;
  readonly #term: Leadership;
  readonly #host: Host;
  readonly #removals: Removals;
  readonly #marker: NodeMarker;
  #unneededSince: Map<string, number>;

  constructor(deps: Setting, term: Leadership, host: Host) {
    this.#deps = deps;
    this.#term = term;
    this.#host = host;
    this.#removals = new Removals(deps, term, host);
    this.#marker = new NodeMarker(term.kube, deps, deps.policy.softTaintsPerIteration, host.lease);
    this.#unneededSince = timersOnNodes(deps, deps.policy.candidateTtlMs);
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
  async run(given: ScaleDownGroups): Promise<ScaleDownStatus> {
    const { policy, metrics } = this.#deps;
    const { running, backedOff, history } = this.#removals;
    const managed = this.#removals.update(given);
    // Removals may end while the plan is made, and it must not see half of that.
    const memory = {
      removing: new Map(running),
      backedOff: new Map(backedOff),
      history,
      unneededSince: this.#unneededSince,
    };
    const plan = await decide(this.#deps, managed, memory);
    const unneeded = [...plan.due, ...plan.waiting];
    this.#unneededSince = new Map(unneeded.map(({ node, since }) => [node.name, since]));
    this.#backOffWithoutRoom(plan);
    this.#removals.withoutRoom = plan.withoutRoom;

    metrics.show(plan, plan.inCooldown);
    const { statusRef } = this.#host;
    const problems = [
      ...optionProblems(managed.groups, policy.groupDefaults, statusRef),
      ...rebalanceProblems(plan, statusRef),
      ...this.#deps.traffic.problems(statusRef),
    ];
    this.#term.reporter.report("scale-down", problems);
    if (this.#term.dryRun) this.#term.executor.preview("scale-down", plan.due.map(changeOf));
    else if (!this.#term.signal.aborted) this.#act(plan, managed);

    const candidates = new Counter<string>();
    for (const { group } of unneeded) candidates.add(group.name);
    return { candidates: new Map(candidates) };
  }

  /** Resolves once no removal or other write is under way. The end of the term cuts them short. */
  async idle(): Promise<void> {
    await Promise.all([...this.#removals.tasks, this.#marker.writing]);
  }

  /** Finding that a pod fits nowhere is the costly verdict, so it stands for a small part of the node's timer. */
  #backOffWithoutRoom({ kept }: ScaleDownPlan): void {
    const { policy, clock } = this.#deps;
    const { backedOff } = this.#removals;
    for (const { node, group, reason } of kept) {
      if (reason.code !== "NoPlaceToMovePods" || backedOff.has(node.name)) continue;
      const restMs = Math.min(policy.recheckMs, optionsOfGroup(group, policy.groupDefaults).unneededMs / 10);
      backedOff.set(node.name, { reason, until: clock.now() + restMs });
    }
  }

  #act(plan: ScaleDownPlan, managed: ScaleDownGroups): void {
    const { policy, paused, state } = this.#deps;
    for (const candidate of plan.due) this.#removals.start(candidate);
    const groupNodes = groupNodesOf(managed, state.realNodes);
    for (const groupNode of groupNodes.values()) this.#removals.restoreIfStranded(groupNode);
    const notices = policy.enabled
      ? marksOf(plan, policy.softTaintsPerIteration > 0 && !paused)
      : [...groupNodes.values()].map(({ node }) => ({ node, status: undefined }));
    // A group that could not be read is not one that was given up.
    const retracted =
      managed.hold === undefined ? staleMarks(state.realNodes.values(), groupNodes, this.#host.lease) : [];
    this.#marker.post([...notices, ...retracted]);
  }
}
