import { constants } from "node:os";
import type { Teardown } from "./teardown.ts";

/** The user's request to stop. */
export class Interruption extends Error {
  override readonly name = "Interruption";
  /** As a shell would report it. */
  readonly exitCode: number;

  constructor(signal: NodeJS.Signals) {
    super(`Ended by ${signal}.`);
    this.exitCode = 128 + constants.signals[signal];
  }
}

const parentCheckMs = 500;

/** Calls `interrupt` on Ctrl-C, on SIGTERM, and when the terminal, the reader of our output or `npm start` has gone. */
export function onInterruption(interrupt: (reason: Interruption) => void, teardown: Teardown): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    const handler = (): void => interrupt(new Interruption(signal));
    process.on(signal, handler);
    teardown.add(() => process.off(signal, handler));
  }
  process.stdout.on("error", () => interrupt(new Interruption("SIGPIPE")));

  // A script may start a sandbox and leave, but npm leaves only when it is killed.
  if (process.env.npm_lifecycle_event !== "start") return;
  const parent = process.ppid;
  const timer = setInterval(() => process.ppid === parent || interrupt(new Interruption("SIGHUP")), parentCheckMs);
  teardown.add(() => clearInterval(timer));
}
