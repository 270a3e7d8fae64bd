// A controller's flags, read leniently: one that would stop `run` is ignored, and the rest still count.
import { balancingFlags, balancingGates } from "../../balancing/model/flags.ts";
import { UserError } from "../../common/errors.ts";
import { commonFlags } from "../../runtime/flags.ts";
import { scalingFlags } from "../../scaling/flags.ts";
import { scalingGates } from "../../scaling/foreign-flags.ts";
import { splitCommandLine, unknownName } from "../../settings/command-line.ts";
import { type FlagTable, type GivenFlags, readFlags } from "../../settings/flags.ts";

export const controllerTables: readonly FlagTable[] = [commonFlags, balancingFlags, scalingFlags];
const allFlags: FlagTable = Object.assign({}, ...controllerTables);
const allGates: FlagTable = { ...balancingGates, ...scalingGates };

interface IgnoredFlag {
  /** As in `--log-file` or `--feature-gates ALBTargetControlAgent`. */
  readonly flag: string;
  readonly reason: string;
  /** Ballast knows the flag and does not support it. Otherwise it is unknown, malformed or unresolved. */
  readonly isUnsupported: boolean;
  /** Its value comes from somewhere that this command cannot read, so it may well be valid. */
  readonly isUnresolved?: boolean;
}

export interface ControllerFlags {
  /** Without `--feature-gates`, which are in `givenGates`. */
  readonly given: GivenFlags;
  readonly givenGates: GivenFlags;
  readonly ignored: readonly IgnoredFlag[];
}

function userErrorOf(check: () => unknown): string | undefined {
  try {
    check();
    return undefined;
  } catch (error) {
    if (error instanceof UserError) return error.message;
    throw error;
  }
}

function filterByTables(
  table: FlagTable,
  given: GivenFlags,
  prefix: string,
  ignored: IgnoredFlag[],
): Map<string, readonly string[]> {
  const sound = [...given].filter(([name]) => {
    const declared = Object.hasOwn(table, name) ? table[name] : undefined;
    const reason = declared && userErrorOf(() => readFlags({ [name]: declared }, given, () => `${prefix}${name}`));
    if (reason)
      ignored.push({ flag: `${prefix}${name}`, reason, isUnsupported: declared?.treatment === "unsupported" });
    return declared && !reason;
  });
  return new Map(sound);
}

/** Keeps the flags that are a controller's and that Ballast can honour. */
export function filterFlags(flags: GivenFlags): ControllerFlags {
  const ignored: IgnoredFlag[] = [];
  const given = filterByTables(allFlags, flags, "--", ignored);
  const gates = Object.entries(commonFlags["feature-gates"].read(given.get("feature-gates") ?? []));
  given.delete("feature-gates");
  for (const [name] of gates.filter(([gate]) => !Object.hasOwn(allGates, gate))) {
    const reason = unknownName("feature gate", name, Object.keys(allGates)).message;
    ignored.push({ flag: `--feature-gates ${name}`, reason, isUnsupported: false });
  }
  const givenGates = filterByTables(
    allGates,
    new Map(gates.map(([name, value]) => [name, [value]])),
    "--feature-gates ",
    ignored,
  );
  return { given, givenGates, ignored };
}

/** Reads a container's arguments. `objection` may rule one out, as a clause. */
export function readArguments(
  args: readonly string[],
  objection: (arg: string) => string | undefined,
): ControllerFlags {
  const phrases: string[][] = [];
  for (const arg of args) {
    if (/^--?[a-z]/i.test(arg)) phrases.push([arg]);
    else phrases.at(-1)?.push(arg);
  }
  const flags = new Map<string, readonly string[]>();
  const ignored: IgnoredFlag[] = [];
  for (const phrase of phrases) {
    const flag = phrase.join("=").replace(/=.*/s, "");
    const clause = objection(phrase.join(" "));
    if (clause) {
      ignored.push({
        flag,
        reason: `${flag} ${clause}. Pass it to this command.`,
        isUnsupported: false,
        isUnresolved: true,
      });
      continue;
    }
    const read = (): void => {
      for (const [name, values] of splitCommandLine(phrase, controllerTables).flags) {
        flags.set(name, [...(flags.get(name) ?? []), ...values]);
      }
    };
    const reason = userErrorOf(read);
    if (reason) ignored.push({ flag, reason, isUnsupported: false });
  }
  const filtered = filterFlags(flags);
  return { ...filtered, ignored: [...ignored, ...filtered.ignored] };
}

/** How the controller connects and logs is not how this command does. Above all, no credentials go where a cluster says. */
const neverInherited = new Set([
  "kubeconfig",
  "context",
  "kube-client-qps",
  "kube-client-burst",
  "aws-api-endpoints",
  "cloud-config",
  "log-level",
  "v",
  "dry-run",
  "controllers",
]);

export function inheritedFrom({ given }: ControllerFlags): GivenFlags {
  return new Map([...given].filter(([name]) => !neverInherited.has(name)));
}

/** Flags that answer one question in two ways. Typing either displaces both. */
const exclusiveFlags = [
  ["aws-vpc-id", "aws-vpc-tags"],
  ["nodes", "node-group-auto-discovery"],
];

export function mergeFlags(found: ControllerFlags | undefined, typed: ControllerFlags): ControllerFlags {
  const displaced = exclusiveFlags.filter((names) => names.some((name) => typed.given.has(name))).flat();
  const inherited = [...(found ? inheritedFrom(found) : [])].filter(([name]) => !displaced.includes(name));
  return {
    given: new Map([...inherited, ...typed.given]),
    givenGates: new Map([...(found?.givenGates ?? []), ...typed.givenGates]),
    ignored: [...(found?.ignored ?? []), ...typed.ignored],
  };
}
