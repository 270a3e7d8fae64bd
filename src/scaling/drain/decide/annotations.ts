import { labelValue } from "../../../api/selector.ts";
import type { Labels } from "../../fit/index.ts";

/** Says why the node stays, or when it is removed. */
export const scaleDownAnnotation = "ballast/scale-down";
/** The Lease of the autoscaler that wrote the status, so that it clears its own and no other shard's. */
export const scaleDownByAnnotation = "ballast/scale-down-by";
/** Present while Ballast removes the node. It lets a successor finish or undo the work. */
export const removalAnnotation = "ballast/removal";

interface RemovalRecord {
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
export const formatScaleDownBy = (lease: string): string => JSON.stringify({ version: 1, lease });

/** Any value but a plain "no" counts: a typing slip must not cost a node. */
export const isSwitchedOn = (annotations: Labels, name: string): boolean =>
  !/^\W*(false|f|no|off|0)\W*$/i.test(labelValue(annotations, name) ?? "false");
