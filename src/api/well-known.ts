// The labels, annotations and taints that both controllers use.
import { labelValue } from "./selector.ts";
import type { Labels } from "./wire.ts";

export const zoneLabel = "topology.kubernetes.io/zone";
export const hostnameLabel = "kubernetes.io/hostname";

export const pausedAnnotation = "ballast/paused";
/** On a Lease. It repeats `acquireTime`, which any other holder changes. */
export const acquiredAnnotation = "ballast/acquire-time";

const excludingLabels = [
  "node-role.kubernetes.io/master",
  "node.kubernetes.io/exclude-from-external-load-balancers",
  "alpha.service-controller.kubernetes.io/exclude-balancer",
];

export const isExcluded = (labels: Labels): boolean =>
  excludingLabels.some((label) => labelValue(labels, label) !== undefined);

/** On a node that the autoscaler is removing. Its effect is NoSchedule. */
export const deletionTaintKey = "ToBeDeletedByClusterAutoscaler";

/** Karpenter's, on a Node or a pod. */
export const doNotDisruptAnnotation = "karpenter.sh/do-not-disrupt";
