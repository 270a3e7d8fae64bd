import { explainFailure, isAwsError } from "../../aws/errors.ts";
import { describeProblem } from "../../changes/problem.ts";
import { minutes } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import { shellWord } from "../../common/text.ts";
import { recordOf } from "../drain/decide/annotations.ts";
import { disruptionsOf } from "../drain/decide/workloads.ts";
import type { Drain } from "../drain/drain.ts";
import { untaintAndUncordon } from "../drain/node-writes.ts";
import { RemovalCancelled } from "../drain/waits.ts";
import type { Node } from "../fit/index.ts";
import { nodeRef } from "../fit/objects.ts";
import { deletionTaint, hasTaint } from "../fit/taints.ts";
import { isInterrupted } from "../groups/decide/interruption-notice.ts";
import { longestLagMs } from "../groups/index.ts";
import { causeOf } from "./decide/changes.ts";
import type { CooldownTimes, ScaleDownGroups } from "./decide/input.ts";
import { type GroupNode, groupNodesOf, Sizes } from "./decide/sizes.ts";
import type { Candidate } from "./decide/unneeded-nodes.ts";
import type { UnremovableReason } from "./decide/unremovable-reason.ts";
import type { ScaleDownDeps } from "./deps.ts";
import { FailedTerminations } from "./failed-terminations.ts";
import type { Removal } from "./removal.ts";
import { RemovalLedger } from "./removal-ledger.ts";
import { RemovalProgress } from "./removal-progress.ts";
import { type RemovalStep, removalSteps, surgeLoneReplicas, terminate } from "./steps.ts";

/** How long AWS may keep listing a terminated instance as in service before the listing is trusted again. */
const terminationLagMs = minutes(15);
const oldestIterationMs = minutes(1);
const mostDoublings = 7;

/** Runs the removals side by side, and remembers how they ended. All maps are by node name. */
export class Removals {
  readonly running = new Map<string, { readonly drains: boolean; readonly disruptions: readonly string[] }>();
  readonly backedOff = new Map<string, { readonly reason: UnremovableReason; readonly until: number }>();
  /** By group name. */
  readonly history = new Map<string, CooldownTimes>();
  readonly failedTerminations = new FailedTerminations();
  /** The running removals whose pods no longer fit elsewhere, each with a clause. */
  withoutRoom: ReadonlyMap<string, string> = new Map();
  readonly tasks = new Set<Promise<void>>();
  readonly ledger: RemovalLedger;
  readonly #undoneSurges = new Map<string, number>();
  readonly #restoring = new Set<string>();
  readonly #deps: ScaleDownDeps;
  #latest: { readonly managed: ScaleDownGroups; readonly at: number } | undefined;

  constructor(deps: ScaleDownDeps) {
    this.#deps = deps;
    this.ledger = new RemovalLedger(deps);
  }

