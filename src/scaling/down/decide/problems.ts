import type { ObjectRef } from "../../../api/ref.ts";
import type { Problem } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { suspendRebalancingCommand } from "../../groups/decide/commands.ts";
import type { ShrinkableGroup } from "./input.ts";
import { type GroupScaleDownOptions, optionsOfGroup } from "./options.ts";
import type { ScaleDownPlan } from "./plan.ts";

export function optionProblems(
  groups: readonly ShrinkableGroup[],
  defaults: GroupScaleDownOptions,
  subject: ObjectRef,
): Problem[] {
  return groups.flatMap((group) =>
    optionsOfGroup(group, defaults).bad.map(({ tag, error, effect = "is ignored" }) => ({
      code: "InvalidGroupOption",
      subject,
      about: { nodeGroups: [group.name], tag },
      evidence: `Tag ${tag} of group ${group.name} ${effect}: ${error.fault}.`,
      remedy: error.remedy,
    })),
  );
}

export function rebalanceProblems({ kept }: ScaleDownPlan, subject: ObjectRef): Problem[] {
  const names = unique(kept.filter(({ reason }) => reason.code === "ZoneBalance").map(({ group }) => group.name));
  return names.map((name) => ({
    code: "ScaleDownHeldByRebalancing",
    subject,
    about: { nodeGroups: [name] },
    evidence: `Group ${name} keeps idle nodes, because AZRebalance would answer their removal by terminating busy ones.`,
    remedy: ["Use one group for each zone, or suspend rebalancing: ", suspendRebalancingCommand(name)],
  }));
}
