import type { DesiredBalancer, DesiredSecurityGroup } from "../../../model/desired.ts";
import type { LiveBalancer } from "../../../model/live.ts";
import { resourceIds } from "../../../model/stack-id.ts";
import { scalar } from "../../annotations/json.ts";
import { balancerName, identifier, onOrOff } from "../../annotations/values.ts";
import type { TranslationContext } from "../../context.ts";
import { immutableFieldProblems } from "../../shared/immutable-fields.ts";
import type { NetworkingBuilder } from "../../shared/networking.ts";
import { type BalancerPort, managedGroupOf, securityGroupsOf } from "./access.ts";
import { addOnsOf } from "./add-ons.ts";
import { type GatewayConfiguration, warnOfOverridden, warnOfUnused } from "./configuration.ts";
import { warnOfOverriddenEntries, warnOfUnmatchedEntries } from "./listener.ts";
import { nameAfterGateway } from "./names.ts";
import { nodeRulesOf } from "./node-rules.ts";
import { type Placement, placementOf } from "./placement.ts";

/** A Gateway's load balancer before it has listeners. */
export interface BalancerPlan {
  readonly balancer: Omit<DesiredBalancer, "listeners">;
  readonly securityGroup: DesiredSecurityGroup | undefined;
  /** The one that gets the listeners, unless it is yet to be made. */
  readonly live: LiveBalancer | undefined;
  readonly nodeRules: NetworkingBuilder;
}

interface BalancerRequest {
  readonly configuration: GatewayConfiguration;
  readonly type: DesiredBalancer["type"];
  /** Those of every valid listener, with or without routes. */
  readonly ports: readonly BalancerPort[];
}

const privateLink = "enforceSecurityGroupInboundRulesOnPrivateLinkTraffic";

/** The settings that only one type of load balancer has. */
function settingsOfType(configuration: GatewayConfiguration, { type, mappings }: Placement): Partial<DesiredBalancer> {
  const { fields } = configuration;
  if (type === "application") {
    warnOfUnused(configuration, ["disableSecurityGroup", privateLink], "only a network load balancer takes it");
    return {
      customerOwnedPool: fields.get("customerOwnedIpv4Pool", scalar(identifier)),
      ipamPool: fields.get("ipv4IPAMPoolId", scalar(identifier)),
    };
  }
  const others = ["customerOwnedIpv4Pool", "ipv4IPAMPoolId", "wafV2", "shieldConfiguration"] as const;
  warnOfUnused(configuration, others, "only an application load balancer takes it");
  return {
    privateLinkInboundRules: fields.get(privateLink, scalar(onOrOff)),
    sourceNatPrefixes: mappings.some(({ sourceNatPrefix }) => sourceNatPrefix) ? "on" : "off",
  };
}

function warnOfFixedSettings(
  { fields }: GatewayConfiguration,
  balancer: BalancerPlan["balancer"],
  context: TranslationContext,
): void {
  const field = (["loadBalancerName", "customerOwnedIpv4Pool"] as const).find((name) => fields.has(name));
  for (const problem of immutableFieldProblems(balancer, fields.has("loadBalancerName"), context))
    fields.note(field ?? "loadBalancerSubnets", problem);
}

/** @throws ProblemError */
export function balancerOf({ configuration, type, ports }: BalancerRequest, context: TranslationContext): BalancerPlan {
  const { gateway, fields } = configuration;
  const { settings } = context;
  const placement = placementOf(fields, type, context);
  const { scheme, schemeIsStated, ipAddressType, mappings, live } = placement;
  const groups = securityGroupsOf(configuration, placement, context);
  const balancer = {
    ...settingsOfType(configuration, placement),
    ...addOnsOf(configuration, placement, context),
    resourceId: resourceIds.balancer,
    name:
      fields.get("loadBalancerName", scalar(balancerName)) ?? nameAfterGateway(gateway, [gateway.uid, scheme], context),
    type,
    scheme,
    schemeIsStated,
    ipAddressType,
    subnets: mappings,
    securityGroups: groups?.attached ?? [],
    tags: fields.tags("tags", settings),
    attributes: fields.attributes("loadBalancerAttributes"),
  };
  warnOfFixedSettings(configuration, balancer, context);
  warnOfOverridden(configuration);
  warnOfOverriddenEntries(configuration);
  warnOfUnmatchedEntries(configuration, ports);
  return {
    balancer,
    securityGroup: groups?.isManaged ? managedGroupOf(configuration, placement, ports, context) : undefined,
    live,
    nodeRules: nodeRulesOf(fields, placement, groups, context),
  };
}
