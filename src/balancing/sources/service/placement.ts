import { annotate } from "../../../api/kubectl.ts";
import { autoAssigned, type DesiredBalancer, type Scheme, type SubnetMapping } from "../../model/desired.ts";
import type { Subnet } from "../../model/facts.ts";
import type { LiveBalancer } from "../../model/live.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { resourceIds } from "../../model/stack-id.ts";
import { isWithin } from "../annotations/addresses.ts";
import { type ServiceAnnotations, serviceTable } from "../annotations/service.ts";
import { isSwitchedOn } from "../annotations/table.ts";
import { liveBalancer, type TranslationContext } from "../context.ts";
import {
  checkOneForEachSubnet,
  discoveredSubnets,
  keptSubnetIds,
  namedSubnets,
  type SubnetNeeds,
  withElasticIps,
  withNewZones,
} from "../shared/subnets.ts";
import { annotationsOf, balancerTypeOf } from "./membership.ts";

/** Where a Service's load balancer stands. */
export interface Placement extends SubnetNeeds, Pick<DesiredBalancer, "schemeIsStated"> {
  readonly subnets: readonly Subnet[];
  readonly live: LiveBalancer | undefined;
}

const perSubnetAnnotations = [
  "eip-allocations",
  "private-ipv4-addresses",
  "ipv6-addresses",
  "source-nat-ipv6-prefixes",
] as const;

export function explicitScheme(annotations: ServiceAnnotations): Scheme | undefined {
  const scheme = annotations.get("scheme");
  if (scheme) return scheme;
  const isInternal = annotations.get("internal");
  if (isInternal === undefined) return undefined;
  return isInternal ? "internal" : "internet-facing";
}

function schemeOf(
  annotations: ServiceAnnotations,
  context: TranslationContext,
): Pick<Placement, "scheme" | "schemeIsStated" | "live"> {
  const explicit = explicitScheme(annotations);
  const live = liveBalancer(context.live, resourceIds.balancer, explicit);
  const scheme = explicit ?? live?.scheme ?? context.settings.flag("default-load-balancer-scheme");
  return { scheme, schemeIsStated: explicit !== undefined, live };
}

/** The type `nlb` is written for the cloud provider, whose load balancers are public unless they say otherwise. */
export function warnOfDefaultScheme(service: ServiceObject, context: TranslationContext): void {
  const annotations = annotationsOf(service);
  const isExternal = isSwitchedOn(service.annotations[`${serviceTable.prefix}external`] ?? "");
  if (balancerTypeOf(annotations) !== "nlb" && !isExternal) return;
  const surprise = isExternal
    ? "aws-load-balancer-external has no effect."
    : "Under the cloud provider, aws-load-balancer-type: nlb gives an internet-facing one.";
  const { scheme, schemeIsStated, live } = schemeOf(annotations, context);
  // At admission AWS is not read, so the scheme behind an address is unknown.
  if (schemeIsStated || scheme !== "internal" || (!live && service.addresses.length > 0)) return;
  const key = annotations.label("scheme");
  const why =
    context.settings.flag("default-load-balancer-scheme") === "internal"
      ? "--default-load-balancer-scheme is internal"
      : "it keeps the one that it was created with";
  const evidence = `The load balancer is internal, because the Service states no scheme and ${why}. ${surprise}`;
  const remedy = [
    `To open it to the internet, under a new DNS name, set ${key}=internet-facing. To keep it as it is, state that: `,
    annotate(service, key, "internal"),
  ];
  context.collector.warn(service, new ProblemError("SchemeDefaulted", evidence, remedy));
}

export function placementOf(annotations: ServiceAnnotations, context: TranslationContext): Placement {
  const { live, ...scheme } = schemeOf(annotations, context);
  const needs = { type: "network", ...scheme, ipAddressType: annotations.get("ip-address-type") } as const;
  const named = annotations.get("subnets");
  if (named?.length)
    return { ...needs, live, subnets: namedSubnets(named, needs, context, annotations.label("subnets")) };
  const kept = keptSubnetIds(live, needs);
  // Addresses pair with subnets by position, so those leave no room for another.
  const hasAddresses = perSubnetAnnotations.some((name) => annotations.get(name)?.length);
  const subnets = kept
    ? namedSubnets(hasAddresses ? kept : withNewZones(kept, needs, context), needs, context, "The load balancer in use")
    : discoveredSubnets(needs, context);
  return { ...needs, live, subnets };
}

