import { allowActions } from "../../aws/remedies.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { unique } from "../../common/collections.ts";
import { capacityOf, type NodeGroup } from "../groups/index.ts";
import type { CapacityRollback } from "./decide/record.ts";
import { because, type LaunchDeps } from "./deps.ts";

/** The time that AWS is given to shed a launch that succeeded just as it was withdrawn. */
const sheddingMs = seconds(60);
const patienceMs = minutes(5);

const lowering = "AWS could not supply the capacity, which would otherwise arrive when nothing needs it";

/**
 * Takes one step in lowering a desired capacity that AWS could not fill. A launch may succeed at any moment, and AWS
 * then picks a victim of its own, so every running instance is protected first.
 * @returns sentences, when the capacity has to stay
 */
export async function rollBackCapacity(deps: LaunchDeps, rollback: CapacityRollback): Promise<string | undefined> {
  const { groups, store, clock } = deps;
  const group = await groups.read(rollback.group);
  let obstacle: string | undefined;
  if (group && rollback.units > 0) {
    const isOverdue = clock.now() - rollback.at > patienceMs;
    obstacle = isOverdue ? "It kept changing." : await lower(deps, rollback, group);
    if (obstacle !== undefined) rollback.units = 0;
    if (rollback.units > 0) return undefined;
  }
  if (group && rollback.shielded.length > 0 && !(await unprotect(deps, rollback))) return obstacle;
  store.record.withdrawals = store.record.withdrawals.filter((other) => other !== rollback);
  return obstacle;
}

async function lower(deps: LaunchDeps, rollback: CapacityRollback, group: NodeGroup): Promise<string | undefined> {
  const { writer, store, statusRef, clock } = deps;
  const why = because(lowering, statusRef);
  const to = Math.max(group.desired - rollback.units, capacityOf(group), group.minSize);
  if (to >= group.desired) {
    rollback.units = 0;
    return undefined;
  }
  if (group.rolling !== undefined) return `It is left alone while ${group.rolling}.`;
  const exposed = group.instances.filter((each) => each.phase === "running" && !each.protectedFromScaleIn);
  const { shielded } = rollback;
  rollback.shielded = unique([...shielded, ...exposed.map(({ id }) => id)]);
  await store.save();
  if (exposed.length > 0 && (await writer.protect(group.name, rollback.shielded, true, why)) === "denied") {
    rollback.shielded = shielded;
    const remedy = allowActions(["autoscaling:SetInstanceProtection"]);
    return `Lowering it could cost a busy node, as Ballast may not protect instances. ${remedy}`;
  }
  const { outcome } = await writer.setDesired(group.name, { from: group.desired, to }, why);
  if (outcome === "done") Object.assign(rollback, { units: 0, at: clock.now() });
  return undefined;
}

/** Whether the protection is off. It stays for as long as AWS has an instance too many. */
async function unprotect(
  { groups, writer, statusRef, clock }: LaunchDeps,
  rollback: CapacityRollback,
): Promise<boolean> {
  const group = await groups.read(rollback.group);
  if (group === undefined) return true;
  const capacity = capacityOf(group);
  if (capacity > group.desired) {
    if (clock.now() - rollback.at < sheddingMs) return false;
    const why = because("an instance arrived as its launch was withdrawn, and AWS must not pick a victim", statusRef);
    const { outcome } = await writer.setDesired(group.name, { from: group.desired, to: capacity }, why);
    if (outcome !== "done") return false;
  }
  // The listing may not show a launch that has only just succeeded.
  if (clock.now() - rollback.at < seconds(10)) return false;
  const why = because("the unfilled capacity has been dealt with", statusRef);
  await writer.protect(group.name, rollback.shielded, false, why);
  return true;
}
