import type { Problem } from "../../../changes/problem.ts";
import { listInWords, quote, shellWord } from "../../../common/text.ts";
import { describeTaint } from "../../fit/matching.ts";
import { type BadTag, templatePrefix } from "./tags.ts";
import type { TemplateMismatch } from "./template-mismatch.ts";

/** A Problem before it is given its subject. Node groups have no object of their own in Kubernetes. */
export type Trouble = Omit<Problem, "subject">;

export function badTag(owner: string, { key, error }: BadTag): Trouble {
  return {
    code: "InvalidNodeGroupTag",
    evidence: `The tag ${quote(key)} of ${owner} is ignored: ${error.fault}.`,
    remedy: error.remedy,
  };
}

function tagCommand(group: string, key: string, value: string): string {
  const tag = { ResourceId: group, ResourceType: "auto-scaling-group", Key: templatePrefix + key, Value: value };
  const tags = JSON.stringify([{ ...tag, PropagateAtLaunch: false }]);
  return `aws autoscaling create-or-update-tags --tags ${shellWord(tags)}`;
}

export function mismatches(group: string, surprises: TemplateMismatch): Trouble[] {
  const trouble = (fact: string, remedy: string): Trouble => ({
    code: "NodeGroupMismatch",
    evidence: `The nodes of group ${group} ${fact}, so Ballast plans for them as they really are.`,
    remedy,
  });
  const lacking = (names: readonly string[], verb: string, remedy: string): Trouble[] =>
    names.length > 0 ? [trouble(`${verb} ${listInWords(names, "or")}`, remedy)] : [];
  const { extraTaints, missingTaints, missingLabels, missingResources } = surprises;
  const fromKubelet = "Have the kubelet register it, or stop declaring it.";
  return [
    ...extraTaints.map((taint) => {
      const command = tagCommand(group, `taint/${taint.key}`, `${taint.value ?? ""}:${taint.effect}`);
      const remedy = `If an agent lifts it, pass --startup-taint=${taint.key}. Otherwise declare it: ${command}`;
      return trouble(`bear the undeclared taint ${describeTaint(taint)}`, remedy);
    }),
    ...lacking(missingTaints.map(describeTaint), "do not bear the declared taint", fromKubelet),
    ...lacking(missingLabels, "do not have the declared label", fromKubelet),
    ...lacking(missingResources, "never came to offer", "Check that its device plugin runs on these nodes."),
  ];
}
