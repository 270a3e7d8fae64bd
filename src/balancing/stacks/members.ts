// What a stack writes onto the objects that it serves: its finalizer and its address.

import { explainError } from "../../changes/failure.ts";
import type { ProblemCode } from "../../changes/reasons/index.ts";
import { addFinalizer, removeFinalizer } from "../../kube/finalizers.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import type { Member } from "../model/objects.ts";
import { ProblemError } from "../model/problem-error.ts";
import { describeStack, finalizerOf, type StackId, stacksInFinalizers } from "../model/stack-id.ts";
import { sourceOf } from "../sources/index.ts";
import type { ReportedFailure } from "./decide/outcome.ts";
import { writeObject } from "./object-writes.ts";
import type { StackObjects } from "./objects.ts";

const failingAs =
  (code: ProblemCode, object: Member) =>
  (error: unknown): never => {
    if (!sourceOf(object).reportsFinalizerFailures) throw error;
    const { evidence, remedy } = explainError(error);
    throw new ProblemError(code, evidence, remedy);
  };

/** False when the object has gone meanwhile. */
export async function addStackFinalizer(
  { kube, reporter }: LeaderContext,
  stack: StackId,
  object: Member,
): Promise<boolean> {
  if (object.finalizers.includes(finalizerOf(stack))) return true;
  const isClaimed = await addFinalizer(kube, sourceOf(object).resource, object, finalizerOf(stack)).catch(
    failingAs("FailedAddFinalizer", object),
  );
  const [former] = stacksInFinalizers(object);
  if (isClaimed && former && object.addresses.length > 0) {
    const message = `Moving to the load balancer of ${describeStack(stack)}, which has another DNS name. That of ${describeStack(former)} serves until it is ready, and for a while after.`;
    reporter.note(object, "ReplacingLoadBalancer", message);
  }
  return isClaimed;
}

/**
 * An address that no longer serves the object is removed with the finalizer, so that DNS is not left pointing at it.
 */
export async function clearAddresses(
  leader: LeaderContext,
  objects: StackObjects,
  object: Member,
  hostnames: readonly string[],
): Promise<void> {
  const isOurs = object.addresses.some(({ hostname = "" }) => hostnames.includes(hostname));
  if (!isOurs || object.isDeleting) return;
  for (const write of objects.addressWrites(object, [])) await writeObject(leader, write);
}

export async function removeStackFinalizer({ kube }: LeaderContext, stack: StackId, object: Member): Promise<void> {
  await removeFinalizer(kube, sourceOf(object).resource, object, finalizerOf(stack)).catch(
    failingAs("FailedRemoveFinalizer", object),
  );
}

/** One object's failure is reported on it alone, and stops no other. */
export async function forEachMember(
  objects: readonly Member[],
  work: (object: Member) => Promise<void>,
): Promise<{ done: Member[]; failures: ReportedFailure[] }> {
  const [done, failures]: [Member[], ReportedFailure[]] = [[], []];
  for (const object of objects) {
    await work(object).then(
      () => done.push(object),
      (error: unknown) => failures.push({ error, owners: [object] }),
    );
  }
  return { done, failures };
}
