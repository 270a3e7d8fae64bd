import { z } from "zod";
import { recordOf } from "../../drain/decide/annotations.ts";
import type { Node } from "../../fit/index.ts";
import { removalReasons } from "./removal-reason.ts";

const pastRemovalSchema = z.object({
  node: z.string(),
  group: z.string(),
  reason: z.enum(removalReasons),
  /** Those that were planned, until it has ended. */
  evictions: z.number(),
  /** When it began, and then when it ended. */
  at: z.number(),
  hasEnded: z.boolean(),
});

/** The voluntary removals that the rates of disruption budgets count. */
export const removalHistorySchema = z.object({
  removals: z.array(pastRemovalSchema).readonly(),
  /** An earlier record was lost then, so rates count as used up for one period. */
  lostAt: z.number().optional(),
});

export type PastRemoval = z.infer<typeof pastRemovalSchema>;
export type RemovalHistory = z.infer<typeof removalHistorySchema>;

/** The node's removal, if an earlier leader began it and counted it. */
export const resumedIn = (history: RemovalHistory | undefined, node: Node): PastRemoval | undefined =>
  recordOf(node.annotations) && history?.removals.findLast((past) => past.node === node.name && !past.hasEnded);
