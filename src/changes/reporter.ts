import type { Gauge, Registry } from "prom-client";
import { describeRef, type ObjectRef } from "../api/ref.ts";
import { type Clock, minutes } from "../common/clock.ts";
import type { Logger } from "../common/log.ts";
import { sharedGauge } from "../common/metrics.ts";
import { type EventSink, longestMessage } from "../kube/events.ts";
import { type Problem, problemMessage, severityOf } from "./problem.ts";
import type { NormalReason, ProblemCode } from "./reasons/index.ts";

interface ReporterOptions {
  readonly events: EventSink;
  /** For the `aws` commands in remedies. */
  readonly region: string;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: Registry;
  /** Ends the refreshing of active problems. */
  readonly signal: AbortSignal;
}

// Events expire after an hour.
const refreshMs = minutes(30);

function labelsOf(problem: Problem): Record<string, string> {
  const { kind, namespace = "", name } = problem.subject;
  // Alerts have a label `severity` of their own.
  return { code: problem.code, kind, namespace, name, level: severityOf(problem) };
}

const identityOf = (problem: Problem): string =>
  JSON.stringify([problem.code, describeRef(problem.subject), problem.subject.uid, problem.evidence]);

/** Tells users what stands in the way: once when it arises, then only as often as Events expire. */
export class Reporter {
  readonly #options: ReporterOptions;
  readonly #gauge: Gauge;
  readonly #active = new Map<string, Map<string, { problem: Problem; stopRefreshing: () => void }>>();
  readonly #seriesCounts = new Map<string, number>();

  constructor(options: ReporterOptions) {
    this.#options = options;
    this.#gauge = sharedGauge(options.metrics, "ballast_problems", "Active problems, by object.", [
      "code",
      "kind",
      "namespace",
      "name",
      "level",
    ]);
    options.signal.addEventListener("abort", () => {
      for (const scope of [...this.#active.keys()]) this.report(scope, []);
    });
  }

  /** Replaces the problems of `scope`, which is whatever was just evaluated. An empty list clears them. */
  report(scope: string, problems: readonly Problem[]): void {
    const current = new Map(this.#options.signal.aborted ? [] : problems.map((one) => [identityOf(one), one]));
    const active = this.#active.get(scope) ?? new Map<string, { problem: Problem; stopRefreshing: () => void }>();
    for (const [identity, { problem, stopRefreshing }] of active) {
      if (current.has(identity)) continue;
      stopRefreshing();
      active.delete(identity);
      this.#count(problem, -1);
    }
    for (const [identity, problem] of current) {
      if (active.has(identity)) continue;
      active.set(identity, { problem, stopRefreshing: this.#raise(problem) });
      this.#count(problem, 1);
    }
    if (active.size > 0) this.#active.set(scope, active);
    else this.#active.delete(scope);
  }

  /** A Normal Event, for something that has just happened. */
  note(subject: ObjectRef, reason: NormalReason, message: string): void {
    this.#options.events.record(subject, "Normal", reason, message);
  }

  /** A Warning Event, for something that has just happened and is not an active problem. */
  warn(subject: ObjectRef, reason: ProblemCode, message: string): void {
    this.#options.events.record(subject, "Warning", reason, message);
  }

  /** The same, where the remedy may have a command. */
  warnOf(problem: Problem): void {
    this.warn(problem.subject, problem.code, problemMessage(problem, this.#options.region, longestMessage));
  }

  #raise(problem: Problem): () => void {
    const { clock, log, region } = this.#options;
    const message = problemMessage(problem, region, longestMessage);
    log.warn({ code: problem.code, subject: describeRef(problem.subject) }, message);
    let cancel = (): void => {};
    const announce = (): void => {
      this.warn(problem.subject, problem.code, message);
      cancel = clock.after(refreshMs, announce);
    };
    announce();
    return () => cancel();
  }

  #count(problem: Problem, step: number): void {
    const labels = labelsOf(problem);
    const series = JSON.stringify(labels);
    const count = (this.#seriesCounts.get(series) ?? 0) + step;
    if (count > 0) {
      this.#seriesCounts.set(series, count);
      this.#gauge.set(labels, count);
    } else {
      this.#seriesCounts.delete(series);
      this.#gauge.remove(labels);
    }
  }
}
