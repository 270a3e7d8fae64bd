import { type Binding, groupGoneCode, serviceKeyOf } from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import { matchesSelector } from "../../../api/selector.ts";
import type { Target, TargetHealth } from "../../../api/targets.ts";
import { parseTime } from "../../../api/time.ts";
import type { Labels } from "../../../api/wire.ts";
import { type Problem, problemMessage } from "../../../changes/problem.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { stackOfLabels } from "../../model/stack-id.ts";
import type { ExpectedBinding } from "../../sources/index.ts";
import { gatePrefix, type TargetPod, type TargetsView } from "./cluster.ts";
import type { DesiredTargets } from "./desired-targets.ts";
import { gateAnnotation, switchOf } from "./objects.ts";
import { refusedGeneration } from "./ownership.ts";
import { isOutsideZones } from "./plan.ts";
import { alreadyBoundCode } from "./validity.ts";

/** The condition that a gate should show. */
export interface GateCondition {
  readonly open: boolean;
  readonly reason: string;
  readonly message: string;
  /** The binding's problem, where that is what decides. */
  readonly obstacle?: Problem;
  /** Of a gate that opens without a healthy target: whether that is worth a Warning, or may yet turn out to be. */
  readonly warning?: "now" | "if unhealthy";
}

export interface EvaluatedGate {
  readonly pod: TargetPod;
  readonly condition: GateCondition;
  readonly health: TargetHealth | undefined;
}

/** All that bears on one waiting gate of a binding that exists. */
interface GateCase {
  /** For the `aws` commands in an obstacle's remedy. */
  readonly region: string;
  readonly pod: TargetPod;
  readonly binding: Binding;
  readonly service: ServiceObject | "unread" | undefined;
  /** Why the binding as a whole does not work. */
  readonly obstacle: Problem | undefined;
  /** Undefined while the pod is not among the desired targets. */
  readonly target: TargetHealth | undefined;
  readonly now: number;
}

export const legacyGatePrefix = "target-health.alb.ingress.k8s.aws";

/** The replica that admitted a pod may have known more than the leader does. This outlasts the difference. */
export const releaseDelayMs = 5000;

/** An invalid Ingress may never get its binding, and must not stop the rollouts of its backends for ever. */
const longestWaitForBindingMs = 300_000;

/** A new target group is in no listener's rules yet, which says nothing about its targets. */
const newGroupMs = 60_000;

// Kubernetes refuses a pod whose gate has a longer name.
const longestGateName = 63;

const opens = (reason: string, message: string): GateCondition => ({ open: true, reason, message });
const waits = (reason: string, message: string): GateCondition => ({ open: false, reason, message });
const neverServes = (code: string | undefined): boolean => code === groupGoneCode || code === alreadyBoundCode;
export const mayServe = (binding: Binding): boolean =>
  !neverServes(binding.ready?.reason) && refusedGeneration(binding) === undefined;
const isSettled = (pod: TargetPod, now: number): boolean => now - (pod.waiting?.createdAt ?? 0) >= releaseDelayMs;

function selects(service: ReturnType<TargetsView["service"]>, labels: Labels | undefined): boolean {
  const selector = service === "unread" ? undefined : service?.spec.selector;
  return Object.keys(selector ?? {}).length > 0 && matchesSelector({ matchLabels: selector }, labels);
}

export function wantsGates(binding: Binding): boolean {
  const { spec, name } = binding;
  return (
    spec.targetType !== "instance" && switchOf(binding, gateAnnotation) !== false && name.length <= longestGateName
  );
}

/** The condition types of the gates that a new pod gets, from its namespace's bindings and those still to come. */
export function gatesForNewPod(
  pod: { readonly namespace: string; readonly labels: Labels | undefined },
  bindings: readonly Binding[],
  expected: readonly ExpectedBinding[],
  view: Pick<TargetsView, "service">,
): string[] {
  const isSelected = ({ name }: { name: string }): boolean =>
    selects(view.service(`${pod.namespace}/${name}`), pod.labels);
  const present = bindings.filter((binding) => !binding.isDeleting);
  const names = new Set(present.map(({ name }) => name));
  const gating = [
    ...present.filter((one) => isSelected(one.spec.serviceRef) && wantsGates(one) && mayServe(one)),
    ...expected.filter((one) => one.targetType === "ip" && !names.has(one.name) && isSelected(one.serviceRef)),
  ];
  return [...new Set(gating.map(({ name }) => gatePrefix + name))].sort();
}

