// What keeps the IngressClass, the CRDs and the ServiceAccount when upstream is removed.
import { isMap, isSeq, parseDocument, type YAMLMap } from "yaml";
import { gatewayGroup } from "../../api/gateway.ts";
import type { ObjectRef } from "../../api/ref.ts";
import type { Facts, SharedObject } from "./facts.ts";
import { isGitOps, kustomizationKey, type Manager, releaseNameKey } from "./manager.ts";

export const helmProtection = ["helm.sh/resource-policy", "keep"] as const;
/** Marks the revision of upstream's release that differs from the one before only by that annotation. */
export const protectingDescription = "ballast migrate, version 1: keep what Ballast uses";

export const protections: Partial<Record<Manager["tool"], readonly [key: string, value: string]>> = {
  helm: helmProtection,
  "flux-helm": helmProtection,
  "flux-kustomize": ["kustomize.toolkit.fluxcd.io/prune", "disabled"],
  "argo-cd": ["argocd.argoproj.io/sync-options", "Prune=false,Delete=false"],
};

type Named = Pick<ObjectRef, "kind" | "name">;

/** The shared objects that would go with upstream, but for their annotation. Argo CD does not mark every kind. */
export function ownedByUpstream({ upstream, shared }: Facts): SharedObject[] {
  const { labels, annotations } = upstream.deployment.metadata;
  return shared.filter((object) => {
    if (upstream.manager.tool === "argo-cd") return true;
    if (upstream.manager.tool === "flux-kustomize")
      return object.labels[kustomizationKey] === labels?.[kustomizationKey];
    return object.annotations[releaseNameKey] === annotations?.[releaseNameKey];
  });
}

export function unprotectedObjects(facts: Facts): SharedObject[] {
  const protection = protections[facts.upstream.manager.tool];
  if (!protection) return [];
  const [key, value] = protection;
  const isProtected = ({ annotations }: SharedObject): boolean =>
    value.split(",").every((part) => annotations[key]?.includes(part));
  return ownedByUpstream(facts).filter((object) => !isProtected(object));
}

/**
 * For the chart's deletionProtection. No annotation stops `kubectl delete -f`, and an upgrade of upstream's release
 * takes Helm's away again.
 */
export function deletionProtection(facts: Facts): string[] {
  const { manager, program } = facts.upstream;
  const mayBeUpstreams = ({ kind, name, labels }: SharedObject): boolean =>
    !name.endsWith(gatewayGroup) &&
    (!kind.startsWith("IngressClass") || name === "alb" || labels["app.kubernetes.io/name"] === program);
  if (isGitOps(manager)) return [];
  return (manager.tool === "helm" ? ownedByUpstream(facts) : facts.shared.filter(mayBeUpstreams))
    .filter(({ kind }) => /^(CustomResourceDefinition|IngressClass|IngressClassParams|ServiceAccount)$/.test(kind))
    .map(({ kind, name }) => `${kind}/${name}`);
}

const isObject = (item: YAMLMap, { kind, name }: Named): boolean =>
  item.get("kind") === kind && item.getIn(["metadata", "name"]) === name;

/** @returns whether it lacked the annotation */
function annotate(object: YAMLMap): boolean {
  const [key, value] = helmProtection;
  const metadata = object.get("metadata");
  if (!isMap(metadata)) object.set("metadata", { annotations: { [key]: value } });
  else if (metadata.getIn(["annotations", key]) === value) return false;
  else if (isMap(metadata.get("annotations"))) metadata.setIn(["annotations", key], value);
  else metadata.set("annotations", { [key]: value });
  return true;
}

/** `helm uninstall` reads the annotation from the stored manifest and not from the cluster, and of a List only the List's own. */
export function protectInManifest<T extends Named>(
  manifest: string,
  objects: readonly T[],
): { manifest: string; added: T[] } {
  const added: T[] = [];
  const parts = manifest.split(/^(?=---)/m).map((text) => {
    const document = parseDocument(text, { uniqueKeys: false });
    const root = document.contents;
    if (!isMap(root) || document.errors.length > 0) return text;
    const items: unknown = root.get("items");
    const found = (isSeq(items) ? items.items : [root]).flatMap((item) => {
      if (!isMap(item)) return [];
      const object = objects.find((one) => isObject(item, one));
      return object ? [{ item, object }] : [];
    });
    const marked = found.filter(({ item }) => annotate(item));
    added.push(...marked.map(({ object }) => object));
    const isChanged = (found.length > 0 && annotate(root)) || marked.length > 0;
    return isChanged ? document.toString({ directives: true, lineWidth: 0 }) : text;
  });
  return { manifest: parts.join(""), added };
}

export function needsProtection(facts: Facts): boolean {
  const manifest = facts.upstream.manager.tool === "helm" ? (facts.upstreamRelease?.manifest ?? "") : "";
  return (
    unprotectedObjects(facts).length > 0 || protectInManifest(manifest, ownedByUpstream(facts)).manifest !== manifest
  );
}
