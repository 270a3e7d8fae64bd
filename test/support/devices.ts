// Manifests of dynamic resource allocation.
import { pod } from "./manifests.ts";

export const driver = "gpu.nvidia.com";
const apiVersion = "resource.k8s.io/v1";

export const cel = (...expressions: string[]) => expressions.map((expression) => ({ cel: { expression } }));

export function deviceClass(name = "gpu", spec = {}) {
  const selectors = cel(`device.driver == "${driver}"`);
  return { apiVersion, kind: "DeviceClass", metadata: { name }, spec: { selectors, ...spec } };
}

/** `devices` is a count, or what each has beyond its name, which is `d0`, `d1` and so on. */
export function slice(nodeName: string | undefined, devices, { name = nodeName, pool = {}, ...spec } = {}) {
  const each = typeof devices === "number" ? Array.from({ length: devices }, () => ({})) : devices;
  return {
    apiVersion,
    kind: "ResourceSlice",
    metadata: { name },
    spec: {
      driver,
      nodeName,
      pool: { name: nodeName ?? name, generation: 1, resourceSliceCount: 1, ...pool },
      devices: each.map((device, index) => ({ name: `d${index}`, ...device })),
      ...spec,
    },
  };
}

export const request = (options = {}, name = "main") => ({ name, exactly: { deviceClassName: "gpu", ...options } });

export function claim(name: string, devices = { requests: [request()] }, namespace = "shop") {
  return { apiVersion, kind: "ResourceClaim", metadata: { namespace, name }, spec: { devices } };
}

export function claimTemplate(name = "gpu", devices = { requests: [request()] }, namespace = "shop") {
  return { apiVersion, kind: "ResourceClaimTemplate", metadata: { namespace, name }, spec: { spec: { devices } } };
}

export const onNode = (name: string) => ({
  nodeSelectorTerms: [{ matchFields: [{ key: "metadata.name", operator: "In", values: [name] }] }],
});

/** The claim as the scheduler leaves it, with devices of the pool that is named after the node. */
export function allocated(manifest, nodeName: string, devices: string[], { result = {}, ...status } = {}) {
  const results = devices.map((device) => ({ request: "main", driver, pool: nodeName, device, ...result }));
  return {
    ...manifest,
    metadata: { ...manifest.metadata, finalizers: ["resource.kubernetes.io/delete-protection"] },
    status: { allocation: { devices: { results }, nodeSelector: onNode(nodeName) }, ...status },
  };
}

/** Parts of a pod's spec. */
export const fromTemplate = (name = "gpu") => ({ resourceClaims: [{ name: "gpu", resourceClaimTemplateName: name }] });
export const claiming = (...names: string[]) => ({
  resourceClaims: names.map((name) => ({ name, resourceClaimName: name })),
});

/** A running pod, and the claim that was made for it from the template `gpu`. */
export function podWithDevices(name: string, on: string, devices: string[], options = {}) {
  const status = { resourceClaimStatuses: [{ name: "gpu", resourceClaimName: `${name}-gpu` }] };
  return [pod(name, { on, spec: fromTemplate(), status, ...options }), allocated(claim(`${name}-gpu`), on, devices)];
}
