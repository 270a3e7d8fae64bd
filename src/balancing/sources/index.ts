export { isSet, ownAnnotationProblems } from "./annotations/own.ts";
export { slipOfIngressClass, stacksOfIngress } from "./ingress/membership.ts";
export { translateIngresses } from "./ingress/translate.ts";
export {
  type ClassParamsObject,
  type ClusterView,
  classAnnotation,
  type IngressClassObject,
  type IngressClassParams,
  type IngressObject,
  trimClassParams,
  trimIngress,
  trimIngressClass,
  trimService,
} from "./objects.ts";
export { backendServices, drainAttribute, type ExpectedBinding, lintObject, wantedBindings } from "./preview.ts";
export { statedProtection } from "./protection.ts";
export { slipOfServiceClass, stacksOfService } from "./service/membership.ts";
export { translateService } from "./service/translate.ts";
