// Why a binding's target group cannot serve. The controller, `doctor` and `explain` share this one decision.

import { type Binding, describeGroup, serviceKeyOf } from "../../../api/binding.ts";
import { annotate } from "../../../api/kubectl.ts";
import { keyOf } from "../../../api/ref.ts";
import { matchesSelector, selectorText } from "../../../api/selector.ts";
import { isExcluded } from "../../../api/well-known.ts";
import { type Problem, type ProblemDetails, severityOf } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { type Command, command } from "../../../common/command.ts";
import { clauseOf, listInWords } from "../../../common/text.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { stackOfLabels } from "../../model/stack-id.ts";
import { wordingOf } from "../../model/wording.ts";
import { type BackendPod, longestStartMs, type Workload } from "./backends.ts";
import type { TargetsView } from "./cluster.ts";
import { servicePortOf } from "./desired-targets.ts";
import { type CheckFacts, failedCheckCause, wrongTargetPort } from "./failed-checks.ts";
import { gateAnnotation } from "./objects.ts";
import { type BindingState, type FailingTarget, longestFirstChecksMs, type Symptom, withHealth } from "./symptoms.ts";

/** What is read only when there is a symptom. Undefined is unread. */
export interface OutageFacts extends CheckFacts {
  /** Those of the namespace. */
  readonly workloads?: readonly Workload[];
  readonly unread?: string;
}

export interface BindingHealth {
  readonly outage?: Problem;
  readonly closedGates?: Problem;
  /** Why it is unknown whether there is an outage. */
  readonly unread?: string;
}

interface Outage {
  readonly problem: Problem;
  /** How much longer than usual it must last to count, since a start or a recovery looks the same. */
  readonly extraPatienceMs: number;
}

type Cause = ProblemDetails & { readonly extraPatienceMs?: number };

const describePods = ({ namespace, spec }: ServiceObject): Command =>
  command("kubectl", "-n", namespace, "describe", "pods", "-l", selectorText(spec.selector));

const nameOf = ({ kind, name }: Workload): string => `${kind} ${name}`;

/** A `Recreate` rollout scales the old ReplicaSet to zero, and makes the new one only when its pods are gone. */
function awaitsOldPods(matching: readonly Workload[], pods: readonly BackendPod[], now: number): Workload | undefined {
  const [latest] = matching.toSorted((a, b) => b.revision - a.revision);
  return latest?.ownerReplicas && pods.some(({ endsAt = now }) => now - endsAt > 60_000) ? latest : undefined;
}

/** While the workloads are unread, one that is scaled to zero cannot be ruled out. */
function withoutPods(service: ServiceObject, { pods = [], workloads }: OutageFacts, now: number): Cause | undefined {
  if (!workloads) return undefined;
  const { namespace, spec } = service;
  const matching = workloads.filter(({ podLabels }) => matchesSelector({ matchLabels: spec.selector }, podLabels));
  const blocked = awaitsOldPods(matching, pods, now);
  if (blocked && matching.every(({ replicas }) => replicas === 0)) {
    return {
      code: "NoReadyPods",
      evidence: `${nameOf(blocked)} waits for an old pod that is stuck terminating.`,
      remedy: ["Check its node and its finalizers: ", describePods(service)],
    };
  }
  const wanting = matching.find(({ replicas }) => replicas > 0);
  if (wanting) {
    return {
      code: "NoReadyPods",
      evidence: `${nameOf(wanting)} has not created its pods.`,
      remedy: [
        "Its Events say why, as with a quota or an admission policy: ",
        command("kubectl", "-n", namespace, "get", "events", "--field-selector", "reason=FailedCreate"),
      ],
      // A StatefulSet replaces its pod only once the old one has ended.
      extraPatienceMs: wanting.kind === "StatefulSet" ? longestStartMs : 0,
    };
  }
  // A Deployment keeps its former ReplicaSets at zero. A Rollout points an idle Service at one on purpose.
  const running = new Set(workloads.filter(({ kind, replicas }) => kind === "Deployment" && replicas > 0).map(nameOf));
  if (matching.some((one) => !running.has(nameOf(one)))) return undefined;
  return {
    code: "NoPodsSelected",
    evidence: `Its selector, ${selectorText(spec.selector)}, matches no pod.`,
    remedy: [
      "Correct the selector, or deploy the pods. Compare it with their labels: ",
      command("kubectl", "-n", namespace, "get", "pods", "--show-labels"),
    ],
  };
}

