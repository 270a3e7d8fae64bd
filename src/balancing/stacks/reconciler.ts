import { seconds } from "../../common/clock.ts";
import { Timers } from "../../common/timers.ts";
import type { Priority } from "../../kube/queue.ts";
import type { Cache } from "../../kube/watches.ts";
import { NotVisibleYet } from "../cloud/read-stack.ts";
import { longestLagMs } from "../cloud/write-lag.ts";
import { type Member, memberKey } from "../model/objects.ts";
import { parseStackKey, type StackId, stackKey, stacksInFinalizers } from "../model/stack-id.ts";
import { isAllValid } from "../model/translation.ts";
import { sourcesByName } from "../sources/index.ts";
import type { ApplyDeps, ApplyReads } from "./applier.ts";
import { apply, logPreview } from "./apply.ts";
import { checkAccess } from "./decide/access.ts";
import { type ApplyOutcome, emptyOutcome } from "./decide/outcome.ts";
import type { StackPlan } from "./decide/plan.ts";
import { needsBackendGroup } from "./decide/snapshot.ts";
import { problemsOn } from "./failures.ts";
import type { StackMetrics } from "./metrics.ts";
import { type ObserveOptions, observe, subjectsOf } from "./observe.ts";
import { observeAndPlan, previewState } from "./observe-and-plan.ts";
import { nextState } from "./state.ts";
import { type StackStatus, type StatusInput, type StatusWriter, soonest } from "./status.ts";

interface ReconcileResult extends Partial<Pick<StackStatus, "againInMs" | "error">> {
  /** The stacks that moving members are to leave at once. */
  readonly origins?: readonly string[];
}

const readLagMs = seconds(10);

/** Takes one stack at a time through observe, plan, apply and status. */
export class Reconciler {
  readonly #applyDeps: ApplyDeps;
  readonly #status: StatusWriter;
  readonly #metrics: StackMetrics;

  constructor(applyDeps: ApplyDeps, status: StatusWriter, metrics: StackMetrics) {
    this.#applyDeps = applyDeps;
    this.#status = status;
    this.#metrics = metrics;
  }

  async reconcile(key: string, priority: Priority): Promise<ReconcileResult> {
    const { deps, records, states } = this.#applyDeps.reader;
    const { context, objects, bindings } = deps;
    const stack = parseStackKey(key);
    const candidates = objects.candidates(stack);
    if (candidates.length === 0 && !objects.covers(stack)) return this.#drop(stack);
    const stale = objects.stale(sourcesByName[stack.source]);
    if (stale.some(({ state }) => state === "forbidden")) return this.#refused(key, candidates, stale);
    if (stale.length > 0 || !(bindings.fresh || bindings.state === "not-served")) return { againInMs: seconds(1) };
    const unread = await records.ready().catch((error: unknown) => error);
    const timers = new Timers(states.get(key).timers ?? records.get(key)?.timers ?? {}, context.clock.now(), () =>
      context.clock.now(),
    );
    const aws = priority === "background" ? context.aws.backgroundReads : context.aws.reads;
    const readInMs = this.#expireLive(key);

    const { plan, outcome } =
      unread === undefined ? await this.#planAndApply({ stack, aws, timers }) : abortedWith(undefined, unread);
    const nowMs = context.clock.now();
    states.update(key, nextState(states.get(key), plan, outcome, nowMs));
    const { invisibleSinceMs = nowMs } = states.get(key);
    const mayStillAppear = outcome.abortedBy?.error instanceof NotVisibleYet && nowMs - invisibleSinceMs < longestLagMs;
    if (mayStillAppear) return { againInMs: seconds(1) };
    const subjects = plan?.snapshot.subjects ?? subjectsOf(deps, candidates);
    const status = await this.#status.write(key, { plan, outcome, subjects, timers });
    if (!status) return {};

    this.#metrics.reconciled(stack);
    if (status.error !== undefined) this.#metrics.failed(stack, "deploy_model");
    const againInMs = soonest([status.againInMs, readInMs]);
    if (candidates.length === 0 && status.problems.length === 0 && againInMs === undefined) return this.#drop(stack);
    const ended = candidates.filter((object) => records.get(key)?.endedOverlaps?.includes(memberKey(object)));
    const origins = ended.flatMap((object) => stacksInFinalizers(object).map(stackKey));
    return { againInMs, error: status.error, origins: origins.filter((other) => other !== key) };
  }

