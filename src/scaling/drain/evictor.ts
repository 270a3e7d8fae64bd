import { setMaxListeners } from "node:events";
import { keyOf } from "../../api/ref.ts";
import { pods, refTo } from "../../api/resources.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import type { Pod } from "../fit/index.ts";
import { lingerMs } from "../fit/simulate-drain.ts";
import { type DrainOptions, describeDuration, graceSecondsOf } from "./decide/options.ts";
import { budgetsCharged, unreadyPeersOfLast } from "./decide/workloads.ts";
import type { DrainDeps } from "./deps.ts";
import type { PodTargetState, TargetDrainer } from "./target-drainer.ts";
import { stillInUse, type UndrainedTarget } from "./target-waits.ts";
import { pause, RemovalCancelled, waitUntil } from "./waits.ts";

/** Longer than a live cache lags behind an eviction, and behind the creation of the replacement. */
const memoryMs = minutes(1);
const longestRetryMs = seconds(10);
/** Enough for a pod to be deregistered before it is told to stop. */
const leastDrainMs = seconds(2);

/** What evicting one node's pods works with. */
export interface EvictionContext
  extends Pick<DrainDeps, "policy" | "workloads" | "kube" | "clock" | "reporter" | "evictions"> {
  /** Completes "evicted, as ...". */
  readonly why: string;
  readonly targets: TargetDrainer;
  /** Aborts when leadership ends. The node is then left as it is, for the next leader. */
  readonly signal: AbortSignal;
  /** Set when the node is terminated whatever Ballast does. It tells whether the pods have room elsewhere yet. */
  readonly hasRoom?: () => boolean;
  /** These are set for a voluntary removal. Each gives a clause: its pods no longer fit elsewhere, or it is to stop. */
  readonly lackOfRoom?: () => string | undefined;
  readonly exemption?: (aboutToEvict?: Pod) => string | undefined;
  readonly onEvicted?: (pod: Pod) => void;
  /** Set when time is short. By then every pod is to have stopped, served by another or not. */
  readonly cutoff?: number;
}

interface EvictionCheck {
  readonly isTarget: boolean;
  /** Its budget has no room, so it is not even deregistered. */
  readonly refusal?: string;
  /** That room is taken by pods whose targets are draining. */
  readonly isQueued?: boolean;
}

/** Leaves the pod its grace period, or a quarter of the time that there is. */
const lastMomentOf = (pod: Pod, cutoff: number, now: number): number =>
  cutoff - Math.min(seconds(pod.traits.gracePeriodSeconds + 2), (cutoff - now) / 4);

/** Evicts for all drains, so that two of them never take a workload's last pods together. */
export class Evictor {
  /** By pod UID. */
  readonly #recent = new Map<string, { readonly owner: string | undefined; readonly at: number }>();

  /** By pod UID: the budgets of the pods that are deregistered, but not yet evicted. */
  readonly #deregistering = new Map<string, readonly string[]>();

  /** The pods whose targets are draining. None is replaced before its drain ends. */
  readonly #draining = new Set<Pod>();

