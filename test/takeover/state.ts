// A whole account and cluster as data, which can be put back as it was.

import { eraseAll, eraseObjects, folders, pathOf, storeObjects } from "../../sandbox/cluster/storage.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import { applyManifests } from "../../sandbox/manifests.ts";
import type { KubeClient } from "../../src/kube/client.ts";
import type { Item } from "./scenario-builder.ts";

export interface State {
  /** A snapshot of the simulated AWS. */
  readonly aws: string;
  readonly objects: readonly Item[];
}

/** Ballast's records lie among the control plane's own objects. */
function isBuiltIn({ kind, metadata }: Item): boolean {
  const namespace = kind === "Namespace" ? metadata.name : metadata.namespace;
  return /^(default$|kube-)/.test(namespace ?? "") && !(kind === "ConfigMap" && metadata.name?.startsWith("ballast"));
}

/** Applying an edit removes a field only if it is known who set it, so objects that await one keep that record. */
export async function listObjects(kube: KubeClient, edits: readonly Item[] = []): Promise<Item[]> {
  const edited = new Set(edits.map(pathOf));
  const objects = (await Promise.all([...folders.keys()].map((resource) => kube.list(resource)))).flat();
  for (const object of objects) {
    delete object.metadata.resourceVersion;
    if (!edited.has(pathOf(object))) delete object.metadata.managedFields;
  }
  return objects.filter((object) => !isBuiltIn(object));
}

export async function capture({ aws, kube }: Sandbox, edits?: readonly Item[]): Promise<State> {
  return { aws: aws.snapshot({ timeless: true }), objects: await listObjects(kube, edits) };
}

/** Through the API server, which checks them and fills in defaults. */
export async function applyObjects(kube: KubeClient, objects: readonly Item[]): Promise<void> {
  for (const { status, ...object } of objects) {
    await applyManifests(kube, [object]);
    const resource = status && (await kube.resourceOf(object));
    if (resource) await kube.patch(resource, object.metadata, { status }, { subresource: "status" });
  }
}

export function forgetEvents(sandbox: Sandbox): Promise<void> {
  return eraseAll(sandbox.cluster, "events/");
}

/** Names in AWS are derived from UIDs, which the API server lets no one choose. So the objects go straight to etcd. */
export async function restore(sandbox: Sandbox, state: State): Promise<void> {
  sandbox.aws.restore(state.aws);
  await eraseAll(sandbox.cluster, "leases/kube-system/aws-");
  await eraseObjects(sandbox.cluster, await listObjects(sandbox.kube));
  await storeObjects(sandbox.cluster, state.objects);
}