  /** Takes the groups of a new iteration, and returns them with the terminations that they do not show yet. */
  update(managed: ScaleDownGroups): ScaleDownGroups {
    const now = this.#deps.clock.now();
    for (const [name, { until }] of this.backedOff) if (now >= until) this.backedOff.delete(name);
    for (const [name, { instanceId, at }] of this.#deps.drainer.terminated) {
      // One that has left its group may come back from a warm pool.
      const isListed = managed.groups.some(({ members }) => members.some((member) => member.instanceId === instanceId));
      if (now - at > (isListed ? terminationLagMs : longestLagMs)) this.#deps.drainer.terminated.delete(name);
    }
    for (const name of this.#undoneSurges.keys())
      if (!this.#deps.state.realNodes.has(name)) this.#undoneSurges.delete(name);
    this.#latest = { managed, at: now };
    return this.#withTerminations(managed);
  }

  #withTerminations(managed: ScaleDownGroups): ScaleDownGroups {
    const groups = managed.groups.map((group) => ({
      ...group,
      members: group.members.map((member) =>
        this.#deps.drainer.terminated.get(member.nodeName ?? "")?.instanceId === member.instanceId
          ? { ...member, active: false }
          : member,
      ),
    }));
    return { ...managed, groups };
  }

  start(candidate: Candidate): void {
    const { node, member, evictable } = candidate;
    const { workloads, scaleDownMetrics, drainer } = this.#deps;
    this.running.set(node.name, { drains: evictable.length > 0, disruptions: disruptionsOf(evictable, workloads) });
    scaleDownMetrics.pendingRemovals.inc();
    const request = { node, instanceId: member.instanceId, why: `node ${node.name} is not needed` };
    const progress = new RemovalProgress(this.#deps, candidate, this.ledger.begin(candidate));
    const removal = drainer.drain(request, (drain) => this.#run(this.#removalOf(candidate, drain, progress), progress));
    this.#track(removal, () => {
      this.running.delete(node.name);
      scaleDownMetrics.pendingRemovals.dec();
      this.#deps.wake();
    });
  }

  /** Reopens a node that a crash, a failed undo or Cluster Autoscaler left tainted. */
  restoreIfStranded({ node, member }: GroupNode): void {
    if (!hasTaint(node, deletionTaint) && recordOf(node.annotations) === undefined) return;
    if (isInterrupted(node)) return;
    if (
      !member.active ||
      [this.running, this.#deps.drainer.terminated, this.#restoring].some((busy) => busy.has(node.name))
    )
      return;
    this.#restoring.add(node.name);
    this.#track(this.#restore(node), () => this.#restoring.delete(node.name));
  }

  #track(work: Promise<void>, onEnd: () => void): void {
    const task = work
      .catch((error: unknown) => {
        if (!this.#deps.signal.aborted) this.#deps.log.warn({ error: messageOf(error) }, "could not reopen a node");
      })
      .finally(() => {
        this.tasks.delete(task);
        onEnd();
      });
    this.tasks.add(task);
  }

  async #restore(node: Node): Promise<void> {
    const written = await untaintAndUncordon(this.#deps.kube, node);
    if (written === undefined) return;
    const cordon = ` Its cordon may be someone else's, and stays. To lift it: kubectl uncordon ${shellWord(node.name)}`;
    const message = `An unfinished removal was undone.${written.spec?.unschedulable ? cordon : ""}`;
    this.#deps.reporter.note(nodeRef(node), "ClusterAutoscalerCleanup", message);
  }

  async #run(removal: Removal, progress: RemovalProgress): Promise<void> {
    const { reporter, signal, candidate } = removal;
    const { member, group, evictable } = candidate;
    const { detail } = causeOf(candidate);
    for (const step of removalSteps) {
      try {
        await step(removal);
      } catch (error) {
        if (!signal.aborted) await this.#abandon(candidate, step, error, progress).finally(() => progress.end(false));
        return;
      }
    }
    this.#record(group.name, { removedAt: this.#deps.clock.now() });
    this.failedTerminations.succeed(group.name);
    this.#deps.scaleDownMetrics.countRemoval(candidate);
    const reason = evictable.length > 0 ? "ScaleDown" : "ScaleDownEmpty";
    reporter.note(this.#deps.statusRef, reason, `Removed ${member.instanceId} from group ${group.name}: ${detail}.`);
    await progress.end(true);
  }

  async #abandon(
    { node, group }: Candidate,
    step: RemovalStep,
    error: unknown,
    { hasBegun }: RemovalProgress,
  ): Promise<void> {
    const { clock, policy, log, reporter, kube } = this.#deps;
    const why = messageOf(error).replace(/\.$/, "");
    const now = clock.now();
    if (!hasBegun && error instanceof RemovalCancelled) {
      // Nothing was done, so the annotation on the node says all that there is to say.
      this.backedOff.set(node.name, {
        reason: { code: step === surgeLoneReplicas ? "BlockedByPod" : "LastHealthyTarget", text: why },
        until: now + policy.recheckMs,
      });
      return;
    }
    const text = `its removal was given up a short while ago, as ${why}`;
    this.backedOff.set(node.name, {
      reason: { code: "RecentlyUnremovable", text },
      until: now + this.#backOffMs(node),
    });
    if (error instanceof RemovalCancelled) reporter.note(nodeRef(node), "ScaleDownAbandoned", `It stays, as ${why}.`);
    else {
      this.#record(group.name, step === terminate ? { terminationFailedAt: now } : { drainFailedAt: now });
      log.warn({ node: node.name, error: why }, "could not remove a node");
      const failure = isAwsError(error) ? explainFailure(error) : undefined;
      if (failure && step === terminate) this.failedTerminations.fail(group.name, failure, now);
      const message = failure ? describeProblem(failure) : `${why}.`;
      reporter.warn(nodeRef(node), "ScaleDownFailed", `It stays: ${message}`);
    }
    await untaintAndUncordon(kube, node);
  }

  /** An undone surge has started a pod for nothing, and the next is likely to end the same way. */
  #backOffMs({ name }: Node): number {
    const { workloads, policy } = this.#deps;
    if (!workloads.released().some(({ nodeName }) => nodeName === name)) return policy.recheckMs;
    const earlier = this.#undoneSurges.get(name) ?? 0;
    this.#undoneSurges.set(name, earlier + 1);
    return policy.recheckMs * 2 ** Math.min(earlier, mostDoublings);
  }

