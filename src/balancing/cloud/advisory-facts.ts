import { setTimeout as pause } from "node:timers/promises";
import { keepKeys } from "../../common/collections.ts";
import { ProblemError } from "../model/problem-error.ts";
import { runSuspendable } from "../model/suspend.ts";

/** A private cluster may have no route to the service that is asked. */
const longestWaitMs = 2000;

/** Facts that only feed Warnings. No edit waits long for one, and the last answer stands while a read is slow or fails. */
export class AdvisoryFacts<T> {
  readonly #answers = new Map<string, T>();
  readonly #waits = new Map<string, Promise<void>>();

  /** @param question may suspend */
  async get(key: string, question: () => T): Promise<T | undefined> {
    const wait =
      this.#waits.get(key) ?? Promise.race([this.#ask(key, question), pause(longestWaitMs, undefined, { ref: false })]);
    this.#waits.set(key, wait);
    await wait;
    return this.#answers.get(key);
  }

  /** Has each asked again, and forgets those that nobody has wanted since the last time. */
  clear(): void {
    keepKeys(this.#answers, new Set(this.#waits.keys()));
    this.#waits.clear();
  }

  async #ask(key: string, question: () => T): Promise<void> {
    try {
      this.#answers.set(key, await runSuspendable(question));
    } catch (error) {
      if (!(error instanceof ProblemError)) throw error;
    }
  }
}
