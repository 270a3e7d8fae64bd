import { allowActions } from "../../aws/remedies.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { unique } from "../../common/collections.ts";
import { capacityOf, type NodeGroup } from "../groups/index.ts";
import type { CapacityRollback } from "./decide/record.ts";
import { because, type LaunchDeps } from "./deps.ts";

/** The time that AWS is given to shed a launch that succeeded just as it was rolled back. */
const sheddingMs = seconds(60);
const patienceMs = minutes(5);

const lowering = "AWS could not supply the capacity, which would otherwise arrive when nothing needs it";

/**
 * Takes one step in lowering a desired capacity that AWS could not fill. A launch may succeed at any moment, and AWS
 * then picks a victim of its own, so every running instance is protected first.
 * @returns sentences, when the capacity has to stay
 */
export async function rollBackCapacity(deps: LaunchDeps, begun: CapacityRollback): Promise<string | undefined> {
  const group = await deps.groups.read(begun.group);
  const { rollback, obstacle }: Progress =
    group && begun.units > 0 ? await lower(deps, begun, group) : { rollback: begun };
  if (group && rollback.units > 0) return undefined;
  if (group && rollback.shielded.length > 0 && !(await unprotect(deps, rollback))) return obstacle;
  deps.store.edit((draft) => {
    draft.withdrawals = draft.withdrawals.filter((other) => other.group !== rollback.group);
  });
  return obstacle;
}

interface Progress {
  readonly rollback: CapacityRollback;
  readonly obstacle?: string;
}

/** A group has one rollback at most. */
function update({ store }: LaunchDeps, rollback: CapacityRollback): CapacityRollback {
  const edited = { ...rollback, shielded: [...rollback.shielded] };
  store.edit((draft) => {
    draft.withdrawals = draft.withdrawals.map((each) => (each.group === rollback.group ? edited : each));
  });
  return rollback;
}

async function lower(deps: LaunchDeps, begun: CapacityRollback, group: NodeGroup): Promise<Progress> {
  const { writer, store, statusRef, clock } = deps;
  const stop = (obstacle?: string): Progress => ({ rollback: update(deps, { ...begun, units: 0 }), obstacle });
  if (clock.now() - begun.at > patienceMs) return stop("It kept changing.");
  const why = because(lowering, statusRef);
  const to = Math.max(group.desired - begun.units, capacityOf(group), group.minSize);
  if (to >= group.desired) return stop();
  if (group.rolling !== undefined) return stop(`It is left alone while ${group.rolling}.`);
  const exposed = group.instances.filter((each) => each.phase === "running" && !each.protectedFromScaleIn);
  const rollback = update(deps, { ...begun, shielded: unique([...begun.shielded, ...exposed.map(({ id }) => id)]) });
  await store.save();
  if (exposed.length > 0 && (await writer.protect(group.name, rollback.shielded, true, why)) === "denied") {
    const remedy = allowActions(["autoscaling:SetInstanceProtection"]);
    return stop(
      `Lowering it could cost a busy node, as Ballast may not protect instances. Protect them and lower it to ${to} yourself. For the next time: ${remedy}`,
    );
  }
  const { outcome } = await writer.setDesired(group.name, { from: group.desired, to }, why);
  return { rollback: outcome === "done" ? update(deps, { ...rollback, units: 0, at: clock.now() }) : rollback };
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
    const why = because("an instance arrived as its launch was rolled back, and AWS must not pick a victim", statusRef);
    const { outcome } = await writer.setDesired(group.name, { from: group.desired, to: capacity }, why);
    if (outcome !== "done") return false;
  }
  // The listing may not show a launch that has only just succeeded.
  if (clock.now() - rollback.at < seconds(10)) return false;
  const why = because("the unfilled capacity has been dealt with", statusRef);
  await writer.protect(group.name, rollback.shielded, false, why);
  return true;
}
