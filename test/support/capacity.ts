// Manifests of CapacityBuffers, ProvisioningRequests and CapacityQuotas, and small CRDs for them.
const group = "autoscaling.x-k8s.io";

export const bufferFlags = ["--capacity-buffer-controller-enabled", "--capacity-buffer-pod-injection-enabled"];
export const requestFlag = "--enable-provisioning-requests";
export const quotaFlag = "--capacity-quotas-enabled";
export const atomic = `best-effort-atomic-scale-up.${group}`;
export const check = `check-capacity.${group}`;

export const consuming = (name: string) => ({ [`${group}/consume-provisioning-request`]: name });

/** By default its pod has an m5.large to itself. */
export const podTemplate = (name: string, cpu = "1500m", spec = {}) => ({
  apiVersion: "v1",
  kind: "PodTemplate",
  metadata: { namespace: "shop", name },
  template: {
    metadata: { labels: { app: name } },
    spec: { containers: [{ name: "main", image: "image", resources: { requests: { cpu } } }], ...spec },
  },
});

export const buffer = (name: string, spec: object) => ({
  apiVersion: `${group}/v1beta1`,
  kind: "CapacityBuffer",
  metadata: { namespace: "shop", name },
  spec: { ...("scalableRef" in spec ? {} : { podTemplateRef: { name: "chunk" } }), ...spec },
});

/** @param counts by the name of a PodTemplate */
export const request = (name: string, provisioningClassName: string, counts: Record<string, number>, parameters?) => ({
  apiVersion: `${group}/v1`,
  kind: "ProvisioningRequest",
  metadata: { namespace: "shop", name },
  spec: {
    provisioningClassName,
    parameters,
    podSets: Object.entries(counts).map(([template, count]) => ({ podTemplateRef: { name: template }, count })),
  },
});

export const quota = (name: string, resources: object, selector?: object) => ({
  apiVersion: `${group}/v1alpha1`,
  kind: "CapacityQuota",
  metadata: { name },
  spec: { selector, limits: { resources } },
});

/** As `Type=Status Reason`. */
export const conditionsOf = (object) =>
  (object.status?.conditions ?? []).map(({ type, status, reason }) => `${type}=${status} ${reason}`);

/** A CRD that serves the version of this manifest, and takes any fields. */
export function definitionFor({ apiVersion, kind, metadata }) {
  const plural = `${kind.toLowerCase()}s`;
  const [apiGroup, name] = apiVersion.split("/");
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${apiGroup}`, annotations: { "api-approved.kubernetes.io": "unapproved, for tests" } },
    spec: {
      group: apiGroup,
      scope: metadata.namespace ? "Namespaced" : "Cluster",
      names: { kind, plural },
      versions: [{ name, served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
}
