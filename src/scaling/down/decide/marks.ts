import { labelValue } from "../../../api/selector.ts";
import { deletionTaintKey, pausedAnnotation } from "../../../api/well-known.ts";
import { annotationPrefix, type Labels, type Node, type NodeShape, type Taint } from "../../fit/index.ts";
import type { Reason } from "./reason.ts";

export const deletionTaint: Taint = { key: deletionTaintKey, effect: "NoSchedule" };
export const candidateTaint: Taint = { key: "DeletionCandidateOfClusterAutoscaler", effect: "PreferNoSchedule" };

/** Says why the node stays, or when it goes. */
export const verdictAnnotation = "ballast/scale-down";
/** The Lease of the autoscaler that wrote the verdict, so that it takes off its own marks and no other shard's. */
export const judgeAnnotation = "ballast/scale-down-by";
/** Present while Ballast removes the node. It lets a successor finish or undo the work. */
export const removalAnnotation = "ballast/removal";
/** Present once AWS has said that it will take the node away. */
export const interruptionAnnotation = "ballast/interruption";
export const delayPrefix = `delay-deletion.${annotationPrefix}`;

export const hasTaint = (node: NodeShape, { key }: Taint): boolean => node.taints.some((taint) => taint.key === key);

export const isInterrupted = ({ annotations }: Node): boolean =>
  labelValue(annotations, interruptionAnnotation) !== undefined;

/** Both taints hold the time at which they were set, in Unix seconds. */
export const stamped = (taint: Taint, now: number): Taint => ({ ...taint, value: `${Math.floor(now / 1000)}` });

export function stampOf(node: NodeShape, { key }: Taint): number | undefined {
  const value = node.taints.find((taint) => taint.key === key)?.value ?? "";
  return /^\d{1,12}$/.test(value) ? Number(value) * 1000 : undefined;
}

export interface RemovalRecord {
  /** The cordon is Ballast's own, and so Ballast's to lift. */
  readonly cordoned: boolean;
}

export const formatRecord = ({ cordoned }: RemovalRecord): string => JSON.stringify({ version: 1, cordoned });

/** Nothing for a record of another version, so that what it covers is left alone. */
export function recordOf(annotations: Labels | undefined): RemovalRecord | undefined {
  const text = labelValue(annotations, removalAnnotation);
  return [{ cordoned: true }, { cordoned: false }].find((record) => formatRecord(record) === text);
}

/** Only ever compared whole, so a value of another version is some other autoscaler's. */
export const formatJudge = (lease: string): string => JSON.stringify({ version: 1, lease });

/** Any value but a plain "no" counts: a typing slip must not cost a node. */
export const isSwitchedOn = (annotations: Labels, name: string): boolean =>
  !/^\W*(false|f|no|off|0)\W*$/i.test(labelValue(annotations, name) ?? "false");

export function exemptionOf(annotations: Labels): Reason | undefined {
  const key = [`${annotationPrefix}scale-down-disabled`, pausedAnnotation].find((name) =>
    isSwitchedOn(annotations, name),
  );
  return key === undefined ? undefined : { code: "ScaleDownDisabledAnnotation", text: `it is annotated ${key}` };
}
