// What a stack writes onto the objects that it serves: its finalizer and its address.

import { ingresses, type Resource, services } from "../../api/resources.ts";
import { sameValue } from "../../common/digest.ts";
import { unlessNotFound } from "../../kube/errors.ts";
import { addFinalizer, removeFinalizer } from "../../kube/finalizers.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import type { PublishedAddress } from "../model/objects.ts";
import { describeStack, finalizerOf, type StackId, stacksHolding } from "../model/stack-id.ts";
import type { ReportedFailure } from "./decide/outcome.ts";
import { isService, type Served } from "./objects.ts";

const resourceOf = (object: Served): Resource => (isService(object) ? services : ingresses);

/** False when the object has gone meanwhile. */
export async function claim({ kube, reporter }: LeaderContext, stack: StackId, object: Served): Promise<boolean> {
  if (object.finalizers.includes(finalizerOf(stack))) return true;
  const isClaimed = await addFinalizer(kube, resourceOf(object), object, finalizerOf(stack));
  const [former] = stacksHolding(stack.source, object);
  if (isClaimed && former && object.addresses.length > 0) {
    const message = `Moving to the load balancer of ${describeStack(stack)}, which has another DNS name. That of ${describeStack(former)} serves until it is ready, and for a while after.`;
    reporter.note(object, "ReplacingLoadBalancer", message);
  }
  return isClaimed;
}

async function setAddresses(
  { kube }: LeaderContext,
  object: Served,
  addresses: readonly PublishedAddress[],
): Promise<void> {
  const patch = { metadata: { uid: object.uid }, status: { loadBalancer: { ingress: addresses } } };
  await unlessNotFound(kube.patch(resourceOf(object), object, patch, { subresource: "status" }));
}

export async function publish(
  term: LeaderContext,
  object: Served,
  addresses: readonly PublishedAddress[],
): Promise<void> {
  // Kubernetes takes addresses only for Services of this type.
  if (isService(object) && object.spec.type !== "LoadBalancer") return;
  const servicePorts = isService(object) && object.spec.ports.map(({ port, protocol }) => ({ port, protocol }));
  const wanted = servicePorts ? addresses.map(({ hostname }) => ({ hostname, ports: servicePorts })) : addresses;
  const comparable = (list: readonly PublishedAddress[]): unknown =>
    list.map(({ hostname, ports = [] }) => [
      hostname,
      ports.map(({ port, protocol }) => `${port}${protocol ?? ""}`).sort(),
    ]);
  if (!sameValue(comparable(wanted), comparable(object.addresses))) await setAddresses(term, object, wanted);
}

/** An address that no longer serves the object goes with the finalizer, so that DNS is not left pointing at it. */
export async function withdraw(term: LeaderContext, object: Served, hostnames: readonly string[]): Promise<void> {
  const isOurs = object.addresses.some(({ hostname = "" }) => hostnames.includes(hostname));
  if (isOurs && !object.isDeleting) await setAddresses(term, object, []);
}

export async function release({ kube }: LeaderContext, stack: StackId, object: Served): Promise<void> {
  await removeFinalizer(kube, resourceOf(object), object, finalizerOf(stack));
}

/** One object's failure is reported on it alone, and stops no other. */
export async function forEachMember(
  objects: readonly Served[],
  work: (object: Served) => Promise<void>,
): Promise<{ done: Served[]; failures: ReportedFailure[] }> {
  const [done, failures]: [Served[], ReportedFailure[]] = [[], []];
  for (const object of objects) {
    await work(object).then(
      () => done.push(object),
      (error: unknown) => failures.push({ error, owners: [object] }),
    );
  }
  return { done, failures };
}
