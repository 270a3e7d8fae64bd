import type { ObjectRef } from "../../../api/ref.ts";
import { memberKey } from "../../model/objects.ts";
import type { Failure } from "./converge.ts";

export interface Refusal extends Pick<Failure, "error"> {
  /** Absent when it was Kubernetes that refused. */
  readonly step?: Failure["step"];
  readonly member: ObjectRef;
}

/**
 * The members that one pass sets aside because a write was refused.
 * Where the fault may be another's, each suspect is tried again alone, so that only the guilty stay out.
 */
export class Refusals {
  readonly members = new Set<string>();
  readonly proven: Refusal[] = [];
  readonly #suspects: Refusal[] = [];
  #onTrial: string | undefined;

  add(culprits: readonly ObjectRef[], failure: Omit<Refusal, "member">, isCertain: boolean): void {
    for (const member of culprits) {
      this.members.add(memberKey(member));
      (isCertain || this.#onTrial !== undefined ? this.proven : this.#suspects).push({ ...failure, member });
    }
  }

  /** Sets aside those that an earlier pass found guilty. */
  carryOver(proven: readonly Refusal[]): void {
    for (const refusal of proven) this.add([refusal.member], refusal, true);
  }

  /** Lets the next suspect back in. False when there is none to try. */
  tryNext(): boolean {
    // A lone suspect has been tried alone already.
    if (this.#onTrial === undefined && this.#suspects.length === 1) this.proven.push(...this.#suspects.splice(0));
    const suspect = this.#suspects.shift();
    if (!suspect) return false;
    this.#onTrial = memberKey(suspect.member);
    this.members.delete(this.#onTrial);
    return true;
  }
}
