// Reads the fields of configuration objects, and reports each fault on the object that has the field.

import { describeRef, type ObjectRef } from "../../../../api/ref.ts";
import { qualifiedName, type Resource } from "../../../../api/resources.ts";
import type { Remedy } from "../../../../changes/problem.ts";
import type { ProblemCode } from "../../../../changes/reasons/index.ts";
import { isDefined } from "../../../../common/collections.ts";
import { boolean, type Parser } from "../../../../settings/parsers.ts";
import type { Attributes } from "../../../model/desired.ts";
import { factUnreadable } from "../../../model/facts.ts";
import type { BalancingSettings } from "../../../model/flags.ts";
import type { SourceObject } from "../../../model/objects.ts";
import { ProblemError } from "../../../model/problem-error.ts";
import type { Tags } from "../../../model/stack-id.ts";
import {
  entriesOf,
  type JsonDecoder,
  listDecoder,
  objectDecoder,
  scalar,
  textMap,
  verbatim,
} from "../../annotations/json.ts";
import { parsing } from "../../annotations/reader.ts";
import { checkedTags, storedAttributes } from "../../annotations/values.ts";
import { attempt } from "../../attempt.ts";
import type { ProblemCollector } from "../../context.ts";
import { permittedTags, withDefaultTags } from "../../shared/tags.ts";

/** One place where fields are written. A manifest that no API server has checked may hold anything there. */
interface Layer {
  readonly object: SourceObject;
  readonly path: string;
  readonly values: ReadonlyMap<string, unknown>;
}

type Name<Spec> = keyof Spec & string;

/** The code that Ingresses and Services share speaks of annotations. */
const ownCodes: Partial<Record<ProblemCode, ProblemCode>> = {
  InvalidAnnotation: "InvalidConfiguration",
  IneffectiveAnnotation: "IneffectiveConfiguration",
};

const recoded = (error: ProblemError): ProblemError => {
  const code = ownCodes[error.code];
  return code ? new ProblemError(code, error.evidence, error.remedy) : error;
};

export const truth: JsonDecoder<boolean> = scalar(boolean);
export const listOfEach = <T>(parser: Parser<T>): JsonDecoder<T[]> => listDecoder(scalar(parser));

const pair = objectDecoder((fields) => [fields.required("key", verbatim), fields.required("value", verbatim)] as const);
const attributes: JsonDecoder<Attributes> = (value, path) =>
  storedAttributes(Object.fromEntries(listDecoder(pair)(value, path)));
const tags: JsonDecoder<Tags> = (value, path) => checkedTags(textMap(value, path));

/** Each field comes whole from the first layer that sets it. It is decoded when asked for, so an unused one harms nothing. */
export class Fields<Spec> {
  readonly #layers: readonly Layer[];
  readonly #collector: ProblemCollector;
  readonly #alsoOn: ObjectRef | undefined;

  /** @param alsoOn an object that gets every Warning too */
  constructor(collector: ProblemCollector, layers: readonly Layer[] = [], alsoOn?: ObjectRef) {
    this.#layers = layers;
    this.#collector = collector;
    this.#alsoOn = alsoOn;
  }

  static of<Spec>(
    object: (SourceObject & { readonly spec: Spec }) | undefined,
    collector: ProblemCollector,
    alsoOn?: ObjectRef,
  ): Fields<Spec> {
    if (object) collector.consulted.add(object);
    const whole = object ? [{ object, path: "", values: new Map([["spec", object.spec]]) }] : [];
    return new Fields<{ spec: Spec }>(collector, whole, alsoOn).nested("spec");
  }

  over(...weaker: readonly Fields<Spec>[]): Fields<Spec> {
    return this.#with([this, ...weaker].flatMap((fields) => fields.#layers));
  }

  has(name: Name<Spec>): boolean {
    return this.#layerOf(name) !== undefined;
  }

  /** The object whose value counts. */
  holderOf(name: Name<Spec>): SourceObject | undefined {
    return this.#layerOf(name)?.object;
  }

