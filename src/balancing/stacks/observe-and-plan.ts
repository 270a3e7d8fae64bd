import { type PlanState, planStack, type StackPlan } from "./decide/plan.ts";
import { type ObserveOptions, observe } from "./observe.ts";
import type { StackReader } from "./reader.ts";

/** For a caller that only shows what would happen, and so need not wait for a second read to confirm drift. */
export const previewState: PlanState = { isDriftSuspected: true };

/**
 * Observes and plans, and does so again if the plan needs a fresh read or its deletion is no longer within the limit.
 */
export async function observeAndPlan(
  reader: StackReader,
  options: ObserveOptions,
  state: PlanState,
): Promise<StackPlan> {
  const { deletions } = reader;
  for (;;) {
    const plan = await planStack(await observe(reader, options), state, deletions.recent());
    if (plan.action === "reread") reader.setLive(options.stack, undefined);
    else if (plan.countedDeletion === undefined || deletions.count(plan.countedDeletion)) return plan;
  }
}
