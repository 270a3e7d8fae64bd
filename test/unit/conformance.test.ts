import { expect, test } from "vitest";
import { scoreOf } from "../conformance/score.ts";
import { Transcript } from "../conformance/transcript.ts";

test("a parallel test's verdict is the one at its end, with its own output", () => {
  const results = [];
  const transcript = new Transcript((result) => results.push(result));
  const lines = [
    ">=== RUN   TestConformance/scored/One",
    ">=== PAUSE TestConformance/scored/One",
    ">=== RUN   TestConformance/scored/Two",
    "of two",
    ">=== CONT  TestConformance/scored/One",
    ">=== RUN   TestConformance/scored/One/part",
    "of one",
    ">--- PASS: TestConformance/scored/One/part (0.10s)",
    ">--- SKIP: TestConformance/scored/Two (0.00s)",
    ">--- FAIL: TestConformance/scored/One (1.50s)",
    ">--- FAIL: TestConformance/scored (1.50s)",
  ];
  for (const line of lines) transcript.read(line.replace(/^>/, "\u0016"));
  expect(results).toEqual([
    { name: "Two", verdict: "unsupported", output: ["of two"] },
    { name: "One", verdict: "failed", output: ["of one"] },
  ]);
});

const all = ["A", "B", "Limited"].map((name) => ({ name, features: [], parts: ["HTTP core"] }));
const expected = { skips: { "An ALB cannot.": ["Limited"] }, targets: { "HTTP core": 2 } };
const score = (verdicts) =>
  scoreOf(
    expected,
    { all, chosen: all.filter(({ name }) => name in verdicts), leftOut: all.filter(({ name }) => !(name in verdicts)) },
    new Map(Object.entries(verdicts)),
  );

test.each([
  [{ A: "passed", B: "passed", Limited: "failed" }, []],
  [{ A: "passed" }, []],
  [{ A: "passed", B: "failed" }, ["B failed.", "HTTP core has 1 of its target of 2."]],
  [{ A: "passed", B: "passed", Limited: "passed" }, ["Limited passes. Take it off the list of skips."]],
  [{ A: "unsupported" }, ["A needs a feature that the GatewayClass does not publish."]],
])("the conformance check of %j fails with %j", (verdicts, failures) => {
  expect(score(verdicts).failures).toEqual(failures);
});

test("a skipped test never counts as passed", () => {
  const { table } = score({ A: "passed", B: "failed", Limited: "passed" });
  expect(table[1].split(/ {2,}/)).toEqual(["HTTP core", "3", "1", "1", "1", "2"]);
});
