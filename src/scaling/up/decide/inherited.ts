import type { RecentWrite } from "../../groups/decide/recent-writes.ts";
import type { Launch, Ledger } from "./ledger.ts";

function writesOf(launch: Launch, now: number): RecentWrite[] {
  const { stage, method, from, units, instances, zones, openedAt } = launch;
  // An unsent launch is repeated before its group is sized again, and one that got nothing has been taken back.
  if (stage === "unsent" || (stage === "filled" && instances.length === 0)) return [];
  // It may have been sent long after it was opened.
  const at = stage === "filling" ? now : openedAt;
  if (method === "resize") return [{ kind: "resized", from, to: from + units, at }];
  const weight = Math.floor(units / Math.max(zones.length, instances.length));
  const launched = instances.map((id): RecentWrite => {
    const instance = { id, zone: zones[0] ?? "", weight, type: undefined, source: undefined };
    const state = { phase: "starting", lifecycleState: "Pending", healthy: true, protectedFromScaleIn: false } as const;
    return { kind: "launched", instance: { ...instance, ...state }, at };
  });
  return [...launched, { kind: "resized", from, to: from + weight * instances.length, at }];
}

/** By group: what the earlier leader wrote to AWS, and listings may not show yet. */
export function inheritedWrites({ launches, terminations = [] }: Ledger, now: number): [string, RecentWrite[]][] {
  return [
    ...launches.map((launch): [string, RecentWrite[]] => [launch.group, writesOf(launch, now)]),
    ...terminations.map(({ group, instance, at }): [string, RecentWrite[]] => [
      group,
      [{ kind: "terminated", id: instance, at }],
    ]),
  ];
}
