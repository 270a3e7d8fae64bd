import type { ClusterState, Node, Pod } from "../../fit/index.ts";
import type { FailedActivity, NodeGroup, Template } from "../../groups/decide/group.ts";
import type { TaintRules } from "../../groups/decide/taints.ts";
import type { BoundPodTracker } from "../../launches/decide/bound-pod-tracker.ts";
import type { LaunchRecord } from "../../launches/decide/record.ts";
import type { ServedZones } from "../../traffic/decide/served-zones.ts";
import type { ScaleUpOptions } from "./options.ts";
import type { Priorities } from "./priorities.ts";
import type { Since } from "./since.ts";

/** Everything that scale-up decides from. Deciding updates `ledger`, `since` and `bindings`, and nothing else. */
export interface ScaleUpInput {
  readonly now: number;
  readonly policy: ScaleUpOptions;
  readonly state: ClusterState;
  readonly groups: readonly NodeGroup[];
  readonly templates: ReadonlyMap<string, readonly Template[]>;
  /** The recent failures of the groups that lack capacity which they should have, newest first. */
  readonly failures: ReadonlyMap<string, readonly FailedActivity[]>;
  /** As a clause, when a read has failed. Nothing is bought, terminated or judged meanwhile. */
  readonly stale: string | undefined;
  readonly taintRules: TaintRules;
  /** What a young node still lacks, as a clause. */
  readonly awaited: (node: Node) => string | undefined;
  /** Undefined for a pod that its load balancers, if it has any, may reach anywhere. */
  readonly servedZones: (pod: Pod) => ServedZones | undefined;
  readonly priorities: Priorities | undefined;
  readonly random: () => number;
  readonly record: LaunchRecord;
  readonly since: Since;
  readonly bindings: BoundPodTracker;
}
