// Against recordings of what the AWS Load Balancer Controller made of the scenarios.
import { expect, test } from "vitest";
import { forThisFile } from "../support/cluster.ts";
import { checkFromScratch, startBlankSandbox } from "../takeover/checks.ts";
import { classifyFindings } from "../takeover/differences.ts";
import { readFixture } from "../takeover/fixtures.ts";
import { batches } from "../takeover/scenarios/index.ts";

const sandbox = forThisFile(() => startBlankSandbox());

test.each(batches)("Ballast builds from scratch what upstream did of batch $name", async ({ name }) => {
  const recording = readFixture(name);
  const findings = await checkFromScratch(sandbox, recording);
  expect(classifyFindings("scratch", recording.scenarios, findings).unexpected).toEqual([]);
});
