import { once } from "node:events";
import type { Registry } from "prom-client";
import { type BackoffOptions, backoffDelay, withJitter } from "../common/backoff.ts";
import type { Clock } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/log.ts";
import { type QueueMetrics, queueMetrics } from "./queue-metrics.ts";

const priorities = ["urgent", "normal", "bulk", "background"] as const;
export type Priority = (typeof priorities)[number];

export interface WorkContext {
  readonly priority: Priority;
  readonly signal: AbortSignal;
}

/** Asks for another reconcile, by default at the priority of this one. */
export interface Requeue {
  readonly againInMs: number;
  readonly priority?: Priority;
}

export interface WorkQueueOptions {
  readonly name: string;
  /** Unless there is only one, bulk and background keys together leave one free, and background keys half. */
  readonly workers: number;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics?: Registry;
  readonly backoff?: BackoffOptions;
  /** A key whose handler throws is retried with backoff. */
  readonly handle: (key: string, context: WorkContext) => Promise<Requeue | undefined> | Promise<void>;
  /** Replaces the warning that a failure otherwise logs. */
  readonly onError?: (key: string, error: unknown) => void;
}

interface QueueEntry {
  readonly priority: Priority;
  readonly since: number;
}

const defaultBackoff: BackoffOptions = { baseMs: 250, maxMs: 300_000 };
const overdueMs = 60_000;

