import { distance } from "fastest-levenshtein";
import { messageOf } from "../../../common/errors.ts";
import { quote } from "../../../common/text.ts";
import { InvalidValue, type Parser } from "../../../settings/parsers.ts";

/** Reads one part of a JSON value. `path` names the part in messages, and is empty for the whole. */
export type JsonDecoder<T> = (value: unknown, path: string) => T;

export function refuse(path: string, fault: string, remedy: string): never {
  throw new InvalidValue(`${path || "the value"} ${fault}`, remedy);
}

/** Fixes what people do to JSON and what has one meaning: quotes around it, single quotes, trailing commas. */
function repairedJson(raw: string): string {
  const bare = raw.trim().replace(/^(['"])\s*([[{][\s\S]*)\1$/, "$2");
  const quoted = bare.includes('"') ? bare : bare.replaceAll("'", '"');
  return quoted.replace(/("(?:[^"\\]+|\\[\s\S]?)*"?)|,\s*(?=[\]}]|$)/g, "$1");
}

export function json<T>(shape: JsonDecoder<T>): Parser<T> {
  return {
    type: "JSON",
    parse(raw) {
      let value: unknown;
      try {
        value = JSON.parse(repairedJson(raw));
      } catch (error) {
        throw new InvalidValue(`it is not JSON (${quote(messageOf(error))})`, "Check its brackets, commas and quotes.");
      }
      return shape(value, "");
    },
  };
}

/** Text exactly as written, since in a body or a pattern every space counts. */
export const verbatim: JsonDecoder<string> = (value, path) => {
  if (typeof value === "string" || typeof value === "number" || typeof value === "boolean") return String(value);
  return refuse(path, "is not a single value", "Write a string or a number.");
};

/** A number may be written as a string, and the other way round. */
export function scalar<T>(parser: Parser<T>): JsonDecoder<T> {
  return (value, path) => {
    const raw = verbatim(value, path);
    try {
      return parser.parse(raw);
    } catch (error) {
      throw error instanceof InvalidValue ? new InvalidValue(`at ${path}, ${error.fault}`, error.remedy) : error;
    }
  };
}

/** One item may stand for a list of one. */
export function listDecoder<T>(item: JsonDecoder<T>, least = 0): JsonDecoder<T[]> {
  return (value, path) => {
    const items: readonly unknown[] = Array.isArray(value) ? value : [value];
    if (items.length < least) refuse(path, "is empty", "Give it at least one item.");
    return items.map((part, index) => item(part, `${path}[${index}]`));
  };
}

export function entriesOf(value: unknown, path: string): [string, unknown][] {
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return Object.entries(value);
  return refuse(path, "is not an object", 'Write it as {"key": value}.');
}

export const textMap: JsonDecoder<Record<string, string>> = (value, path) =>
  Object.fromEntries(entriesOf(value, path).map(([key, part]) => [key, verbatim(part, `${path}[${quote(key)}]`)]));

/** The fields of one JSON object, in any letter case. Null counts as absent. */
export class JsonObjectReader {
  readonly path: string;
  readonly #values: ReadonlyMap<string, unknown>;
  readonly #asked = new Set<string>();

  constructor(value: unknown, path: string) {
    this.path = path;
    const given = entriesOf(value, path).filter(([, part]) => part !== null);
    this.#values = new Map(given.map(([key, part]) => [key.trim().toLowerCase(), part]));
  }

  optional<T>(name: string, shape: JsonDecoder<T>): T | undefined {
    this.#asked.add(name);
    const value = this.#values.get(name.toLowerCase());
    return value === undefined ? undefined : shape(value, this.path ? `${this.path}.${name}` : name);
  }

  required<T>(name: string, shape: JsonDecoder<T>): T {
    return this.optional(name, shape) ?? refuse(this.path, `has no ${name}`, `Add "${name}".`);
  }

  /** Other tools add keys of their own, so only one that is a typo away from an absent field is refused. */
  rejectMistakes(): void {
    const known = new Map([...this.#asked].map((name) => [name.toLowerCase(), name]));
    for (const key of [...this.#values.keys()].filter((given) => !known.has(given))) {
      for (const [lower, name] of known) {
        if (this.#values.has(lower) || distance(key.slice(0, 60), lower) > (lower.length > 5 ? 2 : 1)) continue;
        refuse(this.path, `has the unknown key ${quote(key)}`, `Did you mean "${name}"?`);
      }
    }
  }
}

export function objectDecoder<T>(read: (fields: JsonObjectReader) => T): JsonDecoder<T> {
  return (value, path) => {
    const fields = new JsonObjectReader(value, path);
    const result = read(fields);
    fields.rejectMistakes();
    return result;
  };
}
