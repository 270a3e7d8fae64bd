import { keyOf } from "../../api/ref.ts";
import { isAwsError } from "../../aws/errors.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { checkUndrained, evictByTier, readPods } from "../drain/drain.ts";
import { awaitDrain, checkExemption } from "../drain/evictor.ts";
import { mark, readNode, taintAndCordon } from "../drain/node-writes.ts";
import { awaitDetachment } from "../drain/volumes.ts";
import { pause, RemovalCancelled, waitUntil } from "../drain/waits.ts";
import { isFinished, type Node, type Pod, trimNode } from "../fit/index.ts";
import { deletionTaint, hasTaint } from "../fit/taints.ts";
import { delayPrefix, exemptionOf } from "./decide/exemptions.ts";
import { lateBlocker, type PodsOnNode } from "./decide/recheck.ts";
import { podContextOf, type Removal, readPodsOnNode } from "./removal.ts";
import { releasable, surge, surgingAmong } from "./surge.ts";

/** Does its work or throws. A step must be harmless to repeat, because a new leader resumes from the first. */
export type RemovalStep = (removal: Removal) => Promise<void>;

const longestHoldMs = minutes(2);
const terminationAttempts = 3;
/** A call that went unanswered may have arrived, and is not repeated until a listing would show that. */
const terminationRetryMs = { throttled: seconds(5), unavailable: minutes(1) };

async function freshNode({ kube, candidate }: Removal): Promise<Node> {
  const node = await readNode(kube, candidate.node);
  if (node === undefined) throw new RemovalCancelled("its Node object is gone");
  if (!node.spec?.taints?.some(({ key }) => key === deletionTaint.key))
    throw new RemovalCancelled("someone lifted its taint");
  return trimNode(node);
}

/** Comes before each thing that cannot be undone. */
async function confirm(removal: Removal): Promise<PodsOnNode> {
  await waitUntil(removal, longestHoldMs, () => removal.hold() === undefined);
  const exemption = exemptionOf(await freshNode(removal), removal.clock.now());
  const podsOnNode = await readPodsOnNode(removal);
  const objection = removal.hold() ?? exemption?.text ?? removal.exemption?.() ?? removal.objection();
  if (objection !== undefined) throw new RemovalCancelled(objection);
  return podsOnNode;
}

function checkPlanned(removal: Removal, planned: readonly Pod[]): void {
  const blocker = lateBlocker(planned, podContextOf(removal), removal.candidate) ?? removal.lackOfRoom?.();
  if (blocker !== undefined) throw new RemovalCancelled(blocker);
  checkExemption(removal);
}

/** The pods that no other takes over from, such as an ingress proxy's. Their targets leave with the node's own. */
async function readStayingPods(removal: Removal): Promise<Pod[]> {
  const planned = new Set(removal.candidate.evictable.map(({ uid }) => uid));
  return (await readPods(removal)).filter((pod) => !planned.has(pod.uid) && !isFinished(pod));
}

/** No surge can make another node a healthy target of these groups, so none is begun in vain. */
const checkNodeTargets: RemovalStep = async (removal) => {
  const { targets, policy, candidate } = removal;
  if (policy.replacementMs === 0 || surgingAmong(removal, candidate.evictable).length === 0) return;
  const need = await targets.claimNode(({ kind }) => kind === "instance");
  if (need !== undefined) throw new RemovalCancelled(need);
};

/**
 * Nothing else is disrupted until these replacements serve. A cordon keeps them off the node, because the taint would
 * deregister it while it may be their Service's only healthy target.
 */
export const surgeLoneReplicas: RemovalStep = async (removal) => {
  const { kube, node, policy, candidate } = removal;
  const lone = await releasable(removal, surgingAmong(removal, candidate.evictable));
  if (lone.length === 0 || !policy.cordons) return;
  await removal.begin();
  await mark(kube, node, { status: "being removed", cordon: true });
  await pause(removal, policy.afterTaintMs);
  const { planned } = await readPodsOnNode(removal);
  checkPlanned(removal, planned);
  await surge(removal, await releasable(removal, surgingAmong(removal, planned)));
  // The replacements may have taken room that the other pods need, and the taint would deregister the node.
  const lackOfRoom = removal.lackOfRoom?.();
  if (lackOfRoom !== undefined) throw new RemovalCancelled(lackOfRoom);
};

