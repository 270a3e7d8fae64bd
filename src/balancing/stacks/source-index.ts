import { keyOf } from "../../api/ref.ts";
import type { Cache, Index } from "../../kube/watches.ts";
import type { Member } from "../model/objects.ts";
import type { Source } from "../model/source.ts";

/** The objects of one source, by the stacks that they specify or whose finalizers they have. */
export class SourceIndex {
  readonly source: Source;
  readonly cache: Cache<Member>;
  readonly byNamespace: Index<Member>;
  readonly #stackKeysOf: (object: Member | undefined) => string[];
  /** The keys of each stack's objects. Built on first use. */
  #byStack: Map<string, Set<string>> | undefined;

  constructor(source: Source, cache: Cache<Member>, stackKeysOf: (object: Member | undefined) => string[]) {
    this.source = source;
    this.cache = cache;
    this.byNamespace = cache.index(({ namespace }) => [namespace]);
    this.#stackKeysOf = stackKeysOf;
    cache.onChange((now, before, key) => {
      for (const stack of stackKeysOf(before)) this.#leave(stack, key);
      for (const stack of stackKeysOf(now)) this.#join(stack, key);
    });
  }

  stackKeys(): string[] {
    return [...this.#built().keys()];
  }

  objectsOf(stack: string): Member[] {
    return [...(this.#built().get(stack) ?? [])].sort().flatMap((key) => this.cache.get(key) ?? []);
  }

  /** For a change that may move any object to another stack. Gives the keys of the stacks that there were. */
  reset(): string[] {
    const before = [...(this.#byStack?.keys() ?? [])];
    this.#byStack = undefined;
    return before;
  }

  #built(): Map<string, Set<string>> {
    if (this.#byStack) return this.#byStack;
    this.#byStack = new Map();
    for (const object of this.cache.values()) {
      for (const stack of this.#stackKeysOf(object)) this.#join(stack, keyOf(object));
    }
    return this.#byStack;
  }

  #join(stack: string, key: string): void {
    this.#byStack?.set(stack, (this.#byStack.get(stack) ?? new Set<string>()).add(key));
  }

  #leave(stack: string, key: string): void {
    const keys = this.#byStack?.get(stack);
    if (keys?.delete(key) && keys.size === 0) this.#byStack?.delete(stack);
  }
}
