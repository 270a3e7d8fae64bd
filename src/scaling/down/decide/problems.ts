import type { ObjectRef } from "../../../api/ref.ts";
import type { Problem } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { shellWord } from "../../../common/text.ts";
import type { ShrinkableGroup } from "./input.ts";
import { type GroupScaleDownOptions, optionsOfGroup } from "./options.ts";
import type { ScaleDownPlan } from "./plan.ts";

export function optionProblems(
  groups: readonly ShrinkableGroup[],
  defaults: GroupScaleDownOptions,
  subject: ObjectRef,
): Problem[] {
  return groups.flatMap((group) =>
    optionsOfGroup(group, defaults).bad.map(({ tag, error }) => ({
      code: "InvalidGroupOption",
      subject,
      evidence: `Tag ${tag} of group ${group.name} is ignored: ${error.fault}.`,
      remedy: error.remedy,
    })),
  );
}

export function rebalanceProblems({ kept }: ScaleDownPlan, subject: ObjectRef): Problem[] {
  const names = unique(kept.filter(({ reason }) => reason.code === "ZoneBalance").map(({ group }) => group.name));
  return names.map((name) => ({
    code: "ScaleDownHeldByRebalancing",
    subject,
    evidence: `Group ${name} keeps idle nodes, because AZRebalance would answer their removal by terminating busy ones.`,
    remedy: `Use one group for each zone, or run: aws autoscaling suspend-processes --auto-scaling-group-name ${shellWord(name)} --scaling-processes AZRebalance`,
  }));
}
