import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/log.ts";

/**
 * - `idle`: the kind is not needed yet, and nothing is asked of the server.
 * - `listing`: the first list is under way.
 * - `live`: the cache follows the cluster.
 * - `interrupted`: the list or watch failed, and is being retried.
 * - `not-served`: the cluster has no such kind, as before its CRD is installed.
 * - `forbidden`: RBAC does not allow the list or the watch.
 */
export type CacheState = "idle" | "listing" | "live" | "interrupted" | "not-served" | "forbidden" | "stopped";

export interface Index<Kept> {
  get(value: string): Kept[];
}

type ChangeHandler<Kept> = (now: Kept | undefined, before: Kept | undefined, key: string) => void;

/** What one consumer keeps of the objects of one kind, by `namespace/name`. Kept values must not be changed. */
export interface Cache<Kept> {
  /** A complete list has been read. Until then the cache is unread, and what it lacks may well exist. */
  readonly synced: boolean;
  /** Synced, and the watch is alive. Otherwise the cache holds what was last seen. */
  readonly fresh: boolean;
  readonly state: CacheState;
  /** Why the cache is not fresh, with the remedy. */
  readonly problem: string | undefined;
  /** The objects on which `trim` threw, with its message. Their last good form, if any, stays in the cache. */
  readonly unreadable: ReadonlyMap<string, string>;
  readonly size: number;
  get(key: string): Kept | undefined;
  keys(): string[];
  values(): Kept[];
  index(valuesOf: (kept: Kept) => readonly string[]): Index<Kept>;
  /** Called when a kept form differs. A recreated object is a deletion, then an addition. The result unsubscribes. */
  onChange(handler: ChangeHandler<Kept>): () => void;
  onState(handler: (state: CacheState) => void): () => void;
  /** Waits for the outcome of the first list, good or bad. */
  settled(): Promise<void>;
  /** Waits until the cache has caught up with a write of ours. False when it has not within the time. */
  seen(resourceVersion: string | undefined, timeoutMs?: number): Promise<boolean>;
  /** Ends this cache, and its watch unless another cache shares it. */
  stop(): void;
}

/** The side of a cache that its reflector writes to. */
export interface Sink<Raw> {
  put(key: string, raw: Raw): void;
  remove(key: string): void;
  /** All changes up to this version have been passed on, beginning with a complete list. */
  reached(resourceVersion: string): void;
  setState(state: CacheState, problem?: string): void;
}

interface IndexData<Kept> {
  readonly valuesOf: (kept: Kept) => readonly string[];
  /** Most values belong to one object, for which a Set would cost many times its key. */
  readonly keys: Map<string, string | Set<string>>;
}

export class TransformedCache<Raw, Kept> implements Cache<Kept>, Sink<Raw> {
  state: CacheState = "listing";
  problem: string | undefined;
  readonly unreadable = new Map<string, string>();
  readonly #trim: (raw: Raw) => Kept | undefined;
  readonly #log: Logger;
  readonly #detach: () => void;
  readonly #items = new Map<string, Kept>();
  readonly #indexes: IndexData<Kept>[] = [];
  readonly #changeHandlers = new Set<ChangeHandler<Kept>>();
  readonly #stateHandlers = new Set<(state: CacheState) => void>();
  readonly #waiters = new Set<() => void>();
  #version: string | undefined;

  constructor(trim: (raw: Raw) => Kept | undefined, log: Logger, detach: () => void) {
    this.#trim = trim;
    this.#log = log;
    this.#detach = detach;
  }

  get synced(): boolean {
    return this.#version !== undefined;
  }

  get fresh(): boolean {
    return this.state === "live";
  }

  get size(): number {
    return this.#items.size;
  }

  get(key: string): Kept | undefined {
    return this.#items.get(key);
  }

