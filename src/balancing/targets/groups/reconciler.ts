import { type Binding, groupGoneCode, serviceKeyOf } from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import { isAwsError } from "../../../aws/errors.ts";
import type { Problem } from "../../../changes/problem.ts";
import { minutes } from "../../../common/clock.ts";
import { isDefined } from "../../../common/collections.ts";
import { digestOf } from "../../../common/digest.ts";
import type { Priority, Requeue } from "../../../kube/queue.ts";
import { longestLagMs } from "../../cloud/write-lag.ts";
import { addressesAnnotation } from "../../model/objects.ts";
import { stackOfLabels } from "../../model/stack-id.ts";
import { hasAddressEndpoints, isNew } from "../decide/address-targets.ts";
import { type DesiredTargets, isStillServing, noDesiredTargets, targetKey } from "../decide/desired-targets.ts";
import type { EvaluatedGate } from "../decide/gates.ts";
import { pausedProblem, switchOf } from "../decide/objects.ts";
import { isHeld, type TargetPlan } from "../decide/plan.ts";
import { hasUngatedPods, splitPortProblems } from "../decide/problems.ts";
import { allDesiredTargets, assignRoles, type BindingRoles } from "../decide/roles.ts";
import { alreadyBoundCode, bindingWarnings, type GroupFacts, groupGone, needsFacts } from "../decide/validity.ts";
import { failureProblem } from "../deps.ts";
import { finishDeletion, releaseKeepingTargets } from "./deletion.ts";
import type { LeaderDeps } from "./deps.ts";
import { GroupGates, pollMs } from "./gates.ts";
import { readGroupFacts } from "./live.ts";
import { TargetSyncer } from "./syncer.ts";

const pollsPerSecond = 25;

const noProblems = "The targets and their security group rules are up to date.";
const noSlices = "The Service has no EndpointSlice yet, so the targets are left as they are.";
const someUngated = `${noProblems} Some pods were created without this binding's readiness gate; restart them to give them one.`;

/** One target group with all the bindings that name it. Its reconciles never overlap. */
export class TargetGroupReconciler {
  /** False until something concerns the group. After a restart, one that sleeps costs no read. */
  isAwake = false;
  /** When it registers its new targets even though their node rules are not there yet. */
  rulesDeadline: number | undefined;
  readonly #key: string;
  readonly #deps: LeaderDeps;
  readonly #syncer: TargetSyncer;
  readonly #gates: GroupGates;
  /** By the UIDs of bindings. */
  readonly #openToAddresses = new Set<string>();
  #facts: GroupFacts | undefined;
  #missingSince: number | undefined;
  #pollAt: number | undefined;
  /** The last reconcile found nothing to report and nothing to wait for. */
  #isAtRest = false;
  /** The times at which this reconcile asks for a requeue. */
  #wakeTimes: number[] = [];

  constructor(key: string, deps: LeaderDeps) {
    this.#key = key;
    this.#deps = deps;
    this.#syncer = new TargetSyncer(key, deps);
    this.#gates = new GroupGates(deps, this.#syncer, (time) => this.#wakeTimes.push(time));
  }

