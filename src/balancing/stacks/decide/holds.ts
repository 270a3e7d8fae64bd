// The reasons for which `planStack` leaves a stack unchanged although its desired state is known.

import { annotate, removeAnnotation } from "../../../api/kubectl.ts";
import { describeRef } from "../../../api/ref.ts";
import { pausedAnnotation } from "../../../api/well-known.ts";
import type { Remedy } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import { isProtected } from "../../diff/pairing.ts";
import { hold, type Wait, waitForAws, waitForTimer } from "../../diff/step.ts";
import { isDeletion } from "../../model/desired.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { confirmDeletionAnnotation, dryRunAnnotation, isRehearsal, type Member } from "../../model/objects.ts";
import { isPublishedOn } from "../../model/published.ts";
import { describeStack } from "../../model/stack-id.ts";
import { isSet, sourceOf } from "../../sources/index.ts";
import { type DesiredState, isEmpty, type StackSnapshot } from "./snapshot.ts";

/** The reason for a hold. Its message lists the changes that are held. */
export type Hold = (changes: readonly string[]) => Wait;

function holdFor({ stack }: StackSnapshot, code: Wait["code"], reason: string, remedy: Remedy): Hold {
  return (changes) => {
    const held = `${countOf(changes.length, "change is", "changes are")} held: ${listInWords(changes, "and", 3)}.`;
    return hold({ code, resource: describeStack(stack), evidence: `${reason} ${held}`, remedy });
  };
}

/** Another shard's object has the same finalizer as ours do, and so looks like one that has left us. */
export function belongsToAnotherShard({ isRecorded, translation, unclaimed }: StackSnapshot): boolean {
  const namesAnotherClass = (object: Member): boolean =>
    sourceOf(object).shardClass(object) !== undefined && !isSet(object, confirmDeletionAnnotation);
  return !isRecorded && translation.members.length === 0 && unclaimed.some(namesAnotherClass);
}

const shardPatienceMs = 300_000;

/** A deletion that no other shard has finished in good time has no one to finish it. */
export function unclaimedDeletion(object: Member, timers: StackSnapshot["timers"]): Wait {
  const text = {
    code: "DeletionHeld",
    resource: describeRef(object),
    owner: object,
    evidence:
      "This object names a class that this Ballast does not serve, and no other controller has deleted its load balancer.",
    remedy: ["If none will, confirm the deletion: ", annotate(object, confirmDeletionAnnotation)],
  } as const;
  const leftMs = shardPatienceMs - timers.elapsedMs(`unclaimed ${text.resource}`);
  return leftMs > 0 ? waitForTimer(text, leftMs) : hold(text);
}

export const isPaused = (snapshot: Pick<StackSnapshot, "isPaused" | "candidates">): boolean =>
  snapshot.isPaused || snapshot.candidates.some((object) => isSet(object, pausedAnnotation) || isRehearsal(object));

/** The hold that flags, annotations or the stored record put on the stack. */
export function holdOn(snapshot: StackSnapshot): Hold | undefined {
  const { candidates, desiredState, live, record, stack, settings } = snapshot;
  if (snapshot.isPaused)
    return holdFor(snapshot, "Paused", "Ballast runs with --paused.", "Restart it without that flag to continue.");
  const paused = candidates.find((object) => isSet(object, pausedAnnotation));
  if (paused) {
    const reason = `${describeRef(paused)} has ${pausedAnnotation}.`;
    return holdFor(snapshot, "Paused", reason, [
      "Remove the annotation to continue: ",
      removeAnnotation(paused, pausedAnnotation),
    ]);
  }
  const rehearsal = candidates.find(isRehearsal);
  if (rehearsal) {
    const remedy = ["Remove the annotation to continue: ", removeAnnotation(rehearsal, dryRunAnnotation)];
    return holdFor(snapshot, "Paused", `${describeRef(rehearsal)} has ${dryRunAnnotation}.`, remedy);
  }
  if (candidates.length === 0 && !isEmpty(live) && !settings.flag("delete-orphans")) {
    const reason = `${describeStack(stack)} is gone, but its resources in AWS are not.`;
    const remedy = "Create the object again to adopt them, delete them by hand, or run Ballast with --delete-orphans.";
    return holdFor(snapshot, "OrphanedResources", reason, remedy);
  }
  const isEnding = desiredState && isDeletion(desiredState.diffInput.desired) && candidates.length > 0;
  return record.isDeletionHeld && isEnding && !snapshot.isDeletionConfirmed ? burstHold(snapshot) : undefined;
}

