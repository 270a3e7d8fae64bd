// The two ways to empty a node that AWS is about to take. Either may be cut short and begun again.
import { childOf, seconds } from "../../common/clock.ts";
import { tierOf } from "../drain/decide/options.ts";
import { type Drain, readPods } from "../drain/drain.ts";
import { fence } from "../drain/node-writes.ts";
import { judgeLeftover, noteLeftover } from "../drain/target-waits.ts";
import { awaitDetachment } from "../drain/volumes.ts";
import { pause, waitUntil } from "../drain/waits.ts";
import { isFinished, type Pod } from "../fit/index.ts";
import { isTenant } from "../fit/simulate-drain.ts";

/** Whatever still runs this long before the end is deregistered, so that no request is sent into the void. */
const lastCallMs = seconds(30);

async function fenceOff({ kube, node, policy, clock, exit }: Drain): Promise<void> {
  const fenced = await fence(kube, node, policy.cordons, clock.now());
  if (fenced) exit.noteFence(fenced);
}

async function readOccupants(drain: Drain): Promise<{ tenants: Pod[]; residents: Pod[] }> {
  const pods = (await readPods(drain)).filter((pod) => !isFinished(pod));
  const moves = (pod: Pod): boolean => isTenant(pod, drain.clock.now());
  return { tenants: pods.filter(moves), residents: pods.filter((pod) => !moves(pod)) };
}

async function evictDaemons(drain: Drain, residents: readonly Pod[]): Promise<void> {
  const isEvicted = ({ traits }: Pod): boolean =>
    traits.daemonSet && !traits.mirror && (traits.evictDaemonSetPod ?? drain.policy.evictsDaemons.whenOccupied);
  await awaitDetachment(drain);
  await drain.evictor.dismiss(drain, residents.filter(isEvicted));
}

/**
 * Residents, and replacements that tolerate the taint and came back. They end with the instance, but not as targets,
 * and not while a load balancer has no other.
 */
async function withdrawRest(drain: Drain): Promise<void> {
  if (!drain.exit.matters) return;
  const { tenants, residents } = await readOccupants(drain);
  await drain.evictor.withdraw(drain, [...tenants, ...residents]);
}

/** Tries until it succeeds or the drain ends. The evictions go on beside it, and tell of any failure. */
async function callLast(drain: Drain): Promise<void> {
  const withdrawAll = (): Promise<boolean> =>
    readOccupants(drain)
      .then(({ tenants }) => drain.exit.withdraw(tenants, true))
      .then(
        () => true,
        () => false,
      );
  await waitUntil(drain, Number.POSITIVE_INFINITY, withdrawAll).catch(() => {});
}

/** In the order of a scale-down. It throws when a pod cannot be moved or, if the node `canStay`, a target will not go. */
export async function evacuateInOrder(drain: Drain, canStay: boolean): Promise<void> {
  const { exit, evictor, policy } = drain;
  const awaitTargets = async (): Promise<void> => {
    const leftover = await exit.awaitAll(drain);
    if (canStay) judgeLeftover(drain, leftover);
    else if (leftover) noteLeftover(drain, leftover);
  };
  const isLastTarget = (await exit.claimNode()) !== undefined;
  await fenceOff(drain);
  await pause(drain, policy.afterTaintMs);
  await exit.withdraw((await readOccupants(drain)).residents);
  // A group's last healthy target stays registered until a pod has moved, and made another healthy.
  if (!isLastTarget) await awaitTargets();
  // The room may have been taken meanwhile. The approach of the deadline ends this wait too.
  const hasRoom = await waitUntil(drain, policy.replacementMs, () => !drain.node.ready || drain.hasRoom?.() !== false);
  if (!hasRoom && canStay) throw new Error("its pods no longer have room elsewhere");
  const { tenants, residents } = await readOccupants(drain);
  for (const tier of policy.tiers) {
    await evictor.drain(
      drain,
      tenants.filter((pod) => tierOf(pod, policy.tiers) === tier),
    );
  }
  await withdrawRest(drain);
  await awaitTargets();
  await evictDaemons(drain, residents);
}

/** Deregisters and evicts together, and returns by `cutoff` whatever is left. Budgets still hold. */
export async function evacuateBy(given: Drain, cutoff: number): Promise<void> {
  const { exit, evictor, clock } = given;
  const leftMs = cutoff - clock.now();
  const life = childOf(given.signal);

  const drain = { ...given, cutoff, signal: life.signal };
  const timers = [clock.after(leftMs, () => life.abort())];
  try {
    await fenceOff(drain);
    const { tenants, residents } = await readOccupants(drain);
    timers.push(clock.after(cutoff - clock.now() - Math.min(lastCallMs, leftMs / 4), () => void callLast(drain)));
    await exit.withdraw(residents);
    await evictor.drain(drain, tenants);
    await withdrawRest(drain);
    await exit.awaitAll(drain);
    await evictDaemons(drain, residents);
  } catch (error) {
    if (given.signal.aborted || clock.now() < cutoff - seconds(1)) throw error;
  } finally {
    for (const cancel of timers) cancel();
    life.abort();
  }
}
