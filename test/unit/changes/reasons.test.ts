import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { eventReasons, eventReasonsByTopic, isProblemCode } from "../../../src/changes/reasons/index.ts";

test("each Event reason is under exactly one topic", () => {
  expect(Object.values(eventReasonsByTopic).flatMap(Object.keys).sort()).toEqual(Object.keys(eventReasons).sort());
});

test("the table has no reason that the code never names", () => {
  const files = readdirSync("src", { recursive: true }).filter((file) =>
    /^(api|balancing|runtime|scaling).*\.ts$/.test(file),
  );
  const source = files.map((file) => readFileSync(`src/${file}`, "utf8")).join();
  expect(Object.keys(eventReasons).filter((reason) => !source.includes(`"${reason}"`))).toEqual([]);
});

test("every Warning has a remedy", () => {
  const lacking = Object.entries(eventReasons).filter(([, row]) => row.severity !== "Normal" && !("remedy" in row));
  expect(lacking).toEqual([]);
});

test("only the reason of a Warning is a problem code", () => {
  expect(["Paused", "ScaleDown", "Reconciled", "constructor"].filter(isProblemCode)).toEqual(["Paused"]);
});
