import { Counter, Gauge, type Registry } from "prom-client";
import { qualifiedName, type Resource } from "../api/resources.ts";
import type { KubeObject } from "../api/wire.ts";
import { createLogger, type Logger } from "../common/log.ts";
import { type Cache, TransformedCache } from "./cache.ts";
import type { ListOptions, ObjectName } from "./client.ts";
import { type ObjectSource, Reflector, type WatchTiming } from "./reflector.ts";

export type { Cache, CacheState, Index } from "./cache.ts";

interface WatchesOptions {
  readonly client: ObjectSource;
  readonly log: Logger;
  readonly metrics?: Registry;
  readonly timing?: Partial<WatchTiming>;
}

interface CacheOptions<T, Kept> extends ListOptions {
  /** What to keep of an object, or undefined for nothing. Other caches get the same `raw`: do not change it. */
  readonly trim: (raw: T) => Kept | undefined;
  /** `synced()` does not wait for this cache while its kind is not served or is forbidden. */
  readonly optional?: boolean;
  /** Of an optional cache. While this is false, a refusal is logged at debug and retried slowly. */
  readonly isNeeded?: () => boolean;
  /** The cache is idle until that one has been listed. It suits kinds whose CRDs are installed together. */
  readonly after?: Cache<unknown>;
}

interface Registration {
  readonly resource: string;
  readonly optional: boolean;
}

const defaultTiming: WatchTiming = {
  watchSeconds: 30,
  graceMs: 10_000,
  backoff: { baseMs: 100, maxMs: 15_000 },
  unneededRetryMs: 300_000,
};

interface Shared {
  readonly reflectors: Map<string, Reflector>;
  readonly caches: Map<Cache<unknown>, Registration>;
  readonly lists: Counter<"resource"> | undefined;
  running?: AbortSignal;
}

function share(metrics: Registry | undefined): Shared {
  const caches: Shared["caches"] = new Map();
  return { reflectors: new Map(), caches, lists: metrics && registerMetrics(metrics, caches) };
}

/** The process's caches. Those of the same kind and scope share one list and watch. */
export class Watches {
  readonly #options: WatchesOptions;
  readonly #shared: Shared;
  readonly #caches = new Map<Cache<unknown>, Registration>();
  readonly #waiters = new Set<() => void>();

  constructor(options: WatchesOptions, shared = share(options.metrics)) {
    this.#options = options;
    this.#shared = shared;
  }

