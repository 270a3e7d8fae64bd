// What a price file may say. Every mistake is reported with its line and a remedy.
import { UserError } from "../../../common/errors.ts";
import { listInWords, nearestWord, quote } from "../../../common/text.ts";
import { type ParsedDocument, parseDocuments } from "../../../settings/input/documents.ts";
import { checkFamily, checkTypeName, checkZone } from "./names.ts";
import type { Commitment, Discounts, PriceTable, Reservation, SpotPrice } from "./prices.ts";

const example = "onDemand: { m5.large: 0.096 }";

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A value of the file, which knows where it stands. */
class Entry {
  readonly value: unknown;
  readonly #document: ParsedDocument;
  readonly #path: readonly string[];

  constructor(document: ParsedDocument, value: unknown, path: readonly string[]) {
    this.#document = document;
    this.value = value;
    this.#path = path;
  }

  /** As in `m5.large in onDemand`. */
  get name(): string {
    return this.#path.toReversed().join(" in ") || "The file";
  }

  get shown(): string {
    if (typeof this.value === "string") return quote(this.value);
    if (this.value === null) return "empty";
    return Array.isArray(this.value) ? "a list" : isMap(this.value) ? "a map" : String(this.value);
  }

  refuse(mistake: string, place: "key" | "value" = "value"): never {
    throw new UserError(`${this.#document.where(this.#path, place)}: ${mistake}`);
  }

  /** A section whose lines are all commented out has none. */
  entries(form: string, objection: (key: string) => string | undefined): [string, Entry][] {
    if (this.value === null) return [];
    if (!isMap(this.value)) this.refuse(`${this.name} is ${this.shown}. Write it as in ${form}.`);
    const entries = Object.entries(this.value).map(([key, value]): [string, Entry] => [
      key,
      new Entry(this.#document, value, [...this.#path, key]),
    ]);
    // Between braces, `0,096` is a zero and then a key, which JavaScript lists first.
    const fraction = entries.find(([key, { value }]) => /^[\d.]+%?$/.test(key) && value === null);
    fraction?.[1].refuse("Between braces, a comma ends the number. Write it with a point, as in 0.096.", "key");
    for (const [key, entry] of entries) {
      const mistake = objection(key);
      if (mistake) entry.refuse(mistake, "key");
    }
    return entries;
  }

  fields<Key extends string>(form: string, known: readonly Key[]): Partial<Record<Key, Entry>> {
    const found = new Map(this.entries(form, (key) => unknownKey(key, known, form)));
    const fields: Partial<Record<Key, Entry>> = {};
    for (const key of known) fields[key] = found.get(key);
    return fields;
  }

  record<T>(form: string, check: (key: string) => string | undefined, read: (entry: Entry) => T): Record<string, T> {
    return Object.fromEntries(this.entries(form, check).map(([key, entry]) => [key, read(entry)]));
  }
}

function unknownKey(key: string, known: readonly string[], form: string): string | undefined {
  if (known.includes(key)) return undefined;
  const near = nearestWord(key, known);
  const remedy = near ? `Write ${near}.` : `The keys here are ${listInWords(known)}, as in ${form}.`;
  return `The key ${quote(key)} is unknown. ${remedy}`;
}

/** AWS's own price lists, and Helm's `--set`, give numbers as text. */
function numberIn(value: unknown): number | undefined {
  const number = typeof value === "string" && /^[-+]?(\d+\.?\d*|\.\d+)$/.test(value.trim()) ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) ? number : undefined;
}

function sumOf(entry: Entry): number {
  const { value, name, shown } = entry;
  const sum = numberIn(value);
  if (sum !== undefined && sum > 0) return sum;
  if (sum !== undefined) entry.refuse(`${name} is ${shown}. Write a sum above zero, or leave the entry out.`);
  const figure = /\d[\d.,]*|\.\d+/.exec(typeof value === "string" ? value : "")?.[0];
  if (figure?.includes(",")) {
    // 1,096 is a thousand in one country and one in the next.
    const meant = /^0,\d+$/.test(figure) ? figure.replace(",", ".") : "1234.5";
    entry.refuse(`${name} is ${shown}. Write the number with a decimal point and no comma, as in ${meant}.`);
  }
  return entry.refuse(`${name} is ${shown}. Write the sum for one hour as a plain number, as in ${figure ?? "0.096"}.`);
}

