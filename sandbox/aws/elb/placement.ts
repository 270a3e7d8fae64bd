import type { AvailabilityZone, SubnetMapping } from "@aws-sdk/client-elastic-load-balancing-v2";
import { allocateIpv6, cidrContains, freeAddressCount, isAddress, isAddressFree } from "../ec2/addresses.ts";
import type { Subnet } from "../ec2/state.ts";
import { refuse } from "../wire/errors.ts";
import { hasRepeats, invalid, misconfigured } from "./checks.ts";
import type { Registry } from "./registry.ts";
import type { LoadBalancer, Placement } from "./state.ts";

interface Site {
  readonly subnet: Subnet;
  readonly mapping: SubnetMapping;
}

type Host = Pick<LoadBalancer, "type" | "scheme" | "ipAddressType" | "zones">;

export function sitesOf(elb: Registry, input: { Subnets?: string[]; SubnetMappings?: SubnetMapping[] }): Site[] {
  const { Subnets = [], SubnetMappings = [] } = input;
  if (Subnets.length > 0 && SubnetMappings.length > 0) invalid("Specify either subnets or subnet mappings, not both");
  return [...Subnets.map((SubnetId) => ({ SubnetId })), ...SubnetMappings].map((mapping) => ({
    mapping,
    subnet:
      elb.ec2.subnets.get(mapping.SubnetId ?? "") ??
      refuse("SubnetNotFound", `The subnet ID '${mapping.SubnetId}' is not valid`),
  }));
}

function checkElasticIp(elb: Registry, scheme: Host["scheme"], id: string): void {
  if (scheme === "internal") invalid("Elastic IPs are not supported for load balancers with scheme 'internal'");
  const address = elb.ec2.state.elasticIps.get(id);
  if (!address) refuse("AllocationIdNotFound", `The allocation ID '${id}' does not exist`);
  if (address.interfaceId) refuse("ResourceInUse", `The allocation ID '${id}' is not available for use`);
}

function checkAddresses(elb: Registry, { type, scheme }: Host, { subnet, mapping }: Site): void {
  const { AllocationId, PrivateIPv4Address, IPv6Address } = mapping;
  if (type === "application" && (AllocationId || PrivateIPv4Address || IPv6Address)) {
    invalid("Fixed addresses are not supported for load balancers with type 'application'");
  }
  if (AllocationId) checkElasticIp(elb, scheme, AllocationId);
  const isInside = (cidr: string | undefined, address: string): boolean =>
    cidr !== undefined && isAddress(address) && cidrContains(cidr, address);
  if (PrivateIPv4Address) {
    if (scheme !== "internal") invalid("Private addresses are only supported for internal load balancers");
    if (!isInside(subnet.cidr, PrivateIPv4Address)) invalid(`'${PrivateIPv4Address}' is not in subnet '${subnet.id}'`);
    if (!isAddressFree(subnet, PrivateIPv4Address)) misconfigured(`'${PrivateIPv4Address}' is reserved or in use`);
  }
  if (IPv6Address && !isInside(subnet.ipv6Cidr, IPv6Address)) invalid(`'${IPv6Address}' is not in '${subnet.id}'`);
}

function checkSite(elb: Registry, host: Host, site: Site): void {
  const { subnet, mapping } = site;
  if (host.ipAddressType !== "ipv4" && !subnet.ipv6Cidr) {
    invalid(`You must specify subnets with an associated IPv6 CIDR block, which '${subnet.id}' lacks`);
  }
  const present = host.zones.find(({ subnetId }) => subnetId === subnet.id);
  if (present) {
    const { AllocationId = present.allocationId, PrivateIPv4Address = present.privateAddress } = mapping;
    if (AllocationId === present.allocationId && PrivateIPv4Address === present.privateAddress) return;
    misconfigured(`The addresses of a load balancer in subnet '${subnet.id}' cannot be changed`);
  }
  const needed = host.type === "application" ? 8 : 1;
  if (freeAddressCount(subnet) < needed) {
    refuse("InvalidSubnet", `Not enough IP space available in ${subnet.id}. ELB requires ${needed} free addresses.`);
  }
  checkAddresses(elb, host, site);
}

