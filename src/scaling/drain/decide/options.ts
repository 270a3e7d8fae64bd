import type { Pod } from "../../fit/index.ts";

/** Pods from this priority up to the next tier's are evicted together. */
export interface DrainTier {
  readonly priority: number;
  /** The cap on their grace periods, or 0 for none. */
  readonly graceSeconds: number;
}

/** The flags that apply to every drain, whoever decided on it. */
export interface DrainOptions {
  readonly mostDrains: number;
  readonly recheckMs: number;
  readonly cordons: boolean;
  readonly afterTaintMs: number;
  readonly evictionMs: number;
  readonly replacementMs: number;
  readonly targetDrainMs: number;
  /** Undefined unless the user has set a limit, after which a pod is evicted whatever its targets do. */
  readonly podTargetDrainMs: number | undefined;
  /** Undefined to go by the type of load balancer. */
  readonly marginMs: number | undefined;
  readonly assumedDrainMs: number;
  readonly detachMs: number;
  /** At least one, lowest priority first. */
  readonly tiers: readonly DrainTier[];
  readonly evictsDaemons: { readonly whenEmpty: boolean; readonly whenOccupied: boolean };
}

/** As a flag would spell it: `1h30m`. */
export function describeDuration(ms: number): string {
  const parts = { h: Math.floor(ms / 3_600_000), m: Math.floor(ms / 60_000) % 60, s: (ms % 60_000) / 1000 };
  const written = Object.entries(parts).map(([unit, count]) => (count > 0 ? `${count}${unit}` : ""));
  return written.join("") || "0s";
}

/** A pod below the lowest tier belongs to it. */
export const tierOf = (pod: Pod, tiers: readonly DrainTier[]): DrainTier | undefined =>
  tiers.findLast(({ priority }) => priority <= pod.priority) ?? tiers[0];

export function graceSecondsOf(pod: Pod, tiers: readonly DrainTier[]): number {
  return Math.min(pod.traits.gracePeriodSeconds, tierOf(pod, tiers)?.graceSeconds || Number.POSITIVE_INFINITY);
}
