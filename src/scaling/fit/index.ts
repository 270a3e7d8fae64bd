export { ClusterState, type WatchHandler } from "./cluster-state.ts";
export {
  describeAmount,
  describeFilterFailure,
  type FilterFailure,
  yieldsToPlacements,
} from "./filter-failure.ts";
export { checkNodeRules } from "./filters/node.ts";
export { FirstFit } from "./first-fit.ts";
export { describeRequirement, describeTaint, selects, tolerates } from "./matching.ts";
export type { NodeInfo } from "./node-info.ts";
export * from "./objects.ts";
export * from "./storage-objects.ts";
export { trimNamespace, trimNode } from "./trim/node.ts";
export { annotationPrefix, trimDaemonSet, trimPod } from "./trim/pod.ts";
export { trimResources } from "./trim/requests.ts";
export { trimSelector } from "./trim/selectors.ts";
export * from "./trim/storage.ts";
