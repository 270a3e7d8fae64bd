// A gate that no label asked for holds a pod only while that protects a target, so it never makes a rollout worse.

import { type Binding, describeGroup } from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import type { LiveTarget, TargetHealth } from "../../../api/targets.ts";
import type { Problem } from "../../../changes/problem.ts";
import type { ServiceObject } from "../../model/objects.ts";
import type { TargetPod } from "./cluster.ts";
import { type DesiredTargets, servicePortOf } from "./desired-targets.ts";
import { type EvaluatedGate, type GateCondition, isUnchecked } from "./gates.ts";
import { isOutsideZones } from "./plan.ts";

/** How long a pod waits for a binding that has never worked. A valid Ingress or Service has its bindings by then. */
export const newBindingWaitMs = 15_000;

/** An NLB has been reported to take this long over a target's first health checks. */
const firstChecksMs = 300_000;

export interface GroupReading {
  readonly service: ServiceObject | "unread" | undefined;
  /** Why the binding as a whole does not work. */
  readonly obstacle: Problem | undefined;
  /** As last read. Undefined when they are unknown. */
  readonly targets: readonly LiveTarget[] | undefined;
  /** They were read just now. Otherwise one that shows as `initial` may long be healthy. */
  readonly isFresh: boolean;
  readonly now: number;
}

const ageOf = (pod: TargetPod, now: number): number => now - (pod.waiting?.createdAt ?? 0);

const opened = (condition: GateCondition, why: string): GateCondition => ({
  open: true,
  reason: condition.reason,
  message: `The readiness gate opened without a healthy target, because ${why}. ${condition.message}`,
  warning: "now",
});

function lacksPort(pod: TargetPod, binding: Binding, service: GroupReading["service"]): boolean {
  const port = typeof service === "object" ? servicePortOf(binding, service)?.targetPort : undefined;
  return typeof port === "string" && !pod.namedPorts.has(port);
}

/** Refused, over a limit, never checked or in a zone that is not served: no wait would make it healthy. */
function isUnusable(health: TargetHealth | undefined): boolean {
  return (
    health !== undefined && (health.state === "absent" || health.state === "unavailable" || isOutsideZones(health))
  );
}

/** Opens those of one binding's gates that protect nothing. */
export function relaxGates(
  desired: DesiredTargets,
  gates: readonly EvaluatedGate[],
  reading: GroupReading,
): EvaluatedGate[] {
  const { binding } = desired;
  const { service, targets, isFresh, now } = reading;
  const obstacle = reading.obstacle ?? desired.problems[0];
  const count = (state: string): number => targets?.filter((target) => target.state === state).length ?? 0;
  const healthy = count("healthy");
  const isNoneHealthy = targets !== undefined && healthy === 0 && (isFresh || (!!obstacle && count("initial") === 0));
  const revisions = new Map(desired.targets.map(({ id, pod }) => [id, pod?.revision]));
  const registeredRevisions = new Set(targets?.map(({ id }) => revisions.get(id)));

  function relax({ pod, condition, health }: EvaluatedGate): GateCondition {
    if (condition.open || !pod.containersReady) return condition;
    if (obstacle && binding.observedGeneration === undefined && ageOf(pod, now) >= newBindingWaitMs) {
      return opened(condition, `TargetGroupBinding ${keyOf(binding)} has never worked`);
    }
    if (lacksPort(pod, binding, service))
      return opened(condition, "the pod has no container port of the name that the Service targets");
    // Each pod that turns Ready may cost the group one healthy target.
    if (isFresh && isUnusable(health) && healthy > gates.length)
      return opened(condition, "the load balancer cannot use this pod, and has others");
    if (!isNoneHealthy) return condition;
    const early = { ...opened(condition, `${describeGroup(binding)} has none to protect`), reason: "NoHealthyTarget" };
    if (obstacle || !isUnchecked(health, binding, now) || ageOf(pod, now) >= firstChecksMs) return early;
    // The pods that this one replaces may serve before it can: an ALB fails open to them, or their first checks end sooner.
    const replacesTargets = [...registeredRevisions].some((revision) => revision !== pod.revision);
    return replacesTargets ? condition : { ...early, warning: "if unhealthy" };
  }
  return gates.map((gate) => ({ ...gate, condition: relax(gate) }));
}

/** For a gate whose binding does not exist. */
export function relaxUnboundGate(pod: TargetPod, condition: GateCondition, now: number): GateCondition {
  return condition.open || ageOf(pod, now) < newBindingWaitMs ? condition : opened(condition, "its binding is late");
}
