import { type Binding, describeGroup, serviceKeyOf } from "../../../api/binding.ts";
import type { LiveTarget, Target, TargetHealth } from "../../../api/targets.ts";
import type { Cause, Change } from "../../../changes/change.ts";
import { countOf } from "../../../common/text.ts";
import { type DesiredTarget, type DesiredTargets, targetKey } from "./desired-targets.ts";

export function isOutsideZones({ state, description = "" }: TargetHealth): boolean {
  return state === "unused" && /Availability Zone/i.test(description);
}

interface PlanInput {
  readonly allDesired: readonly DesiredTargets[];
  /** By `targetKey`, like the sets below. */
  readonly live: ReadonlyMap<string, LiveTarget>;
  /** For a group that is shared with other clusters, the only targets that may be deregistered. */
  readonly owned: ReadonlySet<string> | undefined;
  /** The addresses that AWS would refuse. */
  readonly unreachable?: ReadonlySet<string>;
  /** 0 is no limit. */
  readonly maxTargets: number;
  /** Whether a stale target could keep serving until its successors do. */
  readonly canCover: (target: Target) => boolean;
  readonly mayServe: (target: Target) => boolean;
}

export interface TargetPlan {
  /** Nothing answers at these, or others already serve in their place. */
  readonly deregister: readonly LiveTarget[];
  readonly register: readonly DesiredTarget[];
  /** Stale, but the only ones that serve. */
  readonly covering: readonly LiveTarget[];
  /** Stale, but a new or edited binding has none to put in their place. */
  readonly kept: readonly LiveTarget[];
  readonly overLimit: readonly Target[];
  readonly unreachable: readonly Target[];
}

export function planTargets(input: PlanInput): TargetPlan {
  const { allDesired, live, owned, unreachable, maxTargets, canCover, mayServe } = input;
  const desiredByKey = new Map(
    allDesired.flatMap((desired) => desired.targets.map((target) => [targetKey(target), target])),
  );
  const isEndpoint = ({ id }: Target): boolean => allDesired.some(({ spared }) => spared !== "all" && spared.has(id));
  const isSpared = (target: Target): boolean => isEndpoint(target) || allDesired.some(({ spared }) => spared === "all");
  // Also while the endpoints are unknown, or the edit would count as applied before they turn out to be none.
  const isKept = (target: Target): boolean =>
    allDesired.some(({ keeps }) => keeps === "all" || (keeps === "serving" && !isEndpoint(target) && mayServe(target)));
  const stale = [...live].filter(([key]) => !desiredByKey.has(key) && (owned?.has(key) ?? true)).map(([, one]) => one);
  const surplus = stale.filter((target) => !isSpared(target) && !isKept(target));
  const absent = [...desiredByKey].filter(([key]) => !live.has(key)).map(([, target]) => target);
  const missing = absent.filter(({ id }) => !unreachable?.has(id));
  const room = maxTargets === 0 ? missing.length : Math.max(0, maxTargets - live.size + surplus.length);
  const isServed = [...desiredByKey.keys()].some((key) => live.get(key)?.state === "healthy");
  const covers = (target: LiveTarget): boolean =>
    desiredByKey.size > 0 &&
    !isServed &&
    (target.state === "healthy" || target.state === "initial") &&
    canCover(target);
  const covering = new Set(surplus.filter(covers));
  return {
    deregister: surplus.filter((target) => !covering.has(target)),
    register: missing.slice(0, room),
    covering: [...covering],
    kept: stale.filter(isKept),
    overLimit: missing.slice(room),
    unreachable: absent.filter(({ id }) => unreachable?.has(id)),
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
export function causeOf(desired: DesiredTargets): Cause {
  const { binding } = desired;
  const self = `TargetGroupBinding ${binding.namespace}/${binding.name}`;
  if (binding.isDeleting && desired.targets.length === 0) return { kind: "edit", detail: `${self} was deleted` };
  if (binding.observedGeneration === undefined) return { kind: "edit", detail: `${self} was created` };
  if (binding.observedGeneration !== binding.generation) return { kind: "edit", detail: `${self} was changed` };
  const ofAddresses = desired.targets.some(({ isAddress }) => isAddress) ? "endpoint" : "pod";
  const kind = binding.spec.targetType === "instance" ? "node" : ofAddresses;
  const supply = countOf(desired.targets.length, `usable ${kind}`);
  return { kind: "endpoints", detail: `Service ${serviceKeyOf(binding)} now has ${supply}` };
}

/** The plan as a list of writes, for those who only look. */
export function planChanges(
  allDesired: readonly DesiredTargets[],
  { register, deregister, covering }: TargetPlan,
): Change[] {
  const due = new Set(register.map(targetKey));
  const remover = allDesired.find(({ binding }) => binding.isDeleting) ?? allDesired[0];
  const change = (
    operation: TargetOperation,
    desired: DesiredTargets | undefined,
    targets: readonly Target[],
  ): Change[] =>
    desired && targets.length > 0 ? [targetChange(operation, desired.binding, targets, causeOf(desired))] : [];
  return [
    ...allDesired.flatMap((desired) =>
      change(
        "RegisterTargets",
        desired,
        desired.targets.filter((one) => due.delete(targetKey(one))),
      ),
    ),
    ...change("DeregisterTargets", remover, [...deregister, ...covering]),
  ];
}

/** Whether the binding's spec is still to take effect. Until it does, a restart or its deletion must know that. */
export function isHeld({ keeps, problems }: DesiredTargets, { kept }: TargetPlan): boolean {
  return keeps !== undefined && (kept.length > 0 || (keeps === "all" && problems.length > 0));
}
