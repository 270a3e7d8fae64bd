import { hostnameLabel } from "../../../api/well-known.ts";
import type { Problem } from "../../../changes/problem.ts";
import type { Labels, NodeShape, Pod, Resources, Taint } from "../../fit/objects.ts";

/** A member of a group, whether or not it has a Node. Warm pools are left out. */
export interface Instance {
  readonly id: string;
  readonly zone: string;
  readonly type: string | undefined;
  /** What it counts for in the desired capacity. */
  readonly weight: number;
  /** Only `starting` and `running` instances count towards the desired capacity. */
  readonly phase: "starting" | "running" | "standby" | "leaving";
  /** AWS's own word, as in `Terminating:Wait`. */
  readonly lifecycleState: string;
  readonly healthy: boolean;
  readonly protectedFromScaleIn: boolean;
  /** The `id` of the launch source that it came from, where AWS still knows it. */
  readonly source: string | undefined;
}

export interface InstanceType {
  readonly name: string;
  readonly cpus: number;
  readonly memoryMiB: number;
  readonly architecture: "amd64" | "arm64";
  /** Accelerators, by the resource name under which their device plugin offers them. */
  readonly devices: Resources;
  /** It is older than the Nitro system. */
  readonly isXen?: boolean;
  readonly interfaces: number;
  readonly addressesPerInterface: number;
  /** EBS attachments. When `shared`, network interfaces and devices take from the same number. */
  readonly attachments: { readonly limit: number; readonly shared: boolean };
}

/** One version of a launch template, or a launch configuration. */
export interface LaunchSource {
  /** As in `lt-0abc/7`. What it stands for never changes. */
  readonly id: string;
  readonly os: "linux" | "windows";
  readonly isBottlerocket?: boolean;
  /** A Systems Manager parameter names its image, so that may change under the same `id`. */
  readonly hasImageParameter?: boolean;
  /** The disk that holds pods' ephemeral storage. */
  readonly diskGiB: number | undefined;
  readonly ebsVolumes: number;
  /** The kubelet's pod limit, where the user data states it. */
  readonly maxPods: number | undefined;
}

/** One kind of instance that a group may launch. */
export interface Offering {
  readonly type: InstanceType;
  readonly source: LaunchSource;
  readonly weight: number;
}

/** What a group's tags and its EKS node group say of its nodes. */
export interface Declared {
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly resources: Resources;
}

export interface NodeGroup {
  readonly name: string;
  /** Sizes are in capacity units, which are instances unless the group has weights. */
  readonly minSize: number;
  readonly maxSize: number;
  readonly desired: number;
  /** `maxSize` is the lower of these two: the group's own, and that of `--nodes`. */
  readonly ownMax: number;
  readonly flagMax: number | undefined;
  /** What its smallest instance type counts for. 1 unless the group has weights. */
  readonly unitsPerNode: number;
  /** Sorted. */
  readonly zones: readonly string[];
  readonly instances: readonly Instance[];
  readonly tags: Labels;
  readonly suspended: readonly string[];
  /** It spans zones, and AZRebalance is not suspended. */
  readonly rebalances: boolean;
  /** Capacity Rebalancing is on: Auto Scaling replaces a Spot instance at risk, without raising the desired capacity. */
  readonly replacesSpot?: boolean;
  /** When a zone has no capacity, AWS launches in another. */
  readonly divertsLaunches: boolean;
  readonly market: "on-demand" | "spot" | "mixed";
  /** In a blended group: the capacity that is On-Demand first, and the percentage that is beyond it. */
  readonly onDemand?: { readonly base: number; readonly percent: number };
  readonly managed: { readonly cluster: string; readonly nodegroup: string } | undefined;
  /** As a clause, when something is replacing its nodes: `an instance refresh is under way`. */
  readonly rolling: string | undefined;
  /** As a clause, when it cannot grow at all: `its Launch process is suspended`. */
  readonly cannotGrow: string | undefined;
  /** As a clause, when its configuration rules out `LaunchInstances`: `it has a warm pool`. */
  readonly cannotLaunchInZone: string | undefined;
  /** Empty when they could not be read, and then `cannotGrow` says so. */
  readonly offerings: readonly Offering[];
  /** Some of its launch settings could not be read, so it may launch more than `offerings`. */
  readonly lacksOfferings?: boolean;
  readonly declared: Declared;
  /** From its tags. Otherwise the flags apply. */
  readonly options: { readonly maxProvisionMs?: number; readonly maxStartupMs?: number };
}

export interface MissingPermission {
  readonly action: string;
  /** What Ballast cannot do without it, as a sentence. */
  readonly cost: string;
}

export interface GroupListing {
  /** Sorted by name. After a failed read, these are the groups as they last were. */
  readonly groups: readonly NodeGroup[];
  /** When the last complete listing began. Undefined until there has been one. */
  readonly readAt: number | undefined;
  /** As a clause, when the last listing failed or none was made yet. Nothing may be removed meanwhile. */
  readonly stale: string | undefined;
  readonly problems: readonly Problem[];
  readonly missingPermissions: readonly MissingPermission[];
}

/** A node that a group would add. */
export interface TemplateNode {
  /** Absent where it stands for several types, or for a best case. */
  readonly instanceType: string | undefined;
  /** Give it a name of its own with `nodeNamed`. */
  readonly node: NodeShape;
  readonly capacity: Resources;
  /** The DaemonSet pods that would run on it. */
  readonly daemons: readonly Pod[];
}

/** What one group gives in one zone. For several instance types, it is the least that any of them gives. */
export interface Template extends TemplateNode {
  readonly group: string;
  readonly zone: string;
  readonly basis: "estimate" | "real nodes";
  /** Changes when the group's launch settings or template tags do. The same in all zones. */
  readonly revision: string;
  /**
   * What it may give beyond that: each of several types by itself, the best case of a type that no real node has
   * shown yet, and nodes without what may be edits of the present ones. A launch for a pod that fits
   * only these may not fit.
   */
  readonly variants: readonly TemplateNode[];
}

export interface LaunchFailure {
  /** `capacity` concerns one zone. The others concern the group, or more. */
  readonly kind: "capacity" | "quota" | "configuration";
  readonly code: string;
  readonly message: string;
  readonly zone: string | undefined;
}

export interface FailedActivity extends LaunchFailure {
  readonly id: string;
  /** By AWS's clock. */
  readonly at: number;
}

export const isActive = ({ phase }: Instance): boolean => phase === "starting" || phase === "running";

/** The capacity units that the group has. What `desired` has beyond them is unfilled. */
export function capacityOf(group: Pick<NodeGroup, "instances">): number {
  return group.instances.reduce((units, instance) => units + (isActive(instance) ? instance.weight : 0), 0);
}

export function nodeNamed({ node }: TemplateNode, name: string): NodeShape {
  return { ...node, name, labels: { ...node.labels, [hostnameLabel]: name } };
}

/** What its DaemonSets leave for other pods. */
export function roomOf({ node, daemons }: TemplateNode): Resources {
  const taken = (resource: string): number =>
    resource === "pods" ? daemons.length : daemons.reduce((sum, pod) => sum + (pod.shape.requests[resource] ?? 0), 0);
  return Object.fromEntries(Object.entries(node.allocatable).map(([name, amount]) => [name, amount - taken(name)]));
}

export function countsOf({ zones, instances }: Pick<NodeGroup, "zones" | "instances">): number[] {
  return zones.map((zone) => instances.filter((instance) => instance.zone === zone && isActive(instance)).length);
}
