import type { MetadataBearer, Pluggable } from "@smithy/types";
import { AwsError, statusOf } from "./errors.ts";
import { fence } from "./fence.ts";
import type { AwsMetrics, CallOutcome } from "./metrics.ts";
import type { RateLimiter, Urgency } from "./rate-limit.ts";
import type { Throttling } from "./throttling.ts";

/** A write that was stopped before it left the process. */
export class WriteBlockedError extends Error {
  override readonly name = "WriteBlockedError";
}

export interface CallPolicy {
  readonly limiter: RateLimiter;
  readonly throttling: Throttling;
  readonly metrics: AwsMetrics;
  readonly urgency: Urgency;
  /** Asked before every attempt at a write, retries included. */
  readonly mayWrite: () => boolean;
}

export interface ServiceNames {
  readonly id: string;
  readonly iamPrefix: string;
}

const isRead = (operation: string): boolean => /^(Describe|List|Get|Simulate|AssumeRole)/.test(operation);
const operationOf = (context: { commandName?: string }): string => context.commandName?.replace(/Command$/, "") ?? "";

/** Puts rate limits, the write fence, metrics and one error type around every call of a client. */
export function applyPolicy<Input extends object, Output extends MetadataBearer>(
  service: ServiceNames,
  policy: CallPolicy,
): Pluggable<Input, Output> {
  async function measured<Result extends { output: unknown }>(
    operation: string,
    attempt: () => Promise<Result>,
    record: (outcome: CallOutcome) => void,
  ): Promise<Result> {
    const startedAt = performance.now();
    const base = (): Omit<CallOutcome, "status"> => ({
      service: service.id,
      operation,
      seconds: (performance.now() - startedAt) / 1000,
    });
    try {
      const result = await attempt();
      record({ ...base(), status: statusOf(result.output) });
      return result;
    } catch (error) {
      if (error instanceof WriteBlockedError) throw error;
      const failure = new AwsError(service.iamPrefix, operation, error);
      record({ ...base(), status: failure.status, failure });
      throw error;
    }
  }

  return {
    applyToStack(stack) {
      stack.add(
        (next, context) => async (args) => {
          const operation = operationOf(context);
          const record = (outcome: CallOutcome): void =>
            policy.metrics.call(outcome, Math.max(0, (context.attempts ?? 0) - 1));
          return measured(operation, () => next(args), record).catch((error: unknown) => {
            throw error instanceof WriteBlockedError || error instanceof AwsError
              ? error
              : new AwsError(service.iamPrefix, operation, error);
          });
        },
        { step: "initialize", name: "ballastCall", priority: "high" },
      );
      stack.add(
        (next, context) => async (args) => {
          const operation = operationOf(context);
          await policy.limiter.take(service.id, operation, policy.urgency);
          const isRetry = !!context.attempts;
          const checkLeadership = (): void => {
            if (policy.mayWrite()) return;
            // An earlier attempt may have taken effect, so this is a failure that the journal must have.
            if (isRetry) throw new Error("its outcome is unknown, and this replica no longer leads");
            throw new WriteBlockedError(`${operation} was not sent: only the leader's executor writes to AWS.`);
          };
          if (!isRead(operation)) fence(args.request, checkLeadership);
          context.attempts = (context.attempts ?? 0) + 1;
          return measured(
            operation,
            () => next(args),
            (outcome) => {
              policy.metrics.request(outcome);
              if (outcome.failure?.kind === "throttled" && isRead(operation)) policy.throttling.note(service.iamPrefix);
            },
          );
        },
        { step: "finalizeRequest", name: "ballastAttempt", priority: "low" },
      );
    },
  };
}
