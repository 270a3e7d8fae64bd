import { explainFailure, isAwsError } from "../../aws/errors.ts";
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
import { instanceIdOf, isActive, longestLagMs } from "../groups/index.ts";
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

interface Case extends Membership {
  readonly node: Node;
  readonly notice: InterruptionNotice;
}

/** What this term has done about one node. */
interface Progress {
  running?: { readonly job: string; readonly life: AbortController };
  /** The notice that has been dealt with. A hook that is added to it reopens the case. */
  done?: string;
  doneAt?: number;
  backedOff?: { readonly job: string; readonly until: number };
  beatAt?: number;
  heldBy?: string;
}

/** Drains the nodes that bear a notice. All that a successor needs is on those nodes. */
export class InterruptionController {
  readonly #deps: InterruptionDeps;
  /** By node UID. */
  readonly #progress = new Map<string, Progress>();
  readonly #hookWrites = new KeyedMutex<string>();
  readonly #tasks = new Set<Promise<unknown>>();
  #nap: AbortController | undefined;

  constructor(deps: InterruptionDeps) {
    this.#deps = deps;
  }

  /** Looks every second while there are notices, and not at all otherwise. */
  async run(): Promise<void> {
    const { context, term, nodes, wake } = this.#deps;
    const unsubscribe = nodes.onChange((now, before) => {
      if (now?.annotations[interruptionAnnotation] === before?.annotations[interruptionAnnotation]) return;
      this.#nap?.abort();
      wake();
    });
    while (!term.signal.aborted) {
      this.#nap = childAbortController(term.signal);
      const noticed = nodes.values().filter(isInterrupted);
      this.#tendAll(noticed);
      await sleep(context.clock, noticed.length > 0 ? seconds(1) : Number.POSITIVE_INFINITY, this.#nap.signal);
      this.#nap.abort();
    }
    unsubscribe();
    await Promise.all(this.#tasks);
  }

  #tendAll(noticed: readonly Node[]): void {
    const { groups, term, nodes } = this.#deps;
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
      if (member && notice) this.#tend({ node, notice, ...member });
      else if (member) problems.push(unreadable(node));
    }
    term.reporter.report("interruptions", problems);
  }

  #tend(found: Case): void {
    const { context, pods, options, term, hasRoom } = this.#deps;
    const { node, notice, instance } = found;
    const now = context.clock.now();
    const progress = this.#progress.get(node.uid) ?? {};
    this.#progress.set(node.uid, progress);
    if (progress.done === formatNotice(notice)) {
      this.#lapseIfBack(found, progress);
      return;
    }
    this.#beat(found, progress);
    const others = [...this.#progress.values()].filter((other) => other !== progress && other.running).length;
    const plan = planDrain(notice, {
      now,
      node,
      pods: () => pods.values().filter(({ nodeName }) => nodeName === node.name),
      isActive: isActive(instance),
      hookMs: options("max-lifecycle-hook-time"),
      hasRoom: progress.running !== undefined || hasRoom(node.name),
      hasSlot: progress.running !== undefined || others < Math.max(1, options("max-drain-parallelism")),
    });
    const job = `${plan.pace} ${formatNotice(notice)}`;
    if (progress.running) {
      if (progress.running.job !== job) progress.running.life.abort();
    } else if (plan.pace === "held") {
      if (progress.heldBy !== plan.why)
        term.reporter.note(nodeRef(node), "InterruptionWaiting", `Not drained yet, as ${plan.why}.`);
      progress.heldBy = plan.why;
      if (canWait(notice) && hasTaint(node, deletionTaint)) this.#track(untaintAndUncordon(term.kube, node));
    } else if (progress.backedOff?.job !== job || now >= progress.backedOff.until) {
      this.#start(found, progress, job, plan.pace);
    }
  }