/** Runs a handler for each key that is added: once however often it was added, and never twice at a time. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #metrics: QueueMetrics | undefined;
  /** The keys that a worker could take now, each with the time it began to wait. */
  readonly #ready: Record<Priority, Map<string, number>> = {
    urgent: new Map(),
    normal: new Map(),
    bulk: new Map(),
    background: new Map(),
  };
  /** Every waiting key: the ready ones, and those that were added while they ran. */
  readonly #waiting = new Map<string, QueueEntry>();
  readonly #running = new Map<string, QueueEntry>();
  readonly #delayed = new Map<string, { at: number; cancel: () => void }>();
  readonly #failed = new Map<string, { count: number; message: string; priority: Priority; cancel: () => void }>();
  readonly #idlers: (() => void)[] = [];
  #signal: AbortSignal | undefined;
  #dispatchPlanned = false;
  #tookOverdue = false;

  constructor(options: WorkQueueOptions) {
    if (!(options.workers >= 1)) throw new RangeError(`queue ${options.name} needs at least one worker`);
    this.#options = options;
    this.#metrics = options.metrics && queueMetrics(options.metrics);
    this.#metrics?.queues.set(options.name, () => ({
      depth: this.size,
      runningSeconds: [...this.#running.values()].map(({ since }) => this.#secondsSince(since)),
    }));
  }

  /** Keys that wait for a worker. Delayed ones do not count. */
  get size(): number {
    return this.#waiting.size;
  }

  /** Queues the key now, even if it was backing off. A key that already waits keeps the higher priority. */
  add(key: string, priority: Priority = "normal"): void {
    const failure = this.#failed.get(key);
    // A change resets the backoff; a periodic resync does not.
    if (failure && priority !== "background") failure.count = 0;
    this.#enqueue(key, priority);
  }

  /** Of several delays for one key and priority, the one that ends first counts. */
  addAfter(key: string, delayMs: number, priority: Priority = "normal"): void {
    const { clock } = this.#options;
    const id = `${priority} ${key}`;
    const at = clock.now() + delayMs;
    const earlier = this.#delayed.get(id);
    if (this.#signal?.aborted || (earlier && earlier.at <= at)) return;
    earlier?.cancel();
    const cancel = clock.after(delayMs, () => {
      this.#delayed.delete(id);
      this.#enqueue(key, priority);
    });
    this.#delayed.set(id, { at, cancel });
  }

  /** Works until `signal` aborts, then drops all delays and waits for the handlers that are running. */
  async run(signal: AbortSignal): Promise<void> {
    this.#signal = signal;
    this.#planDispatch();
    if (!signal.aborted) await once(signal, "abort");
    for (const timers of [this.#delayed, this.#failed]) {
      for (const { cancel } of timers.values()) cancel();
      timers.clear();
    }
    await this.idle();
  }

  /** Resolves when no key runs or waits for a worker. Delayed keys may remain. */
  idle(): Promise<void> {
    this.#planDispatch();
    return new Promise((resolve) => this.#idlers.push(resolve));
  }

  #enqueue(key: string, asked: Priority): void {
    const failure = this.#failed.get(key);
    failure?.cancel();
    const before = this.#waiting.get(key);
    // This reconcile replaces the retry that it cancels.
    const priority =
      priorities.find((one) => one === asked || one === before?.priority || one === failure?.priority) ?? asked;
    if (before?.priority === priority) return;
    if (before) this.#ready[before.priority].delete(key);
    else this.#metrics?.adds.inc({ name: this.#options.name });
    const since = before?.since ?? this.#options.clock.now();
    this.#waiting.set(key, { priority, since });
    if (!this.#running.has(key)) this.#ready[priority].set(key, since);
    this.#planDispatch();
  }

  /** Waiting for the next turn of the event loop merges a burst of adds, and lets I/O in between handlers. */
  #planDispatch(): void {
    if (this.#dispatchPlanned) return;
    this.#dispatchPlanned = true;
    setImmediate(() => {
      this.#dispatchPlanned = false;
      const signal = this.#signal;
      while (signal && !signal.aborted && this.#running.size < this.#options.workers) {
        const next = this.#next();
        if (!next) break;
        void this.#work(next.key, next, signal);
      }
      if (this.#running.size === 0 && (this.#waiting.size === 0 || signal?.aborted)) {
        for (const resolve of this.#idlers.splice(0)) resolve();
      }
    });
  }

  /** The highest priority goes first, but every other key taken is an overdue one, so that none starves. */
  #next(): (QueueEntry & { key: string }) | undefined {
    const { workers, clock } = this.#options;
    const running = (kind: Priority): number =>
      [...this.#running.values()].filter(({ priority }) => priority === kind).length;
    const isBulkFull = running("bulk") + running("background") >= Math.max(1, workers - 1);
    const isFull: Partial<Record<Priority, boolean>> = {
      bulk: isBulkFull,
      background: isBulkFull || running("background") >= Math.max(1, Math.floor(workers / 2)),
    };
    const heads = priorities.flatMap((priority) => {
      const [head] = this.#ready[priority];
      return head && !isFull[priority] ? [{ key: head[0], since: head[1], priority }] : [];
    });
    const [oldest] = heads.slice(1).sort((a, b) => a.since - b.since);
    this.#tookOverdue = !this.#tookOverdue && oldest !== undefined && clock.now() - oldest.since > overdueMs;
    return this.#tookOverdue ? oldest : heads[0];
  }

  async #work(key: string, { priority, since }: QueueEntry, signal: AbortSignal): Promise<void> {
    const { name, clock, handle } = this.#options;
    const started = clock.now();
    this.#ready[priority].delete(key);
    this.#waiting.delete(key);
    this.#running.set(key, { priority, since: started });
    this.#metrics?.waited.observe({ name }, this.#secondsSince(since));
    try {
      const again = await handle(key, { priority, signal });
      this.#failed.delete(key);
      this.#metrics?.reconciles.inc({ controller: name, result: again ? "requeue_after" : "success" });
      if (again) this.addAfter(key, again.againInMs, again.priority ?? priority);
    } catch (error) {
      if (!signal.aborted) this.#retry(key, priority, error);
    }
    this.#metrics?.worked.observe({ name }, this.#secondsSince(started));
    this.#running.delete(key);
    const waiting = this.#waiting.get(key);
    if (waiting) this.#ready[waiting.priority].set(key, waiting.since);
    this.#planDispatch();
  }

  #retry(key: string, priority: Priority, error: unknown): void {
    const { name, clock, log, onError, backoff = defaultBackoff } = this.#options;
    const before = this.#failed.get(key);
    const count = (before?.count ?? 0) + 1;
    const message = messageOf(error);
    const delayMs = withJitter(backoffDelay(backoff, count));
    const cancel = clock.after(delayMs, () => this.#enqueue(key, priority));
    this.#failed.set(key, { count, message, priority, cancel });
    this.#metrics?.retries.inc({ name });
    this.#metrics?.reconciles.inc({ controller: name, result: "error" });
    this.#metrics?.reconcileErrors.inc({ controller: name });
    if (this.#waiting.has(key)) this.#enqueue(key, priority);
    const level = onError || before?.message === message ? "debug" : "warn";
    log[level]({ queue: name, key, error: message, retryInMs: Math.round(delayMs) }, "work failed and will be retried");
    try {
      onError?.(key, error);
    } catch (fault) {
      log.error({ queue: name, key, err: fault }, "a failure could not be reported");
    }
  }

  #secondsSince(time: number): number {
    return Math.max(0, this.#options.clock.now() - time) / 1000;
  }
}
