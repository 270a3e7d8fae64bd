import { backoffDelay } from "../../../common/backoff.ts";
import { type LaunchInput, type LaunchOptions, revisionOf } from "./input.ts";
import { dayMs, type GroupBackoff, isForMove, type Launch, type RecordDraft, type WorkloadBackoff } from "./record.ts";

export type BackoffInput = Pick<LaunchInput, "now" | "policy" | "templates">;

const longestWhy = 400;
const mostPenalties = 200;

/** Failures during a pause belong to the attempt that began it, and do not lengthen it. */
export function backOff(
  draft: RecordDraft,
  failure: Omit<GroupBackoff, "count" | "until">,
  { initialMs, maxMs }: LaunchOptions["backoff"],
  pauses = true,
): void {
  const earlier = draft.backoffs.find(({ group, zone }) => group === failure.group && zone === failure.zone);
  if (earlier && earlier.until > failure.at) return;
  const count = (earlier?.count ?? 0) + (pauses ? 1 : 0);
  draft.backoffs = draft.backoffs.filter((other) => other !== earlier).slice(1 - mostPenalties);
  draft.backoffs.push({
    ...failure,
    why: failure.why.slice(0, longestWhy),
    padded: failure.padded || earlier?.padded === true,
    count,
    until: failure.at + (pauses ? backoffDelay({ baseMs: initialMs, maxMs }, count) : 0),
  });
}

interface FruitlessLaunch extends Omit<WorkloadBackoff, "count" | "until"> {
  /** Launches that were already open when the last back-off began share it. */
  readonly openedAt: number;
  /** It may be bad luck, as when Spot takes a young node, so the first such launch costs no time. */
  readonly excusable: boolean;
}

export function backOffWorkload(
  draft: RecordDraft,
  { openedAt, excusable, ...fruitless }: FruitlessLaunch,
  policy: LaunchOptions,
): void {
  const earlier = draft.strikes.find(({ group, demand }) => group === fruitless.group && demand === fruitless.demand);
  if (earlier && earlier.at > openedAt) return;
  const count = (earlier?.count ?? 0) + 1;
  const { initialMs, maxMs, resetMs } = policy.backoff;
  const pauseMs = excusable && count === 1 ? 0 : backoffDelay({ baseMs: initialMs, maxMs }, count);
  const overdraft = count - policy.maxFruitless;
  const waitMs =
    overdraft < 0 ? pauseMs : backoffDelay({ baseMs: resetMs, maxMs: Math.max(resetMs, dayMs) }, overdraft + 1);
  draft.strikes = draft.strikes.filter((other) => other !== earlier).slice(1 - mostPenalties);
  draft.strikes.push({ ...fruitless, why: fruitless.why.slice(0, longestWhy), count, until: fruitless.at + waitMs });
}

export interface BackoffCause {
  readonly code: string;
  readonly why: string;
  /** Empty for the whole group. */
  readonly zones: readonly string[];
  readonly padded?: boolean;
}

/** The failure of a move's launch is recorded, but pauses nothing: moves back off by themselves, and pods still need nodes. */
export function backOffGroup(
  draft: RecordDraft,
  input: BackoffInput,
  { group, id = "" }: { readonly group: string; readonly id?: Launch["id"] | undefined },
  { code, why, zones, padded = false }: BackoffCause,
): void {
  const revision = revisionOf(input, group) ?? "";
  for (const zone of zones.length > 0 ? zones : [undefined]) {
    backOff(
      draft,
      { group, zone, revision, code, why, padded, at: input.now },
      input.policy.backoff,
      !isForMove({ id }),
    );
  }
}
