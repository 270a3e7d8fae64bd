import { InternPool, internString } from "../../../api/intern.ts";
import { releaseOf } from "../../../api/released-pod.ts";
import { parseTime } from "../../../api/time.ts";
import { doNotDisruptAnnotation } from "../../../api/well-known.ts";
import type * as wire from "../../../api/wire.ts";
import { unique } from "../../../common/collections.ts";
import { selects } from "../matching.ts";
import type { Pod, PodOwner, PodTraits } from "../objects.ts";
import { orShared, trimSelector } from "./selectors.ts";
import { trimShape } from "./shape.ts";

export const annotationPrefix = "cluster-autoscaler.kubernetes.io/";

const consumeKey = "consume-provisioning-request";

const owners = new InternPool<PodOwner>();
const traitPool = new InternPool<PodTraits>();

/** Spelling is forgiven only where that protects the pod: `"False"` forbids eviction, `"True"` does not permit it. */
function safeToEvictOf(text: string | undefined): PodTraits["safeToEvict"] {
  if (text === "true" || text === "on-completion") return text;
  return text?.trim().toLowerCase() === "false" ? "false" : undefined;
}

/** Only the rules that select the pod itself, and so its fellow replicas. */
function softSpreadOf(
  { topologySpreadConstraints = [], affinity }: wire.PodSpec,
  labels: wire.Labels,
): string[] | undefined {
  const preferred = affinity?.podAntiAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  const keys = [
    ...topologySpreadConstraints.filter(({ whenUnsatisfiable }) => whenUnsatisfiable === "ScheduleAnyway"),
    ...preferred.map(({ podAffinityTerm }) => podAffinityTerm),
  ].flatMap(({ labelSelector, topologyKey }) => (selects(trimSelector(labelSelector), labels) ? [topologyKey] : []));
  return keys.length > 0 ? unique(keys) : undefined;
}

function traitsOf({ metadata }: wire.Pod, spec: wire.PodSpec, owner: PodOwner | undefined): PodTraits {
  const annotation = (name: string): string | undefined => metadata.annotations?.[annotationPrefix + name];
  const disposable = (annotation("safe-to-evict-local-volumes") ?? "").split(",").map((name) => name.trim());
  const local = (spec.volumes ?? []).filter(
    ({ hostPath, emptyDir }) => hostPath || (emptyDir && emptyDir.medium !== "Memory"),
  );
  const evict = annotation("enable-ds-eviction");
  const sleeps = spec.containers.map(({ lifecycle }) => lifecycle?.preStop?.sleep?.seconds ?? 0);
  return traitPool.intern({
    schedulerName: spec.schedulerName ?? "default-scheduler",
    daemonSet: owner?.kind === "DaemonSet" || annotation("daemonset-pod") === "true",
    mirror: metadata.annotations?.["kubernetes.io/config.mirror"] !== undefined,
    gated: (spec.schedulingGates?.length ?? 0) > 0,
    gracePeriodSeconds: spec.terminationGracePeriodSeconds ?? 30,
    preStopSleepSeconds: sleeps.length > 0 ? Math.min(...sleeps) : 0,
    safeToEvict: safeToEvictOf(annotation("safe-to-evict")),
    localVolumes: orShared(local.map(({ name }) => name).filter((name) => !disposable.includes(name))),
    evictDaemonSetPod: evict === undefined ? undefined : evict === "true",
    scaleUpDelay: annotation("pod-scale-up-delay"),
    softSpread: softSpreadOf(spec, metadata.labels ?? {}),
    doNotDisrupt: metadata.annotations?.[doNotDisruptAnnotation],
    release: releaseOf(metadata),
    consumes: metadata.annotations?.[`autoscaling.x-k8s.io/${consumeKey}`] ?? annotation(consumeKey),
  });
}

export function trimPod(raw: wire.Pod): Pod {
  const { metadata, status } = raw;
  const spec = raw.spec ?? { containers: [] };
  const controller = metadata.ownerReferences?.find(
    (reference) => reference.controller || (reference.kind === "ReplicaSet" && releaseOf(metadata)),
  );
  const owner = controller && owners.intern({ kind: controller.kind, name: controller.name, uid: controller.uid });
  const condition = (type: string): wire.PodCondition | undefined =>
    status?.conditions?.find((each) => each.type === type);
  const scheduled = condition("PodScheduled");
  const ready = condition("Ready")?.status === "True" ? condition("Ready") : undefined;
  const nodeName = spec.nodeName ? internString(spec.nodeName) : undefined;
  const shape = trimShape(raw, spec, nodeName !== undefined && owner?.kind === "DaemonSet");
  return {
    namespace: shape.namespace,
    name: metadata.name,
    uid: metadata.uid ?? "",
    nodeName,
    nominatedNode: (nodeName === undefined && status?.nominatedNodeName) || undefined,
    shape,
    traits: traitsOf(raw, spec, owner),
    owner,
    priority: spec.priority ?? 0,
    createdAt: parseTime(metadata.creationTimestamp) ?? 0,
    startedAt: metadata.annotations?.[doNotDisruptAnnotation] ? parseTime(status?.startTime) : undefined,
    deletedAt: parseTime(metadata.deletionTimestamp),
    phase: internString(status?.phase ?? "Pending"),
    ready: ready !== undefined,
    readyAt: ready && parseTime(ready.lastTransitionTime),
    unschedulable: nodeName === undefined && scheduled?.status === "False" && scheduled.reason === "Unschedulable",
  };
}

/** The DaemonSet controller adds these to every pod that it makes. */
function daemonTolerations(hostNetwork: boolean): wire.Toleration[] {
  const tolerate = (effect: string, conditions: string[]): wire.Toleration[] =>
    conditions.map((name) => ({ key: `node.kubernetes.io/${name}`, operator: "Exists", effect }));
  return [
    ...tolerate("NoExecute", ["not-ready", "unreachable"]),
    ...tolerate("NoSchedule", ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"]),
    ...tolerate("NoSchedule", hostNetwork ? ["network-unavailable"] : []),
  ];
}

/** The pod that a DaemonSet would put on a new node, under the DaemonSet's own name. */
export function trimDaemonSet({ metadata, spec }: wire.DaemonSet): Pod | undefined {
  const template = spec?.template;
  // A template that names a node runs on no new one.
  if (!template?.spec || template.spec.nodeName || metadata.deletionTimestamp) return undefined;
  const { namespace, name, uid = "", creationTimestamp } = metadata;
  const ownerReferences = [{ apiVersion: "apps/v1", kind: "DaemonSet", name, uid, controller: true }];
  const tolerations = [...(template.spec.tolerations ?? []), ...daemonTolerations(template.spec.hostNetwork === true)];
  return trimPod({
    metadata: { ...template.metadata, namespace, name, uid, creationTimestamp, ownerReferences },
    spec: { ...template.spec, tolerations },
  });
}
