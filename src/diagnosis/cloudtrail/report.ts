// From records to what is said of them. Records that differ only in time and resources are answered together.

import { parseTime } from "../../api/time.ts";
import type { JournalEntry } from "../../changes/journal.ts";
import { groupBy, unique } from "../../common/collections.ts";
import { type Assessment, assess, patternWithout } from "./assessment.ts";
import { type Caller, callerOf, type KnownRole } from "./caller.ts";
import type { TrailRecord } from "./records.ts";
import { type Owner, ownersIn, type ResourceRef, resourcesIn } from "./resources.ts";

/** What the cluster and its account add to the records. */
export interface ClusterContext {
  readonly roles: readonly KnownRole[];
  readonly journal: readonly JournalEntry[];
  /** By a resource's ID. */
  readonly owners: ReadonlyMap<string, readonly Owner[]>;
  /** What could not be looked up, as sentences. */
  readonly notLookedUp: readonly string[];
}

export const noClusterContext = (reason: string): ClusterContext => ({
  roles: [],
  journal: [],
  owners: new Map(),
  notLookedUp: [reason],
});

export interface Call {
  readonly eventName: string;
  readonly eventSource: string | undefined;
  readonly region: string | undefined;
  readonly count: number;
  /** RFC 3339. */
  readonly first: string | undefined;
  readonly last: string | undefined;
  readonly error: string | undefined;
  readonly caller: Caller;
  readonly resources: readonly ResourceRef[];
  readonly owners: readonly Owner[];
  /** The journal's writes of the same operation at the same time. */
  readonly writes: readonly JournalEntry[];
  readonly verdict: Assessment;
}

export interface TrailReport {
  /** The most worrying first. */
  readonly calls: readonly Call[];
  readonly patterns: readonly object[];
  readonly notLookedUp: readonly string[];
}

/** A record has the second in which AWS got the call, and the journal the moment at which it had answered. */
const journalLagMs = { least: -2000, most: 10_000 };

function writesOf({ eventName, time = Number.NaN }: TrailRecord, journal: readonly JournalEntry[]): JournalEntry[] {
  return journal.filter(({ operation, at }) => {
    const lagMs = operation === eventName ? (parseTime(at) ?? 0) - time : Number.NaN;
    return lagMs >= journalLagMs.least && lagMs <= journalLagMs.most;
  });
}

function distinct<T>(items: readonly T[], key: (item: T) => string): T[] {
  return [...groupBy(items, key).values()].flatMap(([first]) => first ?? []);
}

function callOf(record: TrailRecord, { roles, journal, owners: found }: ClusterContext): Call {
  const { eventName, eventSource, region, time, errorCode, errorMessage } = record;
  const caller = callerOf(record, roles);
  const resources = resourcesIn(record);
  const owners = [...ownersIn(record), ...resources.flatMap(({ id }) => found.get(id) ?? [])];
  const writes = caller.kind === "ballast" && !caller.isSuspect ? writesOf(record, journal) : [];
  const at = time === undefined ? undefined : new Date(time).toISOString().replace(".000", "");
  const error = errorCode && (errorMessage ? `${errorCode}: ${errorMessage}` : errorCode);
  const verdict = assess(record, caller, { resources, owners, isJournalled: writes.length > 0 });
  return {
    eventName,
    eventSource,
    region,
    count: 1,
    first: at,
    last: at,
    error,
    caller,
    resources,
    owners,
    writes,
    verdict,
  };
}

function merged(alike: readonly Call[]): Call[] {
  const times = alike.flatMap(({ first }) => first ?? []).sort();
  return alike.slice(0, 1).map((sample) => ({
    ...sample,
    count: alike.length,
    first: times[0],
    last: times.at(-1),
    resources: distinct(
      alike.flatMap(({ resources }) => resources),
      ({ id }) => id,
    ),
    owners: distinct(
      alike.flatMap(({ owners }) => owners),
      ({ object }) => object,
    ),
    writes: unique(alike.flatMap(({ writes }) => writes)),
  }));
}

function patternsOf(calls: readonly Call[]): object[] {
  const routine = calls.filter(({ verdict }) => verdict.isRoutine);
  const alike = groupBy(routine, ({ caller, eventSource }) => JSON.stringify([caller.mark, eventSource]));
  return [...alike.values()].flatMap((group) => {
    const [mark, source] = [group[0]?.caller.mark, group[0]?.eventSource];
    return mark && source ? patternWithout(mark, source, unique(group.map(({ eventName }) => eventName)).sort()) : [];
  });
}

const urgency = { yes: 0, unknown: 1, no: 2 };

export function reportOn(records: readonly TrailRecord[], clusterContext: ClusterContext): TrailReport {
  const alike = groupBy(
    records.map((record) => callOf(record, clusterContext)),
    ({ eventName, eventSource, region, caller, verdict }) =>
      JSON.stringify([eventName, eventSource, region, caller, verdict]),
  );
  const calls = [...alike.values()].flatMap(merged).sort((a, b) => urgency[a.verdict.worry] - urgency[b.verdict.worry]);
  return { calls, patterns: patternsOf(calls), notLookedUp: clusterContext.notLookedUp };
}
