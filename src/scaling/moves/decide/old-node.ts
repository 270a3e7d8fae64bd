import { keyOf } from "../../../api/ref.ts";
import type { Candidate } from "../../down/decide/unneeded-nodes.ts";
import type { NodeInfo, Pod } from "../../fit/index.ts";
import type { Purchase } from "../../prices/decide/prices.ts";
import type { GroupCandidate } from "../../up/decide/group-candidate.ts";
import type { PlannedCapacity } from "../../up/decide/planned-capacity.ts";
import type { PodEquivalenceGroup } from "../../up/decide/pod-groups.ts";

/** A node that nothing keeps, but for the need of room for its pods. */
export interface OldNode extends Candidate {
  readonly info: NodeInfo;
  readonly purchase: Purchase;
  /** The UIDs of its lone replicas, whose replacements start before any pod is evicted. */
  readonly surging: ReadonlySet<string>;
  /** Those of `evictable` that are not terminating already. */
  readonly evictions: readonly Pod[];
  /** What those evictions must save each hour. */
  readonly charge: number;
  /** The share of its price that pays for room which further pods could use. */
  readonly spare: number;
}

/** As a clause, why the planner found no node for a pod. It holds no time or count that changes. */
export function describeSkip(
  podGroup: PodEquivalenceGroup,
  candidates: readonly GroupCandidate[],
  capacityPlan: PlannedCapacity,
  obstacles: ReadonlyMap<GroupCandidate, string>,
): string {
  for (const candidate of candidates) {
    const { name, maxSize } = candidate.group;
    const skip = candidate
      .answers(podGroup, capacityPlan, false)
      .find(({ answer }) => answer.kind !== "filter")?.answer;
    if (skip === undefined) continue;
    if (skip.kind === "maximum") return `group ${name} would exceed its maximum size of ${maxSize}`;
    if (skip.kind === "clusterLimit") return `the cluster would exceed --${skip.flag}`;
    if (skip.kind === "quota") return `group ${name} would exceed CapacityQuota ${skip.quota.name}`;
    return obstacles.get(candidate) ?? `group ${name} cannot add a node for pod ${keyOf(podGroup.sample)} now`;
  }
  return `no group that may replace it suits pod ${keyOf(podGroup.sample)}`;
}
