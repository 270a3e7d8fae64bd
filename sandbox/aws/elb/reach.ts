// What security groups let through, into a load balancer and from it to a target.
import { cidrContains, isIpv6 } from "../ec2/addresses.ts";
import type { NetworkInterface } from "../ec2/state.ts";
import type { Registry } from "./registry.ts";
import type { LoadBalancer } from "./state.ts";

interface PortAndProtocol {
  readonly protocol: string;
  readonly port: number;
}

interface Sender {
  readonly address: string;
  readonly groupIds: readonly string[];
}

function admits(
  elb: Registry,
  groupIds: readonly string[],
  sender: Sender,
  { protocol, port }: PortAndProtocol,
): boolean {
  const transport = protocol === "UDP" ? "udp" : "tcp";
  const isSender = (peer: string): boolean =>
    peer.includes("/")
      ? isIpv6(peer) === isIpv6(sender.address) && cidrContains(peer, sender.address)
      : sender.groupIds.includes(peer);
  return groupIds
    .flatMap((id) => elb.ec2.securityGroups.get(id)?.ingress ?? [])
    .some(
      ({ protocol: allowed, fromPort = 0, toPort = 65_535, peer }) =>
        (allowed === "-1" || (allowed === transport && fromPort <= port && port <= toPort)) && isSender(peer),
    );
}

/** A network load balancer without security groups admits everyone. */
export function admitsClient(
  elb: Registry,
  balancer: LoadBalancer,
  address: string,
  destination: PortAndProtocol,
): boolean {
  const { securityGroupIds } = balancer;
  return securityGroupIds.length === 0 || admits(elb, securityGroupIds, { address, groupIds: [] }, destination);
}

function interfaceOf({ ec2 }: Registry, targetId: string): NetworkInterface | undefined {
  const instance = ec2.instances.get(targetId);
  return instance ? ec2.interfaces.get(instance.interfaceIds[0] ?? "") : ec2.interfaceOfPod(targetId);
}

/** From every zone of the load balancer. A target that is neither an instance nor a pod's address is always reached. */
export function reachesTarget(
  elb: Registry,
  balancer: LoadBalancer,
  targetId: string,
  destination: PortAndProtocol,
): boolean {
  const receiver = interfaceOf(elb, targetId);
  if (!receiver) return true;
  return balancer.zones.every(({ interfaceId }) => {
    const [address = ""] = elb.ec2.interfaces.get(interfaceId)?.addresses ?? [];
    return admits(elb, receiver.groupIds, { address, groupIds: balancer.securityGroupIds }, destination);
  });
}
