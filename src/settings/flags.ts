import { UserError } from "../common/errors.ts";
import { pairs } from "./pairs.ts";
import { boolean, InvalidValue, type Parser } from "./parsers.ts";

/** One row of a flag table, which drives parsing, types, help and the reference pages. */
export interface Flag<T> {
  readonly treatment: "supported" | "ignored" | "unsupported";
  readonly type: string;
  /** A switch stands alone, or takes its value after `=`. */
  readonly isSwitch: boolean;
  /** The default as a user would write it. */
  readonly fallback?: string;
  /** What it does, or why it does nothing here, or why it is unsupported. */
  readonly doc: string;
  /** @param given every value on the command line, in order */
  read(given: readonly string[]): T;
}

export type FlagTable = Readonly<Record<string, Flag<unknown>>>;

function row(parser: Parser<unknown>, doc: string): Omit<Flag<unknown>, "read"> {
  return { treatment: "supported", type: parser.type, isSwitch: parser === boolean, doc };
}

/** When repeated, the last value wins. */
export function flag<T>(parser: Parser<T>, fallback: string, doc: string): Flag<T> {
  return { ...row(parser, doc), fallback, read: (given) => parser.parse(given.at(-1) ?? fallback) };
}

/** Undefined when absent or empty, as charts write a flag that was left unset. */
export function optionalFlag<T>(parser: Parser<T>, doc: string): Flag<T | undefined> {
  return {
    ...row(parser, doc),
    read(given) {
      const value = given.at(-1);
      return value === undefined || value === "" ? undefined : parser.parse(value);
    },
  };
}

export function repeatedFlag<T>(parser: Parser<T>, doc: string): Flag<T[]> {
  return {
    ...row(parser, doc),
    type: `${parser.type}, repeatable`,
    read: (given) => given.map((value) => parser.parse(value)),
  };
}

/** A list whose repeats add up. */
export function listFlag<T>(parser: Parser<T[]>, fallback: string, doc: string): Flag<T[]> {
  return { ...row(parser, doc), fallback, read: (given) => parser.parse(given.length ? given.join(",") : fallback) };
}

/** Pairs whose repeats add up, the later winning. */
export function pairsFlag(doc: string): Flag<Record<string, string>> {
  return { ...row(pairs, doc), read: (given) => Object.assign({}, ...given.map((value) => pairs.parse(value))) };
}

/** One of upstream's that is accepted and has nothing to act on here. */
export function ignoredFlag(parser: Parser<unknown>, reason: string): Flag<void> {
  return { ...optionalFlag(parser, reason), treatment: "ignored" };
}

/** One of upstream's that stops start-up, unless it is given the value that asks for nothing. */
export function unsupportedFlag(parser: Parser<unknown>, reason: string, harmless?: string): Flag<void> {
  return {
    ...row(parser, reason),
    treatment: "unsupported",
    fallback: harmless,
    read(given) {
      const value = given.at(-1);
      if (value === undefined || value === "") return;
      if (harmless !== undefined && String(parser.parse(value)) === String(parser.parse(harmless))) return;
      throw new InvalidValue("Ballast does not support it", `${reason} Remove it.`);
    },
  };
}

/** Values by flag name, as they were typed. */
export type GivenFlags = ReadonlyMap<string, readonly string[]>;

/** Gives the typed value of a flag in one table. */
type FlagReader<Values> = <Name extends keyof Values & string>(name: Name) => Values[Name];

/** The type of the reader for a table: `type Options = ReaderOf<typeof myFlags>`. */
export type ReaderOf<Table extends FlagTable> = FlagReader<{ [Name in keyof Table]: ReturnType<Table[Name]["read"]> }>;

/**
 * Checks every value at once, so that a mistake stops start-up instead of surfacing later.
 * @param label how messages spell a name
 */
export function readFlags<Values>(
  table: { readonly [Name in keyof Values]: Flag<Values[Name]> } & FlagTable,
  given: GivenFlags,
  label: (name: string) => string = (name) => `--${name}`,
): FlagReader<Values> {
  for (const [name, declared] of Object.entries<Flag<unknown>>(table)) {
    try {
      declared.read(given.get(name) ?? []);
    } catch (error) {
      throw error instanceof InvalidValue ? new UserError(`${label(name)}: ${error.message}`) : error;
    }
  }
  const typed: { readonly [Name in keyof Values]: Flag<Values[Name]> } = table;
  const values: Partial<Values> = {};
  return (name) => {
    const value = values[name] ?? typed[name].read(given.get(name) ?? []);
    values[name] = value;
    return value;
  };
}
