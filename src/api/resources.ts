import type { ObjectRef } from "./ref.ts";
import type * as wire from "./wire.ts";

/** Where a kind lives in the API. */
export interface Resource<T extends wire.KubeObject = wire.KubeObject> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** Never set: it only carries the type of the objects. */
  readonly objectType?: T;
}

export function defineResource<T extends wire.KubeObject>(resource: Omit<Resource, "objectType">): Resource<T> {
  return resource;
}

export function groupOf({ apiVersion }: Pick<Resource, "apiVersion">): string {
  return apiVersion.includes("/") ? apiVersion.slice(0, apiVersion.indexOf("/")) : "";
}

/** The name that kubectl and RBAC use, as in `ingresses.networking.k8s.io`. */
export function qualifiedName(resource: Resource): string {
  const group = groupOf(resource);
  return group ? `${resource.plural}.${group}` : resource.plural;
}

export function refTo(resource: Resource, { namespace, name, uid }: Omit<ObjectRef, "apiVersion" | "kind">): ObjectRef {
  return { apiVersion: resource.apiVersion, kind: resource.kind, namespace, name, uid };
}

function namespaced<T extends wire.KubeObject>(apiVersion: string, kind: string, plural: string): Resource<T> {
  return { apiVersion, kind, plural, namespaced: true };
}

function clusterWide<T extends wire.KubeObject>(apiVersion: string, kind: string, plural: string): Resource<T> {
  return { apiVersion, kind, plural, namespaced: false };
}

export const pods = namespaced<wire.Pod>("v1", "Pod", "pods");
export const nodes = clusterWide<wire.Node>("v1", "Node", "nodes");
export const services = namespaced<wire.Service>("v1", "Service", "services");
export const endpoints = namespaced<wire.Endpoints>("v1", "Endpoints", "endpoints");
export const namespaces = clusterWide<wire.Namespace>("v1", "Namespace", "namespaces");
export const configMaps = namespaced<wire.ConfigMap>("v1", "ConfigMap", "configmaps");
export const secrets = namespaced<wire.Secret>("v1", "Secret", "secrets");
export const podTemplates = namespaced<wire.PodTemplate>("v1", "PodTemplate", "podtemplates");
export const resourceQuotas = namespaced<wire.ResourceQuota>("v1", "ResourceQuota", "resourcequotas");
export const serviceAccounts = namespaced<wire.ServiceAccount>("v1", "ServiceAccount", "serviceaccounts");
export const events = namespaced<wire.KubeEvent>("v1", "Event", "events");
export const replicationControllers = namespaced<wire.ReplicationController>(
  "v1",
  "ReplicationController",
  "replicationcontrollers",
);
export const persistentVolumes = clusterWide<wire.PersistentVolume>("v1", "PersistentVolume", "persistentvolumes");
export const persistentVolumeClaims = namespaced<wire.PersistentVolumeClaim>(
  "v1",
  "PersistentVolumeClaim",
  "persistentvolumeclaims",
);
export const daemonSets = namespaced<wire.DaemonSet>("apps/v1", "DaemonSet", "daemonsets");
export const deployments = namespaced<wire.Deployment>("apps/v1", "Deployment", "deployments");
export const replicaSets = namespaced<wire.ReplicaSet>("apps/v1", "ReplicaSet", "replicasets");
export const statefulSets = namespaced<wire.StatefulSet>("apps/v1", "StatefulSet", "statefulsets");
export const jobs = namespaced<wire.Job>("batch/v1", "Job", "jobs");
export const ingresses = namespaced<wire.Ingress>("networking.k8s.io/v1", "Ingress", "ingresses");
export const ingressClasses = clusterWide<wire.IngressClass>("networking.k8s.io/v1", "IngressClass", "ingressclasses");
export const endpointSlices = namespaced<wire.EndpointSlice>("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
export const leases = namespaced<wire.Lease>("coordination.k8s.io/v1", "Lease", "leases");
export const podDisruptionBudgets = namespaced<wire.PodDisruptionBudget>(
  "policy/v1",
  "PodDisruptionBudget",
  "poddisruptionbudgets",
);
export const storageClasses = clusterWide<wire.StorageClass>("storage.k8s.io/v1", "StorageClass", "storageclasses");
export const csiNodes = clusterWide<wire.CSINode>("storage.k8s.io/v1", "CSINode", "csinodes");
export const csiDrivers = clusterWide<wire.CSIDriver>("storage.k8s.io/v1", "CSIDriver", "csidrivers");
export const csiStorageCapacities = namespaced<wire.CSIStorageCapacity>(
  "storage.k8s.io/v1",
  "CSIStorageCapacity",
  "csistoragecapacities",
);
export const volumeAttachments = clusterWide<wire.VolumeAttachment>(
  "storage.k8s.io/v1",
  "VolumeAttachment",
  "volumeattachments",
);
export const mutatingWebhookConfigurations = clusterWide<wire.MutatingWebhookConfiguration>(
  "admissionregistration.k8s.io/v1",
  "MutatingWebhookConfiguration",
  "mutatingwebhookconfigurations",
);
export const validatingWebhookConfigurations = clusterWide<wire.ValidatingWebhookConfiguration>(
  "admissionregistration.k8s.io/v1",
  "ValidatingWebhookConfiguration",
  "validatingwebhookconfigurations",
);
export const customResourceDefinitions = clusterWide<wire.CustomResourceDefinition>(
  "apiextensions.k8s.io/v1",
  "CustomResourceDefinition",
  "customresourcedefinitions",
);
