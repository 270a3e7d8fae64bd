import { expect, test } from "vitest";
import { UserError } from "../../../src/common/errors.ts";
import { splitCommandLine } from "../../../src/settings/command-line.ts";
import {
  flag,
  ignoredFlag,
  listFlag,
  optionalFlag,
  pairsFlag,
  readFlags,
  repeatedFlag,
  unsupportedFlag,
} from "../../../src/settings/flags.ts";
import { boolean, duration, integer, list, text } from "../../../src/settings/parsers.ts";

const table = {
  "sync-period": flag(duration, "10h", ""),
  "dry-run": flag(boolean, "false", ""),
  v: flag(integer(), "0", ""),
  region: optionalFlag(text, ""),
  nodes: repeatedFlag(text, ""),
  keys: listFlag(list, "a", ""),
  tags: pairsFlag(""),
  profiling: ignoredFlag(boolean, ""),
  gateways: unsupportedFlag(boolean, "There are none.", "false"),
};

const read = (...args: string[]) => readFlags(table, splitCommandLine(args, [table]).flags);

test.each([
  ["--sync-period=1h30m"],
  ["--sync-period", "1h30m"],
  ["-sync-period", "90m"],
  ["--sync_period=1s", "--sync-period=1.5h"],
])("a value is read from %s", (...args) => {
  expect(read(...args)("sync-period")).toBe(5_400_000);
});

test("a switch stands alone, or takes its value after an equals sign", () => {
  expect([read(), read("--dry-run"), read("--dry-run", "--dry-run=false")].map((value) => value("dry-run"))).toEqual([
    false,
    true,
    false,
  ]);
});

test("repeats add up for lists and pairs", () => {
  const value = read("--nodes=1:2:a", "--nodes", "0:1:b", "--keys=x,y", "--keys=y,z", "--tags=a=1,b=1", "--tags=b=2");
  expect([value("nodes"), value("keys"), value("tags")]).toEqual([
    ["1:2:a", "0:1:b"],
    ["x", "y", "z"],
    { a: "1", b: "2" },
  ]);
});

test("an empty value leaves an optional flag unset, and a value may be negative", () => {
  const value = read("--region=", "--v", "-1", "--profiling", "--gateways=False");
  expect([value("region"), value("v"), value("keys")]).toEqual([undefined, -1, ["a"]]);
});

test("words that are no flags, and all after --, are kept in order", () => {
  const { flags, positionals } = splitCommandLine(["a", "-r", "x", "-", "--", "--v=1"], [table], { r: "region" });
  expect([[...flags], positionals]).toEqual([[["region", ["x"]]], ["a", "-", "--v=1"]]);
});

test.each([
  [["--sync-perod=1h"], "Did you mean --sync-period?"],
  [["--constructor"], "Unknown flag"],
  [["--sync-period=10"], '--sync-period: "10" is not a duration'],
  [["--region", "--dry-run"], "--region needs a value"],
  [["--dry-run", "false"], "Write --dry-run=false"],
  [["--profiling=maybe"], "Write true or false"],
  [["--gateways"], "--gateways: Ballast does not support it. There are none."],
])("%j stops start-up", (args, message) => {
  expect(() => read(...args)).toThrow(UserError);
  expect(() => read(...args)).toThrow(message);
});