  /** @throws ProblemError */
  get<T>(name: Name<Spec>, decode: JsonDecoder<T>): T | undefined {
    const layer = this.#layerOf(name);
    if (!layer) return undefined;
    return this.blaming(name, () =>
      parsing(describeRef(layer.object), () => decode(layer.values.get(name), pathTo(layer, name))),
    );
  }

  nested<Inner>(name: Name<Spec>): Fields<Inner> {
    return this.#with(this.get(name, (value, path) => this.#layersAt(name, value, path)) ?? []);
  }

  items<Inner>(name: Name<Spec>): Fields<Inner>[] {
    const item: JsonDecoder<Fields<Inner>> = (value, path) => this.#with(this.#layersAt(name, value, path));
    return this.get(name, listDecoder(item)) ?? [];
  }

  /** Each layer on its own, the strongest first. */
  get layers(): Fields<Spec>[] {
    return this.#layers.map((layer) => this.#with([layer]));
  }

  /** Merged key by key. */
  attributes(name: Name<Spec>): Attributes {
    return this.#merged(name, attributes);
  }

  /** Merged key by key, and with `--default-tags`. */
  tags(name: Name<Spec>, settings: BalancingSettings): Tags {
    for (const layer of this.layers) layer.#permitted(name, layer.get(name, tags), settings);
    return withDefaultTags(this.#permitted(name, this.#merged(name, tags), settings), settings);
  }

  /** How a message names the field. */
  label(name: Name<Spec>): string {
    const layer = this.#layerOf(name);
    return layer ? `${pathTo(layer, name)} of ${describeRef(layer.object)}` : name;
  }

  /** Whatever stops `work` is the fault of this field. */
  blaming<T>(name: Name<Spec>, work: () => T): T {
    const outcome = attempt(work);
    if (outcome instanceof ProblemError) throw this.#reported(name, outcome);
    return outcome;
  }

  /** For a value that decodes, but does not fit with the rest. It is reported on its object, and is to be thrown. */
  refusal(name: Name<Spec>, fault: string, remedy: Remedy, code: ProblemCode = "InvalidConfiguration"): ProblemError {
    return this.#reported(name, new ProblemError(code, `${this.label(name)}: ${fault}.`, remedy));
  }

  warn(name: Name<Spec>, fault: string, remedy: Remedy, code: ProblemCode = "IneffectiveConfiguration"): void {
    this.note(name, new ProblemError(code, `${this.label(name)}: ${fault}.`, remedy));
  }

  /** For a problem of this field that stops nothing. */
  note(name: Name<Spec>, problem: ProblemError): void {
    const reported = this.#reported(name, problem);
    if (this.#alsoOn) this.#collector.warn(this.#alsoOn, reported);
  }

  #reported(name: string, error: ProblemError): ProblemError {
    const [layer, problem] = [this.#layerOf(name), recoded(error)];
    if (layer) this.#collector.warn(layer.object, problem);
    return problem;
  }

  #permitted(name: Name<Spec>, given: Tags | undefined, settings: BalancingSettings): Tags {
    return given ? this.blaming(name, () => permittedTags(given, this.label(name), settings)) : {};
  }

  #merged(name: Name<Spec>, decode: JsonDecoder<Tags>): Tags {
    return Object.fromEntries(
      this.layers.toReversed().flatMap((layer) => Object.entries(layer.get(name, decode) ?? {})),
    );
  }

  #layersAt(name: string, value: unknown, path: string): Layer[] {
    const layer = this.#layerOf(name);
    return layer ? [{ object: layer.object, path, values: new Map(entriesOf(value, path)) }] : [];
  }

  #layerOf(name: string): Layer | undefined {
    return this.#layers.find(({ values }) => isDefined(values.get(name)));
  }

  #with<Other>(layers: readonly Layer[]): Fields<Other> {
    return new Fields(this.#collector, layers, this.#alsoOn);
  }
}

const pathTo = ({ path }: Layer, name: string): string => (path ? `${path}.${name}` : name);

/** An object that may well exist, of a kind that Ballast cannot list. */
export function kindUnread(resource: Resource, consequence: string): ProblemError {
  return factUnreadable(
    `Ballast cannot list ${qualifiedName(resource)}, so ${consequence}.`,
    "Install the CRDs in the chart's crds folder, and let Ballast list and watch them.",
  );
}
