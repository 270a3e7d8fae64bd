import type { Reason } from "../groups/index.ts";
import type { Hands } from "./deps.ts";

/** Stores the termination first, so that a new leader whose listing lags does not lower the desired capacity again. */
export async function terminateRecorded(
  { store, writer, clock }: Hands,
  { group, instanceId, replace, ...why }: Reason & { group: string; instanceId: string; replace?: boolean },
): Promise<void> {
  const others = (store.ledger.terminations ?? []).filter(({ instance }) => instance !== instanceId);
  store.ledger.terminations = [...others, { group, instance: instanceId, at: clock.now() }];
  // The loop stores the record again and reports the failure. A drained node need not wait for that.
  await store.save().catch(() => {});
  await writer.terminate(group, instanceId, why, { replace });
}
