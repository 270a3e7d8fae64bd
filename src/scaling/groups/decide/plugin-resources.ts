// Resources that a plugin or EKS adds to a node after it registers. Whether they do is not visible in AWS.

import { unique } from "../../../common/collections.ts";
import { listInWords } from "../../../common/text.ts";
import { podAddresses } from "./estimate.ts";
import type { NodeGroup, Offering } from "./group.ts";

/** A branch interface, which a pod with security groups of its own requests. */
export const podEni = "vpc.amazonaws.com/pod-eni";
const windowsAddress = "vpc.amazonaws.com/PrivateIPv4Address";

/** Each with its variants, such as `nvidia.com/mig-1g.5gb` and `aws.amazon.com/neuroncore`. */
const accelerators = ["nvidia.com/", "amd.com/gpu", "habana.ai/", "aws.amazon.com/neuron"];

export function isAcceleratorLacking({ offerings }: NodeGroup, resource: string): boolean {
  const prefix = accelerators.find((one) => resource.startsWith(one));
  if (prefix === undefined) return false;
  return !offerings.some(({ type }) => Object.keys(type.devices).some((device) => device.startsWith(prefix)));
}

/** As a clause, when some of the group's nodes can have no trunk interface. */
export function whyNoPodEni({ offerings }: NodeGroup): string | undefined {
  if (offerings.some(({ source }) => source.os === "windows")) return "Windows nodes have no trunk interface";
  const types = offerings.flatMap(({ type }) => (type.isXen || /^t\d/.test(type.name) ? type.name : []));
  return types.length > 0 ? `${listInWords(unique(types), "and", 3)} can have no trunk interface` : undefined;
}

/** No API gives the number. These are what most types have, by vCPUs, and larger ones have more. */
const branchInterfaces = [
  [16, 54],
  [8, 38],
  [4, 18],
  [2, 9],
  [1, 4],
] as const;

function amountOn(offering: Offering, resource: string): number | undefined {
  if (resource === windowsAddress) return podAddresses(offering);
  return resource === podEni ? branchInterfaces.find(([cpus]) => offering.type.cpus >= cpus)?.[1] : undefined;
}

/** What the group's smallest node is likely to offer. A tag that says too little gets a node for every few pods. */
export function usualAmount({ offerings }: NodeGroup, resource: string): number | undefined {
  const amounts = offerings.flatMap((offering) => amountOn(offering, resource) ?? []);
  return amounts.length > 0 ? Math.min(...amounts) : undefined;
}
