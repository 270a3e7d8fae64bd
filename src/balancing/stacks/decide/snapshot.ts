// What `observe` gives the planner.

import type { ObjectRef } from "../../../api/ref.ts";
import type { Cause } from "../../../changes/change.ts";
import type { Timers } from "../../../common/timers.ts";
import type { DiffInput } from "../../diff/input.ts";
import type { LiveBinding, Step, Wait } from "../../diff/step.ts";
import { isDeletion, usesBackendGroup } from "../../model/desired.ts";
import type { ServingFacts } from "../../model/facts.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { LiveStack } from "../../model/live.ts";
import type { Member } from "../../model/objects.ts";
import type { StackId } from "../../model/stack-id.ts";
import type { LastAppliedByMember, Translation } from "../../model/translation.ts";
import type { Inputs } from "./cause.ts";
import type { StackRecord } from "./record.ts";

export interface Translated extends Translation {
  /** A member is invalid, and a change in AWS may fix it with no edit. */
  readonly awaitsAws: boolean;
}

/** The input of the diff, and why it would change anything. */
export interface DesiredState {
  readonly diffInput: DiffInput;
  readonly cause: Cause;
  readonly model: string;
  readonly inputs: Inputs;
  /** The failed reads of details that the rest of the stack can do without. */
  readonly unread: readonly Error[];
  /** The write that the shared backend security group needs first. */
  readonly backendGroupStep: Step | undefined;
}

/** A member that another stack still serves. */
export interface Move {
  readonly member: Member;
  readonly live: LiveStack;
  readonly records: LastAppliedByMember;
}

export interface StackSnapshot {
  readonly stack: StackId;
  readonly settings: BalancingSettings;
  readonly nowMs: number;
  readonly timers: Pick<Timers, "elapsedMs">;
  /** By `--paused`. */
  readonly isPaused: boolean;
  /** The objects that specify this stack or have its finalizer. */
  readonly candidates: readonly Member[];
  /** Those of them that specify no stack of this controller. */
  readonly unclaimed: readonly Member[];
  /** Those of them that have the finalizer and are to be served no longer. */
  readonly leaving: readonly Member[];
  /** Who gets the Events that concern no member in particular. */
  readonly subjects: Subjects;
  readonly isDeletionConfirmed: boolean;
  readonly record: StackRecord;
  /** False when `record` is empty because none is stored. */
  readonly isRecorded: boolean;
  /** Its object went, or is going, only because its CRD is deleted. */
  readonly isAbandoned: boolean;
  /** For the record. */
  readonly definitions: StackRecord["definitions"];
  readonly live: LiveStack;
  readonly servingFacts: ServingFacts;
  /** Whether `live` is from an earlier reconcile. */
  readonly isCached: boolean;
  readonly bindings: readonly LiveBinding[];
  readonly moves: readonly Move[];
  /** What is waited for before any diff. */
  readonly waits: readonly Wait[];
  readonly translation: Translated;
  /** Undefined leaves AWS as it is. */
  readonly desiredState: DesiredState | undefined;
  /** Whether no request has been taken yet, so that no client can be shut out. It may suspend. */
  isProvisioning(): boolean;
  /** The same snapshot, translated with these members too as they were last applied. */
  holding(members: readonly string[]): Promise<StackSnapshot>;
}

export type Subjects = readonly [ObjectRef, ...ObjectRef[]];

export const isEmpty = ({ securityGroups, balancers, targetGroups, ...live }: LiveStack): boolean =>
  securityGroups.length + balancers.length + targetGroups.length === 0 &&
  !live.certificates?.length &&
  !live.certificatesUnread;

/** A stack whose desired state is unknown, or that has yet to be deleted, may still have the shared group attached. */
export function needsBackendGroup({ desiredState, live }: StackSnapshot): boolean {
  return desiredState && !isDeletion(desiredState.diffInput.desired)
    ? usesBackendGroup(desiredState.diffInput.desired)
    : live.balancers.length > 0;
}