function withoutEndpoints(service: ServiceObject, facts: OutageFacts, now: number): Cause | undefined {
  const { name, spec } = service;
  if (spec.type === "ExternalName") {
    const evidence = "It is of type ExternalName, and a load balancer cannot forward to a DNS name.";
    return {
      code: "NoEndpoints",
      evidence,
      remedy: "Use a Service with a selector, or with endpoints that are IP addresses.",
    };
  }
  if (!spec.selector) {
    const remedy = `Give it a selector, or an EndpointSlice with ready IP addresses and the label kubernetes.io/service-name=${name}.`;
    return { code: "NoEndpoints", evidence: "It has no selector, and no ready endpoint.", remedy };
  }
  const pods = facts.pods?.filter(({ endsAt }) => endsAt === undefined);
  if (pods?.length === 0) return withoutPods(service, facts, now);
  const startingUntil = pods?.reduce((latest, pod) => Math.max(latest, pod.startingUntil), 0) ?? 0;
  return {
    code: "NoReadyPods",
    evidence: "None of its pods is ready.",
    remedy: ["See why: ", describePods(service)],
    extraPatienceMs: now < startingUntil ? longestFirstChecksMs : 0,
  };
}

function withoutNodes({ desired: { binding, targets } }: BindingState, view: TargetsView): Cause {
  const cause = (evidence: string, remedy: Cause["remedy"]): Cause => ({ code: "NoEligibleNodes", evidence, remedy });
  const showLabels = command("kubectl", "get", "nodes", "--show-labels");
  const stack = stackOfLabels(binding.labels);
  const field = stack ? wordingOf[stack.source].nodeSelector : "spec.nodeSelector";
  if (targets.length > 0) {
    const evidence = "Its externalTrafficPolicy is Local, and none of its pods runs on a node that is a target.";
    return cause(evidence, "Run the pods on those nodes, set the policy to Cluster, or use the target type ip.");
  }
  const selected = view.nodes().filter(({ labels }) => matchesSelector(binding.spec.nodeSelector ?? {}, labels));
  if (selected.length === 0)
    return cause(`No node matches ${field}.`, ["Correct it, or label the nodes: ", showLabels]);
  if (selected.every(({ labels }) => isExcluded(labels))) {
    const evidence =
      "Every node has a label that excludes it, such as node.kubernetes.io/exclude-from-external-load-balancers.";
    return cause(evidence, ["Remove that label from some: ", showLabels]);
  }
  return cause("No node that could be a target is a Ready EC2 instance.", "Bring one back, or use the target type ip.");
}

/** The binding's own problem, where that is what keeps targets out. */
function fromProblem(problems: readonly Problem[]): Cause | undefined {
  const found = problems.find((one) => severityOf(one) === "Failed" && one.code !== "TargetsKept") ?? problems[0];
  return found && { code: "NoHealthyTarget", evidence: found.evidence, remedy: found.remedy };
}

const unregistered: Cause = {
  code: "NoHealthyTarget",
  evidence: "Its endpoints are not registered.",
  remedy: "Check that Ballast runs, and that the Service's endpoints are of the target group's address family.",
  extraPatienceMs: longestStartMs,
};

function withoutTargets(
  state: BindingState,
  service: ServiceObject,
  pods: readonly BackendPod[],
  view: TargetsView,
): Cause {
  const { desired, problems, live } = state;
  const { binding, targets, spared } = desired;
  const entry = servicePortOf(binding, service);
  const isInstance = binding.spec.targetType === "instance";
  const isAnyUnregistered = withHealth(targets, live).length < targets.length;
  if (desired.problems.length === 0 && isInstance && !isAnyUnregistered) return withoutNodes(state, view);
  if (entry && !isInstance && spared !== "all" && spared.size > 0) {
    if (service.spec.selector) return wrongTargetPort(service, entry, pods) ?? unregistered;
    const evidence = `Its EndpointSlices have no port${entry.name ? ` named ${entry.name}` : ""}.`;
    return { code: "NoEndpoints", evidence, remedy: "Give their ports the names of the Service's ports." };
  }
  return fromProblem(problems) ?? unregistered;
}

const unchecked = ({ spec }: Binding): Cause => ({
  code: "NoHealthyTarget",
  evidence: "AWS has not finished the first health checks of its targets.",
  remedy: [
    "That takes up to five minutes once the load balancer is active. Follow it: ",
    command("aws", "elbv2", "describe-target-health", "--target-group-arn", spec.targetGroupARN ?? ""),
  ],
  extraPatienceMs: longestFirstChecksMs,
});

