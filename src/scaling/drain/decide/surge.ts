// Whether a workload's only pod can have its replacement started before it stops.

import { hashLabel } from "../../../api/released-pod.ts";
import { isFinished, type Pod, tolerates } from "../../fit/index.ts";
import { deletionTaint } from "../../fit/taints.ts";
import type { Deployment, SurgeFacts } from "./surge-facts.ts";
import type { Workloads } from "./workloads.ts";

export type LoneReplica =
  | { readonly surges: true }
  | {
      readonly surges: false;
      /** A clause. */
      readonly why: string;
      /** The obstacle ends by itself, within a Deployment's progress deadline. */
      readonly isTemporary?: boolean;
    };

export const describeExclusion = (why: string): string => `its replacement cannot start first, as ${why}`;

/** A Ready pod of a controller that has no other. A Job's pod is no replica. */
function isLone(pod: Pod, workloads: Workloads): boolean {
  if (!pod.ready || pod.deletedAt !== undefined || pod.owner === undefined || pod.owner.kind === "Job") return false;
  for (const peer of workloads.replicasOf(pod.owner)) {
    if (peer.uid !== pod.uid && peer.deletedAt === undefined && !isFinished(peer)) return false;
  }
  return true;
}

/** The pods that a released one's ReplicaSet has made in its place. */
export const replacementsOf = ({ uid, owner }: Pod, workloads: Workloads): Pod[] =>
  [...(owner ? workloads.replicasOf(owner) : [])].filter((peer) => peer.uid !== uid && peer.deletedAt === undefined);

const cordon = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };

/** Whether its own rules could keep a second pod off other nodes while it runs. */
export const mayRepelReplacement = ({ shape }: Pod): boolean =>
  [...shape.antiAffinity, ...shape.spread].some(({ topologyKey }) => topologyKey !== "kubernetes.io/hostname");

function singleWriterVolume({ shape }: Pod, facts: SurgeFacts): string | undefined {
  for (const { key, ephemeralOwner } of shape.claims) {
    const modes = facts.claim(key)?.accessModes ?? [];
    const isShared = modes.includes("ReadWriteMany") || modes.join() === "ReadOnlyMany";
    if (ephemeralOwner === undefined && !isShared) return `PersistentVolumeClaim ${key}`;
  }
  const disk = shape.disks.find(({ shareable }) => !shareable);
  return disk && `volume ${disk.handle}`;
}

function exclusionOf(pod: Pod, deployment: Deployment, facts: SurgeFacts): string | undefined {
  if (!deployment.allowsSurge) return `the strategy of Deployment ${deployment.name} allows no surge`;
  const volume = singleWriterVolume(pod, facts);
  if (volume !== undefined) return `${volume} takes one writer`;
  const shared = pod.shape.deviceClaims.find(({ isOwn }) => !isOwn);
  if (shared) return `ResourceClaim ${shared.claim} stays allocated while it runs`;
  const { labels } = pod.shape;
  const service = facts
    .servicesByHash(pod.namespace)
    .find(({ selector }) => Object.entries(selector).every(([key, value]) => labels[key] === value));
  if (service) return `Service ${service.name} selects it by ${hashLabel}`;
  if ([cordon, deletionTaint].every((taint) => tolerates(pod.shape.nodeRules.tolerations, taint)))
    return "it tolerates the taints that would keep its replacement off the node";
  // Any other such pod keeps its node, unless the simulation finds room for both.
  if (pod.traits.safeToEvict === "true" && mayRepelReplacement(pod))
    return "its anti-affinity or spread may leave no room for both";
  return deployment.rollout === "stalled" ? `the rollout of Deployment ${deployment.name} has stalled` : undefined;
}

/**
 * Nothing for a pod that is not a lone replica.
 * @param isEnabled `--surge-lone-replicas`, for the group of the pod's node
 */
export function loneReplicaOf(pod: Pod, workloads: Workloads, isEnabled: boolean): LoneReplica | undefined {
  if (pod.traits.release && pod.deletedAt === undefined) return { surges: true };
  if (!isLone(pod, workloads)) return undefined;
  const excluded = (why: string): LoneReplica => ({ surges: false, why });
  const { surge: facts } = workloads;
  if (pod.owner?.kind !== "ReplicaSet") return excluded(`it belongs to a ${pod.owner?.kind}`);
  if (!isEnabled || facts === undefined) return excluded("--surge-lone-replicas is off");
  const denial = facts.denial(pod.namespace);
  if (denial !== undefined) return excluded(denial);
  const deployment = pod.shape.labels[hashLabel] === undefined ? undefined : facts.deploymentOf(pod);
  if (deployment === undefined) return excluded("its ReplicaSet belongs to no Deployment");
  const exclusion = exclusionOf(pod, deployment, facts);
  if (exclusion !== undefined) return excluded(exclusion);
  if (deployment.rollout === "complete") return { surges: true };
  return { surges: false, why: `Deployment ${deployment.name} is rolling out`, isTemporary: true };
}

/** Whether evicting the pod as it is would stop a workload that a later attempt could keep running. */
export function stopsNeedlessly(pod: Pod, workloads: Workloads, isEnabled: boolean): boolean {
  if (pod.traits.safeToEvict === "true" || pod.deletedAt !== undefined) return false;
  if (pod.traits.release) return pod.ready && !replacementsOf(pod, workloads).some(({ ready }) => ready);
  const lone = loneReplicaOf(pod, workloads, isEnabled);
  return lone !== undefined && (lone.surges || lone.isTemporary === true);
}
