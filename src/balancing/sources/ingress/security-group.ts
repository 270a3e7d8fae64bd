import { isDefined } from "../../../common/collections.ts";
import type { DesiredSecurityGroup } from "../../model/desired.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { everyIpv4, everyIpv6, isIpv6, narrowedTo } from "../../model/ranges.ts";
import type { TranslationContext } from "../context.ts";
import { ingressPrefix } from "../objects.ts";
import { nameAfterGroup } from "../shared/names.ts";
import { permissionsFor } from "../shared/security-groups.ts";
import { withDefaultTags } from "../shared/tags.ts";
import type { ResolvedSettings } from "./balancer.ts";
import type { IngressGroup } from "./group.ts";
import type { Restrictions } from "./restrictions.ts";

type SourceSetting = keyof Restrictions["sources"];

/** The lists that invalid members have set since they were last applied. */
const pendingLists = (group: IngressGroup, name: SourceSetting, port: number): (readonly string[])[] =>
  group
    .holders("listen-ports", port)
    .map(({ restrictions }) => restrictions?.sources[name])
    .filter(isDefined);

function restricted(
  sources: readonly string[],
  name: SourceSetting,
  group: IngressGroup,
  port: number,
): readonly string[] {
  const left = pendingLists(group, name, port).reduce(narrowedTo, sources);
  // One member's disagreement does not shut out every client that the others specify.
  return left.length === 0 && group.holders(name, port).length > 1 ? sources : left;
}

function sourcesOf(group: IngressGroup, port: number): string[] {
  const [ranges, lists] = ["inbound-cidrs", "security-group-prefix-lists"] as const;
  const [explicitRanges, explicitLists] = [group.get(ranges, port), group.get(lists, port)];
  if (explicitRanges || explicitLists) {
    return [
      ...restricted(explicitRanges ?? [], ranges, group, port),
      ...restricted(explicitLists ?? [], lists, group, port),
    ];
  }
  const pending = [ranges, lists].flatMap((name) => pendingLists(group, name, port)[0] ?? []);
  return pending.length > 0 ? pending : [everyIpv4, everyIpv6];
}

function warnOfUnreachableRanges(group: IngressGroup, port: number, { collector }: TranslationContext): void {
  const evidence = `${ingressPrefix}inbound-cidrs has only IPv6 ranges and the load balancer is IPv4, so port ${port} admits no one.`;
  const problem = new ProblemError(
    "InvalidAnnotation",
    evidence,
    "Add an IPv4 range, or set ip-address-type to dualstack.",
  );
  for (const { ingress } of group.holders("inbound-cidrs", port)) collector.warn(ingress, problem);
}

export function securityGroupOf(
  group: IngressGroup,
  resolved: ResolvedSettings,
  context: TranslationContext,
): DesiredSecurityGroup | undefined {
  const { settings, stack, collector } = context;
  if (!resolved.securityGroups.isManaged) {
    for (const { ingress, classified } of group.groupMembers) {
      for (const name of ["inbound-cidrs", "security-group-prefix-lists"] as const) {
        if (!classified?.annotations.get(name)?.length) continue;
        const fault = "it has no effect, since the load balancer has security groups of your own";
        collector.warn(
          ingress,
          classified.annotations.problem(
            name,
            fault,
            "Put the rules into those groups, and remove it.",
            "IneffectiveAnnotation",
          ),
        );
      }
    }
    return undefined;
  }
  const inbound = group.ports().flatMap((port) => {
    const sources = sourcesOf(group, port);
    const reachable = sources.filter((source) => resolved.ipAddressType !== "ipv4" || !isIpv6(source));
    if (sources.length > 0 && reachable.length === 0) warnOfUnreachableRanges(group, port, context);
    return permissionsFor("tcp", port, reachable.sort());
  });
  return {
    name: nameAfterGroup(settings.cluster, stack),
    tags: withDefaultTags(group.merged("tags"), settings),
    inbound,
  };
}