  #record(group: string, news: CooldownTimes): void {
    this.history.set(group, { ...this.history.get(group), ...news });
  }

  #removalOf(candidate: Candidate, drain: Drain, progress: RemovalProgress): Removal {
    const { state, policy, drainer, workloads, traffic, lease } = this.#deps;
    const { node, member, group } = candidate;
    const termination = { group: group.name, instanceId: member.instanceId, cause: causeOf(candidate) };
    return {
      ...drain,
      ...{ policy, workloads, traffic, lease, candidate },
      expendableBelow: state.expendableBelow,
      cached: () => state.realNodes.get(node.name),
      hold: () => this.#hold(),
      objection: () => this.objectionTo(node.name),
      lackOfRoom: () => this.withoutRoom.get(node.name),
      exemption: (pod) =>
        progress.exemption(
          this.#latest?.managed.groups.find(({ name }) => name === group.name),
          pod,
        ),
      onEvicted: (pod) => progress.countEviction(pod),
      begin: () => progress.begin(),
      terminate: () => drainer.terminate(node, termination),
    };
  }

  #hold(): string | undefined {
    const { clock, workloads, traffic } = this.#deps;
    if (this.#latest && clock.now() - this.#latest.at < oldestIterationMs)
      return this.#latest.managed.hold ?? workloads.staleness() ?? traffic.staleness();
    this.#deps.wake();
    return "the autoscaler has not completed a recent loop iteration";
  }

  /** A drain takes minutes, in which the group may have shrunk, begun a rolling update or had its minimum raised. */
  objectionTo(name: string): string | undefined {
    const { realNodes } = this.#deps.state;
    const managed = this.#latest && this.#withTerminations(this.#latest.managed);
    const groupNodes = managed && groupNodesOf(managed, realNodes);
    const groupNode = groupNodes?.get(name);
    if (!managed || !groupNodes || !groupNode) return "it is no longer in a group that Ballast manages";
    if (!groupNode.member.active) return undefined;
    const sizes = new Sizes(managed, realNodes, "any");
    // Where there is room for only some of the removals, the earliest go ahead.
    for (const earlier of this.running.keys()) {
      if (earlier === name) break;
      const other = groupNodes.get(earlier);
      if (other) sizes.take(other);
    }
    return groupNode.group.hold ?? managed.reserved.get(name) ?? sizes.objection(groupNode)?.text;
  }
}
