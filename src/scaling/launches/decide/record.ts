import { z } from "zod";
import { longestLagMs } from "../../groups/decide/recent-writes.ts";

const launch = z.object({
  /** Also the client token of `LaunchInstances`. */
  id: z.string(),
  group: z.string(),
  /** `launch` names a zone. `resize` raises the desired capacity and lets AWS choose. */
  method: z.enum(["launch", "resize"]),
  /** The zones that it must reach, one entry for each node. */
  zones: z.array(z.string()),
  /** Where its nodes land matters. */
  zonal: z.boolean(),
  /** Its pods fit only some of the group's instance types. */
  gamble: z.boolean(),
  from: z.number(),
  units: z.number(),
  cause: z.string(),
  openedAt: z.number(),
  /** `unsent` also stands for a request whose answer was lost. */
  stage: z.enum(["unsent", "filling", "filled"]),
  instances: z.array(z.string()),
  /** The workloads that it is for, and those of them that have had a pod bound to one of its nodes. */
  demands: z.array(z.string()),
  served: z.array(z.string()),
  /** Why AWS passed over a zone whose turn it was, as a clause. */
  diverted: z.string().optional(),
  /** The other zones have been brought within one node of its zone, or need not be. */
  evened: z.boolean().optional(),
});

const penalty = {
  group: z.string(),
  /** The group as it was. An edit lifts the penalty. */
  revision: z.string(),
  count: z.number(),
  at: z.number(),
  until: z.number(),
  /** A clause. */
  why: z.string(),
};

/** A group, or one zone of it, failed to grow. */
const backoff = z.object({ ...penalty, zone: z.string().optional(), code: z.string(), padded: z.boolean() });

/** Nodes of a group did not help a workload. `aimless` when they were launched without naming the zone they needed. */
const workloadBackoff = z.object({ ...penalty, demand: z.string(), aimless: z.boolean() });

/** `LaunchInstances` was refused. `actions` are what the role lacks, and none means that it is unsupported. */
const denial = z.object({ group: z.string(), actions: z.array(z.string()), message: z.string(), until: z.number() });

/** Capacity that AWS could not supply is being taken back. */
const rollback = z.object({
  group: z.string(),
  units: z.number(),
  at: z.number(),
  /** The instances that Ballast has protected from scale-in, or is about to. */
  shielded: z.array(z.string()),
});

export const launchRecordSchema = z.object({
  launches: z.array(launch),
  /** The instances that a group had when it was last looked at, kept while a resize of it is filling. */
  rosters: z.array(z.object({ group: z.string(), instances: z.array(z.string()) })),
  backoffs: z.array(backoff),
  strikes: z.array(workloadBackoff),
  bans: z.array(denial),
  withdrawals: z.array(rollback),
  /** The instances that were, or were about to be, terminated in the last minute. */
  terminations: z.array(z.object({ group: z.string(), instance: z.string(), at: z.number() })).optional(),
});

type Immutable<T> = { readonly [Key in keyof T]: Immutable<T[Key]> };

/** A private copy of the record, from `draftOf`. Nothing else is ever edited. */
export type RecordDraft = z.infer<typeof launchRecordSchema>;
export type LaunchDraft = z.infer<typeof launch>;

/** What scale-up must remember across restarts. */
export type LaunchRecord = Immutable<RecordDraft>;
export type Launch = Immutable<LaunchDraft>;
export type GroupBackoff = Immutable<z.infer<typeof backoff>>;
export type WorkloadBackoff = Immutable<z.infer<typeof workloadBackoff>>;
export type ZonalLaunchDenial = Immutable<z.infer<typeof denial>>;
export type CapacityRollback = Immutable<z.infer<typeof rollback>>;

/** The IDs of a move's launches start with it, which tells them from others even when the move's record is lost. */
export const moveLaunchPrefix = "move-";

export const isForMove = ({ id }: Pick<Launch, "id">): boolean => id.startsWith(moveLaunchPrefix);

export function emptyLaunchRecord(): LaunchRecord {
  return { launches: [], rosters: [], backoffs: [], strikes: [], bans: [], withdrawals: [] };
}

export const dayMs = 24 * 3_600_000;
const mostDemands = 1500;

export function draftOf(record: LaunchRecord): RecordDraft {
  return {
    launches: record.launches.map((each) => ({
      ...each,
      zones: [...each.zones],
      instances: [...each.instances],
      demands: [...each.demands],
      served: [...each.served],
    })),
    rosters: record.rosters.map((each) => ({ ...each, instances: [...each.instances] })),
    backoffs: [...record.backoffs],
    strikes: [...record.strikes],
    bans: record.bans.map((each) => ({ ...each, actions: [...each.actions] })),
    withdrawals: record.withdrawals.map((each) => ({ ...each, shielded: [...each.shielded] })),
    terminations: record.terminations && [...record.terminations],
  };
}

export function updateLaunches(draft: RecordDraft, ids: readonly string[], changes: Partial<LaunchDraft>): void {
  draft.launches = draft.launches.map((each) => (ids.includes(each.id) ? { ...each, ...changes } : each));
}

export function removeLaunch(draft: RecordDraft, id: string): void {
  draft.launches = draft.launches.filter((each) => each.id !== id);
}

/**
 * Drops what has expired, and keeps the record within its size.
 * @param revisionOf undefined while a group is unknown, which lifts nothing
 */
export function prune(
  draft: RecordDraft,
  revisionOf: (group: string) => string | undefined,
  now: number,
  resetMs: number,
): void {
  const stands = ({ group, revision }: GroupBackoff | WorkloadBackoff): boolean =>
    (revisionOf(group) ?? revision) === revision;
  draft.backoffs = draft.backoffs.filter((each) => stands(each) && now < Math.max(each.until, each.at + resetMs));
  draft.strikes = draft.strikes.filter((each) => stands(each) && now < each.until + dayMs);
  draft.bans = draft.bans.filter(({ until }) => now < until);
  draft.terminations = draft.terminations?.filter(({ at }) => now - at < longestLagMs);
  const filling = draft.launches.filter(({ method, stage }) => method === "resize" && stage !== "filled");
  draft.rosters = draft.rosters.filter(({ group }) => filling.some((each) => each.group === group));
  // A launch that has served all its workloads is only being watched, so such launches make room first.
  const size = ({ demands }: Launch): number => demands.length + 4;
  let excess = draft.launches.reduce((sum, each) => sum + size(each), 0) - mostDemands;
  for (const servedOnly of [true, false]) {
    draft.launches = draft.launches.filter((each) => {
      if (excess <= 0 || each.stage !== "filled" || (servedOnly && each.served.length < each.demands.length))
        return true;
      excess -= size(each);
      return false;
    });
  }
}
