import fc from "fast-check";
import { expect, test } from "vitest";
import { linearBound } from "../../../../src/scaling/prices/decide/bound.ts";
import { describeMoney } from "../../../../src/scaling/prices/decide/money.ts";
import { estimatedPrices, pricesFrom } from "../../../../src/scaling/prices/decide/prices.ts";
import { canCompare, priceOfLaunch } from "../../../../src/scaling/prices/decide/purchases.ts";
import { sized } from "./support.ts";

const list = {
  onDemand: { "m5.large": 0.1, "m5.xlarge": 0.2, "m6a.large": 0.08 },
  spot: { "m5.large": { a: 0.03, b: 0.04 }, "m6a.large": { b: 0.05 } },
};
const one = (name: string, market = "on-demand", zone?: string) => ({ type: sized(name), market, zone });
const many = (count: number, purchase) => Array(count).fill(purchase);

test("an unknown price is not zero", () => {
  const prices = pricesFrom(list);
  const unknown = [one("c5.large"), one("constructor"), one("m5.xlarge", "spot"), one("m6a.large", "spot", "a")];
  expect(unknown.map(prices.hourly)).toEqual(many(4, undefined));
  expect(prices.bill([...unknown, one("m5.large")])).toEqual({ hourly: 0.1, unpriced: 4 });
  expect(canCompare(prices, [one("m5.large")], [one("c5.large")])).toBe(false);
});

test("a family's discount replaces the market's, for On-Demand alone", () => {
  const { hourly } = pricesFrom({ ...list, discounts: { onDemand: 0.1, spot: 0.5, families: { m6a: 0.25 } } });
  expect([one("m5.large"), one("m6a.large"), one("m6a.large", "spot", "b")].map(hourly)).toEqual(
    [0.09, 0.06, 0.025].map((price) => expect.closeTo(price, 9)),
  );
});

test.each([
  [{ reserved: { "m5.large": { count: 3, price: 0.06 } } }, [0.18, 0.18, 0.38]],
  [{ reserved: { "m5.large": { count: 3 } } }, [0.3, 0.3, 0.5]],
  [{ committed: { hourly: 0.25 } }, [0.25, 0.3, 0.5]],
  [{ committed: { hourly: 0.2, discount: 0.5 } }, [0.2, 0.2, 0.3]],
  [{ reserved: { "m5.large": { count: 3, price: 0.06 } }, committed: { hourly: 0.1 } }, [0.28, 0.28, 0.38]],
])("commitments are paid whether used or not, and never cover Spot: %j", (commitments, bills) => {
  const prices = pricesFrom({ ...list, ...commitments });
  const billOf = (count) => prices.bill([...many(count, one("m5.large")), one("m5.large", "spot", "a")]).hourly - 0.03;
  expect([0, 3, 5].map(billOf)).toEqual(bills.map((bill) => expect.closeTo(bill, 9)));
});

const group = (market: string, weights: Record<string, number>, more = {}) => ({
  market,
  unitsPerNode: 1,
  desired: 0,
  instances: [],
  offerings: Object.entries(weights).map(([name, weight]) => ({ type: sized(name), weight })),
  ...more,
});
const both = { "m6a.large": 1, "m5.large": 1 };

test.each([
  ["its dearest type", group("on-demand", both), "a", 0.1],
  ["the dearest for each unit", group("on-demand", { "m6a.large": 1, "m5.xlarge": 2 }), "a", 0.1],
  ["the dearest that the zone sells", group("spot", both), "a", 0.03],
  ["its dearest zone", group("spot", { "m5.large": 1 }), undefined, 0.04],
  ["the blend of its markets", group("mixed", both, { onDemand: { base: 0, percent: 20 } }), "b", 0.06],
  ["On-Demand below its base", group("mixed", both, { onDemand: { base: 1, percent: 0 } }), "b", 0.1],
  ["no price while a type has none", group("on-demand", { ...both, "c5.large": 1 }), "a", undefined],
  ["no price where nothing is sold", group("spot", both), "c", undefined],
])("a group's launch counts at %s", (_, launching, zone, hourly) => {
  const prices = pricesFrom(list, { spotOfAws: list.spot });
  const launch = priceOfLaunch(prices, launching, zone);
  const expected = hourly && expect.closeTo(hourly, 9);
  expect([launch?.hourly, launch && prices.bill(launch.purchases).hourly]).toEqual([expected, expected]);
});

test("an estimate compares sizes, and neither families nor markets", () => {
  const to = (purchase) => canCompare(estimatedPrices, [one("m5.xlarge")], [purchase]);
  expect([one("m5.large"), one("m6a.large"), one("m5.large", "spot")].map(to)).toEqual([true, false, false]);
  expect(describeMoney(estimatedPrices, 0.096)).toBe("an estimated $0.096");
  expect(describeMoney(pricesFrom({ currency: "CNY" }), 1234.567)).toBe("CNY 1,234.57");
});

test("the bound mixes fractions of types", () => {
  const offers = [
    { hourly: 3, room: { cpu: 4, memory: 1 } },
    { hourly: 3, room: { cpu: 1, memory: 4 } },
    { hourly: 9, room: { cpu: 4, memory: 4 } },
  ];
  expect(linearBound(offers, { cpu: 2.5, memory: 2.5 })?.hourly).toBeCloseTo(3);
  expect(linearBound(offers, { cpu: 8, memory: 1 })?.hourly).toBeCloseTo(6);
  expect(linearBound(offers, {})?.hourly).toBe(0);
  expect(linearBound(offers, { cpu: 1, gpu: 1 })).toBeUndefined();
});

/** Tries every set of up to three offers with as many resources exactly covered, by Cramer's rule. */
function cheapestMix(offers, demand) {
  const names = Object.keys(demand);
  const surplus = names.map((name) => ({ hourly: 0, room: { [name]: -1 } }));
  const columns = [...offers, ...surplus].map(({ hourly, room }) => ({ hourly, of: names.map((n) => room[n] ?? 0) }));
  const det = ([a, b, c]) =>
    [0, 1, 2].reduce((sum, i) => sum + a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3]), 0);
  const triples = columns.flatMap((a, i) =>
    columns.slice(i + 1).flatMap((b, j) => columns.slice(i + j + 2).map((c) => [a, b, c])),
  );
  const costs = triples.flatMap((triple) => {
    const matrix = triple.map(({ of }) => of);
    const counts = matrix.map((_, at) => det(matrix.with(at, Object.values(demand))) / det(matrix));
    const isValid = counts.every((count) => Number.isFinite(count) && count >= 0);
    return isValid ? [counts.reduce((sum, count, at) => sum + count * triple[at].hourly, 0)] : [];
  });
  return Math.min(...costs);
}

test("the bound is the cost of the cheapest mix", () => {
  const amount = fc.integer({ min: 1, max: 12 });
  const resources = fc.record({ cpu: amount, memory: amount.map((gib) => gib * 2 ** 30), pods: amount });
  const offers = fc.array(fc.record({ hourly: amount, room: resources }), { minLength: 1, maxLength: 6 });
  fc.assert(
    fc.property(offers, resources, (some, demand) => {
      expect(linearBound(some, demand)?.hourly).toBeCloseTo(cheapestMix(some, demand), 6);
    }),
    { seed: 17, numRuns: 150 },
  );
});
