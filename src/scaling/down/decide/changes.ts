import type { Cause, Change } from "../../../changes/change.ts";
import { countOf } from "../../../common/text.ts";
import { nodeRef } from "../../fit/objects.ts";
import type { Candidate } from "./unneeded-nodes.ts";

export function causeOf({ node, evictable, share }: Candidate): Cause {
  const state = node.ready ? `${Math.round(share * 100)}% used` : "unready";
  const fit = `its ${countOf(evictable.length, "pod")} can run elsewhere`;
  return { kind: "demand", detail: `node ${node.name} is ${evictable.length === 0 ? "empty" : `${state} and ${fit}`}` };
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
