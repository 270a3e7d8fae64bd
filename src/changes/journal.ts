import { z } from "zod";
import type { Clock } from "../common/clock.ts";
import { sortedBy } from "../common/collections.ts";
import { canonicalJson } from "../common/digest.ts";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/log.ts";
import { shortened } from "../common/text.ts";
import type { KubeClient } from "../kube/client.ts";
import { readEveryRecord, type StateFormat, type StateLocation, StateRecord } from "../kube/state.ts";
import type { Change } from "./change.ts";

export interface JournalEntry extends Change {
  /** RFC 3339, when AWS had answered. */
  readonly at: string;
  /** Why the write failed, if it did. */
  readonly failure?: string;
  /** How often it failed in this same way, if more than once. `at` is then the last time. */
  readonly times?: number;
}

const optionalText = z.string().optional();
const entrySchema = z.object({
  at: z.string(),
  action: z.enum(["create", "update", "delete"]),
  operation: z.string(),
  resource: z.string(),
  differences: z.array(z.object({ field: z.string(), from: optionalText, to: optionalText })),
  cause: z.object({ kind: z.enum(["edit", "drift", "endpoints", "demand"]), detail: z.string() }),
  subject: z.object({
    apiVersion: z.string(),
    kind: z.string(),
    namespace: optionalText,
    name: z.string(),
    uid: optionalText,
  }),
  failure: optionalText,
  times: z.number().optional(),
});

const limits = { entries: 500, bytes: 256 * 1024, differences: 20, text: 500 };
const debounceMs = 2000;
const retryMs = 30_000;

const journalFormat: StateFormat<JournalEntry[]> = { name: "journal", version: 1, schema: z.array(entrySchema) };

/** The log has the whole change. Here one large change must not push out all others. */
function entryOf(change: Change, at: number, failure: string | undefined): JournalEntry {
  const brief = (text: string | undefined): string | undefined => text && shortened(text, limits.text);
  const { apiVersion, kind, namespace, name, uid } = change.subject;
  const differences = change.differences
    .slice(0, limits.differences)
    .map(({ field, from, to }) => ({ field: shortened(field, limits.text), from: brief(from), to: brief(to) }));
  const omitted = change.differences.length - differences.length;
  return {
    at: new Date(at).toISOString(),
    action: change.action,
    operation: change.operation,
    resource: shortened(change.resource, limits.text),
    differences: omitted > 0 ? [...differences, { field: "further differences", to: String(omitted) }] : differences,
    cause: { kind: change.cause.kind, detail: shortened(change.cause.detail, limits.text) },
    subject: { apiVersion, kind, namespace, name, uid },
    failure: brief(failure),
  };
}

/** Oldest first, within the limits. A failure that is retried for hours takes one entry. */
export function withEntries(earlier: readonly JournalEntry[], added: readonly JournalEntry[]): JournalEntry[] {
  const newestFirst = new Map<unknown, JournalEntry>();
  for (const entry of [...earlier, ...added].reverse()) {
    const identity = entry.failure === undefined ? entry : canonicalJson({ ...entry, at: "", times: 0 });
    const later = newestFirst.get(identity);
    newestFirst.set(identity, later ? { ...later, times: (later.times ?? 1) + (entry.times ?? 1) } : entry);
  }
  let bytes = 1;
  return [...newestFirst.values()]
    .slice(0, limits.entries)
    .filter((entry) => {
      bytes += Buffer.byteLength(JSON.stringify(entry)) + 1;
      return bytes <= limits.bytes;
    })
    .reverse();
}

/** The latest writes of one controller, kept in a ConfigMap for `explain`. Its failures never hold up a write. */
export class Journal {
  readonly #record: StateRecord<JournalEntry[]>;
  readonly #clock: Clock;
  readonly #log: Logger;
  #unsaved: JournalEntry[] = [];
  #cancelTimer: (() => void) | undefined;
  #saving: Promise<void> = Promise.resolve();
  #failing = false;
  #closed = false;

  constructor(place: StateLocation, { clock, log }: { readonly clock: Clock; readonly log: Logger }) {
    this.#record = new StateRecord(place, journalFormat);
    this.#clock = clock;
    this.#log = log;
  }

  record(change: Change, failure?: string): void {
    this.#unsaved.push(entryOf(change, this.#clock.now(), failure));
    this.#plan(debounceMs);
  }

  /** Never rejects. What could not be saved is tried again later. */
  flush(): Promise<void> {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    this.#saving = this.#saving.then(() => this.#save());
    return this.#saving;
  }

  /** Saves for the last time. */
  close(): Promise<void> {
    this.#closed = true;
    return this.flush();
  }

  #plan(delayMs: number): void {
    if (!this.#closed) this.#cancelTimer ??= this.#clock.after(delayMs, () => void this.flush());
  }

  async #save(): Promise<void> {
    const batch = this.#unsaved.splice(0);
    if (batch.length === 0) return;
    try {
      // Read each time, so that an idle controller holds none of it in memory.
      const stored = await this.#record.read();
      if (stored.state === "lost") this.#log.warn(`${stored.reason} The journal starts anew.`);
      const earlier = stored.state === "read" ? stored.value : [];
      // A save whose answer was lost may have been stored.
      const known = new Set(this.#failing ? earlier.map(canonicalJson) : []);
      const added = batch.filter((entry) => !known.has(canonicalJson(entry)));
      await this.#record.write(withEntries(earlier, added));
      this.#failing = false;
    } catch (error) {
      const message = "the journal could not be saved; the log has every write";
      this.#log[this.#failing ? "debug" : "warn"]({ error: messageOf(error) }, message);
      this.#failing = true;
      this.#unsaved = [...batch, ...this.#unsaved].slice(-limits.entries);
      this.#plan(retryMs);
    }
  }
}

/** The entries of every controller and shard, oldest first, and why any journal could not be read. */
export async function readJournals(
  kube: KubeClient,
  namespace?: string,
): Promise<{ entries: JournalEntry[]; unreadable: string[] }> {
  const journals = (await readEveryRecord(kube, journalFormat, namespace)).map(({ stored }) => stored);
  const entries = journals.flatMap((stored) => (stored.state === "read" ? stored.value : []));
  return {
    entries: sortedBy(entries, ({ at }) => at),
    unreadable: journals.flatMap((stored) => ("reason" in stored ? [stored.reason] : [])),
  };
}