const rangesOf = (subnet: Subnet): string[] => [...(subnet.ipv4Cidr ? [subnet.ipv4Cidr] : []), ...subnet.ipv6Cidrs];
const isInside = (address: string, subnet: Subnet): boolean =>
  rangesOf(subnet).some((range) => isWithin(address, range));

/** The addresses of an annotation, in the order of the subnets that they lie in. */
function addressesBySubnet(
  annotations: ServiceAnnotations,
  name: "private-ipv4-addresses" | "ipv6-addresses",
  { subnets }: Placement,
): string[] {
  const addresses = annotations.get(name) ?? [];
  if (addresses.length === 0) return [];
  checkOneForEachSubnet(
    addresses,
    subnets.map(({ id }) => id),
    annotations.label(name),
  );
  return subnets.map((subnet) => {
    const address = addresses.find((each) => isInside(each, subnet));
    if (address !== undefined) return address;
    throw annotations.problem(
      name,
      `none lies in ${subnet.id} (${rangesOf(subnet).join(", ")})`,
      "Give one in each subnet.",
    );
  });
}

function sourceNatPrefixesOf(annotations: ServiceAnnotations, { subnets }: Placement): string[] {
  const name = "source-nat-ipv6-prefixes";
  const prefixes = annotations.get(name) ?? [];
  if (prefixes.length === 0) return [];
  if (annotations.get("enable-prefix-for-ipv6-source-nat") === "off") {
    const remedy = `Set ${annotations.label("enable-prefix-for-ipv6-source-nat")} to on.`;
    throw annotations.problem(name, "source NAT by prefix is off", remedy);
  }
  checkOneForEachSubnet(
    prefixes,
    subnets.map(({ id }) => id),
    annotations.label(name),
  );
  subnets.forEach((subnet, index) => {
    const prefix = prefixes[index] ?? autoAssigned;
    if (prefix === autoAssigned || isInside(prefix, subnet)) return;
    throw annotations.problem(
      name,
      `${prefix} does not lie in ${subnet.id}`,
      "List the prefixes in the order of the subnets.",
    );
  });
  return prefixes;
}

export function subnetMappingsOf(annotations: ServiceAnnotations, placement: Placement): SubnetMapping[] {
  if (placement.scheme !== "internal" && annotations.get("private-ipv4-addresses")?.length) {
    const fault = "an internet-facing load balancer takes none";
    throw annotations.problem("private-ipv4-addresses", fault, "State the scheme internal, or remove them.");
  }
  if (placement.ipAddressType === "ipv4") {
    const remedy = `Set ${annotations.label("ip-address-type")} to dualstack.`;
    const fault = "it needs a dual-stack load balancer";
    if (annotations.get("ipv6-addresses")?.length) throw annotations.problem("ipv6-addresses", fault, remedy);
    const sourceNat = "enable-prefix-for-ipv6-source-nat";
    if (annotations.get(sourceNat) === "on") throw annotations.problem(sourceNat, fault, remedy);
  }
  const ipv4 = addressesBySubnet(annotations, "private-ipv4-addresses", placement);
  const ipv6 = addressesBySubnet(annotations, "ipv6-addresses", placement);
  const prefixes = sourceNatPrefixesOf(annotations, placement);
  const subnetIds = placement.subnets.map(({ id }) => id);
  return withElasticIps(
    subnetIds,
    annotations.get("eip-allocations"),
    placement,
    annotations.label("eip-allocations"),
  ).map((mapping, index) => ({
    ...mapping,
    privateIpv4: ipv4[index],
    ipv6: ipv6[index],
    sourceNatPrefix: prefixes[index],
  }));
}
