import type { InstanceType } from "../ec2/instance-types.ts";
import type { NodeDescription, Zone } from "../ec2/state.ts";
import type { Group } from "./state.ts";

interface Hardware {
  readonly type: InstanceType;
  readonly zone: Zone;
  readonly diskGiB: number;
  readonly windows: boolean;
  readonly userData: string;
}

type Taints = NonNullable<NodeDescription["taints"]>;

const deviceNames = { NVIDIA: "nvidia.com/gpu", AMD: "amd.com/gpu", AWS: "aws.amazon.com/neuron" };
const effects = ["NoSchedule", "PreferNoSchedule", "NoExecute"] as const;
const gib = 2 ** 30;

/** The figures of a node made from Amazon's EKS image. */
function resourcesOf(group: Group, { type, diskGiB, userData }: Hardware): Record<string, Record<string, string>> {
  const byAddresses = type.interfaces * (type.addressesPerInterface - 1) + 2;
  const usualPods = group.managed ? Math.min(byAddresses, type.cpus > 30 ? 250 : 110) : byAddresses;
  const pods = Number(/(?:--max-pods=|maxPods: )(\d+)/.exec(userData)?.[1] ?? usualPods);
  // Bottlerocket reserves memory by its pod limit, and Amazon Linux by the addresses.
  const reservedFor = userData.includes("settings.kubernetes") ? pods : byAddresses;
  const seenMiB = Math.floor(type.memoryMiB * 0.945);
  const cores = Array.from({ length: type.cpus }, (_, core) => [60, 10, 5, 5][core] ?? 2.5);
  const reservedCpu = Math.floor(cores.reduce((sum, millis) => sum + millis, 0));
  const disk = diskGiB * gib - 12 * 2 ** 20;
  const { accelerator } = type;
  const both = { pods: `${pods}`, ...(accelerator && { [deviceNames[accelerator.maker]]: `${accelerator.count}` }) };
  return {
    capacity: { cpu: `${type.cpus}`, memory: `${seenMiB}Mi`, "ephemeral-storage": `${disk}`, ...both },
    allocatable: {
      cpu: `${type.cpus * 1000 - reservedCpu}m`,
      memory: `${seenMiB - (255 + 11 * reservedFor) - 100}Mi`,
      "ephemeral-storage": `${Math.floor(disk * 0.9) - gib}`,
      ...both,
    },
  };
}

function promised(group: Group, kind: string, isValid: RegExp): [string, string][] {
  const prefix = `k8s.io/cluster-autoscaler/node-template/${kind}/`;
  return Object.entries(group.keepsPromises ? group.tags : {})
    .filter(([key, value]) => key.startsWith(prefix) && isValid.test(value))
    .map(([key, value]) => [key.slice(prefix.length), value]);
}

function promisedTaints(group: Group): Taints {
  return promised(group, "taint", /^[\w.-]*:\w+$/).flatMap(([key, text]) => {
    const [value, named] = text.split(":");
    const effect = effects.find((each) => each === named);
    return effect ? [{ key, value, effect }] : [];
  });
}

/** The Node that a new instance of the group will register. */
export function describeNode(group: Group, hardware: Hardware): NodeDescription {
  const { type, zone, windows } = hardware;
  const { capacity, allocatable } = resourcesOf(group, hardware);
  const resources = Object.fromEntries(promised(group, "resources", /^\d+(\.\d+)?([mkMGT]|[KMGT]i)?$/));
  const own = structuredClone(group.node);
  const taints = [...promisedTaints(group), ...(group.managed?.taints ?? []), ...(own.taints ?? [])];
  const [os, arch] = [windows ? "windows" : "linux", type.architecture === "arm64" ? "arm64" : "amd64"];
  return {
    ...own,
    labels: {
      "kubernetes.io/arch": arch,
      "kubernetes.io/os": os,
      "beta.kubernetes.io/arch": arch,
      "beta.kubernetes.io/os": os,
      "beta.kubernetes.io/instance-type": type.name,
      "failure-domain.beta.kubernetes.io/zone": zone.name,
      "topology.ebs.csi.aws.com/zone": zone.name,
      "topology.k8s.aws/zone-id": zone.id,
      ...Object.fromEntries(promised(group, "label", /^[\w.-]{0,63}$/)),
      ...group.managed?.labels,
      ...own.labels,
    },
    taints: [...new Map(taints.map((taint) => [`${taint.key}:${taint.effect}`, taint])).values()],
    capacity: { ...capacity, ...resources, ...own.capacity },
    allocatable: { ...allocatable, ...resources, ...own.capacity, ...own.allocatable },
  };
}
