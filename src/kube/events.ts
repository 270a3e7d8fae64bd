import { randomBytes } from "node:crypto";
import type { Counter, Registry } from "prom-client";
import { describeRef, type ObjectRef } from "../api/ref.ts";
import { events } from "../api/resources.ts";
import { formatTime } from "../api/time.ts";
import { type Clock, minutes, sleep } from "../common/clock.ts";
import { forgetExpired, setBounded } from "../common/collections.ts";
import { digestOf } from "../common/digest.ts";
import { messageOf } from "../common/errors.ts";
import { type Logger, WarnOnce } from "../common/log.ts";
import { sharedCounter } from "../common/metrics.ts";
import { shortened } from "../common/text.ts";
import type { KubeClient } from "./client.ts";
import { isConflict, KubeError, unlessNotFound, WriteRefusedError } from "./errors.ts";

type EventType = Parameters<EventSink["record"]>[1];

interface EventRecorderOptions {
  readonly kube: KubeClient;
  /** What `kubectl describe` shows under From. */
  readonly component: string;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: Registry;
  /** Ends retries. */
  readonly signal: AbortSignal;
}

interface Occurrence {
  readonly subject: ObjectRef;
  readonly type: EventType;
  readonly reason: string;
  readonly message: string;
  times: number;
}

interface Sent {
  readonly name: string;
  readonly count: number;
  readonly until: number;
}

/** For each object and type, so that Normal Events never crowd out a Warning. */
const allowance = { burst: 50, refillMs: 10_000 };
/** Room for an Event on every pod of a large scale-up. */
const mostWaiting = 16_384;
const mostRemembered = 4096;
/** How long a repeat raises the count of an earlier Event. The API server keeps one for an hour. */
const rememberedMs: Record<EventType, number> = { Warning: minutes(60), Normal: minutes(5) };
export const longestMessage = 4000;
const retryDelaysMs = [500, 2000, 8000];

/** Sends Events one at a time, Warnings first. A repeat raises the count of the Event that exists. */
export class EventRecorder implements EventSink {
  readonly #options: EventRecorderOptions;
  readonly #outcomes: Counter;
  readonly #waiting: Record<EventType, Map<string, Occurrence>> = { Warning: new Map(), Normal: new Map() };
  readonly #sent: Record<EventType, Map<string, Sent>> = { Warning: new Map(), Normal: new Map() };
  /** When each rate limit's bucket will be full again. */
  readonly #wholeAt = new Map<string, number>();
  #sending: Promise<void> | undefined;
  readonly #warning = new WarnOnce();

  constructor(options: EventRecorderOptions) {
    this.#options = options;
    const help = "Kubernetes Events: sent, dropped at a limit, or failed.";
    this.#outcomes = sharedCounter(options.metrics, "ballast_events_total", help, ["type", "result"]);
  }

  record(subject: ObjectRef, type: EventType, reason: string, message: string): void {
    const object = [subject.kind, subject.namespace, subject.name, subject.uid];
    const id = digestOf([object, type, reason, message]);
    const waiting = this.#waiting[type];
    const same = waiting.get(id);
    if (same) {
      same.times++;
    } else if (waiting.size < mostWaiting && this.#allows(digestOf([object, type]))) {
      waiting.set(id, { subject, type, reason, message: shortened(message, longestMessage), times: 1 });
      this.#sending ??= this.#sendAll();
    } else {
      this.#outcomes.inc({ type, result: "dropped" });
    }
  }

  /** Resolves when nothing waits to be sent. */
  async flush(): Promise<void> {
    await this.#sending;
  }

