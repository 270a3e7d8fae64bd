/** Enough of a Kubernetes object to name it, and to attach an Event to it. */
export interface ObjectRef {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
  readonly uid?: string;
}

/** The key of an object in caches and queues: `namespace/name`, or `name` when it is cluster-scoped. */
export function keyOf(object: { readonly namespace?: string; readonly name: string }): string {
  return object.namespace ? `${object.namespace}/${object.name}` : object.name;
}

/** For messages, as in `Ingress shop/storefront`. */
export function describeRef(ref: ObjectRef): string {
  return `${ref.kind} ${keyOf(ref)}`;
}

/** Leaves the spec behind, so that an edit does not show as a change wherever the object is named. */
export function refOf({ apiVersion, kind, namespace, name, uid }: ObjectRef): ObjectRef {
  return { apiVersion, kind, namespace, name, uid };
}
