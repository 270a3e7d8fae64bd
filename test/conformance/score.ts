// The table by profile, and whatever fails the check.
import { unique } from "../../src/common/collections.ts";
import type { Test } from "./suite.ts";
import type { Result } from "./transcript.ts";

export interface Expectations {
  /** The tests that it is known to fail, by the reason. */
  readonly skips: Readonly<Record<string, readonly string[]>>;
  /** How many tests must pass, by the part of a profile. */
  readonly targets: Readonly<Record<string, number>>;
}

export interface Score {
  readonly table: string[];
  readonly failures: string[];
}

export function profileOf(part: string): string {
  return part.replace(/ .*/, "");
}

export function isSkipped({ skips }: Expectations, name: string): boolean {
  return Object.values(skips).some((names) => names.includes(name));
}

function surpriseOf(expected: Expectations, name: string, verdict: Result["verdict"] | undefined): string[] {
  if (verdict === "unsupported") return [`${name} needs a feature that the GatewayClass does not publish.`];
  if (isSkipped(expected, name)) return verdict === "passed" ? [`${name} passes. Take it off the list of skips.`] : [];
  return verdict === "passed" ? [] : [`${name} failed.`];
}

/** A target counts unless the run has left out a test that could meet it. */
export function scoreOf(
  expected: Expectations,
  tests: { readonly all: readonly Test[]; readonly chosen: readonly Test[]; readonly leftOut: readonly Test[] },
  verdicts: ReadonlyMap<string, Result["verdict"]>,
): Score {
  const failures = tests.chosen.flatMap(({ name }) => surpriseOf(expected, name, verdicts.get(name)));
  const rowOf = (title: string, isIn: (test: Test) => boolean): (string | number)[][] => {
    const names = tests.chosen.filter(isIn).map(({ name }) => name);
    const skipped = names.filter((name) => isSkipped(expected, name)).length;
    const passed = names.filter((name) => !isSkipped(expected, name) && verdicts.get(name) === "passed").length;
    const isWhole = !tests.leftOut.some((test) => isIn(test) && !isSkipped(expected, test.name));
    const target = isWhole ? expected.targets[title] : undefined;
    if (target !== undefined && passed < target) failures.push(`${title} has ${passed} of its target of ${target}.`);
    const row = [title, tests.all.filter(isIn).length, passed, names.length - passed - skipped, skipped, target ?? ""];
    return names.length > 0 ? [row] : [];
  };
  const profiles = unique(Object.keys(expected.targets).map(profileOf));
  const parts = profiles.flatMap((profile) => [`${profile} core`, `${profile} extended`]);
  const rows = [
    ["Profile", "Tests", "Passed", "Failed", "Skipped", "Target"],
    ...parts.flatMap((part) => rowOf(part, (test) => test.parts.includes(part))),
    ...rowOf("All, each once", () => true),
  ];
  const table = rows.map(([title, ...counts]) =>
    [`${title}`.padEnd(15), ...counts.map((count) => `${count}`.padStart(8))].join("").trimEnd(),
  );
  return { table, failures };
}