  keys(): string[] {
    return [...this.#items.keys()];
  }

  values(): Kept[] {
    return [...this.#items.values()];
  }

  index(valuesOf: (kept: Kept) => readonly string[]): Index<Kept> {
    const index: IndexData<Kept> = { valuesOf, keys: new Map() };
    this.#indexes.push(index);
    for (const [key, kept] of this.#items) this.#isolate(key, () => link(index, key, kept));
    return {
      get: (value) => {
        const keys = index.keys.get(value) ?? [];
        return (typeof keys === "string" ? [keys] : [...keys])
          .map((key) => this.#items.get(key))
          .filter((kept) => kept !== undefined);
      },
    };
  }

  onChange(handler: ChangeHandler<Kept>): () => void {
    this.#changeHandlers.add(handler);
    return () => this.#changeHandlers.delete(handler);
  }

  onState(handler: (state: CacheState) => void): () => void {
    this.#stateHandlers.add(handler);
    return () => this.#stateHandlers.delete(handler);
  }

  async settled(): Promise<void> {
    await this.#until(() => this.state !== "listing");
  }

  seen(resourceVersion: string | undefined, timeoutMs = 5000): Promise<boolean> {
    return this.#until(() => this.#version !== undefined && isAtLeast(this.#version, resourceVersion ?? ""), timeoutMs);
  }

  stop(): void {
    this.#detach();
    this.setState("stopped");
  }

  put(key: string, raw: Raw): void {
    let kept: Kept | undefined;
    try {
      kept = this.#trim(raw);
    } catch (error) {
      const reason = messageOf(error);
      if (this.unreadable.get(key) !== reason) this.#log.warn({ key, error: reason }, "cannot read an object");
      this.unreadable.set(key, reason);
      return;
    }
    this.#store(key, kept);
  }

  remove(key: string): void {
    this.#store(key, undefined);
  }

  reached(resourceVersion: string): void {
    this.#version = resourceVersion;
    for (const check of this.#waiters) check();
  }

  setState(state: CacheState, problem?: string): void {
    this.problem = problem;
    if (state === this.state) return;
    this.state = state;
    for (const check of this.#waiters) check();
    for (const handler of this.#stateHandlers) this.#isolate(undefined, () => handler(state));
  }

  #store(key: string, now: Kept | undefined): void {
    this.unreadable.delete(key);
    const before = this.#items.get(key);
    if (isDeepStrictEqual(now, before)) return;
    if (now === undefined) this.#items.delete(key);
    else this.#items.set(key, now);
    for (const index of this.#indexes) {
      if (before !== undefined) this.#isolate(key, () => unlink(index, key, before));
      if (now !== undefined) this.#isolate(key, () => link(index, key, now));
    }
    for (const handler of this.#changeHandlers) this.#isolate(key, () => handler(now, before, key));
  }

  /** One consumer's fault must not reach the watch or other consumers. */
  #isolate(key: string | undefined, action: () => unknown): void {
    const report = (error: unknown): void => this.#log.error({ key, err: error }, "a cache handler failed");
    try {
      const result = action();
      if (result instanceof Promise) result.catch(report);
    } catch (error) {
      report(error);
    }
  }

  #until(condition: () => boolean, timeoutMs?: number): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(check);
        resolve(condition());
      };
      const check = (): void => {
        if (condition() || this.state === "stopped") finish();
      };
      const timer = timeoutMs === undefined ? undefined : setTimeout(finish, timeoutMs);
      this.#waiters.add(check);
      check();
    });
  }
}

function link<Kept>({ valuesOf, keys }: IndexData<Kept>, key: string, kept: Kept): void {
  for (const value of valuesOf(kept)) {
    const known = keys.get(value) ?? key;
    if (typeof known !== "string") known.add(key);
    else keys.set(value, known === key ? key : new Set([known, key]));
  }
}

function unlink<Kept>({ valuesOf, keys }: IndexData<Kept>, key: string, kept: Kept): void {
  for (const value of valuesOf(kept)) {
    const known = keys.get(value);
    if (known instanceof Set) known.delete(key);
    if (known instanceof Set ? known.size === 0 : known === key) keys.delete(value);
  }
}

/** Versions of one kind are decimal counters, too large for a double. */
function isAtLeast(version: string, wanted: string): boolean {
  return version.length === wanted.length ? version >= wanted : version.length > wanted.length;
}
