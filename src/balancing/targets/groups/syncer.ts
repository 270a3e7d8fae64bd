import { keyOf } from "../../../api/ref.ts";
import type { LiveTarget, Target, TargetHealth } from "../../../api/targets.ts";
import type { Cause } from "../../../changes/change.ts";
import type { Problem } from "../../../changes/problem.ts";
import { minutes } from "../../../common/clock.ts";
import { groupBy } from "../../../common/collections.ts";
import { unreachableProblems } from "../decide/address-targets.ts";
import {
  type DesiredTarget,
  type DesiredTargets,
  isStillServing,
  mayStillServe,
  targetKey,
} from "../decide/desired-targets.ts";
import { causeOf, planChanges, planTargets, type TargetPlan } from "../decide/plan.ts";
import {
  contestedProblem,
  driftProblems,
  keptProblems,
  limitProblems,
  overLimitHealth,
  zoneProblems,
} from "../decide/problems.ts";
import { failureProblem, stateLocationOf } from "../deps.ts";
import type { LeaderDeps } from "./deps.ts";
import { LiveTargets } from "./live.ts";
import { Registrar } from "./registrar.ts";
import { TrackedTargets } from "./tracked.ts";

/** How long old targets keep serving while none of their successors is healthy. */
const longestCoverMs = minutes(5);
const contestMemoryMs = minutes(60);

const drift: Cause = { kind: "drift", detail: "someone else changed the group's targets" };

/** Brings one group's targets to what its bindings specify, in an order that keeps the group served. */
export class TargetSyncer {
  readonly live: LiveTargets;
  readonly tracked: TrackedTargets;
  readonly #deps: LeaderDeps;
  readonly #registrar: Registrar;
  #coveringSince: number | undefined;
  /** When targets that someone else had registered were last removed. */
  #evictions: number[] = [];
  #checkpointProblems: Problem[] = [];

  constructor(key: string, deps: LeaderDeps) {
    this.#deps = deps;
    this.live = new LiveTargets(deps.clock, deps.baselines.of(key));
    this.tracked = new TrackedTargets(stateLocationOf(deps, deps.leader.kube));
    this.#registrar = new Registrar(deps.leader, deps.clock, this.live, deps.ranges);
  }

  get retryAt(): number | undefined {
    return this.#registrar.retryAt;
  }

