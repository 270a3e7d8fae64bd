import { type ObjectRef, refOf } from "../../api/ref.ts";
import { explainFailure, isAwsError } from "../../aws/errors.ts";
import { describeChange } from "../../changes/change.ts";
import type { Problem } from "../../changes/problem.ts";
import { messageOf } from "../../common/errors.ts";
import type { Timers } from "../../common/timers.ts";
import { isForbidden } from "../../kube/errors.ts";
import { WriteLagging } from "../cloud/write-lag.ts";
import type { Step, Wait } from "../diff/step.ts";
import { NameTaken } from "./performer.ts";

const whenForbidden = "Allow this in Ballast's RBAC rules, or in the admission policy that refused it.";
const mostSubjects = 20;
const shortestPollMs = 250;
const lagPollMs = 1000;

/** What a pass has to tell users, and when the stack needs another. */
export class Verdict {
  readonly problems: Problem[] = [];
  /** Set when the pass should be tried again with backoff. */
  error: unknown;
  againInMs: number | undefined;
  /** Who hears of what concerns no member in particular. */
  subjects: readonly ObjectRef[];
  #isLagging = false;
  readonly #timers: Timers;
  readonly #longestPollMs: number;

  constructor(subjects: readonly ObjectRef[], timers: Timers, longestPollMs: number) {
    this.subjects = subjects;
    this.#timers = timers;
    this.#longestPollMs = longestPollMs;
  }

  /** Whether the pass did all that it could, so that what it did not wait for is over. */
  get isComplete(): boolean {
    return this.error === undefined && !this.#isLagging;
  }

  again(delayMs: number): void {
    this.againInMs = Math.min(this.againInMs ?? delayMs, delayMs);
  }

  /** Looks again, ever less often as the timer runs. */
  poll(timer: string, shortestMs = shortestPollMs, longestMs = this.#longestPollMs): void {
    this.again(Math.min(Math.max(shortestMs, this.#timers.elapsedMs(timer) / 8), longestMs));
  }

  tell(text: Omit<Problem, "subject">, owners: readonly ObjectRef[] = this.subjects): void {
    const { code, evidence, remedy } = text;
    for (const owner of owners.slice(0, mostSubjects))
      this.problems.push({ code, evidence, remedy, subject: refOf(owner) });
  }

  wait(wait: Wait): void {
    const timer = `${wait.code} ${wait.resource}`;
    const isOverdue = wait.patienceMs === 0 || this.#timers.elapsedMs(timer) >= wait.patienceMs;
    if (isOverdue) this.tell(wait, wait.owner && [wait.owner]);
    if (wait.until === "aws") this.poll(timer);
    else if (wait.until !== "edit") this.again(wait.until.inMs);
  }

  /** One object's failure is told to it alone, and stops no other. Gives those for which `work` succeeded. */
  async forEach<T extends ObjectRef>(objects: readonly T[], work: (object: T) => Promise<void>): Promise<T[]> {
    const done: T[] = [];
    for (const object of objects) {
      await work(object).then(
        () => done.push(object),
        (error: unknown) => this.fail(error, undefined, [object]),
      );
    }
    return done;
  }

  fail(error: unknown, step?: Step, owners: readonly ObjectRef[] | undefined = step?.owner && [step.owner]): void {
    if (error instanceof WriteLagging) {
      this.#isLagging = true;
      this.poll("lag", lagPollMs);
      return;
    }
    this.error ??= error;
    if (error instanceof NameTaken) {
      this.tell({ code: error.name, evidence: error.evidence, remedy: error.remedy }, owners);
      return;
    }
    const attempt = step ? `Could not ${describeChange({ ...step, differences: [] })}: ` : "";
    const { evidence, remedy } = isAwsError(error)
      ? explainFailure(error)
      : {
          evidence: `${messageOf(error).replace(/\.$/, "")}.`,
          remedy: isForbidden(error) ? whenForbidden : "Ballast keeps trying.",
        };
    this.tell({ code: "FailedDeployModel", evidence: `${attempt}${evidence}`, remedy }, owners);
  }
}
