// What Ballast would leave behind, of which upstream knows nothing.

import { targetGroupBindings } from "../api/binding.ts";
import { gateways } from "../api/gateway.ts";
import { keyOf } from "../api/ref.ts";
import { ingresses, nodes, pods, type Resource, services } from "../api/resources.ts";
import { formatTime } from "../api/time.ts";
import { healthAnnotation, reasonAnnotation } from "../balancing/model/objects.ts";
import { mapLimited } from "../common/concurrency.ts";
import type { KubeClient } from "../kube/client.ts";
import { unlessNotFound } from "../kube/errors.ts";
import { removalAnnotation, scaleDownAnnotation, scaleDownByAnnotation } from "../scaling/drain/decide/annotations.ts";
import { untaintAndUncordon } from "../scaling/drain/node-writes.ts";
import { deletionTaint } from "../scaling/fit/taints.ts";
import type { Facts } from "./decide/facts.ts";
import { readGates } from "./gates.ts";
import { returnReleasedPods } from "./released-pods.ts";

/** Ballast adds a gate ahead of its binding. Upstream looks only at the gates of bindings that exist. */
async function openUnboundGates(kube: KubeClient): Promise<void> {
  const closed = (await readGates(kube)).filter(({ isOpen }) => !isOpen);
  const bindings = new Set(
    (await kube.list(targetGroupBindings, { metadataOnly: true })).map(({ metadata }) => keyOf(metadata)),
  );
  await mapLimited(
    closed.filter(({ binding }) => !bindings.has(binding)),
    ({ pod, type, binding }) => {
      const message = `TargetGroupBinding ${binding} did not exist when Ballast was rolled back.`;
      const condition = {
        type,
        status: "True",
        reason: "BindingNotFound",
        message,
        lastTransitionTime: formatTime(Date.now()),
      };
      const patch = { metadata: { uid: pod.uid }, status: { conditions: [condition] } };
      return unlessNotFound(kube.patch(pods, pod, patch, { type: "strategic", subresource: "status" }));
    },
  );
}

async function removeAnnotations(kube: KubeClient, resource: Resource, keys: readonly string[]): Promise<void> {
  const annotated = ((await unlessNotFound(kube.list(resource, { metadataOnly: true }))) ?? []).filter(({ metadata }) =>
    keys.some((key) => metadata.annotations?.[key] !== undefined),
  );
  const patch = { metadata: { annotations: Object.fromEntries(keys.map((key) => [key, null])) } };
  await mapLimited(annotated, ({ metadata }) => unlessNotFound(kube.patch(resource, metadata, patch)));
}

/** A move cordons its next nodes without a taint. Upstream reopens only the nodes that have one. */
async function reopenNodesOfMoves(kube: KubeClient): Promise<void> {
  const cordoned = (await kube.list(nodes)).filter(
    ({ metadata, spec }) =>
      metadata.annotations?.[removalAnnotation] && !spec?.taints?.some(({ key }) => key === deletionTaint.key),
  );
  await mapLimited(cordoned, ({ metadata: { name, uid = "" } }) => untaintAndUncordon(kube, { name, uid }));
}

/** A status that nobody updates any more would mislead. */
export async function cleanUp(kube: KubeClient, facts: Facts): Promise<void> {
  if (facts.controller === "autoscaler") {
    await returnReleasedPods(kube, facts);
    await reopenNodesOfMoves(kube);
    return removeAnnotations(kube, nodes, [scaleDownAnnotation, scaleDownByAnnotation]);
  }
  await openUnboundGates(kube);
  for (const resource of [ingresses, services, gateways])
    await removeAnnotations(kube, resource, [healthAnnotation, reasonAnnotation]);
}
