import type { Resource } from "../api/resources.ts";
import type { ObjectMeta } from "../api/wire.ts";
import type { KubeClient, ObjectName } from "./client.ts";
import { retryOnConflict, unlessNotFound } from "./errors.ts";

/** With `uid`, another object that has since taken the name is left alone. */
type Finalizable = ObjectName & { readonly uid?: string };

/** True once the object has the finalizer. False when it is gone, was replaced, or is being deleted without it. */
export async function addFinalizer(
  client: KubeClient,
  resource: Resource,
  object: Finalizable,
  finalizer: string,
): Promise<boolean> {
  const after = await editFinalizers(client, resource, object, ({ finalizers = [], deletionTimestamp }) =>
    deletionTimestamp || finalizers.includes(finalizer) ? finalizers : [...finalizers, finalizer],
  );
  return after.includes(finalizer);
}

export async function removeFinalizer(
  client: KubeClient,
  resource: Resource,
  object: Finalizable,
  finalizer: string,
): Promise<void> {
  await editFinalizers(client, resource, object, ({ finalizers = [] }) =>
    finalizers.filter((name) => name !== finalizer),
  );
}

function editFinalizers(
  client: KubeClient,
  resource: Resource,
  object: Finalizable,
  edit: (metadata: ObjectMeta) => string[],
): Promise<string[]> {
  return retryOnConflict(async () => {
    const live = (await client.get(resource, object))?.metadata;
    if (!live || (object.uid && live.uid !== object.uid)) return [];
    const finalizers = edit(live);
    if (finalizers.length === (live.finalizers?.length ?? 0)) return finalizers;
    // A merge patch replaces the whole list, so it must fail if anyone has changed the object since it was read.
    const patch = { metadata: { resourceVersion: live.resourceVersion, finalizers } };
    return (await unlessNotFound(client.patch(resource, object, patch))) ? finalizers : [];
  });
}
