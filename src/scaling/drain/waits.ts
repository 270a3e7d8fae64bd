import { seconds, sleep } from "../../common/clock.ts";
import type { DrainDeps } from "./deps.ts";

/** The node turned out to be needed. Nothing failed. The message is a clause. */
export class RemovalCancelled extends Error {
  override readonly name = "RemovalCancelled";
}

export async function pause({ clock, signal }: Pick<DrainDeps, "clock" | "signal">, ms: number): Promise<void> {
  await sleep(clock, ms, signal);
  signal.throwIfAborted();
}

/** Looks every second. False when `limitMs` has passed without the condition holding. */
export async function waitUntil(
  waiting: Pick<DrainDeps, "clock" | "signal">,
  limitMs: number,
  holds: () => boolean | Promise<boolean>,
): Promise<boolean> {
  const deadline = waiting.clock.now() + limitMs;
  while (!(await holds())) {
    const leftMs = deadline - waiting.clock.now();
    if (leftMs <= 0) return false;
    await pause(waiting, Math.min(seconds(1), leftMs));
  }
  return true;
}
