import type { EC2, InstanceRequirements, InstanceTypeInfo } from "@aws-sdk/client-ec2";
import { matchesWildcard } from "../wildcard.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";
import { applyFilters } from "./filters.ts";

export interface InstanceType {
  name: string;
  cpus: number;
  memoryMiB: number;
  architecture: "x86_64" | "arm64";
  interfaces: number;
  addressesPerInterface: number;
  accelerator?: { maker: "NVIDIA" | "AMD" | "AWS"; name: string; count: number };
  /** Without it, disks share 28 attachments with network interfaces. */
  dedicatedAttachments?: number;
}

type Row = [name: string, cpus: number, gib: number, interfaces: number, addresses: number, Partial<InstanceType>?];

const arm: Partial<InstanceType> = { architecture: "arm64" };
const nvidia = (name: string, count: number): Partial<InstanceType> => ({
  accelerator: { maker: "NVIDIA", name, count },
});

const rows: readonly Row[] = [
  ["t3.small", 2, 2, 3, 4],
  ["t3.medium", 2, 4, 3, 6],
  ["t3.large", 2, 8, 3, 12],
  ["m5.large", 2, 8, 3, 10],
  ["m5.xlarge", 4, 16, 4, 15],
  ["m5.2xlarge", 8, 32, 4, 15],
  ["m5.4xlarge", 16, 64, 8, 30],
  ["m5.8xlarge", 32, 128, 8, 30],
  ["m5a.large", 2, 8, 3, 10],
  ["m5a.xlarge", 4, 16, 4, 15],
  ["m6i.large", 2, 8, 3, 10],
  ["m6i.xlarge", 4, 16, 4, 15],
  ["m7i.large", 2, 8, 3, 10, { dedicatedAttachments: 32 }],
  ["m7i.xlarge", 4, 16, 4, 15, { dedicatedAttachments: 32 }],
  ["c5.large", 2, 4, 3, 10],
  ["c5.xlarge", 4, 8, 4, 15],
  ["c5.2xlarge", 8, 16, 4, 15],
  ["r5.large", 2, 16, 3, 10],
  ["r5.xlarge", 4, 32, 4, 15],
  ["m6g.large", 2, 8, 3, 10, arm],
  ["m6g.xlarge", 4, 16, 4, 15, arm],
  ["c6g.xlarge", 4, 8, 4, 15, arm],
  ["g4dn.xlarge", 4, 16, 3, 10, nvidia("T4", 1)],
  ["g4dn.12xlarge", 48, 192, 8, 30, nvidia("T4", 4)],
  ["g5.xlarge", 4, 16, 4, 15, nvidia("A10G", 1)],
  ["g4ad.xlarge", 4, 16, 2, 4, { accelerator: { maker: "AMD", name: "Radeon Pro V520", count: 1 } }],
  ["inf2.xlarge", 4, 16, 4, 15, { accelerator: { maker: "AWS", name: "Inferentia2", count: 1 } }],
];

export function standardInstanceTypes(): Map<string, InstanceType> {
  return new Map(
    rows.map(([name, cpus, gib, interfaces, addressesPerInterface, rest]) => [
      name,
      { name, cpus, memoryMiB: gib * 1024, architecture: "x86_64", interfaces, addressesPerInterface, ...rest },
    ]),
  );
}

const isBurstable = ({ name }: InstanceType): boolean => /^t\d/.test(name);

function within(value: number, range: { Min?: number; Max?: number } | undefined): boolean {
  return value >= (range?.Min ?? 0) && value <= (range?.Max ?? Number.POSITIVE_INFINITY);
}

