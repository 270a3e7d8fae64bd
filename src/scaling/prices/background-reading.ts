import { backoffDelay } from "../../common/backoff.ts";
import { type Clock, minutes, seconds } from "../../common/clock.ts";
import { isTransient } from "../groups/lookups.ts";
import type { Answers } from "./aws-prices.ts";

export interface Reading<T> {
  /** When all of it was last read. What was asked for since is younger. */
  readonly at: number;
  readonly values: Readonly<Record<string, T>>;
}

interface Options<T> {
  readonly clock: Clock;
  readonly everyMs: number;
  read(names: readonly string[]): Answers<T>;
}

const retry = { baseMs: seconds(30), maxMs: minutes(10) };

/** Values that AWS gives by name, read beside the loop. A failure leaves the last good reading in place. */
export class BackgroundReading<T> {
  /** Replaced whole, so that no plan sees half of a new one. */
  reading: Reading<T> | undefined;
  /** Why the last attempt failed. */
  error: unknown;
  /** Settles when the attempt under way has ended, and never rejects. */
  running: Promise<void> | undefined;
  readonly #options: Options<T>;
  /** The names that AWS has answered for under this process, with or without a value. */
  #answered = new Set<string>();
  /** What a failed attempt had read, so that a long list gets through in the end. */
  readonly #partial = new Map<string, T | undefined>();
  #retryAt = 0;
  #failures = 0;

  constructor(options: Options<T>) {
    this.#options = options;
  }

  /** The reading is this process's own, and nothing has failed since. */
  get isCurrent(): boolean {
    return this.#answered.size > 0 && this.error === undefined;
  }

  /** It has missed a whole turn. */
  get isOverdue(): boolean {
    return this.#options.clock.now() - (this.reading?.at ?? 0) > 2 * this.#options.everyMs;
  }

  /** AWS has said that it has no value. */
  lacks(name: string): boolean {
    return this.#answered.has(name) && this.reading?.values[name] === undefined;
  }

  /** Starts to read what is new or due, and returns at once. */
  want(names: readonly string[]): void {
    const { clock, everyMs } = this.#options;
    const now = clock.now();
    const isWhole = this.#answered.size === 0 || now - (this.reading?.at ?? 0) >= everyMs;
    const due = isWhole ? names : names.filter((name) => !this.#answered.has(name));
    if (due.length === 0) this.error = undefined;
    if (due.length === 0 || this.running || now < this.#retryAt) return;
    this.running = this.#read(due)
      .then(
        () => this.#adopt(names, isWhole ? now : undefined),
        (error: unknown) => this.#fail(error),
      )
      .finally(() => {
        this.running = undefined;
      });
  }

  async #read(due: readonly string[]): Promise<void> {
    const unread = due.filter((name) => !this.#partial.has(name));
    for await (const [name, value] of this.#options.read(unread)) this.#partial.set(name, value);
  }

  /** Drops what is no longer wanted. */
  #adopt(names: readonly string[], wholeAt: number | undefined): void {
    const now = this.#options.clock.now();
    const valueFor = (name: string): T | undefined =>
      this.#partial.has(name) ? this.#partial.get(name) : this.reading?.values[name];
    const values: Record<string, T> = {};
    for (const name of names) {
      const value = valueFor(name);
      if (value !== undefined) values[name] = value;
    }
    this.reading = { at: wholeAt ?? this.reading?.at ?? now, values };
    this.#answered = new Set(names.filter((name) => this.#partial.has(name) || this.#answered.has(name)));
    this.#retryAt = this.#answered.size < names.length ? now + retry.baseMs : 0;
    this.#partial.clear();
    [this.error, this.#failures] = [undefined, 0];
  }

  #fail(error: unknown): void {
    const delayMs = isTransient(error) ? backoffDelay(retry, ++this.#failures) : retry.maxMs;
    [this.error, this.#retryAt] = [error, this.#options.clock.now() + delayMs];
  }
}
