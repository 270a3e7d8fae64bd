import { keyOf } from "../../api/ref.ts";
import type { Problem } from "../../changes/problem.ts";
import { minutes } from "../../common/clock.ts";
import { NotVisibleYet } from "../cloud/read-stack.ts";
import type { LiveBinding } from "../diff/step.ts";
import type { LiveStack } from "../model/live.ts";
import type { ApplyOutcome } from "./decide/outcome.ts";
import type { PlanState, StackPlan } from "./decide/plan.ts";

/** What a leader knows of one stack between reconciles. Unlike the stored record, a restart forgets it. */
interface StackState extends PlanState {
  /** As last read or written. Undefined makes the next reconcile read it. */
  readonly live?: LiveStack;
  /** The periodic resync, or a sign of drift, calls for a fresh read. */
  readonly isReadDue?: boolean;
  readonly wroteAtMs?: number;
  /** Since when reads have lacked something that is known to exist. */
  readonly invisibleSinceMs?: number;
  readonly timers?: Readonly<Record<string, number>>;
  /** Undefined until the stack has been translated. */
  readonly needsBackendGroup?: boolean;
  /** As last reported. */
  readonly outages?: readonly Problem[];
  /** Generated bindings that have been deleted, as they last were. */
  readonly lostBindings?: readonly LiveBinding[];
}

/** Watch events arrive during a reconcile, so each update is made to the newest value. */
export class StackStates {
  readonly #byKey = new Map<string, StackState>();

  get(key: string): StackState {
    return this.#byKey.get(key) ?? {};
  }

  update(key: string, change: StackState): void {
    this.#byKey.set(key, { ...this.get(key), ...change });
  }

  delete(key: string): void {
    this.#byKey.delete(key);
  }
}

/** A retry that sets and undoes the same things is made this seldom, unless something is edited. */
const backtrackRetryMs = minutes(30);

function backtrackedAfter(
  state: StackState,
  plan: StackPlan,
  outcome: ApplyOutcome,
  nowMs: number,
): PlanState["backtracked"] {
  const model = plan.snapshot.desiredState?.model;
  if (model === undefined || !outcome.backtracked || plan.backedOff.length > 0) return state.backtracked;
  if (outcome.backtracked.length === 0) return undefined;
  const retryAtMs = state.backtracked?.model === model ? nowMs + backtrackRetryMs : 0;
  return { model, rejections: outcome.backtracked, retryAtMs };
}

/** @param plan undefined when the stack could not be read */
export function nextState(
  state: StackState,
  plan: StackPlan | undefined,
  outcome: ApplyOutcome,
  nowMs: number,
): StackState {
  const { abortedBy, hasWritten } = outcome;
  const invisibleSinceMs = state.invisibleSinceMs ?? (abortedBy?.error instanceof NotVisibleYet ? nowMs : undefined);
  return {
    ...state,
    live: abortedBy ? undefined : state.live,
    invisibleSinceMs: abortedBy && invisibleSinceMs,
    wroteAtMs: hasWritten ? nowMs : state.wroteAtMs,
    ...(plan && {
      isReadDue: state.isReadDue || plan.action === "confirm-drift",
      isDriftSuspected: plan.isDriftSuspected,
      backtracked: backtrackedAfter(state, plan, outcome, nowMs),
    }),
  };
}

export function withLostBinding(state: StackState, { namespace, name, labels, spec }: LiveBinding): StackState {
  const others = (state.lostBindings ?? []).filter((one) => keyOf(one) !== keyOf({ namespace, name }));
  return { ...state, lostBindings: [...others, { namespace, name, labels, spec, isDeleting: false }] };
}
