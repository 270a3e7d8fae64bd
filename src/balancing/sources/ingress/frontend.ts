import { refOf } from "../../../api/ref.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { resourceIds } from "../../model/stack-id.ts";
import type {
  HealthCheck,
  SubnetMapping,
  WantedBalancer,
  WantedListener,
  WantedTargetGroup,
} from "../../model/wanted.ts";
import { frontendCheckDefaults } from "../annotations/ingress.ts";
import { type Context, liveBalancer } from "../context.ts";
import { ingressPrefix } from "../objects.ts";
import { nameAfterGroup } from "../shared/names.ts";
import { withElasticIps } from "../shared/subnets.ts";
import { checkedHealthCheck } from "../shared/target-group.ts";
import { subnetIdsOf } from "./balancer.ts";
import type { Group } from "./group.ts";

export interface Frontend {
  readonly balancer: WantedBalancer;
  readonly targetGroups: readonly WantedTargetGroup[];
}

type Kind = Pick<WantedBalancer, "type" | "scheme" | "schemeIsStated" | "ipAddressType">;

const mapping = "frontend-nlb-listener-port-mapping";
const resourceIdOf = (kind: "ls" | "tg", port: number): string => `${resourceIds.frontendBalancer}-${kind}-TCP-${port}`;

function healthCheckOf(group: Group, port: number): HealthCheck {
  const stated = group.all("frontend-nlb-healthcheck", port).flatMap((check) => Object.entries(check));
  const check = { ...frontendCheckDefaults, ...Object.fromEntries(stated.filter(([, value]) => value !== undefined)) };
  return group.blaming("frontend-nlb-healthcheck", () => checkedHealthCheck(check, "network"), port);
}

function subnetsOf(group: Group, kind: Kind, context: Context): SubnetMapping[] {
  const live = liveBalancer(context.live, resourceIds.frontendBalancer, kind.scheme);
  const subnetIds = subnetIdsOf(group, "frontend-nlb-subnets", { ...kind, live }, context);
  const addresses = "frontend-nlb-eip-allocations";
  return group.blaming(addresses, () =>
    withElasticIps(subnetIds, group.get(addresses), kind, `${ingressPrefix}${addresses}`),
  );
}

/** Only a registered target shows which of the group's ports lies behind one of the frontend's. */
function refuseUnknownMapping(group: Group): void {
  const unmapped = group.ports("frontend-nlb-healthcheck").find((port) => group.get(mapping, port) === undefined);
  if (unmapped === undefined) return;
  throw new ProblemError(
    "ChangeHeld",
    `Port ${unmapped} of the frontend load balancer may be a broken member's, whose last good settings are not known.`,
    "Mend or remove the broken member. The group goes on after that.",
  );
}

export function frontendOf(group: Group, behind: WantedBalancer, context: Context): Frontend | undefined {
  if (!group.get("enable-frontend-nlb")) return undefined;
  refuseUnknownMapping(group);
  const { settings, stack } = context;
  const stated = group.get("frontend-nlb-scheme");
  const kind: Kind = {
    type: "network",
    scheme: stated ?? settings.flag("default-load-balancer-scheme"),
    schemeIsStated: stated !== undefined,
    ipAddressType: behind.ipAddressType,
  };
  const tags = group.get("frontend-nlb-tags") ?? behind.tags;
  const listeners: WantedListener[] = [];
  const targetGroups: WantedTargetGroup[] = [];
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
  const balancer: WantedBalancer = {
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
