// Commands for the problems of node groups.

import type { Problem } from "../../../changes/problem.ts";
import { type Command, command, joinTexts } from "../../../common/command.ts";
import { raiseMaximumCommands } from "../../../scaling/groups/decide/commands.ts";
import type { NodeGroup } from "../../../scaling/groups/index.ts";
import { isCapacityKind } from "../../capacity.ts";
import type { Installation } from "../../session/installations.ts";
import { type Commands, type Finding, fixOf, kubectl } from "../finding.ts";

const explainGroup = (name: string): Command => command("ballast", "explain", `nodegroup/${name}`);

/** Rewrites the group's `--nodes` in place, and fails if the argument has changed meanwhile. */
function patchOfNodes(installation: Installation, { name }: NodeGroup, size: number): Command | undefined {
  const { ref, deployment, container } = installation;
  const at = `/spec/template/spec/containers/${deployment.spec?.template.spec?.containers.indexOf(container)}`;
  const patch = (["command", "args"] as const).flatMap((field) =>
    (container[field] ?? []).flatMap((word, index) => {
      const [, lead, rest] = /^((?:--?nodes=)?\d+:)\d+:(.*)$/s.exec(word) ?? [];
      const path = `${at}/${field}/${index}`;
      const raised = { op: "replace", path, value: `${lead}${size}:${name}` };
      return rest === name ? [{ op: "test", path, value: word }, raised] : [];
    }),
  );
  return patch.length > 0 ? kubectl("patch", ref, "--type=json", "-p", JSON.stringify(patch)) : undefined;
}

/** @param installation the autoscaler's, unless the flags were only typed */
export function raiseMaximum(
  group: NodeGroup,
  installation: Installation | undefined,
): { fix: string; commands: Commands } {
  const size = Math.ceil(group.maxSize * 1.5);
  const raise = raiseMaximumCommands(group, size);
  const [first] = raise;
  if (first && (group.flagMax ?? size) >= size) return { fix: "Raise its maximum.", commands: [first] };
  const edit = installation && (patchOfNodes(installation, group, size) ?? kubectl("edit", installation.ref));
  const own = first ? " Raise the group's own maximum too." : "";
  return {
    fix: `Raise its maximum to ${size} in --nodes, and in whatever renders that flag.${own}`,
    commands: [edit ?? explainGroup(group.name), ...raise],
  };
}

/** For a problem whose remedy names no command: the one that fixes it, or shows what the choice depends on. */
function commandFor(problem: Problem, installation: Installation | undefined): Command {
  const { code, subject, about } = problem;
  if (subject.kind === "Pod")
    return command("ballast", "explain", "-n", subject.namespace ?? "", `pod/${subject.name}`);
  if (code.startsWith("PriorityConfigMap") || isCapacityKind(subject)) return kubectl("edit", subject);
  if (code === "ClusterUnhealthy") return command("kubectl", "get", "nodes");
  if (code === "NodeGroupNotFound") {
    const query = "AutoScalingGroups[].[AutoScalingGroupName,Tags[].Key]";
    return command("aws", "autoscaling", "describe-auto-scaling-groups", "--query", query);
  }
  const group = about?.nodeGroups?.[0];
  if (group !== undefined) return explainGroup(group);
  return installation ? kubectl("edit", installation.ref) : command("ballast", "plan");
}

export function fixForProblem(
  problem: Problem,
  groups: readonly NodeGroup[],
  installation: Installation | undefined,
): Pick<Finding, "fix" | "commands"> {
  const { nodeGroups: [name] = [], tag } = problem.about ?? {};
  // The tag may be that of the EKS node group, which this command would not remove.
  const isOnGroup = tag !== undefined && groups.some((group) => group.name === name && Object.hasOwn(group.tags, tag));
  if (!isOnGroup) return fixOf(problem.remedy, commandFor(problem, installation));
  const tags = JSON.stringify([{ ResourceId: name, ResourceType: "auto-scaling-group", Key: tag }]);
  const remedy = joinTexts([problem.remedy, "Or remove the tag, which has no effect as it is."]);
  return fixOf(remedy, command("aws", "autoscaling", "delete-tags", "--tags", tags));
}
