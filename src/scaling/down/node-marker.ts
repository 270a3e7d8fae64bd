import { formatTime } from "../../api/time.ts";
import { type Clock, minutes } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import { type Logger, WarnOnce } from "../../common/log.ts";
import type { KubeClient } from "../../kube/client.ts";
import { formatJudge, judgeAnnotation, verdictAnnotation } from "../drain/decide/annotations.ts";
import { type Marks, mark } from "../drain/node-writes.ts";
import type { Node } from "../fit/index.ts";
import { candidateTaint, deletionTaint, hasTaint, stampOf } from "../fit/taints.ts";
import type { Plan } from "./decide/plan.ts";
import type { Reason } from "./decide/unremovable-reason.ts";

/** What a node should say of itself. */
export interface Notice {
  readonly node: Node;
  readonly verdict: string | undefined;
  /** Present when it should bear the soft taint. */
  readonly since?: number;
  /** The verdict may change with every pod that comes or goes. */
  readonly isVolatile?: boolean;
}

const volatile: readonly Reason["code"][] = [
  "NotUnderutilized",
  "BlockedByPod",
  "LastHealthyTarget",
  "NoPlaceToMovePods",
];

export function noticesOf({ waiting, kept }: Plan, softTaints: boolean): Notice[] {
  return [
    ...waiting.map(({ node, since, reason }) => ({
      node,
      verdict: `unneeded since ${formatTime(since)}, but ${reason.text}`,
      since: softTaints ? since : undefined,
    })),
    ...kept.map(({ node, reason }) => ({
      node,
      verdict: `kept: ${reason.text}`,
      isVolatile: volatile.includes(reason.code),
    })),
  ];
}

/** Blank notices for the nodes that bear the marks of this Lease's autoscaler, and that are in none of its groups any more. */
export function retractions(nodes: Iterable<Node>, managed: ReadonlyMap<string, unknown>, lease: string): Notice[] {
  const judge = formatJudge(lease);
  return [...nodes]
    .filter((node) => node.annotations[judgeAnnotation] === judge)
    .filter((node) => !managed.has(node.name) && !hasTaint(node, deletionTaint))
    .map((node) => ({ node, verdict: undefined }));
}

/** Every write to a Node wakes all who watch nodes, so one volatile verdict replaces another only this often. */
const rewordMs = minutes(5);
const writesPerPass = 50;

interface Write {
  readonly notice: Notice;
  readonly marks: Marks;
}

function showsTimer(node: Node, since: number | undefined): boolean {
  if (since === undefined) return !hasTaint(node, candidateTaint);
  return stampOf(node, candidateTaint) === since - (since % 1000);
}

/** Writes verdicts and soft taints on nodes, beside the loop and only where they differ. */
export class NoticeBoard {
  readonly #kube: KubeClient;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #softTaintsPerPass: number;
  readonly #judge: string;
  /** When each node got the volatile verdict that it shows, by UID. */
  readonly #writtenAt = new Map<string, number>();
  #writing: Promise<void> | undefined;
  readonly #warning = new WarnOnce();

  constructor(kube: KubeClient, context: { clock: Clock; log: Logger }, softTaintsPerPass: number, lease: string) {
    this.#kube = kube;
    this.#clock = context.clock;
    this.#log = context.log;
    this.#softTaintsPerPass = softTaintsPerPass;
    this.#judge = formatJudge(lease);
  }

  get writing(): Promise<void> | undefined {
    return this.#writing;
  }

  /** Does nothing while the last pass's writes go on: the next pass makes up for it. */
  post(notices: readonly Notice[]): void {
    if (this.#writing) return;
    const now = this.#clock.now();
    for (const [uid, at] of this.#writtenAt) if (now - at >= rewordMs) this.#writtenAt.delete(uid);
    const writes = this.#differences(notices);
    if (writes.length === 0) return;
    this.#writing = this.#write(writes).finally(() => {
      this.#writing = undefined;
    });
  }

  #differences(notices: readonly Notice[]): Write[] {
    const taints: Write[] = [];
    const words: Write[] = [];
    for (const notice of notices) {
      const { node, verdict, since } = notice;
      const marks = this.#wordsFor(notice);
      const retaints = !showsTimer(node, since);
      // A soft taint that outlived the judge's name would never be taken off.
      const mustWait = retaints && verdict === undefined;
      if (retaints && taints.length < (this.#softTaintsPerPass || writesPerPass)) {
        taints.push({ notice, marks: { ...marks, candidateSince: since ?? null } });
      } else if (marks && !mustWait && words.length < writesPerPass) words.push({ notice, marks });
    }
    return [...taints, ...words];
  }

  /** Nothing when the node shows them already. */
  #wordsFor({ node, verdict, isVolatile }: Notice): Marks | undefined {
    const shown = node.annotations[verdictAnnotation];
    const judge = verdict === undefined ? undefined : this.#judge;
    const isTooSoon = isVolatile && shown !== undefined && this.#writtenAt.has(node.uid);
    const isShown = (shown === verdict || isTooSoon) && node.annotations[judgeAnnotation] === judge;
    return isShown ? undefined : { verdict: verdict ?? null, judge: judge ?? null };
  }

  async #write(writes: readonly Write[]): Promise<void> {
    for (const { notice, marks } of writes) {
      const { node, isVolatile } = notice;
      try {
        await mark(this.#kube, node, marks);
        if (isVolatile) this.#writtenAt.set(node.uid, this.#clock.now());
        else this.#writtenAt.delete(node.uid);
      } catch (error) {
        const level = this.#warning.levelFor(messageOf(error).replaceAll(node.name, ""));
        this.#log[level]({ node: node.name, error: messageOf(error) }, "could not mark a node");
      }
    }
  }
}
