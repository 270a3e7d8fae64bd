// Puts each loss and violation of a sequence down to the operations that were under way.
import { minutes } from "../../../src/common/clock.ts";
import type { Loss, Violation } from "../index.ts";
import type { Interruption } from "./nodes.ts";
import type { Operation } from "./operations.ts";

export interface Span {
  readonly label: string;
  readonly operation: Operation;
  readonly from: number;
  until: number;
}

/** `mistake` is an edit that asks for nothing, such as a mistyped backend, or its undoing. */
export type LossCause = "interruption" | "mistake" | "change";

export interface Result {
  /** `during` names the operations that were under way. */
  readonly losses: readonly (Loss & { readonly during: string; readonly cause: LossCause })[];
  readonly violations: readonly (Violation & { readonly during: string })[];
  /** The operations that did not take effect in time. */
  readonly stalls: readonly string[];
  readonly routed: number;
}

/** The notice, and the time in which a replacement pod becomes a healthy target of an NLB. */
const interruptionMs = minutes(5);

const isOf = (owner: string, namespace: string | undefined): boolean => owner.includes(` ${namespace}/`);

function isCausedBy({ kind, instanceId, owner, at, after }: Loss, interruption: Interruption): boolean {
  const elapsed = at - interruption.at;
  if (elapsed < 0 || elapsed > interruptionMs) return false;
  if (kind !== "no healthy target") return instanceId === interruption.instanceId;
  // A route that is pointed at an empty group is no doing of Spot's.
  if (/Rule|Listener/.test(after)) return false;
  return [...interruption.namespaces].some((namespace) => isOf(owner, namespace));
}

export function resultOf(
  found: { readonly losses: readonly Loss[]; readonly violations: readonly Violation[] },
  spans: readonly Span[],
  interruptions: readonly Interruption[],
): Pick<Result, "losses" | "violations"> {
  const ownSpans = ({ owner, at }: Loss | Violation): Span[] =>
    spans.filter(({ from, operation }) => from <= at && isOf(owner, operation.queue));
  const during = (one: Loss | Violation): string => {
    const events = spans.filter(
      ({ from, until, operation }) => operation.kind !== "edit" && from <= one.at && one.at <= until + minutes(1),
    );
    return [...ownSpans(one).slice(-2), ...events].map(({ label }) => label).join(", ");
  };
  const causeOf = (loss: Loss): LossCause => {
    if (interruptions.some((interruption) => isCausedBy(loss, interruption))) return "interruption";
    const latest = ownSpans(loss).at(-1)?.operation;
    return latest?.kind === "edit" && (latest.app.mistake || latest.name === "undo") ? "mistake" : "change";
  };
  return {
    losses: found.losses.map((loss) => ({ ...loss, during: during(loss), cause: causeOf(loss) })),
    violations: found.violations.map((violation) => ({ ...violation, during: during(violation) })),
  };
}
