import type * as sdk from "@aws-sdk/client-elastic-load-balancing-v2";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";
import {
  arnOf,
  atMost20,
  atMostOneSelector,
  checkName,
  invalid,
  isSame,
  misconfigured,
  oneOf,
  pageOf,
} from "./checks.ts";
import { deleteListener } from "./listeners.ts";
import { checkSites, place, sitesOf, zonesView } from "./placement.ts";
import type { Registry } from "./registry.ts";
import type { LoadBalancer } from "./state.ts";
import { withTags } from "./tagging.ts";
import { checkNotTargeted } from "./targets.ts";

type Addressing = Pick<LoadBalancer, "type" | "scheme" | "ipAddressType" | "sourceNat">;

function stateOf(elb: Registry, { failure, impairment, activeAt }: LoadBalancer): sdk.LoadBalancerState {
  if (failure) return { Code: "failed", Reason: failure };
  if (impairment) return { Code: "active_impaired", Reason: impairment };
  return { Code: elb.world.now() < activeAt ? "provisioning" : "active" };
}

function view(elb: Registry, balancer: LoadBalancer): sdk.LoadBalancer {
  const { securityGroupIds, ipamPoolId } = balancer;
  return {
    LoadBalancerArn: balancer.arn,
    LoadBalancerName: balancer.name,
    DNSName: balancer.dnsName,
    CanonicalHostedZoneId: balancer.type === "application" ? "Z0SIMULATEDALB" : "Z0SIMULATEDNLB",
    CreatedTime: new Date(balancer.createdAt),
    Type: balancer.type,
    Scheme: balancer.scheme,
    VpcId: balancer.vpcId,
    State: stateOf(elb, balancer),
    AvailabilityZones: zonesView(elb, balancer),
    SecurityGroups: securityGroupIds.length > 0 ? securityGroupIds : undefined,
    IpAddressType: balancer.ipAddressType,
    CustomerOwnedIpv4Pool: balancer.customerOwnedPool,
    EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic: balancer.privateLinkRules,
    EnablePrefixForIpv6SourceNat: balancer.sourceNat,
    IpamPools: ipamPoolId ? { Ipv4IpamPoolId: ipamPoolId } : undefined,
  };
}

function checkAddressing({ type, scheme, ipAddressType, sourceNat }: Addressing): void {
  oneOf("IP address type", ipAddressType, ["ipv4", "dualstack", "dualstack-without-public-ipv4"]);
  if (ipAddressType === "dualstack-without-public-ipv4" && (type === "network" || scheme === "internal")) {
    misconfigured(`'${ipAddressType}' is only supported for internet-facing Application Load Balancers`);
  }
  const isOn = oneOf("Source NAT prefixes", sourceNat ?? "off", ["on", "off"]) === "on";
  if (isOn && (type !== "network" || ipAddressType !== "dualstack")) {
    misconfigured("IPv6 source NAT prefixes are only supported for dualstack Network Load Balancers");
  }
}

function checkIpamPool({ type, scheme }: Addressing, id: string | undefined): string | undefined {
  if (id === undefined) return undefined;
  if (!/^ipam-pool-[a-z\d]+$/i.test(id)) invalid(`'${id}' is not a valid IPAM pool ID`);
  if (type === "application" && scheme === "internet-facing") return id;
  return invalid("IPAM pools are only supported for internet-facing Application Load Balancers");
}

function checkSecurityGroups(elb: Registry, vpcId: string, given: readonly string[]): string[] {
  const ids = [...new Set(given)];
  const stranger = ids.find((id) => elb.ec2.securityGroups.get(id)?.vpcId !== vpcId);
  if (stranger !== undefined) refuse("InvalidSecurityGroup", `Security group '${stranger}' is not valid in '${vpcId}'`);
  const most = elb.world.quotas.securityGroupsPerLoadBalancer;
  return ids.length <= most ? ids : misconfigured(`A load balancer cannot have more than '${most}' security groups`);
}

function dnsNameOf(elb: Registry, arn: string, name: string, { type, scheme }: Addressing): string {
  const { region } = elb.world;
  if (type === "network") return `${name}-${arn.slice(-16)}.elb.${region}.amazonaws.com`;
  const serial = Number.parseInt(arn.slice(-7), 16);
  return `${scheme === "internal" ? "internal-" : ""}${name}-${serial}.${region}.elb.amazonaws.com`;
}

