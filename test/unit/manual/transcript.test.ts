import { expect, test } from "vitest";
import { missingLines, stepsOf } from "../../support/transcript.ts";

test("a block is split into commands and their output", () => {
  expect(stepsOf("$ a \\\n  b\none\n\ntwo\n$ c |\n  d\n$ e\n...\n")).toEqual([
    { command: "a \\\n  b", shown: ["one", "two"] },
    { command: "c |\n  d", shown: [] },
    { command: "e", shown: ["..."] },
  ]);
});

test.each([
  ["web-f4dd7dd4f-rqmb4   10.0.64.11   31s", "web-7b5b6c777-fk486  10.0.128.9  2m3s"],
  ["1s   Warning   Paused   It is ...", "2s (x2 over 5s)  Warning  Paused  It is held."],
  ["k8s-shop-c279bc144f-81085618.elb", "k8s-shop-0123456789-5.elb"],
])("%s is found in %s", (shown, printed) => {
  expect(missingLines([shown, "..."], `before\n${printed}\nafter`)).toEqual([]);
});

test.each([
  ["storefront   alb   k8s-shop-c279bc144f-81085618.elb   80", "storefront   alb      80"],
  ["[2 of 2 healthy]", "[1 of 2 healthy]"],
  ["checked every 15s", "checked every 10s"],
  ["Warning   Paused   ...", "Warning   ChangeHeld   It is held."],
  ["301", "3010"],
])("%s is not found in %s", (shown, printed) => {
  expect(missingLines([shown], printed)).toEqual([shown]);
});

test("a line that is shown twice must be printed twice", () => {
  expect(missingLines(["ok", "ok"], "ok")).toEqual(["ok"]);
});
