// Failures and waits, as the problems that users see.

import { type ObjectRef, refOf } from "../../api/ref.ts";
import { isAwsError } from "../../aws/errors.ts";
import { describeChange } from "../../changes/change.ts";
import { explainError } from "../../changes/failure.ts";
import type { Problem, ProblemDetails } from "../../changes/problem.ts";
import { WriteLagging } from "../cloud/write-lag.ts";
import { awaitsCleanUp, type Wait } from "../diff/step.ts";
import { ProblemError } from "../model/problem-error.ts";
import type { ListenerObstacle, Obstacle } from "../model/status.ts";
import type { RefusedListeners } from "./decide/listener-refusals.ts";
import type { ReportedFailure } from "./decide/outcome.ts";

const mostSubjects = 20;

export function problemsOn(owners: readonly ObjectRef[], details: ProblemDetails): Problem[] {
  const { code, evidence, remedy, about, severity } = details;
  return owners
    .slice(0, mostSubjects)
    .map((owner) => ({ code, evidence, remedy, about, severity, subject: refOf(owner) }));
}

function describeFailure({ error, step, code = "FailedDeployModel" }: ReportedFailure): ProblemDetails {
  if (error instanceof ProblemError) return error;
  const attempt = step ? `Could not ${describeChange({ ...step, differences: [] })}: ` : "";
  const { evidence, remedy } = explainError(error);
  return { code, evidence: `${attempt}${evidence}`, remedy };
}

export const problemsOfFailure = (failure: ReportedFailure, subjects: readonly ObjectRef[]): Problem[] =>
  problemsOn(failure.owners ?? (failure.step?.owner ? [failure.step.owner] : subjects), describeFailure(failure));

export const problemsOfWait = (wait: Wait, subjects: readonly ObjectRef[]): Problem[] =>
  problemsOn(wait.owner ? [wait.owner] : subjects, wait);

export const listenerObstaclesOf = ({ error, step, refusal, listeners }: RefusedListeners): ListenerObstacle[] =>
  listeners.flatMap(({ parent, name }) =>
    problemsOn([parent], describeFailure({ error, step })).map((problem) => ({ ...problem, listener: name, refusal })),
  );

function kindOf({ error }: ReportedFailure): Obstacle["kind"] {
  if (error instanceof WriteLagging) return "wait";
  const isRefused = isAwsError(error) && !["throttled", "unavailable"].includes(error.kind);
  return isRefused || error instanceof ProblemError ? "refusal" : "error";
}

/** Leaves out what no request depends on. A wait counts from its start, though it is a problem only once overdue. */
export function obstaclesOf(
  failures: readonly ReportedFailure[],
  waits: readonly Wait[],
  accessProblems: readonly Problem[],
  subjects: readonly ObjectRef[],
): Obstacle[] {
  const as = (kind: Obstacle["kind"], problems: readonly Problem[]): Obstacle[] =>
    problems.map((problem) => ({ ...problem, kind }));
  return [
    ...failures
      .filter(({ step }) => step?.role !== "side")
      .flatMap((failure) => as(kindOf(failure), problemsOfFailure(failure, subjects))),
    ...as(
      "hold",
      accessProblems.filter(({ code }) => code !== "AccessNarrowed"),
    ),
    ...waits
      .filter((wait) => !awaitsCleanUp(wait) && wait.code !== "Tagging" && wait.code !== "ForeignRule")
      .flatMap((wait) => as(wait.until === "edit" ? "hold" : "wait", problemsOfWait(wait, subjects))),
  ];
}
