import { suspend } from "../model/suspend.ts";

let moments = 0;

/** A point in the order of things. Unlike a time, no two are equal. */
export const nextSequence = (): number => ++moments;

/** The oldest reads that will do, as moments. */
export interface Freshness {
  readonly values: number;
  readonly failures: number;
}

interface Entry<T> {
  readonly askedAt: number;
  readonly done: Promise<void>;
  outcome?: { readonly value: T } | { readonly error: unknown };
}

/** The answers to one kind of question, by key. */
export class SuspendingCache<T> {
  readonly #load: (key: string) => Promise<T>;
  readonly #entries = new Map<string, Entry<T>>();

  constructor(load: (key: string) => Promise<T>) {
    this.#load = load;
  }

  get(key: string, fresh: Freshness): T {
    const entry = this.#entries.get(key);
    const outcome = entry?.outcome;
    const oldest = outcome && "error" in outcome ? fresh.failures : fresh.values;
    if (!entry || entry.askedAt < oldest) return suspend(() => this.#fetch(key));
    if (!outcome) return suspend(() => entry.done);
    if ("error" in outcome) throw outcome.error;
    return outcome.value;
  }

  clear(): void {
    this.#entries.clear();
  }

  #fetch(key: string): Promise<void> {
    const settle = (outcome: Entry<T>["outcome"]): void => {
      entry.outcome = outcome;
    };
    const done = this.#load(key).then(
      (value) => settle({ value }),
      (error: unknown) => settle({ error }),
    );
    const entry: Entry<T> = { askedAt: nextSequence(), done };
    this.#entries.set(key, entry);
    return done;
  }
}
