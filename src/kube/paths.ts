import type { Resource } from "../api/resources.ts";

export interface ObjectName {
  readonly namespace?: string;
  readonly name: string;
}

export const groupPath = (group: string): string => `/apis/${segment(group)}`;

export function groupVersionPath(apiVersion: string): string {
  return `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion.split("/").map(segment).join("/")}`;
}

export function collectionPath(resource: Resource, namespace: string | undefined): string {
  const scope = resource.namespaced && namespace ? `/namespaces/${segment(namespace)}` : "";
  return `${groupVersionPath(resource.apiVersion)}${scope}/${resource.plural}`;
}

export function objectPath(resource: Resource, { namespace, name }: ObjectName, subresource?: string): string {
  // Without a namespace the server would answer 404, which callers take for proof of absence.
  if (resource.namespaced && !namespace) throw new Error(`${resource.kind} ${name} needs a namespace`);
  return `${collectionPath(resource, namespace)}/${segment(name)}${subresource ? `/${subresource}` : ""}`;
}

/** Names come from users' annotations too, and must not reach another path than their own. */
function segment(name: string): string {
  if (/^\.{0,2}$|[/%]/.test(name)) throw new Error(`${JSON.stringify(name)} cannot be a name in Kubernetes`);
  return encodeURIComponent(name);
}
