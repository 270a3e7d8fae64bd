import { allowActions } from "../../aws/remedies.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { unique } from "../../common/collections.ts";
import { capacityOf, type NodeGroup } from "../groups/index.ts";
import type { Withdrawal } from "./decide/record.ts";
import { because, type Hands } from "./deps.ts";

/** The time that AWS is given to shed a launch that succeeded just as it was withdrawn. */
const sheddingMs = seconds(60);
const patienceMs = minutes(5);

const lowering = "AWS could not supply the capacity, which would otherwise arrive when nothing needs it";

/**
 * Takes one step in lowering a desired capacity that AWS could not fill. A launch may succeed at any moment, and AWS
 * then picks a victim of its own, so every running instance is protected first.
 * @returns sentences, when the capacity has to stay
 */
export async function withdraw(hands: Hands, withdrawal: Withdrawal): Promise<string | undefined> {
  const { groups, store, clock } = hands;
  const group = await groups.read(withdrawal.group);
  let obstacle: string | undefined;
  if (group && withdrawal.units > 0) {
    const isOverdue = clock.now() - withdrawal.at > patienceMs;
    obstacle = isOverdue ? "It kept changing." : await lower(hands, withdrawal, group);
    if (obstacle !== undefined) withdrawal.units = 0;
    if (withdrawal.units > 0) return undefined;
  }
  if (group && withdrawal.shielded.length > 0 && !(await unshield(hands, withdrawal))) return obstacle;
  store.ledger.withdrawals = store.ledger.withdrawals.filter((other) => other !== withdrawal);
  return obstacle;
}

async function lower(hands: Hands, withdrawal: Withdrawal, group: NodeGroup): Promise<string | undefined> {
  const { writer, store, statusRef, clock } = hands;
  const why = because(lowering, statusRef);
  const to = Math.max(group.desired - withdrawal.units, capacityOf(group), group.minSize);
  if (to >= group.desired) {
    withdrawal.units = 0;
    return undefined;
  }
  if (group.rolling !== undefined) return `It is left alone while ${group.rolling}.`;
  const exposed = group.instances.filter((each) => each.phase === "running" && !each.protectedFromScaleIn);
  const { shielded } = withdrawal;
  withdrawal.shielded = unique([...shielded, ...exposed.map(({ id }) => id)]);
  await store.save();
  if (exposed.length > 0 && (await writer.protect(group.name, withdrawal.shielded, true, why)) === "denied") {
    withdrawal.shielded = shielded;
    const remedy = allowActions(["autoscaling:SetInstanceProtection"]);
    return `Lowering it could cost a busy node, as Ballast may not protect instances. ${remedy}`;
  }
  const { outcome } = await writer.setDesired(group.name, { from: group.desired, to }, why);
  if (outcome === "done") Object.assign(withdrawal, { units: 0, at: clock.now() });
  return undefined;
}

/** Whether the protection is off. It stays for as long as AWS has an instance too many. */
async function unshield({ groups, writer, statusRef, clock }: Hands, withdrawal: Withdrawal): Promise<boolean> {
  const group = await groups.read(withdrawal.group);
  if (group === undefined) return true;
  const capacity = capacityOf(group);
  if (capacity > group.desired) {
    if (clock.now() - withdrawal.at < sheddingMs) return false;
    const why = because("an instance arrived as its launch was withdrawn, and AWS must not pick a victim", statusRef);
    const { outcome } = await writer.setDesired(group.name, { from: group.desired, to: capacity }, why);
    if (outcome !== "done") return false;
  }
  // The listing may not show a launch that has only just succeeded.
  if (clock.now() - withdrawal.at < seconds(10)) return false;
  const why = because("the unfilled capacity has been dealt with", statusRef);
  await writer.protect(group.name, withdrawal.shielded, false, why);
  return true;
}
