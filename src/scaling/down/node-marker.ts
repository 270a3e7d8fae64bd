import { formatTime } from "../../api/time.ts";
import { minutes } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import { WarnOnce } from "../../common/log.ts";
import { formatScaleDownBy, scaleDownAnnotation, scaleDownByAnnotation } from "../drain/decide/annotations.ts";
import { type Marks, mark } from "../drain/node-writes.ts";
import type { Node } from "../fit/index.ts";
import { candidateTaint, deletionTaint, hasTaint, stampOf } from "../fit/taints.ts";
import type { ScaleDownPlan } from "./decide/plan.ts";
import type { UnremovableReason } from "./decide/unremovable-reason.ts";
import type { ScaleDownDeps } from "./deps.ts";

/** What a node should say of itself. */
interface NodeMark {
  readonly node: Node;
  readonly status: string | undefined;
  /** Present when it should have the soft taint. */
  readonly since?: number;
  /** It is next in a move, and is to be cordoned. */
  readonly cordon?: boolean;
  /** The status may change with every pod that comes or goes. */
  readonly isVolatile?: boolean;
}

const volatile: readonly UnremovableReason["code"][] = [
  "NotUnderutilized",
  "BlockedByPod",
  "LastHealthyTarget",
  "NoPlaceToMovePods",
  "NoSaving",
  "SavingTooSmall",
  "SavingNotHeldLongEnough",
  "NoReplacement",
  "SpreadWouldBeLost",
];

export function marksOf({ waiting, kept }: ScaleDownPlan, softTaints: boolean, cordons = false): NodeMark[] {
  return [
    ...waiting.map(({ node, since, reason, move }) => ({
      node,
      status: `${move ? `to be removed because ${move.cause}` : `unneeded since ${formatTime(since)}`}, but ${reason.text}`,
      since: softTaints ? since : undefined,
      cordon: cordons && move?.closes,
    })),
    ...kept.map(({ node, reason, move }) => ({
      node,
      since: softTaints && move?.closes ? move.since : undefined,
      cordon: cordons && move?.closes,
      status: `kept: ${reason.text}`,
      isVolatile: volatile.includes(reason.code),
    })),
  ];
}

/** Clears what this Lease's autoscaler wrote on nodes that are in none of its groups any more. */
export function staleMarks(nodes: Iterable<Node>, managed: ReadonlyMap<string, unknown>, lease: string): NodeMark[] {
  const writer = formatScaleDownBy(lease);
  return [...nodes]
    .filter((node) => node.annotations[scaleDownByAnnotation] === writer)
    .filter((node) => !managed.has(node.name) && !hasTaint(node, deletionTaint))
    .map((node) => ({ node, status: undefined }));
}

/** Every write to a Node wakes all who watch nodes, so one volatile status replaces another only this often. */
const rewordMs = minutes(5);
const writesPerIteration = 50;

type MarkerDeps = Pick<ScaleDownDeps, "kube" | "clock" | "log" | "policy" | "lease">;

interface Write {
  readonly nodeMark: NodeMark;
  readonly marks: Marks;
}

function showsTimer(node: Node, since: number | undefined): boolean {
  if (since === undefined) return !hasTaint(node, candidateTaint);
  return stampOf(node, candidateTaint) === since - (since % 1000);
}

/** Writes status annotations and soft taints on nodes, beside the loop and only where they differ. */
export class NodeMarker {
  readonly #deps: MarkerDeps;
  readonly #writer: string;
  /** When each node got the volatile status that it shows, by UID. */
  readonly #writtenAt = new Map<string, number>();
  #writing: Promise<void> | undefined;
  readonly #warning = new WarnOnce();

  constructor(deps: MarkerDeps) {
    this.#deps = deps;
    this.#writer = formatScaleDownBy(deps.lease);
  }

  get writing(): Promise<void> | undefined {
    return this.#writing;
  }

  /** Does nothing while the last iteration's writes continue: the next one makes up for it. */
  post(desired: readonly NodeMark[]): void {
    if (this.#writing) return;
    const now = this.#deps.clock.now();
    for (const [uid, at] of this.#writtenAt) if (now - at >= rewordMs) this.#writtenAt.delete(uid);
    const writes = this.#differences(desired);
    if (writes.length === 0) return;
    this.#writing = this.#write(writes).finally(() => {
      this.#writing = undefined;
    });
  }

  #differences(desired: readonly NodeMark[]): Write[] {
    const taints: Write[] = [];
    const words: Write[] = [];
    for (const nodeMark of desired) {
      const { node, status, since } = nodeMark;
      const marks = this.#wordsFor(nodeMark);
      const retaints = !showsTimer(node, since);
      // A soft taint that outlived the writer's name would never be taken off.
      const mustWait = retaints && status === undefined;
      if (nodeMark.cordon && !node.unschedulable) taints.unshift({ nodeMark, marks: { ...marks, cordon: true } });
      else if (retaints && taints.length < (this.#deps.policy.softTaintsPerIteration || writesPerIteration)) {
        taints.push({ nodeMark, marks: { ...marks, candidateSince: since ?? null } });
      } else if (marks && !mustWait && words.length < writesPerIteration) words.push({ nodeMark, marks });
    }
    return [...taints, ...words];
  }

  /** Nothing when the node shows them already. */
  #wordsFor({ node, status, isVolatile }: NodeMark): Marks | undefined {
    const shown = node.annotations[scaleDownAnnotation];
    const writer = status === undefined ? undefined : this.#writer;
    const isTooSoon = isVolatile && shown !== undefined && this.#writtenAt.has(node.uid);
    const isShown = (shown === status || isTooSoon) && node.annotations[scaleDownByAnnotation] === writer;
    return isShown ? undefined : { status: status ?? null, writer: writer ?? null };
  }

  async #write(writes: readonly Write[]): Promise<void> {
    for (const { nodeMark, marks } of writes) {
      const { node, isVolatile } = nodeMark;
      try {
        await mark(this.#deps.kube, node, marks);
        if (isVolatile) this.#writtenAt.set(node.uid, this.#deps.clock.now());
        else this.#writtenAt.delete(node.uid);
      } catch (error) {
        const level = this.#warning.levelFor(messageOf(error).replaceAll(node.name, ""));
        this.#deps.log[level]({ node: node.name, error: messageOf(error) }, "could not mark a node");
      }
    }
  }
}
