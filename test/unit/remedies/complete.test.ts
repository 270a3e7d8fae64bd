import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { eventReasons, isProblemCode } from "../../../src/changes/reasons/index.ts";
import { codes } from "../../../src/diagnosis/doctor/catalogue.ts";

/** The codes whose problem no test can cause, each with the reason. */
const withoutCase: Record<string, string> = {};

test("every Warning reason and every code of doctor has a case that follows its remedy", () => {
  const files = readdirSync("test", { recursive: true }).filter((file) => file.endsWith(".test.ts"));
  const source = files.map((file) => readFileSync(`test/${file}`, "utf8")).join("\n");
  const covered = new Set([...source.matchAll(/^\s*\w*remedy\(\s*"(\w+)"/gim)].map(([, code]) => code));
  const lacking = [...Object.keys(eventReasons).filter(isProblemCode), ...codes].filter((code) => !covered.has(code));
  expect(lacking.sort()).toEqual(Object.keys(withoutCase).sort());
});
