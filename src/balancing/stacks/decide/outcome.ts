import type { ObjectRef } from "../../../api/ref.ts";
import type { Step, Wait } from "../../diff/step.ts";
import type { Member, PublishedAddress } from "../../model/objects.ts";
import type { RejectedMember } from "./rejected-members.ts";

/** A failed read or write. It is reported on `owners`, else on the step's owner, else on the stack's subjects. */
export interface ReportedFailure {
  readonly error: unknown;
  readonly step?: Step;
  readonly owners?: readonly ObjectRef[];
}

export interface MemberAddresses {
  readonly member: Member;
  readonly addresses: readonly PublishedAddress[];
}

/** What came of a plan. */
export interface ApplyOutcome {
  readonly waits: readonly Wait[];
  readonly failures: readonly ReportedFailure[];
  /** The failure that ended the reconcile early. */
  readonly abortedBy?: ReportedFailure;
  /** Every phase ran, though a step that nothing depends on, or a member, may have failed. */
  readonly ranToEnd?: boolean;
  /** For the status of the members that are ready. */
  readonly addresses: readonly MemberAddresses[];
  readonly againInMs?: number;
  /** A deleted object waits for the shared security group to be deleted. */
  readonly awaitsBackendGroup?: boolean;
  readonly hasWritten?: boolean;
  /** The members for whose sake writes were made and then undone. */
  readonly backtracked?: readonly RejectedMember[];
}

export const emptyOutcome: ApplyOutcome = { waits: [], failures: [], addresses: [] };
