import { z } from "zod";
import { backoffDelay } from "../../../common/backoff.ts";
import { longestLagMs } from "../../groups/decide/recent-writes.ts";
import type { ScaleUpOptions } from "../../up/decide/options.ts";
import type { BackoffPolicy } from "./input.ts";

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

/** Nodes of a group did not help a workload. `aimless` when they were bought without naming the zone they needed. */
const strike = z.object({ ...penalty, demand: z.string(), aimless: z.boolean() });

/** `LaunchInstances` was refused. `actions` are what the role lacks, and none means that it is unsupported. */
const ban = z.object({ group: z.string(), actions: z.array(z.string()), message: z.string(), until: z.number() });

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
  strikes: z.array(strike),
  bans: z.array(ban),
  withdrawals: z.array(rollback),
  /** The instances that were, or were about to be, terminated in the last minute. */
  terminations: z.array(z.object({ group: z.string(), instance: z.string(), at: z.number() })).optional(),
});

/** What scale-up must remember across restarts. */
export type LaunchRecord = z.infer<typeof launchRecordSchema>;
export type Launch = z.infer<typeof launch>;
export type GroupBackoff = z.infer<typeof backoff>;
export type WorkloadBackoff = z.infer<typeof strike>;
export type ZonalLaunchDenial = z.infer<typeof ban>;
export type CapacityRollback = z.infer<typeof rollback>;

export function emptyLaunchRecord(): LaunchRecord {
  return { launches: [], rosters: [], backoffs: [], strikes: [], bans: [], withdrawals: [] };
}

const dayMs = 24 * 3_600_000;
const longestWhy = 400;
const mostPenalties = 200;
const mostDemands = 1500;

/** Failures during a pause belong to the attempt that began it, and do not lengthen it. */
export function backOff(
  record: LaunchRecord,
  failure: Omit<GroupBackoff, "count" | "until">,
  { initialMs, maxMs }: BackoffPolicy,
): void {
  const earlier = record.backoffs.find(({ group, zone }) => group === failure.group && zone === failure.zone);
  if (earlier && earlier.until > failure.at) return;
  const count = (earlier?.count ?? 0) + 1;
  record.backoffs = record.backoffs.filter((other) => other !== earlier).slice(1 - mostPenalties);
  record.backoffs.push({
    ...failure,
    why: failure.why.slice(0, longestWhy),
    padded: failure.padded || earlier?.padded === true,
    count,
    until: failure.at + backoffDelay({ baseMs: initialMs, maxMs }, count),
  });
}

export interface FruitlessLaunch extends Omit<WorkloadBackoff, "count" | "until"> {
  /** Launches that were already open at the last strike share it. */
  readonly openedAt: number;
  /** It may be bad luck, as when Spot takes a young node, so the first such strike costs no time. */
  readonly excusable: boolean;
}

export function backOffWorkload(
  record: LaunchRecord,
  { openedAt, excusable, ...fruitless }: FruitlessLaunch,
  policy: ScaleUpOptions,
): void {
  const earlier = record.strikes.find(({ group, demand }) => group === fruitless.group && demand === fruitless.demand);
  if (earlier && earlier.at > openedAt) return;
  const count = (earlier?.count ?? 0) + 1;
  const { initialMs, maxMs, resetMs } = policy.backoff;
  const pauseMs = excusable && count === 1 ? 0 : backoffDelay({ baseMs: initialMs, maxMs }, count);
  const overdraft = count - policy.maxFruitless;
  const waitMs =
    overdraft < 0 ? pauseMs : backoffDelay({ baseMs: resetMs, maxMs: Math.max(resetMs, dayMs) }, overdraft + 1);
  record.strikes = record.strikes.filter((other) => other !== earlier).slice(1 - mostPenalties);
  record.strikes.push({ ...fruitless, why: fruitless.why.slice(0, longestWhy), count, until: fruitless.at + waitMs });
}

/**
 * Drops what has lapsed, and keeps the ledger within its size.
 * @param revisionOf undefined while a group is unknown, which lifts nothing
 */
export function prune(
  record: LaunchRecord,
  revisionOf: (group: string) => string | undefined,
  now: number,
  { resetMs }: BackoffPolicy,
): void {
  const stands = ({ group, revision }: GroupBackoff | WorkloadBackoff): boolean =>
    (revisionOf(group) ?? revision) === revision;
  record.backoffs = record.backoffs.filter((each) => stands(each) && now < Math.max(each.until, each.at + resetMs));
  record.strikes = record.strikes.filter((each) => stands(each) && now < each.until + dayMs);
  record.bans = record.bans.filter(({ until }) => now < until);
  record.terminations = record.terminations?.filter(({ at }) => now - at < longestLagMs);
  const filling = record.launches.filter(({ method, stage }) => method === "resize" && stage !== "filled");
  record.rosters = record.rosters.filter(({ group }) => filling.some((each) => each.group === group));
  // A launch that has served all its workloads is only being watched, so such launches make room first.
  const size = ({ demands }: Launch): number => demands.length + 4;
  let excess = record.launches.reduce((sum, each) => sum + size(each), 0) - mostDemands;
  for (const servedOnly of [true, false]) {
    record.launches = record.launches.filter((each) => {
      if (excess <= 0 || each.stage !== "filled" || (servedOnly && each.served.length < each.demands.length))
        return true;
      excess -= size(each);
      return false;
    });
  }
}
