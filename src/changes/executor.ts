import type { Counter, Registry } from "prom-client";
import type { AwsClients } from "../aws/clients.ts";
import type { Aws } from "../aws/connect.ts";
import { WriteBlockedError } from "../aws/policy.ts";
import { digestOf } from "../common/digest.ts";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/log.ts";
import { sharedCounter } from "../common/metrics.ts";
import { type Change, describeChange } from "./change.ts";

interface ExecutorOptions {
  readonly aws: Aws;
  readonly log: Logger;
  readonly metrics: Registry;
  /** False in a dry run, and from the moment that the Lease may be someone else's. */
  readonly mayWrite: () => boolean;
  readonly journal: { record(change: Change, failure?: string): void };
}

/** The one door for writes to AWS. No other clients can make one. */
export class Executor {
  readonly #options: ExecutorOptions;
  readonly #clients: AwsClients;
  readonly #writes: Counter;
  readonly #previewed = new Map<string, string>();

  constructor(options: ExecutorOptions) {
    this.#options = options;
    this.#clients = options.aws.writers(options.mayWrite);
    this.#writes = sharedCounter(options.metrics, "ballast_aws_writes_total", "Writes to AWS.", [
      "operation",
      "cause",
      "result",
    ]);
  }

  /**
   * Makes one write, and records it with its diff and cause.
   * @throws AwsError, or WriteBlockedError when nothing was sent
   */
  async apply<T>(change: Change, write: (aws: AwsClients) => Promise<T>): Promise<T> {
    const { log, journal } = this.#options;
    const labels = { operation: change.operation, cause: change.cause.kind };
    try {
      const result = await write(this.#clients);
      log.info({ change }, `${describeChange(change)} because ${change.cause.detail}`);
      journal.record(change);
      this.#writes.inc({ ...labels, result: "done" });
      return result;
    } catch (error) {
      if (error instanceof WriteBlockedError) throw error;
      log.warn({ change, error: messageOf(error) }, `could not ${describeChange(change)}`);
      journal.record(change, messageOf(error));
      this.#writes.inc({ ...labels, result: "failed" });
      throw error;
    }
  }

  /** For taking messages from the interruption queue. That changes no resource, so it is fenced but not recorded. */
  get unrecorded(): AwsClients {
    return this.#clients;
  }

  /** What a dry run does in place of `apply`: logs the changes of `scope`, unless they are the same as last time. */
  preview(scope: string, changes: readonly Change[]): void {
    const digest = digestOf(changes);
    if (this.#previewed.get(scope) === digest) return;
    if (changes.length === 0) this.#previewed.delete(scope);
    else this.#previewed.set(scope, digest);
    for (const change of changes) {
      this.#options.log.info({ planned: change }, `would ${describeChange(change)} because ${change.cause.detail}`);
    }
  }
}
