import type { DesiredTargetGroup, HealthCheck } from "../model/desired.ts";
import type { LiveTargetGroup } from "../model/live.ts";
import { groupsOf } from "../model/routing.ts";
import { defaultTargetGroupAttributes } from "./attribute-defaults.ts";
import { differencesOf } from "./describe.ts";
import { editTargetGroup, without } from "./edits.ts";
import { type DiffInput, isActive, tagsFor } from "./input.ts";
import { freeName } from "./names.ts";
import { nameBalancer, pairBalancers, pairTargetGroups } from "./pairing.ts";
import { propagationMs } from "./propagation.ts";
import { type Step, type StepOrWait, step, type Wait, waitForAws, waitForTimer } from "./step.ts";

export const nameTargetGroup = ({ name }: { readonly name: string }): string => `target group ${name}`;

function create(diffInput: DiffInput, desired: DesiredTargetGroup): Step {
  const { resourceId, targetType, port, protocol, protocolVersion, ipAddressType, healthCheck } = desired;
  const [name, tags] = [
    freeName(diffInput.live.targetGroups, desired.name),
    tagsFor(diffInput, resourceId, desired.tags),
  ];
  const spec = { resourceId, name, targetType, port, protocol, protocolVersion, ipAddressType, healthCheck, tags };
  const service = desired.binding && `${desired.binding.serviceRef.name}:${desired.binding.serviceRef.port}`;
  return step({
    action: "create",
    resource: nameTargetGroup(spec),
    differences: differencesOf({}, { service, targets: targetType, protocol }),
    owner: targetType === "alb" && !desired.balancerArn ? undefined : desired.owner,
    write: { operation: "CreateTargetGroup", input: spec },
    after(live, { id }) {
      const made = { ...spec, arn: id, attributes: defaultTargetGroupAttributes(spec), balancerTargets: [] };
      return { ...live, targetGroups: [...without(live.targetGroups, id), made] };
    },
  });
}

function checkFields(check: HealthCheck): Record<string, string | number | undefined> {
  return {
    protocol: check.protocol,
    port: check.port,
    path: check.path,
    "success codes": check.successCodes,
    interval: check.intervalSeconds,
    timeout: check.timeoutSeconds,
    "healthy threshold": check.healthyThreshold,
    "unhealthy threshold": check.unhealthyThreshold,
  };
}

function setHealthCheck({ healthCheck, owner }: DesiredTargetGroup, group: LiveTargetGroup): Step[] {
  const differences = differencesOf(checkFields(group.healthCheck), checkFields(healthCheck), "health check ");
  if (differences.length === 0) return [];
  const input = { arn: group.arn, healthCheck, isGrpc: group.protocolVersion === "GRPC" };
  return [
    step({
      action: "update",
      resource: nameTargetGroup(group),
      differences,
      owner,
      role: "side",
      write: { operation: "ModifyTargetGroup", input },
      after: (live) => editTargetGroup(live, group.arn, () => ({ healthCheck })),
    }),
  ];
}

export function addTargetGroups(diffInput: DiffInput): StepOrWait[] {
  return pairTargetGroups(diffInput).flatMap(({ desired, live, held }): StepOrWait[] => {
    if (held) return [held];
    return live ? setHealthCheck(desired, live) : [create(diffInput, desired)];
  });
}

/** Points each `alb` group at the application load balancer behind it. */
export function registerBalancer(diffInput: DiffInput): StepOrWait[] {
  const own = pairBalancers(diffInput).find(({ desired }) => desired.type === "application")?.live;
  return pairTargetGroups(diffInput).flatMap(({ desired, live: group }): StepOrWait[] => {
    const target = desired.balancerArn ?? own?.arn;
    if (desired.targetType !== "alb" || !group || !target || group.balancerTargets?.some(({ arn }) => arn === target))
      return [];
    const port = desired.balancerPort ?? desired.port;
    if (own && !isActive(diffInput, own)) {
      const evidence = `Load balancer ${own.name} is not active yet, so the frontend cannot forward to it.`;
      const remedy = "Look at its state in the EC2 console.";
      return [waitForAws({ code: "Provisioning", resource: nameBalancer(own), evidence, remedy }, 600_000)];
    }
    return [
      step({
        action: "update",
        resource: nameTargetGroup(group),
        differences: [{ field: "targets", to: `${own?.name ?? target.split("/").at(-2)}:${port}` }],
        owner: desired.balancerArn ? desired.owner : undefined,
        role: "side",
        write: { operation: "RegisterTargets", input: { arn: group.arn, target, port } },
        after: (live) => editTargetGroup(live, group.arn, () => ({ balancerTargets: [{ arn: target, port }] })),
      }),
    ];
  });
}

/** The ARNs of the groups that are desired, or that any route names. */
export function groupsInUse(diffInput: DiffInput): Set<string> {
  return new Set([
    ...groupsOf([...diffInput.live.balancers, ...diffInput.desired.balancers]),
    ...pairTargetGroups(diffInput).flatMap(({ live }) => live?.arn ?? []),
    ...diffInput.live.targetGroups.filter(({ resourceId }) => diffInput.retained.has(resourceId)).map(({ arn }) => arn),
  ]);
}

/** AWS does not promise to show targets as draining in a group that no listener uses, so time counts as well. */
function awaitDrain(diffInput: DiffInput, group: LiveTargetGroup): Wait | undefined {
  const text = {
    code: "Draining",
    resource: nameTargetGroup(group),
    evidence: `Target group ${group.name} is still draining.`,
    remedy: "It is deleted when its deregistration delay and --min-target-group-drain-time have passed.",
  } as const;
  const leastMs = diffInput.settings.flag("min-target-group-drain-time");
  const leftMs = leastMs > 0 ? leastMs - diffInput.elapsedMs(`unbound ${group.arn}`) : 0;
  if (leftMs > 0) return waitForTimer(text, leftMs);
  return diffInput.statusReads.targets(group.arn).draining > 0 ? waitForAws(text, 3_700_000) : undefined;
}

/** Another stack's load balancer stays a target until no node can still send it connections. */
function awaitSwitch(diffInput: DiffInput, group: LiveTargetGroup): Wait | undefined {
  if (diffInput.live.balancers.some(({ type }) => type === "application")) return undefined;
  const text = {
    code: "Draining",
    resource: nameTargetGroup(group),
    evidence: `Target group ${group.name} stays until the load balancer has stopped using it.`,
    remedy: "It is deleted two minutes after its last listener has gone.",
  } as const;
  const leftMs = propagationMs(diffInput) - diffInput.elapsedMs(`unused ${group.arn}`);
  return leftMs > 0 ? waitForTimer(text, leftMs) : undefined;
}

/** A group is deleted after its binding, and after its targets have drained. */
export function deleteTargetGroups(diffInput: DiffInput, ofBalancers: boolean): StepOrWait[] {
  const used = groupsInUse(diffInput);
  const bound = new Set(diffInput.live.bindings.map(({ spec }) => spec.targetGroupARN));
  return diffInput.live.targetGroups
    .filter(({ arn, targetType }) => (targetType === "alb") === ofBalancers && !used.has(arn) && !bound.has(arn))
    .map((group) => {
      const drain = ofBalancers ? awaitSwitch : awaitDrain;
      const wait = diffInput.live.balancers.length > 0 ? drain(diffInput, group) : undefined;
      if (wait) return wait;
      return step({
        action: "delete",
        resource: nameTargetGroup(group),
        role: "side",
        write: { operation: "DeleteTargetGroup", input: { arn: group.arn } },
        after: (live) => ({ ...live, targetGroups: without(live.targetGroups, group.arn) }),
      });
    });
}
