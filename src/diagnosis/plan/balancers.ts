// The load balancer part of a plan: stacks, then targets, then node rules.

import type { Binding } from "../../api/binding.ts";
import { describeRef, refOf } from "../../api/ref.ts";
import type { DiffInput } from "../../balancing/diff/input.ts";
import { nameBalancer, pairBalancers, pairTargetGroups } from "../../balancing/diff/pairing.ts";
import type { Step } from "../../balancing/diff/step.ts";
import { isDeletion, usesBackendGroup } from "../../balancing/model/desired.ts";
import { describeStack, type StackId, stackKey } from "../../balancing/model/stack-id.ts";
import { backendGroupName } from "../../balancing/stacks/backend-group.ts";
import { danglingReferenceProblems } from "../../balancing/stacks/dangling-references.ts";
import { type BalancingDeps, leaseRef } from "../../balancing/stacks/deps.ts";
import type { StackReader } from "../../balancing/stacks/reader.ts";
import { changeOf } from "../../balancing/stacks/step-executor.ts";
import type { BindingReport } from "../../balancing/targets/index.ts";
import type { Change } from "../../changes/change.ts";
import { describeProblem } from "../../changes/problem.ts";
import { groupBy } from "../../common/collections.ts";
import { countOf } from "../../common/text.ts";
import { reasonOf } from "../session/read-result.ts";
import type { BalancingView } from "../session/session.ts";
import { type ControllerPlan, type PlannedChange, type Section, sectionOf } from "./section.ts";
import { ownerKeyOf, type Selection } from "./selection.ts";
import { everyStack, type PlannedStack, previewStacks } from "./stacks.ts";
import { bindingsAfter, planTargets, removedTargetsOf } from "./targets.ts";

/** By the name of what is created, the live resource that it stands in for. */
function replacementsIn(diffInput: DiffInput): Map<string, string> {
  const balancers = pairBalancers(diffInput).flatMap(({ desired, live, predecessors: [old] }): [string, string][] =>
    !live && old ? [[`CreateLoadBalancer ${desired.resourceId}`, nameBalancer(old)]] : [],
  );
  const groups = pairTargetGroups(diffInput).flatMap(({ desired, live }): [string, string][] => {
    const old = diffInput.live.targetGroups.find(({ resourceId }) => resourceId === desired.resourceId);
    return !live && old ? [[`CreateTargetGroup ${desired.resourceId}`, `target group ${old.name}`]] : [];
  });
  return new Map([...balancers, ...groups]);
}

export function stackSection({ snapshot, plan, cause, problems }: PlannedStack): Section {
  const { stack, subjects, desiredState } = snapshot;
  const replacements = desiredState && replacementsIn(desiredState.diffInput);
  const changeOfStep = (step: Step, when: PlannedChange["when"]): PlannedChange => {
    const { operation, input } = step.write;
    const replaces = "resourceId" in input ? replacements?.get(`${operation} ${input.resourceId}`) : undefined;
    return { ...changeOf(step, cause, subjects[0]), when, replaces };
  };
  const access = plan.steps.length > 0 ? (snapshot.access?.changes ?? []) : [];
  const holds = plan.waits.filter(({ until }) => until === "edit");
  return sectionOf(describeStack(stack), {
    changes: [
      ...plan.steps.map((step) => changeOfStep(step, plan.later.includes(step) ? "later" : "now")),
      ...plan.held.map((step) => changeOfStep(step, "held")),
    ],
    access: [
      ...new Map(access.map(({ route, kind, widens, text }) => [route + text, { route, kind, widens, text }])).values(),
    ],
    holds: [
      ...new Map(
        holds.map(({ code, resource, evidence, remedy }) => [evidence, { code, resource, evidence, remedy }]),
      ).values(),
    ],
    problems,
    remarks: plan.waits.filter(({ code }) => code === "Overlapping").map(describeProblem),
  });
}

const dueNow = (change: Change): PlannedChange => ({
  ...change,
  subject: refOf(change.subject),
  when: "now",
});

/** A binding whose group could not be read leaves the plan incomplete, and is no fault of the binding. */
const wasUnread = ({ code }: { readonly code: string }): boolean => code === "FailedReconcile";

export function unreadTargets(reports: readonly BindingReport[]): string[] {
  return reports
    .flatMap(({ problems }) => problems.filter(wasUnread))
    .map(({ subject, evidence }) => `${describeRef(subject)}: ${evidence}`);
}

export function withTargets(
  section: Section,
  reports: readonly BindingReport[],
  removals: readonly Change[] = [],
): Section {
  const all = reports.flatMap(({ desired, changes }) => changes.map((change) => ({ desired, change })));
  const deletesLater = new Set(section.changes.filter(({ when }) => when === "later").map(({ resource }) => resource));
  const changes = all.map(
    ({ desired, change }): PlannedChange => ({
      ...dueNow(change),
      when: deletesLater.has(describeRef(desired.binding)) ? "later" : "now",
    }),
  );
  const problems = reports.flatMap((report) => report.problems).filter((problem) => !wasUnread(problem));
  const removedTargets = reports
    .flatMap((report) => removedTargetsOf(report, removals))
    .map((change): PlannedChange => ({ ...dueNow(change), when: "later" }));
  return {
    ...section,
    changes: [...section.changes, ...changes, ...removedTargets],
    problems: [...section.problems, ...problems],
  };
}

