import type { Problem } from "../../../changes/problem.ts";
import { countOf } from "../../../common/text.ts";
import type { ImaginaryPods } from "../../fit/imaginary.ts";
import type { ImaginaryOutcome } from "../../up/decide/imaginary.ts";

const forTheRest: Record<ImaginaryOutcome["kind"], string> = {
  fits: "",
  awaits: " Upcoming nodes have room for the rest.",
  launches: " Nodes would be added for the rest.",
  deferred: " The rest are evaluated once other launches have been made.",
  refused: " No node is added for the rest.",
};

/** As sentences. */
export function describeRoom({ pods }: ImaginaryPods, { kind, ready }: ImaginaryOutcome): string {
  const share = ready === pods.length ? "" : `${ready} of `;
  return `Ready nodes have room for ${share}its ${countOf(pods.length, "pod")}.${forTheRest[kind]}`;
}

/** Why no node is added for imaginary pods. It names no count, which would change with every real pod. */
export function noScaleUp(imaginary: ImaginaryPods | undefined, outcome: ImaginaryOutcome | undefined): Problem[] {
  if (!imaginary || !outcome?.explanation) return [];
  const { evidence, remedy } = outcome.explanation;
  const reworded = evidence.replace("a node for this pod.", "enough nodes for its pods.");
  return [{ code: "NotTriggerScaleUp", subject: imaginary.holder, evidence: reworded, remedy }];
}