  /** Evicts all of the pods and waits until they are gone. The first failure spares those not yet evicted. */
  async drain(drain: EvictionContext, evictable: readonly Pod[]): Promise<void> {
    const failed = new AbortController();
    const scoped = { ...drain, signal: AbortSignal.any([drain.signal, failed.signal]) };
    // Each pod waits on it.
    setMaxListeners(0, scoped.signal);
    await Promise.all(
      evictable.map((pod) => this.#evictWithRetries(scoped, pod).catch((error: unknown) => failed.abort(error))),
    );
    scoped.signal.throwIfAborted();
    await awaitDeparture(drain, evictable);
  }

  /** Asks once for each pod, and waits for those that go. The node is removed whatever the answers. */
  async evictBestEffort(drain: EvictionContext, dismissed: readonly Pod[]): Promise<void> {
    const refusals = await Promise.all(dismissed.map((pod) => evictOnce(drain, pod)));
    await awaitDeparture(
      drain,
      dismissed.filter((_, index) => refusals[index] === undefined),
    );
  }

  /** Deregisters pods that no eviction would keep off the node, once their load balancers can spare all of them. */
  async deregister(drain: EvictionContext, staying: readonly Pod[]): Promise<void> {
    const { targets } = drain;
    const backends = staying.filter((pod) => targets.isBehindLoadBalancer(pod));
    for (const pod of backends) await this.#awaitSuccessor(drain, pod, () => targets.claim(pod));
    await targets.deregister(backends);
  }

  async #evictWithRetries(drain: EvictionContext, pod: Pod): Promise<void> {
    const { policy, clock, reporter, evictions, cutoff } = drain;
    let deadline = cutoff;
    for (;;) {
      const check = await this.#claimWhenSpared(drain, pod);
      deadline ??= clock.now() + policy.evictionMs;
      const refusal = check.refusal ?? (await this.#evict(drain, pod, check.isTarget));
      if (refusal === undefined) return;
      this.#recent.delete(pod.uid);
      await drain.targets.release(pod);
      // The time that the other pods of its budget spend draining is not held against it.
      if (check.isQueued) deadline = cutoff;
      else if (clock.now() >= deadline) {
        const waited = cutoff === undefined ? `in ${describeDuration(policy.evictionMs)}` : "in time";
        evictions.inc({ eviction_result: "failed" });
        reporter.warn(refTo(pods, pod), "ScaleDownFailed", `Not evicted, though ${drain.why}: ${refusal}`);
        throw new Error(`pod ${keyOf(pod)} could not be evicted ${waited}: ${refusal}`);
      }
      // Looking at a budget in the cache costs nothing, unlike asking the API server.
      const isCheap = check.refusal !== undefined || cutoff !== undefined;
      await pause(drain, Math.min(isCheap ? seconds(1) : longestRetryMs, policy.evictionMs / 4));
    }
  }

  /** A pod that is a target is deregistered first, and so is sent no request once it has been told to stop. */
  async #evict(drain: EvictionContext, pod: Pod, isTarget: boolean): Promise<string | undefined> {
    try {
      await drain.targets.deregister([pod]);
      const undrained = isTarget ? await this.#awaitDrain(drain, pod) : undefined;
      if (!isTarget || drain.cutoff !== undefined) return await evictUnlessExempt(drain, pod);
      // The others may have failed meanwhile.
      await this.#awaitSuccessor(drain, pod);
      const lackOfRoom = drain.lackOfRoom?.();
      if (lackOfRoom !== undefined) throw new RemovalCancelled(lackOfRoom);
      return await evictUnlessExempt(drain, pod, undrained);
    } finally {
      this.#deregistering.delete(pod.uid);
    }
  }

  #awaitDrain(drain: EvictionContext, pod: Pod): Promise<UndrainedTarget | undefined> {
    this.#draining.add(pod);
    return awaitDrain(drain, pod).finally(() => this.#draining.delete(pod));
  }

