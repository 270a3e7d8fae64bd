import type { Clock } from "../../common/clock.ts";
import type { HttpResponse } from "../../runtime/http.ts";

export interface LivenessLimits {
  readonly inactivityMs: number;
  readonly failingMs: number;
  readonly startupMs: number;
}

/** Whether the loop is turning. A replica that does not lead is always healthy. */
export class LivenessCheck {
  readonly #clock: Clock;
  readonly #limits: LivenessLimits;
  #term: { activeAt: number; goodUntil: number; failure: string | undefined } | undefined;

  constructor(clock: Clock, limits: LivenessLimits) {
    this.#clock = clock;
    this.#limits = limits;
  }

  startLeading(): void {
    const now = this.#clock.now();
    this.#term = { activeAt: now, goodUntil: now + this.#limits.startupMs, failure: undefined };
  }

  stopLeading(): void {
    this.#term = undefined;
  }

  iterationEnded(failure: string | undefined): void {
    if (!this.#term) return;
    const now = this.#clock.now();
    const goodUntil = failure === undefined ? now + this.#limits.failingMs : this.#term.goodUntil;
    this.#term = { activeAt: now, goodUntil, failure };
  }

  answer(): HttpResponse {
    const term = this.#term;
    const now = this.#clock.now();
    if (term && now - term.activeAt > this.#limits.inactivityMs) {
      return { status: 500, body: `Error: no pass has ended for ${Math.round((now - term.activeAt) / 1000)}s` };
    }
    if (term && now > term.goodUntil) {
      return { status: 500, body: `Error: ${term.failure ?? "no pass has succeeded in time"}` };
    }
    return { status: 200, body: "OK" };
  }
}
