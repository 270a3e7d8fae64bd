import { sameValue } from "../../common/digest.ts";
import { messageOf } from "../../common/errors.ts";
import type { Logger } from "../../common/log.ts";
import { type StateFormat, type StateLocation, StateStore } from "../../kube/state.ts";
import { isStackKey } from "../model/stack-id.ts";
import { emptyStackRecord, type StackRecord, stackRecordSchema } from "./decide/record.ts";

export const stackFormat: StateFormat<StackRecord> = { name: "stack", version: 1, schema: stackRecordSchema };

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
