import type { ObjectRef } from "../../../api/ref.ts";
import type { ProblemCode } from "../../../changes/reasons/index.ts";
import type { Step, Wait } from "../../diff/step.ts";
import type { LiveStack } from "../../model/live.ts";
import type { MemberAddresses } from "../../model/status.ts";
import type { Translation } from "../../model/translation.ts";
import type { RefusedListeners } from "./listener-refusals.ts";
import type { RejectedMember } from "./rejected-members.ts";

/** A failed read or write. It is reported on `owners`, else on the step's owner, else on the stack's subjects. */
export interface ReportedFailure {
  readonly error: unknown;
  readonly step?: Step;
  readonly owners?: readonly ObjectRef[];
  /** In place of `FailedDeployModel`. */
  readonly code?: ProblemCode;
}

/** What came of a plan. */
export interface ApplyOutcome {
  readonly waits: readonly Wait[];
  readonly failures: readonly ReportedFailure[];
  /** The failure that ended the reconcile early. */
  readonly abortedBy?: ReportedFailure;
  /** Every phase ran, though a step that nothing depends on, or a member, may have failed. */
  readonly ranToEnd?: boolean;
  /** Of the last attempt, as it left AWS. */
  readonly last?: { readonly translation: Translation; readonly live: LiveStack };
  /** For the status of the members that are ready. */
  readonly addresses: readonly MemberAddresses[];
  readonly againInMs?: number;
  /** A deleted object waits for the shared security group to be deleted. */
  readonly awaitsBackendGroup?: boolean;
  readonly hasWritten?: boolean;
  /** They are among `failures` too. */
  readonly refusedListeners?: readonly RefusedListeners[];
  /** The members for whose sake writes were made and then undone. */
  readonly backtracked?: readonly RejectedMember[];
}

export const emptyOutcome: ApplyOutcome = { waits: [], failures: [], addresses: [] };
