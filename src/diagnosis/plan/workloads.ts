// The pods that a workload would have once it has rolled out.

import { pods, storageClasses } from "../../api/resources.ts";
import { matchesSelector } from "../../api/selector.ts";
import type {
  KubeObject,
  LabelSelector,
  PersistentVolumeClaim,
  Pod,
  PodSpec,
  PodTemplateSpec,
  StorageClass,
} from "../../api/wire.ts";
import { sameValue } from "../../common/digest.ts";
import type { KubeClient } from "../../kube/client.ts";
import { trimPod } from "../../scaling/fit/index.ts";
import { attempt } from "../session/read-result.ts";
import { type Admitted, provisionalUid } from "./admit.ts";
import { podSpecWithDefaults } from "./decide/defaults.ts";
import { isOf, type Overlay } from "./overlay.ts";

const mostPods = 5000;

interface Workload extends KubeObject {
  spec?: {
    replicas?: number;
    parallelism?: number;
    completions?: number;
    suspend?: boolean;
    selector?: LabelSelector;
    template?: PodTemplateSpec;
    volumeClaimTemplates?: unknown[];
  };
}

function asWorkload(object: KubeObject): Workload {
  return isOf(pods, object) ? { ...object, spec: { template: object } } : object;
}

function sizeOf({ spec = {} }: Workload): number {
  const { replicas, parallelism = 1, completions = parallelism, suspend } = spec;
  return suspend ? 0 : (replicas ?? Math.min(parallelism, completions));
}

function podOf({ metadata, spec }: Workload): Pod & { spec: PodSpec } {
  const { labels, annotations } = spec?.template?.metadata ?? {};
  return {
    apiVersion: pods.apiVersion,
    kind: pods.kind,
    metadata: { namespace: metadata.namespace, name: `${metadata.name}-planned`, labels, annotations },
    spec: podSpecWithDefaults(spec?.template?.spec ?? { containers: [] }),
  };
}

/** A new image moves no pod to another kind of node. */
function needsTheSame(a: Workload, b: Workload): boolean {
  const needs = (workload: Workload): unknown => ({ ...trimPod(podOf(workload)).shape, labels: {} });
  return sameValue(needs(a), needs(b));
}

const unschedulable: Pod["status"] = {
  phase: "Pending",
  conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }],
};

/**
 * Adds the workload's further pods as pending ones. When what they need has changed, all its pods are placed anew.
 * @returns what was not evaluated, as a clause
 */
export async function rollOut(kube: KubeClient, overlay: Overlay, admitted: Admitted): Promise<string | undefined> {
  const [desired, live] = [asWorkload(admitted.object), admitted.live && asWorkload(admitted.live)];
  const keepsPods = live !== undefined && needsTheSame(live, desired);
  const count = sizeOf(desired) - (keepsPods ? sizeOf(live) : 0);
  if (count < 0) return "which pods go, and so which nodes are freed, is for Kubernetes to choose";
  if (count === 0) return undefined;
  if (desired.spec?.volumeClaimTemplates?.length)
    return "the zones of their volumes depend on claims that Kubernetes makes";
  if (count > mostPods) return `they have more than ${mostPods} pods`;
  const { namespace, name, uid = "" } = desired.metadata;
  const selector = live?.spec?.selector;
  if (selector && !keepsPods) {
    overlay.hide(
      pods,
      ({ metadata }) => metadata.namespace === namespace && matchesSelector(selector, metadata.labels),
    );
  }
  // Admission adds what no template shows: LimitRanges, priorities, overheads and sidecars.
  const sample = await attempt(() => kube.create(pods, podOf(desired), { dryRun: true }));
  const pod = sample.state === "read" ? sample.value : podOf(desired);
  const ownerReferences = [
    { apiVersion: desired.apiVersion ?? "", kind: desired.kind ?? "", name, uid, controller: true },
  ];
  for (let index = 1; index <= count; index++) {
    const metadata = {
      ...pod.metadata,
      name: `${name}-planned-${index}`,
      ownerReferences,
      creationTimestamp: undefined,
    };
    overlay.put({ ...pod, metadata: { ...metadata, uid: provisionalUid({ metadata }) }, ...{ status: unschedulable } });
  }
  return sample.state === "read"
    ? undefined
    : "what admission would add to their pods, such as sidecars and LimitRanges, is unknown and not counted";
}

/**
 * A new claim whose class binds at once will have a volume before its pod needs one. It is planned as a claim that
 * waits for its pod, since as an unbound one it would keep the pod pending.
 * @returns what was not evaluated, as a clause
 */
export async function provision(
  kube: KubeClient,
  overlay: Overlay,
  claim: PersistentVolumeClaim,
): Promise<string | undefined> {
  const { storageClassName: name, volumeName } = claim.spec ?? {};
  const read = name && !volumeName ? await attempt(() => kube.get(storageClasses, { name })) : undefined;
  const found = read?.state === "read" ? read.value : undefined;
  if (found?.volumeBindingMode !== "Immediate" || found.provisioner === "kubernetes.io/no-provisioner")
    return undefined;
  const metadata = { name: `${name} (planned)` };
  const waiting: StorageClass = { ...found, metadata, volumeBindingMode: "WaitForFirstConsumer" };
  const planned: PersistentVolumeClaim = { ...claim, spec: { ...claim.spec, storageClassName: metadata.name } };
  overlay.put(waiting);
  overlay.put(planned);
  return "their provisioner chooses the zone";
}
