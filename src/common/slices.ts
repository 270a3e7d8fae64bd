import { setImmediate } from "node:timers/promises";

/** Work that offers to pause at each `yield`, so that pure code can share the thread without knowing the time. */
export type Sliced<T> = Generator<void, T, void>;

const sliceMs = 10;

/** Runs `work` to its end, and lets Lease renewal and admission run after every slice. */
export async function runSliced<T>(work: Sliced<T>): Promise<T> {
  let sliceEnd = performance.now() + sliceMs;
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
    if (performance.now() < sliceEnd) continue;
    await setImmediate();
    sliceEnd = performance.now() + sliceMs;
  }
}
