// Carries out a plan. Every write of a stack to AWS, to its bindings and to its finalizers starts here.

import { seconds } from "../../common/clock.ts";
import { createBinding } from "../diff/bindings.ts";
import { stackKey } from "../model/stack-id.ts";
import { startRun, take } from "./decide/converge.ts";
import { bindingsToRestore } from "./decide/lost-bindings.ts";
import { emptyOutcome, type Outcome } from "./decide/outcome.ts";
import type { StackPlan } from "./decide/plan.ts";
import { previewStack } from "./decide/preview.ts";
import type { Situation } from "./decide/snapshot.ts";
import { leaseRef } from "./deps.ts";
import { forEachMember, release } from "./members.ts";
import { type ApplyDeps, type ApplyReads, Pass } from "./pass.ts";
import { changeOf } from "./performer.ts";

async function applyExempt({ observer, performer, term }: ApplyDeps, plan: StackPlan): Promise<Outcome> {
  const { stack, live, intent, subjects } = plan.snapshot;
  const occasion = { stack: stackKey(stack), cause: plan.cause, subject: subjects[0] };
  const run = startRun(intent?.scene.live ?? { ...live, bindings: [], secretDigests: {} });
  const stoppedBy = await take(plan.exempt, performer.runner(occasion), run);
  const failures = [...run.failures, ...(stoppedBy ? [stoppedBy] : [])];
  if (plan.exempt.length > 0) observer.setLive(stack, failures.length > 0 ? undefined : run.live);
  const released = await forEachMember(plan.released, (object) => release(term, stack, object));
  return { ...emptyOutcome, failures: [...failures, ...released.failures] };
}

/** Comes last, because the other writes may have recreated a binding or detached its group. */
async function restoreLostBindings(
  { observer, performer, term }: ApplyDeps,
  { stack, subjects }: Situation,
): Promise<void> {
  const key = stackKey(stack);
  const { live, lostBindings } = observer.states.get(key);
  if (!live || !lostBindings) return;
  const missing = bindingsToRestore(lostBindings, live, observer.bindings(stack));
  observer.states.update(key, { lostBindings: missing.length > 0 ? missing : undefined });
  const [subject] = subjects;
  for (const step of missing.map((binding) => createBinding(stack, binding))) {
    await performer.perform(step, { stack: key, cause: { kind: "drift", detail: "someone else deleted it" }, subject });
    term.reporter.warn(subject, "DriftRepaired", `Someone else had deleted ${step.resource}, which is back.`);
  }
}

export async function apply(deps: ApplyDeps, plan: StackPlan, reads: ApplyReads): Promise<Outcome> {
  const { action, snapshot, record, backedOff } = plan;
  const { memories } = deps.observer;
  const { stack, intent } = snapshot;
  if (action === "release") await memories.set(stackKey(stack), undefined);
  if (record) await memories.update(stackKey(stack), record);
  const outcome =
    action === "apply" && intent
      ? await new Pass(deps, reads, { ...snapshot, intent }).run(backedOff)
      : await applyExempt(deps, plan);
  if (outcome.abortedBy) return outcome;
  return restoreLostBindings(deps, snapshot).then(
    () => outcome,
    (error: unknown) => ({ ...outcome, abortedBy: { error } }),
  );
}

/** What `--dry-run` does in place of `apply`: it logs the writes. */
export async function logPreview({ observer, term }: ApplyDeps, plan: StackPlan): Promise<Outcome> {
  const { steps, waits } = await previewStack(plan);
  const { stack, subjects } = plan.snapshot;
  term.executor.preview(
    stackKey(stack),
    steps.map((step) => changeOf(step, plan.cause, subjects[0])),
  );
  const outcome = { ...emptyOutcome, waits: waits.filter((wait) => wait.until === "edit" && wait !== plan.held?.wait) };
  if (steps.length === 0) return outcome;
  // The controller that does write is about to change what was read.
  observer.states.update(stackKey(stack), { isReadDue: true });
  if (steps.some(({ action }) => action === "create")) observer.inventory.doubt();
  return { ...outcome, againInMs: seconds(30) };
}

/** Deletes the shared security group when the last stack that used it left it behind. */
export async function deleteUnusedBackendGroup({ observer, performer, term }: ApplyDeps): Promise<void> {
  const { around, backendGroup } = observer;
  if (term.dryRun || around.context.options("paused") || !around.objects.fresh) return;
  const cause = { kind: "edit", detail: "no load balancer uses it" } as const;
  const { perform } = performer.runner({ stack: "", cause, subject: leaseRef(around) });
  await backendGroup.release(around.context.aws.backgroundReads, () => observer.isBackendGroupNeeded(), perform);
}
