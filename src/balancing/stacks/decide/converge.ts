import { type Phase, phases, phasesAfterFailure } from "../../diff/index.ts";
import type { DiffInput } from "../../diff/input.ts";
import type { CreateResult, ObservedStack, Step, Wait } from "../../diff/step.ts";
import { runSuspendable } from "../../model/suspend.ts";

export interface StepFailure {
  readonly step: Step;
  readonly error: unknown;
}

/** How far one run through the phases came. */
export interface ApplyProgress {
  live: ObservedStack;
  readonly done: Step[];
  readonly waits: Wait[];
  /** Of steps that traffic does not depend on. */
  readonly failures: StepFailure[];
  /** The step that ended the run early. */
  stoppedBy?: StepFailure;
}

export interface StepRunner {
  perform(step: Step): Promise<CreateResult>;
  /** The smaller steps to take in place of one that failed so. */
  fallback?(failure: StepFailure): readonly Step[] | undefined;
}

/** Takes the steps in turn, and gives the first failure of one that the rest depend on. */
export async function take(
  steps: readonly Step[],
  runner: StepRunner,
  run: ApplyProgress,
): Promise<StepFailure | undefined> {
  for (const step of steps) {
    const failure = await takeOne(step, runner, run);
    if (failure && step.role !== "side") return failure;
    if (failure) run.failures.push(failure);
  }
  return undefined;
}

async function takeOne(step: Step, runner: StepRunner, run: ApplyProgress): Promise<StepFailure | undefined> {
  try {
    run.live = step.after(run.live, await runner.perform(step));
    run.done.push(step);
  } catch (error) {
    const smaller = runner.fallback?.({ step, error });
    return smaller ? take(smaller, runner, run) : { step, error };
  }
  return take(step.next ?? [], runner, run);
}

async function runPhases(
  list: readonly Phase[],
  diffInput: DiffInput,
  runner: StepRunner,
  run: ApplyProgress,
): Promise<void> {
  for (const phase of list) {
    for (const decision of await runSuspendable(() => phase({ ...diffInput, live: run.live }))) {
      if (decision.kind === "wait") run.waits.push(decision);
      const failure = decision.kind === "step" && (await take([decision], runner, run));
      if (!failure) continue;
      run.stoppedBy = failure;
      return;
    }
  }
}

/** Runs every phase on what the earlier ones left. A real run and a forecast differ only in `runner`. */
export async function converge(diffInput: DiffInput, runner: StepRunner, run: ApplyProgress): Promise<void> {
  await runPhases(phases, diffInput, runner, run);
  if (run.stoppedBy) await runPhases(phasesAfterFailure, diffInput, runner, run);
}

export const startProgress = (live: ObservedStack): ApplyProgress => ({ live, done: [], waits: [], failures: [] });
