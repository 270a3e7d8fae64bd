import type { LiveBinding } from "../../diff/step.ts";
import type { LiveStack } from "../../model/live.ts";
import { groupsOf } from "../../model/routing.ts";

/**
 * Of the generated bindings that were deleted, those whose group still takes requests. No model describes the bindings
 * of an invalid member, or of a load balancer whose deletion is held, and without them its target groups stay empty.
 */
export function bindingsToRestore(
  lost: readonly LiveBinding[],
  live: LiveStack,
  present: readonly LiveBinding[],
): LiveBinding[] {
  const attached = groupsOf(live.balancers);
  const bound = new Set(present.map(({ spec }) => spec.targetGroupARN));
  return lost.filter(({ spec: { targetGroupARN: arn = "" } }) => attached.has(arn) && !bound.has(arn));
}
