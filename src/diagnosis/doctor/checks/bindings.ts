import {
  type Binding,
  bindingKind,
  describeGroup,
  groupGoneCode,
  removalCommand,
  serviceKeyOf,
} from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import * as kinds from "../../../api/resources.ts";
import { selectorText } from "../../../api/selector.ts";
import { parseTime } from "../../../api/time.ts";
import { stackKey, stackOfLabels } from "../../../balancing/model/stack-id.ts";
import { routeOwnersOf } from "../../../balancing/stacks/decide/binding-problems.ts";
import { gatePrefix, type TargetPod } from "../../../balancing/targets/decide/cluster.ts";
import type { GateCondition } from "../../../balancing/targets/decide/gates.ts";
import { hasUngatedPods } from "../../../balancing/targets/decide/problems.ts";
import { type BindingReport, inspectGates } from "../../../balancing/targets/index.ts";
import type { Problem } from "../../../changes/problem.ts";
import { groupBy } from "../../../common/collections.ts";
import { type Command, command } from "../../../common/command.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { attempt } from "../../session/read-result.ts";
import type { CheckContext } from "../context.ts";
import { type CheckOutput, type Commands, type Finding, fixOf, fromProblem, kubectl, severityFor } from "../finding.ts";

const namesOf = (pods: readonly TargetPod[]): string => listInWords(pods.map(({ name }) => name).sort(), "and", 3);

function withoutGroup(binding: Binding): Finding<"TGB001"> {
  const { targetGroupARN, targetGroupName, serviceRef } = binding.spec;
  return {
    code: "TGB001",
    subject: binding,
    evidence: `AWS has no target group ${targetGroupARN || targetGroupName}. The binding ties Service ${serviceRef.name} to it.`,
    fix: stackOfLabels(binding.labels)
      ? "The controller generated this binding. Delete it, and the controller makes a new group if one is still needed."
      : "Delete the binding. If the group was made anew, create the binding again with the new ARN.",
    commands: [removalCommand(binding)],
  };
}

function* problemsOf({ desired, problems }: BindingReport): Generator<Finding<"TGB001" | "TGB003" | "TGB004">> {
  for (const problem of problems) {
    if (problem.code === groupGoneCode) yield withoutGroup(desired.binding);
    else if (problem.code === "BackendNotFound") yield fromProblem("TGB003", problem);
    else if (problem.code !== "FailedReconcile")
      yield { ...fromProblem("TGB004", problem), severity: severityFor(problem) };
  }
}

/** On the Ingress, Service or route whose requests fail, or on a binding that is the user's own. */
async function* outagesIn(context: CheckContext): CheckOutput<"bindings"> {
  for (const { desired, outage, unread } of await context.health()) {
    if (unread) yield { unchecked: unread };
    if (!outage) continue;
    const stack = stackOfLabels(desired.binding.labels);
    const planned =
      stack && (await context.stacks()).stacks.find((one) => stackKey(one.snapshot.stack) === stackKey(stack));
    for (const subject of planned ? routeOwnersOf(desired.binding, planned.snapshot) : [desired.binding])
      yield fromProblem("TGB005", { ...outage, subject, evidence: `${outage.code}: ${outage.evidence}` });
  }
}

export async function* checkBindings(context: CheckContext): CheckOutput<"bindings"> {
  const { now, patienceMs } = context.options;
  const { reports, skippedChecks } = await context.bindings();
  const notDeleting = reports.filter(({ desired }) => !desired.binding.isDeleting);
  yield* skippedChecks;
  for (const report of notDeleting) yield* problemsOf(report);
  if (notDeleting.length === 0) return;
  const users = new Map(
    (await context.targetGroups()).map((group) => [group.TargetGroupArn, group.LoadBalancerArns ?? []]),
  );
  for (const { desired, live = [] } of notDeleting) {
    const { binding } = desired;
    const isBeingMade = stackOfLabels(binding.labels) && now - (parseTime(binding.createdAt) ?? 0) < patienceMs;
    const balancers = users.get(binding.spec.targetGroupARN);
    // A group in another account is not listed, but its targets tell.
    const isUnattached = balancers
      ? balancers.length === 0
      : live.some(({ description = "" }) => /not configured to receive traffic/.test(description));
    if (!isUnattached || isBeingMade) continue;
    yield {
      code: "TGB002",
      subject: binding,
      evidence: `No listener forwards to ${describeGroup(binding)}, so its targets are never checked, and a gate for it never opens.`,
      fix: "Forward to the group from a listener, or delete the binding.",
      commands: [removalCommand(binding)],
    };
  }
  yield* outagesIn(context);
}

interface Held {
  readonly pod: TargetPod;
  readonly binding: string;
  readonly condition: GateCondition;
  /** Why its target is not healthy. */
  readonly failure?: Problem;
}

async function heldPods(context: CheckContext): Promise<Held[]> {
  const { scope } = await context.balancing();
  const held: Held[] = (await context.health()).flatMap(({ desired, gates, closedGates }) =>
    gates.map((gate) => ({ ...gate, binding: desired.binding.name, failure: closedGates })),
  );
  for (const pod of scope.caches.podCache.values()) {
    const isUnbound = ({ binding: name }: { binding: string }): boolean =>
      !scope.caches.bindings.get(keyOf({ namespace: pod.namespace, name }));
    if (!pod.waiting?.gates.some(isUnbound)) continue;
    held.push(...(await inspectGates(scope, keyOf(pod))).filter(isUnbound).map((gate) => ({ ...gate, pod })));
  }
  return held;
}

