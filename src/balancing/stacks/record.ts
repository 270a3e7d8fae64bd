import { z } from "zod";
import { sameValue } from "../../common/digest.ts";
import { messageOf } from "../../common/errors.ts";
import type { Logger } from "../../common/log.ts";
import { type StateFormat, type StateLocation, StateStore } from "../../kube/state.ts";
import { isStackKey } from "../model/stack-id.ts";

const texts = z.array(z.string()).readonly();
const byName = <T extends z.ZodType>(value: T): z.ZodRecord<z.ZodString, T> => z.record(z.string(), value);

const guard = z.object({
  key: z.string(),
  origin: z.object({ kind: z.string(), name: z.string() }).optional(),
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

const schema = z.object({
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
  isDeletionHeld: z.boolean().optional(),
  /** Like `settledModel`, while what it replaced may still be waiting to be deleted. */
  appliedModel: z.string().optional(),
  /** When Ballast began to make the stack, in milliseconds since the Unix epoch. */
  createdAt: z.number().optional(),
  /** As in `AccessReview`. */
  endedOverlaps: texts.optional(),
});

/** What AWS and the objects cannot tell of a stack. Without it Ballast undoes less, and waits longer. */
export type StackRecord = z.infer<typeof schema>;

export const stackFormat: StateFormat<StackRecord> = { name: "stack", version: 1, schema };

export const emptyStackRecord: StackRecord = {
  lastGood: {},
  owned: { tags: [], attributes: [] },
  secretDigests: {},
  timers: {},
  inputs: {},
};

/** Every stack's record, read once by each leader. What cannot be stored is still kept in memory. */
export class StackRecordStore {
  readonly #family: StateStore<StackRecord>;
  readonly #log: Logger;
  readonly #known = new Map<string, StackRecord>();
  readonly #unsaved = new Map<string, string>();
  #loading: Promise<void> | undefined;

  constructor(place: StateLocation, log: Logger) {
    this.#family = new StateStore(place, stackFormat);
    this.#log = log;
  }

  ready(): Promise<void> {
    this.#loading ??= this.#load().catch((error: unknown) => {
      this.#loading = undefined;
      throw error;
    });
    return this.#loading;
  }

  keys(): string[] {
    return [...this.#known.keys()];
  }

  get(stack: string): StackRecord | undefined {
    return this.#known.get(stack);
  }

  /** Why the stack's record is not stored, if it is not. */
  problem(stack: string): string | undefined {
    return this.#unsaved.get(stack);
  }

  update(stack: string, change: Partial<StackRecord>): Promise<void> {
    return this.set(stack, { ...emptyStackRecord, ...this.#known.get(stack), ...change });
  }

  async set(stack: string, record: StackRecord | undefined): Promise<void> {
    if (sameValue(record, this.#known.get(stack)) && !this.#unsaved.has(stack)) return;
    if (record) this.#known.set(stack, record);
    else this.#known.delete(stack);
    try {
      await (record ? this.#family.write(stack, record) : this.#family.delete(stack));
      this.#unsaved.delete(stack);
    } catch (error) {
      this.#unsaved.set(stack, messageOf(error));
    }
  }

  async #load(): Promise<void> {
    for (const [stack, stored] of await this.#family.list()) {
      if (!isStackKey(stack)) continue;
      if (stored.state === "read") this.#known.set(stack, stored.value);
      else if (stored.state !== "absent") this.#log.warn({ stack }, stored.reason);
    }
  }
}
