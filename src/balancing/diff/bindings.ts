// The TargetGroupBindings that a stack generates. One is never renamed, because pods' gates carry its name.

import type { BindingNetworking, BindingSpec } from "../../api/binding.ts";
import { keyOf, type ObjectRef } from "../../api/ref.ts";
import { command } from "../../common/command.ts";
import { canonicalJson } from "../../common/digest.ts";
import type { LiveTargetGroup } from "../model/live.ts";
import { bindingLabels, type StackId } from "../model/stack-id.ts";
import type { WantedBinding, WantedTargetGroup } from "../model/wanted.ts";
import { differencesOf } from "./describe.ts";
import { securityGroupId } from "./managed-group.ts";
import { pairBalancers, pairTargetGroups } from "./pairing.ts";
import { propagationMs } from "./propagation.ts";
import type { Scene } from "./scene.ts";
import { type Decision, type LiveBinding, type Step, step, type Wait, waitForAws, waitOut } from "./step.ts";
import { groupsInUse, nameTargetGroup } from "./target-groups.ts";

export const nameBinding = (binding: Pick<LiveBinding, "namespace" | "name">): string =>
  `TargetGroupBinding ${keyOf(binding)}`;

function specOf(scene: Scene, wanted: WantedTargetGroup, binding: WantedBinding, arn: string): BindingSpec {
  const ingress = binding.networking?.ingress?.map(({ from, ports }) => ({
    ports,
    from: from.map((peer) =>
      peer.securityGroup ? { securityGroup: { groupID: securityGroupId(scene, peer.securityGroup.groupID) } } : peer,
    ),
  }));
  return {
    targetGroupARN: arn,
    targetType: wanted.targetType === "instance" ? "instance" : "ip",
    targetGroupProtocol: wanted.protocol,
    ipAddressType: wanted.ipAddressType,
    vpcID: scene.vpcId,
    serviceRef: binding.serviceRef,
    networking: ingress?.length ? { ingress } : undefined,
    nodeSelector: binding.nodeSelector,
    multiClusterTargetGroup: binding.multiClusterTargetGroup || undefined,
  };
}

function fieldsOf(spec: BindingSpec): Record<string, string> {
  return {
    service: `${spec.serviceRef.name}:${spec.serviceRef.port}`,
    networking: canonicalJson(spec.networking?.ingress ?? []),
    nodeSelector: canonicalJson(spec.nodeSelector ?? {}),
    multiClusterTargetGroup: String(spec.multiClusterTargetGroup ?? false),
  };
}

function leaving(binding: LiveBinding): Wait {
  return waitForAws({
    code: "BindingNotDeleted",
    resource: nameBinding(binding),
    evidence: `${nameBinding(binding)} is still being deleted.`,
    remedy: ["See why: ", command("kubectl", "describe", "targetgroupbinding", "-n", binding.namespace, binding.name)],
  });
}

function remove(binding: LiveBinding): Decision[] {
  if (binding.isDeleting) return [leaving(binding)];
  const deletion = step({
    action: "delete",
    resource: nameBinding(binding),
    role: "side",
    write: { operation: "DeleteBinding", input: binding },
    after: (live) => ({
      ...live,
      bindings: live.bindings.map((one) => (keyOf(one) === keyOf(binding) ? { ...one, isDeleting: true } : one)),
    }),
  });
  return [deletion, leaving(binding)];
}

export function createBinding(stack: StackId, binding: Omit<LiveBinding, "isDeleting">, owner?: ObjectRef): Step {
  return step({
    action: "create",
    resource: nameBinding(binding),
    owner,
    role: "side",
    write: { operation: "CreateBinding", input: { ...binding, labels: bindingLabels(stack) } },
    after: (live) => ({ ...live, bindings: [...live.bindings, { ...binding, isDeleting: false }] }),
  });
}

function bind(scene: Scene, wanted: WantedTargetGroup, group: LiveTargetGroup, isFrozen: boolean): Decision[] {
  if (!wanted.binding) return [];
  const spec = specOf(scene, wanted, wanted.binding, group.arn);
  const usual = { namespace: wanted.binding.namespace, name: group.name };
  const binding = scene.live.bindings.find((one) => one.spec.targetGroupARN === group.arn);
  if (!binding) {
    // The ARN of a binding cannot change, so one that outlived its group must first give up the name.
    const stale = scene.live.bindings.find((one) => keyOf(one) === keyOf(usual));
    return stale ? remove(stale) : [createBinding(scene.wanted.id, { ...usual, spec }, wanted.owner)];
  }
  if (binding.isDeleting) return [leaving(binding)];
  const differences = differencesOf(fieldsOf(binding.spec), fieldsOf(spec));
  if (differences.length === 0 || isFrozen) return [];
  const replaced = { ...binding, spec, awaitsRules: true };
  return [
    step({
      action: "update",
      resource: nameBinding(binding),
      differences,
      owner: wanted.owner,
      role: "side",
      write: { operation: "ReplaceBinding", input: replaced },
      after: (live) => ({ ...live, bindings: live.bindings.map((one) => (one === binding ? replaced : one)) }),
    }),
  ];
}

const sourceGroupsOf = (networking: BindingNetworking | undefined): string[] =>
  (networking?.ingress ?? []).flatMap(({ from }) => from.flatMap(({ securityGroup }) => securityGroup?.groupID ?? []));

/** A binding whose targets a load balancer with only these security groups could not reach yet. */
export function unreachedBy(scene: Scene, securityGroups: readonly string[]): LiveBinding | undefined {
  const source = scene.wanted.targetGroups
    .flatMap(({ binding }) => sourceGroupsOf(binding?.networking))
    .map((ref) => securityGroupId(scene, ref))
    .find((id) => securityGroups.includes(id));
  if (source === undefined) return undefined;
  const used = groupsInUse(scene);
  return scene.live.bindings.find(
    ({ spec, isDeleting, awaitsRules }) =>
      !isDeleting &&
      used.has(spec.targetGroupARN ?? "") &&
      (awaitsRules || !sourceGroupsOf(spec.networking).includes(source)),
  );
}

export function addBindings(scene: Scene): Decision[] {
  // Node rules would follow the subnets of a load balancer that is not being made.
  const isFrozen = pairBalancers(scene).some(({ held, wanted }) => held && wanted.securityGroups.length === 0);
  return pairTargetGroups(scene).flatMap(({ wanted, live, held }) =>
    live && !held ? bind(scene, wanted, live, isFrozen) : [],
  );
}

/** A group keeps its targets and its node rules until no node of the load balancer can still use it. */
function settling(scene: Scene, { spec, isDeleting }: LiveBinding): Wait | undefined {
  const group = scene.live.targetGroups.find(({ arn }) => arn === spec.targetGroupARN);
  const leastMs = propagationMs(scene);
  if (!group || isDeleting || leastMs === 0 || scene.live.balancers.length === 0) return undefined;
  const text = {
    code: "Draining",
    resource: nameTargetGroup(group),
    evidence: `Target group ${group.name} keeps its targets until the load balancer has stopped using it.`,
    remedy: "They are deregistered two minutes after its last rule has gone.",
  } as const;
  const leftMs = leastMs - scene.elapsedMs(`unused ${group.arn}`);
  return leftMs > 0 ? waitOut(text, leftMs) : undefined;
}

export function deleteBindings(scene: Scene): Decision[] {
  const used = groupsInUse(scene);
  return scene.live.bindings
    .filter(({ spec }) => !used.has(spec.targetGroupARN ?? ""))
    .flatMap((binding): Decision | Decision[] => settling(scene, binding) ?? remove(binding));
}
