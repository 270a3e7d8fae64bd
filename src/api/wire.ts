// Kubernetes objects as the API server sends them: plain JSON, with times as RFC 3339 strings.
import type * as models from "@kubernetes/client-node";

type Json<T> = 0 extends 1 & T
  ? unknown
  : T extends Date
    ? string
    : T extends object
      ? { [Key in keyof T]: Json<T[Key]> }
      : T;

export type Labels = Readonly<Record<string, string>>;
export type ObjectMeta = Json<models.V1ObjectMeta> & { name: string };

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
}

/** An object of any kind that says which, as in a YAML file. */
export interface Manifest extends KubeObject {
  apiVersion: string;
  kind: string;
}

type Kind<Model> = Omit<Json<Model>, "metadata"> & KubeObject;

export type Pod = Kind<models.V1Pod>;
export type Node = Kind<models.V1Node>;
export type Service = Kind<models.V1Service>;
export type Endpoints = Kind<models.V1Endpoints>;
export type Namespace = Kind<models.V1Namespace>;
export type ConfigMap = Kind<models.V1ConfigMap>;
export type Secret = Kind<models.V1Secret>;
export type PodTemplate = Kind<models.V1PodTemplate>;
export type ResourceQuota = Kind<models.V1ResourceQuota>;
export type ServiceAccount = Kind<models.V1ServiceAccount>;
export type KubeEvent = Kind<models.CoreV1Event>;
export type ReplicationController = Kind<models.V1ReplicationController>;
export type PersistentVolume = Kind<models.V1PersistentVolume>;
export type PersistentVolumeClaim = Kind<models.V1PersistentVolumeClaim>;
export type DaemonSet = Kind<models.V1DaemonSet>;
export type Deployment = Kind<models.V1Deployment>;
export type ReplicaSet = Kind<models.V1ReplicaSet>;
export type StatefulSet = Kind<models.V1StatefulSet>;
export type Job = Kind<models.V1Job>;
export type Ingress = Kind<models.V1Ingress>;
export type IngressClass = Kind<models.V1IngressClass>;
export type EndpointSlice = Kind<models.V1EndpointSlice>;
export type Lease = Kind<models.V1Lease>;
export type PodDisruptionBudget = Kind<models.V1PodDisruptionBudget>;
export type StorageClass = Kind<models.V1StorageClass>;
export type CSINode = Kind<models.V1CSINode>;
export type CSIDriver = Kind<models.V1CSIDriver>;
export type CSIStorageCapacity = Kind<models.V1CSIStorageCapacity>;
export type VolumeAttachment = Kind<models.V1VolumeAttachment>;
export type DeviceClass = Kind<models.V1DeviceClass>;
export type ResourceSlice = Kind<models.V1ResourceSlice>;
export type ResourceClaim = Kind<models.ResourceV1ResourceClaim>;
export type ResourceClaimTemplate = Kind<models.V1ResourceClaimTemplate>;
export type MutatingWebhookConfiguration = Kind<models.V1MutatingWebhookConfiguration>;
export type ValidatingWebhookConfiguration = Kind<models.V1ValidatingWebhookConfiguration>;
export type CustomResourceDefinition = Kind<models.V1CustomResourceDefinition>;

export type Condition = Json<models.V1Condition>;
export type LabelSelector = Json<models.V1LabelSelector>;
export type PodSpec = Json<models.V1PodSpec>;
export type PodStatus = Json<models.V1PodStatus>;
export type PodCondition = Json<models.V1PodCondition>;
export type PodTemplateSpec = Json<models.V1PodTemplateSpec>;
export type Container = Json<models.V1Container>;
export type Volume = Json<models.V1Volume>;
export type Toleration = Json<models.V1Toleration>;
export type Device = Json<models.V1Device>;
export type DeviceAttribute = Json<models.V1DeviceAttribute>;
export type DeviceSelector = Json<models.V1DeviceSelector>;
export type ExactDeviceRequest = Json<models.V1ExactDeviceRequest>;
export type NodeSelector = Json<models.V1NodeSelector>;
export type NodeSelectorRequirement = Json<models.V1NodeSelectorRequirement>;
export type PodAffinityTerm = Json<models.V1PodAffinityTerm>;
export type TopologySpreadConstraint = Json<models.V1TopologySpreadConstraint>;
export type NodeCondition = Json<models.V1NodeCondition>;
export type ServicePort = Json<models.V1ServicePort>;
export type IngressRule = Json<models.V1IngressRule>;
export type IngressBackend = Json<models.V1IngressBackend>;
export type HTTPIngressPath = Json<models.V1HTTPIngressPath>;
export type Endpoint = Json<models.V1Endpoint>;
