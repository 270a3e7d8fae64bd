import {
  DescribeInstanceTypesCommand,
  GetInstanceTypesFromInstanceRequirementsCommand,
  type InstanceRequirements,
  type InstanceTypeInfo,
} from "@aws-sdk/client-ec2";
import type { AwsClients } from "../../aws/clients.ts";
import { allPages } from "../../aws/paging.ts";
import { chunked } from "../../common/collections.ts";
import { Counter } from "../../common/counter.ts";
import { canonicalJson } from "../../common/digest.ts";
import { quote } from "../../common/text.ts";
import type { Resources } from "../fit/objects.ts";
import type { InstanceType } from "./decide/group.ts";
import { type CachedResult, forever, type LookupPolicy, Lookups } from "./lookups.ts";

const gpuResources = new Map([
  ["NVIDIA", "nvidia.com/gpu"],
  ["AMD", "amd.com/gpu"],
  ["Habana", "habana.ai/gaudi"],
]);

function devicesOf({ GpuInfo, NeuronInfo }: InstanceTypeInfo): Resources {
  const devices = new Counter<string>();
  for (const { Manufacturer = "", Count = 0, LogicalGpuCount = 0 } of GpuInfo?.Gpus ?? []) {
    const resource = gpuResources.get(Manufacturer);
    if (resource) devices.add(resource, Count || LogicalGpuCount);
  }
  for (const { Count = 0 } of NeuronInfo?.NeuronDevices ?? []) devices.add("aws.amazon.com/neuron", Count);
  return Object.fromEntries(devices);
}

function typeOf(name: string, info: InstanceTypeInfo | undefined): InstanceType {
  const [cpus, memoryMiB] = [info?.VCpuInfo?.DefaultVCpus, info?.MemoryInfo?.SizeInMiB];
  if (!info || !cpus || !memoryMiB) throw new Error(`EC2 knows no instance type ${quote(name)} in this region`);
  const { NetworkInfo: network, EbsInfo: ebs } = info;
  // The VPC CNI uses only the default card.
  const card = network?.NetworkCards?.find((one) => one.NetworkCardIndex === network.DefaultNetworkCardIndex);
  return {
    name,
    cpus,
    memoryMiB,
    architecture: info.ProcessorInfo?.SupportedArchitectures?.includes("arm64") ? "arm64" : "amd64",
    devices: devicesOf(info),
    ...(info.Hypervisor === "xen" && { isXen: true }),
    interfaces: card?.MaximumNetworkInterfaces ?? network?.MaximumNetworkInterfaces ?? 2,
    addressesPerInterface: network?.Ipv4AddressesPerInterface ?? 4,
    attachments: { limit: ebs?.MaximumEbsAttachments ?? 27, shared: ebs?.AttachmentLimitType !== "dedicated" },
  };
}

/** Reads the types that groups use, rather than the whole catalogue. */
export class InstanceTypes {
  readonly #aws: AwsClients;
  readonly #types: Lookups<InstanceType>;
  readonly #matches: Lookups<string[]>;

  constructor(aws: AwsClients, policy: LookupPolicy) {
    this.#aws = aws;
    this.#types = new Lookups(policy);
    this.#matches = new Lookups(policy);
  }

  /** In the order of `names`. */
  describe(names: readonly string[]): Promise<CachedResult<InstanceType>[]> {
    const due = names.filter((name) => this.#types.isDue(name, forever));
    let batch: Promise<InstanceTypeInfo[]> | undefined;
    const fetch = async (name: string): Promise<InstanceType> => {
      batch ??= this.#fetch(due);
      const info = (await batch).find(({ InstanceType }) => InstanceType === name);
      return typeOf(name, info);
    };
    return Promise.all(names.map((name) => this.#types.get(name, forever, () => fetch(name))));
  }

  matching(
    wanted: InstanceRequirements,
    architecture: "x86_64" | "arm64",
    maxAgeMs: number,
  ): Promise<CachedResult<string[]>> {
    const { VCpuCount, MemoryMiB } = wanted;
    const input = {
      ArchitectureTypes: [architecture],
      VirtualizationTypes: ["hvm" as const],
      InstanceRequirements: {
        ...wanted,
        VCpuCount: { ...VCpuCount, Min: VCpuCount?.Min ?? 0 },
        MemoryMiB: { ...MemoryMiB, Min: MemoryMiB?.Min ?? 0 },
      },
    };
    return this.#matches.get(canonicalJson(input), maxAgeMs, async () => {
      const found = await allPages(
        (NextToken) => this.#aws.ec2.send(new GetInstanceTypesFromInstanceRequirementsCommand({ ...input, NextToken })),
        (page) => [page.InstanceTypes, page.NextToken],
      );
      if (found.length === 0) throw new Error(`No ${architecture} instance type meets the requirements`);
      return found.flatMap(({ InstanceType }) => InstanceType ?? []).sort();
    });
  }

  /** By a filter, because one unknown name in a list of types would fail the whole call. */
  async #fetch(names: readonly string[]): Promise<InstanceTypeInfo[]> {
    const batches = chunked(names, 100).map((Values) => {
      const input = { Filters: [{ Name: "instance-type", Values }], MaxResults: 100 };
      return allPages(
        (NextToken) => this.#aws.ec2.send(new DescribeInstanceTypesCommand({ ...input, NextToken })),
        (page) => [page.InstanceTypes, page.NextToken],
      );
    });
    return (await Promise.all(batches)).flat();
  }
}
