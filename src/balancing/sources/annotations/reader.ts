import { describeRef } from "../../../api/ref.ts";
import { labelValue } from "../../../api/selector.ts";
import type { ProblemCode } from "../../../changes/reasons/index.ts";
import { InvalidValue } from "../../../settings/parsers.ts";
import type { SourceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { type AnnotationTable, isBlank, keyOfRow } from "./table.ts";

/** One place where a setting can be written. */
export interface Layer {
  raw(key: string): string | undefined;
  /** How a message names the setting. */
  label(key: string): string;
}

/** The annotations of the object that messages are addressed to. */
export function ownLayer(object: SourceObject): Layer {
  return { raw: (key) => labelValue(object.annotations, key), label: (key) => key };
}

export function foreignLayer(object: SourceObject): Layer {
  return { ...ownLayer(object), label: (key) => `${key} on ${describeRef(object)}` };
}

/** Turns what a parser refuses into a `ProblemError` that says where the value was written. */
export function parsing<T>(label: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    if (error instanceof InvalidValue)
      throw new ProblemError("InvalidAnnotation", `${label}: ${error.fault}.`, error.remedy);
    throw error;
  }
}

/**
 * Typed values from the first layer that has them. A value is parsed when asked for, so an unused one harms nothing.
 */
export class Annotations<Values> {
  readonly #table: AnnotationTable<Values>;
  readonly #layers: readonly Layer[];

  constructor(table: AnnotationTable<Values>, layers: readonly Layer[]) {
    this.#table = table;
    this.#layers = layers;
  }

  /** @throws ProblemError */
  get<Name extends keyof Values & string>(name: Name, suffix?: string): Values[Name] {
    return parsing(this.label(name, suffix), () => this.#table.rows[name].read(this.raw(name, suffix)));
  }

  raw(name: keyof Values & string, suffix?: string): string | undefined {
    const key = this.key(name, suffix);
    return this.#layerOf(name, key)?.raw(key);
  }

  label(name: keyof Values & string, suffix?: string): string {
    const key = this.key(name, suffix);
    return this.#layerOf(name, key)?.label(key) ?? key;
  }

  /** For a value that parses, but does not fit with the rest. */
  problem(
    name: keyof Values & string,
    fault: string,
    remedy: string,
    code: ProblemCode = "InvalidAnnotation",
  ): ProblemError {
    return new ProblemError(code, `${this.label(name)}: ${fault}.`, remedy);
  }

  key(name: keyof Values & string, suffix?: string): string {
    return keyOfRow(this.#table.prefix, name, this.#table.rows[name], suffix);
  }

  #layerOf(name: keyof Values & string, key: string): Layer | undefined {
    const layers = this.#layers.filter((layer) => layer.raw(key) !== undefined);
    // An empty value counts as absent, so it does not hide a restriction in a later layer.
    return (this.#table.rows[name].guards && layers.find((layer) => !isBlank(layer.raw(key) ?? ""))) || layers[0];
  }
}
