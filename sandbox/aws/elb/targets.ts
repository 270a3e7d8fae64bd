import type * as sdk from "@aws-sdk/client-elastic-load-balancing-v2";
import { canonicalAddress, cidrContains, isAddress, isIpv6 } from "../ec2/addresses.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";
import { targetGroupAttributes } from "./attributes.ts";
import { invalid, within } from "./checks.ts";
import { checkedPort, currentRegistrations, notRegistered, targetsOf } from "./health.ts";
import type { Registry } from "./registry.ts";
import type { Listener, Target, TargetGroup } from "./state.ts";

interface Named {
  readonly id: string;
  readonly port: number;
  readonly askedZone: string | undefined;
}

const privateBlocks = ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16"];

function keyOf({ id, port }: { id: string; port: number }): string {
  return `${id} ${port}`;
}

function refuseTargets(fault: string, targets: readonly Named[]): void {
  if (targets.length === 0) return;
  refuse("InvalidTarget", `The following targets ${fault}: '${targets.map(({ id }) => id).join("', '")}'`);
}

function wellFormedId({ targetType, ipAddressType }: TargetGroup, id: string): string {
  if (targetType === "alb") return id.includes(":loadbalancer/app/") ? id : invalid(`'${id}' is not a valid ALB ARN`);
  if (targetType === "instance") return /^i-\w+$/.test(id) ? id : invalid(`Instance ID '${id}' is not valid`);
  if (isAddress(id) && isIpv6(id) === (ipAddressType === "ipv6")) return canonicalAddress(id);
  return invalid(`The IP address '${id}' is not a valid ${ipAddressType.replace("ip", "IP")} address`);
}

function namedIn(group: TargetGroup, targets: readonly sdk.TargetDescription[] = []): Named[] {
  if (targets.length === 0) invalid("At least one target must be specified");
  return targets.map(({ Id = "", Port = group.port, AvailabilityZone }) => ({
    id: wellFormedId(group, Id),
    port: within("Port", Port, 1, 65535),
    askedZone: AvailabilityZone,
  }));
}

function zoneOutsideVpc(elb: Registry, group: TargetGroup, { id, askedZone }: Named): string {
  if (!isIpv6(id) && !privateBlocks.some((cidr) => cidrContains(cidr, id))) {
    invalid(`The IP address '${id}' is not in the VPC, the RFC 1918 range or the RFC 6598 range`);
  }
  if (!askedZone) invalid(`The Availability Zone is required for IP address '${id}' because it is not in the VPC`);
  if (
    askedZone === "all" &&
    group.protocolVersion &&
    group.attributes["load_balancing.cross_zone.enabled"] === "false"
  ) {
    invalid(`When cross-zone load balancing is off, you must specify an Availability Zone for IP target '${id}'`);
  }
  return askedZone === "all" || elb.ec2.zones.has(askedZone) ? askedZone : invalid(`'${askedZone}' is not a zone`);
}

function zoneOfAddress(elb: Registry, group: TargetGroup, target: Named): string {
  const { id, askedZone } = target;
  const holds = (cidr: string | undefined): boolean => cidr !== undefined && cidrContains(cidr, id);
  const vpc = elb.ec2.vpc(group.vpcId);
  if (![...vpc.cidrs, vpc.ipv6Cidr].some(holds)) return zoneOutsideVpc(elb, group, target);
  const subnet = [...elb.ec2.subnets.values()].find(
    ({ vpcId, cidr, ipv6Cidr }) => vpcId === vpc.id && (holds(cidr) || holds(ipv6Cidr)),
  );
  if (!subnet) invalid(`The IP address '${id}' is not within a subnet of the VPC`);
  if ((askedZone ?? subnet.zone) === subnet.zone) return subnet.zone;
  return invalid(`The IP address '${id}' is in the VPC, so its Availability Zone cannot be '${askedZone}'`);
}

function checkInstances(elb: Registry, group: TargetGroup, targets: readonly Named[]): void {
  const { instances } = elb.ec2;
  const check = (fault: string, isValid: (id: string) => boolean): void =>
    refuseTargets(
      fault,
      targets.filter(({ id }) => !isValid(id)),
    );
  check("are not valid instances", (id) => instances.has(id));
  check("are not in a running state and cannot be registered", (id) => instances.get(id)?.state === "running");
  check(`are not in the target group VPC '${group.vpcId}'`, (id) => instances.get(id)?.vpcId === group.vpcId);
  if (group.ipAddressType === "ipv6") check("have no primary IPv6 address", (id) => !!instances.get(id)?.ipv6Address);
}

function checkBalancers(elb: Registry, group: TargetGroup, targets: readonly Named[]): void {
  refuseTargets(
    "are not load balancers in the target group's VPC",
    targets.filter(({ id }) => elb.loadBalancers.get(id)?.vpcId !== group.vpcId),
  );
  refuseTargets(
    "must have a listener on the target's port",
    targets.filter(({ id, port }) => !elb.listenersOf(id).some((listener) => listener.port === port)),
  );
}

