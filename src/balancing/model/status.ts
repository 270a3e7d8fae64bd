// What a source is told of a reconcile, and the writes to its objects that it answers with.

import type { ObjectRef } from "../../api/ref.ts";
import type { Resource } from "../../api/resources.ts";
import type { KubeObject } from "../../api/wire.ts";
import type { Problem } from "../../changes/problem.ts";
import type { NormalReason, ProblemCode } from "../../changes/reasons/index.ts";
import type { LiveCertificate } from "./certificates.ts";
import type { ListenerRefusal } from "./listener-refusals.ts";
import type { LiveBalancer } from "./live.ts";
import type { Member, PublishedAddress } from "./objects.ts";
import type { StackId } from "./stack-id.ts";
import type { Translation } from "./translation.ts";

/** A merge patch of an object's status or metadata. There is one only where the cached object differs. */
export interface ObjectWrite<Raw extends KubeObject = KubeObject> {
  readonly resource: Resource<Raw>;
  readonly object: ObjectRef;
  readonly subresource?: "status";
  readonly patch: ObjectPatch;
  /**
   * For a patch that replaces a list which others write too. It is made again from a fresh read, and sent on condition
   * that nobody has written since.
   */
  rebase?(current: Raw): ObjectPatch | undefined;
  /** The reason of the Warning when it fails, if not the usual one. */
  readonly failsAs?: ProblemCode;
  /** Raised once it is written. */
  readonly event?:
    | { readonly note: NormalReason; readonly message: string }
    | { readonly warning: ProblemCode; readonly message: string };
}

export interface ObjectPatch {
  readonly metadata?: object;
  readonly status?: object;
}

export interface MemberAddresses<T extends Member = Member> {
  readonly member: T;
  readonly addresses: readonly PublishedAddress[];
}

/** Why AWS does not have what its subject specifies. */
export interface Obstacle extends Problem {
  /** Only an edit, or a change in the account, ends a refusal or a hold. The rest may pass by themselves. */
  readonly kind: "refusal" | "hold" | "wait" | "error";
}

/** What AWS has refused of one listener of a Gateway or ListenerSet, which is the problem's subject. */
export interface ListenerObstacle extends Problem {
  readonly listener: string;
  readonly refusal: ListenerRefusal;
}

/** How far a reconcile came. */
export interface Progress<T extends Member = Member> {
  readonly stack: StackId;
  /** Those that specify the stack or have its finalizer. */
  readonly objects: readonly T[];
  /** The last one that was tried. Undefined when the stack could not be read. */
  readonly translation: Translation | undefined;
  /** After the writes. */
  readonly balancers: readonly LiveBalancer[];
  /** The same. Undefined where they were not read. */
  readonly certificates?: readonly LiveCertificate[];
  /** Like a fact, it may suspend for a read. */
  isActive(balancer: LiveBalancer): boolean;
  /** AWS has all of the translation, but for what an obstacle's subject specifies. */
  readonly isApplied: boolean;
  readonly obstacles: readonly Obstacle[];
  readonly listenerObstacles: readonly ListenerObstacle[];
  /** All that are active, those of the translation and of the targets included. */
  readonly problems: readonly Problem[];
  readonly nowMs: number;
  /** For the `aws` commands in remedies. */
  readonly region: string;
}

export interface StackResult<T extends Member = Member> {
  /** Of the members whose addresses are known. An empty list withdraws them. */
  readonly addresses: readonly MemberAddresses<T>[];
  /** Absent when there is nothing else to tell, as under a pause. */
  readonly progress?: Progress<T>;
}

export interface StackWrites {
  readonly writes: readonly ObjectWrite[];
  /** The status will change once AWS has provisioned a load balancer. */
  readonly awaitsAws?: boolean;
}