function checkQuota(elb: Registry, type: LoadBalancer["type"]): void {
  const count = [...elb.loadBalancers.values()].filter((other) => other.type === type).length;
  if (count < elb.world.quotas[`${type}LoadBalancers`]) return;
  refuse("TooManyLoadBalancers", "The maximum number of load balancers has been reached");
}

/** Repeating a create gives the existing load balancer, whoever made it, and leaves its tags alone. */
export function createLoadBalancer(elb: Registry, input: sdk.CreateLoadBalancerInput): LoadBalancer {
  const name = checkName("Load balancer", input.Name);
  if (name.startsWith("internal-")) invalid("The load balancer name cannot begin with 'internal-'");
  const type = oneOf("Type", input.Type ?? "application", ["application", "network"]);
  const addressing: Addressing = {
    type,
    scheme: oneOf("Scheme", input.Scheme ?? "internet-facing", ["internet-facing", "internal"]),
    ipAddressType: input.IpAddressType ?? "ipv4",
    sourceNat: input.EnablePrefixForIpv6SourceNat ?? (type === "network" ? "off" : undefined),
  };
  checkAddressing(addressing);
  const tags = withTags(elb, {}, input.Tags);
  const sites = sitesOf(elb, input);
  const existing = elb.loadBalancerNamed(name);
  const vpcId = checkSites(elb, { ...addressing, zones: existing?.zones ?? [] }, sites);
  const fallback = type === "application" ? elb.ec2.defaultGroupIds(vpcId) : [];
  const securityGroupIds = checkSecurityGroups(
    elb,
    vpcId,
    input.SecurityGroups?.length ? input.SecurityGroups : fallback,
  );
  if (existing) {
    const subnetIds = existing.zones.map(({ subnetId }) => subnetId);
    const isRepeat =
      isSame({ ...existing, ...addressing }, existing) &&
      isSame(subnetIds.sort(), sites.map(({ subnet }) => subnet.id).sort()) &&
      isSame(existing.securityGroupIds.toSorted(), securityGroupIds.toSorted());
    if (isRepeat) return existing;
    refuse(
      "DuplicateLoadBalancerName",
      `A load balancer with the same name '${name}' exists, but with different settings`,
    );
  }
  const ipamPoolId = checkIpamPool(addressing, input.IpamPools?.Ipv4IpamPoolId);
  checkQuota(elb, type);
  const arn = elb.newArn("loadbalancer", `${type.slice(0, 3)}/${name}`);
  const now = elb.world.now();
  const balancer: LoadBalancer = {
    arn,
    name,
    ...addressing,
    dnsName: dnsNameOf(elb, arn, name, addressing),
    vpcId,
    zones: [],
    securityGroupIds,
    customerOwnedPool: input.CustomerOwnedIpv4Pool,
    ipamPoolId,
    createdAt: now,
    activeAt: now + elb.world.timingsOf(type).loadBalancerProvisionMs,
    listenerArns: [],
    targetGroupArns: [],
    attributes: {},
    tags,
  };
  place(elb, balancer, sites);
  elb.loadBalancers.set(arn, balancer);
  return balancer;
}

function deleteLoadBalancer(elb: Registry, balancer: LoadBalancer): void {
  if (balancer.attributes["deletion_protection.enabled"] === "true") {
    const message = `Load balancer '${balancer.arn}' cannot be deleted because deletion protection is enabled`;
    refuse("OperationNotPermitted", message);
  }
  const listeners = elb.listenersOf(balancer.arn);
  for (const listener of listeners) checkNotTargeted(elb, listener);
  for (const listener of listeners) deleteListener(elb, listener);
  place(elb, balancer, []);
  elb.loadBalancers.delete(balancer.arn);
}

function setSubnets(elb: Registry, balancer: LoadBalancer, input: Omit<sdk.SetSubnetsInput, "LoadBalancerArn">): void {
  const changed = {
    ipAddressType: input.IpAddressType ?? balancer.ipAddressType,
    sourceNat: input.EnablePrefixForIpv6SourceNat ?? balancer.sourceNat,
  };
  const sites = sitesOf(elb, input);
  checkAddressing({ ...balancer, ...changed });
  if (checkSites(elb, { ...balancer, ...changed }, sites) !== balancer.vpcId) {
    misconfigured("The subnets must belong to the load balancer's VPC");
  }
  const servesIpv6 = balancer.targetGroupArns.some((arn) => elb.targetGroup(arn).ipAddressType === "ipv6");
  if (servesIpv6 && changed.ipAddressType === "ipv4")
    misconfigured("A load balancer with IPv6 target groups must be dualstack");
  place(elb, Object.assign(balancer, changed), sites);
}

