import { z } from "zod";

const texts = z.array(z.string()).readonly();
const byName = <T extends z.ZodType>(value: T): z.ZodRecord<z.ZodString, T> => z.record(z.string(), value);

const guard = z.object({
  key: z.string(),
  origin: z.object({ kind: z.string(), name: z.string(), parameters: z.string().optional() }).optional(),
  route: z.string().optional(),
});

const memberRecord = z.object({
  claims: byName(z.string()),
  rules: texts,
  guards: z.array(guard).readonly().optional(),
  behind: texts.optional(),
  skipsAuthentication: z.boolean().optional(),
  isLeaving: z.boolean().optional(),
});

export const stackRecordSchema = z.object({
  /** By member. */
  lastGood: byName(memberRecord),
  owned: z.object({ tags: texts, attributes: texts }),
  secretDigests: byName(z.string()),
  /** When each wait that is under way began, in milliseconds since the Unix epoch. */
  timers: byName(z.number()),
  /** A digest of the model that AWS last matched in full. While it is still the desired one, a difference is drift. */
  settledModel: z.string().optional(),
  /** For each object that shaped that model, a digest of each field, to tell which was edited. */
  inputs: byName(byName(z.string())),
  /** It has certificates in ACM, which outlast its load balancer. */
  hasCertificates: z.boolean().optional(),
  isDeletionHeld: z.boolean().optional(),
  /** Like `settledModel`, while what it replaced may still be waiting to be deleted. */
  appliedModel: z.string().optional(),
  /** When Ballast began to make the stack, in milliseconds since the Unix epoch. */
  createdAt: z.number().optional(),
  /** As in `AccessReview`. */
  endedOverlaps: texts.optional(),
  /** For each custom resource that shapes the stack, the start of its CRD's UID. */
  definitions: byName(z.string()).optional(),
});

/** What AWS and the objects cannot tell of a stack. Without it Ballast undoes less, and waits longer. */
export type StackRecord = z.infer<typeof stackRecordSchema>;

export const emptyStackRecord: StackRecord = {
  lastGood: {},
  owned: { tags: [], attributes: [] },
  secretDigests: {},
  timers: {},
  inputs: {},
};
