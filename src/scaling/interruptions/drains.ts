// The two ways to empty a node that AWS is about to take. Either may be cut short and begun again.
import { childAbortController, seconds } from "../../common/clock.ts";
import { checkUndrained, type Drain, evictByTier, readPods, warnUndrained } from "../drain/drain.ts";
import { taintAndCordon } from "../drain/node-writes.ts";
import { awaitDetachment } from "../drain/volumes.ts";
import { pause, waitUntil } from "../drain/waits.ts";
import { isFinished, type Pod } from "../fit/index.ts";
import { needsEviction } from "../fit/simulate-drain.ts";

/** Whatever still runs this long before the end is deregistered, so that no request is sent into the void. */
const finalDeregistrationMs = seconds(30);

async function taintNode({ kube, node, policy, clock, targets }: Drain): Promise<void> {
  const tainted = await taintAndCordon(kube, node, policy.cordons, clock.now());
  if (tainted) targets.noteTaint(tainted);
}

async function readPodsOnNode(drain: Drain): Promise<{ evictable: Pod[]; staying: Pod[] }> {
  const pods = (await readPods(drain)).filter((pod) => !isFinished(pod));
  const moves = (pod: Pod): boolean => needsEviction(pod, drain.clock.now());
  return { evictable: pods.filter(moves), staying: pods.filter((pod) => !moves(pod)) };
}

async function evictDaemons(drain: Drain, staying: readonly Pod[]): Promise<void> {
  const isEvicted = ({ traits }: Pod): boolean =>
    traits.daemonSet && !traits.mirror && (traits.evictDaemonSetPod ?? drain.policy.evictsDaemons.whenOccupied);
  await awaitDetachment(drain);
  await drain.evictor.evictBestEffort(drain, staying.filter(isEvicted));
}

/**
 * The pods that stay, and replacements that tolerate the taint. They end with the instance, but not as targets,
 * and not while a load balancer has no other.
 */
async function deregisterRest(drain: Drain): Promise<void> {
  if (!drain.targets.matters) return;
  const { evictable, staying } = await readPodsOnNode(drain);
  await drain.evictor.deregister(drain, [...evictable, ...staying]);
}

/** Tries until it succeeds or the drain ends. The evictions continue beside it, and report any failure. */
async function deregisterAll(drain: Drain): Promise<void> {
  const attempt = (): Promise<boolean> =>
    readPodsOnNode(drain)
      .then(({ evictable }) => drain.targets.deregister(evictable, true))
      .then(
        () => true,
        () => false,
      );
  await waitUntil(drain, Number.POSITIVE_INFINITY, attempt).catch(() => {});
}

/** In the order of a scale-down. It throws when a pod cannot be moved or, if the node `canStay`, a target will not go. */
export async function drainGracefully(drain: Drain, canStay: boolean): Promise<void> {
  const { targets, policy } = drain;
  const awaitTargets = async (): Promise<void> => {
    const undrained = await targets.awaitAll(drain);
    if (canStay) checkUndrained(drain, undrained);
    else if (undrained) warnUndrained(drain, undrained);
  };
  const isLastTarget = (await targets.claimNode()) !== undefined;
  await taintNode(drain);
  await pause(drain, policy.afterTaintMs);
  await targets.deregister((await readPodsOnNode(drain)).staying);
  // A group's last healthy target stays registered until a pod has moved, and made another healthy.
  if (!isLastTarget) await awaitTargets();
  // The room may have been taken meanwhile. The approach of the deadline ends this wait too.
  const hasRoom = await waitUntil(drain, policy.replacementMs, () => !drain.node.ready || drain.hasRoom?.() !== false);
  if (!hasRoom && canStay) throw new Error("its pods no longer have room elsewhere");
  const { evictable, staying } = await readPodsOnNode(drain);
  await evictByTier(drain, evictable);
  await deregisterRest(drain);
  await awaitTargets();
  await evictDaemons(drain, staying);
}

/** Deregisters and evicts together, and returns by `cutoff` whatever is left. Budgets still hold. */
export async function drainByDeadline(given: Drain, cutoff: number): Promise<void> {
  const { targets, evictor, clock } = given;
  const leftMs = cutoff - clock.now();
  const life = childAbortController(given.signal);

  const drain = { ...given, cutoff, signal: life.signal };
  const timers = [clock.after(leftMs, () => life.abort())];
  try {
    await taintNode(drain);
    const { evictable, staying } = await readPodsOnNode(drain);
    timers.push(
      clock.after(cutoff - clock.now() - Math.min(finalDeregistrationMs, leftMs / 4), () => void deregisterAll(drain)),
    );
    await targets.deregister(staying);
    await evictor.drain(drain, evictable);
    await deregisterRest(drain);
    await targets.awaitAll(drain);
    await evictDaemons(drain, staying);
  } catch (error) {
    if (given.signal.aborted || clock.now() < cutoff - seconds(1)) throw error;
  } finally {
    for (const cancel of timers) cancel();
    life.abort();
  }
}
