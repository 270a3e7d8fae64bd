import { quote } from "../../../common/text.ts";
import type { DesiredSecurityGroup } from "../../model/desired.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { everyIpv4, everyIpv6, isIpv6 } from "../../model/ranges.ts";
import type { Tags } from "../../model/stack-id.ts";
import { parsing } from "../annotations/reader.ts";
import type { ServiceAnnotations } from "../annotations/service.ts";
import { cidrs } from "../annotations/values.ts";
import type { TranslationContext } from "../context.ts";
import { nameAfterObject } from "../shared/names.ts";
import {
  pathMtuPermission,
  permissionsFor,
  planSecurityGroups,
  resolveSecurityGroups,
  type SecurityGroupPlan,
} from "../shared/security-groups.ts";
import type { Placement } from "./placement.ts";

/** A Service that specifies a load balancer, with what all parts of its translation share. */
export interface ServiceContext {
  readonly service: ServiceObject;
  readonly annotations: ServiceAnnotations;
  readonly tags: Tags;
  readonly context: TranslationContext;
}

/** @param service the backend whose spec counts, which for a weighted listener may be another than the subject */
export function sourceRangesOf({ annotations }: Pick<ServiceContext, "annotations">, service: ServiceObject): string[] {
  const listed = service.spec.loadBalancerSourceRanges ?? [];
  if (listed.length === 0) return annotations.get("load-balancer-source-ranges") ?? [];
  return parsing("spec.loadBalancerSourceRanges", () => cidrs.parse(listed.join()));
}

function warnIfSet(
  { service, annotations, context }: ServiceContext,
  names: readonly ("security-groups" | "security-group-prefix-lists" | "load-balancer-source-ranges")[],
  reason: string,
  remedy: string,
): void {
  for (const name of names.filter((each) => annotations.raw(each)?.trim())) {
    const fault = `it has no effect, since ${reason}`;
    context.collector.warn(service, annotations.problem(name, fault, remedy, "IneffectiveAnnotation"));
  }
}

/** Undefined for a load balancer without security groups. AWS never lets one gain its first or lose its last. */
export function securityGroupsOf(subject: ServiceContext, { live }: Placement): SecurityGroupPlan | undefined {
  const { annotations, context } = subject;
  const { settings, facts } = context;
  const isTurnedOff = annotations.get("disable-nlb-sg") || !settings.gate("NLBSecurityGroup");
  if (live ? live.securityGroups.length === 0 : isTurnedOff) {
    const remedy = "Remove it, or make a new Service whose load balancer has them.";
    warnIfSet(
      subject,
      ["security-groups", "security-group-prefix-lists"],
      "the load balancer has no security groups",
      remedy,
    );
    return undefined;
  }
  if (isTurnedOff) {
    const cause = annotations.get("disable-nlb-sg") ? annotations.label("disable-nlb-sg") : "The gate NLBSecurityGroup";
    const evidence = `${cause} turns security groups off, and AWS cannot take them from a load balancer that has some.`;
    throw new ProblemError("InvalidAnnotation", evidence, "Undo the setting, or make a new Service.");
  }
  const ids = resolveSecurityGroups(
    annotations.get("security-groups") ?? [],
    facts,
    annotations.label("security-groups"),
  );
  if (ids.length === 0) return planSecurityGroups(undefined, undefined, settings);
  const reason = "the load balancer has security groups of your own";
  const remedy = "Put the rules into those groups, and remove it.";
  warnIfSet(subject, ["load-balancer-source-ranges", "security-group-prefix-lists"], reason, remedy);
  if (subject.service.spec.loadBalancerSourceRanges?.length) {
    const evidence = `spec.loadBalancerSourceRanges has no effect, since ${reason}.`;
    context.collector.warn(subject.service, new ProblemError("IneffectiveAnnotation", evidence, remedy));
  }
  return planSecurityGroups(ids, annotations.get("manage-backend-security-group-rules"), settings);
}

/** Upstream acts only on an exact `on`, so another spelling opens nothing that is closed now. */
function allowsPathMtu({ service, annotations, context }: ServiceContext): boolean {
  const name = "enable-icmp-for-path-mtu-discovery";
  if (!["on", "true"].includes(annotations.get(name))) return false;
  const groups = context.live.securityGroups;
  const isLive = groups.some(({ inbound }) => inbound.some(({ protocol }) => protocol.startsWith("icmp")));
  if (annotations.raw(name) === "on" || groups.length === 0 || isLive) return true;
  const fault = `the load balancer has been running without it, since ${quote(annotations.raw(name) ?? "")} is not the exact spelling`;
  context.collector.warn(service, annotations.problem(name, fault, "To let the messages in, write on.", "ChangeHeld"));
  return false;
}

export function managedGroupOf(subject: ServiceContext, { ipAddressType }: Placement): DesiredSecurityGroup {
  const { service, annotations, tags, context } = subject;
  const prefixLists = annotations.get("security-group-prefix-lists");
  const explicit = sourceRangesOf(subject, service);
  const unreachable = ipAddressType === "ipv4" ? explicit.find(isIpv6) : undefined;
  if (unreachable !== undefined) {
    const evidence = `The source range ${unreachable} is IPv6, and the load balancer is not dual-stack.`;
    throw new ProblemError(
      "InvalidAnnotation",
      evidence,
      `Remove it, or set ${annotations.label("ip-address-type")} to dualstack.`,
    );
  }
  const everyone = ipAddressType === "ipv4" ? [everyIpv4] : [everyIpv4, everyIpv6];
  const ranges = explicit.length > 0 || prefixLists ? explicit : everyone;
  const traffic = service.spec.ports.flatMap(({ protocol, port }) =>
    permissionsFor(protocol.toLowerCase(), port, [...ranges, ...(prefixLists ?? [])]),
  );
  return {
    name: nameAfterObject(service, [context.settings.cluster, service.name, service.namespace, service.uid]),
    tags,
    inbound: allowsPathMtu(subject) ? [...traffic, ...ranges.map(pathMtuPermission)] : traffic,
  };
}
