// What stops a stack from being changed although its wishes are known.

import { describeRef } from "../../api/ref.ts";
import { pausedAnnotation } from "../../api/well-known.ts";
import type { ProblemCode } from "../../changes/reasons/index.ts";
import { type Clock, minutes } from "../../common/clock.ts";
import { countOf, listInWords } from "../../common/text.ts";
import type { Timers } from "../../common/timers.ts";
import { isProtected } from "../diff/pairing.ts";
import { hold, type Wait, waitOut } from "../diff/step.ts";
import { confirmDeletionAnnotation } from "../model/objects.ts";
import { describeStack, stackKey } from "../model/stack-id.ts";
import { classAnnotation, isPublishedHere, isSet } from "../sources/index.ts";
import { blankMemory } from "./memory.ts";
import { isService, type Served } from "./objects.ts";
import type { Observer } from "./observer.ts";
import { isEmpty, type Situation } from "./situation.ts";

/** A brake's reason, which needs to know what it holds back. */
export type Brake = (changes: readonly string[]) => Wait;

function brake({ stack }: Situation, code: ProblemCode, reason: string, remedy: string): Brake {
  return (changes) => {
    const held = `${countOf(changes.length, "change is", "changes are")} held: ${listInWords(changes, "and", 3)}.`;
    return hold({ code, resource: describeStack(stack), evidence: `${reason} ${held}`, remedy });
  };
}

/** Another shard's object holds the same finalizer as ours do, and so looks like one that has left us. */
export function belongsToAnotherShard({ around, memories }: Observer, situation: Situation): boolean {
  const namesAnotherClass = (object: Served): boolean =>
    (isService(object) ? object.spec.loadBalancerClass : object.annotations[classAnnotation]) !== undefined &&
    !around.objects.destinationOf(object) &&
    !isSet(object, confirmDeletionAnnotation);
  const { stack, translation, candidates } = situation;
  return !memories.get(stackKey(stack)) && translation.members.length === 0 && candidates.some(namesAnotherClass);
}

const shardPatienceMs = minutes(5);

/** A deletion that no other shard has finished in good time has no one to finish it. */
export function unclaimedDeletion(object: Served, timers: Timers): Wait {
  const text = {
    code: "DeletionHeld",
    resource: describeRef(object),
    owner: object,
    evidence:
      "This object names a class that this Ballast does not serve, and no other controller has deleted its load balancer.",
    remedy: `If none will, set ${confirmDeletionAnnotation}=true on this object.`,
  } as const;
  const leftMs = shardPatienceMs - timers.elapsedMs(`unclaimed ${text.resource}`);
  return leftMs > 0 ? waitOut(text, leftMs) : hold(text);
}

/** The brake that holds this stack's changes, if one does. It keeps no count, so it also serves for plans. */
export function brakeOn({ around }: Observer, situation: Situation): Brake | undefined {
  const { candidates, intent, live, memory, stack } = situation;
  if (around.context.options("paused"))
    return brake(situation, "Paused", "Ballast runs with --paused.", "Remove the flag to go on.");
  const paused = candidates.find((object) => isSet(object, pausedAnnotation));
  if (paused) {
    return brake(
      situation,
      "Paused",
      `${describeRef(paused)} has ${pausedAnnotation}.`,
      "Remove the annotation to go on.",
    );
  }
  if (candidates.length === 0 && !isEmpty(live) && !around.settings.flag("delete-orphans")) {
    const remedy = "Create the object again to adopt them, delete them by hand, or run Ballast with --delete-orphans.";
    return brake(
      situation,
      "OrphanedResources",
      `${describeStack(stack)} is gone, but its resources in AWS are not.`,
      remedy,
    );
  }
  const isEnding = intent?.scene.wanted.balancers.length === 0 && candidates.length > 0;
  if (memory.isDeletionHeld && isEnding && !situation.isDeletionConfirmed) {
    return burstBrake(situation);
  }
  return undefined;
}

export function burstBrake(situation: Situation): Brake {
  const reason = "More load balancers were deleted within ten minutes than --max-deletion-burst allows.";
  return brake(
    situation,
    "DeletionHeld",
    reason,
    `If this one should go too, set ${confirmDeletionAnnotation}=true on this object.`,
  );
}

/**
 * Whether a difference between AWS and the objects is someone else's doing. Where drift is only reported, so is any
 * in a stack that was serving before Ballast had a record of it.
 */
export function isDrift({ around }: Observer, situation: Situation): boolean {
  const { intent, memory } = situation;
  if (!intent || intent.cause.kind === "drift") return intent !== undefined;
  if (around.settings.flag("drift-repair") !== "report") return false;
  return memory.appliedModel === intent.model || isFound(situation);
}

/** A stack whose objects are all served, and of which Ballast has no record. */
export function isFound({ memory, candidates, leaving, live }: Situation): boolean {
  const isServed =
    candidates.length > 0 && leaving.length === 0 && candidates.every((one) => isPublishedHere(one, { live }));
  return isServed && memory === blankMemory;
}

export function driftBrake(situation: Situation): Brake {
  const remedy = "Undo it in AWS, edit the object to apply all of it again, or run Ballast with --drift-repair=repair.";
  return brake(situation, "DriftDetected", "Someone else has changed this object's resources in AWS.", remedy);
}

/** Counts whole stacks that are deleted, since many at once is more often an accident than a wish. */
export class DeletionBurst {
  readonly #limit: number;
  readonly #clock: Clock;
  readonly #admittedAt = new Map<string, number>();

  constructor(limit: number, clock: Clock) {
    this.#limit = limit;
    this.#clock = clock;
  }

  admits({ intent, live, isDeletionConfirmed }: Situation): boolean {
    const [balancer] = live.balancers;
    if (!balancer || !intent || intent.scene.wanted.balancers.length > 0 || this.#limit === 0) return true;
    if (live.balancers.some(isProtected) && !intent.scene.consent.liftProtection) return true;
    if (isDeletionConfirmed) return true;
    const now = this.#clock.now();
    for (const [arn, at] of this.#admittedAt) if (now - at >= minutes(10)) this.#admittedAt.delete(arn);
    if (!this.#admittedAt.has(balancer.arn) && this.#admittedAt.size >= this.#limit) return false;
    this.#admittedAt.set(balancer.arn, now);
    return true;
  }
}
