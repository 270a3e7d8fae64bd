// What installed a Deployment, which decides who may change it.
import type { ObjectMeta } from "../../api/wire.ts";

export interface Manager {
  readonly tool: "helm" | "manifests" | "kops" | "argo-cd" | "flux-helm" | "flux-kustomize" | "eks" | "operator";
  /** As in `Helm release kube-system/cluster-autoscaler`. */
  readonly description: string;
}

export const releaseNameKey = "meta.helm.sh/release-name";
export const releaseNamespaceKey = "meta.helm.sh/release-namespace";
export const kustomizationKey = "kustomize.toolkit.fluxcd.io/name";

export function managerOf(metadata: ObjectMeta): Manager {
  const { labels = {}, annotations = {}, managedFields = [], ownerReferences = [] } = metadata;
  const wasWrittenBy = (pattern: RegExp): boolean => managedFields.some(({ manager = "" }) => pattern.test(manager));
  const ofFlux = (group: string): string | undefined => {
    const [namespace, name] = ["namespace", "name"].map((key) => labels[`${group}.toolkit.fluxcd.io/${key}`]);
    return name && `${namespace}/${name}`;
  };
  const application =
    annotations["argocd.argoproj.io/tracking-id"]?.replace(/:.*/s, "") ??
    labels["argocd.argoproj.io/instance"] ??
    (wasWrittenBy(/^argocd-(application-)?controller$/) ? (labels["app.kubernetes.io/instance"] ?? "") : undefined);
  const owner = ownerReferences.find(({ controller }) => controller);
  const release = annotations[releaseNameKey];

  if (ofFlux("helm")) return { tool: "flux-helm", description: `Flux HelmRelease ${ofFlux("helm")}` };
  if (ofFlux("kustomize")) return { tool: "flux-kustomize", description: `Flux Kustomization ${ofFlux("kustomize")}` };
  if (application !== undefined) return { tool: "argo-cd", description: `Argo CD Application ${application}`.trim() };
  if (wasWrittenBy(/^eks$/)) return { tool: "eks", description: "an EKS add-on" };
  if (owner) return { tool: "operator", description: `${owner.kind} ${owner.name}` };
  if (release) return { tool: "helm", description: `Helm release ${annotations[releaseNamespaceKey]}/${release}` };
  if (labels["addon.kops.k8s.io/name"]) return { tool: "kops", description: "a kOps add-on" };
  return { tool: "manifests", description: "plain manifests" };
}

/** It would undo a change that is not in the repository. */
export const isGitOps = ({ tool }: Manager): boolean => ["argo-cd", "flux-helm", "flux-kustomize"].includes(tool);
