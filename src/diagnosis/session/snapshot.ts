import { qualifiedName, type Resource } from "../../api/resources.ts";
import type { KubeObject } from "../../api/wire.ts";
import { aborted } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import type { CallOptions, KubeClient, ListOptions, Page, WatchEvent, WatchOptions } from "../../kube/client.ts";
import { isNotFound } from "../../kube/errors.ts";
import type { ObjectSource } from "../../kube/reflector.ts";

/** Changes what a controller's caches hold. The controller knows nothing of it. */
export interface SnapshotFilter {
  /** What to list in place of `scope`. What is left out then seems not to exist. */
  narrow?(resource: Resource, scope: ListOptions): Promise<readonly ListOptions[]> | readonly ListOptions[];
  /** Replaces, drops and adds objects. */
  overlay?<T extends KubeObject>(
    resource: Resource<T>,
    scope: ListOptions,
    pages: AsyncIterable<T[]>,
  ): AsyncIterable<T[]>;
}

/** With nothing else to serve meanwhile, fewer and larger pages are quicker. */
const pageSize = 500;

/** Fills caches with one list each and never changes them, so a command needs no right to watch. */
export class Snapshot implements ObjectSource {
  readonly #kube: KubeClient;
  readonly #filter: SnapshotFilter;
  readonly #failures = new Map<string, unknown>();

  constructor(kube: KubeClient, filter: SnapshotFilter) {
    this.#kube = kube;
    this.#filter = filter;
  }

  /** Why any of these kinds, or of all, could not be listed. One that the cluster does not serve has no objects. */
  unread(resources?: readonly Resource[]): string | undefined {
    return this.#firstFailure((name) => resources?.map(qualifiedName).includes(name) ?? true);
  }

  /** The same, of every kind but these. */
  unreadBesides(resources: readonly Resource[]): string | undefined {
    return this.#firstFailure((name) => !resources.map(qualifiedName).includes(name));
  }

  #firstFailure(counts: (name: string) => boolean): string | undefined {
    const failure = [...this.#failures].find(([name, error]) => !isNotFound(error) && counts(name));
    return failure && `Cannot list ${failure[0]}: ${messageOf(failure[1]).replace(/\.$/, "")}.`;
  }

  async *pages<T extends KubeObject>(
    resource: Resource<T>,
    options: ListOptions & CallOptions = {},
  ): AsyncGenerator<Page<T>> {
    try {
      const listed = this.#list(resource, options);
      for await (const items of this.#filter.overlay?.(resource, options, listed) ?? listed) {
        yield { items, resourceVersion: "0" };
      }
    } catch (error) {
      // A list begins again when a second cache of its kind is declared.
      if (!options.signal?.aborted) this.#failures.set(qualifiedName(resource), error);
      throw error;
    }
  }

  async *watch<T extends KubeObject>(_: Resource<T>, { signal }: WatchOptions): AsyncGenerator<WatchEvent<T>> {
    if (signal) await aborted(signal);
    yield* [];
  }

  async *#list<T extends KubeObject>(resource: Resource<T>, options: ListOptions & CallOptions): AsyncGenerator<T[]> {
    for (const scope of (await this.#filter.narrow?.(resource, options)) ?? [options]) {
      for await (const { items } of this.#kube.pages(resource, { ...scope, signal: options.signal, pageSize }))
        yield items;
    }
  }
}