/** Gives the VPC in which all the sites lie. */
export function checkSites(elb: Registry, host: Host, sites: readonly Site[]): string {
  const subnets = sites.map(({ subnet }) => subnet);
  const { vpcId } = subnets[0] ?? invalid("At least one subnet must be specified");
  if (subnets.some((subnet) => subnet.vpcId !== vpcId)) misconfigured("All subnets must belong to the same VPC");
  if (hasRepeats(subnets.map(({ zone }) => zone))) {
    misconfigured("A load balancer cannot be attached to multiple subnets in the same Availability Zone");
  }
  const kinds = new Set(subnets.map(({ outpostArn, zone }) => outpostArn ?? elb.ec2.zones.get(zone)?.type));
  if (kinds.size > 1) misconfigured("Subnets in different kinds of zone cannot be combined");
  if (host.type === "application" && kinds.has("availability-zone") && subnets.length < 2) {
    invalid("At least two subnets in two different Availability Zones must be specified");
  }
  if (hasRepeats(sites.flatMap(({ mapping }) => mapping.AllocationId ?? []))) invalid("An allocation ID is repeated");
  for (const site of sites) checkSite(elb, host, site);
  return vpcId;
}

function settle(elb: Registry, balancer: LoadBalancer, { subnet, mapping }: Site): Placement {
  const { id: interfaceId } = elb.ec2.addInterface({
    subnetId: subnet.id,
    groupIds: balancer.securityGroupIds,
    address: mapping.PrivateIPv4Address,
    type: balancer.type === "network" ? "network_load_balancer" : "interface",
    description: `ELB ${balancer.arn.replace(/^[^/]*\//, "")}`,
  });
  const elasticIp = elb.ec2.state.elasticIps.get(mapping.AllocationId ?? "");
  if (elasticIp) elasticIp.interfaceId = interfaceId;
  return {
    zone: subnet.zone,
    subnetId: subnet.id,
    interfaceId,
    allocationId: mapping.AllocationId,
    privateAddress: mapping.PrivateIPv4Address,
    ipv6Address: mapping.IPv6Address,
  };
}

function sourceNatPrefix({ subnet, mapping }: Site, present: string | undefined): string {
  const { SourceNatIpv6Prefix: asked } = mapping;
  return asked && asked !== "auto_assigned" ? asked : (present ?? allocateIpv6(subnet, "prefix"));
}

/** Moves a load balancer to sites that have been checked. The interfaces that it leaves linger. */
export function place(elb: Registry, balancer: LoadBalancer, sites: readonly Site[]): void {
  const before = balancer.zones;
  balancer.zones = sites.map((site) => {
    const placement = before.find(({ subnetId }) => subnetId === site.subnet.id) ?? settle(elb, balancer, site);
    placement.sourceNatPrefix =
      balancer.sourceNat === "on" ? sourceNatPrefix(site, placement.sourceNatPrefix) : undefined;
    return placement;
  });
  for (const { interfaceId } of before.filter((placement) => !balancer.zones.includes(placement))) {
    elb.ec2.removeInterface(interfaceId, elb.world.timings.interfaceLingerMs);
  }
}

export function zonesView(elb: Registry, balancer: LoadBalancer): AvailabilityZone[] {
  return balancer.zones.map(({ zone, subnetId, allocationId, privateAddress, ipv6Address, sourceNatPrefix }) => {
    const address = {
      AllocationId: allocationId,
      IpAddress: elb.ec2.state.elasticIps.get(allocationId ?? "")?.publicIp,
      PrivateIPv4Address: privateAddress,
      IPv6Address: ipv6Address,
    };
    return {
      ZoneName: zone,
      SubnetId: subnetId,
      OutpostId: elb.ec2.subnets.get(subnetId)?.outpostArn?.split("/")[1],
      LoadBalancerAddresses: allocationId || privateAddress || ipv6Address ? [address] : [],
      SourceNatIpv6Prefixes: sourceNatPrefix ? [sourceNatPrefix] : undefined,
    };
  });
}
