import type { ScaleDownInput } from "../../down/decide/input.ts";
import type { MoveReason } from "../../down/decide/removal-reason.ts";
import type { UnremovableReason } from "../../down/decide/unremovable-reason.ts";
import type { Pod } from "../../fit/index.ts";
import type { TrackedLaunches } from "../../launches/decide/track.ts";
import type { ScaleUpInput } from "../../up/decide/input.ts";
import type { ScaleUpRequest } from "../../up/decide/requests.ts";

export type { MoveReason };

/** Some nodes, and the zero or more new ones that replace them. */
export interface ProposedMove {
  readonly reason: MoveReason;
  /** The names of the old nodes, in the order in which to drain them. */
  readonly nodes: readonly string[];
  /** Empty when the pods fit the nodes that stay. */
  readonly requests: readonly ScaleUpRequest[];
  /** The pods of all the old nodes, in the order of eviction in which the scheduler finds room for each. */
  readonly evictions: readonly Pod[];
  /** The `workloadKey` of each kind of pod that it evicts. */
  readonly workloads: readonly string[];
  /** By how much the whole hourly bill falls. Undefined when a price is unknown, which only a retirement allows. */
  readonly saving: number | undefined;
  /** Completes "because ...". */
  readonly cause: string;
  /** Where a rehearsal put the successor of each pod, by node name, and the new nodes among those. */
  readonly rehearsed?: {
    readonly added: readonly { readonly name: string; readonly group: string; readonly zone: string }[];
    readonly placements: ReadonlyMap<Pod, string>;
  };
}

/** Why a node is not replaced. Its text does not change between iterations while the cluster stays the same. */
export interface Verdict extends UnremovableReason {
  /** What the best move that was found for the node would save each hour, where one was found. */
  readonly saving?: number;
  readonly evictions?: number;
}

/** A move that has begun. Its old nodes count as leaving, and room is kept for their pods. */
export interface MoveUnderWay {
  readonly reason: MoveReason;
  readonly nodes: readonly string[];
}

/** What earlier moves and interruptions rule out or make dearer. */
export interface MoveHistory {
  /** By `workloadKey`, each with a clause: the workloads of moves that failed or were fruitless, while they back off. */
  readonly backedOff: ReadonlyMap<string, string>;
  /** By `workloadKey`: when a move last evicted one of its pods. An hour's worth is enough. */
  readonly movedAt: ReadonlyMap<string, number>;
  /** By group name: when one of its Spot instances was last interrupted. Half an hour's worth is enough. */
  readonly interruptedAt: ReadonlyMap<string, number>;
  /** The Spot groups that a move has just launched from with success. Another gets one node's pods at first. */
  readonly spotProven?: ReadonlySet<string>;
}

export const noHistory: MoveHistory = { backedOff: new Map(), movedAt: new Map(), interruptedAt: new Map() };

/** What the searches so far have found for one node. */
export interface NodeMemory {
  /** Undefined until a search has reached it. A large cluster is searched a part at a time. */
  readonly searchedAt?: number;
  readonly verdict?: Verdict;
  /** Since when some move of it has been worth making, without a break. */
  readonly gainSince?: number;
  readonly emptySince?: number;
  /** No move of it was near to paying. While that stays so, its verdict is not worked out again before then. */
  readonly freshUntil?: number;
  /** Its move looked good and was refused, so it is not tried again before then. */
  readonly restsUntil?: number;
}

/** What one plan hands to the next. It is not stored: losing it only makes savings wait again. */
export interface PlannerMemory {
  readonly nodes: ReadonlyMap<string, NodeMemory>;
  /** How many moves were under way or began. The end of one calls for a search. */
  readonly moves: number;
}

export const noMemory: PlannerMemory = { nodes: new Map(), moves: 0 };

/** The cluster as one iteration sees it. `up` and `down` share one `state`, which must have an open, empty fork. */
export interface MoveContext {
  /** With the prices. */
  readonly up: ScaleUpInput;
  /** This iteration's `ScaleUpPlan` will do. */
  readonly tracked: TrackedLaunches;
  readonly down: ScaleDownInput;
  readonly underWay: readonly MoveUnderWay[];
  readonly history: MoveHistory;
}

export interface MovePlannerInput extends MoveContext {
  /** Asked about each move that is due, the best first. A move that it does not object to is taken to begin. */
  readonly objection?: (move: ProposedMove) => UnremovableReason | undefined;
  /** As the previous plan returned it. Undefined asks "what if?": a gain need not have held for a while. */
  readonly memory: PlannerMemory | undefined;
}

export interface MovePlan {
  /** The best first. They share no node and no room, so any of them may be begun without the others. */
  readonly moves: readonly ProposedMove[];
  /** By node name, for the Ready nodes of the groups that consolidate, but those of moves. */
  readonly verdicts: ReadonlyMap<string, Verdict>;
  readonly memory: PlannerMemory;
}

/** The nodes to replace, for `replaceNodes`. */
export interface Replacement extends MoveUnderWay {
  /** Completes "because ...". Needed only for a retirement. */
  readonly cause?: string;
  /** The names of the nodes that were launched for it, once they are Ready. Then it may launch no more. */
  readonly launched?: readonly string[];
}