function setSecurityGroups(elb: Registry, balancer: LoadBalancer, input: sdk.SetSecurityGroupsInput): void {
  if (balancer.securityGroupIds.length === 0) {
    misconfigured("You cannot set security groups on a Network Load Balancer which was created without any");
  }
  if (!input.SecurityGroups?.length) invalid("At least one security group must be specified");
  const ids = checkSecurityGroups(elb, balancer.vpcId, input.SecurityGroups);
  const enforce = input.EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic;
  if (enforce !== undefined) {
    if (balancer.type !== "network") invalid("PrivateLink traffic rules are only supported for Network Load Balancers");
    balancer.privateLinkRules = oneOf("PrivateLink traffic rules", enforce, ["on", "off"]);
  }
  balancer.securityGroupIds = ids;
  for (const { interfaceId } of balancer.zones) {
    const attached = elb.ec2.interfaces.get(interfaceId);
    if (attached) attached.groupIds = [...ids];
  }
}

function select(elb: Registry, { LoadBalancerArns, Names }: sdk.DescribeLoadBalancersInput): LoadBalancer[] {
  atMostOneSelector({ LoadBalancerArns, Names });
  if (LoadBalancerArns?.length) return atMost20("ARNs", LoadBalancerArns).map((arn) => elb.loadBalancer(arn));
  if (!Names?.length) return [...elb.loadBalancers.values()];
  return atMost20("names", Names).map(
    (name) =>
      elb.loadBalancerNamed(checkName("Load balancer", name)) ??
      refuse("LoadBalancerNotFound", `Load balancers '[${name}]' not found`),
  );
}

export function loadBalancerOperations(elb: Registry): Handlers<sdk.ElasticLoadBalancingV2> {
  return {
    CreateLoadBalancer: (input) => ({ LoadBalancers: [view(elb, createLoadBalancer(elb, input))] }),

    DescribeLoadBalancers(input, request) {
      const { items, next } = pageOf(select(elb, input), input, request, arnOf);
      return { LoadBalancers: items.map((balancer) => view(elb, balancer)), NextMarker: next };
    },

    DeleteLoadBalancer({ LoadBalancerArn = "" }) {
      elb.checkArn("loadbalancer", LoadBalancerArn);
      const balancer = elb.loadBalancers.get(LoadBalancerArn);
      if (balancer) deleteLoadBalancer(elb, balancer);
      return {};
    },

    SetSubnets(input) {
      const balancer = elb.loadBalancer(input.LoadBalancerArn);
      setSubnets(elb, balancer, input);
      const { AvailabilityZones, IpAddressType, EnablePrefixForIpv6SourceNat } = view(elb, balancer);
      return { AvailabilityZones, IpAddressType, EnablePrefixForIpv6SourceNat };
    },

    SetIpAddressType({ LoadBalancerArn, IpAddressType }) {
      const balancer = elb.loadBalancer(LoadBalancerArn);
      setSubnets(elb, balancer, { IpAddressType, Subnets: balancer.zones.map(({ subnetId }) => subnetId) });
      return { IpAddressType };
    },

    SetSecurityGroups(input) {
      const balancer = elb.loadBalancer(input.LoadBalancerArn);
      setSecurityGroups(elb, balancer, input);
      return {
        SecurityGroupIds: balancer.securityGroupIds,
        EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic: balancer.privateLinkRules,
      };
    },

    ModifyIpPools({ LoadBalancerArn, IpamPools, RemoveIpamPools }) {
      const balancer = elb.loadBalancer(LoadBalancerArn);
      const id = IpamPools?.Ipv4IpamPoolId;
      if (Boolean(id) === Boolean(RemoveIpamPools?.length)) invalid("Specify either a pool to use or pools to remove");
      balancer.ipamPoolId = checkIpamPool(balancer, id);
      return { IpamPools: view(elb, balancer).IpamPools };
    },
  };
}
