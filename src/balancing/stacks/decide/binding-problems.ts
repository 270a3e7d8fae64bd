import { type Binding, groupGoneCode } from "../../../api/binding.ts";
import { keyOf, type ObjectRef, refOf } from "../../../api/ref.ts";
import type { Problem } from "../../../changes/problem.ts";
import { isProblemCode } from "../../../changes/reasons/index.ts";
import { sourceOf } from "../../sources/index.ts";
import type { StackSnapshot } from "./snapshot.ts";

/** The stack reports or fixes these by itself. */
const notPassedOn = [groupGoneCode, "BackendNotFound"];

/** What the owner of a generated binding should hear of it. */
export function bindingProblem({ ready }: Binding): Pick<Problem, "code" | "evidence"> | undefined {
  const isRelevant = ready?.status === "False" && !notPassedOn.includes(ready.reason);
  if (!isRelevant) return undefined;
  // Another controller may have written the condition.
  return { code: isProblemCode(ready.reason) ? ready.reason : "FailedReconcile", evidence: ready.message };
}

function ownersOf({ namespace, spec }: Binding, { live, translation }: StackSnapshot): readonly ObjectRef[] {
  const resourceId = live.targetGroups.find(({ arn }) => arn === spec.targetGroupARN)?.resourceId;
  const desired = translation.desired?.targetGroups.find((group) => group.resourceId === resourceId);
  if (desired) return [desired.owner];
  // An invalid member's groups are not among those desired.
  const neighbours = translation.members.filter((member) => member.namespace === namespace);
  return neighbours.filter((member) => sourceOf(member).ownsTargetGroup(member, resourceId ?? ""));
}

/** The problems that the stack's bindings show in their status, for the objects that they were generated for. */
export function bindingProblems(snapshot: StackSnapshot, bindings: readonly Binding[]): Problem[] {
  return bindings.flatMap((binding) => {
    const complaint = bindingProblem(binding);
    if (!complaint) return [];
    const remedy = `This comes from TargetGroupBinding ${keyOf(binding)}.`;
    return ownersOf(binding, snapshot).map((owner) => ({ ...complaint, remedy, subject: refOf(owner) }));
  });
}