const detached = (binding: Binding): Cause => ({
  code: "NoHealthyTarget",
  evidence: "No listener forwards to that group any more.",
  remedy: [
    "Put its listener or rule back. If the group is meant to be unused, delete the binding, or say so: ",
    annotate(binding, gateAnnotation, "false"),
  ],
});

/** Nodes stay registered while they have no pods, and then need their threshold of checks to turn healthy. */
function isRecovering(
  { spec }: Binding,
  service: ServiceObject,
  { group, pods = [] }: OutageFacts,
  now: number,
): boolean {
  const { intervalSeconds = 0, healthyThreshold = 0 } = group?.healthCheck ?? {};
  const isNew = pods.flatMap(({ readySince }) =>
    readySince === undefined ? [] : now - readySince < intervalSeconds * (healthyThreshold + 1) * 1000,
  );
  const isLocal = service.spec.externalTrafficPolicy === "Local";
  return spec.targetType === "instance" && isNew.includes(true) && (isLocal || !isNew.includes(false));
}

function causeOf(
  symptom: Symptom,
  state: BindingState,
  facts: OutageFacts,
  { view, service, now }: { view: TargetsView; service: ServiceObject; now: number },
): Cause | undefined {
  switch (symptom.kind) {
    case "no-endpoints":
      return withoutEndpoints(service, facts, now);
    case "no-targets":
      return withoutTargets(state, service, facts.pods ?? [], view);
    case "detached":
      return detached(state.desired.binding);
    case "unchecked":
      return unchecked(state.desired.binding);
    case "failing": {
      const extraPatienceMs = isRecovering(state.desired.binding, service, facts, now) ? longestStartMs : 0;
      return { ...failedCheckCause(state, symptom.failing, service, facts), extraPatienceMs };
    }
    default:
      return undefined;
  }
}

/** Undefined when the symptom is as asked: the workload is scaled to zero, or no load balancer uses the group. */
export function outageOf(
  symptom: Symptom,
  state: BindingState,
  facts: OutageFacts,
  view: TargetsView,
  now: number,
): Outage | undefined {
  const { binding } = state.desired;
  const service = view.service(serviceKeyOf(binding));
  const isUnused = facts.group?.balancerArns.length === 0 && symptom.kind !== "detached";
  if (typeof service !== "object" || isUnused) return undefined;
  const cause = causeOf(symptom, state, facts, { view, service, now });
  if (!cause) return undefined;
  const { code, remedy, extraPatienceMs = 0 } = cause;
  const evidence = `Service ${keyOf(service)} has no healthy target in ${describeGroup(binding)}. ${cause.evidence}`;
  return { problem: { code, subject: binding, evidence, remedy }, extraPatienceMs };
}

export const closedGateCode = "ReadinessGateClosed";

/** The targets of these waiting pods that AWS has found fault with. */
export function failingAtGates({ desired, live }: BindingState, gates: BindingState["gates"]): FailingTarget[] {
  const waiting = new Set(gates.map(({ pod }) => pod.uid));
  const targets = desired.targets.filter(({ pod }) => pod && waiting.has(pod.uid));
  return withHealth(targets, live).filter(({ health }) => health.state !== "initial" && health.state !== "healthy");
}

/** Why these pods stay at the binding's gate. It names none of them, so that it lasts while they are replaced. */
export function closedGateCause(
  state: BindingState,
  gates: BindingState["gates"],
  facts: OutageFacts,
  view: TargetsView,
): Problem {
  const { binding } = state.desired;
  const service = view.service(serviceKeyOf(binding));
  const failing = failingAtGates(state, gates);
  const reasons = unique(gates.map(({ condition }) => `${condition.reason}: ${clauseOf(condition.message)}`)).sort();
  const { evidence, remedy } =
    typeof service === "object" && failing.length > 0
      ? failedCheckCause(state, failing, service, facts)
      : (fromProblem(state.problems) ?? { ...unchecked(binding), evidence: `${listInWords(reasons, "and", 2)}.` });
  const held = `Pods of Service ${serviceKeyOf(binding)} stay at their readiness gate for ${describeGroup(binding)}.`;
  return { code: closedGateCode, subject: binding, evidence: `${held} ${evidence}`, remedy };
}
