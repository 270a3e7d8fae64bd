import { annotate } from "../../../api/kubectl.ts";
import type { DesiredBalancer, Scheme, SubnetMapping } from "../../model/desired.ts";
import type { Subnet } from "../../model/facts.ts";
import type { LiveBalancer } from "../../model/live.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { resourceIds } from "../../model/stack-id.ts";
import { type ServiceAnnotations, serviceTable } from "../annotations/service.ts";
import { isSwitchedOn } from "../annotations/table.ts";
import { liveBalancer, type TranslationContext } from "../context.ts";
import { type AddressList, needsDualStack, subnetMappings } from "../shared/subnet-addresses.ts";
import { keptOrDiscoveredSubnets, namedSubnets, type SubnetNeeds } from "../shared/subnets.ts";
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
  const hasAddresses = perSubnetAnnotations.some((name) => annotations.get(name)?.length);
  return { ...needs, live, subnets: keptOrDiscoveredSubnets(live, needs, { hasAddresses }, context) };
}

export function subnetMappingsOf(annotations: ServiceAnnotations, placement: Placement): SubnetMapping[] {
  const listOf = (name: (typeof perSubnetAnnotations)[number]): AddressList => ({
    values: annotations.get(name) ?? [],
    label: annotations.label(name),
  });
  const [sourceNat, addressType] = ["enable-prefix-for-ipv6-source-nat", annotations.label("ip-address-type")] as const;
  if (placement.ipAddressType === "ipv4" && annotations.get(sourceNat) === "on")
    throw needsDualStack(annotations.label(sourceNat), addressType);
  const addresses = {
    elasticIps: listOf("eip-allocations"),
    privateIpv4: listOf("private-ipv4-addresses"),
    ipv6: listOf("ipv6-addresses"),
    sourceNatPrefixes: listOf("source-nat-ipv6-prefixes"),
  };
  if (addresses.sourceNatPrefixes.values.length > 0 && annotations.get(sourceNat) === "off") {
    const remedy = `Set ${annotations.label(sourceNat)} to on.`;
    throw annotations.problem("source-nat-ipv6-prefixes", "source NAT by prefix is off", remedy);
  }
  return subnetMappings(placement, addresses, addressType);
}