  /** Reads the targets outside any reconcile, so that a change of endpoints never waits behind the resync. */
  async audit(): Promise<void> {
    const [binding] = this.#roles().served;
    const { live, tracked } = this.#syncer;
    tracked.recheck();
    if (!binding?.spec.targetGroupARN || this.#missingSince !== undefined) return;
    try {
      await live.read(this.#deps.aws.backgroundReads, binding);
    } catch (error) {
      // A reconcile then meets the same answer, and reports it.
      if (!isAwsError(error) || error.kind === "throttled" || error.kind === "unavailable") throw error;
      live.forget();
    }
  }

  async reconcile(priority: Priority): Promise<Requeue | undefined> {
    const { clock, leader, polling } = this.#deps;
    this.#wakeTimes = [];
    this.#isAtRest = false;
    polling.delete(this.#key);
    try {
      await this.#work(priority);
    } catch (error) {
      if (leader.signal.aborted) throw error;
      await this.#onFailure(error);
    }
    if (this.#wakeTimes.length === 0) return undefined;
    this.#isAtRest = false;
    const againInMs = this.#wakeTimes.reduce((a, b) => Math.min(a, b)) - clock.now();
    return { againInMs: Math.max(1, againInMs), priority: this.rulesDeadline === undefined ? "normal" : "urgent" };
  }

  /** Whether a pod waits for this group, which must then not be left to a long backoff. */
  get isAwaited(): boolean {
    const { bindingsByGroup, podsByWaitingGate } = this.#deps.caches;
    return bindingsByGroup.get(this.#key).some((binding) => podsByWaitingGate.get(keyOf(binding)).length > 0);
  }

  get readAt(): number {
    return this.#syncer.live.readAt;
  }

  /** For the next leader. Undefined unless the targets are known to be the desired ones, and all is well with them. */
  digestAtRest(): string | undefined {
    const { caches, settings, monitor } = this.#deps;
    const [desired, ...others] = allDesiredTargets(this.#roles(), caches, settings.gate("EndpointsFailOpen"));
    if (!desired || others.length > 0 || !this.#isAtRest || monitor.isFollowing(desired.binding)) return undefined;
    if (!this.isAwake) return this.#deps.handover.digestOf(this.#key);
    const { targets } = this.#syncer.live;
    const isInPlace =
      targets?.size === desired.targets.length && desired.targets.every((one) => targets.has(targetKey(one)));
    return isInPlace ? this.#digestOf([desired]) : undefined;
  }

  /** Instance targets do not follow endpoints, but whether they can serve does. */
  #digestOf(allDesired: readonly DesiredTargets[]): string {
    const { caches, settings } = this.#deps;
    const parts = allDesired.map(({ binding, targets, problems }) => [
      [binding.uid, binding.generation, binding.annotations, problems.length],
      targets.map(targetKey).sort(),
      caches
        .slicesOf(serviceKeyOf(binding))
        .map((slice) => digestOf(slice))
        .sort(),
    ]);
    return digestOf([parts, settings.flag("max-targets-per-target-group")]);
  }

  /** A group that was handed over sleeps on if it is as it was left, and its node rules are in order. */
  #checkHandover(roles: BindingRoles, allDesired: readonly DesiredTargets[], left: string): void {
    const isSame = roles.refused.length + roles.leaving.length === 0 && this.#digestOf(allDesired) === left;
    this.#isAtRest = isSame && allDesired.every((one) => this.#deps.rules.update(one, "settled").problems.length === 0);
    this.isAwake = !this.#isAtRest;
  }

  get #longestPauseMs(): number {
    return Math.max(pollMs, this.#deps.settings.flag("targetgroupbinding-requeue-duration"));
  }

  #roles(): BindingRoles {
    return assignRoles(this.#deps.caches.bindingsByGroup.get(this.#key), this.#facts, this.#deps.isPaused);
  }

  async #work(priority: Priority): Promise<void> {
    const roles = await this.#prepare();
    if (!roles) return;
    const { caches, settings, rules } = this.#deps;
    // A refusal must be stored before the binding that caused it is gone. Otherwise targets come first.
    const refusesFirst = roles.leaving.length > 0;
    if (refusesFirst) await this.#refuse(roles);
    const allDesired = (): DesiredTargets[] => allDesiredTargets(roles, caches, settings.gate("EndpointsFailOpen"));
    const [actor] = roles.served.length > 0 ? roles.served : allDesired().map(({ binding }) => binding);
    const left = this.isAwake ? undefined : this.#deps.handover.digestOf(this.#key);
    if (left) this.#checkHandover(roles, allDesired(), left);
    if (!actor) {
      for (const binding of roles.leaving) await finishDeletion(this.#deps, this.#syncer.tracked, binding);
    } else if (this.isAwake) {
      const didRead = await this.#readIfDue(actor, roles, priority);
      // Taken only now, since a pod may have begun to terminate during the read.
      const current = allDesired();
      if (!didRead && (await this.#dependsOnOldHealth(current))) {
        await this.#read(actor);
        await this.#converge(roles, allDesired(), true, priority);
      } else await this.#converge(roles, current, didRead, priority);
    } else if (!left) {
      for (const desired of allDesired()) rules.update(desired, "changing");
    }
    if (!refusesFirst) await this.#refuse(roles);
  }

  async #refuse({ refused }: BindingRoles): Promise<void> {
    const { rules, bindings } = this.#deps;
    for (const { binding, problem, keeps } of refused) {
      rules.update(noDesiredTargets(binding), keeps ? "changing" : "settled");
      if (problem.code === alreadyBoundCode) await bindings.markRefused(binding, true);
      await this.#tell(binding, problem);
    }
  }

  /** Validates, fills in defaults and takes finalizers. Undefined when nothing is left to do in this reconcile. */
  async #prepare(): Promise<BindingRoles | undefined> {
    const { aws, bindings, leader } = this.#deps;
    const early = this.#roles();
    if (!this.#facts && early.served[0] && early.served.some(needsFacts)) {
      this.#facts = await readGroupFacts(aws.reads, early.served[0]);
      this.#missingSince = undefined;
    }
    const roles = this.#facts ? this.#roles() : early;
    if (roles.leaving[0] && (await bindings.isDefinitionGoing(roles.leaving[0]))) {
      for (const binding of roles.leaving) await releaseKeepingTargets(this.#deps, binding);
      return undefined;
    }
    const served: Binding[] = [];
    for (const admitted of roles.served) {
      const binding = await bindings.storeDefaults(admitted);
      // With its ARN stored, it continues under the key of that ARN, where its rivals are.
      if (binding.spec.targetGroupARN !== this.#key && !leader.dryRun) return undefined;
      await bindings.markRefused(binding, false);
      if (await bindings.holdFinalizer(binding)) served.push(await this.#admitAddresses(binding));
    }
    return { ...roles, served };
  }

  /** Addresses that are not pods were asked for if the binding is new, or if they have appeared under this leader. */
  async #admitAddresses(binding: Binding): Promise<Binding> {
    const { caches, bindings } = this.#deps;
    if (switchOf(binding, addressesAnnotation) !== undefined) return binding;
    const hasAny = hasAddressEndpoints(binding, caches);
    if (isNew(binding) || (hasAny === false && caches.slices.fresh)) this.#openToAddresses.add(binding.uid);
    return hasAny && this.#openToAddresses.has(binding.uid) ? bindings.allowAddresses(binding) : binding;
  }

  async #readIfDue(actor: Binding, roles: BindingRoles, priority: Priority): Promise<boolean> {
    const { clock } = this.#deps;
    const { live } = this.#syncer;
    // An urgent reconcile writes first and leaves the poll to the next, unless all are urgent.
    const isPollDue =
      clock.now() >=
      (this.#pollAt ?? Infinity) + (priority === "urgent" && this.rulesDeadline === undefined ? pollMs / 2 : 0);
    const isLastChance = roles.leaving.length > 0 && clock.now() - live.readAt > pollMs;
    if (live.targets && !isPollDue && !isLastChance) return false;
    await this.#read(actor);
    return true;
  }

  async #read(actor: Binding): Promise<void> {
    await this.#syncer.live.read(this.#deps.aws.reads, actor);
    this.#missingSince = undefined;
    this.#pollAt = undefined;
  }

  /**
   * Targets that still serve are deregistered only if others are healthy now, not when last read. Dead ones wait for no
   * read.
   */
  async #dependsOnOldHealth(allDesired: readonly DesiredTargets[]): Promise<boolean> {
    const { clock, caches } = this.#deps;
    if (clock.now() - this.#syncer.live.readAt <= pollMs) return false;
    const { deregister } = await this.#syncer.plan(allDesired);
    return deregister.length > 0 && deregister.every((target) => isStillServing(target, caches));
  }

  async #converge(
    roles: BindingRoles,
    allDesired: readonly DesiredTargets[],
    didRead: boolean,
    priority: Priority,
  ): Promise<void> {
    const { leader, routine } = this.#deps;
    const syncer = this.#syncer;
    const served = allDesired.filter(({ binding }) => roles.served.includes(binding));
    const first = await syncer.plan(allDesired);
    const isEmpty = first.register.length + first.deregister.length === 0;
    const write = (): Promise<boolean> => this.#write(allDesired, served, first);
    const awaitsRules = !(await (isEmpty || priority === "urgent" ? write() : routine(write)));

    const plan = isEmpty ? first : await syncer.plan(allDesired);
    const evaluated = served.map((desired) => ({ desired, ...this.#gates.update(desired, plan, didRead) }));
    const pollTimes = evaluated.map(({ pauseMs }) => pauseMs);
    this.#planPoll([...pollTimes, plan.covering.length > 0 ? pollMs : undefined].filter(isDefined));
    if (awaitsRules) return;
    // No event tells that the pod of a kept target is gone, since its Service is no longer the binding's.
    if (plan.kept.length > 0 && served.some(({ keeps }) => keeps === "serving"))
      this.#wakeTimes.push(this.#deps.clock.now() + pollMs);
    if (syncer.retryAt !== undefined) this.#wakeTimes.push(syncer.retryAt);
    for (const { desired, gates } of evaluated) await this.#report(desired, plan, gates);
    for (const binding of roles.leaving) {
      if (plan.deregister.length + plan.covering.length === 0 || leader.dryRun) {
        await finishDeletion(this.#deps, syncer.tracked, binding);
      } else {
        const [problem] = syncer.problemsOf(noDesiredTargets(binding), plan);
        if (problem) await this.#tell(binding, problem);
      }
    }
  }

  /** False when new targets wait for their node rules. */
  async #write(
    allDesired: readonly DesiredTargets[],
    served: readonly DesiredTargets[],
    plan: TargetPlan,
  ): Promise<boolean> {
    await this.#syncer.dropDead(allDesired, plan);
    const pending = served.filter((desired) => this.#deps.rules.update(desired, this.#phaseFor(plan)).isPending);
    if (this.#waitsForRules(pending, plan)) return false;
    await this.#syncer.sync(this.#key, allDesired, plan);
    return true;
  }

  #phaseFor({ deregister, covering, kept }: TargetPlan): "changing" | "settled" {
    return deregister.length + covering.length + kept.length > 0 && !this.#deps.leader.dryRun ? "changing" : "settled";
  }

  /** A new target gets no traffic before it passes health checks, so a rule that is late does less harm than a long wait. */
  #waitsForRules(pending: readonly DesiredTargets[], plan: TargetPlan): boolean {
    const now = this.#deps.clock.now();
    if (pending.length > 0 && plan.register.length > 0) {
      const isEdit = pending.some(({ binding }) => binding.observedGeneration !== binding.generation);
      this.rulesDeadline ??= now + (isEdit || plan.covering.length > 0 ? 5000 : 150);
      if (now < this.rulesDeadline) {
        this.#wakeTimes.push(this.rulesDeadline);
        return true;
      }
    }
    this.rulesDeadline = undefined;
    return false;
  }

  #planPoll(pauses: readonly number[]): void {
    const { polling, aws } = this.#deps;
    this.#pollAt = undefined;
    if (pauses.length === 0) return;
    polling.add(this.#key);
    const perSecond = pollsPerSecond * aws.throttling.shareOf("elasticloadbalancing");
    const pause = Math.max(Math.min(...pauses), (polling.size * 1000) / perSecond);
    this.#pollAt = this.#syncer.live.readAt + Math.min(pause, this.#longestPauseMs);
    this.#wakeTimes.push(this.#pollAt);
  }

  async #report(desired: DesiredTargets, plan: TargetPlan, gates: readonly EvaluatedGate[]): Promise<void> {
    const { rules, bindings, monitor, caches, settings, leader, isPaused } = this.#deps;
    const { binding } = desired;
    const outcome = rules.update(desired, this.#phaseFor(plan));
    if (outcome.isPending || caches.service(serviceKeyOf(binding)) === "unread") return;
    const problems = [
      ...(binding.isDeleting ? [pausedProblem(binding, "Its deletion is held", isPaused)] : []),
      ...desired.problems,
      ...this.#syncer.problemsOf(desired, plan),
      ...outcome.problems,
      ...splitPortProblems(binding, caches),
      ...bindingWarnings(binding),
    ];
    const health = monitor.update({ desired, problems, gates }, this.#syncer.live);
    if (!health) return;
    const { outage, closedGates } = health;
    const all = closedGates && !outage ? [...problems, closedGates] : problems;
    const injection = settings.flag("enable-pod-readiness-gate-inject") && caches.gateInjection.get(binding.namespace);
    const isLeftOut = ["kube-system", this.#deps.namespace].includes(binding.namespace);
    const isGated = injection === "enabled" || (injection === "default" && !isLeftOut);
    const usual = desired.spared === "all" ? noSlices : noProblems;
    const message = isGated && hasUngatedPods(desired) ? someUngated : usual;
    await bindings.publish(binding, { problems: all, outage, isApplied: !isHeld(desired, plan), message });
    this.#isAtRest = all.length === 0 && !outage;
    const isNews = message === someUngated && all.length === 0 && !outage && binding.ready?.message !== message;
    if (isNews && injection === "enabled" && !leader.dryRun) {
      leader.reporter.note(binding, "PodsWithoutGate", message);
    }
  }

  /** Tells a binding's owner and its waiting pods why it does not work. */
  async #tell(binding: Binding, problem: Problem): Promise<void> {
    this.#gates.obstruct(binding, problem);
    const { monitor, bindings } = this.#deps;
    // A failed call says nothing about an outage. Any other obstacle is now the reason.
    if (problem.code !== "FailedReconcile") monitor.forget(binding);
    await bindings.publish(binding, { problems: [problem], outage: monitor.outageOf(binding), isApplied: false });
  }

  async #onFailure(error: unknown): Promise<void> {
    const roles = this.#roles();
    this.rulesDeadline = undefined;
    // AWS calls the ARN of another region or account invalid. Nothing can have been registered there.
    const isUnreachable = roles.served.length === 0 && isAwsError(error, "ValidationError");
    if (isAwsError(error, "TargetGroupNotFound") || isUnreachable) return this.#onMissing(roles);
    for (const binding of roles.served) await this.#tell(binding, failureProblem("FailedReconcile", binding, error));
    for (const binding of roles.leaving) await this.#tell(binding, failureProblem("FailedCleanup", binding, error));
    throw error;
  }

  /** One negative answer proves nothing: a group that was just created may be invisible for a while. */
  async #onMissing({ served, leaving, refused }: BindingRoles): Promise<void> {
    const { clock, rules } = this.#deps;
    const now = clock.now();
    this.#syncer.live.forget();
    this.#missingSince ??= now;
    const isNewborn = served.some((one) => stackOfLabels(one.labels) && one.observedGeneration === undefined);
    const wasConfirmed = [...served, ...leaving].some(({ ready }) => ready?.reason === groupGoneCode);
    if (!wasConfirmed && now - this.#missingSince < (isNewborn ? longestLagMs : 2000)) {
      this.#wakeTimes.push(now + pollMs);
      return;
    }
    for (const binding of served) {
      rules.update(noDesiredTargets(binding), "changing");
      await this.#tell(binding, groupGone(binding));
    }
    for (const { binding, problem } of refused) {
      if (problem.code === alreadyBoundCode) await this.#deps.bindings.markRefused(binding, true);
      await this.#tell(binding, groupGone(binding));
    }
    for (const binding of leaving) await finishDeletion(this.#deps, this.#syncer.tracked, binding);
    // A name may yet be given to a new group. An ARN never comes back, but AWS may have been wrong.
    const isByName = served.some(({ spec }) => !spec.targetGroupARN);
    this.#wakeTimes.push(now + (isByName ? this.#longestPauseMs : minutes(1)));
  }
}
