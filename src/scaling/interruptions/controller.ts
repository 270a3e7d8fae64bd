import { instanceIdOf } from "../../api/provider-id.ts";
import { isAwsError } from "../../aws/errors.ts";
import { explainError } from "../../changes/failure.ts";
import { describeProblem, type Problem } from "../../changes/problem.ts";
import { childAbortController, seconds, sleep } from "../../common/clock.ts";
import { command } from "../../common/command.ts";
import { messageOf } from "../../common/errors.ts";
import { KeyedMutex } from "../../common/keyed-mutex.ts";
import { edit, untaintAndUncordon } from "../drain/node-writes.ts";
import type { Node } from "../fit/index.ts";
import { nodeRef } from "../fit/objects.ts";
import { deletionTaint, hasTaint } from "../fit/taints.ts";
import {
  formatNotice,
  type InterruptionNotice,
  interruptionAnnotation,
  isInterrupted,
  noticeOn,
} from "../groups/decide/interruption-notice.ts";
import { isActive, longestLagMs } from "../groups/index.ts";
import { canWait, describeNotice, planDrain } from "./decide/notice.ts";
import { type InterruptionDeps, type Membership, membershipOf } from "./deps.ts";
import { drainByDeadline, drainGracefully } from "./drains.ts";
import { completeLifecycleAction, isHeld, type LifecycleAction, recordHeartbeat } from "./hooks.ts";

/** No hook times out in under 30 seconds. */
const heartbeatMs = seconds(20);
const retryMs = seconds(5);
/** Left for the termination, or for completing the hook. */
const marginMs = seconds(3);
/** For a drain that begins after its deadline, on a node that is evidently still there. */
const overtimeMs = seconds(30);

interface InterruptedNode extends Membership {
  readonly node: Node;
  readonly notice: InterruptionNotice;
}

/** What this leader has done about one node. */
interface Progress {
  running?: { readonly job: string; readonly life: AbortController };
  /** The notice that has been dealt with. A hook that is added to it reopens the case. */
  done?: string;
  doneAt?: number;
  backedOff?: { readonly job: string; readonly until: number };
  beatAt?: number;
  heldBy?: string;
}

/** Drains the nodes that have a notice. All that a successor needs is on those nodes. */
export class InterruptionController {
  readonly #deps: InterruptionDeps;
  /** By node UID. */
  readonly #progress = new Map<string, Progress>();
  readonly #hookWrites = new KeyedMutex<string>();
  /** Each termination may use up the room above a minimum, so they are decided one at a time. */
  readonly #terminations = new KeyedMutex<"all">();
  readonly #tasks = new Set<Promise<unknown>>();
  #pause: AbortController | undefined;

  constructor(deps: InterruptionDeps) {
    this.#deps = deps;
  }

