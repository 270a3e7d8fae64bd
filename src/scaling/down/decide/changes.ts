import type { Cause, Change } from "../../../changes/change.ts";
import { countOf } from "../../../common/text.ts";
import { nodeRef } from "../../fit/objects.ts";
import { groupChanges } from "../../groups/changes.ts";
import type { Candidate } from "./unneeded-nodes.ts";

export function causeOf({ node, evictable, share, cause }: Candidate): Cause {
  if (cause !== undefined) return { kind: "demand", detail: cause };
  const state = node.ready ? `${Math.round(share * 100)}% used` : "unready";
  const fit = `its ${countOf(evictable.length, "pod")} can run elsewhere`;
  return { kind: "demand", detail: `node ${node.name} is ${evictable.length === 0 ? "empty" : `${state} and ${fit}`}` };
}

/** The write that ends a removal, as dry runs and plans show it. */
export function changeOf(candidate: Candidate): Change {
  const { group, member, node } = candidate;
  return groupChanges.terminate(group.name, member.instanceId, { cause: causeOf(candidate), subject: nodeRef(node) });
}
