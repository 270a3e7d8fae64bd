// The fixed addresses of a network load balancer, one in each subnet.

import { countOf, listInWords } from "../../../common/text.ts";
import { autoAssigned, type SubnetMapping } from "../../model/desired.ts";
import type { Subnet } from "../../model/facts.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { isWithin } from "../annotations/addresses.ts";
import type { SubnetNeeds } from "./subnets.ts";

/** The values of one setting, and how a message names it. */
export interface AddressList {
  readonly values: readonly string[];
  readonly label: string;
}

type SubnetAddresses = Readonly<Record<"elasticIps" | "privateIpv4" | "ipv6" | "sourceNatPrefixes", AddressList>>;

const invalid = ({ label }: AddressList, fault: string, remedy: string): ProblemError =>
  new ProblemError("InvalidAnnotation", `${label}: ${fault}.`, remedy);

function checkOneForEachSubnet(items: readonly string[], subnetIds: readonly string[], label: string): void {
  if (items.length === subnetIds.length) return;
  const evidence = `${label} has ${countOf(items.length, "item")} for ${countOf(subnetIds.length, "subnet")}.`;
  throw new ProblemError("InvalidAnnotation", evidence, `Give one for each of ${listInWords(subnetIds)}.`);
}

export function withElasticIps(
  subnetIds: readonly string[],
  allocations: readonly string[] | undefined,
  needs: SubnetNeeds,
  label: string,
  schemeAnnotation = "scheme",
): SubnetMapping[] {
  if (!allocations?.length) return subnetIds.map((subnetId) => ({ subnetId }));
  if (needs.scheme !== "internet-facing") {
    const evidence = `${label}: an internal load balancer takes no Elastic IPs.`;
    throw new ProblemError(
      "InvalidAnnotation",
      evidence,
      `State the ${schemeAnnotation} internet-facing, or remove them.`,
    );
  }
  checkOneForEachSubnet(allocations, subnetIds, label);
  return subnetIds.map((subnetId, index) => ({ subnetId, allocationId: allocations[index] }));
}

const rangesOf = (subnet: Subnet): string[] => [...(subnet.ipv4Cidr ? [subnet.ipv4Cidr] : []), ...subnet.ipv6Cidrs];
const isInside = (address: string, subnet: Subnet): boolean =>
  rangesOf(subnet).some((range) => isWithin(address, range));

/** In the order of the subnets that they lie in. */
function addressesBySubnet(list: AddressList, subnets: readonly Subnet[]): string[] {
  if (list.values.length === 0) return [];
  return subnets.map((subnet) => {
    const address = list.values.find((each) => isInside(each, subnet));
    if (address !== undefined) return address;
    throw invalid(list, `none lies in ${subnet.id} (${rangesOf(subnet).join(", ")})`, "Give one in each subnet.");
  });
}

function checkPrefixes(list: AddressList, subnets: readonly Subnet[]): void {
  subnets.forEach((subnet, index) => {
    const prefix = list.values[index] ?? autoAssigned;
    if (prefix === autoAssigned || isInside(prefix, subnet)) return;
    throw invalid(list, `${prefix} does not lie in ${subnet.id}`, "List the prefixes in the order of the subnets.");
  });
}

export function needsDualStack(label: string, addressTypeSetting: string): ProblemError {
  const evidence = `${label}: it needs a dual-stack load balancer.`;
  return new ProblemError("InvalidAnnotation", evidence, `Set ${addressTypeSetting} to dualstack.`);
}

export function subnetMappings(
  placement: SubnetNeeds & { readonly subnets: readonly Subnet[] },
  { elasticIps, privateIpv4, ipv6, sourceNatPrefixes }: SubnetAddresses,
  addressTypeSetting: string,
): SubnetMapping[] {
  const { scheme, ipAddressType, subnets } = placement;
  if (scheme !== "internal" && privateIpv4.values.length > 0) {
    const fault = "an internet-facing load balancer takes none";
    throw invalid(privateIpv4, fault, "State the scheme internal, or remove them.");
  }
  if (ipAddressType === "ipv4" && ipv6.values.length > 0) throw needsDualStack(ipv6.label, addressTypeSetting);
  const subnetIds = subnets.map(({ id }) => id);
  for (const { values, label } of [privateIpv4, ipv6, sourceNatPrefixes]) {
    if (values.length > 0) checkOneForEachSubnet(values, subnetIds, label);
  }
  const [ipv4BySubnet, ipv6BySubnet] = [addressesBySubnet(privateIpv4, subnets), addressesBySubnet(ipv6, subnets)];
  checkPrefixes(sourceNatPrefixes, subnets);
  return withElasticIps(subnetIds, elasticIps.values, placement, elasticIps.label).map((mapping, index) => ({
    ...mapping,
    privateIpv4: ipv4BySubnet[index],
    ipv6: ipv6BySubnet[index],
    sourceNatPrefix: sourceNatPrefixes.values[index],
  }));
}
