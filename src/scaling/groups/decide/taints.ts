import type { Taint } from "../../fit/objects.ts";

/** The keys that flags add to the well-known ones. */
export interface TaintRules {
  readonly startupKeys: readonly string[];
  readonly startupPrefixes: readonly string[];
  readonly statusKeys: readonly string[];
}

const startupPrefixes = ["startup-taint", "ignore-taint"].map((name) => `${name}.cluster-autoscaler.kubernetes.io/`);
const startupKeys = /^node\.cloudprovider\.kubernetes\.io\/uninitialized$|\/agent-not-ready$/;
const statusKeys = [
  /^(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler$/,
  /^NodeWithImpairedVolumes$/,
  /^(status-taint\.cluster-autoscaler|node\.cloudprovider)\.kubernetes\.io\//,
  /^node\.kubernetes\.io\/(not-ready|unreachable|unschedulable|out-of-service|network-unavailable|\w+-pressure)$/,
  /^aws-node-termination-handler\//,
];

/** Who is about to replace a node that has this taint. */
export function rolloutTool({ key, value }: Taint): "kOps" | "EKS" | undefined {
  if (key === "kops.k8s.io/scheduled-for-update") return "kOps";
  return key === "eks.amazonaws.com/nodegroup" && value === "unschedulable" ? "EKS" : undefined;
}

/** `startup` and `status` taints come and go, so templates leave them out. A node with the first is still starting. */
export function kindOfTaint(taint: Taint, rules: TaintRules): "startup" | "status" | "lasting" {
  const { key } = taint;
  const hasPrefix = [...startupPrefixes, ...rules.startupPrefixes].some((prefix) => key.startsWith(prefix));
  if (hasPrefix || startupKeys.test(key) || rules.startupKeys.includes(key)) return "startup";
  const isStatus = rules.statusKeys.includes(key) || statusKeys.some((pattern) => pattern.test(key));
  return isStatus || rolloutTool(taint) ? "status" : "lasting";
}

export const sameTaint = (a: Taint, b: Taint): boolean =>
  a.key === b.key && a.effect === b.effect && (a.value ?? "") === (b.value ?? "");
