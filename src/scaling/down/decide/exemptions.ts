import { pausedAnnotation } from "../../../api/well-known.ts";
import { isSwitchedOn } from "../../drain/decide/annotations.ts";
import { annotationPrefix, type Labels } from "../../fit/index.ts";
import type { UnremovableReason } from "./unremovable-reason.ts";

export const delayPrefix = `delay-deletion.${annotationPrefix}`;

export function exemptionOf(annotations: Labels): UnremovableReason | undefined {
  const key = [`${annotationPrefix}scale-down-disabled`, pausedAnnotation].find((name) =>
    isSwitchedOn(annotations, name),
  );
  return key === undefined ? undefined : { code: "ScaleDownDisabledAnnotation", text: `it is annotated ${key}` };
}