/** Every stack's plan has the same step for the security group that they share. One of them makes it. */
function withSharedStepOnce(sections: readonly Section[], resource: string): Section[] {
  const shared = sections.flatMap(({ changes }) => changes).filter((change) => change.resource === resource);
  const made = shared.find(({ when }) => when !== "held") ?? shared[0];
  return sections.map((section) => ({
    ...section,
    changes: section.changes.filter((change) => change.resource !== resource || change === made),
  }));
}

/** The shared security group is deleted with the last load balancer that uses it. */
async function sharedGroupRemoval(
  reader: StackReader,
  stacks: readonly StackId[],
  previews: readonly PlannedStack[],
  resource: string,
): Promise<Section[]> {
  const { settings, context } = reader.deps;
  const deletions = ({ plan }: PlannedStack): number =>
    plan.steps.filter(({ write }) => write.operation === "DeleteLoadBalancer").length;
  const needsIt = (planned: PlannedStack): boolean => {
    const { desiredState, live } = planned.snapshot;
    return desiredState && !isDeletion(desiredState.diffInput.desired)
      ? usesBackendGroup(desiredState.diffInput.desired)
      : live.balancers.length > deletions(planned);
  };
  const isLast = previews.length === stacks.length && previews.some(deletions) && !previews.some(needsIt);
  if (!isLast || settings.flag("backend-security-group") || !(await reader.backendGroup.inspect(context.aws.reads)).id)
    return [];
  const cause = { kind: "edit", detail: "no load balancer uses it" } as const;
  const removal = {
    action: "delete",
    operation: "DeleteSecurityGroup",
    resource,
    differences: [],
    cause,
    subject: leaseRef(reader.deps),
  } as const;
  return [sectionOf("Shared by all load balancers", { changes: [{ ...removal, when: "later" }] })];
}

/** Of the objects that belong to no stack. */
function unservedSections(deps: BalancingDeps, selection: Selection): Section[] {
  const { objects, context } = deps;
  const selected = objects.all().filter((object) => selection.object(object, objects));
  const problems = [
    ...objects.unclaimedProblems(selected, context.clock.now()),
    ...danglingReferenceProblems(deps).filter(({ subject }) => selection.child(subject)),
  ];
  return [...groupBy(problems, ({ subject }) => describeRef(subject))].map(([title, own]) =>
    sectionOf(title, { problems: own }),
  );
}

/** @param removals the instances that the autoscaler would terminate */
export async function planBalancers(
  view: BalancingView,
  selection: Selection,
  progress: (text: string) => void,
  removals: readonly Change[] = [],
): Promise<ControllerPlan> {
  const { reader, scope, endpointsUnread, gatewaysUnread } = view;
  const { objects, bindings, settings } = reader.deps;
  progress("Listing load balancers");
  const { stacks, unknown, unread } = await everyStack(view);
  // Without a sign that any Gateway is Ballast's, a user who may not list them still gets a whole plan.
  const missesGateways = unknown.length > 0;
  if (missesGateways) unread.push(`Gateways: ${gatewaysUnread}`);
  const selected = stacks.filter((stack) => selection.stack(stack, objects));
  progress(`Reading ${countOf(selected.length, "load balancer")}`);
  const previews: PlannedStack[] = [];
  for (const { stack, outcome } of await previewStacks(reader, selected)) {
    if (outcome.state === "unread") unread.push(`${describeStack(stack)}: ${outcome.reason}`);
    if (outcome.state !== "read") continue;
    previews.push(outcome.value);
    unread.push(
      ...(outcome.value.snapshot.desiredState?.unread ?? []).map(
        (error) => `${describeStack(stack)}: ${reasonOf(error)}`,
      ),
    );
  }

  const shown = new Set(previews.map(({ snapshot }) => stackKey(snapshot.stack)));
  const homeOf = (binding: Binding): string | undefined => [ownerKeyOf(binding)].find((key) => key && shown.has(key));
  const future = bindingsAfter(
    bindings.values(),
    previews.flatMap(({ plan }) => plan.steps),
  );
  progress("Reading targets and node rules");
  const { reports, nodeRules } = endpointsUnread
    ? { reports: [], nodeRules: { state: "unread", reason: endpointsUnread } as const }
    : await planTargets(scope, future, (binding) => homeOf(binding) !== undefined || selection.binding(binding));
  if (nodeRules.state === "unread")
    unread.push(`${endpointsUnread ? "Targets and node rules" : "Node rules"}: ${nodeRules.reason}`);
  unread.push(...unreadTargets(reports));

  const byHome = groupBy(reports, ({ desired }) => homeOf(desired.binding));
  const sharedGroup = `security group ${backendGroupName(settings.cluster)}`;
  const ofStacks = previews.map((planned) =>
    withTargets(stackSection(planned), byHome.get(stackKey(planned.snapshot.stack)) ?? [], removals),
  );
  const sections = [
    ...withSharedStepOnce(ofStacks, sharedGroup),
    ...unservedSections(reader.deps, selection),
    ...(byHome.get(undefined) ?? []).map((report) =>
      withTargets(sectionOf(describeRef(report.desired.binding), {}), [report], removals),
    ),
    ...(nodeRules.state === "read"
      ? [
          sectionOf("Node security groups", {
            changes: nodeRules.value.changes.map(dueNow),
            problems: nodeRules.value.problems,
          }),
        ]
      : []),
    ...(await sharedGroupRemoval(reader, [...stacks, ...unknown], previews, sharedGroup)),
  ];
  const caveats = gatewaysUnread && !missesGateways ? [`Gateways were not evaluated. ${gatewaysUnread}`] : [];
  return { sections, unread, caveats };
}
