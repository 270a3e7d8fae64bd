import { keyOf } from "../../api/ref.ts";
import type { Resource } from "../../api/resources.ts";
import type { KubeObject } from "../../api/wire.ts";
import type { ListOptions } from "../../kube/client.ts";
import { isNotFound } from "../../kube/errors.ts";
import type { SnapshotFilter } from "../session/snapshot.ts";

export function isOf<T extends KubeObject>(resource: Resource<T>, object: KubeObject): object is T {
  return object.kind === resource.kind && object.apiVersion === resource.apiVersion;
}

/** The controllers select by no other fields than these two. */
function isInScope({ metadata }: KubeObject, { namespace, fieldSelector = "" }: ListOptions): boolean {
  const [, field, negation, value] = /^metadata\.(name|namespace)(!?)=(.*)$/.exec(fieldSelector) ?? [];
  const isSelected =
    !field || ((field === "name" ? metadata.name : metadata.namespace) === value) !== (negation === "!");
  return isSelected && (!namespace || metadata.namespace === namespace);
}

const identityOf = ({ kind, metadata }: KubeObject): string => `${kind} ${keyOf(metadata)}`;

/** The cluster as it would be, shown to the controllers in place of the cluster as it is. */
export class Overlay implements SnapshotFilter {
  readonly #objects = new Map<string, KubeObject>();
  readonly #hidden: ((object: KubeObject) => boolean)[] = [];
  readonly #defined = new Set<string>();

  /** The kind counts as served, although the cluster may have no CRD for it yet. */
  define({ kind }: Pick<KubeObject, "kind">): void {
    if (kind) this.#defined.add(kind);
  }

  put(object: KubeObject): void {
    this.define(object);
    this.#objects.set(identityOf(object), object);
  }

  hide<T extends KubeObject>(resource: Resource<T>, isHidden: (object: T) => boolean): void {
    this.#hidden.push((object) => isOf(resource, object) && isHidden(object));
  }

  async *overlay<T extends KubeObject>(
    resource: Resource<T>,
    scope: ListOptions,
    pages: AsyncIterable<T[]>,
  ): AsyncGenerator<T[]> {
    const stays = (object: T): boolean =>
      !this.#objects.has(identityOf(object)) && !this.#hidden.some((isHidden) => isHidden(object));
    try {
      for await (const page of pages) yield page.filter(stays);
    } catch (error) {
      if (!isNotFound(error) || !this.#defined.has(resource.kind)) throw error;
    }
    yield [...this.#objects.values()]
      .filter((object) => isOf(resource, object))
      .filter((object) => isInScope(object, scope));
  }
}
