import { Counter } from "../../common/counter.ts";
import { deletionTaint, hasTaint } from "../fit/taints.ts";
import { decideScaleDown, type ScaleDownPlanner, timersOnNodes } from "./assess.ts";
import { changeOf } from "./decide/changes.ts";
import type { ScaleDownGroups } from "./decide/input.ts";
import { optionsOfGroup } from "./decide/options.ts";
import type { ScaleDownPlan } from "./decide/plan.ts";
import { optionProblems, rebalanceProblems } from "./decide/problems.ts";
import { groupNodesOf } from "./decide/sizes.ts";
import type { ScaleDownDeps } from "./deps.ts";
import { marksOf, NodeMarker, staleMarks } from "./node-marker.ts";
import { ReleasedPods } from "./released-pods.ts";
import { Removals } from "./removals.ts";

/** For the status ConfigMap. */
interface ScaleDownStatus {
  /** How many nodes of each group are unneeded. */
  readonly candidates: ReadonlyMap<string, number>;
}

/** Scale-down, while leader. */
export class ScaleDownController {
  readonly #deps: ScaleDownDeps;
  readonly #removals: Removals;
  readonly #released: ReleasedPods;
  readonly #marker: NodeMarker;
  #unneededSince: Map<string, number>;

  constructor(deps: ScaleDownDeps) {
    this.#deps = deps;
    this.#removals = new Removals(deps);
    this.#released = new ReleasedPods(deps, (name) => this.#removals.running.has(name));
    this.#marker = new NodeMarker(deps);
    this.#unneededSince = timersOnNodes(deps, deps.policy.candidateTtlMs);
  }

  /** Whether the node's group may shrink by it now, beside the removals that are under way. */
  mayShrinkBy(nodeName: string): boolean {
    return this.#removals.objectionTo(nodeName) === undefined;
  }

  /** Decides in a fork of the cluster state, starts the removals that are due, and returns without awaiting them. */
  async run(given: ScaleDownGroups, planner?: ScaleDownPlanner): Promise<ScaleDownStatus> {
    const { policy, scaleDownMetrics, clock } = this.#deps;
    const { running, backedOff, history, failedTerminations } = this.#removals;
    const pastRemovals = await this.#removals.ledger.read(given);
    const managed = this.#removals.update(given);
    // Removals may end while the plan is made, and it must not see half of that.
    const memory = {
      removing: new Map(running),
      backedOff: new Map(backedOff),
      history,
      pastRemovals,
      unneededSince: this.#unneededSince,
    };
    const plan = await decideScaleDown(this.#deps, managed, memory, planner);
    const unneeded = [...plan.due, ...plan.waiting];
    this.#unneededSince = new Map(unneeded.filter(({ move }) => !move).map(({ node, since }) => [node.name, since]));
    this.#backOffWithoutRoom(plan);
    this.#removals.withoutRoom = plan.withoutRoom;
    failedTerminations.update(plan, (node) => memory.removing.has(node), clock.now());

    scaleDownMetrics.show(plan, plan.inCooldown);
    const { statusRef } = this.#deps;
    const problems = [
      ...optionProblems(managed.groups, policy.groupDefaults, statusRef),
      ...rebalanceProblems(plan, statusRef),
      ...failedTerminations.problems(statusRef),
      ...this.#released.problems,
      ...this.#deps.traffic.problems(statusRef),
    ];
    this.#deps.reporter.report("scale-down", problems);
    if (this.#deps.dryRun) this.#deps.executor.preview("scale-down", plan.due.map(changeOf));
    else if (!this.#deps.signal.aborted) this.#act(plan, managed);

    const candidates = new Counter<string>();
    for (const { group } of unneeded) candidates.add(group.name);
    return { candidates: new Map(candidates) };
  }

  /** Resolves once no removal or other write is under way. Losing the Lease cuts them short. */
  async idle(): Promise<void> {
    await Promise.all([...this.#removals.tasks, this.#released.working, this.#marker.writing]);
  }

  /** Finding that a pod fits nowhere is costly, so the result is cached for a small part of the node's timer. */
  #backOffWithoutRoom({ kept }: ScaleDownPlan): void {
    const { policy, clock } = this.#deps;
    const { backedOff } = this.#removals;
    for (const { node, group, reason } of kept) {
      if (reason.code !== "NoPlaceToMovePods" || backedOff.has(node.name)) continue;
      const delayMs = Math.min(policy.recheckMs, optionsOfGroup(group, policy.groupDefaults).unneededMs / 10);
      backedOff.set(node.name, { reason, until: clock.now() + delayMs });
    }
  }

  #act(plan: ScaleDownPlan, managed: ScaleDownGroups): void {
    const { policy, paused, state } = this.#deps;
    for (const candidate of plan.due) this.#removals.start(candidate);
    const groupNodes = groupNodesOf(managed, state.realNodes);
    const closed = new Set(
      [...plan.waiting, ...plan.kept].flatMap(({ node, move }) => (move?.closes ? [node.name] : [])),
    );
    for (const [name, groupNode] of groupNodes) {
      if (!closed.has(name) || hasTaint(groupNode.node, deletionTaint)) this.#removals.restoreIfStranded(groupNode);
    }
    this.#released.settle(groupNodes);
    const marks = policy.enabled
      ? marksOf(plan, policy.softTaintsPerIteration > 0 && !paused, policy.cordons)
      : [...groupNodes.values()].map(({ node }) => ({ node, status: undefined }));
    // A group that could not be read is not one that was given up.
    const stale = managed.hold === undefined ? staleMarks(state.realNodes.values(), groupNodes, this.#deps.lease) : [];
    this.#marker.post([...marks, ...stale]);
  }
}
