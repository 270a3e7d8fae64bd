import type { Flag, FlagTable } from "../settings/flags.ts";

const width = 100;
const indent = "      ";

export function asksForHelp(args: readonly string[]): boolean {
  const end = args.indexOf("--");
  return args.slice(0, end < 0 ? undefined : end).some((arg) => /^--?(h|help)$/.test(arg));
}

function wrapped(text: string): string {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + 1 + word.length <= width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(`${indent}${word}`);
  }
  return lines.join("\n");
}

function describeFlag(name: string, { type, isSwitch, fallback, doc }: Flag<unknown>): string {
  const value = isSwitch ? "" : ` <${type}>`;
  return `  ${name}${value}${fallback ? ` (default ${fallback})` : ""}\n${wrapped(doc)}`;
}

/** One section of a command's help. Flags that do nothing here are only named. Empty for an empty table. */
export function describeFlags(title: string, table: FlagTable, prefix = "--"): string {
  const rows = Object.entries(table).map(([name, declared]) => ({ name: `${prefix}${name}`, declared }));
  if (rows.length === 0) return "";
  const named = (treatment: Flag<unknown>["treatment"], heading: string): string[] => {
    const names = rows.filter(({ declared }) => declared.treatment === treatment).map(({ name }) => name);
    return names.length > 0 ? [`  ${heading}:\n${wrapped(names.join(", "))}`] : [];
  };
  const supported = rows.filter(({ declared }) => declared.treatment === "supported");
  return [
    `\n${title}:`,
    ...supported.map(({ name, declared }) => describeFlag(name, declared)),
    ...named("ignored", "Accepted and ignored"),
    ...named("unsupported", "Unsupported"),
    "",
  ].join("\n");
}