  async plan(allDesired: readonly DesiredTargets[]): Promise<TargetPlan> {
    const { clock, settings, caches } = this.#deps;
    const owned = await this.tracked.ownedBy(allDesired.map(({ binding }) => binding));
    const unreachable = await this.#deps.ranges.unreachable(allDesired);
    const now = clock.now();
    const mayCover = now - (this.#coveringSince ?? now) < longestCoverMs && !this.#registrar.isAtQuota;
    const plan = planTargets({
      allDesired,
      live: this.live.targets ?? new Map(),
      owned,
      unreachable,
      maxTargets: settings.flag("max-targets-per-target-group"),
      canCover: (target) => mayCover && isStillServing(target, caches),
      mayServe: (target) => mayStillServe(target, caches),
    });
    if (plan.covering.length > 0) this.#coveringSince ??= now;
    else if (plan.deregister.length === 0) this.#coveringSince = undefined;
    const outstanding = [...plan.register, ...plan.deregister, ...plan.covering];
    const keys = new Set(outstanding.map(targetKey));
    for (const key of this.live.tampered) if (!keys.has(key)) this.live.tampered.delete(key);
    this.#registrar.keepRefusalsOf([...plan.register, ...plan.deregister].filter((one) => !this.#isTolerated(one)));
    return plan;
  }

  /** Nothing answers at these any more, so nothing is gained by waiting for their successors. */
  async dropDead(allDesired: readonly DesiredTargets[], plan: TargetPlan): Promise<void> {
    const dead = plan.deregister.filter((target) => !isStillServing(target, this.#deps.caches));
    if (!this.#deps.leader.dryRun) await this.#deregister(allDesired, dead);
  }

  /** Registers, and then deregisters what `dropDead` has left. */
  async sync(key: string, allDesired: readonly DesiredTargets[], plan: TargetPlan): Promise<void> {
    const { leader } = this.#deps;
    if (leader.dryRun) return leader.executor.preview(key, planChanges(allDesired, plan));
    const due = new Set(plan.register.filter((target) => !this.#isTolerated(target)).map(targetKey));
    if (due.size > 0 || this.#checkpointProblems.length > 0) await this.#blankCheckpoints(allDesired);
    for (const desired of allDesired) {
      // Recorded first: a target that is registered but not recorded would stay for ever.
      await this.#track(desired, "add");
      const targets = desired.targets.filter((target) => due.delete(targetKey(target)) && !this.#hasLeft(target));
      for (const [cause, part] of this.#byCause(desired, targets))
        await this.#registrar.register(desired.binding, part, cause);
    }
    await this.#deregister(
      allDesired,
      plan.deregister.filter((target) => this.live.targets?.has(targetKey(target))),
    );
    for (const desired of allDesired) await this.#track(desired, "prune");
    if (this.live.targets) await this.#deps.baselines.save(key, () => this.live.untampered());
  }

  healthOf(target: Target, plan: TargetPlan): TargetHealth | undefined {
    const key = targetKey(target);
    const known = this.live.targets?.get(key);
    if (known) return known;
    const refusal = this.#registrar.refusalOf(target);
    if (refusal) return { state: "absent", reason: "TargetRefused", description: refusal.message };
    if (this.#isTolerated(target)) {
      return { state: "absent", reason: "DriftDetected", description: "Someone else deregistered the target." };
    }
    return plan.overLimit.some((one) => targetKey(one) === key) ? overLimitHealth : undefined;
  }

  problemsOf(desired: DesiredTargets, plan: TargetPlan): Problem[] {
    const { binding } = desired;
    const own = new Set(desired.targets.map(targetKey));
    const isOwn = (key: string): boolean => own.has(key) || !!this.live.targets?.has(key);
    const tolerated = (targets: readonly Target[]): Target[] =>
      targets.filter((target) => this.#isTolerated(target) && isOwn(targetKey(target)));
    this.#evictions = this.#evictions.filter((at) => this.#deps.clock.now() - at < contestMemoryMs).slice(-2);
    return [
      ...this.#registrar.problems(binding, isOwn),
      ...keptProblems(desired, plan),
      ...limitProblems(desired, plan),
      ...unreachableProblems(binding, plan.unreachable),
      ...zoneProblems(desired, this.live.targets ?? new Map()),
      ...driftProblems(binding, tolerated(plan.register), tolerated(plan.deregister)),
      ...(this.#evictions.length > 1 && !binding.spec.multiClusterTargetGroup ? [contestedProblem(binding)] : []),
      ...this.tracked.problemsOf(binding),
      ...this.#checkpointProblems.filter(({ subject }) => subject.uid === binding.uid),
    ];
  }

  /** The calls before this one may have waited at the rate limit. */
  #hasLeft({ pod }: DesiredTarget): boolean {
    if (!pod) return false;
    const current = this.#deps.caches.podCache.get(keyOf(pod));
    return current?.uid !== pod.uid || current.isTerminating;
  }

  /** Left as someone else made it, under `--drift-repair=report`. */
  #isTolerated(target: Target): boolean {
    return this.live.tampered.has(targetKey(target)) && this.#deps.settings.flag("drift-repair") === "report";
  }

  #byCause<T extends Target>(desired: DesiredTargets, targets: readonly T[]): Map<Cause, T[]> {
    const ordinary = causeOf(desired);
    return groupBy(targets, (target) => (this.live.tampered.has(targetKey(target)) ? drift : ordinary));
  }

  async #deregister(allDesired: readonly DesiredTargets[], surplus: readonly LiveTarget[]): Promise<void> {
    const leaving = allDesired.find(({ binding }) => binding.isDeleting);
    const [first] = allDesired;
    const targets = leaving ? surplus : surplus.filter((target) => !this.#isTolerated(target));
    if (!first || targets.length === 0) return;
    await this.#blankCheckpoints(allDesired);
    const ownerOf = (target: Target): DesiredTargets =>
      allDesired.find(({ binding }) => this.tracked.lists(binding, targetKey(target))) ?? leaving ?? first;
    for (const [desired, owned] of groupBy(targets, ownerOf)) {
      for (const [cause, part] of this.#byCause(desired, owned)) {
        await this.#registrar.deregister(desired.binding, part, cause);
        const isEvicted = cause === drift && part.some((target) => !this.live.targets?.has(targetKey(target)));
        if (isEvicted) this.#evictions.push(this.#deps.clock.now());
      }
    }
  }

  /** Targets matter more than a later rollback to upstream, so a failure here is only reported. */
  async #blankCheckpoints(allDesired: readonly DesiredTargets[]): Promise<void> {
    this.#checkpointProblems = [];
    for (const { binding } of allDesired) {
      await this.#deps.bindings.blankCheckpoint(binding).catch((error: unknown) => {
        this.#checkpointProblems.push(failureProblem("FailedUpdateCheckpoint", binding, error));
      });
    }
  }

  async #track({ binding, targets }: DesiredTargets, step: "add" | "prune"): Promise<void> {
    if (!binding.spec.multiClusterTargetGroup || (binding.isDeleting && targets.length === 0)) return;
    const earlier = [...(await this.tracked.of(binding))];
    const kept = step === "add" ? earlier : earlier.filter((key) => this.live.targets?.has(key) ?? true);
    await this.tracked.store(binding, new Set([...kept, ...targets.map(targetKey)]));
  }
}
