import { type Binding, serviceKeyOf } from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import { pods, refTo } from "../../../api/resources.ts";
import { parseTime } from "../../../api/time.ts";
import type { Problem } from "../../../changes/problem.ts";
import { minutes } from "../../../common/clock.ts";
import { canonicalJson, sameValue } from "../../../common/digest.ts";
import { messageOf } from "../../../common/errors.ts";
import { WarnOnce } from "../../../common/log.ts";
import { clauseOf } from "../../../common/text.ts";
import { WorkQueue } from "../../../kube/queue.ts";
import type { LeaderContext } from "../../../runtime/controller.ts";
import { stackOfLabels } from "../../model/stack-id.ts";
import {
  type BindingHealth,
  closedGateCause,
  closedGateCode,
  failingAtGates,
  type OutageFacts,
  outageOf,
} from "../decide/outage.ts";
import {
  type BindingState,
  type FailingTarget,
  gateOverdueAt,
  longestFirstChecksMs,
  type Symptom,
  symptomOf,
} from "../decide/symptoms.ts";
import type { TargetsDeps } from "../deps.ts";
import type { LiveTargets } from "../groups/live.ts";
import type { VpcRanges } from "../groups/vpc-ranges.ts";
import { OutageReader } from "./facts.ts";

/** A binding that is not known to serve, that holds pods at its gate, or whose health check has just changed. */
interface Watch {
  state: Omit<BindingState, "live">;
  live: LiveTargets;
  symptom: Symptom["kind"];
  /** When it last had no symptom, or was changed in AWS. Polling slows down from here. */
  startedAt: number;
  symptomSince: number;
  lookAt: number | undefined;
  lookedAt?: number;
  /** Undefined until the first look at a problem that an earlier leader found. */
  health: BindingHealth | undefined;
  /** The symptom is as asked, so only the next reconcile looks again. */
  isExpected?: boolean;
  awsFacts?: { readonly of: string; readonly until: number; readonly facts: OutageFacts };
}

/** In polls: how long a symptom must last, a gate may stay closed, and the longest pause. */
const polls = { confirm: 3, gate: 6, longestPause: 6 };
/** Health checks take this long to show the effect of a change, at most, under usual thresholds. */
const afterChangeMs = minutes(3);
const awsFactsKeptMs = minutes(5);
/** The least time between two polls of any groups: while their trouble is new, and once it has lasted. */
const spacingMs = { recent: 200, lasting: 5000 };

/** Finds outages and closed gates. It has a queue of its own, so that its reads never delay a change of targets. */
export class HealthMonitor {
  readonly #deps: TargetsDeps;
  readonly #leader: LeaderContext;
  readonly #onChange: (binding: Binding) => void;
  readonly #reader: OutageReader;
  readonly #queue: WorkQueue;
  readonly #intervalMs: number;
  readonly #unreadWarning = new WarnOnce();
  /** By the binding's UID, like the two below. */
  readonly #watches = new Map<string, Watch>();
  readonly #changedAt = new Map<string, number>();
  readonly #polled = new Set<string>();

  constructor(deps: TargetsDeps, leader: LeaderContext, ranges: VpcRanges, onChange: (binding: Binding) => void) {
    const { clock, log, metrics, aws, settings } = deps;
    this.#deps = deps;
    this.#leader = leader;
    this.#onChange = onChange;
    this.#reader = new OutageReader(deps, aws.backgroundReads, ranges);
    this.#intervalMs = settings.flag("health-poll-interval");
    const handle = (uid: string): Promise<void> => this.#look(uid);
    this.#queue = new WorkQueue({ name: "target-health", workers: 2, clock, log, metrics, handle });
  }

  run(): Promise<void> {
    return this.#queue.run(this.#leader.signal);
  }