/** The taint deregisters the node at once, so this comes first. It writes nothing. */
const claimTargets: RemovalStep = async (removal) => {
  const { targets, policy } = removal;
  if (!targets.matters || policy.replacementMs === 0) return;
  let need = await targets.claimNode();
  for (const pod of need === undefined ? await readStayingPods(removal) : []) {
    need ??= (await targets.look(pod)).need();
    targets.claim(pod);
  }
  if (need !== undefined) throw new RemovalCancelled(need);
};

const taint: RemovalStep = async (removal) => {
  const { kube, node, policy, clock, targets } = removal;
  await removal.begin();
  const tainted = await taintAndCordon(kube, node, policy.cordons, clock.now());
  if (tainted === undefined) throw new RemovalCancelled("its Node object is gone");
  targets.noteTaint(tainted);
  await pause(removal, policy.afterTaintMs);
};

async function awaitTargets(removal: Removal): Promise<void> {
  const undrained = await removal.targets.awaitAll(removal, async () => {
    const node = removal.cached();
    if (!node || !hasTaint(node, deletionTaint)) await freshNode(removal);
    checkExemption(removal);
  });
  checkUndrained(removal, undrained);
}

const leaveLoadBalancers: RemovalStep = async (removal) => {
  if (!removal.targets.matters) return;
  await removal.targets.deregister(await readStayingPods(removal));
  await awaitTargets(removal);
};

const evictPods: RemovalStep = async (removal) => {
  const { candidate } = removal;
  if (candidate.evictable.length === 0) return;
  let { planned } = await confirm(removal);
  checkPlanned(removal, planned);
  // These have become lone replicas meanwhile, or there was no cordon to surge behind.
  const lone = surgingAmong(removal, planned).filter(
    ({ traits }) => !removal.policy.cordons || (!traits.release && traits.safeToEvict !== "true"),
  );
  if (lone.length > 0) {
    await surge(removal, await releasable(removal, lone));
    ({ planned } = await confirm(removal));
  }
  await evictByTier(removal, planned);
};

/** They go last, since they carry the other pods' traffic and logs, and the requests that are still draining. */
const evictDaemons: RemovalStep = async (removal) => {
  const { policy, evictor, targets, candidate } = removal;
  const { unmovable, daemons } = await confirm(removal);
  const byDefault = candidate.evictable.length > 0 ? policy.evictsDaemons.whenOccupied : policy.evictsDaemons.whenEmpty;
  const isEvicted = ({ traits }: Pod): boolean => traits.evictDaemonSetPod ?? byDefault;
  await evictor.deregister(removal, unmovable);
  await Promise.all(unmovable.map((pod) => awaitDrain(removal, pod)));
  await evictor.evictBestEffort(removal, unmovable);
  await awaitTargets(removal);
  if (unmovable.length > 0 && targets.matters) {
    // Their replacements may have come back too. Those end with the instance, but not as targets.
    await evictor.deregister(removal, (await confirm(removal)).unmovable);
    await awaitTargets(removal);
  }
  await awaitDetachment(removal);
  await evictor.evictBestEffort(removal, daemons.filter(isEvicted));
};

const awaitDelayAnnotations: RemovalStep = async (removal) => {
  const isClear = async (): Promise<boolean> =>
    !Object.keys((await freshNode(removal)).annotations).some((key) => key.startsWith(delayPrefix));
  await waitUntil(removal, removal.policy.deletionDelayMs, isClear);
};

export const terminate: RemovalStep = async (removal) => {
  for (let attempt = 1; ; attempt++) {
    const running = (await confirm(removal)).planned.find(({ deletedAt }) => deletedAt === undefined);
    if (running) throw new RemovalCancelled(`pod ${keyOf(running)} still runs on it`);
    try {
      return await removal.terminate();
    } catch (error) {
      const kind = isAwsError(error) && attempt < terminationAttempts ? error.kind : undefined;
      if (kind !== "throttled" && kind !== "unavailable") throw error;
      await pause(removal, terminationRetryMs[kind]);
    }
  }
};

export const removalSteps: readonly RemovalStep[] = [
  checkNodeTargets,
  surgeLoneReplicas,
  claimTargets,
  taint,
  leaveLoadBalancers,
  evictPods,
  evictDaemons,
  awaitDelayAnnotations,
  terminate,
];
