import { shellWord } from "./text.ts";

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

export function plainText(text: TextWithCommands, print: (command: Command) => string = commandLine): string {
  return partsOf(text)
    .map((part) => (typeof part === "string" ? part : print(part)))
    .join("");
}

/** The result is a string unless it has a command. */
export function joinTexts(texts: readonly TextWithCommands[], separator = " "): TextWithCommands {
  const parts = texts.flatMap((text, index) => (index > 0 ? [separator, ...partsOf(text)] : partsOf(text)));
  return parts.every((part) => typeof part === "string") ? parts.join("") : parts;
}
