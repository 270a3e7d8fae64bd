import { sharedCounter } from "../../common/metrics.ts";
import { edit } from "../drain/node-writes.ts";
import type { Node } from "../fit/index.ts";
import { nodeRef } from "../fit/objects.ts";
import {
  formatNotice,
  type InterruptionNotice,
  interruptionAnnotation,
  noticeOn,
} from "../groups/decide/interruption-notice.ts";
import { describeNotice, merged } from "./decide/notice.ts";
import type { InterruptionDeps } from "./deps.ts";

/** Puts a notice on its Node, from where any leader can act on it. */
export async function recordNotice(
  { kube, reporter }: InterruptionDeps,
  node: Node,
  news: InterruptionNotice,
): Promise<"accepted" | "repeated"> {
  const written = await edit(kube, node, ({ metadata }) => {
    const text = formatNotice(merged(noticeOn(metadata.annotations), news));
    return text === metadata.annotations?.[interruptionAnnotation]
      ? undefined
      : { annotations: { [interruptionAnnotation]: text } };
  });
  if (written === undefined) return "repeated";
  reporter.note(nodeRef(node), "Interruption", `It is to be drained, as ${describeNotice(news, node.name)}.`);
  return "accepted";
}

export function countOutcome({ metrics }: InterruptionDeps, outcome: string): void {
  const help = "Warnings received, by outcome.";
  sharedCounter(metrics, "ballast_interruptions_total", help, ["outcome"]).inc({ outcome });
}
