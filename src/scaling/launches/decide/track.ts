import { clauseOf, countOf, listInWords } from "../../../common/text.ts";
import { Timers } from "../../../common/timers.ts";
import { activitiesCommand } from "../../groups/decide/commands.ts";
import { classifyFailure, launchRemedies } from "../../groups/decide/failures.ts";
import { capacityOf, countsOf, type FailedActivity, isActive, type NodeGroup } from "../../groups/decide/group.ts";
import { type BackoffCause, backOffGroup } from "./backoff.ts";
import { type LaunchInput, provisionMsOf, revisionOf, type ScaleUpFailure, type StartTimes } from "./input.ts";
import { type ClusterReadiness, computeReadiness, unitsReceived } from "./readiness.ts";
import { draftOf, type Launch, type LaunchDraft, type LaunchRecord, prune, type RecordDraft } from "./record.ts";

/** AWS stamps its activities by its own clock. */
export const clockSkewMs = 2000;
/** After a failure in one zone, AWS is given this long to succeed in another. */
const diversionMs = 10_000;

/** The launches as they are now, and the instances and nodes that they have led to. */
export interface TrackedLaunches {
  readonly record: LaunchRecord;
  readonly readiness: ClusterReadiness;
  /** Those that this plan is the first to find. */
  readonly failedLaunches: readonly ScaleUpFailure[];
  readonly timers: StartTimes;
}

interface Tracking {
  readonly input: LaunchInput;
  readonly draft: RecordDraft;
  readonly timers: Timers;
}

/** Follows each resize until AWS has supplied its instances, or has shown that it will not. */
export function trackLaunches(input: LaunchInput, stored: LaunchRecord): TrackedLaunches {
  const draft = draftOf(stored);
  const timers = new Timers(input.timers, input.now);
  const failedLaunches = input.stale === undefined ? trackGroups({ input, draft, timers }) : [];
  const readiness = computeReadiness({ ...input, record: draft, timers });
  return { record: draft, readiness, failedLaunches, timers: timers.toKeep(true) };
}

function trackGroups(tracking: Tracking): ScaleUpFailure[] {
  const { input, draft } = tracking;
  const names = new Set(input.groups.map(({ name }) => name));
  draft.launches = draft.launches.filter(({ group }) => names.has(group));
  const failures = input.groups.flatMap((group) => {
    const open = draft.launches.filter((launch) => launch.group === group.name && launch.stage !== "filled");
    return open.length > 0 ? trackGroup(tracking, group, open) : [];
  });
  prune(draft, (group) => revisionOf(input, group), input.now, input.policy.backoff.resetMs);
  return failures;
}

function trackGroup(tracking: Tracking, group: NodeGroup, open: readonly LaunchDraft[]): ScaleUpFailure[] {
  const { input, draft } = tracking;
  for (const launch of open) {
    if (launch.stage !== "unsent" || launch.method !== "resize" || group.desired === launch.from) continue;
    // Either the request arrived and its answer was lost, or someone else has set the size.
    launch.stage = "filling";
    launch.units = Math.max(0, Math.min(launch.units, group.desired - launch.from));
  }
  attribute(draft, group, open);
  return open.flatMap((launch) => {
    const missing = launch.units - unitsReceived(launch, group);
    const unfilled = Math.min(missing, group.desired - capacityOf(group));
    if (launch.stage === "filling" && unfilled <= 0) return finish(tracking, group, launch);
    const failure = failureOf(tracking, group, launch);
    if (failure === undefined) return [];
    backOffGroup(draft, input, launch, failure);
    if (launch.stage === "filling") beginRollback(tracking, group, unfilled);
    launch.stage = "filled";
    const nodes = Math.ceil(missing / group.unitsPerNode);
    const message = `Group ${group.name} did not get ${countOf(nodes, "node")}: ${failure.why}.`;
    const isLate = failure.code === "timeout";
    const remedy = isLate
      ? ["Fix the cause in its scaling activities: ", activitiesCommand(group.name)]
      : launchRemedies[classifyFailure(failure.why, undefined, failure.code).kind];
    return [{ reason: isLate ? "ScaleUpTimedOut" : "ScaleUpFailed", message, remedy, group: group.name, nodes }];
  });
}

