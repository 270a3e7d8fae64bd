// What users see of a reconcile: status, Events, and the health annotations.

import type { Problem } from "../../changes/problem.ts";
import { outageCodes } from "../../changes/reasons/outages.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { isDefined } from "../../common/collections.ts";
import type { Timers } from "../../common/timers.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { statusReadsOf } from "../cloud/status-reads.ts";
import { WriteLagging } from "../cloud/write-lag.ts";
import { isActive } from "../diff/input.ts";
import type { Wait } from "../diff/step.ts";
import type { BalancingSettings } from "../model/flags.ts";
import { parseStackKey } from "../model/stack-id.ts";
import type { Progress } from "../model/status.ts";
import { runSuspendable } from "../model/suspend.ts";
import { sourcesByName } from "../sources/index.ts";
import { bindingProblems } from "./decide/binding-problems.ts";
import { isPaused } from "./decide/holds.ts";
import type { ApplyOutcome, ReportedFailure } from "./decide/outcome.ts";
import type { StackPlan } from "./decide/plan.ts";
import type { Subjects } from "./decide/snapshot.ts";
import { listenerObstaclesOf, obstaclesOf, problemsOfFailure, problemsOfWait, problemsOn } from "./failures.ts";
import type { HealthAnnotator } from "./health.ts";
import { writeObjects } from "./object-writes.ts";
import type { StackReader } from "./reader.ts";

export interface StatusInput {
  /** Undefined when the stack could not be read. */
  readonly plan: StackPlan | undefined;
  readonly outcome: ApplyOutcome;
  readonly subjects: Subjects;
  readonly timers: Timers;
}

export interface StackStatus {
  readonly problems: readonly Problem[];
  /** Calls for a retry with backoff. It is among the problems too. */
  readonly error: unknown;
  readonly againInMs: number | undefined;
}

const shortestPollMs = 250;
const longestPollMs = seconds(15);

export function soonest(delaysMs: readonly (number | undefined)[]): number | undefined {
  const known = delaysMs.filter(isDefined);
  return known.length > 0 ? Math.min(...known) : undefined;
}

const waitsOf = ({ plan, outcome }: StatusInput): Wait[] => [...(plan?.waits ?? []), ...outcome.waits];

/** Polls ever less often as the timer runs. */
function pollDelayMs(timers: Timers, timer: string, shortestMs: number, longestMs: number): number {
  return Math.min(Math.max(shortestMs, timers.elapsedMs(timer) / 8), longestMs);
}

const usualLongestMs = (settings: BalancingSettings): number =>
  Math.min(longestPollMs, settings.flag("lb-stabilization-monitor-interval"));

/** A wait is a problem once it has lasted too long. A write that AWS rejects only because it lags is none. */
function statusOf(input: StatusInput, failures: readonly ReportedFailure[], settings: BalancingSettings): StackStatus {
  const { plan, outcome, subjects, timers } = input;
  const poll = (timer: string, shortestMs = shortestPollMs, longestMs = usualLongestMs(settings)): number =>
    pollDelayMs(timers, timer, shortestMs, longestMs);
  const timerOf = ({ code, resource }: Wait): string => `${code} ${resource}`;
  const delayOf = (wait: Wait): number | undefined =>
    wait.until === "aws" ? poll(timerOf(wait)) : wait.until === "edit" ? undefined : wait.until.inMs;
  const waits = waitsOf(input);
  const overdue = waits.filter((wait) => wait.patienceMs === 0 || timers.elapsedMs(timerOf(wait)) >= wait.patienceMs);
  const errors = failures.filter(({ error }) => !(error instanceof WriteLagging));
  const awaitsAws = plan && plan.action !== "none" && plan.snapshot.translation.awaitsAws;
  return {
    problems: [
      ...(plan?.problems ?? []),
      ...overdue.flatMap((wait) => problemsOfWait(wait, subjects)),
      ...errors.flatMap((failure) => problemsOfFailure(failure, subjects)),
    ],
    error: errors[0]?.error,
    againInMs: soonest([
      ...waits.map(delayOf),
      outcome.againInMs,
      plan?.action === "confirm-drift" ? seconds(1) : undefined,
      awaitsAws ? poll("broken member", seconds(2), minutes(1)) : undefined,
      outcome.awaitsBackendGroup ? poll("backend group") : undefined,
      errors.length < failures.length ? poll("lag", seconds(1)) : undefined,
    ]),
  };
}

function withRecordNotStored(status: StackStatus, subjects: Subjects, reason: string | undefined): StackStatus {
  if (reason === undefined) return status;
  const problems = problemsOn(subjects, {
    code: "StateNotStored",
    evidence: `Ballast's record of this load balancer was not stored: ${reason}`,
    remedy:
      "Let Ballast create, update and delete ConfigMaps in its namespace. Until then a restart forgets what it set.",
  });
  return { ...status, problems: [...status.problems, ...problems], error: status.error ?? new Error(reason) };
}

