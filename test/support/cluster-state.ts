import { compileSelector } from "../../src/scaling/fit/cel/compile.ts";
import * as fit from "../../src/scaling/fit/index.ts";
import * as devices from "../../src/scaling/fit/trim/devices.ts";

const kinds = {
  Pod: ["pod", fit.trimPod],
  Node: ["node", fit.trimNode],
  Namespace: ["namespace", fit.trimNamespace],
  PersistentVolumeClaim: ["claim", fit.trimClaim],
  PersistentVolume: ["volume", fit.trimVolume],
  StorageClass: ["storageClass", fit.trimStorageClass],
  CSINode: ["csiNode", fit.trimCsiNode],
  CSIDriver: ["csiDriver", fit.trimCsiDriver],
  CSIStorageCapacity: ["storageCapacity", fit.trimStorageCapacity],
  VolumeAttachment: ["attachment", fit.trimAttachment],
  DeviceClass: ["deviceClass", devices.trimDeviceClass],
  ResourceSlice: ["resourceSlice", devices.trimResourceSlice],
  ResourceClaim: ["resourceClaim", devices.trimResourceClaim],
  ResourceClaimTemplate: ["resourceClaimTemplate", devices.trimResourceClaimTemplate],
};

/** Tells the state of a manifest's creation, change or deletion, as a watch cache would. */
export function observe(state: fit.ClusterState, now, before = undefined) {
  const [observer, trim] = kinds[(now ?? before).kind];
  if (observer === "deviceClass") state.observe.deviceSupport({ compile: compileSelector });
  state.observe[observer](now && trim(now), before && trim(before));
}

export function stateOf(manifests, options = {}) {
  const state = new fit.ClusterState(options);
  for (const manifest of manifests) observe(state, manifest);
  return state;
}
