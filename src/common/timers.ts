/** When each of a stack's waits began. One that a complete pass does not ask about is over. */
export class Timers {
  readonly #before: Readonly<Record<string, number>>;
  readonly #asked: Record<string, number> = {};
  readonly #now: number;

  constructor(before: Readonly<Record<string, number>>, now: number) {
    this.#before = before;
    this.#now = now;
  }

  readonly elapsedMs = (timer: string): number => {
    const since = this.#asked[timer] ?? this.#before[timer] ?? this.#now;
    this.#asked[timer] = since;
    return Math.max(0, this.#now - since);
  };

  toKeep(passWasComplete: boolean): Record<string, number> {
    return passWasComplete ? { ...this.#asked } : { ...this.#before, ...this.#asked };
  }
}
