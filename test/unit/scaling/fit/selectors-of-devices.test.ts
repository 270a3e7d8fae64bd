import { expect, test } from "vitest";
import { compileSelector } from "../../../../src/scaling/fit/cel/compile.ts";
import { trimResourceSlice } from "../../../../src/scaling/fit/trim/devices.ts";
import { slice } from "../../../support/devices.ts";

const attributes = {
  model: { string: "NVIDIA A10G" },
  note: { string: "" },
  index: { int: 0 },
  shared: { bool: false },
  driverVersion: { version: "570.1.0-rc.2+build" },
  "resource.kubernetes.io/pcieRoot": { string: "pci0000:00" },
};
const [device] = trimResourceSlice(slice("n", [{ attributes, capacity: { memory: { value: "23028Mi" } } }])).devices;
const evaluate = (text) =>
  compileSelector(
    text.replaceAll("@", 'device.attributes["gpu.nvidia.com"]').replaceAll("#", "device.capacity['gpu.nvidia.com']"),
  )(device);

test.each([
  'device.driver == "gpu.nvidia.com" && !device.allowMultipleAllocations',
  '@.model == "NVIDIA A10G" && @.index == 0 && !@.shared && @.note == ""',
  'device.attributes["resource.kubernetes.io"].pcieRoot.startsWith("pci")',
  "has(@.model) && has(@.shared) && has(@.note) && !has(@.colour) && has(#.memory)",
  '(has (\n(@) . index )) && !has(device.attributes["other.example.com"].model)',
  '"model" in @ && "gpu.nvidia.com" in device.attributes && !("other.example.com" in device.attributes)',
  'size(device.attributes) == 2 && device.attributes["other.example.com"].size() == 0',
  'device.attributes.exists(domain, domain.endsWith(".io"))',
  '@.?colour.orValue("green") == "green"',
  "@.colour == 1 || true",
  'cel.bind(gpu, @, has(gpu.model) && gpu.model.lowerAscii().contains("a10g"))',
  '@.model in ["NVIDIA T4", "NVIDIA A10G"]',
  '@.model.matches("(?i)^nvidia [[:alpha:]]\\\\d+") && matches(@.model, "10")',
  '"has(a.b) matches".size() == 16',
  '#.memory.compareTo(quantity("20Gi")) >= 0 && #.memory.isLessThan(quantity("24Gi"))',
  '#.memory == quantity("23028Mi") && #.memory != quantity("23028M") && !#.memory.isGreaterThan(#.memory)',
  'quantity("1k").add(24).sub(quantity("1Ki")).asInteger() == 0 && !quantity("1500m").isInteger()',
  'quantity("1500m").asApproximateFloat() == 1.5 && sign(quantity("-1")) == -1 && !isQuantity("1 GB")',
  '@.driverVersion.isGreaterThan(semver("99.0.0")) && @.driverVersion.isLessThan(semver("570.1.0"))',
  '@.driverVersion.isLessThan(semver("570.1.0-rc.10")) && @.driverVersion.isGreaterThan(semver("570.1.0-rc"))',
  'semver("1.0.0-9").isLessThan(semver("1.0.0-a")) && @.driverVersion == semver("570.1.0-rc.2")',
  "@.driverVersion.major() == 570 && @.driverVersion.minor() == 1 && @.driverVersion.patch() == 0",
  'semver("v01.2", true) == semver("1.2.0") && isSemver("v1", true) && !isSemver("v1.0.0")',
])("%s", (expression) => {
  expect([evaluate(expression), evaluate(`!(${expression})`)]).toEqual([true, false]);
});

const doubling = Array.from({ length: 40 }, (_, n) => `cel.bind(a${n + 1}, a${n} + a${n}, `).join("");

test.each([
  ["@.colour == 1", /No such key: colour/],
  ["@.model", /not a boolean/],
  ['quantity("lots") == #.memory', /"lots" is not a quantity/],
  ['isURL("https://example.com")', /isURL/],
  ["device.driver ==", /./],
  ["", /./],
  ["@.all(a, @.all(b, @.all(c, a + b != c)))", /could take too long/],
  [`cel.bind(a0, "x", ${doubling}a40 == ""${")".repeat(41)}`, /could take too long/],
  [
    '@.model.matches("((a{1000}){1000}){1000}bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb")',
    /too large|repeat/,
  ],
])("%s cannot be evaluated", (expression, why) => {
  expect(evaluate(expression)).toMatch(why);
});

test("a pattern that would take a backtracking engine for ever gives its answer", () => {
  expect(evaluate(`"${"a".repeat(60)}!".matches("^(a+)+$")`)).toBe(false);
});
