import { minutes, seconds } from "../common/clock.ts";
import type { LeaderContext } from "../runtime/controller.ts";
import { CapacityPublisher } from "./capacity/publisher.ts";
import { type LeaderDeps, openLaunchStore, type ScalingDeps } from "./deps.ts";
import { ScaleDownController } from "./down/controller.ts";
import type { ScaleDownGroups } from "./down/decide/input.ts";
import type { Termination } from "./drain/deps.ts";
import { NodeDrainer } from "./drain/node-drainer.ts";
import { capacityOf, longestLagMs, type RefreshOptions } from "./groups/index.ts";
import { handleInterruptions } from "./interruptions/index.ts";
import { recordScaleDown } from "./launches/decide/evaluate.ts";
import { inheritedWrites } from "./launches/decide/inherited-writes.ts";
import { isForMove, type Launch } from "./launches/decide/record.ts";
import { GroupMaintainer } from "./launches/group-maintainer.ts";
import { terminateRecorded } from "./launches/terminate.ts";
import { MoveController, type MovesOutcome } from "./moves/controller.ts";
import { replacesOutdated } from "./moves/decider.ts";
import { changesIn, decideScaleUp, maintenanceOf, type ScaleUpDecision } from "./plan.ts";
import { ScalingReader } from "./reader.ts";
import { scaleDownInputOf } from "./scale-down-input.ts";
import type { ScalingMetrics } from "./status/metrics.ts";
import type { StatusInput } from "./status/status-map.ts";
import { StatusReporter } from "./status/status-reporter.ts";
import { needsNode } from "./up/decide/pod-groups.ts";
import type { ScaleUpRequest } from "./up/decide/requests.ts";
import { Launcher } from "./up/launcher.ts";

interface IterationResult {
  /** When the next iteration is due, unless something wakes the loop. */
  readonly nextInMs: number;
  /** As a clause, when a read failed and so nothing could be done. */
  readonly stale: string | undefined;
}

/** How often AWS is asked about a launch that it has yet to fill, and how old a listing may be to scale up by. */
const pollMs = seconds(1);
/** A launch that takes longer is left to the scan interval. */
const eagerMs = seconds(30);
/** While a pending pod is this young, someone may well be editing groups for it. */
const youngMs = minutes(5);
/** A launch or a refusal changes what is best, so an iteration plans again, but not for ever. */
const mostRounds = 6;
/** The status's message after a hand-over. Unlike the others, it is no fault. */
export const awaitsPredecessor = "the previous leader's writes may not be listed yet";

/** The autoscaler's main loop, while leader. Of all that plans, only it keeps the launch record that a plan returns. */
export class AutoscalerLoop {
  readonly #deps: LeaderDeps;
  readonly #metrics: ScalingMetrics;
  readonly #reader: ScalingReader;
  readonly #maintainer: GroupMaintainer;
  readonly #status: StatusReporter;
  readonly #capacity: CapacityPublisher;
  readonly #drainer: NodeDrainer;
  readonly #scaleDown: ScaleDownController;
  readonly #moves: MoveController;
  readonly #acts: boolean;
  readonly #grewAt = new Map<string, number>();
  /** The instances that drains have terminated since the last plan. */
  readonly #terminated: string[] = [];
  #recalled = false;
  /** Until then, listings may lack writes of an earlier leader that left no record of them. */
  #blindUntil = 0;
  #drainable: ReadonlySet<string> = new Set();