  #allows(key: string): boolean {
    const now = this.#options.clock.now();
    forgetExpired(this.#wholeAt, (wholeAt) => wholeAt <= now);
    const wholeAt = Math.max(now, this.#wholeAt.get(key) ?? now) + allowance.refillMs;
    if (wholeAt - now > allowance.burst * allowance.refillMs) return false;
    setBounded(this.#wholeAt, key, wholeAt, mostRemembered);
    return true;
  }

  async #sendAll(): Promise<void> {
    // Repeats within one turn of the event loop are merged.
    await Promise.resolve();
    for (;;) {
      const waiting = this.#waiting.Warning.size > 0 ? this.#waiting.Warning : this.#waiting.Normal;
      const [next] = waiting;
      if (!next) break;
      const [id, occurrence] = next;
      waiting.delete(id);
      this.#outcomes.inc({ type: occurrence.type, result: (await this.#deliver(id, occurrence)) ? "sent" : "failed" });
    }
    this.#sending = undefined;
  }

  async #deliver(id: string, occurrence: Occurrence): Promise<boolean> {
    const { clock, log, signal } = this.#options;
    // Names of some kinds hold characters that an Event's name may not.
    const stem =
      occurrence.subject.name
        .toLowerCase()
        .match(/[a-z0-9]+/g)
        ?.join("-") ?? "event";
    const freshName = `${stem.slice(0, 200).replace(/-$/, "")}.${randomBytes(8).toString("hex")}`;
    for (let attempt = 0; ; attempt++) {
      try {
        await this.#send(id, occurrence, freshName);
        this.#warning.reset();
        return true;
      } catch (error) {
        const delayMs = retryDelaysMs[attempt];
        if (delayMs !== undefined && isTransient(error) && !signal.aborted) {
          await sleep(clock, delayMs, signal);
          continue;
        }
        const expected = error instanceof WriteRefusedError || isNamespaceGone(error);
        const fields = { subject: describeRef(occurrence.subject), reason: occurrence.reason, error: messageOf(error) };
        log[expected ? "debug" : this.#warning.levelFor()](fields, "an Event could not be sent");
        return false;
      }
    }
  }

  async #send(id: string, { subject, type, reason, message, times }: Occurrence, freshName: string): Promise<void> {
    const { kube, component, clock } = this.#options;
    const namespace = subject.namespace || "default";
    const lastTimestamp = formatTime(clock.now());
    const [sent, until] = [this.#sent[type], clock.now() + rememberedMs[type]];
    forgetExpired(sent, (one) => one.until <= clock.now());
    const earlier = sent.get(id);
    if (earlier) {
      const count = earlier.count + times;
      const kept = await unlessNotFound(
        kube.patch(events, { namespace, name: earlier.name }, { count, lastTimestamp }),
      );
      if (kept) return setBounded(sent, id, { name: earlier.name, count, until }, mostRemembered);
    }
    const { apiVersion, kind, name, uid } = subject;
    await kube
      .create(events, {
        metadata: { namespace, name: freshName },
        involvedObject: { apiVersion, kind, namespace: subject.namespace, name, uid },
        type,
        reason,
        message,
        count: times,
        firstTimestamp: lastTimestamp,
        lastTimestamp,
        source: { component },
        reportingComponent: component,
      })
      .catch((error: unknown) => {
        // The name is taken only by an earlier attempt whose answer was lost.
        if (!isConflict(error)) throw error;
      });
    setBounded(sent, id, { name: freshName, count: times, until }, mostRemembered);
  }
}

function isTransient(error: unknown): boolean {
  return error instanceof KubeError
    ? error.status >= 500 || error.status === 429
    : !(error instanceof WriteRefusedError);
}

function isNamespaceGone(error: unknown): boolean {
  return error instanceof KubeError && (error.status === 404 || error.causes.includes("NamespaceTerminating"));
}

/** For a dry run. */
export function eventsToLog(log: Logger): EventSink {
  return {
    record: (subject, type, reason, message) =>
      log.info({ event: { subject: describeRef(subject), type, reason } }, `would raise an Event: ${message}`),
  };
}

export interface EventSink {
  record(subject: ObjectRef, type: "Normal" | "Warning", reason: string, message: string): void;
}