  /** Looks every second while there are notices, and not at all otherwise. */
  async run(): Promise<void> {
    const { signal, clock, nodes, wake } = this.#deps;
    const unsubscribe = nodes.onChange((now, before) => {
      if (now?.annotations[interruptionAnnotation] === before?.annotations[interruptionAnnotation]) return;
      this.#pause?.abort();
      wake(true);
    });
    while (!signal.aborted) {
      this.#pause = childAbortController(signal);
      const noticed = nodes.values().filter(isInterrupted);
      this.#reconcileAll(noticed);
      await sleep(clock, noticed.length > 0 ? seconds(1) : Number.POSITIVE_INFINITY, this.#pause.signal);
      this.#pause.abort();
    }
    unsubscribe();
    await Promise.all(this.#tasks);
  }

  #reconcileAll(noticed: readonly Node[]): void {
    const { reporter, groups, nodes } = this.#deps;
    for (const [uid, { running }] of this.#progress) {
      if (noticed.some((node) => node.uid === uid)) continue;
      // Someone took the notice off. If the Node itself is gone, a hook may still be waiting for the drain to end.
      if (nodes.values().some((node) => node.uid === uid)) running?.life.abort();
      this.#progress.delete(uid);
    }
    const known = noticed.length > 0 ? groups.listing.groups : [];
    const problems: Problem[] = [];
    for (const node of noticed) {
      const [notice, member] = [noticeOn(node.annotations), membershipOf(known, instanceIdOf(node.providerId))];
      if (member && notice) this.#reconcile({ node, notice, ...member });
      else if (member) problems.push(unreadable(node));
    }
    reporter.report("interruptions", problems);
  }

  #reconcile(found: InterruptedNode): void {
    const { clock, reporter, kube, pods, options, policy, hasRoom } = this.#deps;
    const { node, notice, instance } = found;
    const now = clock.now();
    const progress = this.#progress.get(node.uid) ?? {};
    this.#progress.set(node.uid, progress);
    if (progress.done === formatNotice(notice)) {
      this.#expireIfBack(found, progress);
      return;
    }
    this.#heartbeat(found, progress);
    const others = [...this.#progress.values()].filter((other) => other !== progress && other.running).length;
    const plan = planDrain(notice, {
      now,
      node,
      pods: () => pods.values().filter(({ nodeName }) => nodeName === node.name),
      isActive: isActive(instance),
      hookMs: options("max-lifecycle-hook-time"),
      hasRoom: progress.running !== undefined || hasRoom(node.name),
      hasSlot: progress.running !== undefined || others < Math.max(1, policy.mostDrains),
    });
    const job = `${plan.pace} ${formatNotice(notice)}`;
    if (progress.running) {
      if (progress.running.job !== job) progress.running.life.abort();
    } else if (plan.pace === "held") {
      if (progress.heldBy !== plan.why)
        reporter.note(nodeRef(node), "InterruptionWaiting", `Not drained yet, as ${plan.why}.`);
      progress.heldBy = plan.why;
      if (canWait(notice) && hasTaint(node, deletionTaint)) this.#track(untaintAndUncordon(kube, node));
    } else if (progress.backedOff?.job !== job || now >= progress.backedOff.until) {
      this.#start(found, progress, job, plan.pace);
    }
  }

  /** An instance that is in service after it was released is back from a warm pool, or was never terminated. */
  #expireIfBack(found: InterruptedNode, progress: Progress): void {
    const isBack = isActive(found.instance) && this.#deps.clock.now() - (progress.doneAt ?? 0) > 2 * longestLagMs;
    if (!isBack || progress.running) return;
    if (canWait(found.notice)) progress.done = undefined;
    else this.#start(found, progress, "back", "expired");
  }

