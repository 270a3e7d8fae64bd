// Deleting a CRD deletes its objects, and their watch cannot tell that from a user's request.

import { describeRef, keyOf, type ObjectRef } from "../../api/ref.ts";
import { customResourceDefinitions, qualifiedName, type Resource } from "../../api/resources.ts";
import { parseTime } from "../../api/time.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isForbidden } from "../../kube/errors.ts";
import { type Freshness, nextSequence, SuspendingCache } from "../cloud/suspending-cache.ts";
import type { StackRecord } from "./decide/record.ts";
import type { GatewayCaches } from "./gateway-caches.ts";

/** Undefined when it may not be read. */
type Definition = { readonly id: string; readonly deletedAt: number | undefined } | undefined;

const unknownId = "";
const idLength = 8;

/** Tells which objects have gone with their CRD. Its methods may suspend for a read. */
export class Definitions {
  readonly #caches: GatewayCaches["watched"];
  readonly #read: SuspendingCache<Definition>;
  /** By kind. A CRD is marked before its objects are deleted, so only a later read shows why one has gone. */
  readonly #changedAt = new Map<string, number>();
  readonly #subscriptions: readonly (() => void)[];

  constructor({ watched }: GatewayCaches, kube: Pick<KubeClient, "get">) {
    this.#caches = watched;
    this.#read = new SuspendingCache<Definition>(async (name) => {
      try {
        const { metadata } = (await kube.get(customResourceDefinitions, { name }, { metadataOnly: true })) ?? {};
        const deletedAt = metadata ? parseTime(metadata.deletionTimestamp) : 0;
        return { id: metadata?.uid?.slice(0, idLength) ?? "none", deletedAt };
      } catch (error) {
        if (isForbidden(error)) return undefined;
        throw error;
      }
    });
    this.#subscriptions = [...watched].flatMap(([{ kind }, cache]) => {
      const outdate = (): void => void this.#changedAt.set(kind, nextSequence());
      return [
        cache.onState(outdate),
        cache.onChange((now, before) => now?.isDeleting !== before?.isDeleting && outdate()),
      ];
    });
  }

  /**
   * @param names as `describeRef` gives them, each with the ID that its CRD had, if that is known
   * @param since a read that failed before this is tried again
   */
  lostAmong(names: Readonly<Record<string, string | undefined>>, since: number): Set<string> {
    const isLost = (name: string): boolean => {
      const [kind, key = ""] = name.split(" ");
      const [resource, cache] = [...this.#caches].find(([one]) => one.kind === kind) ?? [];
      const object = cache?.get(key);
      if (!resource || !cache || (object && !object.isDeleting)) return false;
      if (cache.state === "not-served") return true;
      const [definition, id] = [this.#definitionOf(resource, since), names[name]];
      if (definition?.deletedAt !== undefined) return definition.deletedAt <= (object?.deletedAt ?? Infinity);
      return !object && definition !== undefined && Boolean(id) && id !== definition.id;
    };
    return new Set(Object.keys(names).filter(isLost));
  }

  /** For the record of a stack that these objects shape. A lost object's entry stays until it is back. */
  recordOf(
    objects: readonly ObjectRef[],
    lost: ReadonlySet<string>,
    before: StackRecord["definitions"],
    since: number,
  ): StackRecord["definitions"] {
    const kinds = new Map([...this.#caches.keys()].map((resource) => [resource.kind, resource]));
    const entries = objects.flatMap((object) => {
      const resource = kinds.get(object.kind);
      const isPresent = resource && this.#caches.get(resource)?.get(keyOf(object));
      const id = isPresent ? this.#definitionOf(resource, since)?.id : before?.[describeRef(object)];
      return resource ? [[describeRef(object), id ?? unknownId]] : [];
    });
    const kept = Object.entries(before ?? {}).filter(([name]) => lost.has(name));
    return entries.length + kept.length > 0 ? Object.fromEntries([...entries, ...kept]) : undefined;
  }

  stop(): void {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
  }

  #definitionOf(resource: Resource, since: number): Definition {
    const values = this.#changedAt.get(resource.kind) ?? 0;
    const fresh: Freshness = { values, failures: Math.max(values, since) };
    return this.#read.get(qualifiedName(resource), fresh);
  }
}
