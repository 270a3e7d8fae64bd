import type { ImaginaryPods } from "../../fit/imaginary.ts";
import type { ClusterState, NodeShape, Pod } from "../../fit/index.ts";
import type { TargetGroupIndex } from "../../traffic/decide/target-group-index.ts";
import type { PodContext } from "./blockers.ts";
import type { RemovalHistory } from "./removal-history.ts";
import type { MoveReason } from "./removal-reason.ts";
import type { UnremovableReason } from "./unremovable-reason.ts";

/** An instance of a group, whether or not it has a Node. */
export interface GroupInstance {
  readonly instanceId: string;
  readonly zone: string;
  readonly nodeName: string | undefined;
  /** What it counts for in the desired capacity. */
  readonly weight: number;
  /** False when it is terminating, detaching or on standby. Such an instance is neither counted nor removed. */
  readonly active: boolean;
}

/** What scale-down needs to know of a node group. */
export interface ShrinkableGroup {
  readonly name: string;
  readonly minSize: number;
  readonly desired: number;
  readonly members: readonly GroupInstance[];
  readonly tags: Readonly<Record<string, string>>;
  /** AWS evens out its zones by terminating instances: AZRebalance is not suspended. */
  readonly rebalances: boolean;
  /** Why none of its nodes may go now, as a clause: `an instance refresh is under way`. */
  readonly hold: string | undefined;
  /** When it last grew. */
  readonly grewAt: number | undefined;
}

/** The lower bounds of `--cores-total` and `--memory-total`. */
export interface ClusterMinimums {
  readonly cores: number;
  readonly memoryBytes: number;
}

/** The node groups, as one loop iteration sees them. */
export interface ScaleDownGroups {
  readonly groups: readonly ShrinkableGroup[];
  /** Why no node may go now, as a clause: a read failed or is stale, or the cluster is unhealthy. */
  readonly hold: string | undefined;
  /** Nodes that are still starting, or that an open launch depends on. By name, each with a clause that says so. */
  readonly reserved: ReadonlyMap<string, string>;
  readonly minimums: ClusterMinimums;
  /** No removal may take the room that these have. */
  readonly imaginary?: readonly ImaginaryPods[];
  /** The nodes of atomic launches that fell short, each with its cause. An empty one is removed without a wait. */
  readonly undone?: ReadonlyMap<string, string>;
}

/** When each kind of thing last happened in a group. */
export interface CooldownTimes {
  readonly removedAt?: number;
  /** Holds back further drains, but not empty nodes. */
  readonly drainFailedAt?: number;
  readonly terminationFailedAt?: number;
}

/** An old node of a move. It is exempt from the utilisation threshold, the timers and the delay after add. */
export interface MovingNode {
  readonly removalReason: MoveReason;
  /** Completes "because ...". */
  readonly cause: string;
  readonly since: number;
  /** As a clause, while the move is not ready for its drain. Room is kept for its pods meanwhile. */
  readonly awaits: string | undefined;
  /** The move has begun to evict, and none of those pods may land on this node. */
  readonly closes: boolean;
  /** Another of its nodes has gone, so a budget that closes does not stop it. */
  readonly isCommitted: boolean;
}

/** All that scale-down decides from. Nodes go by name throughout. */
export interface ScaleDownInput extends PodContext {
  readonly state: ClusterState;
  readonly managed: ScaleDownGroups;
  /** Absent when the cluster has no load balancer. */
  readonly routes?: TargetGroupIndex;
  /** The nodes being removed, each with the disruptions that it draws from budgets when it is a drain. */
  readonly removing: ReadonlyMap<string, { readonly drains: boolean; readonly disruptions: readonly string[] }>;
  /** The old nodes of the moves under way. In the order of their drains. They count in budgets from the launch on. */
  readonly moving?: ReadonlyMap<string, MovingNode>;
  /** The nodes that those moves have launched, and that are not Ready yet. */
  readonly incoming?: readonly { readonly node: NodeShape; readonly daemons: readonly Pod[] }[];
  /** Nodes that a move launched and does not need, each with its cause. An empty one is removed without a wait. */
  readonly surplus?: ReadonlyMap<string, string>;
  /** Absent while no budget has a rate. */
  readonly pastRemovals?: RemovalHistory;
  readonly unneededSince: ReadonlyMap<string, number>;
  /** Nodes that are not evaluated again for a while. */
  readonly backedOff: ReadonlyMap<string, { readonly reason: UnremovableReason }>;
  /** By group name. */
  readonly history: ReadonlyMap<string, CooldownTimes>;
  readonly isOverdue: () => boolean;
}
