import type * as wire from "../../../api/wire.ts";
import type { Claim, Labels, Pod } from "../../fit/index.ts";

export interface Deployment {
  readonly name: string;
  /** Its rolling update may run one pod more than it wants. */
  readonly allowsSurge: boolean;
  /** `stalled` is a rollout that is paused, or past its deadline. */
  readonly rollout: "complete" | "under way" | "stalled";
  readonly replicas: number;
  readonly revision: string | undefined;
  readonly minReadySeconds: number;
  /** Why its pods cannot be created, as when a ResourceQuota is used up. */
  readonly failure: string | undefined;
}

/** What decides whether a pod may surge, beyond the pod itself. */
export interface SurgeFacts {
  /** Why Ballast cannot release pods of this namespace, as a clause. */
  denial(namespace: string): string | undefined;
  /** The Deployment behind the pod's ReplicaSet. */
  deploymentOf(pod: Pod): Deployment | undefined;
  /** The Services whose selectors name `pod-template-hash`. */
  servicesByHash(namespace: string): readonly { readonly name: string; readonly selector: Labels }[];
  claim(key: string): Pick<Claim, "name" | "accessModes"> | undefined;
}

/** Of a Deployment, or of one of its ReplicaSets. */
export const revisionOf = ({ annotations }: wire.ObjectMeta): string | undefined =>
  annotations?.["deployment.kubernetes.io/revision"];

function rolloutOf({ metadata, spec, status = {} }: wire.Deployment): Deployment["rollout"] {
  const { observedGeneration = 0, replicas = 0, updatedReplicas = 0, conditions = [] } = status;
  if (observedGeneration < (metadata.generation ?? 0)) return "under way";
  if (replicas === updatedReplicas && replicas <= (spec?.replicas ?? 1)) return "complete";
  const isPastDeadline = conditions.some(({ type, status: value }) => type === "Progressing" && value === "False");
  return spec?.paused || isPastDeadline ? "stalled" : "under way";
}

export function trimDeployment(deployment: wire.Deployment): Deployment {
  const { type, rollingUpdate } = deployment.spec?.strategy ?? {};
  // A percentage is rounded up, so any but 0% is a pod.
  const allowsSurge = type !== "Recreate" && Number.parseInt(String(rollingUpdate?.maxSurge ?? 1), 10) > 0;
  const { metadata, spec, status } = deployment;
  return {
    name: metadata.name,
    allowsSurge,
    rollout: rolloutOf(deployment),
    replicas: spec?.replicas ?? 1,
    revision: revisionOf(metadata),
    minReadySeconds: spec?.minReadySeconds ?? 0,
    failure: status?.conditions?.find((each) => each.type === "ReplicaFailure" && each.status === "True")?.message,
  };
}
