import type { Problem } from "../../../changes/problem.ts";
import type { Timers } from "../../../common/timers.ts";
import type { ScaleDownInput } from "../../down/decide/input.ts";
import type { GroupScaleDownOptions } from "../../down/decide/options.ts";
import type { GroupNode } from "../../down/decide/sizes.ts";
import type { StartTimes } from "../../launches/decide/input.ts";
import type { GroupReadiness } from "../../launches/decide/readiness.ts";
import type { TrackedLaunches } from "../../launches/decide/track.ts";
import type { TargetHealthResult } from "../../traffic/decide/drain-blockers.ts";
import type { ScaleUpInput } from "../../up/decide/input.ts";
import type { PlannerMemory } from "./move.ts";
import type { Move, MoveRecord } from "./record.ts";

/** The images behind the Systems Manager parameters that launch templates name. Those unread are absent. */
export interface Images {
  /** By the ID of a launch source: what it would launch now. */
  readonly ofSource: ReadonlyMap<string, string>;
  readonly ofInstance: ReadonlyMap<string, string>;
}

/** What one iteration hands to the next, and does not store. Losing it only makes waits start again. */
export interface MovesMemory {
  readonly planner: PlannerMemory;
  readonly timers: StartTimes;
}

/** What moves decide from, beside their record. */
export interface MovesInput {
  readonly up: ScaleUpInput;
  /** This iteration's `ScaleUpPlan` will do. */
  readonly tracked: TrackedLaunches;
  /** Without what moves add to it. */
  readonly down: ScaleDownInput;
  readonly paused: boolean;
  /** As a clause, when no move may begin because the record cannot be relied on. */
  readonly hold: string | undefined;
  readonly images: Images;
  /** By ARN: the targets of the groups that have instances as targets, while a move waits for new nodes. */
  readonly targets: ReadonlyMap<string, TargetHealthResult>;
  /** Undefined asks "what if?": nothing need have held for a while. */
  readonly memory: MovesMemory | undefined;
}

/** Something that has just become of a move. */
export interface MoveEvent {
  readonly move: Move;
  readonly result: "started" | "completed" | "fruitless" | "abandoned";
  /** As a clause, for the last two. */
  readonly why?: string;
}

/** A problem of a node, or else of the groups in its `about`. */
export interface MoveProblem extends Omit<Problem, "subject"> {
  readonly node?: GroupNode["node"];
}

/** One step of all moves: its input, indexed, and what it has decided so far. */
export interface Step extends MovesInput {
  readonly draft: MoveRecord;
  readonly events: MoveEvent[];
  readonly timers: Timers;
  /** By node name. */
  readonly groupNodes: ReadonlyMap<string, GroupNode>;
  /** Both by group name. */
  readonly groups: ReadonlyMap<string, GroupReadiness>;
  readonly options: ReadonlyMap<string, GroupScaleDownOptions>;
}
