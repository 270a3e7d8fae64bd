import { keyOf } from "../../../src/api/ref.ts";
import { qualifiedName } from "../../../src/api/resources.ts";
import { createLogger } from "../../../src/common/log.ts";
import { TransformedCache } from "../../../src/kube/cache.ts";

/** Applies a JSON merge patch. */
function merged(before, patch) {
  if (typeof patch !== "object" || Array.isArray(patch)) return patch;
  const after = { ...before };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete after[key];
    else if (value !== undefined) after[key] = merged(after[key], value);
  }
  return after;
}

/** Objects, finalizers and caches, with no server. A binding is ready as soon as it is written, and is deleted at once. */
export class MemoryCluster {
  /** Counts every change, so that a caller can tell whether there was one. */
  version = 0;
  /** Each as the object became, or as its name once it is gone. */
  readonly changes = [];
  readonly #objects = new Map();
  readonly #states = new Map();
  #caches = [];

  all(kind) {
    return [...this.#objects.values()].filter((object) => object.kind === kind);
  }

  get(kind, name) {
    return this.#objects.get(`${kind} ${keyOf(name)}`);
  }

  put(object) {
    const { deletionTimestamp, finalizers = [] } = object.metadata;
    if (deletionTimestamp && finalizers.length === 0) this.remove(object.kind, object.metadata);
    else {
      const metadata = { uid: `uid-${this.version}`, ...object.metadata, resourceVersion: `${this.version + 1}` };
      const ready = object.kind === "TargetGroupBinding" && { status: { observedGeneration: 0, ...object.status } };
      this.#store(object.kind, metadata, { ...object, ...ready, metadata });
    }
    return this.get(object.kind, object.metadata) ?? object;
  }

  remove(kind, name) {
    this.#store(kind, name, undefined);
  }

  /** Installs a CRD, under a new UID. */
  define(resource) {
    this.put({
      kind: "CustomResourceDefinition",
      metadata: { name: qualifiedName(resource), uid: `${this.version}-crd` },
    });
    this.setState(resource.kind, "live");
  }

  /** As the API server does: it marks the CRD, and deletes its objects. The result ends it, once they have gone. */
  undefine(resource) {
    const deleted = (object) => ({
      ...object,
      metadata: { ...object.metadata, deletionTimestamp: "2030-01-01T00:00:00Z" },
    });
    const name = { name: qualifiedName(resource) };
    this.#store("CustomResourceDefinition", name, deleted(this.get("CustomResourceDefinition", name)));
    for (const object of this.all(resource.kind)) this.put(deleted(object));
    return () => {
      this.remove("CustomResourceDefinition", name);
      this.setState(resource.kind, "not-served");
    };
  }

  /** Of every cache of that kind, in later processes too. */
  setState(kind, state) {
    this.#states.set(kind, state);
    for (const { kept } of this.#caches.filter((cache) => cache.kind === kind))
      kept.setState(state, `${kind} is ${state}.`);
  }

  /** The caches of a new process. Those of the one before get no more changes. */
  watches() {
    this.#caches = [];
    const cache = ({ kind }, { trim }) => {
      const kept = new TransformedCache(trim, createLogger("silent"), () => {});
      for (const object of this.all(kind)) kept.put(keyOf(object.metadata), object);
      kept.reached(`${Number.MAX_SAFE_INTEGER}`);
      kept.setState(
        this.#states.get(kind) ?? "live",
        this.#states.has(kind) ? `${kind} is ${this.#states.get(kind)}.` : undefined,
      );
      this.#caches.push({ kind, kept });
      return kept;
    };
    return { cache, refusals: () => [], object: (resource, _name, trim) => cache(resource, { trim }) };
  }

  client(mayWrite) {
    const fenced =
      (write) =>
      async ({ kind }, ...rest) => {
        if (!mayWrite()) throw new Error("This process may not write.");
        return write(kind, ...rest);
      };
    const save = fenced((kind, object) => this.put({ ...object, kind }));
    return {
      get: async ({ kind }, name) => this.get(kind, name),
      list: async ({ kind }) => this.all(kind),
      create: save,
      replace: save,
      delete: fenced((kind, name) => this.remove(kind, name)),
      patch: fenced((kind, name, patch) => {
        const before = this.get(kind, name);
        if (Array.isArray(patch)) return this.put({ ...before, spec: patch.at(-1).value });
        return this.put(merged(before, patch));
      }),
    };
  }

  #store(kind, name, object) {
    this.version++;
    this.changes.push(object ?? name);
    if (object) this.#objects.set(`${kind} ${keyOf(name)}`, object);
    else this.#objects.delete(`${kind} ${keyOf(name)}`);
    for (const { kept } of this.#caches.filter((cache) => cache.kind === kind)) {
      if (object) kept.put(keyOf(name), object);
      else kept.remove(keyOf(name));
    }
  }
}
