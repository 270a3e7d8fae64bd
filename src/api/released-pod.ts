// A Deployment's only pod, taken out of its ReplicaSet so that a replacement starts beside it.

import { z } from "zod";
import { labelValue } from "./selector.ts";
import type * as wire from "./wire.ts";

export const hashLabel = "pod-template-hash";
const releaseAnnotation = "ballast/released";

const releaseSchema = z.object({
  version: z.literal(1),
  /** The value of the label that was removed. */
  hash: z.string(),
  /** The autoscaler that is to finish or undo it, as `namespace/name`. */
  lease: z.string(),
});

export type Release = z.infer<typeof releaseSchema>;

/** Nothing for a record of another version, or on a pod that has a controller again. */
export function releaseOf({ annotations, ownerReferences }: wire.ObjectMeta): Release | undefined {
  const text = labelValue(annotations, releaseAnnotation);
  if (text === undefined || ownerReferences?.some(({ controller }) => controller)) return undefined;
  try {
    return releaseSchema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}

/** The ReplicaSet stays an owner throughout, so the garbage collector deletes the pod with it whatever Ballast does. */
function patchOf(metadata: wire.ObjectMeta, hash: string | null, record: string | null): object {
  return {
    metadata: {
      resourceVersion: metadata.resourceVersion,
      labels: { [hashLabel]: hash },
      annotations: { [releaseAnnotation]: record },
      ownerReferences: metadata.ownerReferences?.map((owner) =>
        owner.kind === "ReplicaSet" ? { ...owner, controller: hash !== null } : owner,
      ),
    },
  };
}

export function releasePatch(metadata: wire.ObjectMeta, lease: string): object {
  const release: Release = { version: 1, hash: metadata.labels?.[hashLabel] ?? "", lease };
  return patchOf(metadata, null, JSON.stringify(release));
}

export const returnPatch = (metadata: wire.ObjectMeta, { hash }: Release): object => patchOf(metadata, hash, null);
