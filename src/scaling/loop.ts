import type { Problem } from "../changes/problem.ts";
import { minutes, seconds } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { runSliced } from "../common/slices.ts";
import type { LeaderContext } from "../runtime/controller.ts";
import { type Autoscaler, openLaunchStore } from "./deps.ts";
import type { ScaleDownController } from "./down/index.ts";
import { capacityOf, longestLagMs, type RefreshOptions } from "./groups/index.ts";
import { handleInterruptions } from "./interruptions/index.ts";
import { recordScaleDown } from "./launches/decide/evaluate.ts";
import { inheritedWrites } from "./launches/decide/inherited-writes.ts";
import type { ScaleUpFailure } from "./launches/decide/input.ts";
import type { Launch } from "./launches/decide/record.ts";
import type { LaunchDeps } from "./launches/deps.ts";
import { GroupMaintainer } from "./launches/group-maintainer.ts";
import { terminateRecorded } from "./launches/terminate.ts";
import { changesIn, maintenanceOf, type ScaleUpDecision } from "./plan.ts";
import { plan, ScalingReader } from "./reader.ts";
import { scaleDownInputOf } from "./scale-down-input.ts";
import type { ScalingMetrics } from "./status/metrics.ts";
import { PodEventRecorder } from "./status/pod-event-recorder.ts";
import { problemsIn } from "./status/problems.ts";
import { StatusMap } from "./status/status-map.ts";
import type { ScaleUpInput } from "./up/decide/input.ts";
import { needsNode } from "./up/decide/pod-groups.ts";
import { Launcher } from "./up/launcher.ts";

export interface IterationResult {
  /** When the next pass is due, unless something wakes the loop. */
  readonly nextInMs: number;
  /** As a clause, when a read failed and so nothing could be done. */
  readonly stale: string | undefined;
}

/** How often AWS is asked about a launch that it has yet to fill, and how old a listing may be to buy by. */
const pollMs = seconds(1);
/** A launch that takes longer is left to the scan interval. */
const eagerMs = seconds(30);
/** While a pending pod is this young, someone may well be editing groups for it. */
const youngMs = minutes(5);
/** A purchase or a refusal changes what is best, so a pass plans again, but not for ever. */
const mostRounds = 6;

/** The autoscaler's passes during one term as the leader: observe, decide, apply, report. */
export class AutoscalerLoop {
  readonly #autoscaler: Autoscaler;
  readonly #term: LeaderContext;
  readonly #metrics: ScalingMetrics;
  readonly #deps: LaunchDeps;
  readonly #observer: ScalingReader;
  readonly #maintainer: GroupMaintainer;
  readonly #podEvents: PodEventRecorder;
  readonly #status: StatusMap | undefined;
  readonly #scaleDown: ScaleDownController;
  readonly #acts: boolean;
  readonly #grewAt = new Map<string, number>();
  /** The instances that scale-down has removed since the last plan. */
  readonly #retired: string[] = [];
  #recalled = false;
  /** Until then, listings may lack writes of an earlier leader that left no record of them. */
  #blindUntil = 0;
  #drainable: ReadonlySet<string> = new Set();

  constructor(autoscaler: Autoscaler, term: LeaderContext, metrics: ScalingMetrics, wake: () => void) {
    const { context, options, clock, groups, statusRef, down } = autoscaler;
    const paused = context.options("paused");
    const writer = groups.lead(term);
    this.#autoscaler = autoscaler;
    this.#term = term;
    this.#metrics = metrics;
    this.#acts = !paused && !term.dryRun;
    this.#deps = { clock, groups, writer, statusRef, store: openLaunchStore(autoscaler, term.kube) };
    this.#observer = new ScalingReader(autoscaler, this.#deps.store);
    term.signal.addEventListener("abort", this.#observer.follow(), { once: true });
    this.#maintainer = new GroupMaintainer(this.#deps, term.reporter);
    this.#podEvents = new PodEventRecorder(term.reporter, statusRef, paused);
    this.#status = options("write-status-configmap") && !term.dryRun ? new StatusMap(term.kube, statusRef) : undefined;
    this.#scaleDown = down.lead(term, {
      statusRef,
      lease: `${options("namespace")}/${options("leader-elect-resource-name")}`,
      wake,
      terminate: async (termination) => {
        await terminateRecorded(this.#deps, termination);
        this.#retired.push(termination.instanceId);
      },
    });
  }