  /** The check and the claim are one synchronous step, as the other pods of the workload ask at the same time. */
  async #claimWhenSpared(drain: EvictionContext, pod: Pod): Promise<EvictionCheck> {
    let check: EvictionCheck = { isTarget: false };
    await this.#awaitSuccessor(drain, pod, ({ isTarget }) => {
      check = { isTarget, ...(isTarget && this.#charge(drain, pod)) };
      if (check.refusal !== undefined) return;
      this.#recent.set(pod.uid, { owner: pod.owner?.uid, at: drain.clock.now() });
      drain.targets.claim(pod);
    });
    return check;
  }

  /** Waits until the pod can be spared, and calls `then` in the same instant. */
  async #awaitSuccessor(drain: EvictionContext, pod: Pod, then?: (look: PodTargetState) => void): Promise<void> {
    const { policy, clock, targets, cutoff } = drain;
    const lastMoment = cutoff === undefined ? undefined : lastMomentOf(pod, cutoff, clock.now());
    let need: string | undefined;
    const limitMs = lastMoment === undefined ? policy.replacementMs : Number.POSITIVE_INFINITY;
    const isPeer = ({ nodeName, owner }: Pod): boolean =>
      nodeName === pod.nodeName || (owner !== undefined && owner.uid === pod.owner?.uid);
    let since = clock.now();
    await waitUntil(drain, Number.POSITIVE_INFINITY, async () => {
      checkExemption(drain);
      const look = await targets.look(pod);
      const isWaived = policy.replacementMs === 0 || (lastMoment !== undefined && clock.now() >= lastMoment);
      need = isWaived ? undefined : this.#needOf(drain, pod, look);
      if (need === undefined) then?.(look);
      // A peer's drain alone takes five minutes by default, and only then is its replacement created.
      if ([...this.#draining].some(isPeer)) since = clock.now();
      return need === undefined || clock.now() - since >= limitMs;
    });
    if (need !== undefined)
      throw new RemovalCancelled(`${need}, and no other was Ready in ${describeDuration(policy.replacementMs)}`);
  }

  #needOf(drain: EvictionContext, pod: Pod, look: PodTargetState): string | undefined {
    if (this.#isLastServing(drain, pod)) return `pod ${keyOf(pod)} is its workload's only Ready replica`;
    const need = look.need();
    // A lone pod on a doomed node is down the shortest time if it moves once it has somewhere to go.
    return need !== undefined && drain.hasRoom?.() && drain.targets.isAlone(pod) ? undefined : need;
  }

  /** A deregistered pod is as good as disrupted, though its budget learns of that only at the eviction. */
  #charge({ workloads }: EvictionContext, pod: Pod): Pick<EvictionCheck, "refusal" | "isQueued"> {
    const budgets = budgetsCharged(pod, workloads);
    for (const budget of budgets) {
      const drawn = [...this.#deregistering.values()].filter((keys) => keys.includes(keyOf(budget))).length;
      if (drawn < budget.allowed) continue;
      return { refusal: `PodDisruptionBudget ${budget.name} allows no disruption`, isQueued: drawn > 0 };
    }
    this.#deregistering.set(pod.uid, budgets.map(keyOf));
    return {};
  }

  #isLastServing({ workloads, clock }: EvictionContext, pod: Pod): boolean {
    for (const [uid, { at }] of this.#recent) if (clock.now() - at > memoryMs) this.#recent.delete(uid);
    const peers = unreadyPeersOfLast(pod, workloads, ({ uid }) => this.#recent.has(uid));
    if (peers === undefined) return false;
    return (
      peers.length > 0 || [...this.#recent].some(([uid, { owner }]) => uid !== pod.uid && owner === pod.owner?.uid)
    );
  }
}

/**
 * Waits out the drain of a deregistered pod's targets. Under a deadline it waits only for what the pod's preStop sleep
 * leaves of the margin, and leaves most of the time to its replacement.
 */
export async function awaitDrain(drain: EvictionContext, pod: Pod): Promise<UndrainedTarget | undefined> {
  const { targets, policy, clock, cutoff } = drain;
  const limitMs = Math.min(policy.targetDrainMs, policy.podTargetDrainMs ?? policy.targetDrainMs);
  if (cutoff !== undefined) {
    const uncoveredMs = Math.min(
      targets.marginOf(pod) - seconds(pod.traits.preStopSleepSeconds),
      (cutoff - clock.now()) / 4,
    );
    return targets.awaitPod(drain, pod, Math.min(limitMs, Math.max(leastDrainMs, uncoveredMs)));
  }
  const undrained = await targets.awaitPod(drain, pod, limitMs, async () => checkExemption(drain));
  if (!undrained || undrained.progress === "draining" || policy.podTargetDrainMs !== undefined) return undrained;
  throw stillInUse(`pod ${keyOf(pod)}`, undrained, policy);
}

function describeUndrained(
  { targetGroup }: UndrainedTarget,
  { podTargetDrainMs, targetDrainMs }: DrainOptions,
): string {
  const flag = podTargetDrainMs === undefined ? "--max-target-drain-time" : "--max-pod-target-drain-time";
  const waited = describeDuration(podTargetDrainMs ?? targetDrainMs);
  return ` It had not drained from ${targetGroup} in ${waited}: longer requests need a preStop sleep, or a higher ${flag}.`;
}

export function checkExemption(drain: EvictionContext, aboutToEvict?: Pod): void {
  const exemption = drain.exemption?.(aboutToEvict);
  if (exemption !== undefined) throw new RemovalCancelled(exemption);
}

function evictUnlessExempt(drain: EvictionContext, pod: Pod, undrained?: UndrainedTarget): Promise<string | undefined> {
  checkExemption(drain, pod);
  return evictOnce(drain, pod, undrained);
}

/** Gives the refusal, if there is one. */
async function evictOnce(
  { kube, policy, clock, reporter, evictions, signal, why, cutoff, onEvicted }: EvictionContext,
  pod: Pod,
  undrained?: UndrainedTarget,
): Promise<string | undefined> {
  try {
    const secondsLeft = cutoff === undefined ? Number.POSITIVE_INFINITY : Math.ceil((cutoff - clock.now()) / 1000);
    const gracePeriodSeconds = Math.min(graceSecondsOf(pod, policy.tiers), Math.max(1, secondsLeft));
    const answer = await kube.evict(pod, { uid: pod.uid, gracePeriodSeconds, signal });
    if (answer.outcome === "blocked") return answer.message;
    if (answer.outcome === "evicted" && pod.deletedAt === undefined) {
      evictions.inc({ eviction_result: "succeeded" });
      onEvicted?.(pod);
      const caveat = undrained ? describeUndrained(undrained, policy) : "";
      reporter.note(refTo(pods, pod), "ScaleDown", `Evicted, as ${why}.${caveat}`);
    }
    return undefined;
  } catch (error) {
    signal.throwIfAborted();
    return messageOf(error);
  }
}

/** A pod that outstays its grace period, as on a node whose kubelet is dead, is not waited for any longer. */
async function awaitDeparture(drain: EvictionContext, evicted: readonly Pod[]): Promise<void> {
  const { kube, clock, policy, signal } = drain;
  const start = clock.now();
  for (const pod of evicted) {
    const deadline = start + seconds(graceSecondsOf(pod, policy.tiers)) + lingerMs;
    const isGone = (): Promise<boolean> =>
      kube.get(pods, pod, { signal }).then(
        (found) => found?.metadata.uid !== pod.uid,
        () => false,
      );
    await waitUntil(drain, deadline - clock.now(), isGone);
  }
}
