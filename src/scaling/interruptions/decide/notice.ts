// A warning, as it is kept on its Node, and what is to be done about it.

import { keyOf } from "../../../api/ref.ts";
import { formatTime } from "../../../api/time.ts";
import { pausedAnnotation } from "../../../api/well-known.ts";
import { unique } from "../../../common/collections.ts";
import { isSwitchedOn } from "../../drain/decide/annotations.ts";
import type { Node, Pod } from "../../fit/index.ts";
import { needsEviction, runsToCompletion } from "../../fit/simulate-drain.ts";
import { deletionTaint, hasTaint } from "../../fit/taints.ts";
import type { InterruptionNotice } from "../../groups/decide/interruption-notice.ts";
import type { InterruptionEvent } from "./messages.ts";

const minuteMs = 60_000;
const hourMs = 60 * minuteMs;
const spotNoticeMs = 2 * minuteMs;
/** With less time than this, evictions no longer wait for targets to drain. */
const rushMs = 3 * minuteMs;
/** What is set aside for a drain that waits for its targets, when its pods still lack room. */
const orderlyDrainMs = 10 * minuteMs;
/** A node that outlives its deadline by this much was not taken after all. */
const expiryMs = 10 * minuteMs;
const mostHooks = 10;

/** Nothing for a warning whose time has come and gone. */
export function noticeOf(warning: InterruptionEvent, now: number, hookMs: number): InterruptionNotice | undefined {
  const { kind } = warning;
  switch (kind) {
    case "spot": {
      const deadline = warning.at + spotNoticeMs;
      return now > deadline + minuteMs ? undefined : { kind, deadline, hooks: [] };
    }
    case "termination":
      return { kind, deadline: warning.at + hookMs, hooks: [warning.hook] };
    case "maintenance": {
      const { startsAt = now + 24 * hourMs, endsAt = Number.POSITIVE_INFINITY } = warning;
      return endsAt < now ? undefined : { kind, deadline: startsAt > now ? startsAt : now + hourMs, hooks: [] };
    }
  }
}

/** The earlier deadline holds, so a repeated message changes nothing. */
export function merged(known: InterruptionNotice | undefined, news: InterruptionNotice): InterruptionNotice {
  const { kind, deadline } = known && known.deadline <= news.deadline ? known : news;
  return { kind, deadline, hooks: unique([...(known?.hooks ?? []), ...news.hooks]).slice(0, mostHooks) };
}

/** A clause. */
export function describeNotice({ kind, deadline }: InterruptionNotice, node: string): string {
  const time = formatTime(deadline);
  if (kind === "spot") return `AWS reclaims the Spot instance of node ${node} at ${time}`;
  return kind === "maintenance"
    ? `AWS has scheduled maintenance of node ${node} for ${time}`
    : `Auto Scaling is terminating node ${node}`;
}

/** The node may keep serving for now, so its drain can wait, or be undone and tried again. */
export const canWait = ({ kind, hooks }: InterruptionNotice): boolean => kind === "maintenance" && hooks.length === 0;

interface DrainPlanInput {
  readonly now: number;
  readonly node: Node;
  readonly pods: () => readonly Pod[];
  /** Its group still counts it. */
  readonly isActive: boolean;
  /** Its pods fit on nodes that are Ready. */
  readonly hasRoom: boolean;
  /** `--max-drain-parallelism` allows its drain. */
  readonly hasSlot: boolean;
  /** `--max-lifecycle-hook-time`. */
  readonly hookMs: number;
}

type DrainPlan =
  | { readonly pace: "orderly" | "rushed" }
  | { readonly pace: "expired" }
  /** `why` is a clause. */
  | { readonly pace: "held"; readonly why: string };

export function planDrain(
  notice: InterruptionNotice,
  { now, node, pods, isActive, hasRoom, hasSlot, hookMs }: DrainPlanInput,
): DrainPlan {
  const leftMs = notice.deadline - now;
  if (isActive && leftMs < -expiryMs) return { pace: "expired" };
  if (isSwitchedOn(node.annotations, pausedAnnotation)) return { pace: "held", why: "it is annotated ballast/paused" };
  if (leftMs <= rushMs) return { pace: "rushed" };
  if (hasTaint(node, deletionTaint)) return { pace: "orderly" };
  // The pods of a node that is down serve nobody, and lose nothing by waiting as pending pods.
  const mayAwaitRoom = node.ready && leftMs > Math.min(orderlyDrainMs, canWait(notice) ? hourMs : hookMs / 3);
  if (!hasRoom && mayAwaitRoom) return { pace: "held", why: "its pods have no room elsewhere yet" };
  if (!canWait(notice)) return { pace: "orderly" };
  if (!hasSlot) return { pace: "held", why: "--max-drain-parallelism allows no more drains" };
  if (leftMs <= hourMs) return { pace: "orderly" };
  const keeper = pods().find(
    (pod) => needsEviction(pod, now) && (pod.traits.safeToEvict === "false" || runsToCompletion(pod)),
  );
  return keeper ? { pace: "held", why: `pod ${keyOf(keeper)} asks not to be evicted` } : { pace: "orderly" };
}
