import type { Clock } from "../../common/clock.ts";
import type { HttpResponse } from "../../runtime/http.ts";

interface LivenessLimits {
  readonly inactivityMs: number;
  readonly failingMs: number;
  readonly startupMs: number;
}

/** Whether the loop is running. A replica that does not lead is always healthy. */
export class LivenessCheck {
  readonly #clock: Clock;
  readonly #limits: LivenessLimits;
  #leading: { activeAt: number; goodUntil: number; failure: string | undefined } | undefined;

  constructor(clock: Clock, limits: LivenessLimits) {
    this.#clock = clock;
    this.#limits = limits;
  }

  startLeading(): void {
    const now = this.#clock.now();
    this.#leading = { activeAt: now, goodUntil: now + this.#limits.startupMs, failure: undefined };
  }

  stopLeading(): void {
    this.#leading = undefined;
  }

  iterationEnded(failure: string | undefined): void {
    if (!this.#leading) return;
    const now = this.#clock.now();
    const goodUntil = failure === undefined ? now + this.#limits.failingMs : this.#leading.goodUntil;
    this.#leading = { activeAt: now, goodUntil, failure };
  }

  answer(): HttpResponse {
    const leading = this.#leading;
    const now = this.#clock.now();
    if (leading && now - leading.activeAt > this.#limits.inactivityMs) {
      return {
        status: 500,
        body: `Error: no loop iteration has ended for ${Math.round((now - leading.activeAt) / 1000)}s`,
      };
    }
    if (leading && now > leading.goodUntil) {
      return { status: 500, body: `Error: ${leading.failure ?? "no loop iteration has succeeded in time"}` };
    }
    return { status: 200, body: "OK" };
  }
}
