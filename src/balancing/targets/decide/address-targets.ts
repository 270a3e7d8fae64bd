// The endpoints of a Service without a selector that are addresses, and not pods. Upstream registers none.

import { type Binding, describeGroup, serviceKeyOf } from "../../../api/binding.ts";
import { annotate } from "../../../api/kubectl.ts";
import type { Target } from "../../../api/targets.ts";
import type { Problem } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { listInWords } from "../../../common/text.ts";
import { addressesAnnotation, type ServiceObject } from "../../model/objects.ts";
import { isWithinAny } from "./addresses.ts";
import type { Slice, TargetsView } from "./cluster.ts";
import { switchOf } from "./objects.ts";

/** Outside its VPC, a target group takes only these: RFC 1918 and RFC 6598. */
const privateRanges = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"];

export const isPublicIpv4 = (address: string): boolean =>
  !address.includes(":") && !isWithinAny(address, privateRanges);

const addressesIn = (slices: readonly Slice[]): string[] =>
  unique(slices.flatMap(({ endpoints }) => endpoints.flatMap(({ pod, address }) => (pod ? [] : address)))).sort();

/** Undefined while that cannot be told, or does not matter because the Service says whether they are wanted. */
export function hasAddressEndpoints(binding: Binding, view: TargetsView): boolean | undefined {
  const service = view.service(serviceKeyOf(binding));
  if (service === "unread") return undefined;
  if (service && switchOf(service, addressesAnnotation) !== undefined) return undefined;
  if (!service || service.spec.selector || binding.spec.targetType === "instance") return false;
  return addressesIn(view.slicesOf(serviceKeyOf(binding)).filter(({ family }) => family !== "fqdn")).length > 0;
}

/** No controller has reported on it. */
export const isNew = ({ observedGeneration, ready }: Binding): boolean => observedGeneration === undefined && !ready;

const choiceOf = (binding: Binding, service: ServiceObject): ReturnType<typeof switchOf> =>
  switchOf(service, addressesAnnotation) ?? switchOf(binding, addressesAnnotation);

/** A group that another controller, or an earlier release, left without them gains them only on request. */
export const takesAddresses = (binding: Binding, service: ServiceObject): boolean =>
  (choiceOf(binding, service) ?? isNew(binding)) === true;

function notRegistered(
  binding: Binding,
  addresses: readonly string[],
  why: string,
  remedy: Problem["remedy"],
): Problem[] {
  const evidence = `Of the endpoints of Service ${serviceKeyOf(binding)}, ${listInWords(addresses, "and", 3)} ${addresses.length > 1 ? "are" : "is"} not registered. ${why}`;
  return addresses.length > 0 ? [{ code: "EndpointNotRegistered", subject: binding, evidence, remedy }] : [];
}

export function addressProblems(binding: Binding, service: ServiceObject, slices: readonly Slice[]): Problem[] {
  const of = (family: string): string[] => addressesIn(slices.filter((slice) => slice.family === family));
  const isHeld = !takesAddresses(binding, service) && choiceOf(binding, service) !== false;
  return [
    ...notRegistered(
      binding,
      isHeld ? of(binding.spec.ipAddressType ?? "ipv4") : [],
      `Addresses that are not pods had no place in ${describeGroup(binding)} before, and its clients would now reach them.`,
      ["If they should, say so: ", annotate(service, addressesAnnotation)],
    ),
    ...notRegistered(
      binding,
      of("fqdn"),
      "A load balancer cannot forward to a DNS name.",
      "List IP addresses instead.",
    ),
  ];
}

export function unreachableProblems(binding: Binding, targets: readonly Target[]): Problem[] {
  return notRegistered(
    binding,
    unique(targets.map(({ id }) => id)),
    `Outside its VPC, a load balancer forwards only to ${listInWords(privateRanges)}.`,
    "List private addresses that the VPC has a route to, or run a proxy in the cluster.",
  );
}
