import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { keyOf } from "../api/ref.ts";
import { qualifiedName, type Resource } from "../api/resources.ts";
import type { KubeObject } from "../api/wire.ts";
import { type BackoffOptions, backoffDelay, withJitter } from "../common/backoff.ts";
import { sleep, systemClock } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { type Logger, WarnOnce } from "../common/log.ts";
import type { CacheState, Sink } from "./cache.ts";
import type { KubeClient, ListOptions } from "./client.ts";
import { isExpired, isForbidden, isNotFound } from "./errors.ts";

export interface WatchTiming {
  /** The server is asked to end each watch after one to two times this. */
  readonly watchSeconds: number;
  /** A watch that outlives its end by this much is taken for a dead connection. */
  readonly graceMs: number;
  readonly backoff: BackoffOptions;
  /** Between requests for a refused kind that nothing needs. */
  readonly unneededRetryMs: number;
}

/** How much a cache's owner depends on it. */
export interface Reliance {
  /** The owner can do without it. */
  readonly optional: boolean;
  /** While this is false, a refusal is not worth a warning or a quick retry. */
  readonly isNeeded: () => boolean;
}

/** Where a reflector's objects come from. */
export type ObjectSource = Pick<KubeClient, "pages" | "watch">;

interface ReflectorOptions {
  readonly client: ObjectSource;
  readonly resource: Resource;
  readonly scope: ListOptions;
  readonly timing: WatchTiming;
  readonly log: Logger;
  readonly onList: () => void;
}

const sliceMs = 10;
const failuresBeforeWarning = 4;

/** One list and watch, kept going through every failure, that passes each object to the caches that share it. */
export class Reflector {
  readonly #options: ReflectorOptions;
  readonly #sinks = new Map<Sink<KubeObject>, Reliance>();
  readonly #uids = new Map<string, string | undefined>();
  #run: AbortController | undefined;
  #version: string | undefined;
  #failures = 0;
  readonly #warning = new WarnOnce();
  #sliceEnd = 0;

  constructor(options: ReflectorOptions) {
    this.#options = options;
  }

  get unused(): boolean {
    return this.#sinks.size === 0;
  }

