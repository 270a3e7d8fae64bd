// Against recordings of what the AWS Load Balancer Controller, and release 6039a59, made of the scenarios.
import { describe, expect, test } from "vitest";
import { events } from "../../src/api/resources.ts";
import { forThisFile } from "../support/cluster.ts";
import { checkStartOn, checkTakeover, startBlankSandbox, tampered } from "../takeover/checks.ts";
import { ballast, runUntilStable } from "../takeover/controllers.ts";
import { classifyFindings } from "../takeover/differences.ts";
import { readFixture } from "../takeover/fixtures.ts";
import { batches } from "../takeover/scenarios/index.ts";
import { unsafe } from "../takeover/scenarios/unsafe.ts";
import { convergedBatches, overlapBatch, readReleased } from "../takeover/upgrade.ts";

const sandbox = forThisFile(() => startBlankSandbox());

test.each(batches)("Ballast takes over batch $name from upstream, and changes nothing", async ({ name }) => {
  const recording = readFixture(name);
  const findings = await checkTakeover(sandbox, recording);
  expect(classifyFindings("takeover", recording.scenarios, findings).unexpected).toEqual([]);
});

test("a takeover is not silent when the account does differ", async () => {
  const { upstream, flags, scenarios } = readFixture("older-habits");
  const findings = await checkStartOn(sandbox, tampered(sandbox, upstream), flags);
  for (const scenario of scenarios) {
    expect(findings).toContainEqual({ scenario, text: expect.stringMatching(/^ModifyTargetGroup /) });
    expect(findings).toContainEqual({ scenario, text: expect.stringContaining(": healthCheck") });
  }
});

describe("an upgrade from 6039a59", () => {
  const reports = {
    "oidc-login": "AuthenticationSkipped",
    "jwt-validation": "AuthenticationSkipped",
    "open-http-port": "AuthenticationSkipped",
    "empty-ports": "AuthenticationSkipped",
    "empty-cidrs": "IneffectiveAnnotation",
    "empty-groups": "IneffectiveAnnotation",
    "empty-ssl-cert": "IneffectiveAnnotation",
    "orphaned-conditions": "IneffectiveAnnotation",
    "hostless-member": "UnreachableRule",
  };

  test.each(convergedBatches)("changes nothing in the scenarios of batch $name", async ({ name }) => {
    const { state, flags, scenarios } = readReleased(name);
    expect(state.objects.filter(({ metadata }) => metadata.name.startsWith("ballast-stack"))).not.toEqual([]);
    const findings = await checkStartOn(sandbox, state, flags);
    const isReport = ({ scenario, text }) => (scenario in unsafe || scenario in reports) && text.startsWith("Warning ");
    expect(findings.filter((finding) => !isReport(finding))).toEqual([]);
    const warnings = await sandbox.kube.list(events, { fieldSelector: "type=Warning" });
    const raised = warnings.map(({ involvedObject, reason }) => `${involvedObject.namespace}: ${reason}`);
    const due = Object.entries(reports).filter(([scenario]) => scenarios.includes(scenario));
    expect(raised).toEqual(expect.arrayContaining(due.map(([scenario, reason]) => `${scenario}: ${reason}`)));
  });

  test("changes nothing during an overlap, and the old routes go when it ends", async () => {
    const { state, flags } = readReleased(overlapBatch.name);
    const { elb } = sandbox.aws;
    const live = () => [[...elb.loadBalancers.values()].map(({ scheme }) => scheme).sort(), elb.rules.size];
    const successors = Array(4).fill("internet-facing");
    expect(await checkStartOn(sandbox, state, flags)).toEqual([]);
    expect(live()).toEqual([["internal", "internal", ...successors], 5]);
    expect(await runUntilStable(sandbox, ballast, [])).toMatchObject({ unfinished: [], warnings: [] });
    expect([...live(), elb.targetGroups.size]).toEqual([successors, 3, 4]);
  });

  test("is not silent when the account does differ", async () => {
    const { state, flags, scenarios } = readReleased("older-habits");
    const findings = await checkStartOn(sandbox, tampered(sandbox, state), flags);
    for (const scenario of scenarios) {
      expect(findings).toContainEqual({ scenario, text: expect.stringMatching(/^ModifyTargetGroup /) });
    }
  });
});
