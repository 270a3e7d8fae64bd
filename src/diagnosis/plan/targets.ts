// Targets and node rules, evaluated on the bindings as the planned steps would leave them.
import { type Binding, bindingFinalizer, describeGroup, trimBinding } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import type { Step } from "../../balancing/diff/step.ts";
import { isPlanned } from "../../balancing/stacks/decide/forecast.ts";
import { groupKeyOf } from "../../balancing/targets/caches.ts";
import { targetKey } from "../../balancing/targets/decide/desired-targets.ts";
import type { TargetsDeps } from "../../balancing/targets/deps.ts";
import { type BindingReport, inspectBindings, inspectNodeRules } from "../../balancing/targets/index.ts";
import type { Change } from "../../changes/change.ts";
import type { Problem } from "../../changes/problem.ts";
import { attempt, type ReadResult } from "../session/read-result.ts";

/** A binding is refused unless its ARN has the shape of one, which that of a planned group lacks. */
function wellFormed(arn: string): string {
  return isPlanned(arn) ? arn.replace(":targetgroup/", ":elasticloadbalancing:planned:0:targetgroup/") : arn;
}

export function bindingsAfter(present: readonly Binding[], steps: readonly Step[]): Binding[] {
  const bindings = new Map(present.map((binding) => [keyOf(binding), binding]));
  const made: Binding[] = [];
  for (const { write } of steps) {
    if (write.operation === "CreateBinding") {
      const { spec: given, ...metadata } = write.input;
      const spec = { ...given, targetGroupARN: wellFormed(given.targetGroupARN ?? "") };
      made.push(
        trimBinding({
          metadata: { ...metadata, uid: `planned ${keyOf(metadata)}`, finalizers: [bindingFinalizer] },
          spec,
        }),
      );
    }
    if (write.operation !== "ReplaceBinding" && write.operation !== "DeleteBinding") continue;
    const before = bindings.get(keyOf(write.input));
    const isDeleting = write.operation === "DeleteBinding";
    if (before)
      bindings.set(keyOf(before), { ...before, spec: write.input.spec, isDeleting, generation: before.generation + 1 });
  }
  return [...bindings.values(), ...made];
}

/** A node that is removed takes its own targets along, and those of its pods. */
export function removedTargetsOf(
  { desired: { binding, targets } }: BindingReport,
  removals: readonly Change[],
): Change[] {
  return removals.flatMap(({ subject, cause }) => {
    const leaving = targets.filter(({ node }) => subject.kind === "Node" && node?.name === subject.name);
    if (leaving.length === 0) return [];
    const differences = [{ field: "targets", from: leaving.map(targetKey).join(", ") }];
    const resource = describeGroup(binding);
    return [{ action: "update", operation: "DeregisterTargets", resource, differences, cause, subject: binding }];
  });
}

interface TargetsPlan {
  /** Of the selected bindings. */
  readonly reports: readonly BindingReport[];
  readonly nodeRules: ReadResult<{ readonly changes: readonly Change[]; readonly problems: readonly Problem[] }>;
}

/** Node rules are shared, so all bindings count towards them. Only the selected ones' target groups are read. */
export async function planTargets(
  scope: TargetsDeps,
  bindings: readonly Binding[],
  isSelected: (binding: Binding) => boolean,
): Promise<TargetsPlan> {
  const selected = new Set(bindings.filter(isSelected).map(groupKeyOf));
  const skipsRead = (binding: Binding): boolean => isPlanned(groupKeyOf(binding)) || !selected.has(groupKeyOf(binding));
  if (selected.size === 0 && bindings.length > 0)
    return { reports: [], nodeRules: { state: "absent", reason: "No binding is concerned." } };
  const all = await inspectBindings(scope, bindings, skipsRead);
  return {
    reports: all.filter(({ desired }) => isSelected(desired.binding)),
    nodeRules: await attempt(() => inspectNodeRules(scope, all)),
  };
}
