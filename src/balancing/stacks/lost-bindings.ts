import { keyOf } from "../../api/ref.ts";
import { createBinding } from "../diff/bindings.ts";
import type { LiveBinding, Step } from "../diff/step.ts";
import type { LiveStack } from "../model/live.ts";
import { groupsOf } from "../model/routing.ts";
import { type StackId, stackKey } from "../model/stack-id.ts";

/**
 * Generated bindings that have been deleted, as they last were. No model describes those of a broken member,
 * or of a load balancer whose deletion is held, and without them its target groups would stay empty.
 */
export class LostBindings {
  readonly #byStack = new Map<string, LiveBinding[]>();

  note(stack: StackId, { namespace, name, spec }: LiveBinding): void {
    const others = (this.#byStack.get(stackKey(stack)) ?? []).filter(
      (one) => keyOf(one) !== keyOf({ namespace, name }),
    );
    this.#byStack.set(stackKey(stack), [...others, { namespace, name, spec, isDeleting: false }]);
  }

  /** The steps that bring back those whose group still takes requests. The rest are forgotten. */
  restorations(stack: StackId, live: LiveStack, present: readonly LiveBinding[]): Step[] {
    const lost = this.#byStack.get(stackKey(stack));
    if (!lost) return [];
    const attached = groupsOf(live.balancers);
    const bound = new Set(present.map(({ spec }) => spec.targetGroupARN));
    const missed = lost.filter(({ spec: { targetGroupARN: arn = "" } }) => attached.has(arn) && !bound.has(arn));
    if (missed.length > 0) this.#byStack.set(stackKey(stack), missed);
    else this.forget(stack);
    return missed.map((binding) => createBinding(stack, binding));
  }

  forget(stack: StackId): void {
    this.#byStack.delete(stackKey(stack));
  }
}
