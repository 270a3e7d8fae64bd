// The one decision on whether a stack is changed, shared by `run`, `--dry-run`, `plan`, `explain` and `doctor`.

import { type Cause, describeChange } from "../../../changes/change.ts";
import type { Problem } from "../../../changes/problem.ts";
import { narrowTo } from "../../diff/inbound.ts";
import { narrowAsTold } from "../../diff/narrowing.ts";
import { isBindingStep, isCleanUp, type Step, type Wait } from "../../diff/step.ts";
import type { Member } from "../../model/objects.ts";
import { describeStack } from "../../model/stack-id.ts";
import { ownAnnotationProblems } from "../../sources/index.ts";
import { type CheckedSnapshot, checkAccess } from "./access.ts";
import { type Forecast, forecastOf, isPlanned } from "./forecast.ts";
import {
  abandonedHold,
  belongsToAnotherShard,
  burstHold,
  countedDeletion,
  driftHold,
  type Hold,
  holdOn,
  isDrift,
  isFound,
  isWithinBurst,
  unclaimedDeletion,
} from "./holds.ts";
import type { StackRecord } from "./record.ts";
import type { RejectedMember } from "./rejected-members.ts";
import { missingRouteProblems, servingProblems } from "./serving.ts";
import { type DesiredState, isEmpty, type StackSnapshot } from "./snapshot.ts";
import { uncoveredTlsHosts } from "./tls-hosts.ts";

/** What earlier reconciles have found out. */
export interface PlanState {
  /** One read has shown drift. A second must agree, since reads can lag. */
  readonly isDriftSuspected?: boolean;
  /** Set when the last reconcile had to undo its own writes. It is backed off once a second has, for the same model. */
  readonly backtracked?: {
    readonly model: string;
    readonly rejections: readonly RejectedMember[];
    readonly retryAtMs: number;
  };
}

export interface StackPlan {
  /**
   * - `apply`: run the diff's phases.
   * - `hold`: make only the `exempt` steps.
   * - `confirm-drift`: wait for a second read.
   * - `reread`: plan again at once, from a fresh read.
   * - `release`: nothing is left of the stack, so its record is deleted.
   * - `none`: it is another shard's.
   */
  readonly action: "apply" | "hold" | "confirm-drift" | "reread" | "release" | "none";
  /** With the members held whose changes would alter access unasked. */
  readonly snapshot: CheckedSnapshot;
  readonly cause: Cause;
  /** What no hold stops: binding repairs, and shutting clients out of an invalid object's load balancer. */
  readonly exempt: readonly Step[];
  /** The steps that are not taken, and why. */
  readonly held?: { readonly steps: readonly Step[]; readonly wait: Wait };
  /** Objects whose finalizer is removed in spite of the hold. */
  readonly released: readonly Member[];
  /** Members that AWS rejected before, and that are not tried again yet. */
  readonly backedOff: readonly RejectedMember[];
  /** To add to the stored record before any write. */
  readonly recordUpdate?: Partial<StackRecord>;
  /** The load balancer that this plan counts towards `--max-deletion-burst`. */
  readonly countedDeletion?: string;
  readonly isDriftSuspected: boolean;
  readonly waits: readonly Wait[];
  readonly problems: readonly Problem[];
}

/** A group that has lost its binding gets no target updates, and no hold stops those. */
function restoresBinding({ write }: Step): boolean {
  if (write.operation !== "CreateBinding") return false;
  const { targetGroupARN = "", networking } = write.input.spec;
  const sources = (networking?.ingress ?? []).flatMap(({ from }) =>
    from.flatMap((peer) => peer.securityGroup?.groupID ?? []),
  );
  return ![targetGroupARN, ...sources].some(isPlanned);
}

/** Ownership and deletion protection are read afresh before a load balancer is deleted. */
async function needsFreshRead({ isCached, desiredState, live }: StackSnapshot): Promise<boolean> {
  if (!isCached || !desiredState || live.balancers.length === 0) return false;
  return (await forecastOf(desiredState)).now.some(({ write }) => write.operation === "DeleteLoadBalancer");
}

/** For a stack whose desired state is unknown. */
function planWithoutModel(plan: StackPlan): StackPlan {
  const { live, translation, waits, leaving } = plan.snapshot;
  const { allowedSources, narrowings = [] } = translation;
  const mayNarrow =
    waits.every(({ code }) => code === "DeletionHeld" || code === "Overlapping") && !holdOn(plan.snapshot);
  const ofGroups = allowedSources ? live.securityGroups.flatMap((group) => narrowTo(group, allowedSources)) : [];
  return {
    ...plan,
    action: "hold",
    exempt: mayNarrow ? [...ofGroups, ...narrowAsTold(live, narrowings)] : [],
    // With nothing in AWS, a leaving object need not wait for an invalid neighbour.
    released: isEmpty(live) && waits.length === 0 ? leaving : [],
  };
}

