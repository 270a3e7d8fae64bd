// Why a stack keeps serving an object that no longer asks for it.
import { describeRef, keyOf } from "../../api/ref.ts";
import { hold, type Wait, waitForAws, waitOut } from "../diff/step.ts";
import type { LiveStack } from "../model/live.ts";
import { allowDowntimeAnnotation, confirmDeletionAnnotation } from "../model/objects.ts";
import { describeStack, type StackId, stackKey } from "../model/stack-id.ts";
import { isSet, slipOfIngressClass, slipOfServiceClass } from "../sources/index.ts";
import { inputsOf, specField } from "./decide/cause.ts";
import { isService, type Served } from "./objects.ts";
import type { Observer } from "./observer.ts";
import type { Look } from "./situation.ts";

/** An object that has moved to another stack is served here too, until DNS has had time to follow. */
function whileMoving(
  { around, memories }: Observer,
  { stack, timers }: Look,
  live: LiveStack,
  object: Served,
  destination: StackId,
): Wait | undefined {
  if (object.addresses.length === 0 || isSet(object, allowDowntimeAnnotation)) return undefined;
  const text = {
    code: "Overlapping",
    resource: `rules of ${keyOf(object)}`,
    owner: object,
    evidence: `The load balancer of ${describeStack(stack)} goes on serving this object while it moves to ${describeStack(destination)}.`,
    remedy: `That ends --replacement-overlap after the new address is published, or at once with ${allowDowntimeAnnotation}=true.`,
  } as const;
  const isPublished = live.balancers.some(({ dnsName }) =>
    object.addresses.some(({ hostname }) => hostname === dnsName),
  );
  if (isPublished) return waitForAws(text, 600_000);
  if (memories.get(stackKey(destination))?.endedOverlaps?.includes(keyOf(object))) return undefined;
  const leftMs = around.settings.flag("replacement-overlap") - timers.elapsedMs(`moved ${keyOf(object)}`);
  return leftMs > 0 ? waitOut(text, leftMs) : undefined;
}

/** An object that nothing claims any more is likelier to have a typo than to want no load balancer. */
function whileUnclaimed({ around, memories }: Observer, stack: StackId, object: Served): Wait | undefined {
  if (isSet(object, confirmDeletionAnnotation)) return undefined;
  const name = describeRef(object);
  const applied = memories.get(stackKey(stack))?.inputs[name]?.[specField];
  const hasSameSpec = applied === undefined || applied === inputsOf([object])[name]?.[specField];
  const slip = isService(object)
    ? slipOfServiceClass(object, hasSameSpec)
    : slipOfIngressClass(object, around.objects.view);
  if (slip === undefined) return undefined;
  return hold({
    code: "DeletionHeld",
    resource: name,
    owner: object,
    evidence: `${slip}, so its load balancer keeps serving it as last applied.`,
    remedy: `Correct that, or set ${confirmDeletionAnnotation}=true on this object to give the load balancer up.`,
  });
}

export function lingeringOf(observer: Observer, look: Look, live: LiveStack, object: Served): Wait | undefined {
  if (object.isDeleting || live.balancers.length === 0) return undefined;
  const destination = observer.around.objects.destinationOf(object);
  if (!destination) return whileUnclaimed(observer, look.stack, object);
  const isMoving = stackKey(destination) !== stackKey(look.stack) && !look.afterMoves;
  return isMoving ? whileMoving(observer, look, live, object, destination) : undefined;
}
