import { z } from "zod";
import { moveReasons } from "../../down/decide/removal-reason.ts";

const oldNode = z.object({ name: z.string(), instance: z.string(), group: z.string() });

const moveLaunch = z.object({
  /** Its ID in the launch record. */
  id: z.string(),
  group: z.string(),
  nodes: z.number(),
  units: z.number(),
  /** Where its nodes are needed, when that matters. */
  zone: z.string().optional(),
  /** Only so many of its nodes are needed. The others were launched to reach the zone. */
  needed: z.number().optional(),
});

const move = z.object({
  id: z.string(),
  reason: z.enum(moveReasons),
  /** Completes "because ...". */
  cause: z.string(),
  /** `stopped` is a retirement whose new node did not prove itself. It holds back the group's others. */
  stage: z.enum(["launching", "draining", "checking", "stopped"]),
  openedAt: z.number(),
  /** When the stage or its first drain began, or an old node last went. */
  steppedAt: z.number(),
  /** When its first drain began. */
  drainingSince: z.number().optional(),
  /** In the order of their drains. */
  nodes: z.array(oldNode),
  /** How many of them were gone when it was last looked at. */
  removed: z.number(),
  launches: z.array(moveLaunch),
  /** The new instances, once all are Ready. */
  instances: z.array(z.string()),
  evictions: z.number(),
  workloads: z.array(z.string()),
  /** Those of the workloads whose pods were all Ready before. */
  serving: z.array(z.string()),
  saving: z.number().optional(),
  /** For a retirement: what its group launched when it began. */
  revision: z.string().optional(),
});

/** `launch` holds moves back from launching in a group, and `removal` from removing its nodes. */
const backoff = z.object({
  of: z.enum(["launch", "removal", "node", "workload"]),
  key: z.string(),
  /** For a group: what it launched then. An edit lifts the back-off. */
  revision: z.string().optional(),
  count: z.number(),
  until: z.number(),
  /** A clause. */
  why: z.string(),
});

export const moveRecordSchema = z.object({
  moves: z.array(move),
  /** The launches of completed moves, while the launch record has them. The nodes of any other move's are surplus. */
  completed: z.array(z.string()),
  backoffs: z.array(backoff),
  /** The groups whose new nodes have lately taken over from old ones. */
  proofs: z.array(z.object({ group: z.string(), revision: z.string(), at: z.number() })),
  /** When a move last evicted a pod of each workload. */
  moved: z.array(z.object({ key: z.string(), at: z.number() })),
  /** When Spot last took an instance of each group. */
  interruptions: z.array(z.object({ key: z.string(), at: z.number() })),
});

/** What moves must remember across restarts. Only a copy, made by `structuredClone`, is ever edited. */
export type MoveRecord = z.infer<typeof moveRecordSchema>;
export type Move = z.infer<typeof move>;
export type MoveLaunch = z.infer<typeof moveLaunch>;
export type MoveBackoff = z.infer<typeof backoff>;

export const emptyMoveRecord = (): MoveRecord => ({
  moves: [],
  completed: [],
  backoffs: [],
  proofs: [],
  moved: [],
  interruptions: [],
});

/** It still has old nodes to remove. */
export const isUnderWay = ({ stage }: Move): boolean => stage === "launching" || stage === "draining";
