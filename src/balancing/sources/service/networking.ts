import type { BindingNetworking, TargetGroupProtocol } from "../../../api/binding.ts";
import type { SecurityGroupRef } from "../../model/desired.ts";
import { everyIpv4, everyIpv6 } from "../../model/ranges.ts";
import { trafficPort } from "../annotations/values.ts";
import type { SecurityGroupPlan } from "../shared/security-groups.ts";
import type { BackendTargets } from "../shared/target-group.ts";
import { type ServiceContext, sourceRangesOf } from "./access.ts";
import type { Placement } from "./placement.ts";

/** What reaches the targets of one group. */
interface TargetTraffic {
  readonly targets: BackendTargets;
  readonly protocol: TargetGroupProtocol;
  readonly checkPort: string;
  readonly family: "ipv4" | "ipv6";
  readonly preservesClientAddress: boolean;
}

/** Gives a target group the rules that its nodes or pods need, if Ballast manages those. */
export type NetworkingBuilder = (traffic: TargetTraffic) => BindingNetworking | undefined;

type Rule = NonNullable<BindingNetworking["ingress"]>[number];
type Port = Rule["ports"][number];

const carriesUdp = ({ protocol }: TargetTraffic): boolean => protocol === "UDP" || protocol === "TCP_UDP";

/** Undefined when health checks use the port of the traffic. */
function separateCheckPort({ checkPort, targets }: TargetTraffic): number | undefined {
  return checkPort === trafficPort || Number(checkPort) === targets.trafficPort ? undefined : Number(checkPort);
}

function fromSecurityGroup(
  groupID: SecurityGroupRef,
  traffic: TargetTraffic,
  opensAllPorts: boolean,
): BindingNetworking {
  const from = [{ securityGroup: { groupID } }];
  if (opensAllPorts) {
    const protocols = carriesUdp(traffic) ? (["TCP", "UDP"] as const) : (["TCP"] as const);
    return { ingress: [{ from, ports: protocols.map((protocol) => ({ protocol })) }] };
  }
  const port = traffic.targets.trafficPort;
  const checkPort = separateCheckPort(traffic);
  const ports: Port[] = [];
  if (carriesUdp(traffic)) ports.push({ protocol: "UDP", port });
  if (traffic.protocol !== "UDP" || checkPort === undefined) ports.push({ protocol: "TCP", port });
  if (checkPort !== undefined) ports.push({ protocol: "TCP", port: checkPort });
  return { ingress: [{ from, ports }] };
}

/** With no security group to name, nodes must let in whichever addresses the packets will carry. */
function fromAddresses(
  subject: ServiceContext,
  { subnets, scheme }: Placement,
  traffic: TargetTraffic,
): BindingNetworking {
  const { targets, protocol, family, preservesClientAddress } = traffic;
  const rule = (ranges: readonly string[], ports: Port[]): Rule => ({
    from: ranges.map((cidr) => ({ ipBlock: { cidr } })),
    ports,
  });
  const balancerRanges = subnets.flatMap((subnet) => (family === "ipv4" ? (subnet.ipv4Cidr ?? []) : subnet.ipv6Cidrs));
  const anyClient = (): readonly string[] => {
    if (scheme === "internet-facing") return [family === "ipv4" ? everyIpv4 : everyIpv6];
    return subject.context.facts.vpc()[`${family}Cidrs`];
  };
  const seesClients = preservesClientAddress || carriesUdp(traffic);
  const explicit = seesClients ? sourceRangesOf(subject, targets.service) : [];
  const clients = (): readonly string[] => (explicit.length > 0 ? explicit : anyClient());
  const ports: Port[] = [];
  if (protocol !== "UDP") ports.push({ protocol: "TCP", port: targets.trafficPort });
  if (carriesUdp(traffic)) ports.push({ protocol: "UDP", port: targets.trafficPort });
  const rules = [rule(seesClients ? clients() : balancerRanges, ports)];

  const checkPort = separateCheckPort(traffic);
  const isRestricted = explicit.length > 0 && !explicit.includes(everyIpv4) && !explicit.includes(everyIpv6);
  if (protocol === "UDP" || checkPort !== undefined || (preservesClientAddress && isRestricted)) {
    rules.push(rule(balancerRanges, [{ protocol: "TCP", port: checkPort ?? targets.trafficPort }]));
  }
  return { ingress: rules };
}

export function nodeRulesOf(
  subject: ServiceContext,
  placement: Placement,
  plan: SecurityGroupPlan | undefined,
): NetworkingBuilder {
  if (!plan) {
    const isManaged = subject.annotations.get("manage-backend-security-group-rules") ?? true;
    return (traffic) => (isManaged ? fromAddresses(subject, placement, traffic) : undefined);
  }
  const opensAllPorts = subject.context.settings.flag("disable-restricted-sg-rules");
  return (traffic) => (plan.source === undefined ? undefined : fromSecurityGroup(plan.source, traffic, opensAllPorts));
}
