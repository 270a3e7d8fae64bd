import { z } from "zod";
import { labelValue } from "../../../api/selector.ts";
import { formatTime, parseTime } from "../../../api/time.ts";
import { parseJson } from "../../../common/json.ts";
import type { Labels, Node } from "../../fit/index.ts";

/** Present once AWS has said that it will take the node away. */
export const interruptionAnnotation = "ballast/interruption";

export const isInterrupted = ({ annotations }: Node): boolean =>
  labelValue(annotations, interruptionAnnotation) !== undefined;

export interface InterruptionNotice {
  readonly kind: "spot" | "maintenance" | "termination";
  readonly deadline: number;
  /** The termination hooks that wait for the drain. */
  readonly hooks: readonly string[];
}

const stored = z.object({
  version: z.literal(1),
  kind: z.enum(["spot", "maintenance", "termination"]),
  deadline: z.string(),
  hooks: z.array(z.string()),
});

export function formatNotice({ kind, deadline, hooks }: InterruptionNotice): string {
  return JSON.stringify({ version: 1, kind, deadline: formatTime(deadline), hooks });
}

export function noticeOn(annotations: Labels | undefined): InterruptionNotice | undefined {
  const { data } = stored.safeParse(parseJson(labelValue(annotations, interruptionAnnotation) ?? ""));
  const deadline = parseTime(data?.deadline);
  return data && deadline !== undefined ? { kind: data.kind, deadline, hooks: data.hooks } : undefined;
}
