// The rules that let a load balancer reach the nodes or pods of a target group.

import type { BindingNetworking, TargetGroupProtocol } from "../../../api/binding.ts";
import type { Attributes, Scheme, SecurityGroupRef } from "../../model/desired.ts";
import type { Facts, Subnet } from "../../model/facts.ts";
import type { LiveTargetGroup } from "../../model/live.ts";
import { everyIpv4, everyIpv6 } from "../../model/ranges.ts";
import { trafficPort } from "../annotations/values.ts";
import type { BackendTargets } from "./target-group.ts";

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

export const carriesUdp = ({ protocol }: Pick<TargetTraffic, "protocol">): boolean =>
  protocol === "UDP" || protocol === "TCP_UDP";

/** Undefined when health checks use the port of the traffic. */
function separateCheckPort({ checkPort, targets }: TargetTraffic): number | undefined {
  return checkPort === trafficPort || Number(checkPort) === targets.trafficPort ? undefined : Number(checkPort);
}

export function fromSecurityGroup(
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

interface AddressOrigins {
  readonly subnets: readonly Subnet[];
  readonly scheme: Scheme;
  /** The clients that the user allows. Asked only where the targets see clients' addresses. */
  readonly sourceRanges: () => readonly string[];
  /** Health checks get a rule of their own, even where the clients' rule admits them. */
  readonly checksApart: boolean;
}

/** With no security group to name, nodes must let in whichever addresses the packets will carry. */
export function fromAddresses(
  { subnets, scheme, sourceRanges, checksApart }: AddressOrigins,
  traffic: TargetTraffic,
  facts: Facts,
): BindingNetworking {
  const { targets, protocol, family, preservesClientAddress } = traffic;
  const rule = (ranges: readonly string[], ports: Port[]): Rule => ({
    from: ranges.map((cidr) => ({ ipBlock: { cidr } })),
    ports,
  });
  const balancerRanges = subnets.flatMap((subnet) => (family === "ipv4" ? (subnet.ipv4Cidr ?? []) : subnet.ipv6Cidrs));
  const anyClient = (): readonly string[] => {
    if (scheme === "internet-facing") return [family === "ipv4" ? everyIpv4 : everyIpv6];
    return facts.vpc()[`${family}Cidrs`];
  };
  const seesClients = preservesClientAddress || carriesUdp(traffic);
  const explicit = seesClients ? sourceRanges() : [];
  const clients = (): readonly string[] => (explicit.length > 0 ? explicit : anyClient());
  const ports: Port[] = [];
  if (protocol !== "UDP") ports.push({ protocol: "TCP", port: targets.trafficPort });
  if (carriesUdp(traffic)) ports.push({ protocol: "UDP", port: targets.trafficPort });
  const rules = [rule(seesClients ? clients() : balancerRanges, ports)];

  const checkPort = separateCheckPort(traffic);
  const isRestricted = explicit.length > 0 && !explicit.includes(everyIpv4) && !explicit.includes(everyIpv6);
  if (checksApart || checkPort !== undefined || (preservesClientAddress && isRestricted)) {
    rules.push(rule(balancerRanges, [{ protocol: "TCP", port: checkPort ?? targets.trafficPort }]));
  }
  return { ingress: rules };
}

export const preserveClientAddress = "preserve_client_ip.enabled";

/** Node rules follow what AWS really does, which may have been set by hand or by an annotation that is gone. */
export function preservesClientAddress(
  attributes: Attributes,
  { targetType }: BackendTargets,
  protocol: TargetGroupProtocol,
  live: readonly LiveTargetGroup[],
): boolean {
  const isSettable = protocol === "TCP" || protocol === "TLS";
  const inUse = live.find((group) => isSettable && group.targetType === targetType && group.protocol === protocol);
  const value = attributes[preserveClientAddress] || inUse?.attributes?.[preserveClientAddress];
  return value ? value === "true" : targetType === "instance";
}
