import type { ObjectRef } from "../../api/ref.ts";
import type { Release } from "../../api/released-pod.ts";
/** The small forms in which the autoscaler keeps pods and nodes. Equal parts are shared, so never modify one. */

export type Labels = Readonly<Record<string, string>>;

/** Whole numbers by resource name: `cpu` in millicores, everything else in its own unit (bytes, pods, devices). */
export type Resources = Readonly<Record<string, number>>;

export interface Taint {
  readonly key: string;
  readonly value?: string;
  readonly effect: string;
}

export interface Toleration {
  readonly key?: string;
  readonly operator?: string;
  readonly value?: string;
  readonly effect?: string;
}

export interface Requirement {
  readonly key: string;
  readonly operator: string;
  readonly values: readonly string[];
}

/** All requirements must hold, so an empty selector matches everything. */
export type Selector = readonly Requirement[];

/** One alternative of a node affinity. A term with no requirement at all matches no node. */
export interface NodeTerm {
  readonly labels: Selector;
  readonly fields: Selector;
}

/** A set of pods. It is empty when `selector` is absent. */
export interface PodQuery {
  readonly selector?: Selector;
  readonly namespaces: readonly string[];
  readonly namespaceSelector?: Selector;
}

export interface AffinityTerm {
  readonly pods: PodQuery;
  readonly topologyKey: string;
}

export interface SpreadConstraint {
  readonly selector?: Selector;
  readonly topologyKey: string;
  readonly maxSkew: number;
  readonly minDomains: number;
  readonly honorsNodeAffinity: boolean;
  readonly honorsTaints: boolean;
}

export interface HostPort {
  readonly address: string;
  readonly protocol: string;
  readonly port: number;
}

/** A disk named in the pod itself rather than through a claim. */
export interface InlineDisk {
  readonly driver: string;
  readonly handle: string;
  /** Two pods on a node may use the disk only if it is shareable for both. */
  readonly shareable: boolean;
}

export interface ClaimUse {
  /** `namespace/name`. */
  readonly key: string;
  /** For a generic ephemeral volume, the UID of the pod that must own the claim. */
  readonly ephemeralOwner?: string;
  /** The pod stands for its own replacement, which gets a new claim like this one. */
  readonly isRenewed?: boolean;
}

/** One of a pod's ResourceClaims. Both keys are `namespace/name`. */
export interface DeviceClaimUse {
  /** Absent until the pod's own has been made from the template. */
  readonly claim?: string;
  readonly template?: string;
  /** The claim was made for this pod, from a template or for its extended resources, and ends with it. */
  readonly isOwn?: boolean;
  /** The pod stands for its own replacement, which gets a new claim. */
  readonly isRenewed?: boolean;
}

/** Which nodes a pod accepts, by their labels, names and taints alone. */
export interface NodeConstraints {
  readonly nodeSelector: Selector;
  readonly nodeAffinity?: readonly NodeTerm[];
  readonly tolerations: readonly Toleration[];
}

/** All that the scheduler's filters read of a pod. Pods that share a shape object are interchangeable. */
export interface PodShape {
  readonly namespace: string;
  readonly labels: Labels;
  readonly terminating: boolean;
  readonly requests: Resources;
  readonly nodeRules: NodeConstraints;
  readonly hostPorts: readonly HostPort[];
  /** `DoNotSchedule` constraints only. */
  readonly spread: readonly SpreadConstraint[];
  readonly affinity: readonly AffinityTerm[];
  readonly antiAffinity: readonly AffinityTerm[];
  readonly claims: readonly ClaimUse[];
  readonly disks: readonly InlineDisk[];
  readonly deviceClaims: readonly DeviceClaimUse[];
}

export interface PodOwner {
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
}

/** What the replicas of a workload share, beyond their shape. */
export interface PodTraits {
  readonly schedulerName: string;
  /** Owned by a DaemonSet, or annotated as if it were. */
  readonly daemonSet: boolean;
  readonly mirror: boolean;
  readonly gated: boolean;
  readonly gracePeriodSeconds: number;
  /** How long all its containers keep running once it is deleted, by their preStop sleep actions. */
  readonly preStopSleepSeconds: number;
  readonly safeToEvict?: "true" | "false" | "on-completion";
  /** `hostPath` and disk-backed `emptyDir` volumes that are not annotated as safe to lose. */
  readonly localVolumes: readonly string[];
  /** The `enable-ds-eviction` annotation. */
  readonly evictDaemonSetPod?: boolean;
  /** The `pod-scale-up-delay` annotation, unparsed. */
  readonly scaleUpDelay?: string;
  /** The topology keys over which it prefers to be spread, by a soft constraint or a preferred anti-affinity. */
  readonly softSpread?: readonly string[];
  /** Karpenter's `do-not-disrupt` annotation, unparsed. */
  readonly doNotDisrupt?: string;
  /** Set while it is out of its ReplicaSet, which still counts as its `owner`. */
  readonly release?: Release;
  /** The name of the ProvisioningRequest whose room it is to use. */
  readonly consumes?: string;
}

