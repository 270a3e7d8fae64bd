// What part each binding of one target group plays.

import { type Binding, groupNameIn, isAsGoodAsGone } from "../../../api/binding.ts";
import type { Problem } from "../../../changes/problem.ts";
import type { TargetsView } from "./cluster.ts";
import { admit, refusedGeneration } from "./ownership.ts";
import { defaultsOf, faultOf, type GroupFacts, invalidCode, isPaused, needsFacts } from "./validity.ts";
import { emptyWish, type Wish, wishOf } from "./wish.ts";

export interface Roles {
  /** Their targets are kept current. Their defaults are filled in, whether or not those are stored yet. */
  readonly served: readonly Binding[];
  /** Nothing is written for these. One that was served before still keeps its targets and rules. */
  readonly refused: readonly { readonly binding: Binding; readonly problem: Problem; readonly keeps: boolean }[];
  /** Deleted, and waiting for their finalizer to go. */
  readonly leaving: readonly Binding[];
}

export function assignRoles(bindings: readonly Binding[], facts: GroupFacts | undefined, allPaused: boolean): Roles {
  const present = bindings.filter((binding) => !isAsGoodAsGone(binding));
  const leaving = present.filter((binding) => binding.isDeleting && !allPaused && !isPaused(binding));
  const judged = present
    .filter((binding) => !leaving.includes(binding))
    .map((stored) => {
      if (!facts || !needsFacts(stored)) return { binding: stored, fault: faultOf(stored) };
      const binding = { ...stored, spec: { ...stored.spec, ...defaultsOf(stored.spec, facts) } };
      return { binding, fault: faultOf(binding, facts) };
    });
  // One that an edit has made invalid keeps its claim, or a rival would take its targets.
  const contenders = judged.filter(({ binding, fault }) => !fault || binding.observedGeneration !== undefined);
  const { admitted, refused: rivals } = admit(
    contenders.map(({ binding }) => binding),
    leaving,
  );
  const refused = judged.flatMap(({ binding, fault }) => {
    const problem = fault ?? rivals.find(({ subject }) => subject === binding);
    return problem ? [{ binding, problem, keeps: admitted.includes(binding) }] : [];
  });
  return { served: admitted.filter((one) => !refused.some(({ binding }) => binding === one)), refused, leaving };
}

/** Deleting a binding that never worked must not empty a group that something else has filled. */
function hadTargets(binding: Binding, view: TargetsView): boolean {
  const { spec, ready, observedGeneration } = binding;
  if (groupNameIn(spec.targetGroupARN) === undefined || refusedGeneration(binding) !== undefined) return false;
  if (observedGeneration !== undefined) return true;
  return ready?.reason !== invalidCode && wishOf(binding, view, true).keeps !== "all";
}

/** Everything that is asked of the group. Empty when no binding may touch it. */
export function wishesOf({ served, refused, leaving }: Roles, view: TargetsView, failOpen: boolean): Wish[] {
  const active = [
    ...served.map((binding) => wishOf(binding, view, failOpen)),
    ...leaving.filter((binding) => hadTargets(binding, view)).map((binding) => emptyWish(binding)),
  ];
  const frozen = refused
    .filter(({ keeps }) => keeps)
    .map(({ binding }): Wish => ({ ...emptyWish(binding), spared: "all" }));
  return active.length > 0 ? [...active, ...frozen] : [];
}
