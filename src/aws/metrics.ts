import { Counter, Histogram, type Registry } from "prom-client";
import type { FailureKind } from "./errors.ts";

export interface CallOutcome {
  readonly service: string;
  readonly operation: string;
  readonly seconds: number;
  readonly status: number | undefined;
  readonly failure?: { readonly code: string; readonly kind: FailureKind };
}

const timingLabels = ["service", "operation"];
const outcomeLabels = [...timingLabels, "status_code", "error_code"];

function labelsOf({ service, operation, status, failure }: CallOutcome): Record<string, string> {
  return { service, operation, status_code: String(status ?? 0), error_code: failure?.code ?? "" };
}

/** The AWS series of the Load Balancer Controller, under its names. A call is made of one or more requests. */
export class AwsMetrics {
  readonly #calls: Counter;
  readonly #requests: Counter;
  readonly #callSeconds: Histogram;
  readonly #requestSeconds: Histogram;
  readonly #retries: Histogram;
  readonly #failures: Partial<Record<FailureKind, Counter>>;
  readonly #listeners: ((outcome: CallOutcome) => void)[] = [];

  constructor(registry: Registry) {
    const registers = [registry];
    const counter = (name: string, help: string): Counter =>
      new Counter({ name: `aws_api_${name}`, help, labelNames: outcomeLabels, registers });
    const histogram = (name: string, help: string, buckets?: { buckets: number[] }): Histogram =>
      new Histogram({ name: `aws_api_${name}`, help, labelNames: timingLabels, registers, ...buckets });
    this.#calls = counter("calls_total", "Calls to AWS, however often each was retried.");
    this.#requests = counter("requests_total", "HTTP requests to AWS.");
    this.#callSeconds = histogram("call_duration_seconds", "Time for a call, with its retries.");
    this.#requestSeconds = histogram("request_duration_seconds", "Time for one HTTP request.");
    this.#retries = histogram("call_retries", "Retries that a call needed.", { buckets: [0, 1, 2, 3, 5, 10] });
    this.#failures = {
      denied: counter("call_permission_errors_total", "Calls that IAM denied."),
      quota: counter("call_service_limit_exceeded_errors_total", "Calls refused at a quota."),
      throttled: counter("call_throttled_errors_total", "Calls that were throttled to the last retry."),
      invalid: counter("call_validation_errors_total", "Calls refused for their input."),
    };
  }

  /** For series under other names. */
  onCall(listener: (outcome: CallOutcome) => void): void {
    this.#listeners.push(listener);
  }

  request(outcome: CallOutcome): void {
    this.#requests.inc(labelsOf(outcome));
    this.#requestSeconds.observe({ service: outcome.service, operation: outcome.operation }, outcome.seconds);
  }

  call(outcome: CallOutcome, retries: number): void {
    const timing = { service: outcome.service, operation: outcome.operation };
    this.#calls.inc(labelsOf(outcome));
    this.#callSeconds.observe(timing, outcome.seconds);
    this.#retries.observe(timing, retries);
    if (outcome.failure) this.#failures[outcome.failure.kind]?.inc(labelsOf(outcome));
    for (const listener of this.#listeners) listener(outcome);
  }
}
