import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { Reporter } from "../../../src/changes/reporter.ts";
import { minutes } from "../../../src/common/clock.ts";
import { someChange } from "../../support/change.ts";
import { capturedLog } from "../../support/log.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const problem = { code: "NoUsableSubnets", subject: someChange().subject, evidence: "None found.", remedy: "Tag two." };

function setUp() {
  const raised: string[] = [];
  const events = { record: (_: unknown, ...words: string[]) => void raised.push(words.join(" ")) };
  const clock = new ManualClock();
  const metrics = new Registry();
  const { log, lines } = capturedLog();
  const term = new AbortController();
  const reporter = new Reporter({ events, clock, log, metrics, signal: term.signal });
  const series = async () => (await metrics.metrics()).match(/^ballast_problems.*/gm) ?? [];
  return { reporter, raised, clock, lines, term, series };
}

test("an active problem is logged once, and raised again only as Events expire", async () => {
  const { reporter, raised, clock, lines } = setUp();
  for (let minute = 0; minute < 61; minute++) {
    reporter.report("stack", [{ ...problem }]);
    await clock.advance(minutes(1));
  }
  expect(raised).toEqual(Array(3).fill("Warning NoUsableSubnets None found. Tag two."));
  expect(lines).toHaveLength(1);
});

test("a problem's series lasts until the last scope has cleared it", async () => {
  const { reporter, raised, clock, series } = setUp();
  reporter.report("a", [problem]);
  reporter.report("b", [problem]);
  reporter.report("a", []);
  expect(await series()).toEqual([
    'ballast_problems{code="NoUsableSubnets",kind="Ingress",namespace="shop",name="web",level="Failed"} 1',
  ]);
  reporter.report("b", []);
  raised.length = 0;
  await clock.advance(minutes(90));
  expect([await series(), raised]).toEqual([[], []]);
});

test("a replica that no longer leads reports nothing", async () => {
  const { reporter, raised, clock, term, series } = setUp();
  reporter.report("a", [problem]);
  term.abort();
  reporter.report("b", [problem]);
  await clock.advance(minutes(90));
  expect([await series(), raised.length]).toEqual([[], 1]);
});