export interface Pod {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly nodeName: string | undefined;
  readonly nominatedNode: string | undefined;
  readonly shape: PodShape;
  readonly traits: PodTraits;
  /** The controller, if there is one. */
  readonly owner: PodOwner | undefined;
  readonly priority: number;
  readonly createdAt: number;
  /** Kept only where `doNotDisrupt` needs it. */
  readonly startedAt?: number;
  /** When the grace period of a terminating pod ends. */
  readonly deletedAt: number | undefined;
  readonly phase: string;
  readonly ready: boolean;
  /** Since when it is Ready. */
  readonly readyAt: number | undefined;
  /** The scheduler has tried the pod and found no node. */
  readonly unschedulable: boolean;
  /** It stands for room that its owner wants, and will never be bound. */
  readonly imaginary?: true;
}

export type DeviceAttribute = string | number | boolean | { readonly version: string };

/** What Kubernetes can allocate and Ballast cannot simulate. */
export type DeviceFeature = "partitionable devices" | "consumable capacity" | "list attributes";

export interface Device {
  /** `driver/pool/name`. Absent on a device that a node is only expected to have. */
  readonly id?: string;
  readonly driver: string;
  /** By `domain/name`, as `capacity` is. */
  readonly attributes: Readonly<Record<string, DeviceAttribute>>;
  readonly capacity: Readonly<Record<string, string>>;
  readonly taints?: readonly Taint[];
  /** The nodes that can reach it, where its slice is not one node's. Absent for all of them. */
  readonly nodes?: readonly NodeTerm[];
  /** Once allocated, it serves only the node that it was allocated for, though others can reach it. */
  readonly bindsToNode?: boolean;
  readonly unsupported?: DeviceFeature;
}

/** One node's devices of one pool. There is at least one. */
export interface DevicePool {
  readonly driver: string;
  readonly devices: readonly Device[];
}

/** All that the filters read of a node. A node that does not exist yet needs no more than this. */
export interface NodeShape {
  readonly name: string;
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  /** Includes `pods`. */
  readonly allocatable: Resources;
  readonly unschedulable?: boolean;
  /** Attach limits by CSI driver, used while the node has no CSINode. */
  readonly volumeLimits?: Readonly<Record<string, number>>;
  /** The devices that it is expected to publish, beyond any that it has. */
  readonly devicePools?: readonly DevicePool[];
}

export interface Node extends NodeShape {
  readonly uid: string;
  readonly providerId: string | undefined;
  readonly capacity: Resources;
  readonly unschedulable: boolean;
  /** The labels that the API server records as set with kubectl, and when. */
  readonly kubectlLabels?: readonly { readonly key: string; readonly at: number }[];
  /** Only the annotations that scaling reads. */
  readonly annotations: Labels;
  readonly createdAt: number;
  readonly deletedAt: number | undefined;
  /** Ready, without disk pressure and with its network up. */
  readonly ready: boolean;
  /** When the Ready condition last changed. */
  readonly readyChangedAt: number;
}

/** The pod as its controller would make it again: generic ephemeral volumes and its own device claims end with it. */
export function successorOf(pod: Pod): Pod {
  const { shape } = pod;
  const hasOwnDevices = shape.deviceClaims.some(({ isOwn }) => isOwn);
  if (!hasOwnDevices && shape.claims.every(({ ephemeralOwner }) => ephemeralOwner === undefined)) return pod;
  const claims = shape.claims.map((use) => (use.ephemeralOwner === undefined ? use : { ...use, isRenewed: true }));
  const deviceClaims = shape.deviceClaims.flatMap((use) => {
    if (!use.isOwn) return [use];
    // A claim for extended resources follows from the requests, on whichever node needs one.
    return use.template === undefined ? [] : [{ ...use, isRenewed: true }];
  });
  return { ...pod, shape: { ...shape, claims, deviceClaims } };
}

export const isFinished = (pod: Pod): boolean => pod.phase === "Succeeded" || pod.phase === "Failed";

export const nodeRef = ({ name, uid }: Node): ObjectRef => ({ apiVersion: "v1", kind: "Node", name, uid });
