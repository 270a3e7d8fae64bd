import { fromAddresses, fromSecurityGroup, type NetworkingBuilder } from "../shared/networking.ts";
import type { SecurityGroupPlan } from "../shared/security-groups.ts";
import { type ServiceContext, sourceRangesOf } from "./access.ts";
import type { Placement } from "./placement.ts";

export function nodeRulesOf(
  subject: ServiceContext,
  placement: Placement,
  plan: SecurityGroupPlan | undefined,
): NetworkingBuilder {
  if (!plan) {
    const isManaged = subject.annotations.get("manage-backend-security-group-rules") ?? true;
    return (traffic) => {
      const sourceRanges = (): readonly string[] => sourceRangesOf(subject, traffic.targets.service);
      const checksApart = traffic.protocol === "UDP";
      return isManaged
        ? fromAddresses({ ...placement, sourceRanges, checksApart }, traffic, subject.context.facts)
        : undefined;
    };
  }
  const opensAllPorts = subject.context.settings.flag("disable-restricted-sg-rules");
  return (traffic) => (plan.source === undefined ? undefined : fromSecurityGroup(plan.source, traffic, opensAllPorts));
}
