import { keyOf } from "../../../api/ref.ts";
import { labelValue } from "../../../api/selector.ts";
import { formatTime } from "../../../api/time.ts";
import { doNotDisruptAnnotation, pausedAnnotation } from "../../../api/well-known.ts";
import { quote } from "../../../common/text.ts";
import { duration, InvalidValue, unwrap } from "../../../settings/parsers.ts";
import { isSwitchedOn } from "../../drain/decide/annotations.ts";
import { annotationPrefix, isFinished, type Node, type Pod } from "../../fit/index.ts";
import type { UnremovableReason } from "./unremovable-reason.ts";

export const delayPrefix = `delay-deletion.${annotationPrefix}`;

/**
 * Karpenter's annotation is `true`, or a duration from a start. As a clause without its subject, while it holds.
 * @param startedAt undefined for a pod that has yet to start
 */
function doNotDisrupt(value: string | undefined, startedAt: number | undefined, now: number): string | undefined {
  if (value === undefined || !isSwitchedOn({ value }, "value")) return undefined;
  const annotated = `is annotated ${doNotDisruptAnnotation}`;
  if (unwrap(value).toLowerCase() === "true") return annotated;
  try {
    const lastingMs = duration.parse(value);
    if (startedAt === undefined) return annotated;
    return now < startedAt + lastingMs ? `${annotated} until ${formatTime(startedAt + lastingMs)}` : undefined;
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    return `${annotated} with ${quote(value)}, which counts as true (write true, false or a duration such as 48h)`;
  }
}

export function exemptionOf(
  { annotations, createdAt }: Pick<Node, "annotations" | "createdAt">,
  now: number,
): UnremovableReason | undefined {
  const key = [`${annotationPrefix}scale-down-disabled`, pausedAnnotation].find((name) =>
    isSwitchedOn(annotations, name),
  );
  const clause = key
    ? `is annotated ${key}`
    : doNotDisrupt(labelValue(annotations, doNotDisruptAnnotation), createdAt, now);
  return clause === undefined ? undefined : { code: "ScaleDownDisabledAnnotation", text: `it ${clause}` };
}

/** As under Karpenter, any running pod protects its node: a DaemonSet's, a static and an expendable one too. */
export function protectionOf(pods: readonly Pod[], now: number): UnremovableReason | undefined {
  for (const pod of pods) {
    const clause = doNotDisrupt(pod.traits.doNotDisrupt, pod.startedAt, now);
    if (clause !== undefined && pod.deletedAt === undefined && !isFinished(pod))
      return { code: "BlockedByPod", text: `pod ${keyOf(pod)} ${clause}` };
  }
  return undefined;
}
