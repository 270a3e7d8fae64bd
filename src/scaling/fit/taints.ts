import { deletionTaintKey } from "../../api/well-known.ts";
import type { NodeShape, Taint } from "./index.ts";

export const deletionTaint: Taint = { key: deletionTaintKey, effect: "NoSchedule" };
export const candidateTaint: Taint = { key: "DeletionCandidateOfClusterAutoscaler", effect: "PreferNoSchedule" };

export const hasTaint = (node: NodeShape, { key }: Taint): boolean => node.taints.some((taint) => taint.key === key);

/** Both taints hold the time at which they were set, in Unix seconds. */
export const stamped = (taint: Taint, now: number): Taint => ({ ...taint, value: `${Math.floor(now / 1000)}` });

export function stampOf(node: NodeShape, { key }: Taint): number | undefined {
  const value = node.taints.find((taint) => taint.key === key)?.value ?? "";
  return /^\d{1,12}$/.test(value) ? Number(value) * 1000 : undefined;
}
