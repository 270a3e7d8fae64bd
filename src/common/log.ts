import { type DestinationStream, type Logger, pino } from "pino";

export type { Logger };
export type LogLevel = "debug" | "info" | "warn" | "error" | "silent";

/** One JSON object a line. Info is for writes to AWS and start-up; whatever recurs unprompted is debug. */
export function createLogger(level: LogLevel, destination: DestinationStream = process.stderr): Logger {
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    destination,
  );
}

/** A failure is logged as a warning once, and at debug while it repeats. */
export class WarnOnce {
  #cause: string | undefined;

  /** A different `cause` is a new failure. */
  levelFor(cause = ""): "warn" | "debug" {
    const isRepeat = cause === this.#cause;
    this.#cause = cause;
    return isRepeat ? "debug" : "warn";
  }

  /** Call after a success. The result says whether a warning had been given. */
  reset(): boolean {
    const hadWarned = this.#cause !== undefined;
    this.#cause = undefined;
    return hadWarned;
  }
}
