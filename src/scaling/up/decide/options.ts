import type { LaunchOptions } from "../../launches/decide/input.ts";
export const expanderNames = ["least-waste", "most-pods", "least-nodes", "random", "priority", "price"] as const;
export type ExpanderName = (typeof expanderNames)[number];

/** How far groups may differ and still share new nodes. */
export interface Similarity {
  readonly ignoredLabels: readonly string[];
  /** When there are any, they alone decide. */
  readonly onlyLabels: readonly string[];
  readonly memoryRatio: number;
  readonly allocatableRatio: number;
  readonly freeRatio: number;
}

/** An amount of cluster. */
export interface ResourceTotals {
  readonly nodes: number;
  readonly millicores: number;
  readonly memoryBytes: number;
}

/** The flags, as the deciding code reads them. */
export interface ScaleUpOptions extends LaunchOptions {
  readonly expanders: readonly ExpanderName[];
  readonly balances: boolean;
  /** `--consolidate` is on, so spare room on a new node is not lost. */
  readonly consolidates: boolean;
  readonly similarity: Similarity;
  readonly ceiling: ResourceTotals;
  readonly maxNodesPerPlan: number;
  readonly enforcesMinimum: boolean;
  readonly maxSurplus: number;
  readonly podDelayMs: number;
  readonly bypassedSchedulers: readonly string[];
  readonly allowedSchedulers: readonly string[];
  /** A pod that consumes a ProvisioningRequest gets nodes only through that. */
  readonly servesRequests: boolean;
}
