import type { ObjectRef } from "../../../api/ref.ts";
import type { Cause, Change } from "../../../changes/change.ts";
import type { Problem } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { countOf, shellWord } from "../../../common/text.ts";
import type { Node } from "../../fit/index.ts";
import type { ShrinkableGroup } from "./input.ts";
import { type GroupPolicy, groupPolicy } from "./policy.ts";
import type { Plan } from "./schedule.ts";
import type { Candidate } from "./survey.ts";

export const nodeRef = ({ name, uid }: Node): ObjectRef => ({ apiVersion: "v1", kind: "Node", name, uid });

export function causeOf({ node, tenants, share }: Candidate): Cause {
  const state = node.ready ? `${Math.round(share * 100)}% used` : "unready";
  const fit = `its ${countOf(tenants.length, "pod")} can run elsewhere`;
  return { kind: "demand", detail: `node ${node.name} is ${tenants.length === 0 ? "empty" : `${state} and ${fit}`}` };
}

/** The write that ends a removal, as dry runs and plans show it. */
export function changeOf(candidate: Candidate): Change {
  return {
    action: "delete",
    operation: "TerminateInstanceInAutoScalingGroup",
    resource: `instance ${candidate.member.instanceId} of node group ${candidate.group.name}`,
    differences: [],
    cause: causeOf(candidate),
    subject: nodeRef(candidate.node),
  };
}

export function optionProblems(
  groups: readonly ShrinkableGroup[],
  defaults: GroupPolicy,
  subject: ObjectRef,
): Problem[] {
  return groups.flatMap((group) =>
    groupPolicy(group, defaults).bad.map(({ tag, error }) => ({
      code: "InvalidGroupOption",
      subject,
      evidence: `Tag ${tag} of group ${group.name} is ignored: ${error.fault}.`,
      remedy: error.remedy,
    })),
  );
}

export function rebalanceProblems({ kept }: Plan, subject: ObjectRef): Problem[] {
  const names = unique(kept.filter(({ reason }) => reason.code === "ZoneBalance").map(({ group }) => group.name));
  return names.map((name) => ({
    code: "ScaleDownHeldByRebalancing",
    subject,
    evidence: `Group ${name} keeps idle nodes, because AZRebalance would answer their removal by terminating busy ones.`,
    remedy: `Use one group for each zone, or run: aws autoscaling suspend-processes --auto-scaling-group-name ${shellWord(name)} --scaling-processes AZRebalance`,
  }));
}
