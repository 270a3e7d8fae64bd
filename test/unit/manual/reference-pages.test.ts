import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { referenceFolder, referencePages } from "../../../scripts/docs-pages.ts";

test.each([...referencePages()])("docs/reference/%s matches its tables", (name, text) => {
  expect(readFileSync(new URL(name, referenceFolder), "utf8"), "The page is stale. Run: npm run docs").toBe(text);
});
