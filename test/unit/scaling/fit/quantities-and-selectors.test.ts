import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { milliValue, parseQuantity, wholeValue } from "../../../../src/api/quantity.ts";
import { matchesSelector } from "../../../../src/api/selector.ts";
import { selects, trimResources, trimSelector } from "../../../../src/scaling/fit/index.ts";

const seeded = { seed: 3, numRuns: 400 };

describe("quantities", () => {
  test("are read in the scheduler's units, rounded up", () => {
    const written = {
      cpu: "0.1",
      memory: "1.5Gi",
      "ephemeral-storage": "12e6",
      pods: "1k",
      "example.com/x": "100m",
      none: "0",
    };
    expect(trimResources(written)).toEqual({
      cpu: 100,
      memory: 1_610_612_736,
      "ephemeral-storage": 12_000_000,
      pods: 1000,
      "example.com/x": 1,
    });
  });

  test.each(["", "Gi", "1gi", "1 Gi", "1K", "1.2.3", "1e", "0x10", "1e3Ki", "NaN"])("%j is no quantity", (text) => {
    expect(parseQuantity(text)).toBeUndefined();
  });

  test("every spelling of an amount gives that amount", () => {
    const property = fc.property(fc.integer({ min: 0, max: 2 ** 30 }), (amount) => {
      const decimal = `${Math.floor(amount / 1000)}.${`${amount % 1000}`.padStart(3, "0")}`;
      for (const text of [`${amount}m`, decimal, `+${decimal}`, `${amount}e-3`, `${amount}000u`])
        expect(milliValue(text)).toBe(amount);
      expect(wholeValue(`${decimal}k`)).toBe(amount);
      expect(wholeValue(`${amount}Mi`)).toBe(amount * 2 ** 20);
      expect(wholeValue(`${amount}m`)).toBe(Math.ceil(amount / 1000));
    });
    fc.assert(property, seeded);
  });

  test("any text gives a finite amount or none", () => {
    const text = fc.string({ unit: fc.constantFrom(..."0123456789..eE+-KMGim "), maxLength: 12 });
    fc.assert(
      fc.property(text, (typed) => Math.abs(wholeValue(typed) ?? 0) <= 2 ** 63),
      { ...seeded, examples: [["9e999999999999"], ["1e-999999999999"], ["9".repeat(5000)]] },
    );
  });
});

describe("selectors", () => {
  const key = fc.constantFrom("app", "tier", "constructor", "toString");
  const value = fc.constantFrom("", "a", "b");
  const labels = fc.dictionary(key, value, { noNullPrototype: true });
  const expression = fc.oneof(
    fc.record({ key, operator: fc.constantFrom("In", "NotIn"), values: fc.array(value, { minLength: 1 }) }),
    fc.record({ key, operator: fc.constantFrom("Exists", "DoesNotExist") }),
  );
  const selector = fc.record(
    { matchLabels: labels, matchExpressions: fc.array(expression, { maxLength: 2 }) },
    { requiredKeys: [] },
  );

  test("match as their definition says, before and after trimming", () => {
    const property = fc.property(selector, labels, (wanted, given) => {
      const present = new Map(Object.entries(given));
      const holds = ({ key, operator, values }) =>
        (values ? values.includes(present.get(key)) : present.has(key)) ===
        (operator === "In" || operator === "Exists");
      const expected =
        Object.entries(wanted.matchLabels ?? {}).every(([name, text]) => present.get(name) === text) &&
        (wanted.matchExpressions ?? []).every(holds);
      expect(matchesSelector(wanted, given)).toBe(expected);
      expect(selects(trimSelector(wanted), given)).toBe(expected);
    });
    fc.assert(property, seeded);
  });

  test("an absent selector matches nothing, and an empty one everything", () => {
    expect(selects(trimSelector(undefined), {})).toBe(false);
    expect(selects(trimSelector({}), { app: "a" })).toBe(true);
  });
});
