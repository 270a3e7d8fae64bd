export { isSet, ownAnnotationProblems } from "./annotations/own.ts";
export { finalizerOn } from "./gateway/status/finalizers.ts";
export { upkeepOf } from "./gateway/status/upkeep.ts";
export * from "./gateway/trim.ts";
export { unusedSecretsOf } from "./ingress/certificates.ts";
export { allSources, sourceOf, sourcesByName } from "./list.ts";
export {
  type IngressClassParams,
  type IngressObject,
  isIngress,
  trimClassParams,
  trimIngress,
  trimIngressClass,
  trimService,
} from "./objects.ts";
export {
  backendServices,
  deletionProtectionOf,
  desiredBindings,
  drainAttribute,
  type ExpectedBinding,
  lintObject,
  type SwitchableBinding,
  switchableTo,
} from "./preview.ts";
export { stacksOfService } from "./service/membership.ts";
