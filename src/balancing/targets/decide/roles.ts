// What part each binding of one target group plays.

import { type Binding, groupNameIn, isFinalized } from "../../../api/binding.ts";
import type { Problem } from "../../../changes/problem.ts";
import type { TargetsView } from "./cluster.ts";
import { type DesiredTargets, desiredTargetsOf, noDesiredTargets } from "./desired-targets.ts";
import { admit, refusedGeneration } from "./ownership.ts";
import { defaultsOf, type GroupFacts, invalidCode, isPaused, needsFacts, validateBinding } from "./validity.ts";

export interface BindingRoles {
  /** Their targets are kept current. Their defaults are filled in, whether or not those are stored yet. */
  readonly served: readonly Binding[];
  /** Nothing is written for these. One that was served before still keeps its targets and rules. */
  readonly refused: readonly { readonly binding: Binding; readonly problem: Problem; readonly keeps: boolean }[];
  /** Deleted, and waiting for their finalizer to be removed. */
  readonly leaving: readonly Binding[];
}

export function assignRoles(
  bindings: readonly Binding[],
  facts: GroupFacts | undefined,
  allPaused: boolean,
): BindingRoles {
  const present = bindings.filter((binding) => !isFinalized(binding));
  const leaving = present.filter((binding) => binding.isDeleting && !allPaused && !isPaused(binding));
  const validated = present
    .filter((binding) => !leaving.includes(binding))
    .map((stored) => {
      if (!facts || !needsFacts(stored)) return { binding: stored, fault: validateBinding(stored) };
      const binding = { ...stored, spec: { ...stored.spec, ...defaultsOf(stored.spec, facts) } };
      return { binding, fault: validateBinding(binding, facts) };
    });
  // One that an edit has made invalid keeps its claim, or a rival would take its targets.
  const contenders = validated.filter(({ binding, fault }) => !fault || binding.observedGeneration !== undefined);
  const { admitted, refused: rivals } = admit(
    contenders.map(({ binding }) => binding),
    leaving,
  );
  const refused = validated.flatMap(({ binding, fault }) => {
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
  return ready?.reason !== invalidCode && desiredTargetsOf(binding, view, true).keeps !== "all";
}

/** All the desired targets of the group. Empty when no binding may touch it. */
export function allDesiredTargets(
  { served, refused, leaving }: BindingRoles,
  view: TargetsView,
  failOpen: boolean,
): DesiredTargets[] {
  const active = [
    ...served.map((binding) => desiredTargetsOf(binding, view, failOpen)),
    ...leaving.filter((binding) => hadTargets(binding, view)).map((binding) => noDesiredTargets(binding)),
  ];
  const frozen = refused
    .filter(({ keeps }) => keeps)
    .map(({ binding }): DesiredTargets => ({ ...noDesiredTargets(binding), spared: "all" }));
  return active.length > 0 ? [...active, ...frozen] : [];
}