  /** An instance that is in service after it was let go is back from a warm pool, or was never terminated. */
  #lapseIfBack(found: Case, progress: Progress): void {
    const isBack =
      isActive(found.instance) && this.#deps.context.clock.now() - (progress.doneAt ?? 0) > 2 * longestLagMs;
    if (!isBack || progress.running) return;
    if (canWait(found.notice)) progress.done = undefined;
    else this.#start(found, progress, "back", "lapsed");
  }

  #start(found: Case, progress: Progress, job: string, pace: "orderly" | "rushed" | "lapsed"): void {
    const { context, term, options } = this.#deps;
    const life = childAbortController(term.signal);
    progress.running = { job, life };
    const work = pace === "lapsed" ? this.#lapse(found) : this.#evacuate(found, progress, pace, life.signal);
    const ended = work.catch(async (error: unknown) => {
      if (life.signal.aborted) return;
      const reopens = pace === "orderly" && canWait(found.notice);
      const isDenied = isAwsError(error) && error.kind === "denied";
      const restMs = reopens || isDenied ? options("unremovable-node-recheck-timeout") : retryMs;
      progress.backedOff = { job, until: context.clock.now() + restMs };
      this.#warn(found.node, "Its drain is tried again later", error);
      if (reopens) await untaintAndUncordon(term.kube, found.node);
    });
    this.#track(
      ended.finally(() => {
        life.abort();
        progress.running = undefined;
        this.#nap?.abort();
      }),
    );
  }

  async #evacuate(found: Case, progress: Progress, pace: "orderly" | "rushed", signal: AbortSignal): Promise<void> {
    const { context, removals, groups, hasRoom, term } = this.#deps;
    const { node, notice, group, instance } = found;
    const why = describeNotice(notice, node.name);
    const drain = {
      ...(await removals.takeOver(node, instance.id, { why, signal })),
      hasRoom: () => hasRoom(node.name),
    };
    try {
      const [now, end] = [context.clock.now(), notice.deadline - marginMs];
      if (pace === "orderly") await drainGracefully(drain, canWait(notice));
      else await drainByDeadline(drain, end > now ? end : now + overtimeMs);
      signal.throwIfAborted();
      await this.#hookWrites.take(node.uid, async () => {
        if (notice.hooks.length === 0) {
          // Lowering the desired capacity would make Auto Scaling's own replacement one too many.
          const replace =
            notice.kind === "spot" && groups.listing.groups.some((each) => each.name === group && each.replacesSpot);
          await removals.retire(node, {
            group,
            instanceId: instance.id,
            replace,
            cause: { kind: "demand", detail: why },
          });
        } else if (isHeld((await groups.read(group))?.instances.find(({ id }) => id === instance.id))) {
          for (const hold of lifecycleActionsOf(found))
            await completeLifecycleAction(this.#deps, hold, `the drain of node ${node.name} has ended`);
        }
        progress.done = formatNotice(notice);
        progress.doneAt = context.clock.now();
      });
      term.reporter.note(nodeRef(node), "InterruptionHandled", "Its drain has ended, and its instance is let go.");
    } finally {
      drain.targets.close();
    }
  }

  /** Scale-down then reopens the node, as it does any that was left tainted. */
  async #lapse({ node }: Case): Promise<void> {
    const { term, nodes } = this.#deps;
    const written = await edit(term.kube, node, () => ({ annotations: { [interruptionAnnotation]: null } }));
    term.reporter.note(nodeRef(node), "InterruptionLapsed", "It has outlived its deadline, and so stays in service.");
    await nodes.seen(written?.metadata.resourceVersion);
  }

  #beat(found: Case, progress: Progress): void {
    const now = this.#deps.context.clock.now();
    if (!isHeld(found.instance) || now > found.notice.deadline) return;
    // A node that was drained beforehand is done before the first is due.
    progress.beatAt ??= now + seconds(1);
    if (now < progress.beatAt) return;
    progress.beatAt = now + heartbeatMs;
    const beats = this.#hookWrites.take(found.node.uid, async () => {
      if (progress.done === formatNotice(found.notice)) return;
      for (const hold of lifecycleActionsOf(found)) await recordHeartbeat(this.#deps, hold);
    });
    this.#track(beats.catch((error: unknown) => this.#warn(found.node, "Its termination hook may time out", error)));
  }

  #warn(node: Node, consequence: string, error: unknown): void {
    const why = isAwsError(error) ? describeProblem(explainFailure(error)) : `${messageOf(error).replace(/\.$/, "")}.`;
    this.#deps.term.reporter.warn(nodeRef(node), "InterruptionFailed", `${consequence}: ${why}`);
  }

  #track(work: Promise<unknown>): void {
    const task = work
      .catch((error: unknown) => this.#deps.context.log.warn({ error: messageOf(error) }, "could not reopen a node"))
      .finally(() => this.#tasks.delete(task));
    this.#tasks.add(task);
  }
}

function lifecycleActionsOf({ node, notice, group, instance }: Case): LifecycleAction[] {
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