/** Not even `--delete-orphans` applies, since the object is likely to be back with its CRD. */
export const abandonedHold = ({ stack }: StackSnapshot): Wait =>
  hold({
    code: "OrphanedResources",
    resource: describeStack(stack),
    evidence: `${describeStack(stack)} went with its CustomResourceDefinition, so its load balancer stays and keeps serving.`,
    remedy:
      "Install the CRD and create the object again to adopt it. Deleting the object then deletes the load balancer.",
  });

/** @param unproven the objects that have gone, each with the name of its CRD */
export function unprovenDeletion(unproven: ReadonlyMap<string, string>, member: Member | undefined): Wait {
  const names = listInWords([...unproven.keys()].sort(), "and", 3);
  const definitions = listInWords(unique([...unproven.values()]).sort(), "or");
  const evidence = `Ballast may not get the CRD ${definitions}, so it cannot tell whether ${names} went with a CRD or on request. Nothing in AWS goes meanwhile.`;
  const remedy = member
    ? ["Allow that in Ballast's RBAC rules, or confirm the deletion: ", annotate(member, confirmDeletionAnnotation)]
    : "Allow that in Ballast's RBAC rules.";
  return waitForAws({ code: "DeletionHeld", resource: "definitions", evidence, remedy }, 0);
}

/** The ARN under which the stack's deletion counts towards `--max-deletion-burst`, if it does. */
export function countedDeletion(
  { live, settings, isDeletionConfirmed }: StackSnapshot,
  { diffInput }: DesiredState,
): string | undefined {
  if (!isDeletion(diffInput.desired) || isDeletionConfirmed || settings.flag("max-deletion-burst") === 0)
    return undefined;
  return live.balancers.some(isProtected) && !diffInput.overrides.liftProtection ? undefined : live.balancers[0]?.arn;
}

export function isWithinBurst(settings: BalancingSettings, recent: ReadonlySet<string>, arn: string): boolean {
  return recent.has(arn) || recent.size < settings.flag("max-deletion-burst");
}

export function burstHold(snapshot: StackSnapshot): Hold {
  const reason = "More load balancers were deleted within ten minutes than --max-deletion-burst allows.";
  const [object] = snapshot.candidates;
  const remedy = object
    ? ["If this one should go too, confirm that: ", annotate(object, confirmDeletionAnnotation)]
    : "Raise that flag, or wait ten minutes.";
  return holdFor(snapshot, "DeletionHeld", reason, remedy);
}

/**
 * Whether a difference between AWS and the objects is someone else's doing. Where drift is only reported, so is any
 * in a stack that was serving before Ballast had a record of it.
 */
export function isDrift(snapshot: StackSnapshot, { cause, model }: DesiredState): boolean {
  if (cause.kind === "drift") return true;
  if (snapshot.settings.flag("drift-repair") !== "report") return false;
  return snapshot.record.appliedModel === model || isFound(snapshot);
}

/** A stack whose objects are all served, and of which Ballast has no record. */
export function isFound({ isRecorded, candidates, leaving, live }: StackSnapshot): boolean {
  const isServed = candidates.length > 0 && leaving.length === 0 && candidates.every((one) => isPublishedOn(live, one));
  return isServed && !isRecorded;
}

export function driftHold(snapshot: StackSnapshot): Hold {
  const remedy = "Undo it in AWS, edit the object to apply all of it again, or run Ballast with --drift-repair=repair.";
  return holdFor(snapshot, "DriftDetected", "Someone else has changed this object's resources in AWS.", remedy);
}
