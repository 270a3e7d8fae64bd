import { clauseOf, countOf, listInWords } from "../../../common/text.ts";
import { capacityOf, countsOf, type FailedActivity, isActive, type NodeGroup } from "../../groups/decide/group.ts";
import type { ScaleUpInput } from "../../up/decide/input.ts";
import { provisionMsOf, revisionOf, type ScaleUpFailure } from "./input.ts";
import { backOff, type Launch, prune } from "./record.ts";

/** AWS stamps its activities by its own clock. */
export const clockSkewMs = 2000;
/** After a failure in one zone, AWS is given this long to succeed in another. */
const diversionMs = 10_000;

export function unitsReceived(launch: Launch, group: NodeGroup): number {
  if (launch.instances.length === 0) return 0;
  const weights = new Map(group.instances.map(({ id, weight }) => [id, weight]));
  return launch.instances.reduce((units, id) => units + (weights.get(id) ?? group.unitsPerNode), 0);
}

export interface BackoffCause {
  readonly code: string;
  readonly why: string;
  /** Empty for the whole group. */
  readonly zones: readonly string[];
  readonly padded?: boolean;
}

export function backOffGroup(
  input: ScaleUpInput,
  group: string,
  { code, why, zones, padded = false }: BackoffCause,
): void {
  const revision = revisionOf(input, group) ?? "";
  for (const zone of zones.length > 0 ? zones : [undefined]) {
    backOff(input.record, { group, zone, revision, code, why, padded, at: input.now }, input.policy.backoff);
  }
}

/** Follows each resize until AWS has supplied its instances, or has shown that it will not. */
export function trackLaunches(input: ScaleUpInput): ScaleUpFailure[] {
  const { record, groups, now, policy } = input;
  const names = new Set(groups.map(({ name }) => name));
  record.launches = record.launches.filter(({ group }) => names.has(group));
  const failedLaunches = groups.flatMap((group) => {
    const open = record.launches.filter((launch) => launch.group === group.name && launch.stage !== "filled");
    return open.length > 0 ? trackGroup(input, group, open) : [];
  });
  prune(record, (group) => revisionOf(input, group), now, policy.backoff);
  return failedLaunches;
}

function trackGroup(input: ScaleUpInput, group: NodeGroup, open: readonly Launch[]): ScaleUpFailure[] {
  for (const launch of open) {
    if (launch.stage !== "unsent" || launch.method !== "resize" || group.desired === launch.from) continue;
    // Either the request arrived and its answer was lost, or someone else has set the size.
    launch.stage = "filling";
    launch.units = Math.max(0, Math.min(launch.units, group.desired - launch.from));
  }
  attribute(input, group, open);
  return open.flatMap((launch) => {
    const missing = launch.units - unitsReceived(launch, group);
    const unfilled = Math.min(missing, group.desired - capacityOf(group));
    if (launch.stage === "filling" && unfilled <= 0) return finish(input, group, launch);
    const failure = failureOf(input, group, launch);
    if (failure === undefined) return [];
    backOffGroup(input, group.name, failure);
    if (launch.stage === "filling") beginRollback(input, group, unfilled);
    launch.stage = "filled";
    const nodes = Math.ceil(missing / group.unitsPerNode);
    const message = `Group ${group.name} did not get ${countOf(nodes, "node")}: ${failure.why}.`;
    const reason = failure.code === "timeout" ? "ScaleUpTimedOut" : "ScaleUpFailed";
    return [{ reason, message, group: group.name, nodes }];
  });
}

/** AWS does not say which resize an instance answers, so newcomers go to the oldest one that lacks any. */
function attribute({ record }: ScaleUpInput, group: NodeGroup, open: readonly Launch[]): void {
  const roster = record.rosters.find((each) => each.group === group.name);
  if (roster === undefined) return;
  const known = new Set([...roster.instances, ...record.launches.flatMap(({ instances }) => instances)]);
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

function finish(input: ScaleUpInput, group: NodeGroup, launch: Launch): ScaleUpFailure[] {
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
  backOffGroup(input, group.name, { code: failure?.code ?? "ZoneSkipped", why, zones, padded: true });
  const message = `Group ${group.name} got no node in ${listInWords(zones)}: ${why}.`;
  return [{ reason: "ScaleUpFailed", message, group: group.name, nodes: zones.length }];
}

function failuresSince({ failures }: ScaleUpInput, { group, openedAt }: Launch): FailedActivity[] {
  return (failures.get(group) ?? []).filter(({ at }) => at >= openedAt - clockSkewMs);
}

function failureOf(input: ScaleUpInput, group: NodeGroup, launch: Launch): BackoffCause | undefined {
  const { now, policy, since } = input;
  const padded = launch.zonal && launch.method === "resize";
  const failures = launch.stage === "filling" ? failuresSince(input, launch) : [];
  const [latest] = failures;
  if (latest === undefined) {
    if (now - launch.openedAt < provisionMsOf(group, policy)) return undefined;
    return { code: "timeout", why: "AWS did not supply the instances within --max-node-provision-time", zones: [] };
  }
  const mayDivert = latest.kind === "capacity" && group.divertsLaunches && group.zones.length > 1;
  if (mayDivert && now - since.seen(`failing/${launch.id}`, now) < diversionMs) return undefined;
  const failedZones = group.zones.filter((zone) => failures.some((each) => each.zone === zone));
  const zones = latest.kind === "capacity" && launch.zonal ? failedZones : [];
  return { code: latest.code, why: clauseOf(latest.message), zones, padded };
}

function beginRollback({ record, now }: ScaleUpInput, { name }: NodeGroup, units: number): void {
  const begun = record.withdrawals.find(({ group }) => group === name);
  if (begun) Object.assign(begun, { units: begun.units + units, at: now });
  else record.withdrawals.push({ group: name, units, at: now, shielded: [] });
}

/** The zones that AWS passed over: they have two nodes fewer than one that has just been given a node. */
export function skippedZones(group: Pick<NodeGroup, "zones" | "instances">, given: ReadonlySet<string>): string[] {
  const counts = countsOf(group);
  const highest = Math.max(0, ...group.zones.map((zone, index) => (given.has(zone) ? (counts[index] ?? 0) : 0)));
  return group.zones.filter((_, index) => (counts[index] ?? 0) < highest - 1);
}
