// For remedies that translation alone decides. With no simulated AWS, a case takes milliseconds.
import { expect } from "vitest";
import type { Translation } from "../../../src/balancing/model/translation.ts";
import { describeProblem } from "../../../src/changes/problem.ts";
import { remedy } from "../../support/remedies/index.ts";
import * as sources from "../../support/sources.ts";

export function site(annotations = {}, options: sources.IngressOptions & sources.TranslateOptions = {}) {
  return sources.translate([sources.ingress("site", { ...options, annotations })], options);
}

export function edge(annotations = {}, options: sources.ServiceOptions & sources.TranslateOptions = {}) {
  return sources.translateService(sources.balancedService("edge", { ...options, annotations }), options);
}

export const flags = (values = {}, gates = {}) => ({ settings: sources.settingsWith(values, gates) });

interface TranslationCase {
  cause(): Translation;
  readonly says: RegExp;
  /** Gets what `says` captured. */
  follow(...named: string[]): Translation;
  /** What the user wanted, as a part of the desired stack's JSON. */
  readonly gives: string | RegExp;
}

/** Afterwards no problem of any code may remain. */
export function translationRemedy(code: string, title: string, { cause, says, follow, gives }: TranslationCase) {
  remedy(code, title, () => {
    let now = cause();
    const found = () => now.problems.filter((one) => one.code === code);
    return {
      printed: () => found().map(describeProblem).join("\n") || undefined,
      says,
      follow({ named }) {
        now = follow(...named);
      },
      works() {
        expect(sources.told(now)).toEqual([]);
        expect(JSON.stringify(sources.desiredOf(now))).toMatch(gives);
      },
    };
  });
}
