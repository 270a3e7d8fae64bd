import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { z } from "zod";
import { customResourceDefinitions } from "../src/api/resources.ts";
import type { Manifest } from "../src/api/wire.ts";
import type { KubeClient } from "../src/kube/client.ts";
import { waitFor } from "./host/wait.ts";

const manifestSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string() }),
});

export function parseManifests(yaml: string): Manifest[] {
  return parseAllDocuments(yaml, { version: "1.1" }).flatMap((document) => {
    const [error] = document.errors;
    if (error) throw error;
    const content: unknown = document.toJS();
    return content === null ? [] : [manifestSchema.parse(content)];
  });
}

/** Reads a YAML file, or those of a folder but Kustomize's own. */
export async function readManifests(path: string): Promise<Manifest[]> {
  if (!(await stat(path)).isDirectory()) return parseManifests(await readFile(path, "utf8"));
  const files = (await readdir(path)).filter((file) => /(?<!^kustomization)\.ya?ml$/.test(file)).sort();
  return (await Promise.all(files.map((file) => readManifests(join(path, file))))).flat();
}

/** Applies in order, as `kubectl apply --server-side` would, and gives the objects as stored. */
export async function applyManifests(kube: KubeClient, manifests: readonly Manifest[]): Promise<Manifest[]> {
  const applied: Manifest[] = [];
  for (const manifest of manifests) applied.push(await kube.apply(manifest, { fieldManager: "kubectl" }));
  return applied;
}

/** Installs the CRDs in these files and folders, and waits until their kinds are served. */
export async function installCrds(kube: KubeClient, paths: readonly string[], signal?: AbortSignal): Promise<void> {
  for (const path of paths) await applyManifests(kube, await readManifests(path));
  for (const { metadata, spec } of await kube.list(customResourceDefinitions)) {
    const { kind, plural } = spec.names;
    for (const version of spec.versions.filter(({ served }) => served)) {
      const resource = { apiVersion: `${spec.group}/${version.name}`, kind, plural, namespaced: false };
      await waitFor(`CRD ${metadata.name} to be served`, () => kube.serves(resource), { signal });
    }
  }
}
