// The lone replicas that Ballast's autoscaler has taken out of their ReplicaSets. Upstream would leave them so.

import { hashLabel, releaseOf } from "../api/released-pod.ts";
import { nodes, pods } from "../api/resources.ts";
import type { ObjectMeta } from "../api/wire.ts";
import type { KubeClient } from "../kube/client.ts";
import { untaintAndUncordon } from "../scaling/drain/node-writes.ts";
import { returnToReplicaSet } from "../scaling/drain/releases.ts";
import { trimNode } from "../scaling/fit/index.ts";
import type { Facts } from "./decide/facts.ts";

export async function releasedPods(kube: KubeClient, { upstream: { lease } }: Facts): Promise<ObjectMeta[]> {
  const listed = await kube.list(pods, { metadataOnly: true, labelSelector: `!${hashLabel}` });
  return listed
    .map(({ metadata }) => metadata)
    .filter(
      (metadata) => releaseOf(metadata)?.lease === `${lease.namespace}/${lease.name}` && !metadata.deletionTimestamp,
    );
}

/** The old pod may have been deregistered, so it is the one to go if its replacement is Ready. */
export async function returnReleasedPods(kube: KubeClient, facts: Facts): Promise<void> {
  for (const { namespace = "", name, uid = "" } of await releasedPods(kube, facts)) {
    const pod = { namespace, name, uid };
    const nodeName = (await returnToReplicaSet(kube, pod, pod))?.spec?.nodeName;
    // Its node may have only a cordon, and upstream lifts none without its taint.
    const node = nodeName === undefined ? undefined : await kube.get(nodes, { name: nodeName });
    if (node) await untaintAndUncordon(kube, trimNode(node));
  }
}
