import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { mapLimited } from "../../src/common/concurrency.ts";

test("a failure drops the calls that have not started", async () => {
  let calls = 0;
  const denied = async () => {
    calls++;
    await setImmediate();
    throw new Error("denied");
  };
  await expect(mapLimited(Array(100).keys(), denied, 4)).rejects.toThrow("denied");
  for (let round = 0; round < 30; round++) await setImmediate();
  expect(calls).toBeLessThanOrEqual(8);
});
