// What the gates of waiting pods should show. The leader and the one-shot commands share it.

import { serviceKeyOf } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import type { Target, TargetHealth } from "../../api/targets.ts";
import { propagationMs } from "../diff/propagation.ts";
import type { TargetPod } from "./decide/cluster.ts";
import { type GroupReading, relaxGates, relaxUnboundGate } from "./decide/default-gates.ts";
import type { DesiredTargets } from "./decide/desired-targets.ts";
import {
  type EvaluatedGate,
  evaluateGates,
  evaluateUnboundGate,
  type GateCondition,
  holdUnusedGates,
} from "./decide/gates.ts";
import type { TargetsDeps } from "./deps.ts";

export interface TargetsReading extends Pick<GroupReading, "obstacle" | "targets" | "isFresh"> {
  healthOf(target: Target): TargetHealth | undefined;
  readonly unusedSince?: number;
}

export function gatesOf(
  { aws, caches, clock, settings }: TargetsDeps,
  desired: DesiredTargets,
  reading: TargetsReading,
): EvaluatedGate[] {
  const { binding } = desired;
  const facts = { ...reading, service: caches.service(serviceKeyOf(binding)), now: clock.now(), region: aws.region };
  const gates = evaluateGates(desired, caches.podsByWaitingGate.get(keyOf(binding)), facts);
  const isStillInUse = facts.now - (reading.unusedSince ?? Number.NEGATIVE_INFINITY) < propagationMs({ settings });
  if (isStillInUse) return holdUnusedGates(gates);
  return gates.length > 0 && caches.hasDefaultGates(binding.namespace) ? relaxGates(desired, gates, facts) : gates;
}

export function unboundGateOf(
  { caches, clock }: TargetsDeps,
  pod: TargetPod,
  name: string,
  isAwaited: boolean,
): GateCondition {
  const condition = evaluateUnboundGate(pod, name, isAwaited, clock.now());
  return caches.hasDefaultGates(pod.namespace) ? relaxUnboundGate(pod, condition, clock.now()) : condition;
}
