import fc from "fast-check";
import { expect, test } from "vitest";
import { cidr } from "../../../src/balancing/sources/annotations/addresses.ts";
import { ingressTable } from "../../../src/balancing/sources/annotations/ingress.ts";
import { ownSection } from "../../../src/balancing/sources/annotations/own.ts";
import { serviceTable } from "../../../src/balancing/sources/annotations/service.ts";
import { backendServices, lintObject } from "../../../src/balancing/sources/index.ts";
import { parseJson } from "../../../src/common/json.ts";
import { InvalidValue } from "../../../src/settings/parsers.ts";
import { damaged, noise, outcomeOf, reshaped, runs } from "../../support/fuzz.ts";
import {
  balancedService,
  ingress,
  path,
  settingsWith,
  translate,
  translateService,
  viewOf,
} from "../../support/sources.ts";
import * as ofIngress from "../sources/ingress-cases.ts";
import * as ofService from "../sources/service-cases.ts";

const cases = {
  ingress: ofIngress.effects.map(([given]) => given),
  service: ofService.effects.map(([given]) => given),
};
const nearly = (texts: string[]) => {
  const shapes = texts.map(parseJson).filter((value) => typeof value === "object");
  return fc.oneof(noise, damaged(texts), ...(shapes.length > 0 ? [reshaped(shapes)] : []));
};

/** Each row, with the values that the tests of its effect give it. */
const rows = [
  [ingressTable.rows, cases.ingress],
  [serviceTable.rows, cases.service],
  [ownSection.rows, []],
].flatMap(([table, examples]) =>
  Object.entries(table).map(([name, row]) => {
    const isFor = (key: string) => (name.includes("<") ? key.includes(name.split("<")[0]) : key.endsWith(name));
    const given = examples.flatMap(Object.entries).flatMap(([key, value]) => (isFor(key) ? [value] : []));
    return { name, row, input: nearly(given.length > 0 ? given : ["true"]) };
  }),
);

const holdsNaN = (value: unknown): boolean =>
  typeof value === "object" && value !== null
    ? [...(value instanceof Map ? value : Object.values(value))].some(holdsNaN)
    : Number.isNaN(value);

test("every annotation gives a value, or a short refusal with a cause and a remedy", () => {
  for (const { name, row, input } of rows) {
    const law = fc.property(fc.constant(name), input, (_, raw) => {
      row.asksForMissingFeature?.(raw);
      const { value, refusal } = outcomeOf(InvalidValue, () => row.read(raw));
      if (!refusal) return !holdsNaN(value);
      const { fault, remedy, message } = refusal;
      return fault !== "" && /[.?]$/.test(remedy) && /^\P{Cc}{1,2000}$/u.test(message);
    });
    fc.assert(law, runs(15));
  }
});

test("text that an annotation gives reads as itself again", () => {
  for (const { name, row, input } of rows.filter(({ row }) => row.type !== "text")) {
    const law = fc.property(fc.constant(name), input, (_, raw) => {
      const { value } = outcomeOf(InvalidValue, () => row.read(raw));
      return typeof value !== "string" || /["'\u201c,]/.test(value) || row.read(value) === value;
    });
    fc.assert(law, runs(5));
  }
});

/** A set of annotations that works together, with one of its values damaged. */
const spoilt = (sets: Record<string, string>[]) =>
  fc.oneof(
    ...sets.flatMap((set) => Object.keys(set).map((key) => nearly([set[key]]).map((raw) => ({ ...set, [key]: raw })))),
  );

test("an object with a damaged annotation is translated, or says what is wrong", () => {
  const law = fc.property(spoilt(cases.ingress), spoilt(cases.service), (forIngress, forService) => {
    const actions = Object.keys(forIngress).flatMap((key) => /^actions\.(.+)/.exec(key)?.[1] ?? []);
    const paths = [path("/"), ...actions.map((name) => path(`/${name}`, `${name}:use-annotation`))];
    const store = ingress("store", { annotations: forIngress, paths });
    const mqtt = balancedService("mqtt", { annotations: forService });
    for (const object of [store, mqtt]) {
      lintObject(object, viewOf(), settingsWith());
      backendServices(object);
    }
    return [translate([store]), translateService(mqtt)].every(
      ({ desired, problems }) => desired || problems.length > 0,
    );
  });
  fc.assert(law, runs(60));
});

test("a range is canonical, and an IPv4 one is what masking its bits gives", () => {
  const law = fc.property(fc.noBias(fc.nat(2 ** 32 - 1)), fc.nat(32), (address, length) => {
    const dotted = (bits: number) => [24, 16, 8, 0].map((shift) => Math.floor(bits / 2 ** shift) % 256).join(".");
    expect(cidr.parse(`${dotted(address)}/${length}`)).toBe(
      `${dotted(address - (address % 2 ** (32 - length)))}/${length}`,
    );
  });
  fc.assert(law, runs(50));
});