  async #planAndApply(options: ObserveOptions): Promise<Pick<StatusInput, "plan" | "outcome">> {
    const [applyDeps, metrics, { stack }] = [this.#applyDeps, this.#metrics, options];
    const { reader, leader } = applyDeps;
    let planned: StackPlan | undefined;
    try {
      const state = leader.dryRun ? previewState : reader.states.get(stackKey(stack));
      const plan = await metrics.time(stack, "build_model", () => observeAndPlan(reader, options, state));
      planned = plan;
      this.#notePlan(plan);
      if (leader.dryRun) return { plan, outcome: await logPreview(applyDeps, plan) };
      const retranslate: ApplyReads["retranslate"] = async (rejected) =>
        checkAccess(await observe(reader, { ...options, rejected }));
      const run = (): Promise<ApplyOutcome> => apply(applyDeps, plan, { aws: options.aws, retranslate });
      return { plan, outcome: await (plan.action === "apply" ? metrics.time(stack, "deploy_model", run) : run()) };
    } catch (error) {
      return abortedWith(planned, error);
    }
  }

  /** Before any write, so that no other stack deletes the shared group meanwhile. */
  #notePlan({ action, snapshot }: StackPlan): void {
    if (action === "none") return;
    const { stack, translation } = snapshot;
    this.#applyDeps.reader.states.update(stackKey(stack), { needsBackendGroup: needsBackendGroup(snapshot) });
    if (!isAllValid(translation)) this.#metrics.failed(stack, "build_model");
  }

  /** Drops the cached stack if a read is due. Gives the delay instead, while a read might not show the last write. */
  #expireLive(key: string): number | undefined {
    const { states, deps } = this.#applyDeps.reader;
    const { isReadDue, wroteAtMs = Number.NEGATIVE_INFINITY } = states.get(key);
    if (!isReadDue) return undefined;
    const lagMs = Math.min(readLagMs, deps.settings.flag("drift-interval") / 2);
    const leftMs = wroteAtMs + lagMs - deps.context.clock.now();
    if (leftMs > 0) return leftMs;
    states.update(key, { isReadDue: false, live: undefined });
    return undefined;
  }

  /** The Lease speaks for the kinds that Ballast cannot do without, so this matters for the optional ones. */
  #refused(key: string, candidates: readonly Member[], stale: readonly Cache<unknown>[]): ReconcileResult {
    const { states, deps } = this.#applyDeps.reader;
    const remedy = stale.find(({ state }) => state === "forbidden")?.problem ?? "";
    const evidence = "Ballast may not read all that shapes this load balancer, so its changes wait.";
    const isOptional = !deps.context.watches.refusals().includes(remedy);
    const problems = isOptional ? problemsOn(candidates, { code: "WatchRefused", evidence, remedy }) : undefined;
    if (problems) this.#status.report(key, [...problems, ...(states.get(key).outages ?? [])]);
    return { againInMs: seconds(isOptional ? 10 : 1) };
  }

  #drop(stack: StackId): ReconcileResult {
    const { states, secrets, deps } = this.#applyDeps.reader;
    deps.objects.forget(stack);
    states.delete(stackKey(stack));
    secrets.keepOnly(stackKey(stack), new Set());
    this.#metrics.forget(stack);
    this.#status.report(stackKey(stack), []);
    return {};
  }
}

function abortedWith(plan: StackPlan | undefined, error: unknown): Pick<StatusInput, "plan" | "outcome"> {
  return { plan, outcome: { ...emptyOutcome, abortedBy: { error } } };
}
