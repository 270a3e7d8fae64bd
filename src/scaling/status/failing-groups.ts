import type { ProblemDetails } from "../../changes/problem.ts";
import { clauseOf } from "../../common/text.ts";
import { activitiesCommand } from "../groups/decide/commands.ts";
import type { PodOutcome } from "../up/decide/new-nodes.ts";
import type { ScaleUpPlan } from "../up/decide/plan.ts";

function waitsFor(outcome: PodOutcome, name: string): boolean {
  if (outcome.kind !== "refused") return "group" in outcome && outcome.group === name;
  return outcome.explanation.reasons.some(({ group, skip }) => group === name && skip.kind !== "filter");
}

/**
 * A pod's own Warning ends with each retry, which may take a quarter of an hour to fail, so no alert would wait it
 * out. This lasts until a launch works, or no pod needs one.
 */
export function failingGroups({ record, outcomes }: ScaleUpPlan): ProblemDetails[] {
  return record.backoffs.flatMap(({ group, zone, why, until }): ProblemDetails[] => {
    const isAwaited = (): boolean =>
      [...outcomes].some(([pod, outcome]) => pod.createdAt <= until && waitsFor(outcome, group));
    if (zone !== undefined || !isAwaited()) return [];
    return [
      {
        code: "LaunchesFailing",
        about: { nodeGroups: [group] },
        evidence: `Pods wait for group ${group}, whose last launch failed: ${clauseOf(why)}.`,
        remedy: [
          "Fix that cause, and Ballast's next launch ends this. For an instance that did not join, read its console output. The group's activities name it: ",
          activitiesCommand(group),
        ],
      },
    ];
  });
}
