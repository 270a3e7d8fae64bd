import { countOf, listInWords } from "../../common/text.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import type { ScaleDownInput } from "../down/decide/input.ts";
import type { ScaleDownPlan } from "../down/decide/plan.ts";
import { type ClusterState, nodeRef } from "../fit/index.ts";
import type { ScaleUpRequest } from "../up/decide/requests.ts";
import type { MoveEvent, MovesMemory } from "./decide/input.ts";
import { noMemory } from "./decide/move.ts";
import type { Move } from "./decide/record.ts";
import { MoveDecider, type MovesObservation } from "./decider.ts";
import type { MoveDeps } from "./deps.ts";
import type { MoveMetrics } from "./metrics.ts";

interface MoveControllerDeps
  extends Omit<MoveDeps, "kube">,
    Pick<LeaderContext, "kube" | "dryRun" | "reporter" | "executor"> {
  readonly state: ClusterState;
  readonly moveMetrics: MoveMetrics;
}

/** What one step leaves for the loop to do. */
export interface MovesOutcome {
  readonly scaleDown: ScaleDownPlan;
  /** They are in the stored record. */
  readonly requests: readonly ScaleUpRequest[];
  /** A move has begun or been given up, so the next step has more to do. */
  readonly isBusy: boolean;
  /** Why the record could not be stored. No move has been advanced. */
  readonly error?: unknown;
}

function describeMove({ nodes, launches, evictions }: Move): string {
  const old = `${nodes.length === 1 ? "node" : "nodes"} ${listInWords(
    nodes.map(({ name }) => name),
    "and",
    5,
  )}`;
  const added = launches.map(({ group, nodes, needed = nodes }) => `${countOf(needed, "new node")} of group ${group}`);
  return `${countOf(evictions, "pod")} from ${old} to ${added.length > 0 ? listInWords(added) : "the nodes that stay"}`;
}

/** Moves, while leader. Of all that plans them, only it keeps the record that a plan returns. */
export class MoveController {
  readonly decider: MoveDecider;
  readonly #deps: MoveControllerDeps;
  #memory: MovesMemory = { planner: noMemory, timers: {} };

  /** @param owner the name of the Lease */
  constructor(deps: MoveControllerDeps, owner: string) {
    this.#deps = deps;
    this.decider = new MoveDecider(deps, owner);
  }

  /** Decides, and stores the record before anything is launched or removed by it. */
  async step(observation: MovesObservation, down: ScaleDownInput): Promise<MovesOutcome> {
    const { dryRun, executor, reporter, moveMetrics } = this.#deps;
    const { store } = this.decider;
    const { record, memory, scaleDown, requests, events, ...decision } = await this.decider.decide(
      observation,
      down,
      this.#memory,
    );
    this.#memory = memory;
    reporter.report("moves", decision.problems);
    if (dryRun) executor.preview("moves", decision.changes);
    try {
      if (!dryRun) await store.save(record);
    } catch (error) {
      const due = scaleDown.due.filter(({ move, isUndo }) => move === undefined && !isUndo);
      return { scaleDown: { ...scaleDown, due }, requests: [], isBusy: false, error };
    } finally {
      moveMetrics.show(store.record, decision.retiring);
    }
    if (dryRun) return { scaleDown, requests: [], isBusy: false };
    moveMetrics.count(events);
    for (const event of events) this.#announce(event);
    return { scaleDown, requests, isBusy: events.length > 0 };
  }

  #announce({ move, result, why }: MoveEvent): void {
    const { reporter, state, statusRef } = this.#deps;
    // The removal's own Events say all there is to say.
    if (move.evictions === 0 && move.launches.length === 0) return;
    const what = describeMove(move);
    const old = move.nodes.flatMap(({ name }) => state.realNodes.get(name) ?? []).map(nodeRef);
    if (result === "completed") reporter.note(statusRef, "MoveCompleted", `Moved ${what}.`);
    if (result === "fruitless")
      reporter.note(statusRef, "MoveCompleted", `Moved ${what}, but ${why}. Such moves back off.`);
    for (const subject of [statusRef, ...old]) {
      if (result === "started") reporter.note(subject, "MoveStarted", `Moving ${what}, because ${move.cause}.`);
      if (result === "abandoned") reporter.note(subject, "MoveAbandoned", `Gave up moving ${what}, as ${why}.`);
    }
  }
}
