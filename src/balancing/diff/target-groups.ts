import type { LiveTargetGroup } from "../model/live.ts";
import { groupsOf } from "../model/routing.ts";
import type { HealthCheck, WantedTargetGroup } from "../model/wanted.ts";
import { defaultTargetGroupAttributes } from "./attribute-defaults.ts";
import { differencesOf } from "./describe.ts";
import { editTargetGroup, without } from "./edits.ts";
import { freeName } from "./names.ts";
import { nameBalancer, pairBalancers, pairTargetGroups } from "./pairing.ts";
import { isActive, type Scene, tagsFor } from "./scene.ts";
import { type Decision, type Step, step, type Wait, waitForAws, waitOut } from "./step.ts";

export const nameTargetGroup = ({ name }: { readonly name: string }): string => `target group ${name}`;

function create(scene: Scene, wanted: WantedTargetGroup): Step {
  const { resourceId, targetType, port, protocol, protocolVersion, ipAddressType, healthCheck } = wanted;
  const [name, tags] = [freeName(scene.live.targetGroups, wanted.name), tagsFor(scene, resourceId, wanted.tags)];
  const spec = { resourceId, name, targetType, port, protocol, protocolVersion, ipAddressType, healthCheck, tags };
  const service = wanted.binding && `${wanted.binding.serviceRef.name}:${wanted.binding.serviceRef.port}`;
  return step({
    action: "create",
    resource: nameTargetGroup(spec),
    differences: differencesOf({}, { service, targets: targetType, protocol }),
    owner: targetType === "alb" ? undefined : wanted.owner,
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

function setHealthCheck({ healthCheck, owner }: WantedTargetGroup, group: LiveTargetGroup): Step[] {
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

export function addTargetGroups(scene: Scene): Decision[] {
  return pairTargetGroups(scene).flatMap(({ wanted, live, held }): Decision[] => {
    if (held) return [held];
    return live ? setHealthCheck(wanted, live) : [create(scene, wanted)];
  });
}

/** Points the groups of a frontend load balancer at the application load balancer behind it. */
export function registerBalancer(scene: Scene): Decision[] {
  const behind = pairBalancers(scene).find(({ wanted }) => wanted.type === "application")?.live;
  return pairTargetGroups(scene).flatMap(({ wanted, live: group }): Decision[] => {
    if (
      wanted.targetType !== "alb" ||
      !group ||
      !behind ||
      group.balancerTargets?.some(({ arn }) => arn === behind.arn)
    )
      return [];
    const port = wanted.balancerPort ?? wanted.port;
    if (!isActive(scene, behind)) {
      const evidence = `Load balancer ${behind.name} is not active yet, so the frontend cannot forward to it.`;
      const remedy = "Look at its state in the EC2 console.";
      return [waitForAws({ code: "Provisioning", resource: nameBalancer(behind), evidence, remedy }, 600_000)];
    }
    return [
      step({
        action: "update",
        resource: nameTargetGroup(group),
        differences: [{ field: "targets", to: `${behind.name}:${port}` }],
        role: "side",
        write: { operation: "RegisterTargets", input: { arn: group.arn, target: behind.arn, port } },
        after: (live) => editTargetGroup(live, group.arn, () => ({ balancerTargets: [{ arn: behind.arn, port }] })),
      }),
    ];
  });
}

/** The ARNs of the groups that are wanted, or that any route names. */
export function groupsInUse(scene: Scene): Set<string> {
  return new Set([
    ...groupsOf([...scene.live.balancers, ...scene.wanted.balancers]),
    ...pairTargetGroups(scene).flatMap(({ live }) => live?.arn ?? []),
    ...scene.live.targetGroups.filter(({ resourceId }) => scene.retained.has(resourceId)).map(({ arn }) => arn),
  ]);
}

/** AWS does not promise to show targets as draining in a group that no listener uses, so time counts as well. */
function awaitDrain(scene: Scene, group: LiveTargetGroup): Wait | undefined {
  const text = {
    code: "Draining",
    resource: nameTargetGroup(group),
    evidence: `Target group ${group.name} is still draining.`,
    remedy: "It is deleted when its deregistration delay and --min-target-group-drain-time have passed.",
  } as const;
  const leastMs = scene.settings.flag("min-target-group-drain-time");
  const leftMs = leastMs > 0 ? leastMs - scene.elapsedMs(`unbound ${group.arn}`) : 0;
  if (leftMs > 0) return waitOut(text, leftMs);
  return scene.probes.targets(group.arn).draining > 0 ? waitForAws(text, 3_700_000) : undefined;
}

/** A group goes after its binding has, and after its targets have drained. */
export function deleteTargetGroups(scene: Scene, ofBalancers: boolean): Decision[] {
  const used = groupsInUse(scene);
  const bound = new Set(scene.live.bindings.map(({ spec }) => spec.targetGroupARN));
  return scene.live.targetGroups
    .filter(({ arn, targetType }) => (targetType === "alb") === ofBalancers && !used.has(arn) && !bound.has(arn))
    .map((group) => {
      const wait = scene.live.balancers.length > 0 && !ofBalancers ? awaitDrain(scene, group) : undefined;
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