function evaluateGate({ pod, binding, service, obstacle, target, now, region }: GateCase): GateCondition {
  const self = `TargetGroupBinding ${keyOf(binding)}`;
  const serviceName = `Service ${serviceKeyOf(binding)}`;
  if (!wantsGates(binding)) return opens("GateNotNeeded", `${self} does not hold pods at a readiness gate.`);
  if (obstacle)
    return {
      open: neverServes(obstacle.code),
      reason: obstacle.code,
      message: problemMessage(obstacle, region),
      obstacle,
    };
  if (target?.state === "healthy") return opens("TargetHealthy", `The pod is a healthy target of ${self}.`);
  // A generated binding outlasts its last rule, and AWS checks no target of a group that no rule names.
  if (
    target?.state === "unused" &&
    stackOfLabels(binding.labels) &&
    !isOutsideZones(target) &&
    !isUnchecked(target, binding, now)
  )
    return opens("GateNotNeeded", `No load balancer forwards to the target group of ${self}.`);
  if (target) return waits(target.reason ?? "TargetNotHealthy", target.description ?? `The target is ${target.state}.`);
  if (isSettled(pod, now) && service !== "unread") {
    if (!service) return opens("BackendNotFound", `${serviceName}, which ${self} names, does not exist.`);
    if (service.spec.selector && !selects(service, pod.waiting?.labels)) {
      return opens("PodNotSelected", `${serviceName}, which ${self} names, no longer selects the pod.`);
    }
  }
  const { port } = binding.spec.serviceRef;
  return waits(
    "NotRegistered",
    `${self} registers the pod once its containers are ready and it is an endpoint of ${serviceName}, port ${port}.`,
  );
}

/** For a gate whose binding does not exist. `isAwaited` when one is expected, or when that cannot be told. */
export function evaluateUnboundGate(pod: TargetPod, name: string, isAwaited: boolean, now: number): GateCondition {
  const self = `TargetGroupBinding ${pod.namespace}/${name}`;
  if (!isAwaited && isSettled(pod, now)) {
    return opens("BindingNotFound", `${self} does not exist, and no Ingress or Service asks for it.`);
  }
  if (now - (pod.waiting?.createdAt ?? 0) >= longestWaitForBindingMs) {
    return opens("BindingOverdue", `${self} has not appeared in time. The Events of its Ingress or Service say why.`);
  }
  return waits("BindingPending", `${self} does not exist yet. The Events of the pod's Ingress or Service say why.`);
}

/** The conditions of gates that a label asked for, on all the pods that wait at one binding's gate. */
export function evaluateGates(
  desired: DesiredTargets,
  pods: readonly TargetPod[],
  facts: Pick<GateCase, "service" | "obstacle" | "now" | "region"> & {
    healthOf(target: Target): TargetHealth | undefined;
  },
): EvaluatedGate[] {
  if (pods.length === 0) return [];
  const targets = new Map(desired.targets.map((target) => [target.pod?.uid, target]));
  const obstacle = facts.obstacle ?? (facts.service ? desired.problems[0] : undefined);
  return pods.map((pod) => {
    const target = targets.get(pod.uid);
    const health = target && facts.healthOf(target);
    return {
      pod,
      health,
      condition: evaluateGate({ ...facts, pod, binding: desired.binding, obstacle, target: health }),
    };
  });
}

/** Some nodes of a load balancer still use a group that its last rule has just left, and need its old pods. */
export function holdUnusedGates(gates: readonly EvaluatedGate[]): EvaluatedGate[] {
  const held = waits("Target.NotInUse", "The load balancer has just left this target group, and may still use it.");
  return gates.map((gate) => (gate.health?.state === "unused" ? { ...gate, condition: held } : gate));
}

/** Whether AWS has yet to say anything about a target's health. */
export function isUnchecked(health: TargetHealth | undefined, binding: Binding, now: number): boolean {
  const isNewGroup =
    stackOfLabels(binding.labels) !== undefined && now - (parseTime(binding.createdAt) ?? 0) < newGroupMs;
  return !health || health.state === "initial" || (isNewGroup && health.state === "unused" && !isOutsideZones(health));
}
