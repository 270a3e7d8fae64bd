import { type Drain, readPods } from "../drain/drain.ts";
import { RemovalCancelled } from "../drain/waits.ts";
import type { Node } from "../fit/index.ts";
import type { PodContext } from "./decide/blockers.ts";
import type { ScaleDownOptions } from "./decide/options.ts";
import { classifyPods, type PodsOnNode } from "./decide/recheck.ts";
import type { Candidate } from "./decide/unneeded-nodes.ts";
import type { ScaleDownDeps } from "./deps.ts";

/** What the steps of one node's removal work with. */
export interface Removal extends Omit<Drain, "workloads">, Pick<ScaleDownDeps, "workloads" | "traffic" | "lease"> {
  readonly policy: ScaleDownOptions;
  readonly candidate: Candidate;
  readonly expendableBelow: number;
  /** The Node as the cache shows it now. */
  cached(): Node | undefined;
  /** Why nothing may be removed just now. It may be temporary. */
  hold(): string | undefined;
  /** Why, by the loop's latest iteration, this node must stay. */
  objection(): string | undefined;
  /** Comes before the first write. Until then, a removal that is cancelled leaves no trace. */
  begin(): Promise<void>;
  terminate(): Promise<void>;
}

export const podContextOf = ({ policy, workloads, clock }: Removal): PodContext => ({
  policy,
  workloads,
  now: clock.now(),
});

export async function readPodsOnNode(removal: Removal): Promise<PodsOnNode> {
  const { candidate, expendableBelow } = removal;
  const podsOnNode = classifyPods(await readPods(removal), candidate.evictable, {
    ...podContextOf(removal),
    expendableBelow,
  });
  if (podsOnNode.objection !== undefined) throw new RemovalCancelled(podsOnNode.objection);
  return podsOnNode;
}