  constructor(shared: ScalingDeps, leader: LeaderContext, metrics: ScalingMetrics, wake: LeaderDeps["wake"]) {
    const fenced = { ...shared, ...leader };
    const deps = { ...fenced, wake, writer: shared.groups.lead(leader), store: openLaunchStore(fenced) };
    const terminate = async (termination: Termination): Promise<void> => {
      await terminateRecorded(deps, termination);
      this.#terminated.push(termination.instanceId);
    };
    this.#deps = deps;
    this.#metrics = metrics;
    this.#acts = !deps.paused && !deps.dryRun;
    this.#reader = new ScalingReader(deps, deps.store, deps.dryRun ? "dry-run" : "background");
    deps.signal.addEventListener("abort", this.#reader.follow(), { once: true });
    this.#maintainer = new GroupMaintainer(deps);
    this.#status = new StatusReporter(deps, metrics);
    this.#capacity = new CapacityPublisher(deps);
    deps.signal.addEventListener(
      "abort",
      deps.capacity.onEdit(() => wake(true)),
      { once: true },
    );
    this.#drainer = new NodeDrainer({ ...deps, evictions: deps.scaleDownMetrics.evictions, terminate });
    this.#scaleDown = new ScaleDownController({ ...deps, drainer: this.#drainer });
    this.#moves = new MoveController(deps, deps.options("leader-elect-resource-name"));
  }

  /**
   * One iteration: observe and plan, scale up, advance moves and scale down, publish the status.
   * @param hasDemand a pod has been found to need a node since the last one
   */
  async run(hasDemand: boolean): Promise<IterationResult> {
    const { store, writer } = this.#deps;
    await this.#status.initialize();
    if (!this.#recalled) await this.#recall();
    const planned = await this.#decide(this.#refreshFor(hasDemand));

    // A scale-up that fails must not hold up the pods' Events, scale-down or the status.
    const [scaleUp] = await Promise.allSettled([this.#scaleUp(planned)]);
    const latest = scaleUp.status === "fulfilled" ? scaleUp.value : planned;
    const decision = { ...latest, plan: { ...latest.plan, record: store.record } };
    this.#drainable = decision.plan.drainable;
    await this.#status.scaleUpEnded(decision);
    await this.#capacity.publish(decision);

    const managed = this.#scaleDownInput(decision);
    const { candidates, isBusy, error } = await this.#metrics.timed("scaleDown", () => this.#shrink(decision, managed));

    const { readiness } = decision.plan;
    const { moves } = this.#moves.decider.store.record;
    await this.#status.publish({ readiness, record: store.record, candidates, moves, message: managed.hold });
    await writer.remember();
    if (scaleUp.status === "rejected") throw scaleUp.reason;
    if (error !== undefined) throw error;
    const nextInMs = Math.min(this.#nextInMs(decision), isBusy ? pollMs : Number.POSITIVE_INFINITY);
    return { nextInMs, stale: decision.input.stale };
  }

  /** Drains the nodes that AWS is about to take, beside the loop and for as long as this replica leads. */
  async handleInterruptions(): Promise<void> {
    if (!this.#acts) return;
    await handleInterruptions({
      ...this.#deps,
      drainer: this.#drainer,
      hasRoom: (name) => this.#drainable.has(name),
      mayShrinkBy: (name) => this.#scaleDown.mayShrinkBy(name),
    });
  }

  /** Resolves once nothing is under way. */
  idle(): Promise<void> {
    return this.#scaleDown.idle();
  }

  async #recall(): Promise<void> {
    const { clock, log, groups, store, writer, predecessorAt, followsAnother } = this.#deps;
    await groups.recall();
    await store.load();
    this.#recalled = true;
    const now = clock.now();
    for (const [group, writes] of inheritedWrites(store.record, now)) writer.assume(group, writes);
    const knowsLastWrites = store.isInherited && !followsAnother;
    if (!this.#acts || knowsLastWrites || predecessorAt === undefined || now - predecessorAt >= longestLagMs) return;
    this.#blindUntil = Math.min(now, predecessorAt) + longestLagMs;
    log.info("Scaling starts within a minute, once Auto Scaling lists the previous leader's last writes.");
  }

  /** How often AWS must be asked, when it is working on something of Ballast's. */
  #watchMs(): number | undefined {
    const { clock, options } = this.#deps;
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

  #refreshFor(hasDemand: boolean): RefreshOptions {
    const { clock, state, policy, options, groups } = this.#deps;
    if (hasDemand) return { maxAgeMs: pollMs, demand: true };
    if (this.#watchMs() !== undefined || (groups.listing.readAt ?? 0) < this.#blindUntil) return { maxAgeMs: 0 };
    const pending = [...state.pending.values()].filter((pod) => needsNode(pod, policy));
    const isBusy =
      pending.some(({ createdAt }) => clock.now() - createdAt < youngMs) ||
      (pending.length > 0 && groups.listing.groups.some((group) => group.desired > capacityOf(group)));
    // `$Latest` and `$Default` move without a sign in the listing, and are read again only on demand.
    const demand = pending.length > 0 || groups.listing.groups.some((group) => replacesOutdated(group, policy));
    return { demand, maxAgeMs: isBusy ? options("scan-interval") : undefined };
  }

  async #decide(refresh: RefreshOptions): Promise<ScaleUpDecision> {
    const { store } = this.#deps;
    const observation = await this.#metrics.timed("cloudProviderRefresh", () => this.#reader.observe(refresh));
    for (const instanceId of this.#terminated.splice(0)) store.edit((draft) => recordScaleDown(draft, instanceId));
    const stored = store.record;
    const plan = await this.#metrics.timed("scaleUp", () => decideScaleUp(observation.input, stored));
    store.adopt(plan.record, stored);
    this.#reader.carryOver(plan);
    this.#status.launchesFailed(observation.input, plan.failedLaunches);
    return { ...observation, plan };
  }

  /** @returns the decision that holds once everything has been launched */
  async #scaleUp(first: ScaleUpDecision): Promise<ScaleUpDecision> {
    const { executor, signal, store } = this.#deps;
    if (!this.#acts) executor.preview("scale-up", changesIn(this.#deps, first));
    if (!this.#acts || this.#isBlind(first)) return first;
    let decision = first;
    if (first.plan.requests.length > 0 && first.input.now - (first.listing.readAt ?? 0) > 2 * pollMs) {
      decision = await this.#decide({ maxAgeMs: 0, demand: true });
    }
    for (let round = 0; round < mostRounds && !signal.aborted; round += 1) {
      const { input, plan } = decision;
      const unsent = plan.record.launches.filter(({ stage }) => stage === "unsent" && round === 0);
      if (input.stale !== undefined || unsent.length + plan.requests.length === 0) break;
      await this.#launch(decision, unsent, plan.requests);
      // The listing already shows what has just been written.
      decision = await this.#decide({ maxAgeMs: Number.POSITIVE_INFINITY });
    }
    if (decision.input.stale === undefined && !signal.aborted) {
      const maintenance = maintenanceOf(this.#deps, decision);
      this.#metrics.unregisteredRemoved(await this.#maintainer.run(decision.input, maintenance));
    }
    await store.save();
    return decision;
  }

  /** Steps the moves and runs scale-down, which are planned together. Then launches for the moves that have begun. */
  async #shrink(
    decision: ScaleUpDecision,
    managed: ScaleDownGroups,
  ): Promise<Pick<StatusInput, "candidates"> & Pick<MovesOutcome, "isBusy" | "error">> {
    const { store, signal } = this.#deps;
    const observation = await this.#moves.decider.observe(decision.input, decision.plan);
    let outcome: Omit<MovesOutcome, "scaleDown"> = { requests: [], isBusy: false };
    const { candidates } = await this.#scaleDown.run(managed, async (input) => {
      const { scaleDown, ...rest } = await this.#moves.step(observation, input);
      outcome = rest;
      return scaleDown;
    });
    if (outcome.requests.length === 0 || signal.aborted) return { ...outcome, candidates };
    const [launched] = await Promise.allSettled([
      this.#launch(decision, [], outcome.requests).then(() => store.save()),
    ]);
    return { ...outcome, candidates, error: launched.status === "rejected" ? launched.reason : undefined };
  }

  async #launch(
    decision: ScaleUpDecision,
    unsent: readonly Launch[],
    requests: readonly ScaleUpRequest[],
  ): Promise<void> {
    const { input } = decision;
    const launcher = new Launcher(this.#deps, input);
    try {
      await launcher.resend(unsent);
      await launcher.launch(requests);
    } finally {
      this.#reader.reseed();
      this.#status.launchesFailed(input, launcher.failedLaunches);
      for (const result of launcher.results) {
        if (!isForMove(result.launch)) this.#grewAt.set(result.launch.group, input.now);
        await this.#status.launched(decision, result);
      }
    }
  }

  #scaleDownInput(decision: ScaleUpDecision): ScaleDownGroups {
    const blind = this.#isBlind(decision) ? awaitsPredecessor : undefined;
    const stale = decision.input.stale ?? blind;
    return scaleDownInputOf({ stale }, decision.plan, this.#deps.options, this.#grewAt);
  }

  #nextInMs({ plan }: ScaleUpDecision): number {
    const { clock, options } = this.#deps;
    const dueInMs = (plan.nextAt ?? Number.POSITIVE_INFINITY) - clock.now();
    return Math.min(this.#watchMs() ?? options("scan-interval"), Math.max(dueInMs, pollMs));
  }
}
