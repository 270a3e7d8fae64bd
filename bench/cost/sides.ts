import { type Inputs, type PricedType, soleTypes, type TraceName } from "./inputs.ts";

export interface Side {
  readonly title: string;
  readonly program: "ballast" | "karpenter" | "cluster-autoscaler";
  readonly types: "all" | "one";
  /** For Ballast: it is given the prices, and told to save. For Karpenter: the policy is `Balanced`, after 5 minutes. */
  readonly isBalanced: boolean;
}

export const sideNames = [
  "ballast",
  "karpenter",
  "karpenter-balanced",
  "ballast-one-group",
  "ballast-defaults",
  "cluster-autoscaler",
] as const;

export const sides: Record<(typeof sideNames)[number], Side> = {
  ballast: { title: "Ballast, all types", program: "ballast", types: "all", isBalanced: true },
  karpenter: { title: "Karpenter, defaults", program: "karpenter", types: "all", isBalanced: false },
  "karpenter-balanced": { title: "Karpenter, `Balanced`", program: "karpenter", types: "all", isBalanced: true },
  "ballast-one-group": { title: "Ballast, one group", program: "ballast", types: "one", isBalanced: true },
  "ballast-defaults": { title: "Ballast's defaults, one group", program: "ballast", types: "one", isBalanced: false },
  "cluster-autoscaler": {
    title: "Cluster Autoscaler, one group",
    program: "cluster-autoscaler",
    types: "one",
    isBalanced: false,
  },
};

export const savingFlags = ["--expander=price", "--consolidate=balanced"];
export const scoringStrategies = ["LeastAllocated", "MostAllocated"] as const;

/** What every kind of run takes. */
export interface RunOptions extends Inputs {
  readonly trace: TraceName;
  readonly side: Side;
  /** Further flags of the side's program. */
  readonly flags: readonly string[];
  readonly scoring: (typeof scoringStrategies)[number];
  /** The hours of the trace that are measured. */
  readonly from: number;
  readonly to: number;
  /** Afterwards, holds the demand for two hours and measures the second. */
  readonly holds: boolean;
  readonly progress: (message: string) => void;
  readonly signal: AbortSignal;
}

/** The bound is always that of all types. */
export const typesOffered = ({ side, types, trace }: RunOptions): readonly PricedType[] =>
  types.filter(({ name }) => side.types === "all" || name === soleTypes[trace]);
