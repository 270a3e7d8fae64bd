import { runSliced } from "../../common/slices.ts";
import { candidateTaint, stampOf } from "../fit/taints.ts";
import type { ScaleDownGroups, ScaleDownInput } from "./decide/input.ts";
import { cooldownOf, planScaleDown, type ScaleDownPlan } from "./decide/plan.ts";
import type { ScaleDownDeps } from "./deps.ts";
import { type LedgerDeps, RemovalLedger } from "./removal-ledger.ts";

type Readers = Pick<ScaleDownDeps, "policy" | "paused" | "state" | "workloads" | "traffic" | "clock"> & LedgerDeps;
type Memory = Pick<ScaleDownInput, "removing" | "backedOff" | "history" | "unneededSince" | "pastRemovals">;

/** Runs `planScaleDown` in a fork of the cluster state, with the nodes that moves hand over. */
export type ScaleDownPlanner = (input: ScaleDownInput) => Promise<ScaleDownPlan>;

const withoutMoves: ScaleDownPlanner = (input) => input.state.whatIf(() => runSliced(planScaleDown(input)));

/** The timers that soft taints hold, for those no older than `ttlMs`. */
export function timersOnNodes({ state, clock }: Readers, ttlMs: number): Map<string, number> {
  const now = clock.now();
  const timers = new Map<string, number>();
  for (const node of state.realNodes.values()) {
    const since = stampOf(node, candidateTaint);
    if (since !== undefined && since <= now && now - since < ttlMs) timers.set(node.name, since);
  }
  return timers;
}

/** Decides, and writes nothing. */
export async function decideScaleDown(
  deps: Readers,
  managed: ScaleDownGroups,
  memory: Memory,
  planner = withoutMoves,
): Promise<ScaleDownPlan & { inCooldown: boolean }> {
  const { policy, state, workloads, traffic, clock, paused } = deps;
  const now = clock.now();
  const hold = paused ? "Ballast runs with --paused" : (managed.hold ?? workloads.staleness() ?? traffic.staleness());
  const routes = traffic.routes.all.length > 0 ? traffic.routes : undefined;
  const isOverdue = (): boolean => clock.now() - now > policy.simulationMs;
  const input = { ...memory, policy, state, workloads, routes, now, isOverdue, managed: { ...managed, hold } };
  const plan = await planner(input);
  const pausable = policy.delaysAreLocal ? managed.groups : managed.groups.slice(0, 1);
  return { ...plan, inCooldown: policy.enabled && pausable.some((group) => cooldownOf(group, true, input)) };
}

/** What would become of each node, by the timers that the leader shows in its soft taints. It writes nothing. */
export async function assessScaleDown(
  deps: Readers,
  managed: ScaleDownGroups,
  planner?: ScaleDownPlanner,
): Promise<ScaleDownPlan> {
  const unneededSince = timersOnNodes(deps, Number.POSITIVE_INFINITY);
  const pastRemovals = await new RemovalLedger(deps).read(managed);
  const memory = { removing: new Map(), backedOff: new Map(), history: new Map(), unneededSince, pastRemovals };
  return decideScaleDown(deps, managed, memory, planner);
}
