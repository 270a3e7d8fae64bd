/** How long conditions have held without a break. One that a complete reconcile does not ask about has ended. */
export class Timers {
  readonly #before: Readonly<Record<string, number>>;
  readonly #asked: Record<string, number> = {};
  readonly #now: number;
  readonly #present: () => number;

  /** @param present when a new timer starts. The write that it counts from may have waited long after `now`. */
  constructor(before: Readonly<Record<string, number>>, now: number, present = (): number => now) {
    this.#present = present;
    this.#before = before;
    this.#now = now;
  }

  /** When the condition was first seen. */
  startedAt(timer: string): number {
    this.#asked[timer] ??= this.#before[timer] ?? this.#present();
    return this.#asked[timer];
  }

  /** Without `mayStart`, one that is not running stays so. */
  readonly elapsedMs = (timer: string, mayStart = true): number =>
    mayStart || timer in this.#before || timer in this.#asked ? Math.max(0, this.#now - this.startedAt(timer)) : 0;

  toKeep(wasComplete: boolean): Record<string, number> {
    return wasComplete ? { ...this.#asked } : { ...this.#before, ...this.#asked };
  }
}
