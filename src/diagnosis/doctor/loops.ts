// Reads a group's activities for nodes that were launched, terminated and launched again.
import type { Activity } from "@aws-sdk/client-auto-scaling";
import { minutes } from "../../common/clock.ts";
import { zoneOfActivity } from "../../scaling/groups/decide/failures.ts";

export const historyMs = minutes(6 * 60);
const longestLifetimeMs = minutes(60);
const longestPauseMs = minutes(10);
const fewestRounds = 3;

export interface InstanceLifetime {
  readonly id: string;
  readonly zone: string | undefined;
  readonly from: number;
  /** Undefined while it runs, and when something other than a request ended it. */
  readonly until: number | undefined;
}

/** Spot reclaims, health checks, rebalancing and refreshes end instances too, and are no autoscaler's doing. */
const isRequested = ({ Cause = "" }: Activity): boolean =>
  /user request|desired and actual capacity/.test(Cause) && !/refresh|health|interrupt|rebalanc/i.test(Cause);

function lifetimesIn(activities: readonly Activity[], zones: readonly string[]): InstanceLifetime[] {
  const idIn = ({ Description = "" }: Activity, verb: string): string | undefined =>
    Description.startsWith(verb) ? /instance: (i-\w+)/.exec(Description)?.[1] : undefined;
  const ends = new Map(activities.filter(isRequested).map((one) => [idIn(one, "Terminating"), Number(one.StartTime)]));
  return activities
    .flatMap((activity) => {
      const id = idIn(activity, "Launching");
      const zone = zoneOfActivity(activity.Details ?? "", "", zones);
      return id ? [{ id, zone, from: Number(activity.StartTime), until: ends.get(id) }] : [];
    })
    .sort((a, b) => a.from - b.from);
}

/** The longest run of short lifetimes, each begun soon after the one before had ended. Empty unless it is a loop. */
export function loopIn(activities: readonly Activity[], zones: readonly string[]): InstanceLifetime[] {
  const runs: InstanceLifetime[][] = [];
  for (const lifetime of lifetimesIn(activities, zones)) {
    if (lifetime.until === undefined || lifetime.until - lifetime.from > longestLifetimeMs) continue;
    const leadsHere = (run: readonly InstanceLifetime[]): boolean => {
      const pauseMs = lifetime.from - (run.at(-1)?.until ?? 0);
      return pauseMs >= 0 && pauseMs <= longestPauseMs;
    };
    runs.push([...longest(runs.filter(leadsHere)), lifetime]);
  }
  const found = longest(runs);
  return found.length >= fewestRounds ? found : [];
}

/** The latest of them, on a tie. */
function longest(runs: readonly InstanceLifetime[][]): InstanceLifetime[] {
  return runs.reduce((best, run) => (run.length >= best.length ? run : best), []);
}
