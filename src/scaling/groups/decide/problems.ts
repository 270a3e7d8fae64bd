import type { ProblemDetails, Remedy } from "../../../changes/problem.ts";
import { type Command, command } from "../../../common/command.ts";
import { listInWords, quote } from "../../../common/text.ts";
import { describeTaint } from "../../fit/matching.ts";
import { type BadTag, templatePrefix } from "./tags.ts";
import type { TemplateMismatch } from "./template-mismatch.ts";

export function badTag(owner: string, { key, error }: BadTag): ProblemDetails {
  return {
    code: "InvalidNodeGroupTag",
    evidence: `The tag ${quote(key)} of ${owner} is ignored: ${error.fault}.`,
    remedy: error.remedy,
  };
}

/** @param tags their keys without the prefix of template tags */
export function tagCommand(group: string, tags: readonly (readonly [key: string, value: string])[]): Command {
  const owner = { ResourceId: group, ResourceType: "auto-scaling-group" };
  const all = tags.map(([key, Value]) => ({ ...owner, Key: templatePrefix + key, Value, PropagateAtLaunch: false }));
  return command("aws", "autoscaling", "create-or-update-tags", "--tags", JSON.stringify(all));
}

export function mismatches(group: string, surprises: TemplateMismatch): ProblemDetails[] {
  const problem = (fact: string, remedy: Remedy): ProblemDetails => ({
    code: "NodeGroupMismatch",
    about: { nodeGroups: [group] },
    evidence: `The nodes of group ${group} ${fact}, so Ballast plans for them as they really are.`,
    remedy,
  });
  const lacking = (names: readonly string[], verb: string, remedy: string): ProblemDetails[] =>
    names.length > 0 ? [problem(`${verb} ${listInWords(names, "or")}`, remedy)] : [];
  const { extraTaints, missingTaints, missingLabels, missingResources } = surprises;
  const fromKubelet = "Have the kubelet register it, or stop declaring it.";
  return [
    ...extraTaints.map((taint) => {
      const tagging = tagCommand(group, [[`taint/${taint.key}`, `${taint.value ?? ""}:${taint.effect}`]]);
      const remedy = [`If an agent lifts it, pass --startup-taint=${taint.key}. Otherwise declare it: `, tagging];
      return problem(`have the undeclared taint ${describeTaint(taint)}`, remedy);
    }),
    ...lacking(missingTaints.map(describeTaint), "do not have the declared taint", fromKubelet),
    ...lacking(missingLabels, "do not have the declared label", fromKubelet),
    ...lacking(missingResources, "never came to offer", "Check that its device plugin runs on these nodes."),
  ];
}
