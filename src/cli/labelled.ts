import { type Command, commandLine } from "../common/command.ts";
import type { Line, Span } from "./terminal.ts";

const labelWidth = 10;
const textWidth = 100;

/** A command stays on one line of its own, so that it can be pasted. */
export function wrapped(part: string | Command): string[] {
  if (typeof part !== "string") return [commandLine(part)];
  const lines = part.match(new RegExp(`\\S.{0,${textWidth - 1}}(?= |$)|[^ ]+`, "gs")) ?? [];
  return lines.map((line) => line.trimEnd());
}

/** Paragraphs in a column, with the label beside the first. Nothing when there are none. */
export function labelled(label: string, paragraphs: readonly (string | Command | Span)[], indent = "  "): Line[] {
  return paragraphs
    .flatMap((part): (string | Span)[] => (typeof part === "string" || "argv" in part ? wrapped(part) : [part]))
    .map((text, index) => [`${indent}${(index === 0 ? label : "").padEnd(labelWidth)}`, text]);
}
