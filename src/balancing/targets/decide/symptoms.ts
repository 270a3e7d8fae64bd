// What the caches and the last read of a group show to be wrong, before anything is read to find out why.

import { type Binding, serviceKeyOf } from "../../../api/binding.ts";
import type { LiveTarget, TargetHealth } from "../../../api/targets.ts";
import { parseTime } from "../../../api/time.ts";
import type { Problem } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { stackOfLabels } from "../../model/stack-id.ts";
import type { Slice, SliceEndpoint, TargetsView } from "./cluster.ts";
import { type DesiredTarget, type DesiredTargets, targetKey } from "./desired-targets.ts";
import type { EvaluatedGate } from "./gates.ts";
import { gateAnnotation, switchOf } from "./objects.ts";
import { isOutsideZones } from "./plan.ts";

/** One binding, as its reconcile or a one-shot command has found it. */
export interface BindingState {
  readonly desired: DesiredTargets;
  /** All of the group's registered targets. */
  readonly live: readonly LiveTarget[];
  /** They were healthy, before no listener used them. */
  readonly wereServing?: boolean;
  readonly problems: readonly Problem[];
  readonly gates: readonly Omit<EvaluatedGate, "health">[];
}

export interface FailingTarget {
  readonly target: DesiredTarget;
  readonly health: TargetHealth;
}

/**
 * - `no-endpoints`: the Service has nothing ready behind it.
 * - `no-targets`: it has, and none of that is a registered target that could serve.
 * - `failing`: AWS has checked the targets, or will not, and none is healthy.
 * - `unchecked`: their first health checks are under way.
 * - `unused`: no listener forwards to the group.
 * - `detached`: one did, and the group is the user's own, so Ballast will not put that back.
 * - `unknown`: a cache is behind.
 */
export type Symptom =
  | { readonly kind: "none" | "unknown" | "unused" | "detached" | "unchecked" | "no-endpoints" | "no-targets" }
  | { readonly kind: "failing"; readonly failing: readonly FailingTarget[] };

/** Long enough for AWS to provision an NLB, and then to check its first targets. */
export const longestFirstChecksMs = 600_000;

const serves = ({ state, reason }: TargetHealth): boolean =>
  state === "healthy" || reason === "Target.HealthCheckDisabled";

const isInIdleGroup = (health: TargetHealth): boolean => health.reason === "Target.NotInUse" && !isOutsideZones(health);

/** `unavailable` is AWS's own failure to tell. */
const fails = (health: TargetHealth): boolean =>
  health.state.startsWith("unhealthy") || (health.state === "unused" && !isInIdleGroup(health));

const readyIn = (slice: Slice | undefined): SliceEndpoint[] =>
  slice?.endpoints.filter(({ ready, terminating }) => ready && !terminating) ?? [];

const readyEndpoints = (serviceKey: string, view: TargetsView): SliceEndpoint[] =>
  view.slicesOf(serviceKey).flatMap(readyIn);

/**
 * What a change of endpoints means for instance targets.
 * - `program`: another port or revision now answers their health checks.
 * - `hosts`: other nodes run the ready pods.
 */
export function backendChange(
  now: Slice | undefined,
  before: Slice | undefined,
  view: TargetsView,
): "program" | "hosts" | undefined {
  const programsOf = (slice: Slice | undefined): string[] =>
    readyIn(slice).map(({ pod: key = "" }) => {
      const pod = view.pod(key);
      return `${slice?.ports.map(({ port }) => port).sort()} ${typeof pod === "object" ? pod.revision : ""}`;
    });
  const known = new Set(programsOf(before));
  if (programsOf(now).some((one) => !known.has(one))) return "program";
  const hostsOf = (slice: Slice | undefined): string =>
    unique(readyIn(slice).map(({ node }) => node))
      .sort()
      .join();
  return hostsOf(now) === hostsOf(before) && readyIn(now).length > 0 === known.size > 0 ? undefined : "hosts";
}

export function withHealth(targets: readonly DesiredTarget[], live: readonly LiveTarget[]): FailingTarget[] {
  const byKey = new Map(live.map((one) => [targetKey(one), one]));
  return targets.flatMap((target) => {
    const health = byKey.get(targetKey(target));
    return health ? [{ target, health }] : [];
  });
}

/** Under `externalTrafficPolicy: Local`, a node without a pod is meant to fail its health check. */
function ableToServe(desired: DesiredTargets, service: ServiceObject, view: TargetsView): readonly DesiredTarget[] {
  const { binding, targets } = desired;
  if (binding.spec.targetType !== "instance" || service.spec.externalTrafficPolicy !== "Local") return targets;
  const hosts = new Set(readyEndpoints(serviceKeyOf(binding), view).map(({ node }) => node));
  return targets.filter(({ node }) => hosts.has(node?.name));
}

function isDetached(binding: Binding, wereServing = false): boolean {
  const isMeant = stackOfLabels(binding.labels) !== undefined || switchOf(binding, gateAnnotation) === false;
  return !isMeant && (wereServing || binding.outage !== undefined);
}

export function symptomOf({ desired, live, wereServing }: BindingState, view: TargetsView): Symptom {
  const { binding, targets, spared } = desired;
  const key = serviceKeyOf(binding);
  const service = view.service(key);
  if (service === "unread" || spared === "all") return { kind: "unknown" };
  if (!service || binding.isDeleting) return { kind: "none" };
  const isInstance = binding.spec.targetType === "instance";
  // A node may pass its health check with no pod behind its node port.
  const isHollow = (): boolean =>
    isInstance && !binding.spec.multiClusterTargetGroup && readyEndpoints(key, view).length === 0;
  if (live.length > 0 && live.every(isInIdleGroup))
    return { kind: isDetached(binding, wereServing) ? "detached" : "unused" };
  if (isHollow()) return { kind: "no-endpoints" };
  if (live.some(serves)) return { kind: "none" };
  if ((isInstance || targets.length === 0) && readyEndpoints(key, view).length === 0) return { kind: "no-endpoints" };
  const registered = withHealth(ableToServe(desired, service, view), live);
  if (registered.length === 0) return { kind: "no-targets" };
  const failing = registered.filter(({ health }) => fails(health));
  // Pods in a zone that is not served say nothing about those that are still being checked.
  const isDecided = failing.length === registered.length || failing.some(({ health }) => !isOutsideZones(health));
  return isDecided ? { kind: "failing", failing } : { kind: "unchecked" };
}

/** From when a pod with ready containers has waited too long at its gate. */
export function gateOverdueAt(
  binding: Binding,
  { pod, condition }: BindingState["gates"][number],
  patienceMs: number,
): number | undefined {
  if (condition.open || !pod.containersReady || !pod.waiting) return undefined;
  const { reason, message, obstacle } = condition;
  const isIdle = isInIdleGroup({ state: "unused", reason, description: message }) && stackOfLabels(binding.labels);
  const isRefused = obstacle !== undefined || (reason.startsWith("Target") && !isIdle);
  const since = Math.max(pod.waiting.readySince ?? pod.waiting.createdAt, parseTime(binding.createdAt) ?? 0);
  return since + Math.max(patienceMs, isRefused ? 0 : longestFirstChecksMs);
}
