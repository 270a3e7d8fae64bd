import { expect, test } from "vitest";
import { isSet, lintObject, ownAnnotationProblems } from "../../../src/balancing/sources/index.ts";
import { balancedService, ingress, service, settingsWith, viewOf } from "../../support/sources.ts";

const toldOf = (annotations: Record<string, string>) =>
  ownAnnotationProblems(ingress("web", { annotations })).map(({ evidence, remedy }) => `${evidence} ${remedy}`);

test.each([
  ["ballast/pause", "ballast/paused"],
  ["balast/paused", "ballast/paused"],
  ["ballast/Allow_Downtime", "ballast/allow-downtime"],
  ["ballast/confirm-delete", "ballast/confirm-deletion"],
  ["ballast/certificate-discover", "ballast/certificate-discovery"],
])("%s is answered with %s", (typed, meant) => {
  expect(toldOf({ [typed]: "true" })).toEqual([expect.stringContaining(`Did you mean ${meant}?`)]);
});

test("known keys with loosely typed values draw no Warning", () => {
  const annotations = { "ballast/paused": ' "True" ', "ballast/certificate-discovery": "best" };
  expect([toldOf(annotations), isSet({ annotations }, "ballast/paused")]).toEqual([[], true]);
});

test.each([
  ["ballast/paused", true],
  ["ballast/keep-foreign-listeners", true],
  ["ballast/allow-downtime", false],
  ["ballast/confirm-deletion", false],
] as const)("an unclear %s counts as %s, and says so", (key, taken) => {
  const annotations = { [key]: "maybe" };
  expect(isSet({ annotations }, key)).toBe(taken);
  expect(toldOf(annotations)).toEqual([expect.stringMatching(`^${key}: .*maybe.*It is taken as ${taken}`)]);
});

test("admission warns of a mistake only on an object that Ballast serves", () => {
  const codes = (object: ReturnType<typeof service>) =>
    lintObject(
      { ...object, annotations: { ...object.annotations, "ballast/pasued": "true" } },
      viewOf(),
      settingsWith(),
    ).map(({ code }) => code);
  expect([codes(balancedService("edge")), codes(service("web"))]).toEqual([["UnknownAnnotation"], []]);
});