function withHold(plan: StackPlan, hold: Hold, { now, later }: Forecast): StackPlan {
  const steps = [...now, ...later].filter((step) => !restoresBinding(step));
  const wait = hold(steps.map(describeChange));
  return {
    ...plan,
    action: "hold",
    exempt: now.filter(restoresBinding),
    held: { steps, wait },
    waits: [...plan.waits, wait],
    problems: [
      ...plan.problems,
      ...(plan.cause.kind === "drift" ? missingRouteProblems(steps, wait, plan.snapshot) : []),
    ],
  };
}

function planDrift(plan: StackPlan, desiredState: DesiredState, changes: Forecast, wasSuspected: boolean): StackPlan {
  const { snapshot } = plan;
  const isOwnWork = (step: Step): boolean =>
    isBindingStep(step) || (desiredState.cause.kind === "edit" && isCleanUp(step));
  if (changes.now.every(isOwnWork)) return plan;
  // From here on an edit can be distinguished from what was found.
  const recordUpdate = isFound(snapshot)
    ? { appliedModel: desiredState.model, inputs: desiredState.inputs }
    : undefined;
  const suspected = { ...plan, recordUpdate, isDriftSuspected: true };
  if (!wasSuspected) return { ...suspected, action: "confirm-drift" };
  if (snapshot.settings.flag("drift-repair") === "report") return withHold(suspected, driftHold(snapshot), changes);
  return plan;
}

async function planChanges(
  base: StackPlan,
  desiredState: DesiredState,
  recentDeletions: ReadonlySet<string>,
): Promise<StackPlan> {
  const { snapshot } = base;
  const configured = holdOn(snapshot);
  const deletion = configured ? undefined : countedDeletion(snapshot, desiredState);
  const isBurst = deletion !== undefined && !isWithinBurst(snapshot.settings, recentDeletions, deletion);
  const hold = isBurst ? burstHold(snapshot) : configured;
  const counted = isBurst
    ? { ...base, recordUpdate: { isDeletionHeld: true } }
    : { ...base, countedDeletion: deletion };
  if (!hold && !isDrift(snapshot, desiredState)) return counted;
  const changes = await forecastOf(desiredState);
  const plan = { ...counted, isDriftSuspected: false };
  if (changes.now.every(restoresBinding) && changes.later.length === 0) return plan;
  return hold ? withHold(plan, hold, changes) : planDrift(plan, desiredState, changes, base.isDriftSuspected);
}

/**
 * It writes nothing and changes neither argument. It is asynchronous only because it may suspend for a read.
 * @param recentDeletions the load balancers that count towards `--max-deletion-burst`
 */
export async function planStack(
  observed: StackSnapshot,
  { isDriftSuspected = false, backtracked }: PlanState,
  recentDeletions: ReadonlySet<string>,
): Promise<StackPlan> {
  const snapshot = await checkAccess(observed);
  const { stack, desiredState, candidates, translation, live, bindings, leaving, timers, nowMs } = snapshot;
  const isBackedOff = backtracked && backtracked.model === desiredState?.model && nowMs < backtracked.retryAtMs;
  const plan: StackPlan = {
    action: "apply",
    snapshot,
    cause: desiredState?.cause ?? { kind: "edit", detail: `${describeStack(stack)} allows fewer clients` },
    exempt: [],
    released: [],
    backedOff: isBackedOff ? backtracked.rejections : [],
    isDriftSuspected,
    waits: snapshot.waits,
    problems: [
      ...translation.problems,
      ...snapshot.accessProblems,
      ...[...candidates, ...(translation.contributors ?? [])].flatMap(ownAnnotationProblems),
      ...servingProblems(snapshot),
      ...uncoveredTlsHosts(snapshot),
    ],
  };
  if (await needsFreshRead(snapshot)) return { ...plan, action: "reread" };
  if (belongsToAnotherShard(snapshot)) {
    const waits = leaving.filter(({ isDeleting }) => isDeleting).map((object) => unclaimedDeletion(object, timers));
    return { ...plan, action: "none", waits, problems: [] };
  }
  if (candidates.length === 0 && isEmpty(live) && bindings.length === 0) return { ...plan, action: "release" };
  if (snapshot.isAbandoned) return { ...plan, action: "hold", released: leaving, waits: [abandonedHold(snapshot)] };
  return desiredState ? planChanges(plan, desiredState, recentDeletions) : planWithoutModel(plan);
}
