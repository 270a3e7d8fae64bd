import type { Problem } from "../changes/problem.ts";
import { minutes, seconds } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { runSliced } from "../common/slices.ts";
import type { Term } from "../runtime/half.ts";
import { type Autoscaler, openLedger } from "./deps.ts";
import type { Shrinker } from "./down/index.ts";
import { capacityOf, longestLagMs, type RefreshOptions } from "./groups/index.ts";
import { handleInterruptions } from "./interruptions/index.ts";
import { noteRetirement } from "./launches/decide/evaluate.ts";
import { inheritedWrites } from "./launches/decide/inherited-writes.ts";
import type { Setback } from "./launches/decide/input.ts";
import type { Launch } from "./launches/decide/record.ts";
import type { Hands } from "./launches/deps.ts";
import { Upkeep } from "./launches/group-maintainer.ts";
import { terminateRecorded } from "./launches/terminate.ts";
import { changesIn, choresOf, type Decision } from "./plan.ts";
import { Observer, plan } from "./reader.ts";
import { turnOf } from "./scale-down-input.ts";
import type { ScalingMetrics } from "./status/metrics.ts";
import { Announcer } from "./status/pod-event-recorder.ts";
import { problemsIn } from "./status/problems.ts";
import { StatusMap } from "./status/status-map.ts";
import type { Situation } from "./up/decide/input.ts";
import { wantsNode } from "./up/decide/pod-groups.ts";
import { Buyer } from "./up/launcher.ts";

export interface PassResult {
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
export class Passes {
  readonly #autoscaler: Autoscaler;
  readonly #term: Term;
  readonly #metrics: ScalingMetrics;
  readonly #hands: Hands;
  readonly #observer: Observer;
  readonly #upkeep: Upkeep;
  readonly #announcer: Announcer;
  readonly #status: StatusMap | undefined;
  readonly #shrinker: Shrinker;
  readonly #acts: boolean;
  readonly #grewAt = new Map<string, number>();
  /** The instances that scale-down has removed since the last plan. */
  readonly #retired: string[] = [];
  #recalled = false;
  /** Until then, listings may lack writes of an earlier leader that left no record of them. */
  #blindUntil = 0;
  #rehoused: ReadonlySet<string> = new Set();

  constructor(autoscaler: Autoscaler, term: Term, metrics: ScalingMetrics, wake: () => void) {
    const { context, options, clock, groups, statusRef, down } = autoscaler;
    const paused = context.options("paused");
    const writer = groups.lead(term);
    this.#autoscaler = autoscaler;
    this.#term = term;
    this.#metrics = metrics;
    this.#acts = !paused && !term.dryRun;
    this.#hands = { clock, groups, writer, statusRef, store: openLedger(autoscaler, term.kube) };
    this.#observer = new Observer(autoscaler, this.#hands.store);
    term.signal.addEventListener("abort", this.#observer.follow(), { once: true });
    this.#upkeep = new Upkeep(this.#hands, term.reporter);
    this.#announcer = new Announcer(term.reporter, statusRef, paused);
    this.#status = options("write-status-configmap") && !term.dryRun ? new StatusMap(term.kube, statusRef) : undefined;
    this.#shrinker = down.lead(term, {
      statusRef,
      lease: `${options("namespace")}/${options("leader-elect-resource-name")}`,
      wake,
      terminate: async (termination) => {
        await terminateRecorded(this.#hands, termination);
        this.#retired.push(termination.instanceId);
      },
    });
  }

