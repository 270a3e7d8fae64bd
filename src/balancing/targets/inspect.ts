// What the controller would do and why, found by reading alone. For the one-shot commands.

import type { Binding } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import type { LiveTarget, Target, TargetHealth } from "../../api/targets.ts";
import { isAwsError } from "../../aws/errors.ts";
import type { Change } from "../../changes/change.ts";
import type { Problem } from "../../changes/problem.ts";
import { groupBy } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import { unlessForbidden } from "../../kube/errors.ts";
import { groupKeyOf } from "./caches.ts";
import { unreachableProblems } from "./decide/address-targets.ts";
import type { TargetPod } from "./decide/cluster.ts";
import { type DesiredTargets, mayStillServe, noDesiredTargets, targetKey } from "./decide/desired-targets.ts";
import type { GateCondition } from "./decide/gates.ts";
import { planChanges, planTargets, type TargetPlan } from "./decide/plan.ts";
import { keptProblems, limitProblems, overLimitHealth, splitPortProblems, zoneProblems } from "./decide/problems.ts";
import { type RequiredRules, unresolvedRules } from "./decide/required-rules.ts";
import { allDesiredTargets, assignRoles } from "./decide/roles.ts";
import { attributionFromRequired, ruleChange } from "./decide/rules.ts";
import { bindingWarnings, groupGone, isPaused, needsFacts } from "./decide/validity.ts";
import { failureProblem, stateLocationOf, type TargetsDeps } from "./deps.ts";
import { gatesOf, unboundGateOf } from "./gate-states.ts";
import { LiveTargets, readGroupFacts } from "./groups/live.ts";
import { TrackedTargets } from "./groups/tracked.ts";
import { VpcRanges } from "./groups/vpc-ranges.ts";
import { NetworkReader } from "./node-rules/network-reader.ts";
import { RetainedSources } from "./node-rules/retained.ts";
import { grantOperation, revokeOperation } from "./node-rules/writer.ts";

export interface BindingReport {
  /** The targets that it should have. Its binding has the defaults filled in. */
  readonly desired: DesiredTargets;
  /** The group's registered targets. Undefined when they were not read, and `problems` says why. */
  readonly live: readonly LiveTarget[] | undefined;
  readonly changes: readonly Change[];
  readonly problems: readonly Problem[];
  /** The pods that wait at its gate. */
  readonly gates: readonly { readonly pod: TargetPod; readonly condition: GateCondition }[];
}

function reportOn(deps: TargetsDeps, desired: DesiredTargets, obstacle: Problem | undefined): BindingReport {
  const gates = gatesOf(deps, desired, { obstacle, targets: undefined, isFresh: false, healthOf: () => undefined });
  return { desired, live: undefined, changes: [], problems: obstacle ? [obstacle] : [], gates };
}

async function readGroup(deps: TargetsDeps, bindings: readonly Binding[], isEmpty: boolean): Promise<BindingReport[]> {
  const { aws, caches, settings } = deps;
  const asker = assignRoles(bindings, undefined, deps.isPaused).served.find(needsFacts);
  const roles = assignRoles(bindings, asker && (await readGroupFacts(aws.reads, asker)), deps.isPaused);
  const refused = roles.refused.map(({ binding, problem }) => reportOn(deps, noDesiredTargets(binding), problem));
  const allDesired = allDesiredTargets(roles, caches, settings.gate("EndpointsFailOpen"));
  if (!allDesired[0]) return refused;
  const reader = new LiveTargets(deps.clock);
  if (!isEmpty) await reader.read(aws.reads, allDesired[0].binding);
  const live = reader.targets ?? new Map<string, LiveTarget>();
  const owned = await new TrackedTargets(stateLocationOf(deps, deps.kube)).ownedBy(
    allDesired.map(({ binding }) => binding),
  );
  const maxTargets = settings.flag("max-targets-per-target-group");
  const mayServe = (target: Target): boolean => mayStillServe(target, caches);
  const unreachable = await new VpcRanges(deps).unreachable(allDesired);
  const plan: TargetPlan = planTargets({
    allDesired,
    live,
    owned,
    unreachable,
    maxTargets,
    canCover: () => false,
    mayServe,
  });
  const changes = planChanges(allDesired, plan);
  const healthOf = (target: Target): TargetHealth | undefined =>
    live.get(targetKey(target)) ?? (plan.overLimit.includes(target) ? overLimitHealth : undefined);
  const active = allDesired.filter((desired) => !roles.refused.some(({ binding }) => binding === desired.binding));
  const reports = active.map((desired) => ({
    desired,
    gates: gatesOf(deps, desired, { obstacle: undefined, targets: [...live.values()], isFresh: !isEmpty, healthOf }),
    live: [...live.values()],
    changes: changes.filter(({ subject }) => subject === desired.binding),
    problems: [
      ...desired.problems,
      ...keptProblems(desired, plan),
      ...limitProblems(desired, plan),
      ...unreachableProblems(desired.binding, plan.unreachable),
      ...zoneProblems(desired, live),
      ...splitPortProblems(desired.binding, caches),
      ...bindingWarnings(desired.binding),
    ],
  }));
  return [...reports, ...refused];
}

