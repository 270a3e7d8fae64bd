import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { managerOf } from "../../../src/migration/decide/manager.ts";
import { protectInManifest } from "../../../src/migration/decide/protection.ts";

const untouched = `---
# Source: chart/templates/secret.yaml
apiVersion: v1
kind: Secret
metadata: {name: old,   labels: {a: b, a: b}}
`;
const manifest = `---
# Source: chart/templates/account.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: old
  annotations:
automountServiceAccountToken: yes
${untouched}---
apiVersion: v1
kind: List
items:
- { apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: { name: alb, annotations: { default: "true" } } }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: kept, annotations: { helm.sh/resource-policy: keep } }
`;
const shared = [
  { kind: "ServiceAccount", name: "old" },
  { kind: "IngressClass", name: "alb" },
  { kind: "ConfigMap", name: "kept" },
];
const keep = { "helm.sh/resource-policy": "keep" };

test("only the shared objects of a manifest are marked, with the List that holds one, and only once", () => {
  const { manifest: marked, added } = protectInManifest(manifest, shared);
  expect(added).toEqual(shared.slice(0, 2));
  expect(marked).toContain(untouched);
  const documents = parseAllDocuments(marked.replace(untouched, ""), { version: "1.1" });
  expect(documents.map((document) => document.toJS())).toMatchObject([
    { metadata: { annotations: keep }, automountServiceAccountToken: true },
    { metadata: { annotations: keep }, items: [{ metadata: { annotations: { default: "true", ...keep } } }] },
    { metadata: { annotations: keep } },
  ]);
  expect(protectInManifest(marked, shared)).toEqual({ manifest: marked, added: [] });
});

const ofHelm = { "meta.helm.sh/release-name": "lbc", "meta.helm.sh/release-namespace": "kube-system" };

test.each([
  ["helm", { annotations: ofHelm }],
  ["flux-helm", { annotations: ofHelm, labels: { "helm.toolkit.fluxcd.io/name": "lbc" } }],
  ["flux-kustomize", { labels: { "kustomize.toolkit.fluxcd.io/name": "addons" } }],
  ["argo-cd", { annotations: { ...ofHelm, "argocd.argoproj.io/tracking-id": "lbc:apps/Deployment:kube-system/lbc" } }],
  ["argo-cd", { labels: { "app.kubernetes.io/instance": "lbc" }, managedFields: [{ manager: "argocd-controller" }] }],
  ["eks", { managedFields: [{ manager: "eks" }] }],
  ["operator", { ownerReferences: [{ kind: "Addon", name: "lbc", controller: true }] }],
  ["kops", { labels: { "addon.kops.k8s.io/name": "cluster-autoscaler.addons.k8s.io" } }],
  // As after `helm template | kubectl apply`.
  ["manifests", { labels: { "app.kubernetes.io/instance": "lbc", "app.kubernetes.io/managed-by": "Helm" } }],
])("%s is told from %j", (tool, metadata) => {
  expect(managerOf({ name: "lbc", ...metadata }).tool).toBe(tool);
});
