// What is bought when part of the bill is not plain to see.
import { expect, test } from "vitest";
import { pricesFrom } from "../../../../src/scaling/prices/decide/prices.ts";
import { Scene, table } from "../planner/scene.ts";

const spot = { type: "m5.large", market: "spot" };
const blended = (base: number, more = {}) => ({
  ...{ type: "m5.large", market: "mixed", onDemand: { base, percent: 0 } },
  ...more,
});
const list = { onDemand: { "m5.large": 0.096 }, spot: { "m5.large": 0.035 } };
const hourlyOf = (scene) => scene.scaleUp().priced.map(({ hourly }) => Number(hourly.toFixed(4)));

test.each([
  ["On-Demand", { market: "on-demand" }, "spot"],
  ["of an unknown market", { market: "mixed" }, "spot"],
  ["Spot", { market: "spot" }, "m5.large"],
])("a committed sum is free to use only if no unpriced instance may use it: one that is %s", (_, running, chosen) => {
  const scene = new Scene("--expander=price").group("m5.large").group("spot", spot).group("c5.4xlarge", running);
  scene.prices = pricesFrom({ ...list, committed: { hourly: 5 } });
  scene.node("full", "c5.4xlarge", ["15900m"]).pending("web", 2, { cpu: "1500m" });
  expect(scene.buys()).toEqual({ [chosen]: 2 });
  expect(hourlyOf(scene)).toEqual([chosen === "spot" ? 0.07 : 0]);
});

test("Spot does not move to On-Demand for a committed sum that unpriced instances may use", () => {
  const scene = new Scene("--consolidate=eager").group("m5.large").group("spot", spot).group("c5.4xlarge");
  scene.prices = pricesFrom({ ...list, committed: { hourly: 5 } });
  scene.node("a", "spot", ["1500m"]);
  expect(scene.propose().said).toEqual(["a -> 1 m5.large"]);
  scene.node("full", "c5.4xlarge", ["15900m"]);
  expect(scene.propose().said).toEqual([]);
});

test.each([
  [{ "eks.amazonaws.com/capacityType": "ON_DEMAND" }, "m6a.large"],
  [{ "eks.amazonaws.com/capacityType": "SPOT" }, "m5.large"],
  [{}, "m6a.large"],
])("a blended group's node takes up a reservation unless its labels say Spot: %j", (labels, chosen) => {
  const scene = new Scene("--expander=price").group("m5.large").group("m6a.large");
  scene.group("blend", blended(1, { labels, maxSize: 1 })).node("full", "blend", ["1900m"]);
  scene.prices = pricesFrom({ ...table, reserved: { "m5.large": { count: 1 } } });
  expect(scene.pending("web", 1, { cpu: "1500m" }).buys()).toEqual({ [chosen]: 1 });
});

test.each([
  [blended(1), 1, "m6a.large", 0.0864],
  [blended(1), 20, "blend", 0.096 + 19 * 0.0336],
  [blended(3), 20, "blend", 3 * 0.096 + 17 * 0.0336],
  [blended(20), 20, "m6a.large", 20 * 0.0864],
])("launches are On-Demand only up to the group's base: %j, %i nodes", (group, nodes, chosen, hourly) => {
  const scene = new Scene("--expander=price").group("blend", group).group("m6a.large");
  expect(scene.pending("web", nodes, { cpu: "1500m" }).buys()).toEqual({ [chosen]: nodes });
  expect(hourlyOf(scene)).toEqual([expect.closeTo(hourly, 4)]);
});

test("a move into a group below its base saves what the split of markets gives", () => {
  const scene = new Scene("--consolidate=eager").group("blend", blended(1)).group("m5.2xlarge");
  scene.node("a", "m5.2xlarge", Array(4).fill("1500m"));
  expect(scene.propose()).toMatchObject({
    said: ["a -> 4 blend"],
    moves: [{ saving: expect.closeTo(0.384 - 0.096 - 3 * 0.0336, 6) }],
  });
});

test("a group has no price while one of its zones has none", () => {
  const scene = new Scene("--expander=price").group("m5.large").group("spot", { ...spot, zones: ["a", "b"] });
  const partial = { ...list, spot: { "m5.large": { a: 0.035 } } };
  scene.prices = pricesFrom(partial);
  expect(scene.pending("web", 1, { cpu: "1500m" }).buys()).toEqual({ "m5.large": 1 });
  scene.prices = pricesFrom(partial, { spotOfAws: partial.spot });
  expect(scene.buys()).toEqual({ spot: 1 });
});
