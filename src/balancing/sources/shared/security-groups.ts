import { unique } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import type { IngressPermission, SecurityGroupRef } from "../../model/desired.ts";
import type { Facts } from "../../model/facts.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { isIpv6 } from "../../model/ranges.ts";
import { resourceIds } from "../../model/stack-id.ts";

export interface SecurityGroupPlan {
  readonly attached: readonly SecurityGroupRef[];
  /** Whether the stack has a group of its own. */
  readonly isManaged: boolean;
  /** The group that node rules let in. Undefined leaves those rules to the user. */
  readonly source?: SecurityGroupRef;
}

export function resolveSecurityGroups(names: readonly string[], facts: Facts, label: string): string[] {
  return unique(
    names.flatMap((name) => {
      const ids = facts.securityGroupIds(name);
      if (ids.length > 0) return [...ids].sort();
      const evidence = `${label}: the VPC has no security group with the ID or Name tag ${quote(name)}.`;
      throw new ProblemError("ReferenceNotFound", evidence, "Use the group's ID or its Name tag, not its group name.");
    }),
  );
}

export function planSecurityGroups(
  ownIds: readonly string[] | undefined,
  managesNodeRules: boolean | undefined,
  settings: BalancingSettings,
  nodeRulesSetting = "manage-backend-security-group-rules",
): SecurityGroupPlan {
  const { managedSecurityGroup, backendSecurityGroup } = resourceIds;
  const hasBackendGroup = settings.flag("enable-backend-security-group");
  if (!ownIds?.length) {
    const source = hasBackendGroup ? backendSecurityGroup : managedSecurityGroup;
    return { attached: unique([managedSecurityGroup, source]), isManaged: true, source };
  }
  if (!(managesNodeRules ?? settings.flag("enable-manage-backend-security-group-rules"))) {
    return { attached: ownIds, isManaged: false };
  }
  if (!hasBackendGroup) {
    throw new ProblemError(
      "InvalidAnnotation",
      "Managing node rules beside security groups of your own needs the shared backend group, which --enable-backend-security-group=false turns off.",
      `Set ${nodeRulesSetting} to false, or turn the flag on.`,
    );
  }
  return { attached: [...ownIds, backendSecurityGroup], isManaged: false, source: backendSecurityGroup };
}

export function permissionsFor(protocol: string, port: number, sources: readonly string[]): IngressPermission[] {
  return sources.map((source) => ({ protocol, fromPort: port, toPort: port, source }));
}

/** ICMP rules carry a type and a code in place of ports: "fragmentation needed" and "packet too big". */
export function pathMtuPermission(source: string): IngressPermission {
  return isIpv6(source)
    ? { protocol: "icmpv6", fromPort: 2, toPort: 0, source }
    : { protocol: "icmp", fromPort: 3, toPort: 4, source };
}
