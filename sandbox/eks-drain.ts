// EKS drains a managed Spot node itself, once Auto Scaling has taken its instance out of service.

import { nodes, pods } from "../src/api/resources.ts";
import { messageOf } from "../src/common/errors.ts";
import type { Logger } from "../src/common/log.ts";
import type { KubeClient } from "../src/kube/client.ts";
import { unlessNotFound } from "../src/kube/errors.ts";
import type { SimulatedAws } from "./aws/index.ts";
import type { Kubelets } from "./kubelets/index.ts";

const retryMs = 500;

/** One round of `kubectl drain`. It knows nothing of load balancers, and budgets hold. */
async function isDrained(kube: KubeClient, name: string): Promise<boolean> {
  await unlessNotFound(kube.patch(nodes, { name }, { spec: { unschedulable: true } }));
  const listed = await kube.list(pods, { fieldSelector: `spec.nodeName=${name}` });
  const left = listed.filter(({ metadata }) => !metadata.ownerReferences?.some(({ kind }) => kind === "DaemonSet"));
  for (const { metadata } of left) if (!metadata.deletionTimestamp) await kube.evict(metadata, { uid: metadata.uid });
  return left.length === 0;
}

export function drainForEks(kube: KubeClient, { eks, ec2 }: SimulatedAws, kubelets: Kubelets, log: Logger): void {
  /** By instance: when the next round is due. */
  const rounds = new Map<string, number | "running" | "done">();
  eks.drain = ({ id, successor }) => {
    const { privateDnsName, spotWarning } = ec2.instance(id);
    const round = rounds.get(id) ?? 0;
    if (round === "done" || !kubelets.hasJoined(id)) return true;
    const awaitsSuccessor = successor !== undefined && !spotWarning && !kubelets.hasJoined(successor);
    if (round === "running" || round > ec2.world.now() || awaitsSuccessor) return false;
    rounds.set(id, "running");
    void isDrained(kube, privateDnsName)
      .catch((error: unknown) => log.debug({ error: messageOf(error) }, "EKS could not drain a node"))
      .then((isDone) => rounds.set(id, isDone ? "done" : ec2.world.now() + retryMs));
    return false;
  };
}
