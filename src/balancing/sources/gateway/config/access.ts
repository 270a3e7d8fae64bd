// Who may reach a Gateway's load balancer.

import { type TargetGroupProtocol, transportsOf } from "../../../../api/binding.ts";
import { unique } from "../../../../common/collections.ts";
import { text } from "../../../../settings/parsers.ts";
import type { DesiredSecurityGroup, IngressPermission } from "../../../model/desired.ts";
import { memberKey } from "../../../model/objects.ts";
import { everyIpv4, everyIpv6, isIpv6 } from "../../../model/ranges.ts";
import { resourceIds } from "../../../model/stack-id.ts";
import { cidr } from "../../annotations/addresses.ts";
import { awsId } from "../../annotations/values.ts";
import { tryOrUndefined } from "../../attempt.ts";
import { liveBalancer, type TranslationContext } from "../../context.ts";
import {
  pathMtuPermission,
  permissionsFor,
  planSecurityGroups,
  resolveSecurityGroups,
  type SecurityGroupPlan,
} from "../../shared/security-groups.ts";
import { type BalancerFields, type GatewayConfiguration, warnOfUnused } from "./configuration.ts";
import { listOfEach, truth } from "./fields.ts";
import { nameAfterGateway } from "./names.ts";
import { type Placement, statedScheme } from "./placement.ts";

/** One listener of the load balancer. */
export interface BalancerPort {
  readonly port: number;
  readonly protocol: TargetGroupProtocol;
}

const ofManagedGroup = ["sourceRanges", "securityGroupPrefixes", "enableICMP"] as const;
const giveOrRemove = "Give it a value, or remove it if that is what you want.";

const prefixListsOf = (fields: BalancerFields): string[] =>
  unique(fields.get("securityGroupPrefixes", listOfEach(awsId("pl"))) ?? []);

/** Undefined when none are stated. An empty list goes with prefix lists, and says that only they are admitted. */
export function sourceRangesOf(fields: BalancerFields): string[] | undefined {
  const ranges = fields.get("sourceRanges", listOfEach(cidr));
  if (ranges?.length === 0 && prefixListsOf(fields).length === 0)
    throw fields.refusal("sourceRanges", "it is empty, which could mean everyone or no one", giveOrRemove);
  return ranges && unique(ranges);
}

/** AWS never lets a load balancer gain its first security group or lose its last. */
function hasSecurityGroups(configuration: GatewayConfiguration, { type, live }: Placement): boolean {
  const { fields } = configuration;
  if (type === "application") return true;
  const isTurnedOff = fields.get("disableSecurityGroup", truth) ?? false;
  if (live ? live.securityGroups.length === 0 : isTurnedOff) {
    const names = ["securityGroups", "securityGroupPrefixes", "enableICMP"] as const;
    warnOfUnused(configuration, names, "the load balancer has no security groups");
    return false;
  }
  if (!isTurnedOff) return true;
  const fault = "AWS cannot take the security groups from a load balancer that has some";
  throw fields.refusal("disableSecurityGroup", fault, "Remove it, or make a new Gateway.");
}

/** The stack may well have a managed group beside them: its predecessor's, or one that is about to be deleted. */
function hasUsersGroups(fields: BalancerFields, { settings, live }: TranslationContext): boolean {
  const attached = liveBalancer(live, resourceIds.balancer, statedScheme(fields))?.securityGroups ?? [];
  const others = attached.filter((id) => !live.securityGroups.some((managed) => managed.id === id));
  const mayHaveBackendGroup = others.length < attached.length && settings.flag("enable-backend-security-group");
  return others.length > (mayHaveBackendGroup ? 1 : 0);
}

/** Undefined for a load balancer without security groups. */
export function securityGroupsOf(
  configuration: GatewayConfiguration,
  placement: Placement,
  context: TranslationContext,
): SecurityGroupPlan | undefined {
  const [{ fields }, { facts, settings }] = [configuration, context];
  if (!hasSecurityGroups(configuration, placement)) return undefined;
  const names = fields.get("securityGroups", listOfEach(text));
  if (names?.length === 0 && hasUsersGroups(fields, context)) {
    const fault = "it is empty, and a managed security group in place of yours could admit more clients";
    throw fields.refusal("securityGroups", fault, giveOrRemove, "ChangeHeld");
  }
  if (!names?.length) return planSecurityGroups(undefined, undefined, settings);
  const ids = fields.blaming("securityGroups", () =>
    resolveSecurityGroups(names, facts, fields.label("securityGroups")),
  );
  warnOfUnused(configuration, ofManagedGroup, "the load balancer has security groups of your own");
  const manages = "manageBackendSecurityGroupRules";
  return fields.blaming(manages, () => planSecurityGroups(ids, fields.get(manages, truth) ?? false, settings, manages));
}

