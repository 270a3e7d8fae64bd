// What upstream decides in its webhooks for a binding: its defaults, and whether it is valid.

import {
  type Binding,
  type BindingSpec,
  describeGroup,
  groupGoneCode,
  groupNameIn,
  removalCommand,
  type TargetGroupProtocol,
} from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import type { Requirement } from "../../../api/selector.ts";
import { pausedAnnotation } from "../../../api/well-known.ts";
import type { Problem } from "../../../changes/problem.ts";
import { quote } from "../../../common/text.ts";
import { stackOfLabels } from "../../model/stack-id.ts";
import { gateAnnotation, switchOf } from "./objects.ts";

/** A target group as AWS describes it. */
export interface GroupFacts {
  readonly arn: string;
  readonly targetType: string;
  readonly protocol: string | undefined;
  readonly ipAddressType: "ipv4" | "ipv6";
  readonly vpcId: string | undefined;
}
export const alreadyBoundCode = "TargetGroupAlreadyBound";
export const invalidCode = "InvalidBinding";

const protocols: readonly TargetGroupProtocol[] = ["HTTP", "HTTPS", "TCP", "TLS", "UDP", "TCP_UDP", "QUIC", "TCP_QUIC"];

/** False when the spec is known to agree with the target group, so that a restart need not ask again. */
export function needsFacts({ spec, generation, observedGeneration, labels }: Binding): boolean {
  if (!spec.targetGroupARN || !spec.targetType) return true;
  const isGenerated = stackOfLabels(labels) !== undefined && !!spec.ipAddressType && !!spec.vpcID;
  return !isGenerated && observedGeneration !== generation;
}

/** The fields that the spec leaves to the target group. */
export function defaultsOf(spec: BindingSpec, group: GroupFacts): Partial<BindingSpec> {
  const { arn, targetType, ipAddressType, vpcId } = group;
  const protocol = protocols.find((known) => known === group.protocol);
  return {
    ...(!spec.targetGroupARN && { targetGroupARN: arn }),
    ...(!spec.targetType && (targetType === "ip" || targetType === "instance") && { targetType }),
    ...(!spec.targetGroupProtocol && protocol && { targetGroupProtocol: protocol }),
    ...(!spec.ipAddressType && { ipAddressType }),
    ...(!spec.vpcID && vpcId && { vpcID: vpcId }),
  };
}

type Fault = readonly [evidence: string, remedy: string];

function isMalformed({ operator, values = [] }: Requirement): boolean {
  if (operator === "In" || operator === "NotIn") return values.length === 0;
  return !(operator === "Exists" || operator === "DoesNotExist") || values.length > 0;
}

function specFault(spec: BindingSpec): Fault | undefined {
  const { targetGroupARN: arn, targetType, nodeSelector } = spec;
  if (!arn && !spec.targetGroupName) return ["It names no target group.", "Set spec.targetGroupARN."];
  if (arn && !groupNameIn(arn)) {
    return [`${quote(arn)} is not the ARN of a target group.`, "Create the binding again with the group's whole ARN."];
  }
  if (targetType === "ip" && nodeSelector) {
    return ["spec.nodeSelector chooses nodes, but the targets are pods.", "Remove spec.nodeSelector."];
  }
  if (targetType === "instance" && spec.iamRoleArnToAssume) {
    return ["A target group in another account cannot hold this cluster's instances.", "Bind a group of type ip."];
  }
  if (spec.targetGroupProtocol?.includes("QUIC")) {
    return ["Ballast does not serve QUIC, so it leaves the targets as they are.", "Bind a group of another protocol."];
  }
  const malformed = nodeSelector?.matchExpressions?.find(isMalformed);
  return (
    malformed && [
      `The expression for ${quote(malformed.key)} in spec.nodeSelector cannot match.`,
      "Use In or NotIn with values, or Exists or DoesNotExist without.",
    ]
  );
}

function mismatch(spec: BindingSpec, group: GroupFacts): Fault | undefined {
  if (group.targetType !== "ip" && group.targetType !== "instance") {
    return [`The target group takes ${group.targetType} targets.`, "Bind a group of type ip or instance."];
  }
  const fields = [
    ["targetType", spec.targetType, group.targetType],
    ["ipAddressType", spec.ipAddressType, group.ipAddressType],
    ["vpcID", spec.vpcID, group.vpcId],
    ["targetGroupProtocol", spec.targetGroupProtocol, group.protocol],
  ] as const;
  const [field, declared, actual] = fields.find(([, declared, actual]) => declared && declared !== actual) ?? [];
  return (
    field && [
      `spec.${field} is ${declared}, but the target group's is ${actual}.`,
      `Create the binding again without spec.${field}, which Ballast then fills in.`,
    ]
  );
}

/** Why nothing may be written for a binding. With `group`, its defaults must have been filled in. */
export function validateBinding(binding: Binding, group?: GroupFacts): Problem | undefined {
  const fault = (group && mismatch(binding.spec, group)) ?? specFault(binding.spec);
  return fault && { code: invalidCode, subject: binding, evidence: fault[0], remedy: fault[1] };
}

/** Mistakes that do not keep a binding from working. */
export function bindingWarnings(binding: Binding): Problem[] {
  const warnings = [pausedAnnotation, gateAnnotation]
    .filter((annotation) => switchOf(binding, annotation) === "unreadable")
    .map(
      (annotation): Problem => ({
        code: "InvalidAnnotation",
        subject: binding,
        evidence: `${annotation} is neither true nor false, so it is taken as true.`,
        remedy: "Write true or false.",
      }),
    );
  const { targetGroupName: name, targetGroupARN: arn } = binding.spec;
  if (!name || !arn || name.toLowerCase() === groupNameIn(arn)?.toLowerCase()) return warnings;
  const evidence = `spec.targetGroupName is ${quote(name)}, but the binding stays with ${describeGroup(binding)}, which spec.targetGroupARN names.`;
  const remedy = "Remove spec.targetGroupName. For the other target group, create another binding.";
  return [...warnings, { code: "TargetGroupNameIgnored", subject: binding, evidence, remedy }];
}

export function isPaused(binding: Binding): boolean {
  return (switchOf(binding, pausedAnnotation) ?? false) !== false;
}

export function groupGone(binding: Binding): Problem {
  return {
    code: groupGoneCode,
    subject: binding,
    evidence: `TargetGroupBinding ${keyOf(binding)} names ${describeGroup(binding)}, which does not exist in AWS, so it holds no pod at a readiness gate.`,
    remedy: ["If it is no longer needed, remove it: ", removalCommand(binding)],
  };
}
