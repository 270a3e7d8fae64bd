import { defineResource } from "../../src/api/resources.ts";
import { eventually, type World } from "./world.ts";

/** Defines another program's kind, with any fields, and waits until it is served. */
export async function addKind(
  { root, kube }: World,
  apiVersion: string,
  kind: string,
  plural: string,
  namespaced = true,
) {
  const [group, name] = apiVersion.split("/");
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name, served: true, storage: true, schema }];
  await root.apply({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, names: { kind, plural }, scope: namespaced ? "Namespaced" : "Cluster", versions },
  });
  const resource = defineResource({ apiVersion, kind, plural, namespaced });
  await eventually(() => kube.list(resource));
  return resource;
}
