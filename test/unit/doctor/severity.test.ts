import { expect, test } from "vitest";
import { ownAnnotationProblems } from "../../../src/balancing/sources/index.ts";
import { healthOf } from "../../../src/balancing/stacks/decide/health.ts";
import { checkManifests } from "../../../src/diagnosis/doctor/checks/stacks.ts";
import { runCheck } from "../../../src/diagnosis/doctor/run-checks.ts";
import { ingress, served, service, serviceAnnotations, translate, translateService } from "../../support/sources.ts";

const ofIngress = (annotations) => translate([ingress("web", { annotations })]).problems;
const unclaimed = service("web", {
  annotations: serviceAnnotations({ tpye: "external" }),
  spec: { type: "LoadBalancer" },
});
const coded = (code) => ofIngress({ tgas: "a=b" }).map((problem) => ({ ...problem, code }));

test.each([
  ["a key that is ignored", ofIngress({ tgas: "a=b" }), "Warning", ["ING001 warning"]],
  [
    "a misspelt switch",
    ownAnnotationProblems(ingress("web", { annotations: { "ballast/pasued": "true" } })),
    "Warning",
    ["ING001 warning"],
  ],
  ["a misspelt key that restricts access", ofIngress({ "inbound-cdirs": "10.0.0.0/8" }), "Failed", ["ING003 failure"]],
  ["a misspelt key that claims a Service", translateService(served(unclaimed)).problems, "Failed", ["ING003 failure"]],
  ["a held replacement", coded("ReplacementHeld"), "Held", ["ING004 warning"]],
  ["a narrowing that is applied", coded("AccessNarrowed"), "Warning", []],
])("ballast/health and doctor agree on %s", async (_, problems, level, expected) => {
  const stacks = [{ problems, snapshot: { candidates: [] }, plan: { waits: [] } }];
  const context = { stacks: async () => ({ stacks, skippedChecks: [] }), isUpstream: () => false };

  const { findings, reasons } = await runCheck("manifests", checkManifests(context as never));
  expect(reasons).toEqual([]);
  expect([healthOf(problems)?.level, findings.map(({ code, severity }) => `${code} ${severity}`)]).toEqual([
    level,
    expected,
  ]);
});