/**
 * Include every binding of a target group, or none: they are evaluated together. They need not exist in the cluster.
 * @param takesAsEmpty spares the read of a group that is yet to be made, or whose targets are of no interest
 */
export async function inspectBindings(
  deps: TargetsDeps,
  bindings: readonly Binding[],
  takesAsEmpty: (binding: Binding) => boolean = () => false,
): Promise<BindingReport[]> {
  const inspect = (group: readonly Binding[]): Promise<BindingReport[]> =>
    readGroup(deps, group, group.every(takesAsEmpty)).catch((error: unknown) =>
      group.map((binding) => {
        const isGone = isAwsError(error, "TargetGroupNotFound");
        const problem = isGone ? groupGone(binding) : failureProblem("FailedReconcile", binding, error);
        return reportOn(deps, noDesiredTargets(binding), problem);
      }),
    );
  return (await mapLimited(groupBy(bindings, groupKeyOf).values(), inspect, 8)).flat();
}

/** The changes to node rules, given the reports on all bindings. A failed read throws an AwsError. */
export async function inspectNodeRules(
  deps: TargetsDeps,
  reports: readonly BindingReport[],
): Promise<{ changes: Change[]; problems: Problem[] }> {
  const network = new NetworkReader(deps);
  await network.complete(
    deps.aws.reads.ec2,
    reports.map(({ desired }) => desired),
  );
  const allRequired = reports.map(({ desired, live }): RequiredRules => {
    if (!live || isPaused(desired.binding)) return unresolvedRules(desired.binding);
    return { ...network.requiredRulesOf(desired), isLeaving: desired.binding.isDeleting };
  });
  const foreign = deps.caches.foreignBindings?.values().map(unresolvedRules) ?? [];
  const retained = new RetainedSources(stateLocationOf(deps, deps.kube), deps.clock);
  const isRead = (await unlessForbidden(retained.refresh(deps.caches.bindings))) !== "forbidden";
  const { grant, revoke, revokeLater } = network.plan([...allRequired, ...foreign], isRead ? retained.sources : []);
  const changes = [
    ...grant.map((rule) => ruleChange(grantOperation, [rule], attributionFromRequired(rule, allRequired))),
    ...[...revoke, ...revokeLater].map((rule) =>
      ruleChange(revokeOperation, [rule], attributionFromRequired(rule, allRequired)),
    ),
  ];
  return { changes: deps.isPaused ? [] : changes, problems: allRequired.flatMap(({ problems }) => problems) };
}

/** Why each of a pod's gates waits, or that it is about to open. */
export async function inspectGates(
  deps: TargetsDeps,
  podKey: string,
): Promise<{ binding: string; condition: GateCondition }[]> {
  const { caches, expectedBindings } = deps;
  const pod = caches.podCache.get(podKey);
  const found: { binding: string; condition: GateCondition }[] = [];
  if (!pod) return found;
  for (const { binding: name } of pod.waiting?.gates ?? []) {
    const binding = caches.bindings.get(keyOf({ namespace: pod.namespace, name }));
    const reports = binding ? await inspectBindings(deps, caches.bindingsByGroup.get(groupKeyOf(binding))) : [];
    const gates = reports.find(({ desired }) => desired.binding.uid === binding?.uid)?.gates;
    const isAwaited = binding !== undefined || expectedBindings(pod.namespace).some((one) => one.name === name);
    const condition = gates?.find((gate) => gate.pod.uid === pod.uid)?.condition;
    found.push({ binding: name, condition: condition ?? unboundGateOf(deps, pod, name, isAwaited) });
  }
  return found;
}