  /** Answers from what is known, and looks further in the background. Undefined until it can tell. */
  update(state: Omit<BindingState, "live">, live: LiveTargets): BindingHealth | undefined {
    const { binding } = state.desired;
    const now = this.#deps.clock.now();
    const isInherited = binding.outage !== undefined || binding.ready?.reason === closedGateCode;
    const watch: Watch = this.#watches.get(binding.uid) ?? {
      ...{ state, live, symptom: "none", startedAt: now, symptomSince: now, lookAt: undefined },
      health: isInherited ? undefined : {},
    };
    Object.assign(watch, { state, live });
    this.#watches.set(binding.uid, watch);
    const before = watch.symptom;
    this.#noteSymptom(watch);
    const overdue = this.#overdueGates(binding, state.gates);
    if (watch.symptom === "none" && overdue.length === 0) watch.health = {};
    else if (watch.health && watch.symptom === "none") watch.health = { closedGates: watch.health.closedGates };
    else if (watch.health && overdue.length === 0) watch.health = { outage: watch.health.outage };
    if (watch.health) this.#reportPods(binding, overdue, watch.health.closedGates);
    if (!watch.health) this.#lookAt(watch, now);
    // One edit passes through several symptoms, and only the last is worth a Warning.
    else if (watch.health.outage && watch.symptom !== before) this.#lookAt(watch, now + this.#intervalMs / 5);
    else if (watch.isExpected) this.#lookAt(watch, (watch.lookedAt ?? now) + polls.longestPause * this.#intervalMs);
    else this.#planLook(watch);
    // Only here, so that the result of the last look has reached the binding.
    if (watch.lookAt === undefined) this.#watches.delete(binding.uid);
    return watch.health;
  }

  /** For a binding that does not work at all: its waiting pods are told why. */
  obstruct(binding: Binding, gates: BindingState["gates"], obstacle: Problem): void {
    this.#reportPods(binding, this.#overdueGates(binding, gates), obstacle);
  }

  isFollowing({ uid }: Binding): boolean {
    return this.#watches.has(uid);
  }

  outageOf({ uid }: Binding): Problem | undefined {
    return this.#watches.get(uid)?.health?.outage;
  }

  /** After a change that may affect the health of its targets. The binding's next reconcile starts the polling. */
  recheck({ uid }: Binding): void {
    const now = this.#deps.clock.now();
    this.#changedAt.set(uid, now);
    const watch = this.#watches.get(uid);
    if (watch) Object.assign(watch, { startedAt: now, awsFacts: undefined });
  }

  forget({ uid }: Binding): void {
    for (const known of [this.#watches, this.#changedAt, this.#polled]) known.delete(uid);
  }

  /** Also ends the problems of its pods. */
  remove(binding: Binding): void {
    this.forget(binding);
    this.#reportPods(binding, [], undefined);
    this.#deps.health.healthy.delete(binding.spec.targetGroupARN ?? "");
  }

  #stateOf({ state, live }: Watch): BindingState {
    return { ...state, live: [...(live.targets?.values() ?? [])], wereServing: live.unusedSince !== undefined };
  }

  #noteSymptom(watch: Watch): Symptom {
    const { caches, clock, health } = this.#deps;
    const state = this.#stateOf(watch);
    const symptom: Symptom = watch.live.targets ? symptomOf(state, caches) : { kind: "unknown" };
    const isHealthy = symptom.kind === "none" && state.live.some((target) => target.state === "healthy");
    health.healthy[isHealthy ? "add" : "delete"](state.desired.binding.spec.targetGroupARN ?? "");
    if (symptom.kind === watch.symptom) return symptom;
    if (watch.symptom === "none" || watch.isExpected || watch.health?.outage) watch.startedAt = clock.now();
    Object.assign(watch, { symptom: symptom.kind, symptomSince: clock.now(), isExpected: false });
    return symptom;
  }

  #overdueAt(binding: Binding, gate: BindingState["gates"][number]): number {
    return gateOverdueAt(binding, gate, polls.gate * this.#intervalMs) ?? Infinity;
  }

  #overdueGates(binding: Binding, gates: BindingState["gates"]): BindingState["gates"] {
    return gates.filter((gate) => this.#overdueAt(binding, gate) <= this.#deps.clock.now());
  }

  #reportPods(binding: Binding, overdue: BindingState["gates"], cause: Problem | undefined): void {
    const problems = overdue.flatMap(({ pod, condition: { reason, message, obstacle } }): Problem[] => {
      const evidence = `The readiness gate of TargetGroupBinding ${keyOf(binding)}, for Service ${serviceKeyOf(binding)}, stays closed. ${reason}: ${clauseOf(obstacle?.evidence ?? message)}.`;
      return cause ? [{ code: closedGateCode, subject: refTo(pods, pod), evidence, remedy: cause.remedy }] : [];
    });
    this.#leader.reporter.report(`gates ${binding.uid}`, problems);
  }

  /** Whether only AWS can tell when the symptom ends, or whether one begins. */
  #needsPolls({ symptom, state: { desired } }: Watch): boolean {
    const { uid, labels, createdAt } = desired.binding;
    const now = this.#deps.clock.now();
    if (now - (this.#changedAt.get(uid) ?? now) >= afterChangeMs) this.#changedAt.delete(uid);
    // A generated group is unused only until its listener exists, and its load balancer is active.
    const isNew = stackOfLabels(labels) !== undefined && now - (parseTime(createdAt) ?? 0) < longestFirstChecksMs;
    return (
      ["failing", "unchecked", "detached"].includes(symptom) ||
      (symptom === "unused" && isNew) ||
      this.#changedAt.has(uid)
    );
  }

  #planLook(watch: Watch): void {
    const { uid } = watch.state.desired.binding;
    const now = this.#deps.clock.now();
    const needsPolls = this.#needsPolls(watch);
    this.#polled[needsPolls ? "add" : "delete"](uid);
    const ageMs = now - watch.startedAt;
    const backedOff = Math.min(Math.max(this.#intervalMs, ageMs / 16), polls.longestPause * this.#intervalMs);
    const spacing = ageMs < longestFirstChecksMs ? spacingMs.recent : spacingMs.lasting;
    const pauseMs = Math.max(backedOff, needsPolls ? this.#polled.size * spacing : 0);
    const isOpen = needsPolls || (watch.symptom.startsWith("no-") && !watch.isExpected) || watch.health?.outage;
    const gateTimes = watch.state.gates
      .map((gate) => this.#overdueAt(watch.state.desired.binding, gate))
      .map((at) => Math.max(at, (watch.lookedAt ?? -Infinity) + pauseMs));
    const at = gateTimes.reduce((a, b) => Math.min(a, b), isOpen ? now + pauseMs : Infinity);
    if (at < Infinity) this.#lookAt(watch, at);
  }

  #lookAt(watch: Watch, at: number): void {
    if (at >= (watch.lookAt ?? Infinity)) return;
    watch.lookAt = at;
    this.#queue.addAfter(watch.state.desired.binding.uid, Math.max(0, at - this.#deps.clock.now()));
  }

  async #look(uid: string): Promise<void> {
    const { clock, aws, log } = this.#deps;
    const watch = this.#watches.get(uid);
    if (!watch) return;
    const { binding } = watch.state.desired;
    try {
      const isStale = clock.now() - watch.live.readAt >= this.#intervalMs / 2;
      if (this.#needsPolls(watch) && isStale) await watch.live.read(aws.backgroundReads, binding);
      const health = await this.#diagnose(watch);
      const isNews = !watch.health || !sameValue(textOf(health), textOf(watch.health));
      watch.health = health;
      if (isNews) this.#onChange(binding);
    } catch (error) {
      log.debug({ binding: keyOf(binding), error: messageOf(error) }, "a read of target health failed");
      watch.lookAt = undefined;
      return this.#lookAt(watch, clock.now() + polls.confirm * this.#intervalMs);
    }
    Object.assign(watch, { lookAt: undefined, lookedAt: clock.now() });
    if (this.#watches.get(uid) === watch) this.#planLook(watch);
  }

  /** How long the symptom has outlasted the time to confirm it. An outage that is known needs no confirming. */
  #spareMs(watch: Watch): number {
    const now = this.#deps.clock.now();
    if (watch.isExpected) watch.symptomSince = now;
    const { outage } = watch.health ?? watch.state.desired.binding;
    return outage ? Infinity : now - watch.symptomSince - polls.confirm * this.#intervalMs;
  }

  async #diagnose(watch: Watch): Promise<BindingHealth> {
    const { caches, clock } = this.#deps;
    const [symptom, state] = [this.#noteSymptom(watch), this.#stateOf(watch)];
    const { binding } = state.desired;
    if (symptom.kind === "unknown") return watch.health ?? {};
    const spareMs = this.#spareMs(watch);
    const leastMs = symptom.kind === "unchecked" ? longestFirstChecksMs : 0;
    const isDue = !["none", "unused"].includes(symptom.kind) && (spareMs >= leastMs || watch.isExpected);
    const overdue = this.#overdueGates(binding, state.gates);
    if (!isDue && overdue.length === 0) return {};

    const inCluster = await this.#reader.inCluster(binding, watch.isExpected);
    if (inCluster.unread)
      this.#deps.log[this.#unreadWarning.levelFor()](`${inCluster.unread} Allow it in Ballast's ClusterRole.`);
    const decide = (facts: OutageFacts): ReturnType<typeof outageOf> =>
      isDue ? outageOf(symptom, state, facts, caches, clock.now()) : undefined;
    const failing = symptom.kind === "failing" ? symptom.failing : failingAtGates(state, overdue);
    // A workload that is scaled to zero costs no call to AWS.
    const needsAws = overdue.length > 0 || decide(inCluster) !== undefined;
    const facts = { ...inCluster, ...(needsAws && (await this.#awsFacts(watch, failing))) };
    // What has changed during the reads is looked at anew.
    if (this.#noteSymptom(watch).kind !== symptom.kind) return watch.health ?? {};
    const outage = decide(facts);
    watch.isExpected = isDue && !outage;
    const cause = overdue.length > 0 ? closedGateCause(state, overdue, facts, caches) : undefined;
    return { outage: outage && spareMs >= outage.extraPatienceMs ? outage.problem : undefined, closedGates: cause };
  }

  async #awsFacts(watch: Watch, failing: readonly FailingTarget[]): Promise<OutageFacts> {
    const { binding } = watch.state.desired;
    const now = this.#deps.clock.now();
    const failures = new Set(
      failing.map(({ target, health }) => `${target.port} ${health.reason} ${health.description}`),
    );
    const of = canonicalJson([binding.generation, watch.symptom, [...failures].sort()]);
    if (watch.awsFacts?.of === of && now < watch.awsFacts.until) return watch.awsFacts.facts;
    const facts = await this.#reader.inAws(binding, failing);
    // A group that is not in use yet may be at any moment.
    if (facts.group?.balancerArns.length || watch.symptom === "detached")
      watch.awsFacts = { of, until: now + awsFactsKeptMs, facts };
    return facts;
  }
}

const textOf = ({ outage, closedGates }: BindingHealth): unknown =>
  [outage, closedGates].map((problem) => (problem ? [problem.code, problem.evidence, problem.remedy] : null));