/** Evaluates size, names, accelerators and burstable performance. Other attributes, and prices, are not modelled. */
export function meetsRequirements(type: InstanceType, wanted: InstanceRequirements): boolean {
  const named = (patterns: string[] | undefined): boolean | undefined =>
    patterns?.length ? patterns.some((pattern) => matchesWildcard(pattern, type.name)) : undefined;
  const maker = type.accelerator?.maker.toLowerCase().replace("aws", "amazon-web-services");
  const burstable = wanted.BurstablePerformance ?? "excluded";
  return (
    within(type.cpus, wanted.VCpuCount) &&
    within(type.memoryMiB, wanted.MemoryMiB) &&
    within(type.memoryMiB / 1024 / type.cpus, wanted.MemoryGiBPerVCpu) &&
    within(type.accelerator?.count ?? 0, wanted.AcceleratorCount) &&
    (wanted.AcceleratorManufacturers?.some((name) => name === maker) ?? true) &&
    (named(wanted.AllowedInstanceTypes) ?? true) &&
    !named(wanted.ExcludedInstanceTypes) &&
    (burstable === "included" || isBurstable(type) === (burstable === "required"))
  );
}

function view(type: InstanceType): InstanceTypeInfo {
  const { accelerator, interfaces } = type;
  const device = { Name: accelerator?.name, Count: accelerator?.count };
  const info: InstanceTypeInfo = {
    CurrentGeneration: true,
    BareMetal: false,
    Hypervisor: "nitro",
    BurstablePerformanceSupported: isBurstable(type),
    SupportedUsageClasses: ["on-demand", "spot"],
    SupportedVirtualizationTypes: ["hvm"],
    ProcessorInfo: { SupportedArchitectures: [type.architecture] },
    VCpuInfo: { DefaultVCpus: type.cpus },
    MemoryInfo: { SizeInMiB: type.memoryMiB },
    EbsInfo: {
      MaximumEbsAttachments: type.dedicatedAttachments ?? 27,
      AttachmentLimitType: type.dedicatedAttachments ? "dedicated" : "shared",
    },
    NetworkInfo: {
      MaximumNetworkInterfaces: interfaces,
      DefaultNetworkCardIndex: 0,
      NetworkCards: [{ NetworkCardIndex: 0, MaximumNetworkInterfaces: interfaces }],
      Ipv4AddressesPerInterface: type.addressesPerInterface,
    },
  };
  if (accelerator?.maker === "AWS") info.NeuronInfo = { NeuronDevices: [{ ...device, CoreInfo: { Count: 2 } }] };
  else if (accelerator) info.GpuInfo = { Gpus: [{ ...device, Manufacturer: accelerator.maker }] };
  // The SDK's type lists the names known when it was built, and tests release new ones.
  return Object.assign(info, { InstanceType: type.name });
}

export function instanceTypeOperations(catalogue: () => ReadonlyMap<string, InstanceType>): Handlers<EC2> {
  return {
    DescribeInstanceTypes({ InstanceTypes: names = [], Filters, MaxResults = 100, NextToken }, request) {
      if (names.length > 100 || MaxResults > 100) refuse("InvalidParameterValue", "At most 100 types may be asked for");
      const unknown = names.filter((name) => !catalogue().has(name));
      if (unknown.length > 0) {
        refuse("InvalidInstanceType", `The following supplied instance types do not exist: [${unknown.join(", ")}]`);
      }
      const asked = [...catalogue().values()].filter((type) => !names.length || names.some((n) => n === type.name));
      const found = applyFilters(asked, Filters, {
        "instance-type": (type) => type.name,
        "processor-info.supported-architecture": (type) => type.architecture,
      });
      const { items, next } = request.page(found, { token: NextToken, size: MaxResults });
      return { InstanceTypes: items.map(view), NextToken: next };
    },

    GetInstanceTypesFromInstanceRequirements(input, request) {
      const found = [...catalogue().values()].filter(
        (type) =>
          input.ArchitectureTypes?.includes(type.architecture) &&
          meetsRequirements(type, input.InstanceRequirements ?? {}),
      );
      const { items, next } = request.page(found, { token: input.NextToken, size: input.MaxResults ?? 1000 });
      return { InstanceTypes: items.map(({ name }) => ({ InstanceType: name })), NextToken: next };
    },
  };
}
