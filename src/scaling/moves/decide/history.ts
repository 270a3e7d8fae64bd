// What earlier moves and interruptions mean for the next ones.

import { type BackoffOptions, backoffDelay } from "../../../common/backoff.ts";
import { digestOf } from "../../../common/digest.ts";
import type { UnremovableReason } from "../../down/decide/unremovable-reason.ts";
import { noticeOn } from "../../groups/decide/interruption-notice.ts";
import { type LaunchOptions, revisionOf } from "../../launches/decide/input.ts";
import { dayMs, type GroupBackoff } from "../../launches/decide/record.ts";
import type { TrackedLaunches } from "../../launches/decide/track.ts";
import type { Step } from "./input.ts";
import type { MoveHistory } from "./move.ts";
import type { MoveBackoff, MoveRecord } from "./record.ts";

const hourMs = 3_600_000;
const mostBackoffs = 300;
const mostWorkloads = 1000;
const longestWhy = 400;

/** Changes when a group would launch something else. Undefined while that is unknown. */
export function launchRevisionOf({ up, groups, images }: Step, group: string): string | undefined {
  const revision = revisionOf(up, group);
  const ofSources = groups.get(group)?.group.offerings.flatMap(({ source }) => images.ofSource.get(source.id) ?? []);
  return revision && digestOf([revision, ofSources]);
}

export interface Blame extends Pick<MoveBackoff, "of" | "key"> {
  /** `none` when it may be bad luck, and then only the first time. */
  readonly wait?: "none" | "longest";
}

/** Nothing waits for a move, so it is tried less often than a launch: by default after 10 minutes to 6 hours. */
export const delaysOf = ({ backoff }: LaunchOptions): BackoffOptions => ({
  baseMs: 2 * backoff.initialMs,
  maxMs: 12 * backoff.maxMs,
});

export function backOff(step: Step, { of, key, wait }: Blame, why: string): void {
  const { draft, down } = step;
  const earlier = draft.backoffs.find((each) => each.of === of && each.key === key);
  if (earlier && earlier.until > down.now && wait !== "longest") return;
  const count = (earlier?.count ?? 0) + 1;
  const delays = delaysOf(step.up.policy);
  const usualMs = wait === "none" && count === 1 ? 0 : backoffDelay(delays, count);
  const until = down.now + (wait === "longest" ? delays.maxMs : usualMs);
  const revision = of === "launch" ? launchRevisionOf(step, key) : undefined;
  draft.backoffs = draft.backoffs.filter((each) => each !== earlier).slice(1 - mostBackoffs);
  draft.backoffs.push({ of, key, revision, count, until, why: why.slice(0, longestWhy) });
}

export const backoffsOf = ({ draft, down }: Step, of: MoveBackoff["of"]): MoveBackoff[] =>
  draft.backoffs.filter((each) => each.of === of && each.until > down.now);

export function stamp(times: MoveRecord["moved"], keys: readonly string[], at: number): MoveRecord["moved"] {
  const kept = times.filter(({ key }) => !keys.includes(key));
  return [...kept, ...keys.map((key) => ({ key, at }))].slice(-mostWorkloads);
}

/** New nodes of the group have taken over from old ones. */
export function recordProof(step: Step, group: string): void {
  const { draft, down } = step;
  const proof = { group, revision: launchRevisionOf(step, group) ?? "", at: down.now };
  draft.proofs = [...draft.proofs.filter((each) => each.group !== group), proof];
  draft.backoffs = draft.backoffs.filter(({ of, key }) => of !== "launch" || key !== group);
}

export const isProven = (step: Step, group: string, withinMs = dayMs): boolean =>
  step.draft.proofs.some(
    (each) =>
      each.group === group && step.down.now - each.at < withinMs && each.revision === launchRevisionOf(step, group),
  );

export const consolidates = ({ options }: Step): boolean =>
  [...options.values()].some(({ consolidate }) => consolidate !== "off");

/** Drops what has expired, and notes the interruptions that nodes show. */
export function updateHistory(step: Step): void {
  const { draft, down, tracked, groupNodes } = step;
  const { now } = down;
  const stands = ({ key, revision }: MoveBackoff): boolean =>
    revision === undefined || (launchRevisionOf(step, key) ?? revision) === revision;
  draft.backoffs = draft.backoffs.filter((each) => now < each.until + dayMs && stands(each));
  draft.proofs = draft.proofs.filter(({ at }) => now - at < dayMs);
  draft.moved = draft.moved.filter(({ at }) => now - at < hourMs);
  draft.interruptions = draft.interruptions.filter(({ at }) => now - at < hourMs);
  draft.completed = draft.completed.filter((id) => tracked.record.launches.some((launch) => launch.id === id));
  for (const { node, group } of consolidates(step) ? groupNodes.values() : []) {
    const notice = noticeOn(node.annotations);
    if (notice?.kind !== "spot" || now - notice.deadline >= hourMs) continue;
    if (!draft.interruptions.some(({ key, at }) => key === group.name && at >= notice.deadline)) {
      draft.interruptions = stamp(draft.interruptions, [group.name], notice.deadline);
    }
  }
}

export function historyOf(step: Step): MoveHistory {
  const { moved, interruptions, proofs } = step.draft;
  return {
    backedOff: new Map(backoffsOf(step, "workload").map(({ key, why }) => [key, why])),
    movedAt: new Map(moved.map(({ key, at }) => [key, at])),
    interruptedAt: new Map(interruptions.map(({ key, at }) => [key, at])),
    // Spot capacity that was there within the hour is likely to be there still.
    spotProven: new Set(proofs.flatMap(({ group }) => (isProven(step, group, hourMs) ? [group] : []))),
  };
}

/** The launches as moves see them: with their own back-offs beside those of scale-up. */
export function trackedForMoves(step: Step): TrackedLaunches {
  const { tracked, down } = step;
  const own = backoffsOf(step, "launch").map(
    ({ key, count, until, why }): GroupBackoff => ({
      ...{ group: key, count, until, why },
      ...{ revision: "", at: down.now, code: "MoveFailed", padded: false },
    }),
  );
  return { ...tracked, record: { ...tracked.record, backoffs: [...own, ...tracked.record.backoffs] } };
}

/** The nodes that no move takes for a while, with those that scale-down itself leaves alone. */
export function backedOffNodes(step: Step): Map<string, { readonly reason: UnremovableReason }> {
  const backedOff = new Map(step.down.backedOff);
  const add = (name: string, why: string): void => {
    backedOff.set(name, { reason: { code: "RecentlyUnremovable", text: `a move was given up lately, as ${why}` } });
  };
  for (const { key, why } of backoffsOf(step, "removal")) {
    for (const { node } of step.groups.get(key)?.members ?? []) if (node) add(node.name, why);
  }
  for (const { key, why } of backoffsOf(step, "node")) add(key, why);
  return backedOff;
}
