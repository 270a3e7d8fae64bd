import { distance } from "fastest-levenshtein";
import { describeRef } from "../../../api/ref.ts";
import { labelValue } from "../../../api/selector.ts";
import { listInWords, nearestWord, quote } from "../../../common/text.ts";
import type { AccessKind } from "../../model/access.ts";
import type { Member } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { looksPrefixed } from "../objects.ts";
import { type Annotation, type AnyTable, keyOfRow } from "./table.ts";

/** One annotation of an object, with its row. */
interface AnnotationEntry {
  readonly key: string;
  readonly raw: string;
  readonly name: string;
  readonly row: Annotation<unknown>;
  /** What stands in place of the row's placeholders. */
  readonly suffix?: string;
}

interface Stem {
  readonly name: string;
  readonly row: Annotation<unknown>;
  /** The whole key, up to any placeholder. */
  readonly stem: string;
  readonly takesSuffix: boolean;
}

const stemsByTable = new WeakMap<AnyTable, readonly Stem[]>();

function stemsOf(table: AnyTable): readonly Stem[] {
  const stems =
    stemsByTable.get(table) ??
    Object.entries(table.rows).map(([name, row]) => ({
      name,
      row,
      stem: keyOfRow(table.prefix, name, row, ""),
      takesSuffix: name.includes("<"),
    }));
  stemsByTable.set(table, stems);
  return stems;
}

function findStem(table: AnyTable, key: string): Stem | undefined {
  return stemsOf(table).find(({ stem, takesSuffix }) => (takesSuffix ? key.startsWith(stem) : key === stem));
}

export const guardedKinds = (table: AnyTable, key: string): readonly AccessKind[] =>
  findStem(table, key)?.row.guards ?? [];

export function annotationEntries(table: AnyTable, object: Pick<Member, "annotations">): AnnotationEntry[] {
  return Object.entries(object.annotations).flatMap(([key, raw]) => {
    const found = findStem(table, key);
    if (!found) return [];
    const suffix = found.takesSuffix ? key.slice(found.stem.length) : undefined;
    return [{ key, raw, name: found.name, row: found.row, suffix }];
  });
}

function adviceIfIgnored({ prefix, ignored }: AnyTable, key: string): string | undefined {
  return key.startsWith(prefix) ? labelValue(ignored, key.slice(prefix.length)) : undefined;
}

/** For whoever applies the object. The controller does not report these, since the object is served as intended. */
export function ignoredKeys(table: AnyTable, object: Member): ProblemError[] {
  return Object.keys(object.annotations).flatMap((key) => {
    const advice = adviceIfIgnored(table, key);
    const evidence = `${key} has no effect on a Network Load Balancer.`;
    return advice ? [new ProblemError("IneffectiveAnnotation", evidence, advice.replaceAll("`", ""))] : [];
  });
}

const isKnown = (table: AnyTable, key: string): boolean => Boolean(findStem(table, key) ?? adviceIfIgnored(table, key));

const afterSlash = (key: string): string => key.slice(key.indexOf("/") + 1);

/** The real key that `key` was most likely meant to be, and whether it is no more than a typo away. */
function intended(table: AnyTable, key: string): { key: string; guards: boolean; isMistake: boolean } | undefined {
  // What most keys share would make any two of them look alike.
  const short = (whole: string): string => afterSlash(whole).replace(/^(aws-)?load-balancer-/, "");
  const suffix = afterSlash(key).split(".").slice(1).join(".");
  const candidates = new Map(
    stemsOf(table).map(({ stem, row, takesSuffix }) => {
      const whole = takesSuffix ? `${stem}${suffix}` : stem;
      return [short(whole), { key: whole, guards: row.guards !== undefined }];
    }),
  );
  const nearest = nearestWord(short(key), candidates.keys());
  const found = candidates.get(nearest ?? "");
  return found && { ...found, isMistake: distance(short(key).toLowerCase(), short(found.key).toLowerCase()) <= 2 };
}

/** The key on the object that is a typo away from `meant`, if there is one. */
export function misspellingOf(table: AnyTable, object: Member, meant: string): string | undefined {
  return Object.keys(object.annotations).find((key) => {
    const guess = isKnown(table, key) ? undefined : intended(table, key);
    return guess?.isMistake && guess.key === meant;
  });
}

/**
 * Looks over the keys of an object, and returns a warning for each that is not known.
 * @param reader the object whose owner gets the messages
 * @throws ProblemError for a feature that Ballast lacks, and for a misspelt key that was meant to restrict access
 */
export function validateKeys(table: AnyTable, object: Member, reader: Member = object): ProblemError[] {
  const where = object === reader ? "" : ` on ${describeRef(object)}`;
  for (const { key, raw, row } of annotationEntries(table, object)) {
    if (!row.asksForMissingFeature?.(raw)) continue;
    throw new ProblemError(
      "UnsupportedFeature",
      `${key}${where} asks for ${row.doc}, which Ballast does not support, so this object's AWS resources are left as they are.`,
      "Remove the annotation, or have another controller serve the object.",
    );
  }
  const domain = table.prefix.slice(0, table.prefix.indexOf("/") + 1);
  const unknown = Object.keys(object.annotations).filter((key) => looksPrefixed(key, domain) && !isKnown(table, key));
  return unknown.flatMap((key) => {
    const meant = intended(table, key);
    // Other clouds' controllers share the domain of the Service annotations.
    if (!meant?.isMistake && !afterSlash(key).startsWith(afterSlash(table.prefix))) return [];
    const remedy = meant ? `Did you mean ${meant.key}? If not, remove it.` : "Remove it.";
    const evidence = `${quote(key)}${where} is not an annotation that Ballast knows`;
    if (meant?.isMistake && meant.guards && !Object.hasOwn(object.annotations, meant.key)) {
      throw new ProblemError("UnknownAnnotation", `${evidence}, and passing over it could widen access.`, remedy, {
        severity: "Failed",
      });
    }
    return [new ProblemError("UnknownAnnotation", `${evidence}, so it has no effect.`, remedy)];
  });
}

/** A warning for each annotation whose key ends in a name or port that the object does not have. */
export function validateSuffixes(
  table: AnyTable,
  object: Member,
  choicesByRow: Readonly<Record<string, readonly string[]>>,
): ProblemError[] {
  return annotationEntries(table, object).flatMap(({ key, name, suffix }) => {
    const choices = choicesByRow[name];
    if (suffix === undefined || !choices || choices.includes(suffix)) return [];
    const remedy = choices.length ? `End the key in ${listInWords(choices, "or")}, or remove it.` : "Remove it.";
    const evidence = `${key} has no effect, since nothing that it could apply to is called ${quote(suffix)}.`;
    return [new ProblemError("IneffectiveAnnotation", evidence, remedy)];
  });
}
