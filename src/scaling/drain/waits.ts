import { seconds, sleep } from "../../common/clock.ts";
import type { Drain } from "./drain.ts";

/** The node turned out to be needed. Nothing failed. The message is a clause. */
export class RemovalCancelled extends Error {
  override readonly name = "Reprieve";
}

export async function pause({ clock, signal }: Pick<Drain, "clock" | "signal">, ms: number): Promise<void> {
  await sleep(clock, ms, signal);
  signal.throwIfAborted();
}

/** Looks every second. False when `limitMs` has passed without the condition holding. */
export async function waitUntil(
  removal: Pick<Drain, "clock" | "signal">,
  limitMs: number,
  holds: () => boolean | Promise<boolean>,
): Promise<boolean> {
  const deadline = removal.clock.now() + limitMs;
  while (!(await holds())) {
    const leftMs = deadline - removal.clock.now();
    if (leftMs <= 0) return false;
    await pause(removal, Math.min(seconds(1), leftMs));
  }
  return true;
}
