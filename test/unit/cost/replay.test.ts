import { expect, test } from "vitest";
import { changesBetween, hourSeconds } from "../../../bench/cost/inputs.ts";
import { replay } from "../../../bench/cost/replay/run.ts";
import { seededInputs } from "../../../bench/cost/seeded-inputs.ts";
import { sides } from "../../../bench/cost/sides.ts";

// Ties between groups are broken at random, so each limit leaves room.
test("when a day's demand falls from its peak, the bill follows it down with few evictions, and then rests", async () => {
  const { types, events } = seededInputs("services", 1, 15);
  const [peak, night] = [14 * hourSeconds, 26 * hourSeconds];
  const at = (second, changes) => changes.map((event) => ({ ...event, second }));
  const { measured, steady, doubts } = await replay({
    ...{
      trace: "services",
      side: sides.ballast,
      flags: [],
      scoring: "LeastAllocated",
      from: 0.1,
      to: 0.75,
      holds: true,
    },
    events: [...at(0, changesBetween(events, -1, peak)), ...at(400, changesBetween(events, peak, night))],
    types: types.filter(({ name }) => /^m6a\.4?xlarge$/.test(name)),
    progress() {},
    signal: new AbortController().signal,
  });
  expect(doubts).toEqual([]);
  expect(measured.bill / measured.bound).toBeLessThan(1.45);
  expect(measured.evictions).toBeGreaterThan(0);
  expect(measured.evictions).toBeLessThan(70);
  expect(measured).toMatchObject({ stranded: 0, loneDownSeconds: 0 });
  expect(steady.bill / steady.bound).toBeLessThan(1.13);
  expect(steady).toMatchObject({ launches: 0, evictions: 0 });
});