/** AWS does not say which resize an instance answers, so newcomers go to the oldest one that lacks any. */
function attribute(draft: RecordDraft, group: NodeGroup, open: readonly LaunchDraft[]): void {
  const roster = draft.rosters.find((each) => each.group === group.name);
  if (roster === undefined) return;
  const known = new Set([...roster.instances, ...draft.launches.flatMap(({ instances }) => instances)]);
  const newcomers = group.instances.filter((instance) => isActive(instance) && !known.has(instance.id));
  roster.instances.push(...newcomers.map(({ id }) => id));
  for (const launch of open.filter(({ stage }) => stage === "filling")) {
    let missing = launch.units - unitsReceived(launch, group);
    while (missing > 0) {
      const newcomer = newcomers.shift();
      if (newcomer === undefined) return;
      launch.instances.push(newcomer.id);
      missing -= newcomer.weight;
    }
  }
}

function finish({ input, draft }: Tracking, group: NodeGroup, launch: LaunchDraft): ScaleUpFailure[] {
  launch.stage = "filled";
  if (!launch.zonal) return [];
  const given = new Set(group.instances.filter(({ id }) => launch.instances.includes(id)).map(({ zone }) => zone));
  const failures = failuresSince(input, launch).filter(({ zone }) => zone !== undefined && !given.has(zone));
  const skipped = skippedZones(group, given);
  const zones = group.zones.filter((zone) => skipped.includes(zone) || failures.some((each) => each.zone === zone));
  if (zones.length === 0) return [];
  const [failure] = failures;
  const why = failure
    ? clauseOf(failure.message)
    : "AWS launched in another zone although this one had the fewest nodes";
  launch.diverted = why.slice(0, 300);
  backOffGroup(draft, input, launch, { code: failure?.code ?? "ZoneSkipped", why, zones, padded: true });
  const message = `Group ${group.name} got no node in ${listInWords(zones)}: ${why}.`;
  return [
    {
      reason: "ScaleUpFailed",
      message,
      remedy: launchRemedies[failure?.kind ?? "capacity"],
      group: group.name,
      nodes: zones.length,
    },
  ];
}

function failuresSince({ failures }: LaunchInput, { group, openedAt }: Launch): FailedActivity[] {
  return (failures.get(group) ?? []).filter(({ at }) => at >= openedAt - clockSkewMs);
}

function failureOf({ input, timers }: Tracking, group: NodeGroup, launch: Launch): BackoffCause | undefined {
  const { now, policy } = input;
  const padded = launch.zonal && launch.method === "resize";
  const failures = launch.stage === "filling" ? failuresSince(input, launch) : [];
  const [latest] = failures;
  if (latest === undefined) {
    if (now - launch.openedAt < provisionMsOf(group, policy)) return undefined;
    return { code: "timeout", why: "AWS did not supply the instances within --max-node-provision-time", zones: [] };
  }
  const mayDivert = latest.kind === "capacity" && group.divertsLaunches && group.zones.length > 1;
  if (mayDivert && timers.elapsedMs(`failing/${launch.id}`) < diversionMs) return undefined;
  const failedZones = group.zones.filter((zone) => failures.some((each) => each.zone === zone));
  const zones = latest.kind === "capacity" && launch.zonal ? failedZones : [];
  return { code: latest.code, why: clauseOf(latest.message), zones, padded };
}

function beginRollback({ draft, input: { now } }: Tracking, { name }: NodeGroup, units: number): void {
  const begun = draft.withdrawals.find(({ group }) => group === name);
  if (begun) Object.assign(begun, { units: begun.units + units, at: now });
  else draft.withdrawals.push({ group: name, units, at: now, shielded: [] });
}

/** The zones that AWS passed over: they have two nodes fewer than one that has just been given a node. */
function skippedZones(group: Pick<NodeGroup, "zones" | "instances">, given: ReadonlySet<string>): string[] {
  const counts = countsOf(group);
  const highest = Math.max(0, ...group.zones.map((zone, index) => (given.has(zone) ? (counts[index] ?? 0) : 0)));
  return group.zones.filter((_, index) => (counts[index] ?? 0) < highest - 1);
}