/** Tells a security group that was found open from one that Ballast is about to close. */
const openClaim = "open-beside-prefix-lists";

/** The ranges of a configuration that states none. */
function usualRanges(
  { gateway, fields }: GatewayConfiguration,
  prefixLists: readonly string[],
  context: TranslationContext,
): string[] {
  const everyone = [everyIpv4, everyIpv6];
  const admitted = context.live.securityGroups.flatMap(({ inbound }) => inbound.map(({ source }) => source));
  const [hasLists, isOpen] = [admitted.some((source) => source.startsWith("pl-")), admitted.includes(everyIpv4)];
  if (prefixLists.length === 0) {
    // In an overlap each load balancer may have a group of its own.
    const dependsOnLists = context.live.securityGroups.some(
      ({ inbound }) =>
        inbound.some(({ source }) => source.startsWith("pl-")) && !inbound.some(({ source }) => source === everyIpv4),
    );
    if (!fields.has("securityGroupPrefixes") || !dependsOnLists) return everyone;
    const fault = "it is empty, and without prefix lists everyone would be admitted";
    throw fields.refusal("securityGroupPrefixes", fault, giveOrRemove, "ChangeHeld");
  }
  // Upstream adds prefix lists to its default of everyone, and clients may have come to depend on that.
  const record = context.records[memberKey(gateway)];
  if (!hasLists || !isOpen || (record && !Object.hasOwn(record.claims, openClaim))) return [];
  context.collector.toRecord.set(memberKey(gateway), { claims: { [openClaim]: "true" } });
  fields.warn(
    "securityGroupPrefixes",
    "the load balancer has been admitting everyone beside these prefix lists, and still does",
    `Set sourceRanges to [] to admit only them, or to [${everyone.join(", ")}] to keep it so.`,
    "ChangeHeld",
  );
  return everyone;
}

export function managedGroupOf(
  configuration: GatewayConfiguration,
  { ipAddressType }: Placement,
  ports: readonly BalancerPort[],
  context: TranslationContext,
): DesiredSecurityGroup {
  const { gateway, fields } = configuration;
  const { settings } = context;
  const prefixLists = prefixListsOf(fields);
  const allowed = sourceRangesOf(fields) ?? usualRanges(configuration, prefixLists, context);
  const ranges = allowed.filter((range) => ipAddressType !== "ipv4" || !isIpv6(range));
  if (ranges.length + prefixLists.length === 0) {
    const fault = "it has only IPv6 ranges and the load balancer is IPv4, which would admit no one";
    throw fields.refusal("sourceRanges", fault, "Add an IPv4 range, or set ipAddressType to dualstack.");
  }
  const traffic = ports.flatMap(({ port, protocol }): IngressPermission[] =>
    transportsOf[protocol].flatMap((transport) =>
      permissionsFor(transport.toLowerCase(), port, [...ranges, ...prefixLists]),
    ),
  );
  const allowsPathMtu = ports.length > 0 && fields.get("enableICMP", truth);
  return {
    name: nameAfterGateway(gateway, [gateway.name, gateway.namespace, gateway.uid], context),
    tags: fields.tags("tags", settings),
    inbound: allowsPathMtu ? [...traffic, ...ranges.map(pathMtuPermission)] : traffic,
  };
}

/**
 * The only clients that a Gateway now allows, whatever else is wrong with it. Undefined when it states no ranges, they
 * cannot be read, or they may be meant for a load balancer of another scheme.
 */
export function allowedSourcesOf(
  { fields }: GatewayConfiguration,
  { live }: Pick<TranslationContext, "live">,
): readonly string[] | undefined {
  const [balancer, another] = live.balancers;
  return tryOrUndefined(() => {
    if (!balancer || another || (statedScheme(fields) ?? balancer.scheme) !== balancer.scheme) return undefined;
    const [ranges, prefixLists] = [sourceRangesOf(fields), prefixListsOf(fields)];
    const isReachable = prefixLists.length > 0 || balancer.ipAddressType !== "ipv4" || !ranges?.every(isIpv6);
    return ranges && isReachable ? [...ranges, ...prefixLists] : undefined;
  });
}
