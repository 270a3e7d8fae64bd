// Why a stack keeps serving an object that no longer specifies it.

import { describeRef, keyOf } from "../../../api/ref.ts";
import { hold, type Wait, waitForAws, waitForTimer } from "../../diff/step.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { allowDowntimeAnnotation, confirmDeletionAnnotation, type Member, memberKey } from "../../model/objects.ts";
import { isPublishedOn } from "../../model/published.ts";
import { describeStack, type StackId } from "../../model/stack-id.ts";
import { isSet, sourceOf } from "../../sources/index.ts";
import { type Inputs, inputsOf, specField } from "./cause.ts";
import type { StackRecord } from "./record.ts";
import type { StackSnapshot } from "./snapshot.ts";

/** An object that has moved to another stack is served here too, until DNS has had time to follow. */
export function whileMoving(
  object: Member,
  { stack, live, timers, settings }: Pick<StackSnapshot, "stack" | "live" | "timers" | "settings">,
  destination: Pick<StackRecord, "endedOverlaps"> & { readonly stack: StackId },
): Wait | undefined {
  if (object.addresses.length === 0 || isSet(object, allowDowntimeAnnotation)) return undefined;
  const text = {
    code: "Overlapping",
    resource: `rules of ${keyOf(object)}`,
    owner: object,
    evidence: `The load balancer of ${describeStack(stack)} keeps serving this object while it moves to ${describeStack(destination.stack)}.`,
    remedy: `That ends --replacement-overlap after the new address is published, or at once with the annotation ${allowDowntimeAnnotation}=true.`,
  } as const;
  if (isPublishedOn(live, object)) return waitForAws(text, 600_000);
  if (destination.endedOverlaps?.includes(memberKey(object))) return undefined;
  const leftMs = settings.flag("replacement-overlap") - timers.elapsedMs(`moved ${keyOf(object)}`);
  return leftMs > 0 ? waitForTimer(text, leftMs) : undefined;
}

/** An object that nothing claims any more is likelier to have a typo than to need no load balancer. */
export function whileUnclaimed(object: Member, view: ClusterView, appliedInputs: Inputs = {}): Wait | undefined {
  if (isSet(object, confirmDeletionAnnotation)) return undefined;
  const name = describeRef(object);
  const applied = appliedInputs[name]?.[specField];
  const hasSameSpec = applied === undefined || applied === inputsOf([object])[name]?.[specField];
  const mistake = sourceOf(object).classMistake(object, view, hasSameSpec);
  if (mistake === undefined) return undefined;
  return hold({
    code: "DeletionHeld",
    resource: name,
    owner: object,
    evidence: `${mistake}, so its load balancer keeps serving it as last applied.`,
    remedy: `Correct that, or annotate this object with ${confirmDeletionAnnotation}=true to give the load balancer up.`,
  });
}
