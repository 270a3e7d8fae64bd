import { refOf } from "../../../api/ref.ts";
import type {
  DesiredBalancer,
  DesiredListener,
  DesiredTargetGroup,
  HealthCheck,
  SubnetMapping,
} from "../../model/desired.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { resourceIds } from "../../model/stack-id.ts";
import { frontendCheckDefaults } from "../annotations/ingress.ts";
import { liveBalancer, type TranslationContext } from "../context.ts";
import { ingressPrefix } from "../objects.ts";
import { nameAfterGroup } from "../shared/names.ts";
import { withElasticIps } from "../shared/subnet-addresses.ts";
import { checkedHealthCheck } from "../shared/target-group.ts";
import { subnetIdsOf } from "./balancer.ts";
import type { IngressGroup } from "./group.ts";

interface Frontend {
  readonly balancer: DesiredBalancer;
  readonly targetGroups: readonly DesiredTargetGroup[];
}

type Kind = Pick<DesiredBalancer, "type" | "scheme" | "schemeIsStated" | "ipAddressType">;

const mapping = "frontend-nlb-listener-port-mapping";
const resourceIdOf = (kind: "ls" | "tg", port: number): string => `${resourceIds.frontendBalancer}-${kind}-TCP-${port}`;

function healthCheckOf(group: IngressGroup, port: number): HealthCheck {
  const explicit = group.all("frontend-nlb-healthcheck", port).flatMap((check) => Object.entries(check));
  const check = {
    ...frontendCheckDefaults,
    ...Object.fromEntries(explicit.filter(([, value]) => value !== undefined)),
  };
  return group.blaming("frontend-nlb-healthcheck", () => checkedHealthCheck(check, "network"), port);
}

function subnetsOf(group: IngressGroup, kind: Kind, context: TranslationContext): SubnetMapping[] {
  const live = liveBalancer(context.live, resourceIds.frontendBalancer, kind.scheme);
  const subnetIds = subnetIdsOf(group, "frontend-nlb-subnets", { ...kind, live }, context);
  const addresses = "frontend-nlb-eip-allocations";
  return group.blaming(addresses, () =>
    withElasticIps(subnetIds, group.get(addresses), kind, `${ingressPrefix}${addresses}`, "frontend-nlb-scheme"),
  );
}

/** Only a registered target shows which of the group's ports lies behind one of the frontend's. */
function refuseUnknownMapping(group: IngressGroup): void {
  const unmapped = group.ports("frontend-nlb-healthcheck").find((port) => group.get(mapping, port) === undefined);
  if (unmapped === undefined) return;
  throw new ProblemError(
    "ChangeHeld",
    `Port ${unmapped} of the frontend load balancer may be an invalid member's, whose last applied settings are not known.`,
    "Fix or remove the invalid member. The group continues after that.",
  );
}

export function frontendOf(
  group: IngressGroup,
  behind: DesiredBalancer,
  context: TranslationContext,
): Frontend | undefined {
  if (!group.get("enable-frontend-nlb")) return undefined;
  refuseUnknownMapping(group);
  const { settings, stack } = context;
  const explicit = group.get("frontend-nlb-scheme");
  const kind: Kind = {
    type: "network",
    scheme: explicit ?? settings.flag("default-load-balancer-scheme"),
    schemeIsStated: explicit !== undefined,
    ipAddressType: behind.ipAddressType,
  };
  const tags = group.get("frontend-nlb-tags") ?? behind.tags;
  const listeners: DesiredListener[] = [];
  const targetGroups: DesiredTargetGroup[] = [];
  for (const port of group.ports(mapping)) {
    const [holder] = group.holders(mapping, port);
    if (!holder) continue;
    const healthCheck = healthCheckOf(group, port);
    const common = { port, protocol: "TCP", tags, attributes: {} } as const;
    targetGroups.push({
      ...common,
      resourceId: resourceIdOf("tg", port),
      name: nameAfterGroup(settings.cluster, stack, [port, "alb", "TCP", healthCheck.port, healthCheck.protocol]),
      owner: refOf(holder.ingress),
      targetType: "alb",
      targetTypeIsStated: true,
      balancerPort: group.get(mapping, port),
      ipAddressType: "ipv4",
      healthCheck,
    });
    listeners.push({
      ...common,
      resourceId: resourceIdOf("ls", port),
      certificates: [],
      defaultActions: [{ type: "forward", groups: [{ group: resourceIdOf("tg", port) }] }],
      rules: [],
    });
  }
  const balancer: DesiredBalancer = {
    ...kind,
    resourceId: resourceIds.frontendBalancer,
    name: `${behind.name.slice(0, 28)}-nlb`,
    subnets: subnetsOf(group, kind, context),
    securityGroups: group.get("frontend-nlb-security-groups") ?? behind.securityGroups,
    tags,
    attributes: group.get("frontend-nlb-attributes") ?? {},
    listeners,
  };
  return { balancer, targetGroups };
}
