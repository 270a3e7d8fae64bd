import type { ObjectRef } from "../api/ref.ts";

/** Why Ballast acts. */
export interface Cause {
  /**
   * - `edit`: a Kubernetes object was made, changed or deleted.
   * - `drift`: AWS was changed by someone else.
   * - `endpoints`: pods or nodes came or went.
   * - `demand`: pods are pending, or a node is no longer needed.
   */
  readonly kind: "edit" | "drift" | "endpoints" | "demand";
  /** Completes "because ...", as in `Ingress shop/web changed listen-ports`. */
  readonly detail: string;
}

/** One field that a change alters. An absent side was, or becomes, unset. Never holds a secret. */
export interface Difference {
  readonly field: string;
  readonly from?: string;
  readonly to?: string;
}

/** What one write to AWS does, in the words that logs, Events, the journal and plans share. */
export interface Change {
  readonly action: "create" | "update" | "delete";
  /** The API operation, as CloudTrail names it. */
  readonly operation: string;
  /** As in `listener HTTP:80` or `node group general`. `explain` finds stored journal entries by it: keep its forms. */
  readonly resource: string;
  readonly differences: readonly Difference[];
  readonly cause: Cause;
  /** The object on whose behalf the write is made. */
  readonly subject: ObjectRef;
}

export function describeDifference({ field, from, to }: Difference): string {
  if (from === undefined) return `${field}: + ${to ?? ""}`;
  if (to === undefined) return `${field}: - ${from}`;
  return `${field}: ${from} -> ${to}`;
}

/** What the change does, without its cause. */
export function describeChange(change: Pick<Change, "action" | "resource" | "differences">): string {
  const summary = `${change.action} ${change.resource}`;
  if (change.differences.length === 0) return summary;
  return `${summary} (${change.differences.map(describeDifference).join("; ")})`;
}
