import type { ChangeReason } from "../groups/index.ts";
import type { LaunchDeps } from "./deps.ts";

/** Stores the termination first, so that a new leader whose listing lags does not lower the desired capacity again. */
export async function terminateRecorded(
  { store, writer, clock }: LaunchDeps,
  { group, instanceId, replace, ...why }: ChangeReason & { group: string; instanceId: string; replace?: boolean },
): Promise<void> {
  store.edit((draft) => {
    const others = (draft.terminations ?? []).filter(({ instance }) => instance !== instanceId);
    draft.terminations = [...others, { group, instance: instanceId, at: clock.now() }];
  });
  // The loop stores the record again and reports the failure. A drained node need not wait for that.
  await store.save().catch(() => {});
  await writer.terminate(group, instanceId, why, { replace });
}
