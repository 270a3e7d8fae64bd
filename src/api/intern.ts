import { isDeepStrictEqual } from "node:util";

/**
 * Makes equal values one object, so that the pods of a workload share their labels and requests, and can be
 * compared by identity. A value leaves the pool once nothing else holds it. Interned values must not be changed.
 */
export class InternPool<T extends object> {
  readonly #byHash = new Map<number, WeakRef<T>[]>();
  readonly #collected = new FinalizationRegistry<number>((hash) => this.#evict(hash));

  get size(): number {
    return [...this.#byHash.values()].reduce((sum, bucket) => sum + bucket.length, 0);
  }

  /** `value` may hold primitives, arrays, plain objects, Maps and Sets, and no cycle. */
  intern(value: T): T {
    const hash = hashOf(value);
    const bucket = this.#byHash.get(hash) ?? [];
    for (const reference of bucket) {
      const known = reference.deref();
      if (known && isDeepStrictEqual(known, value)) return known;
    }
    this.#byHash.set(hash, bucket.concat(new WeakRef(value)));
    this.#collected.register(value, hash);
    return value;
  }

  #evict(hash: number): void {
    const living = this.#byHash.get(hash)?.filter((reference) => reference.deref());
    if (living?.length) this.#byHash.set(hash, living);
    else this.#byHash.delete(hash);
  }
}

/** One copy of a string that many objects repeat, such as a node's name. */
export function internString(text: string): string {
  // V8 keeps property names in a weak table, and hands back the copy that it holds there.
  const holder: Record<string, true> = Object.create(null);
  holder[text] = true;
  return Object.keys(holder)[0] ?? text;
}

/** Ignores the order of keys, as equality does. */
function hashOf(value: unknown): number {
  if (typeof value !== "object" || value === null) return hashText(String(value));
  let hash = 0;
  if (Array.isArray(value)) {
    for (const item of value) hash = mix(hash + 1, hashOf(item));
    return hash;
  }
  const entries = value instanceof Map || value instanceof Set ? value.entries() : Object.entries(value);
  for (const [key, item] of entries) hash = (hash + mix(mix(0, hashOf(key)), hashOf(item))) | 0;
  return hash;
}

function hashText(text: string): number {
  let hash = text.length;
  for (let at = 0; at < text.length; at++) hash = mix(hash, text.charCodeAt(at));
  return hash;
}

function mix(hash: number, next: number): number {
  const product = Math.imul(hash ^ next, 0x5bd1e995);
  return product ^ (product >>> 15);
}