function activeKeys(elb: Registry, group: TargetGroup): Set<string> {
  return new Set(
    [...currentRegistrations(elb, group).values()].filter(({ goneAt }) => goneAt === undefined).map(keyOf),
  );
}

function checkQuotas(elb: Registry, group: TargetGroup, size: number): void {
  const { quotas } = elb.world;
  const most = group.targetType === "alb" ? 1 : quotas.targetsPerTargetGroup;
  if (size > most) refuse("TooManyTargets", `The target group cannot have more than '${most}' targets`);
  const balancer = elb.loadBalancers.get(group.loadBalancerArn ?? "");
  if (!balancer) return;
  const others = balancer.targetGroupArns.filter((arn) => arn !== group.arn);
  const total = others.reduce((sum, arn) => sum + activeKeys(elb, elb.targetGroup(arn)).size, size);
  const limit =
    balancer.type === "application" ? quotas.targetsPerApplicationLoadBalancer : quotas.targetsPerNetworkLoadBalancer;
  if (total > limit) refuse("TooManyTargets", `The load balancer cannot have more than '${limit}' targets`);
}

/** One bad target fails the whole batch. Registering a draining target starts it afresh. */
export function registerTargets(elb: Registry, input: sdk.RegisterTargetsInput): void {
  const group = elb.targetGroup(input.TargetGroupArn);
  const named = namedIn(group, input.Targets);
  if (group.targetType !== "ip" && named.some(({ askedZone }) => askedZone)) {
    invalid(`An Availability Zone cannot be specified for the target type '${group.targetType}'`);
  }
  if (group.targetType === "instance") checkInstances(elb, group, named);
  if (group.targetType === "alb") checkBalancers(elb, group, named);
  const zoneOf = (target: Named): string =>
    group.targetType === "ip" ? zoneOfAddress(elb, group, target) : (elb.ec2.instances.get(target.id)?.zone ?? "all");
  const registeredAt = elb.world.now();
  const located = named.map((target) => ({ id: target.id, port: target.port, zone: zoneOf(target), registeredAt }));
  const active = activeKeys(elb, group);
  checkQuotas(elb, group, new Set([...active, ...located.map(keyOf)]).size);
  for (const target of located) if (!active.has(keyOf(target))) group.registrations.set(keyOf(target), target);
}

function propagateDeregistration(elb: Registry, group: TargetGroup, keys: ReadonlySet<string>): void {
  const usage = elb.usageOf(group) ?? elb.propagation.earlierUsage(group);
  const forMs = usage ? elb.world.timingsOf(usage.balancer.type).deregistrationPropagationMs : 0;
  if (forMs === 0) return;
  for (const target of targetsOf(elb, group, usage)) {
    if (target.state === "healthy" && keys.has(keyOf(target))) elb.propagation.noteDeregistration(group, target, forMs);
  }
}

function deregisterTargets(elb: Registry, input: sdk.DeregisterTargetsInput): void {
  const group = elb.targetGroup(input.TargetGroupArn);
  const delayMs = Number(targetGroupAttributes(group)["deregistration_delay.timeout_seconds"]) * 1000;
  const drainMs = Math.min(delayMs, elb.world.timings.targetDrainMs);
  const registrations = currentRegistrations(elb, group);
  const named = namedIn(group, input.Targets);
  propagateDeregistration(elb, group, new Set(named.map(keyOf)));
  for (const target of named) {
    const registration = registrations.get(keyOf(target));
    if (registration) registration.goneAt ??= elb.world.now() + drainMs;
  }
}

/** An Application Load Balancer keeps the listener through which it is another's target. */
export function checkNotTargeted(elb: Registry, { loadBalancerArn: id, port }: Listener): void {
  for (const group of elb.targetGroups.values()) {
    if (group.targetType !== "alb" || !activeKeys(elb, group).has(keyOf({ id, port }))) continue;
    refuse("ResourceInUse", `Load balancer '${id}' is a registered target of '${group.arn}' on port '${port}'`);
  }
}

function healthView(group: TargetGroup, target: Omit<Target, "zone"> & { zone?: string }): sdk.TargetHealthDescription {
  const { id, port, zone, state, reason, description } = target;
  return {
    Target: { Id: id, Port: port, AvailabilityZone: group.targetType === "ip" ? zone : undefined },
    HealthCheckPort: `${checkedPort(group, port)}`,
    TargetHealth: { State: state, Reason: reason, Description: description },
  };
}

export function targetOperations(elb: Registry): Handlers<sdk.ElasticLoadBalancingV2> {
  return {
    RegisterTargets(input) {
      registerTargets(elb, input);
      return {};
    },

    DeregisterTargets(input) {
      deregisterTargets(elb, input);
      return {};
    },

    DescribeTargetHealth({ TargetGroupArn, Targets }) {
      const group = elb.targetGroup(TargetGroupArn);
      const all = new Map(targetsOf(elb, group).map((target) => [keyOf(target), target]));
      const chosen = Targets?.length
        ? namedIn(group, Targets).map((target) => all.get(keyOf(target)) ?? { ...target, ...notRegistered })
        : [...all.values()];
      return { TargetHealthDescriptions: chosen.map((target) => healthView(group, target)) };
    },
  };
}
