import { keyOf } from "../../../src/api/ref.ts";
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
  readonly #objects = new Map();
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
      const ready = object.kind === "TargetGroupBinding" && { status: { ...object.status, observedGeneration: 0 } };
      this.#store(object.kind, metadata, { ...object, ...ready, metadata });
    }
    return this.get(object.kind, object.metadata) ?? object;
  }

  remove(kind, name) {
    this.#store(kind, name, undefined);
  }

  /** The caches of a new process. Those of the one before get no more changes. */
  watches() {
    this.#caches = [];
    const cache = ({ kind }, { trim }) => {
      const kept = new TransformedCache(trim, createLogger("silent"), () => {});
      for (const object of this.all(kind)) kept.put(keyOf(object.metadata), object);
      kept.reached(`${Number.MAX_SAFE_INTEGER}`);
      kept.setState("live");
      this.#caches.push({ kind, kept });
      return kept;
    };
    return { cache, object: (resource, _name, trim) => cache(resource, { trim }) };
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
    if (object) this.#objects.set(`${kind} ${keyOf(name)}`, object);
    else this.#objects.delete(`${kind} ${keyOf(name)}`);
    for (const { kept } of this.#caches.filter((cache) => cache.kind === kind)) {
      if (object) kept.put(keyOf(name), object);
      else kept.remove(keyOf(name));
    }
  }
}
