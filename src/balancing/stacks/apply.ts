// Carries out a plan. Every write of a stack to AWS, to its bindings and to its finalizers starts here.

import { seconds } from "../../common/clock.ts";
import { createBinding } from "../diff/bindings.ts";
import { stackKey } from "../model/stack-id.ts";
import { type ApplyDeps, type ApplyReads, StackApplier } from "./applier.ts";
import { startProgress, take } from "./decide/converge.ts";
import { bindingsToRestore } from "./decide/lost-bindings.ts";
import { type ApplyOutcome, emptyOutcome } from "./decide/outcome.ts";
import type { StackPlan } from "./decide/plan.ts";
import { previewStack } from "./decide/preview.ts";
import type { StackSnapshot } from "./decide/snapshot.ts";
import { leaseRef } from "./deps.ts";
import { forEachMember, removeStackFinalizer } from "./members.ts";
import { changeOf } from "./step-executor.ts";

async function applyExempt({ reader, stepExecutor, leader }: ApplyDeps, plan: StackPlan): Promise<ApplyOutcome> {
  const { stack, live, desiredState, subjects } = plan.snapshot;
  const attribution = { stack: stackKey(stack), cause: plan.cause, subject: subjects[0] };
  const run = startProgress(desiredState?.diffInput.live ?? { ...live, bindings: [], secretDigests: {} });
  const stoppedBy = await take(plan.exempt, stepExecutor.runner(attribution), run);
  const failures = [...run.failures, ...(stoppedBy ? [stoppedBy] : [])];
  if (plan.exempt.length > 0) reader.setLive(stack, failures.length > 0 ? undefined : run.live);
  const released = await forEachMember(plan.released, (object) => removeStackFinalizer(leader, stack, object));
  return { ...emptyOutcome, failures: [...failures, ...released.failures] };
}

/** Comes last, because the other writes may have recreated a binding or detached its group. */
async function restoreLostBindings(
  { reader, stepExecutor, leader }: ApplyDeps,
  { stack, subjects }: StackSnapshot,
): Promise<void> {
  const key = stackKey(stack);
  const { live, lostBindings } = reader.states.get(key);
  if (!live || !lostBindings) return;
  const missing = bindingsToRestore(lostBindings, live, reader.bindings(stack));
  reader.states.update(key, { lostBindings: missing.length > 0 ? missing : undefined });
  const [subject] = subjects;
  for (const step of missing.map((binding) => createBinding(stack, binding))) {
    await stepExecutor.perform(step, {
      stack: key,
      cause: { kind: "drift", detail: "someone else deleted it" },
      subject,
    });
    leader.reporter.warn(subject, "DriftRepaired", `Someone else had deleted ${step.resource}, which is back.`);
  }
}

export async function apply(applyDeps: ApplyDeps, plan: StackPlan, reads: ApplyReads): Promise<ApplyOutcome> {
  const { action, snapshot, recordUpdate, backedOff } = plan;
  const { records } = applyDeps.reader;
  const { stack, desiredState } = snapshot;
  if (action === "release") await records.set(stackKey(stack), undefined);
  if (recordUpdate) await records.update(stackKey(stack), recordUpdate);
  const outcome =
    action === "apply" && desiredState
      ? await new StackApplier(applyDeps, reads, { ...snapshot, desiredState }).run(backedOff)
      : await applyExempt(applyDeps, plan);
  if (outcome.abortedBy) return outcome;
  return restoreLostBindings(applyDeps, snapshot).then(
    () => outcome,
    (error: unknown) => ({ ...outcome, abortedBy: { error } }),
  );
}

/** What `--dry-run` does in place of `apply`: it logs the writes. */
export async function logPreview({ reader, leader }: ApplyDeps, plan: StackPlan): Promise<ApplyOutcome> {
  const { steps, waits } = await previewStack(plan);
  const { stack, subjects } = plan.snapshot;
  leader.executor.preview(
    stackKey(stack),
    steps.map((step) => changeOf(step, plan.cause, subjects[0])),
  );
  const outcome = { ...emptyOutcome, waits: waits.filter((wait) => wait.until === "edit" && wait !== plan.held?.wait) };
  if (steps.length === 0) return outcome;
  // The controller that does write is about to change what was read.
  reader.states.update(stackKey(stack), { isReadDue: true });
  if (steps.some(({ action }) => action === "create")) reader.inventory.doubt();
  return { ...outcome, againInMs: seconds(30) };
}

/** Deletes the shared security group when the last stack that used it left it behind. */
export async function deleteUnusedBackendGroup({ reader, stepExecutor, leader }: ApplyDeps): Promise<void> {
  const { deps, backendGroup } = reader;
  if (leader.dryRun || deps.context.options("paused") || !deps.objects.hasAllStacks) return;
  const cause = { kind: "edit", detail: "no load balancer uses it" } as const;
  const { perform } = stepExecutor.runner({ stack: "", cause, subject: leaseRef(deps) });
  await backendGroup.release(deps.context.aws.backgroundReads, () => reader.isBackendGroupNeeded(), perform);
}