  /** Shares these watches, but its `synced` and `problems` cover only the caches made through it. */
  part(): Watches {
    return new Watches(this.#options, this.#shared);
  }

  /** After `start`, joining a watch that others already use costs one more list. */
  cache<T extends KubeObject, Kept>(resource: Resource<T>, options: CacheOptions<T, Kept>): Cache<Kept> {
    const {
      trim,
      optional = false,
      isNeeded = (): boolean => true,
      after,
      labelSelector,
      fieldSelector,
      metadataOnly,
    } = options;
    const namespace = resource.namespaced ? options.namespace : undefined;
    const name = qualifiedName(resource);
    const id = JSON.stringify([
      resource.apiVersion,
      name,
      namespace || "",
      labelSelector || "",
      fieldSelector || "",
      !!metadataOnly,
    ]);
    const log = this.#options.log.child({ resource: name, namespace });
    const reflector =
      this.#shared.reflectors.get(id) ??
      new Reflector({
        client: this.#options.client,
        resource,
        scope: { namespace, labelSelector, fieldSelector, metadataOnly },
        timing: { ...defaultTiming, ...this.#options.timing },
        log,
        onList: () => this.#shared.lists?.inc({ resource: name }),
      });
    const cache: TransformedCache<T, Kept> = new TransformedCache(trim, log, () => {
      if (!this.#caches.delete(cache)) return;
      this.#shared.caches.delete(cache);
      reflector.detach(cache);
      if (reflector.unused) this.#shared.reflectors.delete(id);
    });
    // Later, so that the caches which this one wakes are waited for.
    cache.onState(() =>
      queueMicrotask(() => {
        for (const check of this.#waiters) check();
      }),
    );
    this.#shared.reflectors.set(id, reflector);
    this.#caches.set(cache, { resource: name, optional });
    this.#shared.caches.set(cache, { resource: name, optional });
    const attach = (): void => {
      const isFirst = reflector.unused;
      cache.setState("listing");
      reflector.attach(cache, { optional, isNeeded });
      if (this.#shared.running && isFirst) reflector.start();
    };
    if (this.#shared.running?.aborted) cache.stop();
    else if (!after || after.synced) attach();
    else {
      cache.setState("idle");
      after.onState((state) => state === "live" && cache.state === "idle" && attach());
    }
    return cache;
  }

  /** A cache of one named object. Nothing else of its kind is read, so RBAC may grant just that name. */
  object<T extends KubeObject, Kept>(
    resource: Resource<T>,
    { namespace, name }: ObjectName,
    trim: (raw: T) => Kept | undefined,
  ): Cache<Kept> {
    if (resource.namespaced && !namespace) throw new Error(`${resource.kind} ${name} needs a namespace`);
    const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`;
    return this.cache(resource, { namespace, fieldSelector, trim, optional: true });
  }

  /** Runs every watch until `signal` aborts. */
  start(signal: AbortSignal): void {
    if (this.#shared.running) throw new Error("the watches were started twice");
    this.#shared.running = signal;
    const stop = (): void => {
      for (const cache of this.#shared.caches.keys()) cache.stop();
    };
    signal.addEventListener("abort", stop, { once: true });
    if (signal.aborted) stop();
    for (const reflector of this.#shared.reflectors.values()) if (!reflector.unused) reflector.start();
  }

  /** Waits until every cache has been listed. False when the watches or `signal` stopped first. */
  synced(signal?: AbortSignal): Promise<boolean> {
    return new Promise((resolve) => {
      const check = (): void => {
        const stopped = this.#shared.running?.aborted || signal?.aborted;
        if (!stopped && ![...this.#caches].every(([cache, { optional }]) => isReady(cache, optional))) return;
        this.#waiters.delete(check);
        signal?.removeEventListener("abort", check);
        resolve(!stopped);
      };
      this.#waiters.add(check);
      signal?.addEventListener("abort", check);
      check();
    });
  }

  /** Waits for the outcome of every cache's first list, good or bad. */
  async settled(): Promise<void> {
    const caches = (): Cache<unknown>[] => [...this.#caches.keys()];
    // One list can end another cache's idleness.
    while (caches().some(({ state }) => state === "listing")) await Promise.all(caches().map((one) => one.settled()));
  }

  /** What keeps caches from being fresh, with remedies. An optional kind that is not installed is no problem. */
  problems(): string[] {
    const troubled = [...this.#caches].filter(([cache, { optional }]) => !(optional && cache.state === "not-served"));
    return [...new Set(troubled.flatMap(([cache]) => cache.problem ?? []))];
  }

  /** The problems that only a person can fix, of the caches that cannot be done without. */
  refusals(): string[] {
    const refused = [...this.#caches].filter(([cache, { optional }]) => !optional && isRefused(cache));
    return [...new Set(refused.flatMap(([cache]) => cache.problem ?? []))];
  }
}

/** Stands in for the cache of a kind that is switched off. It stays empty and idle. */
export function unwatched<Kept>(): Cache<Kept> {
  const cache = new TransformedCache<never, Kept>(
    () => undefined,
    createLogger("silent"),
    () => {},
  );
  cache.setState("idle");
  return cache;
}

const isRefused = ({ state }: Cache<unknown>): boolean => state === "not-served" || state === "forbidden";

function isReady(cache: Cache<unknown>, optional: boolean): boolean {
  return cache.synced || cache.state === "idle" || (optional && isRefused(cache));
}

function registerMetrics(registry: Registry, caches: ReadonlyMap<Cache<unknown>, Registration>): Counter<"resource"> {
  new Gauge({
    name: "ballast_kube_caches",
    help: "Watch caches, by state.",
    labelNames: ["resource", "state"],
    registers: [registry],
    collect(): void {
      this.reset();
      for (const [{ state }, { resource }] of caches) this.inc({ resource, state });
    },
  });
  new Gauge({
    name: "awslbc_controller_cache_object_total",
    help: "Objects in the largest cache of each kind.",
    labelNames: ["resource"],
    registers: [registry],
    collect(): void {
      this.reset();
      const smallestFirst = [...caches].sort(([a], [b]) => a.size - b.size);
      for (const [{ size }, { resource }] of smallestFirst) this.set({ resource }, size);
    },
  });
  return new Counter({
    name: "ballast_kube_lists_total",
    help: "Complete lists read to fill or repair a watch cache.",
    labelNames: ["resource"],
    registers: [registry],
  });
}