  #start(found: InterruptedNode, progress: Progress, job: string, pace: "orderly" | "rushed" | "expired"): void {
    const { signal, clock, kube, policy } = this.#deps;
    const life = childAbortController(signal);
    progress.running = { job, life };
    const work = pace === "expired" ? this.#expire(found) : this.#drain(found, progress, pace, life.signal);
    const ended = work.catch(async (error: unknown) => {
      if (life.signal.aborted) return;
      const reopens = pace === "orderly" && canWait(found.notice);
      const isDenied = isAwsError(error) && error.kind === "denied";
      const delayMs = reopens || isDenied ? policy.recheckMs : retryMs;
      progress.backedOff = { job, until: clock.now() + delayMs };
      this.#warn(found.node, "Its drain is tried again later", error);
      if (reopens) await untaintAndUncordon(kube, found.node);
    });
    this.#track(
      ended.finally(() => {
        life.abort();
        progress.running = undefined;
        this.#pause?.abort();
      }),
    );
  }

  #drain(found: InterruptedNode, progress: Progress, pace: "orderly" | "rushed", signal: AbortSignal): Promise<void> {
    const { clock, drainer, hasRoom, reporter } = this.#deps;
    const { node, notice, instance } = found;
    const why = describeNotice(notice, node.name);
    return drainer.takeOver({ node, instanceId: instance.id, why }, signal, async (begun) => {
      const drain = { ...begun, hasRoom: () => hasRoom(node.name) };
      const [now, end] = [clock.now(), notice.deadline - marginMs];
      if (pace === "orderly") await drainGracefully(drain, canWait(notice));
      else await drainByDeadline(drain, end > now ? end : now + overtimeMs);
      signal.throwIfAborted();
      await this.#hookWrites.run(node.uid, async () => {
        await (notice.hooks.length === 0 ? this.#terminate(found, why) : this.#completeHooks(found));
        progress.done = formatNotice(notice);
        progress.doneAt = clock.now();
      });
      reporter.note(nodeRef(node), "InterruptionHandled", "Its drain has ended, and its instance is released.");
    });
  }

  #terminate({ node, notice, group, instance }: InterruptedNode, detail: string): Promise<void> {
    const { groups, drainer, mayShrinkBy, wake } = this.#deps;
    // Lowering the desired capacity would make Auto Scaling's own replacement one too many.
    const isReplaced =
      notice.kind === "spot" && groups.listing.groups.some((each) => each.name === group && each.replacesSpot);
    return this.#terminations.run("all", async () => {
      const replace = isReplaced || !mayShrinkBy(node.name);
      await drainer.terminate(node, { group, instanceId: instance.id, replace, cause: { kind: "demand", detail } });
      wake();
    });
  }

  async #completeHooks(found: InterruptedNode): Promise<void> {
    const { node, group, instance } = found;
    if (!isHeld((await this.#deps.groups.read(group))?.instances.find(({ id }) => id === instance.id))) return;
    for (const action of lifecycleActionsOf(found)) {
      await completeLifecycleAction(this.#deps, action, `the drain of node ${node.name} has ended`);
    }
  }

  /** Scale-down then reopens the node, as it does any that was left tainted. */
  async #expire({ node }: InterruptedNode): Promise<void> {
    const { kube, reporter, nodes } = this.#deps;
    const written = await edit(kube, node, () => ({ annotations: { [interruptionAnnotation]: null } }));
    reporter.note(nodeRef(node), "InterruptionLapsed", "It has outlived its deadline, and so stays in service.");
    await nodes.seen(written?.metadata.resourceVersion);
  }

  #heartbeat(found: InterruptedNode, progress: Progress): void {
    const now = this.#deps.clock.now();
    if (!isHeld(found.instance) || now > found.notice.deadline) return;
    // A node that was drained beforehand is done before the first is due.
    progress.beatAt ??= now + seconds(1);
    if (now < progress.beatAt) return;
    progress.beatAt = now + heartbeatMs;
    const beats = this.#hookWrites.run(found.node.uid, async () => {
      if (progress.done === formatNotice(found.notice)) return;
      for (const action of lifecycleActionsOf(found)) await recordHeartbeat(this.#deps, action);
    });
    this.#track(beats.catch((error: unknown) => this.#warn(found.node, "Its termination hook may time out", error)));
  }

  #warn(node: Node, consequence: string, error: unknown): void {
    const why = describeProblem(explainError(error));
    this.#deps.reporter.warn(nodeRef(node), "InterruptionFailed", `${consequence}: ${why}`);
  }

  #track(work: Promise<unknown>): void {
    const task = work
      .catch((error: unknown) => this.#deps.log.warn({ error: messageOf(error) }, "could not reopen a node"))
      .finally(() => this.#tasks.delete(task));
    this.#tasks.add(task);
  }
}

function lifecycleActionsOf({ node, notice, group, instance }: InterruptedNode): LifecycleAction[] {
  return notice.hooks.map((hook) => ({ group, instanceId: instance.id, hook, subject: nodeRef(node) }));
}

function unreadable(node: Node): Problem {
  return {
    code: "InvalidAnnotation",
    subject: nodeRef(node),
    evidence: `The annotation ${interruptionAnnotation} is not in a form that this version writes, so the node is not drained.`,
    remedy: [
      "Drain it yourself, or remove the annotation: ",
      command("kubectl", "annotate", "node", node.name, `${interruptionAnnotation}-`),
    ],
  };
}
