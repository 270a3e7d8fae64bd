// The TargetGroupBindings that a stack generates. One is never renamed, because pods' gates carry its name.

import type { BindingNetworking, BindingSpec } from "../../api/binding.ts";
import { keyOf, type ObjectRef } from "../../api/ref.ts";
import { filterRecord } from "../../common/collections.ts";
import { command } from "../../common/command.ts";
import { canonicalJson } from "../../common/digest.ts";
import type { DesiredBinding, DesiredTargetGroup } from "../model/desired.ts";
import type { LiveTargetGroup } from "../model/live.ts";
import { bindingLabels, isStackLabel, type StackId, type Tags } from "../model/stack-id.ts";
import { differencesOf } from "./describe.ts";
import type { DiffInput } from "./input.ts";
import { securityGroupId } from "./managed-group.ts";
import { holders, managedAttributeKeys } from "./managed-keys.ts";
import { pairBalancers, pairTargetGroups } from "./pairing.ts";
import { propagationMs } from "./propagation.ts";
import { type LiveBinding, type Step, type StepOrWait, step, type Wait, waitForAws, waitForTimer } from "./step.ts";
import { groupsInUse, nameTargetGroup } from "./target-groups.ts";

export const nameBinding = (binding: Pick<LiveBinding, "namespace" | "name">): string =>
  `TargetGroupBinding ${keyOf(binding)}`;

function specOf(diffInput: DiffInput, desired: DesiredTargetGroup, binding: DesiredBinding, arn: string): BindingSpec {
  const ingress = binding.networking?.ingress?.map(({ from, ports }) => ({
    ports,
    from: from.map((peer) =>
      peer.securityGroup
        ? { securityGroup: { groupID: securityGroupId(diffInput, peer.securityGroup.groupID) } }
        : peer,
    ),
  }));
  return {
    targetGroupARN: arn,
    targetType: desired.targetType === "instance" ? "instance" : "ip",
    targetGroupProtocol: desired.protocol,
    ipAddressType: desired.ipAddressType,
    vpcID: diffInput.vpcId,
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

function remove(binding: LiveBinding): StepOrWait[] {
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
    write: {
      operation: "CreateBinding",
      input: { ...binding, labels: { ...binding.labels, ...bindingLabels(stack) } },
    },
    after: (live) => ({ ...live, bindings: [...live.bindings, { ...binding, isDeleting: false }] }),
  });
}

/** A user's label must not give the binding to another stack. */
function metadataOf({ labels = {}, annotations }: DesiredBinding): Pick<LiveBinding, "labels" | "annotations"> {
  return { labels: filterRecord(labels, (key) => !isStackLabel(key)), annotations };
}

/** What others have put on the binding stays. */
function relabel({ owned }: DiffInput, desired: DesiredBinding, binding: LiveBinding, owner: ObjectRef): Step[] {
  const editOf = (part: "labels" | "annotations"): { after: Tags; patch: Record<string, string | null> } => {
    const [before, wanted] = [binding[part] ?? {}, metadataOf(desired)[part] ?? {}];
    const dropped = managedAttributeKeys(owned, holders.bindings(part)).filter(
      (key) => Object.hasOwn(before, key) && !Object.hasOwn(wanted, key) && !isStackLabel(key),
    );
    return {
      after: { ...filterRecord(before, (key) => !dropped.includes(key)), ...wanted },
      patch: {
        ...Object.fromEntries(dropped.map((key) => [key, null])),
        ...filterRecord(wanted, (key, value) => before[key] !== value),
      },
    };
  };
  const [labels, annotations] = [editOf("labels"), editOf("annotations")];
  const differences = [labels, annotations].flatMap(({ patch }, index) =>
    Object.entries(patch).map(([key, to]) => ({
      field: `${index === 0 ? "label" : "annotation"} ${key}`,
      from: (index === 0 ? binding.labels : binding.annotations)?.[key],
      to: to ?? undefined,
    })),
  );
  if (differences.length === 0) return [];
  const patch = { labels: labels.patch, annotations: annotations.patch };
  const edit = (one: LiveBinding): LiveBinding =>
    keyOf(one) === keyOf(binding) ? { ...one, labels: labels.after, annotations: annotations.after } : one;
  return [
    step({
      action: "update",
      resource: nameBinding(binding),
      differences,
      owner,
      role: "side",
      write: { operation: "RelabelBinding", input: { ...binding, patch } },
      after: (live) => ({ ...live, bindings: live.bindings.map(edit) }),
    }),
  ];
}

