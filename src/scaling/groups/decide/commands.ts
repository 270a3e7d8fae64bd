// The commands that remedies for node groups print.
import { type Command, command } from "../../../common/command.ts";
import type { NodeGroup } from "./group.ts";

/** The name is joined to its option, since it may start with a hyphen. */
export const autoScaling = (verb: string, group: string, ...rest: string[]): Command =>
  command("aws", "autoscaling", verb, `--auto-scaling-group-name=${group}`, ...rest);

export const suspendRebalancingCommand = (group: string): Command =>
  autoScaling("suspend-processes", group, "--scaling-processes", "AZRebalance");

export const activitiesCommand = (group: string): Command =>
  autoScaling("describe-scaling-activities", group, "--max-items", "5");

export const consoleOutputCommand = (instance: string): Command =>
  command("aws", "ec2", "get-console-output", "--instance-id", instance, "--output", "text");

/** None when the group's own maximum is high enough. EKS would undo a change to the Auto Scaling group. */
export function raiseMaximumCommands({ name, managed, ownMax }: NodeGroup, size: number): Command[] {
  if (ownMax >= size) return [];
  if (!managed) return [autoScaling("update-auto-scaling-group", name, "--max-size", `${size}`)];
  const names = ["--cluster-name", managed.cluster, "--nodegroup-name", managed.nodegroup];
  return [command("aws", "eks", "update-nodegroup-config", ...names, "--scaling-config", `maxSize=${size}`)];
}
