// Reads a group's activities for nodes that were bought, thrown away and bought again.
import type { Activity } from "@aws-sdk/client-auto-scaling";
import { minutes } from "../../common/clock.ts";
import { zoneOfActivity } from "../../scaling/groups/decide/failures.ts";

export const historyMs = minutes(6 * 60);
const longestLifeMs = minutes(60);
const longestPauseMs = minutes(10);
const fewestRounds = 3;

export interface Life {
  readonly id: string;
  readonly zone: string | undefined;
  readonly from: number;
  /** Undefined while it lives, and when something other than a request ended it. */
  readonly until: number | undefined;
}

/** Spot reclaims, health checks, rebalancing and refreshes end instances too, and are no autoscaler's doing. */
const isRequested = ({ Cause = "" }: Activity): boolean =>
  /user request|desired and actual capacity/.test(Cause) && !/refresh|health|interrupt|rebalanc/i.test(Cause);

function livesIn(activities: readonly Activity[], zones: readonly string[]): Life[] {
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

/** The longest run of short lives, each begun soon after the one before had ended. Empty unless it is a loop. */
export function loopIn(activities: readonly Activity[], zones: readonly string[]): Life[] {
  const runs: Life[][] = [];
  for (const life of livesIn(activities, zones)) {
    if (life.until === undefined || life.until - life.from > longestLifeMs) continue;
    const leadsHere = (run: readonly Life[]): boolean => {
      const pauseMs = life.from - (run.at(-1)?.until ?? 0);
      return pauseMs >= 0 && pauseMs <= longestPauseMs;
    };
    runs.push([...longest(runs.filter(leadsHere)), life]);
  }
  const found = longest(runs);
  return found.length >= fewestRounds ? found : [];
}

/** The latest of them, on a tie. */
function longest(runs: readonly Life[][]): Life[] {
  return runs.reduce((best, run) => (run.length >= best.length ? run : best), []);
}
