import type { ConsolidationLevel, GroupScaleDownOptions } from "../../down/decide/options.ts";
import type { Pod } from "../../fit/index.ts";

/** What a move must save each hour. */
export interface Level {
  /** For each eviction, in typical pods' hourly costs. */
  readonly eviction: number;
  /** As a share of the new nodes' price, for the time in which both old and new ones are paid for. */
  readonly overlap: number;
}

const hourMs = 3_600_000;

const gentle: Level = { eviction: 2, overlap: 0.1 };

export const levels: Record<ConsolidationLevel, Level> = {
  // A group may be switched off while one of its moves is under way.
  off: gentle,
  gentle,
  balanced: { eviction: 0.65, overlap: 0.05 },
  eager: { eviction: 0.1, overlap: 0.02 },
};

/** How long an empty node is kept for the next pods. */
export const emptyMsOf = ({ unneededMs }: GroupScaleDownOptions): number => unneededMs / 10;

/**
 * How long a gain must hold. Waiting costs more the more a move would save, so it is then shorter.
 * @param chargedShare the move's charges, as a share of its saving
 */
export const holdMsOf = ({ unneededMs }: GroupScaleDownOptions, chargedShare: number): number =>
  unneededMs * Math.min(1, Math.max(0.2, chargedShare));

/** Spare room is used again when demand returns. What a better type or market saves lasts, and counts this often. */
export const lastingWeight = 3;

/** The pause between searches. */
export const searchMsOf = ({ unneededMs }: GroupScaleDownOptions): number => Math.min(unneededMs / 10, 60_000);

interface EvictionFacts {
  readonly now: number;
  /** The hourly cost of a typical pod of the cluster, and of this one. */
  readonly typical: number;
  readonly worth: number;
  /** When a move last evicted a pod of its workload. */
  readonly movedAt: number | undefined;
}

/** What evicting the pod costs, before the level is applied. */
export function costOfEviction(pod: Pod, { now, typical, worth, movedAt }: EvictionFacts): number {
  const volumes = pod.shape.claims.length + pod.shape.disks.length > 0 ? 1 : 0;
  const again = movedAt !== undefined && now - movedAt < hourMs ? 0.25 : 0;
  // A Job loses its work. That counts for less and less, or a long one would keep a nearly empty node for good.
  const hoursLost = pod.owner?.kind === "Job" ? Math.max(0, now - (pod.readyAt ?? pod.createdAt)) / hourMs : 0;
  return typical * (1 + volumes + again) + worth * 0.25 * Math.log2(1 + hoursLost);
}