function stuckAt({ pod, binding, condition, failure }: Held, pods: readonly TargetPod[]): Finding<"GATE001"> {
  const subject = { kind: bindingKind, namespace: pod.namespace, name: binding };
  const waiting = `${countOf(pods.length, "pod waits", "pods wait")} for ${gatePrefix}${binding}: ${namesOf(pods)}.`;
  const finding = (cause: string, fix: string, next: Command): Finding<"GATE001"> => ({
    code: "GATE001",
    subject,
    evidence: `${waiting} ${cause}`,
    fix,
    commands: [next],
  });
  if (condition.reason === groupGoneCode) {
    const cause = "The binding's target group does not exist, so no target can ever be healthy.";
    return finding(cause, "Deleting the binding opens the gate.", kubectl("delete", subject));
  }
  const { reason, message, obstacle } = condition;
  const cause = `${reason}: ${obstacle?.evidence ?? message}`;
  const explain = command("ballast", "explain", "-n", pod.namespace, `pod/${pod.name}`);
  if (obstacle && !condition.open)
    return { code: "GATE001", subject, evidence: `${waiting} ${cause}`, ...fixOf(obstacle.remedy, explain) };
  if (failure && !condition.open)
    return { code: "GATE001", subject, evidence: `${waiting} ${failure.evidence}`, ...fixOf(failure.remedy, explain) };
  if (!condition.open) return finding(cause, "The gate opens once the load balancer finds the pod healthy.", explain);
  const fix = "The gate should be open, so check that the controller runs. A pod that is replaced gets its gates anew.";
  return finding(cause, fix, kubectl("delete", { kind: "Pod", namespace: pod.namespace, name: pod.name }));
}

/** Undefined when the pod's workload is unknown, or is not one that kubectl restarts. */
async function restartOf(kube: KubeClient, { namespace, name }: TargetPod): Promise<Command | undefined> {
  const ownerOf = async (
    resource: kinds.Resource,
    owned: string,
  ): Promise<{ kind: string; name: string } | undefined> => {
    const read = await attempt(() => kube.get(resource, { namespace, name: owned }));
    return read.state === "read"
      ? read.value?.metadata.ownerReferences?.find(({ controller }) => controller)
      : undefined;
  };
  const direct = await ownerOf(kinds.pods, name);
  const owner = direct?.kind === "ReplicaSet" ? await ownerOf(kinds.replicaSets, direct.name) : direct;
  if (!owner || !["Deployment", "StatefulSet", "DaemonSet"].includes(owner.kind)) return undefined;
  return command("kubectl", "-n", namespace, "rollout", "restart", `${owner.kind.toLowerCase()}/${owner.name}`);
}

export async function* checkGates(context: CheckContext): CheckOutput<"gates"> {
  const { now, patienceMs } = context.options;
  const { reports, skippedChecks } = await context.bindings();
  yield* skippedChecks;
  const isStuck = ({ pod, condition }: Held): boolean =>
    [groupGoneCode, "BindingNotFound"].includes(condition.reason) ||
    (condition.reason !== "FailedReconcile" &&
      pod.containersReady &&
      now - (pod.waiting?.createdAt ?? now) >= patienceMs);
  const stuck = (await heldPods(context)).filter(isStuck);
  for (const alike of groupBy(
    stuck,
    ({ pod, binding, condition }) => `${pod.namespace} ${binding} ${condition.reason}`,
  ).values()) {
    if (alike[0])
      yield stuckAt(
        alike[0],
        alike.map(({ pod }) => pod),
      );
  }

  const { caches } = (await context.balancing()).scope;
  for (const { desired } of reports) {
    const { binding, targets } = desired;
    if (caches.gateInjection.get(binding.namespace) !== "enabled" || !hasUngatedPods(desired)) continue;
    const pods = targets.flatMap(({ pod }) => (pod && !pod.gates.includes(gatePrefix + binding.name) ? [pod] : []));
    const labels = selectorText(caches.services.get(serviceKeyOf(binding))?.spec.selector);
    const restart = pods[0] && (await restartOf(context.session.kube, pods[0]));
    const list = command(
      "kubectl",
      "-n",
      binding.namespace,
      "get",
      "pods",
      "-o",
      "wide",
      ...(labels ? ["-l", labels] : []),
    );
    yield {
      code: "GATE002",
      subject: binding,
      evidence: `${countOf(pods.length, "pod")} started before the binding, or while the webhook was down: ${namesOf(pods)}. Such a pod counts as Ready before the load balancer uses it.`,
      fix: "Restart their workload. If the new pods lack the gate too, the pod webhook is not being reached.",
      commands: restart ? [restart, list] : [list],
    };
  }
}

export async function* checkSecurityGroups(context: CheckContext): CheckOutput<"security-groups"> {
  yield* (await context.bindings()).skippedChecks;
  const { problems } = await context.nodeRules();
  // Every binding with a target behind one interface has the same problem.
  for (const [problem, ...others] of groupBy(problems, ({ evidence }) => evidence).values()) {
    if (!problem) continue;
    const id = problem.about?.eni;
    const finding = fromProblem("NET004", problem);
    const also = others.length > 0 ? ` It affects ${countOf(others.length, "more binding")}.` : "";
    const query = ["--query", "NetworkInterfaces[].Groups"];
    const commands: Commands = id
      ? [command("aws", "ec2", "describe-network-interfaces", "--network-interface-ids", id, ...query)]
      : finding.commands;
    yield { ...finding, evidence: `${problem.evidence}${also}`, commands };
  }
}