function spotPriceOf(entry: Entry): SpotPrice {
  if (!isMap(entry.value) || Object.keys(entry.value).length === 0) return sumOf(entry);
  return entry.record("{ us-east-1a: 0.035 }", checkZone, sumOf);
}

/** A bare 0.3 could be 30% off or 70% off, so the sign is required. */
function shareOf(entry: Entry): number {
  const percent = typeof entry.value === "string" ? numberIn(/^(.*)%\s*$/s.exec(entry.value)?.[1]) : undefined;
  if (percent !== undefined && percent >= 0 && percent < 100) return percent / 100;
  return entry.refuse(`${entry.name} is ${entry.shown}. Write what comes off as a percentage below 100, as in 28%.`);
}

function discountsOf(entry: Entry): Discounts {
  const { onDemand, spot, families } = entry.fields("{ families: { m6a: 28% } }", ["onDemand", "spot", "families"]);
  return {
    onDemand: onDemand && shareOf(onDemand),
    spot: spot && shareOf(spot),
    families: families?.record("{ m6a: 28% }", checkFamily, shareOf),
  };
}

function countOf(entry: Entry): number {
  const count = numberIn(entry.value);
  if (count !== undefined && Number.isSafeInteger(count) && count >= 0) return count;
  return entry.refuse(`${entry.name} is ${entry.shown}. Write a whole number of instances, as in 10.`);
}

function reservationOf(entry: Entry): Reservation {
  if (!isMap(entry.value)) return { count: countOf(entry) };
  const form = "{ count: 10, price: 0.06 }";
  const { count, price } = entry.fields(form, ["count", "price"]);
  if (!count) entry.refuse(`${entry.name} has no count. Write it as in ${form}.`);
  return { count: countOf(count), price: price && sumOf(price) };
}

function commitmentOf(entry: Entry): Commitment | undefined {
  if (entry.value === null) return undefined;
  if (!isMap(entry.value)) return { hourly: sumOf(entry) };
  const form = "{ hourly: 12.5, discount: 28% }";
  const { hourly, discount } = entry.fields(form, ["hourly", "discount"]);
  if (!hourly) entry.refuse(`${entry.name} has no hourly sum. Write it as in ${form}.`);
  return { hourly: sumOf(hourly), discount: discount && shareOf(discount) };
}

function currencyOf(entry: Entry): string {
  if (typeof entry.value === "string" && /^[a-z]{3}$/i.test(entry.value)) return entry.value.toUpperCase();
  return entry.refuse(`${entry.name} is ${entry.shown}. Write its code of three letters, as in USD or EUR.`);
}

/**
 * @param name the file's, for messages
 * @throws UserError
 */
export function parsePriceFile(text: string, name: string): PriceTable {
  const [document, second] = [...parseDocuments(text, name)].filter(({ value }) => value !== null);
  if (second) throw new UserError(`${second.where([])}: A second document begins here. Merge the two.`);
  if (!document || (isMap(document.value) && Object.keys(document.value).length === 0)) {
    throw new UserError(`${name}:1: The file is empty. Write prices in it, as in ${example}, or remove --prices.`);
  }
  const keys = ["onDemand", "spot", "discounts", "reserved", "committed", "currency"] as const;
  const file = new Entry(document, document.value, []).fields(example, keys);
  return {
    currency: file.currency && currencyOf(file.currency),
    onDemand: file.onDemand?.record("{ m5.large: 0.096 }", checkTypeName, sumOf),
    spot: file.spot?.record("{ m5.large: 0.035 }", checkTypeName, spotPriceOf),
    discounts: file.discounts && discountsOf(file.discounts),
    reserved: file.reserved?.record("{ m5.large: 10 }", checkTypeName, reservationOf),
    committed: file.committed && commitmentOf(file.committed),
  };
}
