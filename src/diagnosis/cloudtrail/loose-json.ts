// JSON as it looks after someone has blanked parts of it by hand, or pasted it among other text.
import { UserError } from "../../common/errors.ts";
import { quote } from "../../common/text.ts";

/** Stands for a value that was struck out together with its quotes. */
const blanked = "REDACTED";
export const deepestNesting = 100;

/** Brackets that hold no record, as in `[12:00:00]` and `{host=a}`, are part of the text around it. */
const start = /\{(?![^{}"\n]+\})|\[(?=\s*"?\{)|"(?=\{)/g;
const filler = /\s+|,|\/\/.*|\.{3,}|…/y;
const bareValue = /<[^<>\n]*>|\[(?!true|false|null)[A-Za-z*][A-Za-z* _-]*\]|[^\s,:"{}[\]]+/y;
const literal = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$/;

class Reader {
  readonly #text: string;
  readonly #name: string;
  #at = 0;

  constructor(text: string, name: string) {
    this.#text = text;
    this.#name = name;
  }

  *values(): Generator<unknown> {
    for (let found = this.#match(start); found; found = this.#match(start)) {
      this.#at = found.index;
      yield this.#value(0);
    }
  }

  #match(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    return pattern.exec(this.#text);
  }

  #take(pattern: RegExp): string | undefined {
    const [taken] = this.#match(pattern) ?? [];
    this.#at += taken?.length ?? 0;
    return taken;
  }

  #skipFiller(): string | undefined {
    while (this.#take(filler));
    return this.#text[this.#at];
  }

  #fail(cause: string): never {
    const line = this.#text.slice(0, this.#at).split("\n").length;
    throw new UserError(`${this.#name}:${line}: ${cause} Save the whole record again, as JSON.`);
  }

  #expected(what: string): never {
    const [found] = this.#text.slice(this.#at, this.#at + 20).split("\n");
    const isCut = this.#at >= this.#text.length;
    return this.#fail(isCut ? "The text ends inside a record." : `Expected ${what}, but found ${quote(found ?? "")}.`);
  }

  #value(depth: number): unknown {
    if (depth > deepestNesting) this.#fail(`This is nested more than ${deepestNesting} deep.`);
    const first = this.#text[this.#at];
    if (first === '"') return this.#string();
    if (first === "{") return Object.fromEntries(this.#items("}", () => this.#member(depth)));
    const bare = this.#take(bareValue);
    if (bare) return literal.test(bare) ? JSON.parse(bare) : blanked;
    return first === "[" ? this.#items("]", () => this.#value(depth + 1)) : this.#expected("a value");
  }

  #items<T>(closer: string, item: () => T): T[] {
    const items: T[] = [];
    this.#at++;
    while (this.#skipFiller() !== closer) items.push(item());
    this.#at++;
    return items;
  }

  #member(depth: number): [string, unknown] {
    if (this.#text[this.#at] !== '"') this.#expected("a name in straight double quotes");
    const key = this.#string();
    if (!this.#take(/\s*:\s*/y)) this.#expected("a colon");
    return [key, this.#value(depth + 1)];
  }

  #string(): string {
    const text = this.#text;
    let end = this.#at + 1;
    while (end < text.length && text[end] !== '"' && text[end] !== "\n") end += text[end] === "\\" ? 2 : 1;
    try {
      const value: unknown = JSON.parse(text.slice(this.#at, end + 1));
      this.#at = end + 1;
      return String(value);
    } catch {
      return this.#fail("A string is not closed on its line, or holds a bad escape.");
    }
  }
}

/**
 * Every object and list of objects in `text`. Text between them, stray commas, comments and `...` are passed over.
 * @throws UserError with the line and the cause
 */
export function looseValues(text: string, name: string): unknown[] {
  try {
    return [JSON.parse(text)];
  } catch {
    return [...new Reader(text, name).values()];
  }
}
