import { keyOf } from "../../api/ref.ts";
import { pods, refTo } from "../../api/resources.ts";
import type { Problem } from "../../changes/problem.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { keepKeys } from "../../common/collections.ts";
import { messageOf } from "../../common/errors.ts";
import { clauseOf } from "../../common/text.ts";
import { replacementsOf } from "../drain/decide/surge.ts";
import { returnToReplicaSet, standsIn } from "../drain/releases.ts";
import type { Pod } from "../fit/index.ts";
import { deletionTaint, hasTaint } from "../fit/taints.ts";
import { isInterrupted } from "../groups/decide/interruption-notice.ts";
import type { ScaleDownDeps } from "./deps.ts";

const accessCheckMs = seconds(20);
/** An interruption ends a removal before its own drain begins, and the replacement must outlive that gap. */
const takeOverMs = minutes(1);

/**
 * Gives back every released pod that no removal is going to evict. It goes by the pods' annotations alone, so it
 * serves a cancelled removal, a crashed leader's and that of a node that has left its group alike.
 */
export class ReleasedPods {
  readonly #deps: ScaleDownDeps;
  readonly #isBeingRemoved: (nodeName: string) => boolean;
  /** Both by pod UID. */
  readonly #waitingSince = new Map<string, number>();
  readonly #failures = new Map<string, Problem>();
  #working: Promise<void> | undefined;
  #checkedAt = 0;

  constructor(deps: ScaleDownDeps, isBeingRemoved: (nodeName: string) => boolean) {
    this.#deps = deps;
    this.#isBeingRemoved = isBeingRemoved;
  }

  get working(): Promise<void> | undefined {
    return this.#working;
  }

  get problems(): Problem[] {
    return [...this.#failures.values()];
  }

  /** Works beside the loop. @param managed the names of the nodes in this autoscaler's groups */
  settle(managed: ReadonlyMap<string, unknown>): void {
    if (this.#working) return;
    const { workloads, lease } = this.#deps;
    const own = workloads
      .released()
      .filter(({ traits, nodeName = "" }) => traits.release?.lease === lease || managed.has(nodeName));
    const uids = new Set(own.map(({ uid }) => uid));
    for (const byUid of [this.#waitingSince, this.#failures]) keepKeys(byUid, uids);
    if (own.length + workloads.unpatchable.size === 0) return;
    this.#working = Promise.all([this.#recheckAccess(), ...own.map((pod) => this.#tryToSettle(pod))]).then(() => {
      this.#working = undefined;
    });
  }

  async #recheckAccess(): Promise<void> {
    const { workloads, kube, clock } = this.#deps;
    if (clock.now() - this.#checkedAt < accessCheckMs) return;
    this.#checkedAt = clock.now();
    for (const namespace of workloads.unpatchable) {
      if (await kube.can("patch", pods, { namespace }).catch(() => false)) workloads.unpatchable.delete(namespace);
    }
  }

  async #tryToSettle(pod: Pod): Promise<void> {
    try {
      await this.#settle(pod);
      this.#failures.delete(pod.uid);
    } catch (error) {
      if (this.#deps.signal.aborted) return;
      this.#failures.set(pod.uid, {
        code: "ScaleDownFailed",
        subject: refTo(pods, pod),
        evidence: `Pod ${keyOf(pod)} could not be given back to its ReplicaSet: ${clauseOf(messageOf(error))}.`,
        remedy: "Let Ballast patch it, or delete it once its replacement is Ready.",
      });
    }
  }

  async #settle(pod: Pod): Promise<void> {
    const { workloads, kube, reporter, state, clock } = this.#deps;
    const { uid, nodeName = "" } = pod;
    const node = state.realNodes.get(nodeName);
    const isDoomed = node !== undefined && isInterrupted(node);
    const isOutdated = workloads.isOutdated(pod);
    const isDrained = this.#isBeingRemoved(nodeName) || (isDoomed && hasTaint(node, deletionTaint));
    if (isDrained && !isOutdated) return void this.#waitingSince.delete(uid);
    const since = this.#waitingSince.get(uid) ?? clock.now();
    this.#waitingSince.set(uid, since);
    if (isDoomed && !isOutdated && clock.now() - since < takeOverMs) return;
    const replacements = replacementsOf(pod, workloads);
    const replacement = replacements.find(({ ready }) => !ready) ?? replacements[0];
    const surplus = replacement && (await this.#surplusOf(pod, replacement, since, isOutdated));
    if (surplus === "undecided" || !(await returnToReplicaSet(kube, pod, surplus))) return;
    const why = isOutdated ? "its Deployment has changed" : "its node stays";
    reporter.note(refTo(pods, pod), "LoneReplica", `Given back to its ReplicaSet, as ${why}.`);
  }

  /** The old pod is the one to keep, since it may be protected. But if it was deregistered, it must first serve again. */
  async #surplusOf(pod: Pod, replacement: Pod, since: number, isUrgent: boolean): Promise<Pod | "undecided"> {
    const { clock, policy, traffic } = this.#deps;
    if (!replacement.ready || !pod.ready) return replacement.ready ? pod : replacement;
    const isBlind = traffic.balancers.healthDenials.size > 0 && traffic.routes.ofPod(pod).length > 0;
    const hasWaited = clock.now() - since >= (isBlind ? policy.assumedDrainMs : policy.replacementMs);
    const node = this.#deps.state.realNodes.get(pod.nodeName ?? "");
    // While the taint is on, its deregistration may be still to come.
    const isOpen = node !== undefined && !hasTaint(node, deletionTaint) && traffic.staleness() === undefined;
    if (isOpen && (isBlind ? hasWaited : await standsIn(this.#deps, pod, replacement))) return replacement;
    if (!isUrgent && !hasWaited) return "undecided";
    if (await standsIn(this.#deps, replacement, pod)) return pod;
    // Either may be the only target, as when AWS cannot be read. Both keep running until that is known.
    return isUrgent ? replacement : "undecided";
  }
}
