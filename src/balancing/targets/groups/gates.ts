import { type Binding, describeGroup } from "../../../api/binding.ts";
import type { Target, TargetHealth } from "../../../api/targets.ts";
import type { Problem } from "../../../changes/problem.ts";
import { minutes } from "../../../common/clock.ts";
import { newBindingWaitMs } from "../decide/default-gates.ts";
import { type DesiredTargets, noDesiredTargets } from "../decide/desired-targets.ts";
import { type EvaluatedGate, isUnchecked, releaseDelayMs } from "../decide/gates.ts";
import type { TargetPlan } from "../decide/plan.ts";
import { gatesOf, type TargetsReading } from "../gate-states.ts";
import type { LeaderDeps } from "./deps.ts";
import type { TargetSyncer } from "./syncer.ts";

export const pollMs = 1000;

/** A gate that has waited this long is unlikely to open within a given second, and is polled less. */
const longWaitMs = minutes(10);

const checking: TargetHealth = { state: "initial", reason: "CheckingTarget", description: "Ballast is asking AWS." };

/** The readiness gates of one target group's bindings. */
export class GroupGates {
  readonly #deps: LeaderDeps;
  readonly #syncer: TargetSyncer;
  readonly #wakeAt: (time: number) => void;
  /** When gates opened ahead of their targets' first health checks. By the binding's UID, then the pod's. */
  readonly #unchecked = new Map<string, Map<string, number>>();

  constructor(deps: LeaderDeps, syncer: TargetSyncer, wakeAt: (time: number) => void) {
    this.#deps = deps;
    this.#syncer = syncer;
    this.#wakeAt = wakeAt;
  }

  /** `pauseMs` is the delay that the gates can tolerate before the next read, if any needs one. */
  update(desired: DesiredTargets, plan: TargetPlan, didRead: boolean): { gates: EvaluatedGate[]; pauseMs?: number } {
    const healthOf = (target: Target): TargetHealth | undefined => {
      const health = this.#syncer.healthOf(target, plan);
      return health?.state === "healthy" && !didRead ? checking : health;
    };
    const gates = this.#set(desired, { obstacle: undefined, isFresh: didRead, healthOf });
    return {
      gates,
      pauseMs: this.#followEarlyOpenings(desired, gates, healthOf) ? pollMs : this.#pauseFor(desired, gates),
    };
  }

  #pauseFor(desired: DesiredTargets, gates: readonly EvaluatedGate[]): number | undefined {
    const { caches, clock } = this.#deps;
    // A default gate also depends on the health of the group's other targets.
    const isDefault = caches.hasDefaultGates(desired.binding.namespace);
    const waiting = gates.filter(
      ({ pod, condition, health }) =>
        !condition.open && ((health && health.state !== "absent") || (isDefault && pod.containersReady)),
    );
    if (waiting.length === 0) return undefined;
    const isAnyFresh = waiting.some(({ pod }) => clock.now() - (pod.waiting?.createdAt ?? 0) < longWaitMs);
    const isAnyNew = waiting.some(({ health }) => health?.state === "initial");
    return isAnyFresh || isAnyNew ? pollMs : 10 * pollMs;
  }

  /** Tells a binding's waiting pods why it does not work. */
  obstruct(binding: Binding, obstacle: Problem): void {
    const gates = this.#set(noDesiredTargets(binding), { obstacle, isFresh: false, healthOf: () => undefined });
    this.#deps.monitor.obstruct(binding, gates, obstacle);
  }

  #set(desired: DesiredTargets, reading: Omit<TargetsReading, "targets">): EvaluatedGate[] {
    const { targets: known, unusedSince } = this.#syncer.live;
    const gates = gatesOf(this.#deps, desired, { ...reading, unusedSince, targets: known && [...known.values()] });
    for (const { pod, condition } of gates) {
      this.#deps.gates.set(pod, desired.binding.name, condition);
      const deadlines = [releaseDelayMs, newBindingWaitMs].map((ms) => (pod.waiting?.createdAt ?? 0) + ms);
      const next = deadlines.find((time) => time > this.#deps.clock.now());
      if (!condition.open && next !== undefined) this.#wakeAt(next);
    }
    return gates;
  }

  /** A first deployment has no healthy target either, so the Warning waits for a failed check. True while it does. */
  #followEarlyOpenings(
    { binding, targets }: DesiredTargets,
    gates: readonly EvaluatedGate[],
    healthOf: TargetsReading["healthOf"],
  ): boolean {
    const now = this.#deps.clock.now();
    const before = this.#unchecked.get(binding.uid) ?? new Map<string, number>();
    for (const { pod, condition } of gates) if (condition.warning === "if unhealthy") before.set(pod.uid, now);
    const after = new Map<string, number>();
    for (const target of before.size > 0 ? targets : []) {
      const openedAt = target.pod && before.get(target.pod.uid);
      const health = healthOf(target);
      if (!target.pod || openedAt === undefined || health?.state === "healthy" || now - openedAt > longWaitMs) continue;
      if (isUnchecked(health, binding, now)) after.set(target.pod.uid, openedAt);
      else {
        const message = `The readiness gate opened before the pod's first health check, because ${describeGroup(binding)} had no healthy target to protect. The target is now ${health?.state}: ${health?.description ?? health?.reason}`;
        this.#deps.gates.warnOpenedEarly(target.pod, binding.name, message);
      }
    }
    if (after.size > 0) this.#unchecked.set(binding.uid, after);
    else this.#unchecked.delete(binding.uid);
    return after.size > 0;
  }
}