function bind(
  diffInput: DiffInput,
  desired: DesiredTargetGroup,
  group: LiveTargetGroup,
  isFrozen: boolean,
): StepOrWait[] {
  if (!desired.binding) return [];
  const spec = specOf(diffInput, desired, desired.binding, group.arn);
  const usual = { namespace: desired.binding.namespace, name: group.name, ...metadataOf(desired.binding) };
  const binding = diffInput.live.bindings.find((one) => one.spec.targetGroupARN === group.arn);
  if (!binding) {
    // The ARN of a binding cannot change, so one that outlived its group must first give up the name.
    const stale = diffInput.live.bindings.find((one) => keyOf(one) === keyOf(usual));
    return stale ? remove(stale) : [createBinding(diffInput.desired.id, { ...usual, spec }, desired.owner)];
  }
  if (binding.isDeleting) return [leaving(binding)];
  const differences = differencesOf(fieldsOf(binding.spec), fieldsOf(spec));
  const relabelling = relabel(diffInput, desired.binding, binding, desired.owner);
  if (differences.length === 0 || isFrozen) return relabelling;
  const replaced = { ...binding, spec, awaitsRules: true };
  return [
    step({
      action: "update",
      resource: nameBinding(binding),
      differences,
      owner: desired.owner,
      role: "side",
      write: { operation: "ReplaceBinding", input: replaced },
      after: (live) => ({ ...live, bindings: live.bindings.map((one) => (one === binding ? replaced : one)) }),
    }),
    ...relabelling,
  ];
}

const sourceGroupsOf = (networking: BindingNetworking | undefined): string[] =>
  (networking?.ingress ?? []).flatMap(({ from }) => from.flatMap(({ securityGroup }) => securityGroup?.groupID ?? []));

/** A binding whose targets a load balancer with only these security groups could not reach yet. */
export function unreachedBy(diffInput: DiffInput, securityGroups: readonly string[]): LiveBinding | undefined {
  const source = diffInput.desired.targetGroups
    .flatMap(({ binding }) => sourceGroupsOf(binding?.networking))
    .map((ref) => securityGroupId(diffInput, ref))
    .find((id) => securityGroups.includes(id));
  if (source === undefined) return undefined;
  const used = groupsInUse(diffInput);
  return diffInput.live.bindings.find(
    ({ spec, isDeleting, awaitsRules }) =>
      !isDeleting &&
      used.has(spec.targetGroupARN ?? "") &&
      (awaitsRules || !sourceGroupsOf(spec.networking).includes(source)),
  );
}

export function addBindings(diffInput: DiffInput): StepOrWait[] {
  // Node rules would follow the subnets of a load balancer that is not being made.
  const isFrozen = pairBalancers(diffInput).some(({ held, desired }) => held && desired.securityGroups.length === 0);
  return pairTargetGroups(diffInput).flatMap(({ desired, live, held }) =>
    live && !held ? bind(diffInput, desired, live, isFrozen) : [],
  );
}

/** A group keeps its targets and its node rules until no node of the load balancer can still use it. */
function settling(diffInput: DiffInput, { spec, isDeleting }: LiveBinding): Wait | undefined {
  const group = diffInput.live.targetGroups.find(({ arn }) => arn === spec.targetGroupARN);
  const leastMs = propagationMs(diffInput);
  if (!group || isDeleting || leastMs === 0 || diffInput.live.balancers.length === 0) return undefined;
  const text = {
    code: "Draining",
    resource: nameTargetGroup(group),
    evidence: `Target group ${group.name} keeps its targets until the load balancer has stopped using it.`,
    remedy: "They are deregistered two minutes after its last rule has gone.",
  } as const;
  const leftMs = leastMs - diffInput.elapsedMs(`unused ${group.arn}`);
  return leftMs > 0 ? waitForTimer(text, leftMs) : undefined;
}

export function deleteBindings(diffInput: DiffInput): StepOrWait[] {
  const used = groupsInUse(diffInput);
  return diffInput.live.bindings
    .filter(({ spec }) => !used.has(spec.targetGroupARN ?? ""))
    .flatMap((binding): StepOrWait | StepOrWait[] => settling(diffInput, binding) ?? remove(binding));
}
