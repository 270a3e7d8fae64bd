import type { SubnetConfiguration } from "../../../../api/gateway-configuration.ts";
import { isDefined } from "../../../../common/collections.ts";
import { choice, type Parser, text } from "../../../../settings/parsers.ts";
import type { DesiredBalancer, SubnetMapping } from "../../../model/desired.ts";
import type { Subnet } from "../../../model/facts.ts";
import type { LiveBalancer } from "../../../model/live.ts";
import { resourceIds } from "../../../model/stack-id.ts";
import { address, sourceNatPrefix } from "../../annotations/addresses.ts";
import { entriesOf, type JsonDecoder, listDecoder, scalar, verbatim } from "../../annotations/json.ts";
import { awsId, scheme } from "../../annotations/values.ts";
import { liveBalancer, type TranslationContext } from "../../context.ts";
import { type AddressList, needsDualStack, subnetMappings } from "../../shared/subnet-addresses.ts";
import { keptOrDiscoveredSubnets, namedSubnets, type SubnetNeeds, selectedSubnets } from "../../shared/subnets.ts";
import type { BalancerFields } from "./configuration.ts";

/** Where a Gateway's load balancer stands. */
export interface Placement extends SubnetNeeds, Pick<DesiredBalancer, "schemeIsStated"> {
  readonly subnets: readonly Subnet[];
  readonly mappings: readonly SubnetMapping[];
  /** The load balancer that stays. There is none before the first is made, or when another is to replace it. */
  readonly live: LiveBalancer | undefined;
}

type Needs = Omit<Placement, "subnets" | "mappings" | "live">;

export const addressTypeSetting = "ipAddressType of the Gateway's LoadBalancerConfiguration";

const addressType = scalar(choice("ipv4", "dualstack", "dualstack-without-public-ipv4"));
const tagFilters: JsonDecoder<Record<string, string[]>> = (value, path) =>
  Object.fromEntries(
    entriesOf(value, path).map(([key, values]) => [key, listDecoder(verbatim)(values, `${path}.${key}`)]),
  );

export const statedScheme = (fields: BalancerFields): DesiredBalancer["scheme"] | undefined =>
  fields.get("scheme", scalar(scheme));

export const addressTypeOf = (fields: BalancerFields): DesiredBalancer["ipAddressType"] =>
  fields.get("ipAddressType", addressType) ?? "ipv4";

function needsOf(fields: BalancerFields, type: Needs["type"], { settings }: TranslationContext): Needs {
  const [explicit, ipAddressType] = [statedScheme(fields), addressTypeOf(fields)];
  const chosen = explicit ?? settings.flag("default-load-balancer-scheme");
  if (ipAddressType === "dualstack-without-public-ipv4" && type === "network")
    throw fields.refusal(
      "ipAddressType",
      `only an application load balancer can be ${ipAddressType}`,
      "Write dualstack.",
    );
  return { type, scheme: chosen, schemeIsStated: explicit !== undefined, ipAddressType };
}

/** One key of every entry in `loadBalancerSubnets`. */
function column(fields: BalancerFields, key: keyof SubnetConfiguration, parser: Parser<string>): AddressList {
  const entries = fields.items<SubnetConfiguration>("loadBalancerSubnets");
  const values = entries.map((entry) => entry.get(key, scalar(parser)) || undefined).filter(isDefined);
  if (values.length > 0 && values.length < entries.length)
    throw fields.refusal("loadBalancerSubnets", `only some entries have ${key}`, "Give it to each, or to none.");
  return { values, label: `${key} in ${fields.label("loadBalancerSubnets")}` };
}

function subnetsOf(
  fields: BalancerFields,
  needs: Needs,
  { live, hasAddresses }: { readonly live: LiveBalancer | undefined; readonly hasAddresses: boolean },
  context: TranslationContext,
): Subnet[] {
  const [list, selector] = ["loadBalancerSubnets", "loadBalancerSubnetsSelector"] as const;
  const names = column(fields, "identifier", text).values;
  if (names.length > 0) return fields.blaming(list, () => namedSubnets(names, needs, context, fields.label(list)));
  const filters = fields.get(selector, tagFilters) ?? {};
  if (Object.keys(filters).length > 0)
    return fields.blaming(selector, () => selectedSubnets(filters, needs, context, fields.label(selector), selector));
  const setting = `${list} of a LoadBalancerConfiguration`;
  return keptOrDiscoveredSubnets(live, needs, { hasAddresses, setting }, context);
}

export function placementOf(fields: BalancerFields, type: Needs["type"], context: TranslationContext): Placement {
  const needs = needsOf(fields, type, context);
  const present = liveBalancer(context.live, resourceIds.balancer, statedScheme(fields));
  const live = present?.scheme === needs.scheme || !needs.schemeIsStated ? present : undefined;
  const addresses = {
    elasticIps: column(fields, "eipAllocation", awsId("eipalloc")),
    privateIpv4: column(fields, "privateIPv4Allocation", address("IPv4")),
    ipv6: column(fields, "ipv6Allocation", address("IPv6")),
    sourceNatPrefixes: column(fields, "sourceNatIPv6Prefix", sourceNatPrefix),
  };
  const hasAddresses = Object.values(addresses).some(({ values }) => values.length > 0);
  if (hasAddresses && type === "application") {
    const fault = "an application load balancer takes no fixed addresses";
    throw fields.refusal("loadBalancerSubnets", fault, "Keep only the identifier of each entry.");
  }
  const subnets = subnetsOf(fields, needs, { live, hasAddresses }, context);
  const mappings = fields.blaming("loadBalancerSubnets", () => {
    const { values, label } = addresses.sourceNatPrefixes;
    if (values.length > 0 && needs.ipAddressType === "ipv4") throw needsDualStack(label, addressTypeSetting);
    return subnetMappings({ ...needs, subnets }, addresses, addressTypeSetting);
  });
  return { ...needs, subnets, mappings, live };
}
