import { boolean, InvalidValue, type Parser, unwrap } from "../../../settings/parsers.ts";
import type { AccessKind } from "../../model/access.ts";

interface Traits {
  /** The access that it restricts. A misspelt key stops the object, and an empty value is no request to widen it. */
  readonly guards?: readonly AccessKind[];
  /** In place of the table's. */
  readonly prefix?: string;
}

/** One row of an annotation table, which drives parsing, types, messages and the reference pages. */
export interface Annotation<T> extends Traits {
  readonly type: string;
  /** What holds without it, as the reference page says it. */
  readonly whenAbsent: string;
  readonly doc: string;
  /** Set for a feature that Ballast lacks: whether this value asks for it. */
  readonly asksForMissingFeature?: (raw: string) => boolean;
  /** @throws InvalidValue */
  read(raw: string | undefined): T;
}

export type AnnotationRows = Readonly<Record<string, Annotation<unknown>>>;
export type ValuesOf<Rows extends AnnotationRows> = { [Name in keyof Rows]: ReturnType<Rows[Name]["read"]> };

/** A row's name may end in placeholders, as in `actions.<name>`. */
export interface AnnotationTable<Values> extends Pick<AnyTable, "ignored"> {
  readonly prefix: string;
  readonly rows: { readonly [Name in keyof Values]: Annotation<Values[Name]> };
}

export interface AnyTable {
  readonly prefix: string;
  readonly rows: AnnotationRows;
  /** Names that charts set for other controllers, each with what does the same here. They are no problem. */
  readonly ignored?: Readonly<Record<string, string>>;
}

export interface DocSection {
  readonly title: string;
  readonly intro?: string;
  readonly rows: AnnotationRows;
}

export const guards = (...kinds: AccessKind[]): Traits => ({ guards: kinds });

/** What a chart renders for a text, a list or a map that was left unset. */
export const isBlank = (raw: string): boolean => /^[\s,[\]{}]*$/.test(unwrap(raw));

/** Charts write a value that was left unset as an empty one, so that counts as absent unless it means something. */
export function optional<T>(
  parser: Parser<T>,
  whenAbsent: string,
  doc: string,
  traits: Traits = {},
): Annotation<T | undefined> {
  return {
    ...traits,
    type: parser.type,
    whenAbsent,
    doc,
    read(raw) {
      if (raw === undefined) return undefined;
      try {
        return parser.parse(raw);
      } catch (error) {
        if (error instanceof InvalidValue && (traits.guards ? isBlank(raw) : unwrap(raw) === "")) return undefined;
        throw error;
      }
    },
  };
}

export function defaulted<T>(parser: Parser<T>, fallback: string, doc: string, traits: Traits = {}): Annotation<T> {
  const row = optional(parser, `\`${fallback}\``, doc, traits);
  const value = parser.parse(fallback);
  return { ...row, read: (raw) => row.read(raw) ?? value };
}

/** @param feature completes "Ballast does not support ..." */
export function unsupported(feature: string, asks = (raw: string): boolean => unwrap(raw) !== ""): Annotation<void> {
  return { type: "not supported", whenAbsent: "", doc: feature, asksForMissingFeature: asks, read: () => undefined };
}

export function isSwitchedOn(raw: string): boolean {
  try {
    return boolean.parse(raw);
  } catch {
    return false;
  }
}

/** The key of a row as it is written on an object, with `suffix` in place of its placeholders. */
export function keyOfRow(tablePrefix: string, name: string, row: Annotation<unknown>, suffix?: string): string {
  const stem = suffix === undefined ? name : `${name.split("<")[0]}${suffix}`;
  return `${row.prefix ?? tablePrefix}${stem}`;
}
