import { keyOf, type ObjectRef } from "../../api/ref.ts";
import { leases, refTo } from "../../api/resources.ts";
import { describeChange } from "../../changes/change.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { Timers } from "../../common/timers.ts";
import type { Priority } from "../../kube/queue.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { NotVisibleYet } from "../cloud/read-stack.ts";
import { longestLagMs } from "../cloud/write-lag.ts";
import type { Scene } from "../diff/scene.ts";
import { isBindingStep, isCleanUp, type Step } from "../diff/step.ts";
import { parseStackKey, type StackId, stackKey, stacksHolding } from "../model/stack-id.ts";
import { usesBackendGroup } from "./backend-group.ts";
import {
  type Brake,
  belongsToAnotherShard,
  brakeOn,
  burstBrake,
  DeletionBurst,
  driftBrake,
  isDrift,
  isFound,
  unclaimedDeletion,
} from "./brakes.ts";
import { type Forecast, forecast, isPlanned, startRun, take } from "./converge.ts";
import { LostBindings } from "./lost-bindings.ts";
import { release } from "./members.ts";
import type { StackMetrics } from "./metrics.ts";
import type { Observer } from "./observer.ts";
import { Pass } from "./pass.ts";
import { changeOf, Performer } from "./performer.ts";
import { narrowingOf, planOf } from "./plan.ts";
import { problemsBeside } from "./problems-beside.ts";
import type { Refusal } from "./refusals.ts";
import { type Intent, isEmpty, type Look, lookAt, type Situation } from "./situation.ts";
import { Verdict } from "./verdict.ts";

interface Progress {
  /** The sweep, or a hint of damage, asks for a fresh read. */
  isReadDue?: boolean;
  /** One read has shown drift. A second must agree, since reads can lag. */
  isDriftSuspected?: boolean;
  wroteAtMs?: number;
  /** Since when reads have lacked something that is known to exist. */
  invisibleSinceMs?: number;
  /** Set when the last pass had to undo its own writes. It rests once a second has done so for the same model. */
  backtracked?: { readonly model: string; readonly refusals: readonly Refusal[]; readonly restsUntilMs: number };
  timers?: Record<string, number>;
  /** Undefined until the stack has been translated. */
  needsBackendGroup?: boolean;
}

export interface Outcome {
  readonly againInMs?: number;
  /** Asks for a retry with backoff. Users have been told of it. */
  readonly error?: unknown;
  /** The stacks that moving members are to leave at once. */
  readonly origins?: readonly string[];
}

const longestPollMs = seconds(15);
const readLagMs = seconds(10);
/** A retry that sets and undoes the same things is made this seldom, unless something is edited. */
const restMs = minutes(30);

function mayStillAppear(progress: Progress, nowMs: number): boolean {
  progress.invisibleSinceMs ??= nowMs;
  return nowMs - progress.invisibleSinceMs < longestLagMs;
}

/** Takes one stack at a time from observation to report. */
export class Reconciler {
  readonly lostBindings = new LostBindings();
  readonly #observer: Observer;
  readonly #term: LeaderContext;
  readonly #metrics: StackMetrics;
  readonly #performer: Performer;
  readonly #burst: DeletionBurst;
  readonly #progress = new Map<string, Progress>();
  readonly #forecasts = new WeakMap<Scene, Promise<Forecast>>();
  /** Stands in for an object that is gone. */
  readonly #self: ObjectRef;

  constructor(observer: Observer, term: LeaderContext, metrics: StackMetrics) {
    const { settings, context } = observer.around;
    this.#observer = observer;
    this.#term = term;
    this.#metrics = metrics;
    this.#performer = new Performer(observer, term);
    this.#burst = new DeletionBurst(settings.flag("max-deletion-burst"), context.clock);
    const namespace = settings.flag("leader-election-namespace") ?? context.namespace;
    this.#self = refTo(leases, { namespace, name: settings.flag("leader-election-id") });
  }

  markReadDue(key: string): void {
    this.#progressOf(key).isReadDue = true;
  }

