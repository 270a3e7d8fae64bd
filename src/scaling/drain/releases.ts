// The writes and reads of a surge: a lone replica leaves its ReplicaSet, and goes back if it is not evicted.

import { releaseOf, releasePatch, returnPatch } from "../../api/released-pod.ts";
import { pods } from "../../api/resources.ts";
import { canonicalAddress } from "../../api/targets.ts";
import type * as wire from "../../api/wire.ts";
import type { KubeClient } from "../../kube/client.ts";
import { retryOnConflict, unlessNotFound } from "../../kube/errors.ts";
import type { Node, Pod } from "../fit/index.ts";
import type { DrainDeps } from "./deps.ts";
import { TargetDrainer } from "./target-drainer.ts";

type PodId = Pick<Pod, "namespace" | "name" | "uid">;

/** Undefined when the pod is gone or terminating, or another has taken its name. */
export async function readPod(kube: KubeClient, { namespace, name, uid }: PodId): Promise<wire.Pod | undefined> {
  const pod = await kube.get(pods, { namespace, name });
  return pod?.metadata.uid === uid && !pod.metadata.deletionTimestamp ? pod : undefined;
}

function editPod(
  kube: KubeClient,
  id: PodId,
  patchOf: (metadata: wire.ObjectMeta) => object | undefined,
  dryRun?: boolean,
): Promise<wire.Pod | undefined> {
  return retryOnConflict(async () => {
    const pod = await readPod(kube, id);
    const patch = pod && patchOf(pod.metadata);
    return patch && unlessNotFound(kube.patch(pods, id, patch, { dryRun }));
  });
}

/** Gives the pod as written. Nothing if it was released already, or is gone. */
export function release(kube: KubeClient, id: PodId, lease: string, dryRun?: boolean): Promise<wire.Pod | undefined> {
  return editPod(kube, id, (metadata) => (releaseOf(metadata) ? undefined : releasePatch(metadata, lease)), dryRun);
}

/**
 * The ReplicaSet then has a pod too many, and deletes one that is not Ready if it can.
 * @param surplus the one that it is to delete otherwise
 */
export async function returnToReplicaSet(kube: KubeClient, id: PodId, surplus?: PodId): Promise<wire.Pod | undefined> {
  const annotations = { "controller.kubernetes.io/pod-deletion-cost": "-2147483647" };
  if (surplus) await editPod(kube, surplus, () => ({ metadata: { annotations } }));
  return editPod(kube, id, (metadata) => {
    const record = releaseOf(metadata);
    return record && returnPatch(metadata, record);
  });
}

const instanceIdOf = (node: Node | undefined): string => node?.providerId?.split("/").at(-1) ?? "";

/** Whether `standIn` is a healthy target wherever `pod` gets requests. */
export async function standsIn(
  deps: Pick<DrainDeps, "policy" | "traffic" | "clock" | "kube" | "state">,
  standIn: Pod,
  pod: Pod,
): Promise<boolean> {
  const [node, otherNode] = [pod, standIn].map(({ nodeName = "" }) => deps.state.realNodes.get(nodeName));
  if (node === undefined) return true;
  const targets = new TargetDrainer(deps, { node, instanceId: instanceIdOf(node) }, new Set());
  if (!targets.isBehindLoadBalancer(pod)) return true;
  const [own, other] = await Promise.all([readPod(deps.kube, pod), readPod(deps.kube, standIn)]);
  if (own === undefined || other === undefined) return other !== undefined;
  targets.notePods([own]);
  const addresses = [other.status?.podIP, ...(other.status?.podIPs ?? []).map(({ ip }) => ip)];
  const ids = [standIn.uid, instanceIdOf(otherNode), ...addresses.flatMap((ip) => (ip ? [canonicalAddress(ip)] : []))];
  return (await targets.look(pod)).need(ids) === undefined;
}
