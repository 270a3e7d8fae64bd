import { expect, test } from "vitest";
import { sleep } from "../../src/common/clock.ts";
import { ManualClock } from "../support/manual-clock.ts";

test("a sleep ends when its time is up, or at once when aborted", async () => {
  const clock = new ManualClock(0);
  const stop = new AbortController();
  const woke: string[] = [];
  void sleep(clock, 100).then(() => woke.push(`timed at ${clock.now()}`));
  void sleep(clock, 900, stop.signal).then(() => woke.push(`aborted at ${clock.now()}`));
  await clock.advance(150);
  stop.abort();
  await clock.advance(1000);
  expect(woke).toEqual(["timed at 100", "aborted at 150"]);
});