export class StatusWriter {
  readonly #reader: StackReader;
  readonly #leader: LeaderContext;
  readonly #annotators: readonly HealthAnnotator[];

  constructor(reader: StackReader, leader: LeaderContext, annotators: readonly HealthAnnotator[]) {
    this.#reader = reader;
    this.#leader = leader;
    this.#annotators = annotators;
  }

  /** Undefined when this replica has stopped leading, so that what failed is no fault of the stack. */
  async write(key: string, input: StatusInput): Promise<StackStatus | undefined> {
    const { deps, records, states } = this.#reader;
    const { plan, outcome, subjects, timers } = input;
    const failures = [...outcome.failures, ...(outcome.abortedBy ? [outcome.abortedBy] : [])];
    if (this.#leader.signal.aborted) return undefined;
    const found = statusOf(input, failures, deps.settings);
    const ofBindings =
      plan && plan.action !== "none" ? bindingProblems(plan.snapshot, deps.bindingsByStack.get(key)) : [];
    // A stack that cannot be read has not recovered.
    const lasting = plan ? [] : (states.get(key).outages ?? []);
    const problems = [...found.problems, ...ofBindings, ...lasting];
    const shown = await this.#show(key, input, this.#progressOf(key, input, failures, problems));
    if (this.#leader.signal.aborted) return undefined;
    const running = timers.toKeep(failures.length === 0 || outcome.ranToEnd === true);
    states.update(key, { timers: running, outages: problems.filter(({ code }) => outageCodes.includes(code)) });
    if (records.get(key)) await records.update(key, { timers: running });
    const all = {
      problems: [...problems, ...shown.problems],
      error: found.error ?? shown.error,
      againInMs: soonest([found.againInMs, shown.againInMs]),
    };
    const status = withRecordNotStored(all, subjects, records.problem(key));
    this.report(key, status.problems);
    return status;
  }

  /** Undefined where nothing may be written, or another reconcile is about to know better. */
  #progressOf(
    key: string,
    input: StatusInput,
    failures: readonly ReportedFailure[],
    problems: readonly Problem[],
  ): Progress | undefined {
    const { context, objects } = this.#reader.deps;
    const { plan, outcome, subjects } = input;
    const stack = parseStackKey(key);
    const candidates = objects.candidates(stack);
    if (this.#leader.dryRun || isPaused({ isPaused: context.options("paused"), candidates })) return undefined;
    if (plan && plan.action !== "apply" && plan.action !== "hold") return undefined;
    const { translation, live } = outcome.last ?? plan?.snapshot ?? {};
    const statusReads = plan?.snapshot.desiredState?.diffInput.statusReads ?? statusReadsOf(context.aws.reads);
    return {
      stack,
      objects: candidates,
      translation,
      balancers: live?.balancers ?? [],
      certificates: live?.certificates,
      isActive: (balancer) => isActive({ statusReads }, balancer),
      isApplied: outcome.ranToEnd === true,
      obstacles: obstaclesOf(failures, waitsOf(input), plan?.snapshot.accessProblems ?? [], subjects),
      listenerObstacles: (outcome.refusedListeners ?? []).flatMap(listenerObstaclesOf),
      problems,
      nowMs: context.clock.now(),
      region: context.aws.region,
    };
  }

  /** Writes the result onto the objects. What fails here is retried, and changes nothing that they show. */
  async #show(key: string, input: StatusInput, progress: Progress | undefined): Promise<StackStatus> {
    const { objects, settings } = this.#reader.deps;
    const { outcome, subjects, timers } = input;
    const source = sourcesByName[parseStackKey(key).source];
    const { failures, awaitsAws } = await runSuspendable(() =>
      source.status({ addresses: outcome.addresses, progress }, objects.view, settings),
    ).then(
      async ({ writes, awaitsAws }) => ({ failures: await writeObjects(this.#leader, writes), awaitsAws }),
      (error: unknown) => ({ failures: [{ error }], awaitsAws: false }),
    );
    return {
      problems: failures.flatMap((failure) => problemsOfFailure(failure, subjects)),
      error: failures[0]?.error,
      againInMs: awaitsAws ? pollDelayMs(timers, "activation", seconds(1), usualLongestMs(settings)) : undefined,
    };
  }

  /** Replaces the stack's active problems. */
  report(key: string, problems: readonly Problem[]): void {
    this.#leader.reporter.report(`stack ${key}`, problems);
    if (!this.#leader.signal.aborted) for (const annotator of this.#annotators) annotator.update(key, problems);
  }
}
