// What users see of a reconcile: addresses in status, Events, and the health annotations.

import { type ObjectRef, refOf } from "../../api/ref.ts";
import { describeChange } from "../../changes/change.ts";
import { explainError } from "../../changes/failure.ts";
import type { Problem, ProblemDetails } from "../../changes/problem.ts";
import { outageCodes } from "../../changes/reasons/outages.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { isDefined } from "../../common/collections.ts";
import type { Timers } from "../../common/timers.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { WriteLagging } from "../cloud/write-lag.ts";
import type { Wait } from "../diff/step.ts";
import type { BalancingSettings } from "../model/flags.ts";
import { ProblemError } from "../model/problem-error.ts";
import { bindingProblems } from "./decide/binding-problems.ts";
import type { ApplyOutcome, ReportedFailure } from "./decide/outcome.ts";
import type { StackPlan } from "./decide/plan.ts";
import type { Subjects } from "./decide/snapshot.ts";
import type { HealthAnnotator } from "./health.ts";
import { setAddresses } from "./members.ts";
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

const mostSubjects = 20;
const shortestPollMs = 250;
const longestPollMs = seconds(15);

export function soonest(delaysMs: readonly (number | undefined)[]): number | undefined {
  const known = delaysMs.filter(isDefined);
  return known.length > 0 ? Math.min(...known) : undefined;
}

function problemsOn(owners: readonly ObjectRef[], details: ProblemDetails): Problem[] {
  const { code, evidence, remedy, about, severity } = details;
  return owners
    .slice(0, mostSubjects)
    .map((owner) => ({ code, evidence, remedy, about, severity, subject: refOf(owner) }));
}

function describeFailure({ error, step }: ReportedFailure): ProblemDetails {
  if (error instanceof ProblemError) return error;
  const attempt = step ? `Could not ${describeChange({ ...step, differences: [] })}: ` : "";
  const { evidence, remedy } = explainError(error);
  return { code: "FailedDeployModel", evidence: `${attempt}${evidence}`, remedy };
}

/** A wait is a problem once it has lasted too long. A write that AWS rejects only because it lags is none. */
function statusOf(
  { plan, outcome, subjects, timers }: StatusInput,
  failures: readonly ReportedFailure[],
  settings: BalancingSettings,
): StackStatus {
  const usualLongestMs = Math.min(longestPollMs, settings.flag("lb-stabilization-monitor-interval"));
  // Polls ever less often as the timer runs.
  const poll = (timer: string, shortestMs = shortestPollMs, longestMs = usualLongestMs): number =>
    Math.min(Math.max(shortestMs, timers.elapsedMs(timer) / 8), longestMs);
  const timerOf = ({ code, resource }: Wait): string => `${code} ${resource}`;
  const delayOf = (wait: Wait): number | undefined =>
    wait.until === "aws" ? poll(timerOf(wait)) : wait.until === "edit" ? undefined : wait.until.inMs;
  const waits = [...(plan?.waits ?? []), ...outcome.waits];
  const overdue = waits.filter((wait) => wait.patienceMs === 0 || timers.elapsedMs(timerOf(wait)) >= wait.patienceMs);
  const errors = failures.filter(({ error }) => !(error instanceof WriteLagging));
  const awaitsAws = plan && plan.action !== "none" && plan.snapshot.translation.awaitsAws;
  return {
    problems: [
      ...(plan?.problems ?? []),
      ...overdue.flatMap((wait) => problemsOn(wait.owner ? [wait.owner] : subjects, wait)),
      ...errors.flatMap((one) =>
        problemsOn(one.owners ?? (one.step?.owner ? [one.step.owner] : subjects), describeFailure(one)),
      ),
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
    for (const { member, addresses } of outcome.addresses) {
      await setAddresses(this.#leader, member, addresses).catch((error: unknown) =>
        failures.push({ error, owners: [member] }),
      );
    }
    if (this.#leader.signal.aborted) return undefined;
    const found = statusOf(input, failures, deps.settings);
    const running = timers.toKeep(failures.length === 0 || outcome.ranToEnd === true);
    states.update(key, { timers: running });
    if (records.get(key)) await records.update(key, { timers: running });
    const ofBindings =
      plan && plan.action !== "none" ? bindingProblems(plan.snapshot, deps.bindingsByStack.get(key)) : [];
    // A stack that cannot be read has not recovered.
    const lasting = plan ? [] : (states.get(key).outages ?? []);
    const all = { ...found, problems: [...found.problems, ...ofBindings, ...lasting] };
    states.update(key, { outages: all.problems.filter(({ code }) => outageCodes.includes(code)) });
    const status = withRecordNotStored(all, subjects, records.problem(key));
    this.report(key, status.problems);
    return status;
  }

  /** Replaces the stack's active problems. */
  report(key: string, problems: readonly Problem[]): void {
    this.#leader.reporter.report(`stack ${key}`, problems);
    if (!this.#leader.signal.aborted) for (const annotator of this.#annotators) annotator.update(key, problems);
  }
}
