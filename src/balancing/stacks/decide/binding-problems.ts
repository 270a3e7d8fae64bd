import { type Binding, groupGoneCode } from "../../../api/binding.ts";
import { describeRef, keyOf, type ObjectRef, refOf } from "../../../api/ref.ts";
import type { Problem } from "../../../changes/problem.ts";
import { isProblemCode } from "../../../changes/reasons/index.ts";
import { groupsForwardedTo } from "../../model/routing.ts";
import type { Translation } from "../../model/translation.ts";
import { sourceOf } from "../../sources/index.ts";
import type { StackSnapshot } from "./snapshot.ts";

/** The stack reports or fixes these by itself. */
const notPassedOn = [groupGoneCode, "BackendNotFound"];

type Complaint = Pick<Problem, "code" | "evidence">;

/** Another controller may have written the condition. */
const complaintIn = ({ reason, message }: NonNullable<Binding["ready"]>): Complaint => ({
  code: isProblemCode(reason) ? reason : "FailedReconcile",
  evidence: message,
});

/** What the owner of a generated binding should hear of it, besides an outage. */
export function bindingProblem({ ready, outage }: Binding): Complaint | undefined {
  const isRelevant = ready?.status === "False" && ![...notPassedOn, outage?.reason].includes(ready.reason);
  return isRelevant ? complaintIn(ready) : undefined;
}

/** Upstream leaves the Serving condition as it is when it sets Ready. */
export const bindingOutage = ({ ready, outage }: Binding): Complaint | undefined =>
  outage && ready?.status === "False" ? complaintIn(outage) : undefined;

/** Nothing puts back the target group of a user's own binding, so losing one that was in use is an outage too. */
export function ownBindingOutage(binding: Binding): Complaint | undefined {
  const { ready, observedGeneration } = binding;
  return ready?.reason === groupGoneCode && observedGeneration !== undefined
    ? complaintIn(ready)
    : bindingOutage(binding);
}

const isContributor = (owner: ObjectRef, { members }: Translation): boolean =>
  !members.some(({ kind }) => kind === owner.kind);

function ownersOf({ spec }: Binding, { live, translation }: StackSnapshot): readonly ObjectRef[] {
  const resourceId = live.targetGroups.find(({ arn }) => arn === spec.targetGroupARN)?.resourceId;
  const desired = translation.desired?.targetGroups.find((group) => group.resourceId === resourceId);
  if (desired) return [desired.owner];
  // An invalid owner's groups are not among those desired, and its rules name them by ARN.
  const routing = (translation.desired?.balancers ?? [])
    .flatMap(({ listeners }) => listeners)
    .flatMap(({ rules, defaultActions, defaultOwner }) => [...rules, { actions: defaultActions, owner: defaultOwner }])
    .find(({ actions }) => groupsForwardedTo(actions).includes(spec.targetGroupARN ?? ""));
  if (routing?.owner && isContributor(routing.owner, translation)) return [routing.owner];
  return translation.members.filter((member) => sourceOf(member).ownsTargetGroup(member, resourceId ?? ""));
}

/** The objects that lose requests when a generated binding has no healthy target. At weight zero there is none. */
export function routeOwnersOf(binding: Binding, snapshot: StackSnapshot): readonly ObjectRef[] {
  const isWeighted = snapshot.live.balancers
    .flatMap(({ listeners }) => listeners)
    .flatMap(({ defaultActions, rules }) => [...defaultActions, ...rules.flatMap(({ actions }) => actions)])
    .flatMap((action) => (action.type === "forward" ? action.groups : []))
    .some(({ group, weight }) => group === binding.spec.targetGroupARN && weight !== 0);
  return isWeighted ? ownersOf(binding, snapshot) : [];
}

/** A condition's message already ends with its remedy. */
export const passedOn = (owner: ObjectRef, complaint: Complaint): Problem => ({
  ...complaint,
  remedy: "",
  subject: refOf(owner),
});

/** Whoever runs the load balancer hears of a contributor's outage too. */
function outageOn(owner: ObjectRef, outage: Complaint, { translation }: StackSnapshot): Problem[] {
  const relayed = { ...outage, evidence: `${describeRef(owner)}: ${outage.evidence}` };
  const members = isContributor(owner, translation) ? translation.members : [];
  return [passedOn(owner, outage), ...members.map((member) => passedOn(member, relayed))];
}

/** The problems that the stack's bindings show in their status, for the objects that they were generated for. */
export function bindingProblems(snapshot: StackSnapshot, bindings: readonly Binding[]): Problem[] {
  return bindings.flatMap((binding) => {
    const [complaint, outage] = [bindingProblem(binding), bindingOutage(binding)];
    // The binding's message comes last, since it may end in a command. As evidence, it is raised again when it changes.
    const relayed = complaint && {
      ...complaint,
      evidence: `TargetGroupBinding ${keyOf(binding)} reports: ${complaint.evidence}`,
    };
    return [
      ...(relayed ? ownersOf(binding, snapshot).map((owner) => passedOn(owner, relayed)) : []),
      ...(outage ? routeOwnersOf(binding, snapshot).flatMap((owner) => outageOn(owner, outage, snapshot)) : []),
    ];
  });
}
