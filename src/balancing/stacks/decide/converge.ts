import { type Phase, phases, phasesAfterFailure } from "../../diff/index.ts";
import type { Scene } from "../../diff/scene.ts";
import type { Made, Observed, Step, Wait } from "../../diff/step.ts";
import { resolving } from "../../model/suspend.ts";

export interface Failure {
  readonly step: Step;
  readonly error: unknown;
}

/** How far one run through the phases came. */
export interface Run {
  live: Observed;
  readonly done: Step[];
  readonly waits: Wait[];
  /** Of steps that traffic does not depend on. */
  readonly failures: Failure[];
  /** The step that ended the run early. */
  stoppedBy?: Failure;
}

export interface StepRunner {
  perform(step: Step): Promise<Made>;
  /** The smaller steps to take in place of one that failed so. */
  fallback?(failure: Failure): readonly Step[] | undefined;
}

/** Takes the steps in turn, and gives the first failure of one that the rest depend on. */
export async function take(steps: readonly Step[], runner: StepRunner, run: Run): Promise<Failure | undefined> {
  for (const step of steps) {
    const failure = await takeOne(step, runner, run);
    if (failure && step.role !== "side") return failure;
    if (failure) run.failures.push(failure);
  }
  return undefined;
}

async function takeOne(step: Step, runner: StepRunner, run: Run): Promise<Failure | undefined> {
  try {
    run.live = step.after(run.live, await runner.perform(step));
    run.done.push(step);
  } catch (error) {
    const smaller = runner.fallback?.({ step, error });
    return smaller ? take(smaller, runner, run) : { step, error };
  }
  return take(step.next ?? [], runner, run);
}

async function runPhases(list: readonly Phase[], scene: Scene, runner: StepRunner, run: Run): Promise<void> {
  for (const phase of list) {
    for (const decision of await resolving(() => phase({ ...scene, live: run.live }))) {
      if (decision.kind === "wait") run.waits.push(decision);
      const failure = decision.kind === "step" && (await take([decision], runner, run));
      if (!failure) continue;
      run.stoppedBy = failure;
      return;
    }
  }
}

/** Runs every phase on what the earlier ones left. A real run and a forecast differ only in `runner`. */
export async function converge(scene: Scene, runner: StepRunner, run: Run): Promise<void> {
  await runPhases(phases, scene, runner, run);
  if (run.stoppedBy) await runPhases(phasesAfterFailure, scene, runner, run);
}

export const startRun = (live: Observed): Run => ({ live, done: [], waits: [], failures: [] });