  /** @param prompted a pod has been found unschedulable since the last pass */
  async run(prompted: boolean): Promise<IterationResult> {
    const { clock } = this.#autoscaler;
    await this.#publish((status) => status.initialize(clock.now()));
    if (!this.#recalled) await this.#recall();
    let decision = await this.#decide(this.#refreshFor(prompted));
    // What pods are told, and the status, must not depend on whether a purchase could be made.
    try {
      if (!this.#acts) this.#term.executor.preview("scale-up", changesIn(this.#autoscaler, decision));
      else if (!this.#isBlind(decision)) decision = await this.#act(decision);
    } finally {
      await this.#conclude(decision);
    }
    return { nextInMs: this.#nextInMs(decision), stale: decision.input.stale };
  }

  /** Drains the nodes that AWS is about to take, beside the passes and until the term ends. */
  async handleInterruptions(wake: () => void): Promise<void> {
    if (!this.#acts) return;
    const { context, options, statusRef, groups, cluster } = this.#autoscaler;
    const { removals } = this.#scaleDown;
    const hasRoom = (name: string): boolean => this.#drainable.has(name);
    await handleInterruptions({
      ...cluster,
      context,
      term: this.#term,
      options,
      statusRef,
      groups,
      removals,
      hasRoom,
      wake,
    });
  }

  /** Resolves once nothing is under way. */
  idle(): Promise<void> {
    return this.#scaleDown.idle();
  }

  async #recall(): Promise<void> {
    const { clock, groups, context } = this.#autoscaler;
    const { store, writer } = this.#deps;
    await groups.recall();
    await store.load();
    this.#recalled = true;
    const now = clock.now();
    for (const [group, writes] of inheritedWrites(store.record, now)) writer.assume(group, writes);
    const { predecessorAt, followsAnother } = this.#term;
    const knowsLastWrites = store.isInherited && !followsAnother;
    if (!this.#acts || knowsLastWrites || predecessorAt === undefined || now - predecessorAt >= longestLagMs) return;
    this.#blindUntil = Math.min(now, predecessorAt) + longestLagMs;
    context.log.info("Scaling starts within a minute, once Auto Scaling lists the previous leader's last writes.");
  }

  /** How often AWS must be asked, when it is working on something of Ballast's. */
  #watchMs(): number | undefined {
    const { clock, options } = this.#autoscaler;
    const { launches, withdrawals } = this.#deps.store.record;
    const open = launches.filter(({ stage }) => stage !== "filled").map(({ openedAt }) => openedAt);
    const times = [...open, ...withdrawals.map(({ at }) => at)];
    if (!this.#acts || times.length === 0) return undefined;
    const scanMs = options("scan-interval");
    return times.some((time) => clock.now() - time < eagerMs) ? Math.min(pollMs, scanMs) : scanMs;
  }

  #isBlind({ listing }: ScaleUpDecision): boolean {
    return (listing.readAt ?? 0) < this.#blindUntil;
  }

  #refreshFor(prompted: boolean): RefreshOptions {
    const { clock, cluster, policy, options, groups } = this.#autoscaler;
    if (prompted) return { maxAgeMs: pollMs, demand: true };
    if (this.#watchMs() !== undefined || (groups.listing.readAt ?? 0) < this.#blindUntil) return { maxAgeMs: 0 };
    const pending = [...cluster.state.pending.values()].filter((pod) => needsNode(pod, policy));
    const isBusy =
      pending.some(({ createdAt }) => clock.now() - createdAt < youngMs) ||
      (pending.length > 0 && groups.listing.groups.some((group) => group.desired > capacityOf(group)));
    return { demand: pending.length > 0, maxAgeMs: isBusy ? options("scan-interval") : undefined };
  }

  async #decide(refresh: RefreshOptions): Promise<ScaleUpDecision> {
    const observation = await this.#metrics.timed("cloudProviderRefresh", () => this.#observer.observe(refresh));
    const { input } = observation;
    for (const instanceId of this.#retired.splice(0)) recordScaleDown(input, instanceId);
    const decided = await this.#metrics.timed("scaleUp", () => plan(input));
    this.#tell(input, decided.failedLaunches);
    return { ...observation, plan: decided };
  }

  /** @returns the decision that stands once all has been bought */
  async #act(first: ScaleUpDecision): Promise<ScaleUpDecision> {
    let decision = first;
    if (first.plan.requests.length > 0 && first.input.now - (first.listing.readAt ?? 0) > 2 * pollMs) {
      decision = await this.#decide({ maxAgeMs: 0, demand: true });
    }
    for (let round = 0; round < mostRounds && !this.#term.signal.aborted; round += 1) {
      const { input, plan } = decision;
      const unsent = input.record.launches.filter(({ stage }) => stage === "unsent" && round === 0);
      if (input.stale !== undefined || unsent.length + plan.requests.length === 0) break;
      await this.#buy(decision, unsent);
      // The inventory already shows what has just been written.
      decision = await this.#decide({ maxAgeMs: Number.POSITIVE_INFINITY });
    }
    if (decision.input.stale === undefined && !this.#term.signal.aborted) {
      this.#metrics.unregisteredRemoved(
        await this.#maintainer.run(decision.input, maintenanceOf(this.#autoscaler, decision)),
      );
    }
    await this.#deps.store.save();
    return decision;
  }

  async #buy({ input, plan }: ScaleUpDecision, unsent: readonly Launch[]): Promise<void> {
    const launcher = new Launcher(this.#deps, input);
    try {
      await launcher.resend(unsent);
      await launcher.launch(plan.requests);
    } finally {
      this.#observer.reseed();
      this.#tell(input, launcher.failedLaunches);
      for (const result of launcher.results) {
        this.#grewAt.set(result.launch.group, input.now);
        this.#metrics.launched(input, result.launch.group, result.nodes);
        await runSliced(this.#podEvents.launched(result, plan.unlike));
      }
    }
  }

  async #conclude(decision: ScaleUpDecision): Promise<void> {
    const { options, clock } = this.#autoscaler;
    const { input, plan } = decision;
    const { reporter } = this.#term;
    reporter.report("scale-up", [...problemsIn(this.#autoscaler, decision), ...this.#recordProblems()]);
    await runSliced(this.#podEvents.outcomes(plan, input.now));
    this.#metrics.show(input, plan);
    this.#drainable = plan.drainable;
    const stale =
      input.stale ?? (this.#isBlind(decision) ? "the previous leader's writes may not be listed yet" : undefined);
    const turn = scaleDownInputOf({ ...input, stale }, plan, options, this.#grewAt);
    const { candidates } = await this.#metrics.timed("scaleDown", () => this.#scaleDown.run(turn));
    const snapshot = { readiness: plan.readiness, record: input.record, candidates, message: turn.hold };
    await this.#publish((status) => status.publish(snapshot, clock.now()));
    await this.#deps.writer.remember();
  }

  #recordProblems(): Problem[] {
    const { store, statusRef: subject } = this.#deps;
    if (store.foreign)
      return [{ code: "StateTooNew", subject, evidence: store.foreign, remedy: "Until then nothing is scaled." }];
    const remedy = "It has been replaced. Until the next restart, one fruitless launch uses up a workload's budget.";
    return store.lost ? [{ code: "StateLost", subject, evidence: store.lost, remedy }] : [];
  }

  /** A status that cannot be written must not stop scaling. */
  async #publish(write: (status: StatusMap) => Promise<void>): Promise<void> {
    const { reporter } = this.#term;
    try {
      if (this.#status) await write(this.#status);
      reporter.report("status", []);
    } catch (error) {
      const evidence = `The status cannot be written: ${messageOf(error)}.`;
      const remedy = "Let Ballast create and patch this ConfigMap, or set --write-status-configmap=false.";
      reporter.report("status", [{ code: "StatusNotWritten", subject: this.#deps.statusRef, evidence, remedy }]);
    }
  }

  #tell(input: ScaleUpInput, failedLaunches: readonly ScaleUpFailure[]): void {
    for (const failure of failedLaunches) {
      this.#term.reporter.warn(this.#deps.statusRef, failure.reason, failure.message);
      this.#metrics.scaleUpFailed(input, failure);
    }
  }

  #nextInMs({ plan }: ScaleUpDecision): number {
    const { clock, options } = this.#autoscaler;
    const ripensInMs = (plan.nextAt ?? Number.POSITIVE_INFINITY) - clock.now();
    return Math.min(this.#watchMs() ?? options("scan-interval"), Math.max(ripensInMs, pollMs));
  }
}
