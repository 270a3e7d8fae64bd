import { zoneLabel } from "../../../api/well-known.ts";
import type { Labels, Resources } from "../../fit/objects.ts";
import { ebsDriver } from "../../fit/storage-objects.ts";
import type { Offering } from "./group.ts";

export interface NodeResources {
  readonly capacity: Resources;
  readonly allocatable: Resources;
  readonly volumeLimits: Resources;
}

/** These are there when a node registers. A plugin may bring the others later. */
export const isBasic = (resource: string): boolean => ["cpu", "memory", "pods", "ephemeral-storage"].includes(resource);

const mib = 2 ** 20;
const gib = 2 ** 30;
/** The share of an instance's memory that the kernel never reports. Small types lose the most. */
const hiddenMemory = { most: 0.075, least: 0.03 };
const defaultDiskGiB = 20;

/** 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest, in millicores. */
function reservedCpu(cpus: number): number {
  const share = (from: number, to: number, millis: number): number => Math.max(0, Math.min(cpus, to) - from) * millis;
  return Math.ceil(share(0, 1, 60) + share(1, 2, 10) + share(2, 4, 5) + share(4, cpus, 2.5));
}

export function podAddresses({ type, source }: Offering): number {
  const secondary = type.addressesPerInterface - 1;
  return source.os === "windows" ? secondary : type.interfaces * secondary + 2;
}

export function podLimit(offering: Offering, isManaged: boolean): number {
  const addresses = podAddresses(offering);
  return isManaged ? Math.min(addresses, offering.type.cpus < 30 ? 110 : 250) : addresses;
}

/** What a node of Amazon's EKS image offers with the VPC CNI. It errs on the small side. */
export function estimate(offering: Offering, isManaged: boolean): NodeResources {
  const { type, source } = offering;
  const pods = source.maxPods ?? podLimit(offering, isManaged);
  const memory = Math.floor(type.memoryMiB * (1 - hiddenMemory.most)) * mib;
  // Amazon Linux reserves for the pods that the interfaces allow, whatever limit the kubelet is given.
  const reservedMemory = (255 + 11 * (source.isBottlerocket ? pods : podAddresses(offering)) + 100) * mib;
  const disk = Math.floor((source.diskGiB ?? defaultDiskGiB) * 0.99 * gib);
  const { limit, shared } = type.attachments;
  const sharers = shared ? Object.values(type.devices).reduce((sum, count) => sum + count, 1) : 0;
  return {
    capacity: { cpu: type.cpus * 1000, memory, "ephemeral-storage": disk, pods, ...type.devices },
    allocatable: {
      cpu: type.cpus * 1000 - reservedCpu(type.cpus),
      memory: Math.max(0, memory - reservedMemory),
      "ephemeral-storage": Math.max(0, Math.floor(disk * 0.9) - gib),
      pods,
      ...type.devices,
    },
    volumeLimits: { [ebsDriver]: Math.max(1, limit - source.ebsVolumes - sharers) },
  };
}

/** How much more memory than its estimate a node may turn out to have. */
export function memoryUncertainty({ type }: Offering): number {
  return Math.floor(type.memoryMiB * (hiddenMemory.most - hiddenMemory.least)) * mib;
}
export const zoneIdLabel = "topology.k8s.aws/zone-id";

export interface NodeLocation {
  readonly region: string;
  readonly zone: string;
  readonly zoneId: string | undefined;
}

export function locationLabels({ region, zone, zoneId }: NodeLocation): Labels {
  return {
    "topology.kubernetes.io/region": region,
    "failure-domain.beta.kubernetes.io/region": region,
    [zoneLabel]: zone,
    "failure-domain.beta.kubernetes.io/zone": zone,
    "topology.ebs.csi.aws.com/zone": zone,
    ...(zoneId !== undefined && { [zoneIdLabel]: zoneId }),
  };
}

export function machineLabels({ type, source }: Offering): Labels {
  return {
    "kubernetes.io/os": source.os,
    "beta.kubernetes.io/os": source.os,
    "kubernetes.io/arch": type.architecture,
    "beta.kubernetes.io/arch": type.architecture,
    "node.kubernetes.io/instance-type": type.name,
    "beta.kubernetes.io/instance-type": type.name,
  };
}

/** The pod limit that user data gives the kubelet, in the spellings of bootstrap.sh, nodeadm and Bottlerocket. */
export function maxPodsIn(userData: string): number | undefined {
  const setting = /(?<![\w-])(?:--)?(?:max-pods|maxPods)"?(?:[ \t]*[=:]|[ \t])[ \t]*"?(\d{1,4})\b/g;
  const stated = userData.replace(/#[^\n]*/g, "").matchAll(setting);
  return Number([...stated].at(-1)?.[1]) || undefined;
}