  async reconcile(key: string, priority: Priority): Promise<Outcome> {
    const { around, memories } = this.#observer;
    const { context, objects, bindings, settings } = around;
    if (!objects.fresh || !(bindings.fresh || bindings.state === "not-served")) return { againInMs: seconds(1) };
    const stack = parseStackKey(key);
    const candidates = objects.candidates(stack);
    if (candidates.length === 0 && !objects.covers(stack)) return this.#drop(stack);
    const unread = await memories.ready().catch((error: unknown) => error);
    const progress = this.#progressOf(key);
    const timers = new Timers(progress.timers ?? memories.get(key)?.timers ?? {}, context.clock.now());
    const pollMs = Math.min(longestPollMs, settings.flag("lb-stabilization-monitor-interval"));
    const verdict = new Verdict(candidates.length > 0 ? candidates : [this.#self], timers, pollMs);
    const aws = priority === "background" ? context.aws.backgroundReads : context.aws.reads;
    try {
      if (unread !== undefined) throw unread;
      await this.#handle({ stack, aws, timers, refused: new Set() }, verdict);
      progress.invisibleSinceMs = undefined;
      await this.#restoreBindings(stack, verdict);
    } catch (error) {
      this.#observer.setLive(stack, undefined);
      if (error instanceof NotVisibleYet && mayStillAppear(progress, context.clock.now()))
        return { againInMs: seconds(1) };
      verdict.fail(error);
    }
    if (this.#term.signal.aborted) return {};
    progress.timers = timers.toKeep(verdict.isComplete);
    if (memories.get(key)) await memories.update(key, { timers: progress.timers });
    this.#report(key, verdict);
    this.#metrics.passed(stack);
    if (verdict.error !== undefined) this.#metrics.failed(stack, "deploy_model");
    const isOver = candidates.length === 0 && verdict.problems.length === 0 && verdict.againInMs === undefined;
    if (isOver) return this.#drop(stack);
    const ended = candidates.filter((object) => memories.get(key)?.endedOverlaps?.includes(keyOf(object)));
    const origins = ended.flatMap((object) => stacksHolding(stack.source, object).map(stackKey));
    return { againInMs: verdict.againInMs, error: verdict.error, origins: origins.filter((other) => other !== key) };
  }

  /** Deletes the shared security group when the last stack that used it left it behind. */
  async tidyBackendGroup(): Promise<void> {
    const { around, backendGroup } = this.#observer;
    if (this.#term.dryRun || around.context.options("paused") || !around.objects.fresh) return;
    const cause = { kind: "edit", detail: "no load balancer uses it" } as const;
    const occasion = { stack: parseStackKey(""), cause, subject: this.#self };
    const isNeeded = (): boolean => this.#needBackendGroup(undefined);
    await backendGroup.release(around.context.aws.backgroundReads, isNeeded, (step) =>
      this.#performer.perform(step, occasion),
    );
  }

  async #handle(look: Look, verdict: Verdict): Promise<void> {
    const situation = await this.#metrics.time(look.stack, "build_model", () => this.#observe(look, verdict));
    if (belongsToAnotherShard(this.#observer, situation)) {
      for (const object of situation.leaving.filter(({ isDeleting }) => isDeleting))
        verdict.wait(unclaimedDeletion(object, look.timers));
      return;
    }
    const { stack, intent, translation, live } = situation;
    const progress = this.#progressOf(stackKey(stack));
    if (translation.members.length > 0) verdict.subjects = translation.members;
    verdict.problems.push(...translation.problems, ...problemsBeside(this.#observer, situation));
    if (translation.sound.size < translation.members.length) this.#metrics.failed(stack, "build_model");
    for (const wait of situation.waits) verdict.wait(wait);
    if (translation.awaitsAws) verdict.poll("broken member", seconds(2), minutes(1));
    progress.needsBackendGroup = holdsBackendGroup(situation);
    if (situation.candidates.length === 0 && isEmpty(live) && this.#observer.bindings(stack).length === 0) {
      return this.#observer.memories.set(stackKey(stack), undefined);
    }
    if (this.#term.dryRun) return this.#preview(situation, verdict);
    if (!intent) {
      await this.#narrow(situation, verdict);
      // With nothing in AWS, a leaving object need not wait for a broken neighbour.
      if (isEmpty(live) && situation.waits.length === 0) {
        await verdict.forEach(situation.leaving, (object) => release(this.#term, stack, object));
      }
      return;
    }

    if (!(await this.#isHeld(situation, intent, verdict))) await this.#pass(look, { ...situation, intent }, verdict);
  }

  async #narrow(situation: Situation, verdict: Verdict): Promise<void> {
    const { steps, cause } = narrowingOf(this.#observer, situation);
    const [stack, subject] = [situation.stack, verdict.subjects[0] ?? this.#self];
    if (steps.length === 0) return;
    const run = startRun({ ...situation.live, bindings: [], secretDigests: {} });
    await take(steps, (step) => this.#performer.perform(step, { stack, cause, subject }), run);
    this.#observer.setLive(stack, run.failures.length > 0 ? undefined : run.live);
    for (const { error, step } of run.failures) verdict.fail(error, step);
  }

  async #restoreBindings(stack: StackId, { subjects: [subject = this.#self] }: Verdict): Promise<void> {
    const observer = this.#observer;
    if (this.#term.dryRun || !observer.isCached(stack)) return;
    const live = await observer.live(stack, observer.around.context.aws.reads);
    const cause = { kind: "drift", detail: "someone else deleted it" } as const;
    for (const step of this.lostBindings.restorations(stack, live, observer.bindings(stack))) {
      await this.#performer.perform(step, { stack, cause, subject });
      this.#term.reporter.warn(subject, "DriftRepaired", `Someone else had deleted ${step.resource}, which is back.`);
    }
  }

  async #pass(look: Look, situation: Situation & { readonly intent: Intent }, verdict: Verdict): Promise<void> {
    const { stack, intent } = situation;
    const { clock } = this.#observer.around.context;
    const progress = this.#progressOf(stackKey(stack));
    const before = progress.backtracked?.model === intent.model ? progress.backtracked : undefined;
    const isResting = before !== undefined && clock.now() < before.restsUntilMs;
    const pass = new Pass(stack, {
      ...look,
      observer: this.#observer,
      performer: this.#performer,
      term: this.#term,
      verdict,
      othersNeedBackendGroup: () => this.#needBackendGroup(stackKey(stack)),
      resting: isResting ? before.refusals : [],
    });
    try {
      await this.#metrics.time(stack, "deploy_model", () => pass.run(situation));
    } finally {
      if (pass.hasWritten) progress.wroteAtMs = clock.now();
    }
    if (isResting) return;
    const refusals = pass.hasBacktracked ? pass.refusals.filter(({ step }) => step) : [];
    const restsUntilMs = before ? clock.now() + restMs : 0;
    progress.backtracked = refusals.length > 0 ? { model: intent.model, refusals, restsUntilMs } : undefined;
  }

  async #observe(look: Look, verdict: Verdict): Promise<Situation> {
    const observer = this.#observer;
    const { settings, context } = observer.around;
    const progress = this.#progressOf(stackKey(look.stack));
    const lagMs = Math.min(readLagMs, settings.flag("drift-interval") / 2);
    const lagLeftMs = (progress.wroteAtMs ?? Number.NEGATIVE_INFINITY) + lagMs - context.clock.now();
    if (progress.isReadDue && lagLeftMs > 0) verdict.again(lagLeftMs);
    else if (progress.isReadDue) {
      progress.isReadDue = false;
      observer.setLive(look.stack, undefined);
    }
    const wasCached = observer.isCached(look.stack);
    const situation = await lookAt(observer, look);
    if (!wasCached || !situation.intent) return situation;
    // Ownership and protection are read afresh before a load balancer goes.
    const deletes =
      situation.live.balancers.length > 0 && (await this.#forecastOf(situation.intent)).now.some(isBalancerDeletion);
    if (!deletes) return situation;
    observer.setLive(look.stack, undefined);
    return lookAt(observer, look);
  }

  #forecastOf({ scene }: Intent): Promise<Forecast> {
    const known = this.#forecasts.get(scene) ?? forecast(scene);
    this.#forecasts.set(scene, known);
    return known;
  }

  async #isHeld(situation: Situation, intent: Intent, verdict: Verdict): Promise<boolean> {
    const { around, memories } = this.#observer;
    const key = stackKey(situation.stack);
    let brake: Brake | undefined = brakeOn(this.#observer, situation);
    if (!brake && !this.#burst.admits(situation)) {
      brake = burstBrake(situation);
      await memories.update(key, { isDeletionHeld: true });
    }
    if (!brake && !isDrift(this.#observer, situation)) return false;
    const { now, later } = await this.#forecastOf(intent);
    const progress = this.#progressOf(key);
    const wasSuspected = progress.isDriftSuspected;
    progress.isDriftSuspected = false;
    if (now.every(restoresBinding) && later.length === 0) return false;
    const isOwnWork = (step: Step): boolean => isBindingStep(step) || (intent.cause.kind === "edit" && isCleanUp(step));
    if (!brake && now.every(isOwnWork)) return false;
    // From here on an edit can be told from what was found.
    if (!brake && isFound(situation)) await memories.update(key, { appliedModel: intent.model, inputs: intent.inputs });
    if (!brake && !wasSuspected) {
      Object.assign(progress, { isDriftSuspected: true, isReadDue: true });
      verdict.again(seconds(1));
      return true;
    }
    if (!brake && around.settings.flag("drift-repair") === "report") {
      brake = driftBrake(situation);
      progress.isDriftSuspected = true;
    }
    if (!brake) return false;
    const [subject = this.#self] = verdict.subjects;
    const occasion = { stack: situation.stack, cause: intent.cause, subject };
    for (const step of now.filter(restoresBinding)) await this.#performer.perform(step, occasion);
    verdict.wait(brake([...now, ...later].filter((step) => !restoresBinding(step)).map(describeChange)));
    return true;
  }

  async #preview(situation: Situation, verdict: Verdict): Promise<void> {
    const { steps, waits, cause } = await planOf(this.#observer, situation);
    const [subject = this.#self] = verdict.subjects;
    const key = stackKey(situation.stack);
    this.#term.executor.preview(key, cause ? steps.map((step) => changeOf(step, cause, subject)) : []);
    for (const wait of waits) if (wait.until === "edit") verdict.wait(wait);
    if (steps.length === 0) return;
    // The controller that does write is about to change what was read.
    this.markReadDue(key);
    if (steps.some(({ action }) => action === "create")) this.#observer.inventory.doubt();
    verdict.again(seconds(30));
  }

  #report(key: string, verdict: Verdict): void {
    const trouble = this.#observer.memories.trouble(key);
    if (trouble !== undefined) {
      const remedy =
        "Let Ballast create, update and delete ConfigMaps in its namespace. Until then a restart forgets what it set.";
      verdict.tell({
        code: "StateNotStored",
        evidence: `What Ballast must remember of this load balancer was not stored: ${trouble}`,
        remedy,
      });
      verdict.error ??= new Error(trouble);
    }
    this.#term.reporter.report(`stack ${key}`, verdict.problems);
  }

  #needBackendGroup(except: string | undefined): boolean {
    const { objects } = this.#observer.around;
    return objects.stackKeys().some((key) => {
      if (key === except) return false;
      const isWanted = objects.candidates(parseStackKey(key)).some(({ isDeleting }) => !isDeleting);
      const needs = this.#progress.get(key)?.needsBackendGroup;
      return needs ?? isWanted;
    });
  }

  #progressOf(key: string): Progress {
    const progress = this.#progress.get(key) ?? {};
    this.#progress.set(key, progress);
    return progress;
  }

  #drop(stack: StackId): Outcome {
    const key = stackKey(stack);
    this.#progress.delete(key);
    this.lostBindings.forget(stack);
    this.#metrics.forget(stack);
    this.#observer.setLive(stack, undefined);
    this.#observer.secrets.keepOnly(key, new Set());
    this.#term.reporter.report(`stack ${key}`, []);
    return {};
  }
}

/** A group that has lost its binding gets no target updates, and no brake stops those. */
function restoresBinding({ write }: Step): boolean {
  if (write.operation !== "CreateBinding") return false;
  const { targetGroupARN = "", networking } = write.input.spec;
  const sources = (networking?.ingress ?? []).flatMap(({ from }) =>
    from.flatMap((peer) => peer.securityGroup?.groupID ?? []),
  );
  return ![targetGroupARN, ...sources].some(isPlanned);
}

const isBalancerDeletion = ({ write }: Step): boolean => write.operation === "DeleteLoadBalancer";

/** A load balancer whose wishes are unknown, or that has yet to go, may still have the group attached. */
function holdsBackendGroup({ intent, live }: Situation): boolean {
  const wanted = intent?.scene.wanted;
  return wanted?.balancers.length ? usesBackendGroup(wanted) : live.balancers.length > 0;
}
