import { type Binding, describeGroup, serviceKeyOf } from "../../../api/binding.ts";
import type { LiveTarget, Target, TargetHealth } from "../../../api/targets.ts";
import type { Cause, Change } from "../../../changes/change.ts";
import { countOf } from "../../../common/text.ts";
import { type DesiredTarget, type DesiredTargets, targetKey } from "./desired-targets.ts";

export function isOutsideZones({ state, description = "" }: TargetHealth): boolean {
  return state === "unused" && /Availability Zone/i.test(description);
}

export interface PlanInput {
  readonly wishes: readonly DesiredTargets[];
  /** By `targetKey`, like the sets below. */
  readonly live: ReadonlyMap<string, LiveTarget>;
  /** For a group that is shared with other clusters, the only targets that may be deregistered. */
  readonly owned: ReadonlySet<string> | undefined;
  /** 0 is no limit. */
  readonly maxTargets: number;
  /** Whether an unwanted target could go on serving until its successors do. */
  readonly canCover: (target: Target) => boolean;
  readonly mayServe: (target: Target) => boolean;
}

export interface TargetPlan {
  /** Nothing answers at these, or others already serve in their place. */
  readonly deregister: readonly LiveTarget[];
  readonly register: readonly DesiredTarget[];
  /** Unwanted, but the only ones that serve. */
  readonly covering: readonly LiveTarget[];
  /** Unwanted, but a new or edited binding has none to put in their place. */
  readonly kept: readonly LiveTarget[];
  readonly overLimit: readonly Target[];
}

export function planTargets({ wishes, live, owned, maxTargets, canCover, mayServe }: PlanInput): TargetPlan {
  const wanted = new Map(wishes.flatMap((wish) => wish.targets.map((target) => [targetKey(target), target])));
  const isSpared = ({ id }: Target): boolean => wishes.some(({ spared }) => spared === "all" || spared.has(id));
  const isKept = (target: Target): boolean =>
    wishes.some(({ keeps }) => keeps === "all" || (keeps === "serving" && !isSpared(target) && mayServe(target)));
  const unwanted = [...live].filter(([key]) => !wanted.has(key) && (owned?.has(key) ?? true)).map(([, one]) => one);
  const surplus = unwanted.filter((target) => !isSpared(target) && !isKept(target));
  const missing = [...wanted].filter(([key]) => !live.has(key)).map(([, target]) => target);
  const room = maxTargets === 0 ? missing.length : Math.max(0, maxTargets - live.size + surplus.length);
  const isServed = [...wanted.keys()].some((key) => live.get(key)?.state === "healthy");
  const covers = (target: LiveTarget): boolean =>
    wanted.size > 0 && !isServed && (target.state === "healthy" || target.state === "initial") && canCover(target);
  const covering = new Set(surplus.filter(covers));
  return {
    deregister: surplus.filter((target) => !covering.has(target)),
    register: missing.slice(0, room),
    covering: [...covering],
    kept: unwanted.filter(isKept),
    overLimit: missing.slice(room),
  };
}

export type TargetOperation = "RegisterTargets" | "DeregisterTargets";

export function targetChange(
  operation: TargetOperation,
  binding: Binding,
  targets: readonly Target[],
  cause: Cause,
): Change {
  const list = targets.map(targetKey).join(", ");
  return {
    action: "update",
    operation,
    resource: describeGroup(binding),
    differences: [operation === "RegisterTargets" ? { field: "targets", to: list } : { field: "targets", from: list }],
    cause,
    subject: binding,
  };
}

/** Why a binding's targets change, when nobody has tampered with them. */
export function causeOf(wish: DesiredTargets): Cause {
  const { binding } = wish;
  const self = `TargetGroupBinding ${binding.namespace}/${binding.name}`;
  if (binding.isDeleting && wish.targets.length === 0) return { kind: "edit", detail: `${self} was deleted` };
  if (binding.observedGeneration === undefined) return { kind: "edit", detail: `${self} was created` };
  if (binding.observedGeneration !== binding.generation) return { kind: "edit", detail: `${self} was changed` };
  const supply = countOf(wish.targets.length, binding.spec.targetType === "instance" ? "usable node" : "usable pod");
  return { kind: "endpoints", detail: `Service ${serviceKeyOf(binding)} now has ${supply}` };
}

/** The plan as a list of writes, for those who only look. */
export function planChanges(
  wishes: readonly DesiredTargets[],
  { register, deregister, covering }: TargetPlan,
): Change[] {
  const due = new Set(register.map(targetKey));
  const remover = wishes.find(({ binding }) => binding.isDeleting) ?? wishes[0];
  const change = (
    operation: TargetOperation,
    wish: DesiredTargets | undefined,
    targets: readonly Target[],
  ): Change[] => (wish && targets.length > 0 ? [targetChange(operation, wish.binding, targets, causeOf(wish))] : []);
  return [
    ...wishes.flatMap((wish) =>
      change(
        "RegisterTargets",
        wish,
        wish.targets.filter((one) => due.delete(targetKey(one))),
      ),
    ),
    ...change("DeregisterTargets", remover, [...deregister, ...covering]),
  ];
}

/** Whether the binding's spec is still to take effect. Until it does, a restart or its deletion must know that. */
export function isHeld({ keeps, problems }: DesiredTargets, { kept }: TargetPlan): boolean {
  return keeps !== undefined && (kept.length > 0 || (keeps === "all" && problems.length > 0));
}
