import type { RecentWrite } from "../../groups/decide/recent-writes.ts";
import type { Launch, LaunchRecord } from "./record.ts";

function writesOf(launch: Launch, terminated: ReadonlySet<string>, now: number): RecentWrite[] {
  const { stage, method, from, units, instances, zones, openedAt } = launch;
  // An unsent launch is repeated before its group is sized again, and one that got nothing has been taken back.
  if (stage === "unsent" || (stage === "filled" && instances.length === 0)) return [];
  // It may have been sent long after it was opened.
  const at = stage === "filling" ? now : openedAt;
  const weight = Math.floor(units / Math.max(1, zones.length, instances.length));
  // What has been terminated since no longer counts towards the size.
  const staying = instances.filter((id) => !terminated.has(id));
  const to =
    from + (method === "resize" ? units - weight * (instances.length - staying.length) : weight * staying.length);
  const resized: RecentWrite[] = to > from ? [{ kind: "resized", from, to, at }] : [];
  if (method === "resize") return resized;
  const launched = staying.map((id): RecentWrite => {
    const instance = { id, zone: zones[0] ?? "", weight, type: undefined, source: undefined };
    const state = { phase: "starting", lifecycleState: "Pending", healthy: true, protectedFromScaleIn: false } as const;
    return { kind: "launched", instance: { ...instance, ...state }, at };
  });
  return [...launched, ...resized];
}

/** By group: what the earlier leader wrote to AWS, and listings may not show yet. */
export function inheritedWrites({ launches, terminations = [] }: LaunchRecord, now: number): [string, RecentWrite[]][] {
  const terminated = new Set(terminations.map(({ instance }) => instance));
  return [
    ...launches.map((launch): [string, RecentWrite[]] => [launch.group, writesOf(launch, terminated, now)]),
    ...terminations.map(({ group, instance, at }): [string, RecentWrite[]] => [
      group,
      [{ kind: "terminated", id: instance, at }],
    ]),
  ];
}
