import { UserError } from "../common/errors.ts";
import { nearestWord, quote } from "../common/text.ts";
import type { Flag, FlagTable, GivenFlags } from "./flags.ts";

interface CommandLine {
  readonly flags: GivenFlags;
  readonly positionals: readonly string[];
}

export function unknownName(what: string, typed: string, known: Iterable<string>, prefix = ""): UserError {
  const nearest = nearestWord(typed, known);
  const hint = nearest ? `Did you mean ${prefix}${nearest}?` : "--help lists the known ones.";
  return new UserError(`Unknown ${what} ${quote(`${prefix}${typed}`)}. ${hint}`);
}

/**
 * Splits arguments as Go's flag libraries do: `--a=b`, `--a b`, `-a b`, `--switch`, `--switch=false`.
 * Underscores stand for hyphens, as in klog's flags.
 */
export function splitCommandLine(
  args: readonly string[],
  tables: readonly FlagTable[],
  shortNames: Readonly<Record<string, string>> = {},
): CommandLine {
  const known = new Map<string, Flag<unknown>>(tables.flatMap((table) => Object.entries(table)));
  const flags = new Map<string, string[]>();
  const positionals: string[] = [];
  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    if (arg === "--") {
      positionals.push(...rest.splice(0));
      continue;
    }
    const [, typed, attached] = /^--?([^-=][^=]*)(?:=([\s\S]*))?$/.exec(arg) ?? [];
    if (typed === undefined) {
      positionals.push(arg);
      continue;
    }
    const name = Object.hasOwn(shortNames, typed) ? (shortNames[typed] ?? typed) : typed.replaceAll("_", "-");
    const declared = known.get(name);
    if (!declared) throw unknownName("flag", typed, known.keys(), "--");
    flags.set(name, [...(flags.get(name) ?? []), attached ?? takeValue(name, declared, rest)]);
  }
  return { flags, positionals };
}

function takeValue(name: string, declared: Flag<unknown>, rest: string[]): string {
  const next = rest[0];
  if (declared.isSwitch) {
    if (next !== undefined && /^(true|false)$/i.test(next)) {
      throw new UserError(`--${name} takes its value after an equals sign. Write --${name}=${next}.`);
    }
    return "true";
  }
  if (next === undefined || next.startsWith("--")) {
    throw new UserError(`--${name} needs a value (${declared.type}). Write --${name}=VALUE.`);
  }
  rest.shift();
  return next;
}