  attach(sink: Sink<KubeObject>, reliance: Reliance): void {
    this.#sinks.set(sink, reliance);
    // Raw objects are not kept, so a latecomer can only be filled by listing again.
    if (this.#run && this.#sinks.size > 1) this.start();
  }

  detach(sink: Sink<KubeObject>): void {
    this.#sinks.delete(sink);
    if (this.unused) this.#run?.abort();
  }

  start(): void {
    this.#run?.abort();
    this.#run = new AbortController();
    this.#version = undefined;
    void this.#follow(this.#run.signal);
  }

  async #follow(signal: AbortSignal): Promise<void> {
    // Caches that are added in one turn of the event loop share the first list.
    await yieldToEventLoop();
    while (!signal.aborted) {
      try {
        await (this.#version === undefined ? this.#list(signal) : this.#watch(this.#version, signal));
      } catch (error) {
        if (signal.aborted) return;
        await this.#backOff(this.#fail(error), signal);
      }
    }
  }

  async #backOff(state: CacheState, signal: AbortSignal): Promise<void> {
    const { backoff, unneededRetryMs } = this.#options.timing;
    const end = performance.now() + unneededRetryMs;
    await sleep(systemClock, withJitter(backoffDelay(backoff, this.#failures)), signal);
    while (!signal.aborted && this.#isUnmissed(state) && performance.now() < end) {
      await sleep(systemClock, backoff.maxMs, signal);
    }
  }

  #isUnmissed(state: CacheState): boolean {
    return state !== "interrupted" && ![...this.#sinks.values()].some(({ isNeeded }) => isNeeded());
  }

  async #list(signal: AbortSignal): Promise<void> {
    const { client, resource, scope, onList } = this.#options;
    const unseen = new Set(this.#uids.keys());
    let version = "";
    for await (const page of client.pages(resource, { ...scope, signal })) {
      version = page.resourceVersion;
      for (const object of page.items) {
        await this.#pause(signal);
        signal.throwIfAborted();
        unseen.delete(this.#put(object));
      }
    }
    // Only a complete list proves that something is gone.
    for (const key of unseen) {
      await this.#pause(signal);
      signal.throwIfAborted();
      this.#remove(key);
    }
    signal.throwIfAborted();
    onList();
    this.#reach(version);
    this.#announce("live", undefined, signal);
  }

  async #watch(resourceVersion: string, signal: AbortSignal): Promise<void> {
    const { client, resource, scope, timing } = this.#options;
    const timeoutSeconds = Math.floor(timing.watchSeconds * (1 + Math.random()));
    const timeoutMs = timeoutSeconds * 1000 + timing.graceMs;
    let openedAt = Number.POSITIVE_INFINITY;
    const onOpen = (): void => {
      openedAt = performance.now();
      this.#announce("live", undefined, signal);
    };
    const lasted = (): boolean => performance.now() - openedAt > 900;
    let progressed = false;
    try {
      const options = { ...scope, resourceVersion, timeoutSeconds, timeoutMs, signal, onOpen };
      for await (const { type, object } of client.watch(resource, options)) {
        await this.#pause(signal);
        signal.throwIfAborted();
        if (type === "DELETED") this.#remove(keyOf(object.metadata));
        else if (type !== "BOOKMARK") this.#put(object);
        // A handler may have restarted the reflector, whose new run must begin with a list.
        signal.throwIfAborted();
        this.#reach(object.metadata.resourceVersion ?? resourceVersion);
        progressed ||= type !== "BOOKMARK";
      }
    } finally {
      if (progressed || lasted()) this.#recover();
    }
    if (!progressed && !lasted()) throw new Error("the server closed the watch at once");
  }

  #put(object: KubeObject): string {
    const key = keyOf(object.metadata);
    const { uid } = object.metadata;
    if (this.#uids.has(key) && this.#uids.get(key) !== uid) this.#remove(key);
    if (!this.#uids.has(key)) this.#uids.set(key, uid);
    for (const sink of this.#sinks.keys()) sink.put(key, object);
    return key;
  }

  #remove(key: string): void {
    this.#uids.delete(key);
    for (const sink of this.#sinks.keys()) sink.remove(key);
  }

  #reach(version: string): void {
    this.#version = version;
    for (const sink of this.#sinks.keys()) sink.reached(version);
  }

  #announce(state: CacheState, problem: string | undefined, signal?: AbortSignal): void {
    if (!signal?.aborted) for (const sink of [...this.#sinks.keys()]) sink.setState(state, problem);
  }

  #fail(error: unknown): CacheState {
    const { resource, log } = this.#options;
    this.#failures++;
    const { state, problem } = diagnose(error, resource);
    // A watch that keeps failing may be stuck on its version, which a new list cures.
    const stuck = state === "interrupted" && this.#failures % 8 === 0;
    if (isExpired(error) || state === "not-served" || stuck) this.#version = undefined;
    const expected = state === "not-served" && [...this.#sinks.values()].every(({ optional }) => optional);
    const passing = state === "interrupted" && this.#failures < failuresBeforeWarning;
    log[expected || passing || this.#isUnmissed(state) ? "debug" : this.#warning.levelFor(state)](problem);
    this.#announce(state, problem);
    return state;
  }

  #recover(): void {
    if (this.#warning.reset()) this.#options.log.info("the watch has recovered");
    this.#failures = 0;
  }

  /** Lets Lease renewal and admission run during a burst of objects. */
  async #pause(signal: AbortSignal): Promise<void> {
    if (performance.now() < this.#sliceEnd) return;
    await yieldToEventLoop(undefined, { signal });
    this.#sliceEnd = performance.now() + sliceMs;
  }
}

function diagnose(error: unknown, resource: Resource): { state: CacheState; problem: string } {
  const name = qualifiedName(resource);
  if (isNotFound(error)) {
    const problem = `The cluster does not serve ${name} (${resource.apiVersion}). Install its CustomResourceDefinition.`;
    return { state: "not-served", problem };
  }
  if (isForbidden(error)) {
    const problem = `Not allowed to read ${name}: ${messageOf(error)}. Grant Ballast's role list and watch on it.`;
    return { state: "forbidden", problem };
  }
  return { state: "interrupted", problem: `Cannot follow ${name}: ${messageOf(error)}. Ballast keeps trying.` };
}
