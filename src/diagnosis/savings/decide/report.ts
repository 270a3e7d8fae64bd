import type { ConsolidationLevel } from "../../../scaling/down/decide/options.ts";
import type { Market, PriceSource } from "../../../scaling/prices/decide/prices.ts";
import type { NodeKind } from "./node-kind.ts";
import type { Obstacle } from "./obstacles.ts";
import type { OfferStep } from "./offers.ts";

/** A group that does not exist yet, and that a step puts nodes in. */
export interface SuggestedGroup {
  readonly instanceType: string;
  readonly market: Market;
  readonly architecture: string;
  readonly zones: readonly string[];
  /** Whose labels and taints it needs. */
  readonly like: NodeKind["origin"];
  readonly nodes: number;
}

/** One step of the ladder. It starts from the cluster as the steps before it leave it. */
export interface Rung {
  readonly step: "scale-down" | OfferStep;
  /** By how much the hourly bill falls, and what it is then. */
  readonly hourly: number;
  readonly billAfter: number;
  readonly evictions: number;
  readonly nodesRemoved: number;
  readonly nodesAdded: number;
  readonly groups: readonly SuggestedGroup[];
  /** False when no group that it could add has a price. */
  readonly isTried: boolean;
  /** Its evictions and nodes take the place of those of the step for Spot. Its saving comes on top. */
  readonly includesSpot: boolean;
  /** False when time ran out. It then saves at least this much. */
  readonly isComplete: boolean;
}

export interface Ladder {
  readonly rungs: readonly Rung[];
  readonly obstacles: readonly Obstacle[];
  /** What was not evaluated in full, as time ran out. */
  readonly unfinished: readonly (Rung["step"] | "obstacles")[];
}

/** The nodes of one group, NodePool or kind. */
export interface BillPart {
  readonly origin: NodeKind["origin"];
  readonly nodes: number;
  /** After discounts, and before commitments. */
  readonly hourly: number;
  readonly unpriced: number;
}

export interface AdvisedRung extends Rung {
  /** The flags that it needs and that the autoscaler lacks. */
  readonly flags: readonly string[];
  /** Sentences. */
  readonly how: readonly string[];
  readonly caveats: readonly string[];
}

export interface Savings extends Omit<Ladder, "rungs"> {
  readonly at: number;
  readonly currency: string;
  readonly sources: readonly PriceSource[];
  readonly level: ConsolidationLevel;
  readonly hourly: number;
  readonly bound: number | undefined;
  readonly parts: readonly BillPart[];
  /** What commitments add to the sum of the parts. Negative when they lower the bill. */
  readonly commitments: number;
  readonly rungs: readonly AdvisedRung[];
  /** Sentences. */
  readonly leftOut: readonly string[];
}
