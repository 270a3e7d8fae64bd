import { sharedCounter } from "../../common/metrics.ts";
import { nodeRef } from "../down/decide/findings.ts";
import { interruptionAnnotation } from "../down/decide/marks.ts";
import { edit } from "../down/node-marks.ts";
import type { Node } from "../fit/index.ts";
import type { Crew } from "./crew.ts";
import { describeNotice, formatNotice, merged, type Notice, noticeOn } from "./decide/notice.ts";

/** Puts a notice on its Node, from where any leader can act on it. */
export async function recordNotice({ term }: Crew, node: Node, news: Notice): Promise<"accepted" | "repeated"> {
  const written = await edit(term.kube, node, ({ metadata }) => {
    const text = formatNotice(merged(noticeOn(metadata.annotations), news));
    return text === metadata.annotations?.[interruptionAnnotation]
      ? undefined
      : { annotations: { [interruptionAnnotation]: text } };
  });
  if (written === undefined) return "repeated";
  term.reporter.note(nodeRef(node), "Interruption", `It is to be drained, as ${describeNotice(news, node.name)}.`);
  return "accepted";
}

export function countOutcome({ context }: Crew, outcome: string): void {
  const help = "Warnings received, by outcome.";
  sharedCounter(context.metrics, "ballast_interruptions_total", help, ["outcome"]).inc({ outcome });
}
