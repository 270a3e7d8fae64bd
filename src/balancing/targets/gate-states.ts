// What the gates of waiting pods should show. The leader and the one-shot commands share it.

import { serviceKeyOf } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import type { Health, Target } from "../../api/targets.ts";
import type { TargetPod } from "./decide/cluster.ts";
import { type GroupReading, relaxGates, relaxUnboundGate } from "./decide/default-gates.ts";
import { type JudgedGate, judgeGates, judgeUnboundGate, type Verdict } from "./decide/gates.ts";
import type { Wish } from "./decide/wish.ts";
import type { Scope } from "./scope.ts";

export interface TargetsReading extends Pick<GroupReading, "obstacle" | "targets" | "isFresh"> {
  healthOf(target: Target): Health | undefined;
}

export function gatesOf({ caches, clock }: Scope, wish: Wish, reading: TargetsReading): JudgedGate[] {
  const { binding } = wish;
  const facts = { ...reading, service: caches.service(serviceKeyOf(binding)), now: clock.now() };
  const gates = judgeGates(wish, caches.podsByWaitingGate.get(keyOf(binding)), facts);
  return gates.length > 0 && caches.hasDefaultGates(binding.namespace) ? relaxGates(wish, gates, facts) : gates;
}

export function unboundGateOf({ caches, clock }: Scope, pod: TargetPod, name: string, isAwaited: boolean): Verdict {
  const verdict = judgeUnboundGate(pod, name, isAwaited, clock.now());
  return caches.hasDefaultGates(pod.namespace) ? relaxUnboundGate(pod, verdict, clock.now()) : verdict;
}
