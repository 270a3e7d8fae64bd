import { describeRef } from "../../../../api/ref.ts";
import type { TranslationContext } from "../../context.ts";
import {
  carriesUdp,
  fromAddresses,
  fromSecurityGroup,
  type NetworkingBuilder,
  preserveClientAddress,
} from "../../shared/networking.ts";
import type { SecurityGroupPlan } from "../../shared/security-groups.ts";
import { sourceRangesOf } from "./access.ts";
import type { BalancerFields } from "./configuration.ts";
import type { Placement } from "./placement.ts";

function withoutSecurityGroups(
  fields: BalancerFields,
  placement: Placement,
  { facts }: TranslationContext,
): NetworkingBuilder {
  const ranges = sourceRangesOf(fields);
  if (ranges?.length === 0) {
    const fault = "it is empty, and a load balancer without security groups takes no prefix lists";
    throw fields.refusal("sourceRanges", fault, "Give it a value, or remove it if that is what you want.");
  }
  return (traffic) => {
    const checksApart = carriesUdp(traffic);
    if (ranges && !checksApart && !traffic.preservesClientAddress) {
      const fault = `it does not restrict ${describeRef(traffic.targets.service)}, since the load balancer has no security groups and these targets do not see clients' addresses`;
      fields.warn("sourceRanges", fault, `Set the target group attribute ${preserveClientAddress} to true.`);
    }
    return fromAddresses({ ...placement, sourceRanges: () => ranges ?? [], checksApart }, traffic, facts);
  };
}

export function nodeRulesOf(
  fields: BalancerFields,
  placement: Placement,
  groups: SecurityGroupPlan | undefined,
  context: TranslationContext,
): NetworkingBuilder {
  if (!groups) return withoutSecurityGroups(fields, placement, context);
  const opensAllPorts = context.settings.flag("disable-restricted-sg-rules");
  return (traffic) => {
    if (groups.source === undefined) return undefined;
    const { ingress = [] } = fromSecurityGroup(groups.source, traffic, opensAllPorts);
    // Upstream gives each port an entry, and a binding that it made is not rewritten.
    return {
      ingress: opensAllPorts
        ? ingress
        : ingress.flatMap(({ from, ports }) => ports.map((port) => ({ from, ports: [port] }))),
    };
  };
}
