import type { ScalableRef } from "../../api/capacity.ts";
import * as kinds from "../../api/resources.ts";
import type { KubeObject, Pod, PodTemplateSpec } from "../../api/wire.ts";
import { quote } from "../../common/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type Fault, oldestFirst } from "./decide/conclusion.ts";

/** The fields of a Scale, and of the object that it belongs to. */
interface Scalable extends KubeObject {
  readonly spec?: { readonly replicas?: number; readonly parallelism?: number; readonly template?: PodTemplateSpec };
  readonly status?: { readonly selector?: string };
}

export interface ScalablePods {
  readonly template: PodTemplateSpec;
  readonly scale: number;
  /** The template is that of a real pod, which admission has seen. */
  readonly isLive: boolean;
}

const builtIn = [kinds.deployments, kinds.replicaSets, kinds.statefulSets, kinds.replicationControllers, kinds.jobs];

/** What a further pod like this one would be. A StatefulSet's claims end in the name of their pod. */
export function templateOf({
  metadata: { name, labels, annotations },
  spec = { containers: [] },
}: Pod): PodTemplateSpec {
  const volumes = spec.volumes?.map((volume) =>
    volume.persistentVolumeClaim?.claimName.endsWith(`-${name}`) ? { name: volume.name, emptyDir: {} } : volume,
  );
  return {
    metadata: { labels, annotations },
    spec: { ...spec, volumes, nodeName: undefined, ephemeralContainers: undefined },
  };
}

async function resourceFor(
  kube: KubeClient,
  { apiGroup = "", kind }: ScalableRef,
): Promise<kinds.Resource<Scalable> | Fault> {
  const group = apiGroup === "core" ? "" : apiGroup;
  const namesake = builtIn.find((resource) => resource.kind.toLowerCase() === kind.toLowerCase());
  const isBuiltIn = namesake?.kind === kind && kinds.groupOf(namesake) === group;
  const apiVersion = isBuiltIn || !/^[a-z0-9][-a-z0-9.]*$/.test(group) ? undefined : await kube.preferredVersion(group);
  const found = isBuiltIn ? namesake : apiVersion && (await kube.resourceOf({ apiVersion, kind }));
  if (found) return { ...found, objectType: undefined };
  return {
    evidence: `The cluster has no kind ${quote(kind)} in the API group ${quote(apiGroup)}.`,
    remedy: namesake
      ? `In scalableRef, write kind ${namesake.kind} and apiGroup ${quote(kinds.groupOf(namesake))}.`
      : "Correct scalableRef. Its apiGroup has no version.",
  };
}

async function newestPod(kube: KubeClient, namespace: string, labelSelector: string): Promise<Pod | undefined> {
  const listed = await kube.list(kinds.pods, { namespace, labelSelector, metadataOnly: true });
  const newest = listed
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .sort(oldestFirst)
    .at(-1);
  return newest && kube.get(kinds.pods, newest.metadata);
}

/**
 * The pods of a scalable object: like its newest, which shows what admission and a VerticalPodAutoscaler make of
 * them, or else like its template.
 * @throws KubeError
 */
export async function readScalable(
  kube: KubeClient,
  namespace: string,
  ref: ScalableRef,
): Promise<ScalablePods | Fault> {
  const resource = await resourceFor(kube, ref);
  if ("evidence" in resource) return resource;
  const named = `${ref.kind} ${quote(ref.name)}`;
  const missing = { evidence: `Its namespace has no ${named}.`, remedy: "Create that, or correct scalableRef." };
  if (/^\.{0,2}$|[/%]/.test(ref.name)) return missing;
  const name = { namespace, name: ref.name };
  const scale = resource.kind === "Job" ? undefined : await kube.get(resource, name, { subresource: "scale" });
  const pod = scale?.status?.selector ? await newestPod(kube, namespace, scale.status.selector) : undefined;
  // Its status would also count the pods that a rollout adds for a moment.
  if (pod) return { template: templateOf(pod), scale: scale?.spec?.replicas ?? 0, isLive: true };
  const object = await kube.get(resource, name);
  if (!object) return missing;
  const { template, replicas, parallelism } = object.spec ?? {};
  if (Array.isArray(template?.spec?.containers))
    return { template, scale: replicas ?? parallelism ?? 0, isLive: false };
  return {
    evidence: `${named} has no pod template, and no pod that its scale subresource selects.`,
    remedy: "Scale it up, or use a podTemplateRef.",
  };
}
