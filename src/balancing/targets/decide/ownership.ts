// Which of several bindings that name one target group may manage its targets.

import { type Binding, bindingFinalizer, describeGroup, removalCommand } from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import { labelValue } from "../../../api/selector.ts";
import type { Problem } from "../../../changes/problem.ts";
import { sortedBy } from "../../../common/collections.ts";
import { alreadyBoundCode } from "./validity.ts";

/** Repeats the Ready condition, which upstream's older CRDs do not store. */
export const refusalAnnotation = "ballast/refused";

/** With the UID, so that it does not apply to a binding that is created from this one's YAML. */
export const refusalMark = ({ uid, generation }: Binding): string => `${uid}/${generation}`;

/** The generation at which the binding was refused, unless it has been served since. */
export function refusedGeneration({ uid, annotations, ready }: Binding): number | undefined {
  const [markedUid, generation] = labelValue(annotations, refusalAnnotation)?.split("/") ?? [];
  if (markedUid === uid) return Number(generation);
  return ready?.reason === alreadyBoundCode ? (ready.observedGeneration ?? 0) : undefined;
}

const claims = ["applied", "applied before an edit", "accepted", "none"] as const;

function claimOf(binding: Binding): (typeof claims)[number] {
  const { generation, observedGeneration, finalizers } = binding;
  if (refusedGeneration(binding) !== undefined) return "none";
  if (observedGeneration !== undefined) return observedGeneration === generation ? "applied" : "applied before an edit";
  return finalizers.includes(bindingFinalizer) ? "accepted" : "none";
}

const shares = (...both: Binding[]): boolean => both.every(({ spec }) => spec.multiClusterTargetGroup);

/** The deleted bindings tell of a refusal that is not stored yet, as when Ballast was not running. */
function hasOnlyWaited(binding: Binding, deleted: readonly Binding[]): boolean {
  if (refusedGeneration(binding) === binding.generation) return true;
  const cameBeforeDeletionOf = (holder: Binding): boolean =>
    claimOf(holder) !== "none" && !shares(holder, binding) && binding.createdAt < (holder.deletedAt ?? "");
  return claimOf(binding) === "none" && deleted.some(cameBeforeDeletionOf);
}

function refusal(binding: Binding, holder: Binding | undefined): Problem {
  const removal = removalCommand(binding);
  const [evidence, remedy] = holder
    ? [
        `TargetGroupBinding ${keyOf(holder)} already binds ${describeGroup(holder)}.`,
        ["Set spec.multiClusterTargetGroup on both to share it, or remove this one: ", removal],
      ]
    : [
        `Another binding held ${describeGroup(binding)} before this one, which does not take it over by waiting.`,
        ["If this one is meant to fill the group, edit its spec, or create it again after: ", removal],
      ];
  return { code: alreadyBoundCode, subject: binding, evidence, remedy };
}

/**
 * The binding that manages the group keeps it, and among equals the oldest. Others join only if both are multi-cluster.
 */
export function admit(
  bindings: readonly Binding[],
  deleted: readonly Binding[],
): { admitted: Binding[]; refused: Problem[] } {
  const ranked = sortedBy(bindings, (one) => `${claims.indexOf(claimOf(one))} ${one.createdAt} ${keyOf(one)}`);
  const holder = ranked.find((binding) => !hasOnlyWaited(binding, deleted));
  const admitted = holder ? [holder, ...ranked.filter((one) => one !== holder && shares(holder, one))] : [];
  return { admitted, refused: ranked.filter((one) => !admitted.includes(one)).map((one) => refusal(one, holder)) };
}
