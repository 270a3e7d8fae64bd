import type { Clock } from "../../src/common/clock.ts";

/** Processes that share these read the same time. */
export interface TimeScale {
  /** Simulated seconds in a real one. */
  readonly speed: number;
  /** The moment at which simulated and real time were equal. */
  readonly origin: number;
}

const longestTimerMs = 2 ** 31 - 1;

export function simulatedTime({ speed, origin }: TimeScale, realTime: number): number {
  return Math.round(origin + (realTime - origin) * speed);
}

export function scaledClock(scale: TimeScale): Clock {
  return {
    now: () => simulatedTime(scale, Date.now()),
    after(delayMs, action) {
      const timer = setTimeout(action, Math.min(Math.ceil(Math.max(0, delayMs) / scale.speed), longestTimerMs));
      return () => clearTimeout(timer);
    },
  };
}
