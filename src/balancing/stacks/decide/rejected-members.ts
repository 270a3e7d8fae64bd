import type { ObjectRef } from "../../../api/ref.ts";
import { memberKey } from "../../model/objects.ts";
import type { StepFailure } from "./converge.ts";

export interface RejectedMember extends Pick<StepFailure, "error"> {
  /** Absent when it was Kubernetes that refused. */
  readonly step?: StepFailure["step"];
  readonly member: ObjectRef;
}

/**
 * The members that one reconcile sets aside because a write was refused.
 * Where the fault may be another's, each suspect is tried again alone, so that only those at fault stay out.
 */
export class RejectedMembers {
  readonly members = new Set<string>();
  readonly proven: RejectedMember[] = [];
  readonly #suspects: RejectedMember[] = [];
  #retrying: string | undefined;

  add(members: readonly ObjectRef[], failure: Omit<RejectedMember, "member">, isCertain: boolean): void {
    for (const member of members) {
      this.members.add(memberKey(member));
      (isCertain || this.#retrying !== undefined ? this.proven : this.#suspects).push({ ...failure, member });
    }
  }

  /** Sets aside those that an earlier reconcile found at fault. */
  carryOver(proven: readonly RejectedMember[]): void {
    for (const rejection of proven) this.add([rejection.member], rejection, true);
  }

  /** Lets the next suspect back in. False when there is none to try. */
  tryNext(): boolean {
    // A lone suspect has been tried alone already.
    if (this.#retrying === undefined && this.#suspects.length === 1) this.proven.push(...this.#suspects.splice(0));
    const suspect = this.#suspects.shift();
    if (!suspect) return false;
    this.#retrying = memberKey(suspect.member);
    this.members.delete(this.#retrying);
    return true;
  }
}
