import { keyOf } from "../../api/ref.ts";
import { isAwsError } from "../../aws/errors.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { tierOf } from "../drain/decide/options.ts";
import { readPods } from "../drain/drain.ts";
import { awaitDrain } from "../drain/evictor.ts";
import { fence, readNode } from "../drain/node-writes.ts";
import { judgeLeftover } from "../drain/target-waits.ts";
import { awaitDetachment } from "../drain/volumes.ts";
import { pause, Reprieve, waitUntil } from "../drain/waits.ts";
import { isFinished, type Labels, type Pod } from "../fit/index.ts";
import { deletionTaint, hasTaint } from "../fit/taints.ts";
import { delayPrefix, exemptionOf } from "./decide/exemptions.ts";
import { lateBlocker, type Occupants } from "./decide/recheck.ts";
import { podContextOf, type Removal, readOccupants } from "./removal.ts";

/** Does its work or throws. A step must be harmless to repeat, because a new leader resumes from the first. */
export type Step = (removal: Removal) => Promise<void>;

const longestHoldMs = minutes(2);
const terminationAttempts = 3;
/** A call that went unanswered may have arrived, and is not repeated until a listing would show that. */
const terminationRetryMs = { throttled: seconds(5), unavailable: minutes(1) };

async function freshAnnotations({ kube, candidate }: Removal): Promise<Labels> {
  const node = await readNode(kube, candidate.node);
  if (node === undefined) throw new Reprieve("its Node object is gone");
  if (!node.spec?.taints?.some(({ key }) => key === deletionTaint.key)) throw new Reprieve("someone lifted its taint");
  return node.metadata.annotations ?? {};
}

/** Comes before each thing that cannot be undone. */
async function confirm(removal: Removal): Promise<Occupants> {
  await waitUntil(removal, longestHoldMs, () => removal.hold() === undefined);
  const exemption = exemptionOf(await freshAnnotations(removal));
  const occupants = await readOccupants(removal);
  const objection = removal.hold() ?? exemption?.text ?? removal.objection();
  if (objection !== undefined) throw new Reprieve(objection);
  return occupants;
}

/** The pods that no other takes over from, such as an ingress proxy's. Their targets leave with the node's own. */
async function readResidents(removal: Removal): Promise<Pod[]> {
  const planned = new Set(removal.candidate.tenants.map(({ uid }) => uid));
  return (await readPods(removal)).filter((pod) => !planned.has(pod.uid) && !isFinished(pod));
}

/** The taint deregisters the node at once, so this comes first. It writes nothing. */
export const claimTargets: Step = async (removal) => {
  const { exit, policy } = removal;
  if (!exit.matters || policy.replacementMs === 0) return;
  let need = await exit.claimNode();
  for (const pod of need === undefined ? await readResidents(removal) : []) {
    need ??= (await exit.look(pod)).need();
    exit.claim(pod);
  }
  if (need !== undefined) throw new Reprieve(need);
};

export const taint: Step = async (removal) => {
  const { kube, node, policy, clock, exit } = removal;
  const fenced = await fence(kube, node, policy.cordons, clock.now());
  if (fenced === undefined) throw new Reprieve("its Node object is gone");
  exit.noteFence(fenced);
  await pause(removal, policy.afterTaintMs);
};

async function awaitTargets(removal: Removal): Promise<void> {
  const leftover = await removal.exit.awaitAll(removal, async () => {
    const node = removal.cached();
    if (node && hasTaint(node, deletionTaint) && !exemptionOf(node.annotations)) return;
    const exemption = exemptionOf(await freshAnnotations(removal));
    if (exemption) throw new Reprieve(exemption.text);
  });
  judgeLeftover(removal, leftover);
}

const leaveLoadBalancers: Step = async (removal) => {
  if (!removal.exit.matters) return;
  await removal.exit.withdraw(await readResidents(removal));
  await awaitTargets(removal);
};

const evictTenants: Step = async (removal) => {
  const { policy, evictor, candidate } = removal;
  if (candidate.tenants.length === 0) return;
  const { planned } = await confirm(removal);
  const blocker = lateBlocker(planned, podContextOf(removal)) ?? removal.lackOfRoom?.();
  if (blocker !== undefined) throw new Reprieve(blocker);
  for (const tier of policy.tiers) {
    await evictor.drain(
      removal,
      planned.filter((pod) => tierOf(pod, policy.tiers) === tier),
    );
  }
};

/** They go last, since they carry the other pods' traffic and logs, and the requests that are still draining. */
const evictDaemons: Step = async (removal) => {
  const { policy, evictor, exit, candidate } = removal;
  const { stragglers, daemons } = await confirm(removal);
  const byDefault = candidate.tenants.length > 0 ? policy.evictsDaemons.whenOccupied : policy.evictsDaemons.whenEmpty;
  const isEvicted = ({ traits }: Pod): boolean => traits.evictDaemonSetPod ?? byDefault;
  await evictor.withdraw(removal, stragglers);
  await Promise.all(stragglers.map((pod) => awaitDrain(removal, pod)));
  await evictor.dismiss(removal, stragglers);
  await awaitTargets(removal);
  if (stragglers.length > 0 && exit.matters) {
    // Their replacements may have come back too. Those end with the instance, but not as targets.
    await evictor.withdraw(removal, (await confirm(removal)).stragglers);
    await awaitTargets(removal);
  }
  await awaitDetachment(removal);
  await evictor.dismiss(removal, daemons.filter(isEvicted));
};

const awaitDelayAnnotations: Step = async (removal) => {
  const isClear = async (): Promise<boolean> =>
    !Object.keys(await freshAnnotations(removal)).some((key) => key.startsWith(delayPrefix));
  await waitUntil(removal, removal.policy.deletionDelayMs, isClear);
};

export const terminate: Step = async (removal) => {
  for (let attempt = 1; ; attempt++) {
    const running = (await confirm(removal)).planned.find(({ deletedAt }) => deletedAt === undefined);
    if (running) throw new Reprieve(`pod ${keyOf(running)} still runs on it`);
    try {
      return await removal.terminate();
    } catch (error) {
      const kind = isAwsError(error) && attempt < terminationAttempts ? error.kind : undefined;
      if (kind !== "throttled" && kind !== "unavailable") throw error;
      await pause(removal, terminationRetryMs[kind]);
    }
  }
};

export const removalSteps: readonly Step[] = [
  claimTargets,
  taint,
  leaveLoadBalancers,
  evictTenants,
  evictDaemons,
  awaitDelayAnnotations,
  terminate,
];
