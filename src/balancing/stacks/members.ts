// What a stack writes onto the objects that it serves: its finalizer and its address.

import { unlessNotFound } from "../../kube/errors.ts";
import { addFinalizer, removeFinalizer } from "../../kube/finalizers.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import type { Member, PublishedAddress } from "../model/objects.ts";
import { describeStack, finalizerOf, type StackId, stacksInFinalizers } from "../model/stack-id.ts";
import { sourceOf } from "../sources/index.ts";
import type { ReportedFailure } from "./decide/outcome.ts";

/** False when the object has gone meanwhile. */
export async function addStackFinalizer(
  { kube, reporter }: LeaderContext,
  stack: StackId,
  object: Member,
): Promise<boolean> {
  if (object.finalizers.includes(finalizerOf(stack))) return true;
  const isClaimed = await addFinalizer(kube, sourceOf(object).resource, object, finalizerOf(stack));
  const [former] = stacksInFinalizers(stack.source, object);
  if (isClaimed && former && object.addresses.length > 0) {
    const message = `Moving to the load balancer of ${describeStack(stack)}, which has another DNS name. That of ${describeStack(former)} serves until it is ready, and for a while after.`;
    reporter.note(object, "ReplacingLoadBalancer", message);
  }
  return isClaimed;
}

export async function setAddresses(
  { kube }: LeaderContext,
  object: Member,
  addresses: readonly PublishedAddress[],
): Promise<void> {
  const source = sourceOf(object);
  const status = source.statusPatch(object, addresses);
  if (!status) return;
  const patch = { metadata: { uid: object.uid }, ...status };
  await unlessNotFound(kube.patch(source.resource, object, patch, { subresource: "status" }));
}

/**
 * An address that no longer serves the object is removed with the finalizer, so that DNS is not left pointing at it.
 */
export async function clearAddresses(
  leader: LeaderContext,
  object: Member,
  hostnames: readonly string[],
): Promise<void> {
  const isOurs = object.addresses.some(({ hostname = "" }) => hostnames.includes(hostname));
  if (isOurs && !object.isDeleting) await setAddresses(leader, object, []);
}

export async function removeStackFinalizer({ kube }: LeaderContext, stack: StackId, object: Member): Promise<void> {
  await removeFinalizer(kube, sourceOf(object).resource, object, finalizerOf(stack));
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
