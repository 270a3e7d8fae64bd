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

export interface Losses {
  /** The objects that have gone with their CRD, or may have. */
  readonly all: Set<string>;
  /** Those of them whose CRD may not be read, each with its name. */
  readonly unproven: Map<string, string>;
}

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
  lostAmong(names: Readonly<Record<string, string | undefined>>, since: number): Losses {
    const unproven = new Map<string, string>();
    const isLost = (name: string): boolean => {
      const [kind, key = ""] = name.split(" ");
      const [resource, cache] = [...this.#caches].find(([one]) => one.kind === kind) ?? [];
      const object = cache?.get(key);
      if (!resource || !cache || (object && !object.isDeleting)) return false;
      if (cache.state === "not-served") return true;
      // The right to read it may have been granted since.
      const definition = this.#definitionOf(resource, since) ?? this.#definitionOf(resource, since, since);
      if (!definition) {
        unproven.set(name, qualifiedName(resource));
        return true;
      }
      if (definition.deletedAt !== undefined) return definition.deletedAt <= (object?.deletedAt ?? Infinity);
      return !object && Boolean(names[name]) && names[name] !== definition.id;
    };
    return { all: new Set(Object.keys(names).filter(isLost)), unproven };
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
      const id = (isPresent ? this.#definitionOf(resource, since)?.id : undefined) ?? before?.[describeRef(object)];
      return resource ? [[describeRef(object), id ?? unknownId]] : [];
    });
    const kept = Object.entries(before ?? {}).filter(([name]) => lost.has(name));
    return entries.length + kept.length > 0 ? Object.fromEntries([...entries, ...kept]) : undefined;
  }

  stop(): void {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
  }

  #definitionOf(resource: Resource, since: number, oldest = 0): Definition {
    const values = Math.max(oldest, this.#changedAt.get(resource.kind) ?? 0);
    const fresh: Freshness = { values, failures: Math.max(values, since) };
    return this.#read.get(qualifiedName(resource), fresh);
  }
}
