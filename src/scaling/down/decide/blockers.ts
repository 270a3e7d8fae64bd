import { keyOf } from "../../../api/ref.ts";
import { listInWords } from "../../../common/text.ts";
import { describeDuration } from "../../drain/decide/options.ts";
import { describeExclusion, loneReplicaOf } from "../../drain/decide/surge.ts";
import { budgetsCharged, budgetsOver, knownControllers, type Workloads } from "../../drain/decide/workloads.ts";
import { annotationPrefix, type DeviceClaimUse, type Pod } from "../../fit/index.ts";
import { runsToCompletion } from "../../fit/simulate-drain.ts";
import type { GroupScaleDownOptions, ScaleDownOptions } from "./options.ts";
import type { RemovalReason } from "./removal-reason.ts";
import type { UnremovableReason } from "./unremovable-reason.ts";

export interface PodContext {
  readonly policy: ScaleDownOptions;
  readonly workloads: Workloads;
  readonly now: number;
}

/** Why a node would be removed, and the options of its group. */
export interface RemovalTerms {
  readonly removalReason: RemovalReason;
  readonly options: Pick<GroupScaleDownOptions, "surges">;
}

type Rule = (pod: Pod, context: PodContext, terms: RemovalTerms) => string | undefined;

const safeToEvict = `${annotationPrefix}safe-to-evict`;

const controllerGone: Rule = ({ namespace, owner }, { policy, workloads }) => {
  if (!policy.customControllersBlock || owner === undefined || !knownControllers.includes(owner.kind)) return undefined;
  const controller = workloads.controller(namespace, owner);
  if (controller?.uid !== owner.uid) return `has lost its ${owner.kind} ${owner.name}, so nothing would replace it`;
  const tooFew = controller.replicas !== undefined && controller.replicas < policy.minReplicas;
  return tooFew ? `is of ${owner.kind} ${owner.name}, which is below --min-replica-count` : undefined;
};

const forbidden: Rule = (pod) => (pod.traits.safeToEvict === "false" ? `is annotated ${safeToEvict}=false` : undefined);

const unreplicated: Rule = ({ owner }, { policy }) => {
  if (owner === undefined) return `has no controller to replace it (${safeToEvict}=true allows its eviction)`;
  if (!policy.customControllersBlock || knownControllers.includes(owner.kind)) return undefined;
  return `is controlled by a ${owner.kind}, which may not replace it (${safeToEvict}=true allows its eviction)`;
};

const youngSystemPod: Rule = (pod, { policy, workloads, now }) => {
  if (pod.namespace !== "kube-system" || policy.systemPodsBlockMs === 0) return undefined;
  if (now - pod.createdAt >= policy.systemPodsBlockMs || budgetsOver(pod, workloads).length > 0) return undefined;
  return `is a system pod with no PodDisruptionBudget, and under ${describeDuration(policy.systemPodsBlockMs)} old`;
};

const localStorage: Rule = ({ traits }, { policy }) => {
  if (!policy.localStorageBlocks || traits.localVolumes.length === 0) return undefined;
  return `has local storage in ${listInWords(traits.localVolumes)} (${safeToEvict}-local-volumes allows its eviction)`;
};

const budgetSpent: Rule = (pod, { workloads }, { options }) => {
  const budgets = budgetsCharged(pod, workloads);
  const names = listInWords(budgets.map(({ name }) => name).sort());
  if (budgets.length > 1) return `is under PodDisruptionBudgets ${names}, and Kubernetes evicts no pod that has two`;
  const [budget] = budgets;
  if (budget === undefined) return undefined;
  const refusal = `is under PodDisruptionBudget ${names}, which allows no disruption`;
  // A released pod counts as healthy but not as expected, which would slip past a budget that forbids every eviction.
  if (pod.traits.release) return budget.forbidsEviction ? refusal : undefined;
  if (budget.allowed >= 1) return undefined;
  const lone = budget.isMet && !budget.forbidsEviction ? loneReplicaOf(pod, workloads, options.surges) : undefined;
  if (lone === undefined) return refusal;
  return lone.surges ? undefined : `${refusal}, and ${describeExclusion(lone.why)}`;
};

/** Saving money is no reason for an outage. */
const wouldStop: Rule = (pod, { workloads }, { removalReason, options }) => {
  const lone = removalReason === "cheaper" ? loneReplicaOf(pod, workloads, options.surges) : undefined;
  if (lone === undefined || lone.surges) return undefined;
  return `is a lone replica, and ${describeExclusion(lone.why)} (${safeToEvict}=true allows its eviction)`;
};

function rulesFor(pod: Pod): readonly Rule[] {
  if (runsToCompletion(pod)) return [controllerGone];
  if (pod.traits.safeToEvict === "true") return [controllerGone, budgetSpent];
  return [controllerGone, forbidden, unreplicated, youngSystemPod, localStorage, budgetSpent, wouldStop];
}

/** A claim is deallocated when its last pod has gone. Until then no replacement starts, so a budget never recovers. */
function sharedClaim(pod: Pod, evictable: readonly Pod[], { workloads }: PodContext): string | undefined {
  const isShared = ({ claim }: DeviceClaimUse): boolean =>
    evictable.some((other) => other !== pod && other.shape.deviceClaims.some((use) => use.claim === claim));
  const use = pod.shape.deviceClaims.find((each) => !each.isOwn && isShared(each));
  const [budget] = use ? budgetsCharged(pod, workloads) : [];
  return (
    budget &&
    `shares ResourceClaim ${use?.claim} with pods that must all stop before one can move, and is under PodDisruptionBudget ${budget.name}`
  );
}

/** The first of the pods that may not be evicted. */
export function findBlocker(
  evictable: readonly Pod[],
  context: PodContext,
  terms: RemovalTerms,
): UnremovableReason | undefined {
  for (const pod of evictable) {
    if (pod.nodeName === undefined)
      return { code: "BlockedByPod", text: `pod ${keyOf(pod)} is nominated to run on it` };
    for (const rule of rulesFor(pod)) {
      const clause = rule(pod, context, terms);
      if (clause !== undefined) return { code: "BlockedByPod", text: `pod ${keyOf(pod)} ${clause}` };
    }
    const sharing = pod.shape.deviceClaims.length > 0 ? sharedClaim(pod, evictable, context) : undefined;
    if (sharing !== undefined) return { code: "BlockedByPod", text: `pod ${keyOf(pod)} ${sharing}` };
  }
  return undefined;
}
