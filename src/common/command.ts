import { clauseOf, shellWord } from "./text.ts";

/** A command for people to paste into a POSIX shell. */
export interface Command {
  readonly argv: readonly string[];
  readonly stdin?: string;
}

/** Sentences whose commands are kept apart, so that whoever prints them can add flags or set them on their own lines. */
export type TextWithCommands = string | readonly (string | Command)[];

export const command = (...argv: readonly string[]): Command => ({ argv });

export function commandLine({ argv, stdin }: Command): string {
  const line = argv.map(shellWord).join(" ");
  return stdin === undefined ? line : `printf %s ${shellWord(stdin)} | ${line}`;
}

export const partsOf = (text: TextWithCommands): readonly (string | Command)[] => [text].flat();

/** Nothing follows a command on its line, so that no full stop or sentence is pasted with it. */
export function plainText(text: TextWithCommands, print: (command: Command) => string = commandLine): string {
  let [printed, followsCommand] = ["", false];
  for (const part of partsOf(text)) {
    const next = typeof part !== "string" ? print(part) : followsCommand ? part.replace(/^[.,;\s]+/, "") : part;
    if (next === "") continue;
    printed += followsCommand ? `\n${next}` : next;
    followsCommand = typeof part !== "string";
  }
  return printed;
}

/** The sentences alone. The colon that led to a command goes with it. */
export function withoutCommands(text: TextWithCommands): string {
  const parts = partsOf(text);
  const prose = parts.flatMap((part, index) => {
    if (typeof part !== "string") return [];
    return typeof parts[index + 1] === "object" ? part.replace(/: $/, "") : part;
  });
  return `${clauseOf(prose.join(""))}.`;
}

/** The user's shell may have another region, or none. */
export function inRegion(command: Command, region: string | undefined): Command {
  const lacksRegion = command.argv[0] === "aws" && !command.argv.includes("--region");
  return region && lacksRegion ? { ...command, argv: [...command.argv, "--region", region] } : command;
}

/** The result is a string unless it has a command. */
export function joinTexts(texts: readonly TextWithCommands[], separator = " "): TextWithCommands {
  const parts = texts.flatMap((text, index) => (index > 0 ? [separator, ...partsOf(text)] : partsOf(text)));
  return parts.every((part) => typeof part === "string") ? parts.join("") : parts;
}
