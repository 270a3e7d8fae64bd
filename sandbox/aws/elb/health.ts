import { reachesTarget } from "./reach.ts";
import type { Answer, Registry } from "./registry.ts";
import type { Health, Registration, Target, TargetGroup, Usage } from "./state.ts";

function because(state: Health["state"], reason: Health["reason"], description: string): Health {
  return { state, reason, description };
}

export const notRegistered = because("unused", "Target.NotRegistered", "Target is not registered to the target group");

export function checkedPort({ healthCheck }: TargetGroup, trafficPort: number): number {
  return healthCheck.port === "traffic-port" ? trafficPort : Number(healthCheck.port);
}

/** Drops the targets that have finished draining, and the instances that have been terminated. */
export function currentRegistrations(elb: Registry, group: TargetGroup): Map<string, Registration> {
  const now = elb.world.now();
  for (const [key, { id, goneAt }] of group.registrations) {
    const isTerminated =
      group.targetType === "instance" && (elb.ec2.instances.get(id)?.state ?? "terminated") === "terminated";
    if (goneAt === undefined ? isTerminated : goneAt <= now) group.registrations.delete(key);
  }
  return group.registrations;
}

function answerOf(elb: Registry, group: TargetGroup, { id, port: trafficPort }: Registration): Answer {
  const port = checkedPort(group, trafficPort);
  if (group.targetType === "alb") {
    return elb.loadBalancers.has(id) && elb.listenersOf(id).some((listener) => listener.port === port);
  }
  const instance = elb.ec2.instances.get(id);
  const address = (group.ipAddressType === "ipv6" ? instance?.ipv6Address : instance?.privateIp) ?? id;
  return elb.answers({ address, port, targetId: id, group });
}

function isExpected({ healthCheck: { protocol, matcher } }: TargetGroup, answer: Answer): boolean {
  if (typeof answer === "boolean" || protocol === "TCP") return answer !== false;
  return (matcher?.GrpcCode ?? matcher?.HttpCode ?? "200").split(",").some((range) => {
    const [lowest = 0, highest = lowest] = range.split("-").map(Number);
    return lowest <= answer && answer <= highest;
  });
}

/** A target changes state only after its threshold of checks in a row. Its first check counts at once. */
function afterThreshold(elb: Registry, { healthCheck }: TargetGroup, target: Registration, passes: boolean): boolean {
  const intervalMs = Math.min(healthCheck.intervalSeconds * 1000, elb.world.timings.healthCheckIntervalMs);
  if (intervalMs === 0) return passes;
  const now = elb.world.now();
  const { passes: passed = passes, differsSince = now } = target.check ?? {};
  const threshold = passes ? healthCheck.healthyThreshold : healthCheck.unhealthyThreshold;
  const counts = passes === passed || now - differsSince >= threshold * intervalMs;
  target.check = counts ? { passes } : { passes: passed, differsSince };
  return target.check.passes;
}

function healthOf(elb: Registry, group: TargetGroup, target: Registration, usage: Usage | undefined): Health {
  if (target.goneAt !== undefined) {
    return because("draining", "Target.DeregistrationInProgress", "Target deregistration is in progress");
  }
  if (!usage) {
    return because(
      "unused",
      "Target.NotInUse",
      "Target group is not configured to receive traffic from the load balancer",
    );
  }
  const { balancer, inUseSince } = usage;
  if (target.zone !== "all" && !balancer.zones.some(({ zone }) => zone === target.zone)) {
    return because(
      "unused",
      "Target.NotInUse",
      "Target is in an Availability Zone that is not enabled for the load balancer",
    );
  }
  const instanceState = elb.ec2.instances.get(target.id)?.state ?? "running";
  if (instanceState !== "running") {
    const word = instanceState === "shutting-down" ? "terminated" : "stopped";
    return because("unused", "Target.InvalidState", `Target is in the ${word} state`);
  }
  const age = elb.world.now() - Math.max(target.registeredAt, inUseSince, balancer.activeAt);
  const { targetInitialMs } = elb.world.timingsOf(balancer.type);
  if (age < targetInitialMs) delete target.check;
  if (age < targetInitialMs / 2) {
    return because("initial", "Elb.RegistrationInProgress", "Target registration is in progress");
  }
  if (age < targetInitialMs)
    return because("initial", "Elb.InitialHealthChecking", "Initial health checks in progress");
  const destination = { protocol: group.healthCheck.protocol, port: checkedPort(group, target.port) };
  const isBlocked = elb.heedsSecurityGroups && !reachesTarget(elb, balancer, target.id, destination);
  const answer = !isBlocked && answerOf(elb, group, target);
  const isPassing = isExpected(group, answer);
  if (afterThreshold(elb, group, target, isPassing)) return { state: "healthy" };
  // A network load balancer has one reason for every failure.
  if (balancer.type === "application" && isBlocked) return because("unhealthy", "Target.Timeout", "Request timed out");
  if (balancer.type === "application" && typeof answer === "number" && !isPassing)
    return because("unhealthy", "Target.ResponseCodeMismatch", `Health checks failed with these codes: [${answer}]`);
  return because("unhealthy", "Target.FailedHealthChecks", "Health checks failed");
}

/** A network load balancer can let the connections of a target that has begun to fail go on. It stays registered. */
function withGrace(elb: Registry, group: TargetGroup, target: Registration, health: Health): Health {
  const graceMs = Number(group.attributes["target_health_state.unhealthy.draining_interval_seconds"] ?? 0) * 1000;
  if (graceMs === 0) return health;
  const now = elb.world.now();
  const isFailing = health.state === "unhealthy";
  target.failingSince = isFailing ? (target.passed ? now : target.failingSince) : undefined;
  target.passed = health.state === "healthy";
  const isInGrace = target.failingSince !== undefined && now - target.failingSince < graceMs;
  return isInGrace ? { ...health, state: "unhealthy.draining" } : health;
}

/** As the API reports them, or with `usage` as a node sees them that still uses the group so. */
export function targetsOf(elb: Registry, group: TargetGroup, usage = elb.usageOf(group)): Target[] {
  return [...currentRegistrations(elb, group).values()].map((target) => ({
    id: target.id,
    port: target.port,
    zone: target.zone,
    ...withGrace(elb, group, target, healthOf(elb, group, target, usage)),
  }));
}