  /** @param prompted a pod has been found unschedulable since the last pass */
  async run(prompted: boolean): Promise<PassResult> {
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
    return { nextInMs: this.#nextInMs(decision), stale: decision.situation.stale };
  }

  /** Drains the nodes that AWS is about to take, beside the passes and until the term ends. */
  async handleInterruptions(wake: () => void): Promise<void> {
    if (!this.#acts) return;
    const { context, options, statusRef, groups, cluster } = this.#autoscaler;
    const { removals } = this.#shrinker;
    const hasRoom = (name: string): boolean => this.#rehoused.has(name);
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
    return this.#shrinker.idle();
  }

  async #recall(): Promise<void> {
    const { clock, groups, context } = this.#autoscaler;
    const { store, writer } = this.#hands;
    await groups.recall();
    await store.load();
    this.#recalled = true;
    const now = clock.now();
    for (const [group, writes] of inheritedWrites(store.ledger, now)) writer.assume(group, writes);
    const { predecessorAt, followsAnother } = this.#term;
    const knowsLastWrites = store.isInherited && !followsAnother;
    if (!this.#acts || knowsLastWrites || predecessorAt === undefined || now - predecessorAt >= longestLagMs) return;
    this.#blindUntil = Math.min(now, predecessorAt) + longestLagMs;
    context.log.info("Scaling starts within a minute, once Auto Scaling lists the previous leader's last writes.");
  }

  /** How often AWS must be asked, when it is working on something of Ballast's. */
  #watchMs(): number | undefined {
    const { clock, options } = this.#autoscaler;
    const { launches, withdrawals } = this.#hands.store.ledger;
    const open = launches.filter(({ stage }) => stage !== "filled").map(({ openedAt }) => openedAt);
    const times = [...open, ...withdrawals.map(({ at }) => at)];
    if (!this.#acts || times.length === 0) return undefined;
    const scanMs = options("scan-interval");
    return times.some((time) => clock.now() - time < eagerMs) ? Math.min(pollMs, scanMs) : scanMs;
  }

  #isBlind({ inventory }: Decision): boolean {
    return (inventory.readAt ?? 0) < this.#blindUntil;
  }

  #refreshFor(prompted: boolean): RefreshOptions {
    const { clock, cluster, policy, options, groups } = this.#autoscaler;
    if (prompted) return { maxAgeMs: pollMs, demand: true };
    if (this.#watchMs() !== undefined || (groups.inventory.readAt ?? 0) < this.#blindUntil) return { maxAgeMs: 0 };
    const pending = [...cluster.state.pending.values()].filter((pod) => wantsNode(pod, policy));
    const isBusy =
      pending.some(({ createdAt }) => clock.now() - createdAt < youngMs) ||
      (pending.length > 0 && groups.inventory.groups.some((group) => group.desired > capacityOf(group)));
    return { demand: pending.length > 0, maxAgeMs: isBusy ? options("scan-interval") : undefined };
  }

  async #decide(refresh: RefreshOptions): Promise<Decision> {
    const observation = await this.#metrics.timed("cloudProviderRefresh", () => this.#observer.observe(refresh));
    const { situation } = observation;
    for (const instanceId of this.#retired.splice(0)) noteRetirement(situation, instanceId);
    const decided = await this.#metrics.timed("scaleUp", () => plan(situation));
    this.#tell(situation, decided.setbacks);
    return { ...observation, plan: decided };
  }

  /** @returns the decision that stands once all has been bought */
  async #act(first: Decision): Promise<Decision> {
    let decision = first;
    if (first.plan.orders.length > 0 && first.situation.now - (first.inventory.readAt ?? 0) > 2 * pollMs) {
      decision = await this.#decide({ maxAgeMs: 0, demand: true });
    }
    for (let round = 0; round < mostRounds && !this.#term.signal.aborted; round += 1) {
      const { situation, plan } = decision;
      const unsent = situation.ledger.launches.filter(({ stage }) => stage === "unsent" && round === 0);
      if (situation.stale !== undefined || unsent.length + plan.orders.length === 0) break;
      await this.#buy(decision, unsent);
      // The inventory already shows what has just been written.
      decision = await this.#decide({ maxAgeMs: Number.POSITIVE_INFINITY });
    }
    if (decision.situation.stale === undefined && !this.#term.signal.aborted) {
      this.#metrics.straysRemoved(await this.#upkeep.run(decision.situation, choresOf(this.#autoscaler, decision)));
    }
    await this.#hands.store.save();
    return decision;
  }

  async #buy({ situation, plan }: Decision, unsent: readonly Launch[]): Promise<void> {
    const buyer = new Buyer(this.#hands, situation);
    try {
      await buyer.resend(unsent);
      await buyer.buy(plan.orders);
    } finally {
      this.#observer.reseed();
      this.#tell(situation, buyer.setbacks);
      for (const purchase of buyer.purchases) {
        this.#grewAt.set(purchase.launch.group, situation.now);
        this.#metrics.bought(situation, purchase.launch.group, purchase.nodes);
        await runSliced(this.#announcer.purchase(purchase, plan.unlike));
      }
    }
  }

  async #conclude(decision: Decision): Promise<void> {
    const { options, clock } = this.#autoscaler;
    const { situation, plan } = decision;
    const { reporter } = this.#term;
    reporter.report("scale-up", [...problemsIn(this.#autoscaler, decision), ...this.#ledgerProblems()]);
    await runSliced(this.#announcer.outlooks(plan, situation.now));
    this.#metrics.show(situation, plan);
    this.#rehoused = plan.rehoused;
    const stale =
      situation.stale ?? (this.#isBlind(decision) ? "the previous leader's writes may not be listed yet" : undefined);
    const turn = turnOf({ ...situation, stale }, plan, options, this.#grewAt);
    const { candidates } = await this.#metrics.timed("scaleDown", () => this.#shrinker.turn(turn));
    const snapshot = { census: plan.census, ledger: situation.ledger, candidates, message: turn.hold };
    await this.#publish((status) => status.publish(snapshot, clock.now()));
    await this.#hands.writer.remember();
  }

  #ledgerProblems(): Problem[] {
    const { store, statusRef: subject } = this.#hands;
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
      reporter.report("status", [{ code: "StatusNotWritten", subject: this.#hands.statusRef, evidence, remedy }]);
    }
  }

  #tell(situation: Situation, setbacks: readonly Setback[]): void {
    for (const setback of setbacks) {
      this.#term.reporter.warn(this.#hands.statusRef, setback.reason, setback.message);
      this.#metrics.setback(situation, setback);
    }
  }

  #nextInMs({ plan }: Decision): number {
    const { clock, options } = this.#autoscaler;
    const ripensInMs = (plan.nextAt ?? Number.POSITIVE_INFINITY) - clock.now();
    return Math.min(this.#watchMs() ?? options("scan-interval"), Math.max(ripensInMs, pollMs));
  }
}
