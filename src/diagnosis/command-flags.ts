// A command that is pasted must act where this one looked, and not wherever the shell happens to point.
import { type Command, commandLine, inRegion, plainText, type TextWithCommands } from "../common/command.ts";
import { shellWord } from "../common/text.ts";
import type { GivenFlags } from "../settings/flags.ts";
import { controllerTables } from "./session/flags.ts";

export interface CommandFlags {
  /** The flags that chose the cluster, as they were typed. */
  readonly cluster?: readonly string[];
  /** Those that chose or stood in for the controller. */
  readonly controller?: readonly string[];
  readonly region?: string;
  readonly profile?: string;
}

const clusterFlags = ["kubeconfig", "context"];

function isOfController(name: string): boolean {
  if (name === "deployment" || name === "controller-namespace") return true;
  // Here --namespace is kubectl's.
  return ![...clusterFlags, "namespace"].includes(name) && controllerTables.some((table) => Object.hasOwn(table, name));
}

/** @param region the cluster's, where it tells */
export function commandFlagsOf(given: GivenFlags, region: string | undefined, env: NodeJS.ProcessEnv): CommandFlags {
  const typed = (isWanted: (name: string) => boolean): string[] =>
    [...given].flatMap(([name, values]) => (isWanted(name) ? values.map((value) => `--${name}=${value}`) : []));
  return {
    cluster: typed((name) => clusterFlags.includes(name)),
    controller: typed(isOfController),
    region: region || env.AWS_REGION || env.AWS_DEFAULT_REGION,
    profile: env.AWS_PROFILE,
  };
}

/** @param command of the AWS CLI, Ballast, Helm or kubectl */
export function withCommandFlags(
  { cluster = [], controller = [], region, profile }: CommandFlags,
  command: Command,
): string {
  const { argv } = inRegion(command, region);
  const followedBy = (...words: readonly string[]): string => commandLine({ ...command, argv: [...argv, ...words] });
  const [program] = argv;
  if (program === "aws") return followedBy(...(profile ? ["--profile", profile] : []));
  if (program === "helm") return followedBy(...cluster.map((flag) => flag.replace(/^--context=/, "--kube-context=")));
  if (program !== "ballast") return followedBy(...cluster);
  return `${profile ? `AWS_PROFILE=${shellWord(profile)} ` : ""}${followedBy(...cluster, ...controller)}`;
}

export const textWithFlags = (commandFlags: CommandFlags, text: TextWithCommands): string =>
  plainText(text, (command) => withCommandFlags(commandFlags, command));
