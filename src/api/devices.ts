// The kinds of dynamic resource allocation, which Kubernetes serves from 1.34 on.
import { defineResource } from "./resources.ts";
import type { DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice } from "./wire.ts";

export const deviceGroup = "resource.k8s.io";
const apiVersion = `${deviceGroup}/v1`;

export const deviceClasses = defineResource<DeviceClass>({
  apiVersion,
  kind: "DeviceClass",
  plural: "deviceclasses",
  namespaced: false,
});
export const resourceSlices = defineResource<ResourceSlice>({
  apiVersion,
  kind: "ResourceSlice",
  plural: "resourceslices",
  namespaced: false,
});
export const resourceClaims = defineResource<ResourceClaim>({
  apiVersion,
  kind: "ResourceClaim",
  plural: "resourceclaims",
  namespaced: true,
});
export const resourceClaimTemplates = defineResource<ResourceClaimTemplate>({
  apiVersion,
  kind: "ResourceClaimTemplate",
  plural: "resourceclaimtemplates",
  namespaced: true,
});

export const deviceKinds = [deviceClasses, resourceSlices, resourceClaims, resourceClaimTemplates];
