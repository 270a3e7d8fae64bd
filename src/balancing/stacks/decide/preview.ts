import type { Step, Wait } from "../../diff/step.ts";
import { forecastOf } from "./forecast.ts";
import type { StackPlan } from "./plan.ts";

/** What `apply` would do with a plan. */
export interface StackPreview {
  /** In order, those that follow a wait included. */
  readonly steps: readonly Step[];
  /** Those of `steps` that follow a wait. */
  readonly later: readonly Step[];
  readonly held: readonly Step[];
  /** Of the steps, so without the snapshot's. */
  readonly waits: readonly Wait[];
}

export async function previewStack({
  action,
  snapshot: { desiredState },
  exempt,
  held,
}: StackPlan): Promise<StackPreview> {
  if (action === "apply" && desiredState) {
    const { now, later, waits } = await forecastOf(desiredState);
    return { steps: [...now, ...later], later, held: [], waits };
  }
  const steps = exempt.flatMap((step) => [step, ...(step.next ?? [])]);
  return { steps, later: [], held: held?.steps ?? [], waits: held ? [held.wait] : [] };
}
