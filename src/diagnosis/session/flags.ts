// A controller's flags, read leniently: one that would stop `run` is set aside, and the rest still count.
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

export interface SetAside {
  /** As in `--cloud-config` or `--feature-gates EnableCertificateManagement`. */
  readonly flag: string;
  readonly reason: string;
  /** Ballast knows the flag and does not support it. Otherwise it is unknown, malformed or unresolved. */
  readonly isRefused: boolean;
  /** Its value comes from somewhere that this command cannot read, so it may well be valid. */
  readonly isUnresolved?: boolean;
}

export interface ControllerFlags {
  /** Without `--feature-gates`, which are in `givenGates`. */
  readonly given: GivenFlags;
  readonly givenGates: GivenFlags;
  readonly setAside: readonly SetAside[];
}

function mistakeIn(check: () => unknown): string | undefined {
  try {
    check();
    return undefined;
  } catch (error) {
    if (error instanceof UserError) return error.message;
    throw error;
  }
}

function sift(
  table: FlagTable,
  given: GivenFlags,
  prefix: string,
  setAside: SetAside[],
): Map<string, readonly string[]> {
  const sound = [...given].filter(([name]) => {
    const declared = Object.hasOwn(table, name) ? table[name] : undefined;
    const reason = declared && mistakeIn(() => readFlags({ [name]: declared }, given, () => `${prefix}${name}`));
    if (reason) setAside.push({ flag: `${prefix}${name}`, reason, isRefused: declared?.treatment === "refused" });
    return declared && !reason;
  });
  return new Map(sound);
}

/** Keeps the flags that are a controller's and that Ballast can honour. */
export function siftFlags(flags: GivenFlags): ControllerFlags {
  const setAside: SetAside[] = [];
  const given = sift(allFlags, flags, "--", setAside);
  const gates = Object.entries(commonFlags["feature-gates"].read(given.get("feature-gates") ?? []));
  given.delete("feature-gates");
  for (const [name] of gates.filter(([gate]) => !Object.hasOwn(allGates, gate))) {
    const reason = unknownName("feature gate", name, Object.keys(allGates)).message;
    setAside.push({ flag: `--feature-gates ${name}`, reason, isRefused: false });
  }
  const givenGates = sift(
    allGates,
    new Map(gates.map(([name, value]) => [name, [value]])),
    "--feature-gates ",
    setAside,
  );
  return { given, givenGates, setAside };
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
  const setAside: SetAside[] = [];
  for (const phrase of phrases) {
    const flag = phrase.join("=").replace(/=.*/s, "");
    const clause = objection(phrase.join(" "));
    if (clause) {
      setAside.push({
        flag,
        reason: `${flag} ${clause}. Pass it to this command.`,
        isRefused: false,
        isUnresolved: true,
      });
      continue;
    }
    const read = (): void => {
      for (const [name, values] of splitCommandLine(phrase, controllerTables).flags) {
        flags.set(name, [...(flags.get(name) ?? []), ...values]);
      }
    };
    const reason = mistakeIn(read);
    if (reason) setAside.push({ flag, reason, isRefused: false });
  }
  const sifted = siftFlags(flags);
  return { ...sifted, setAside: [...setAside, ...sifted.setAside] };
}

/** How the controller connects and logs is not how this command does. Above all, no credentials go where a cluster says. */
const neverInherited = new Set([
  "kubeconfig",
  "context",
  "kube-client-qps",
  "kube-client-burst",
  "aws-api-endpoints",
  "log-level",
  "v",
  "dry-run",
  "controllers",
]);

/** Flags that answer one question in two ways. Typing either displaces both. */
const rivals = [
  ["aws-vpc-id", "aws-vpc-tags"],
  ["nodes", "node-group-auto-discovery"],
];

export function mergeFlags(found: ControllerFlags | undefined, typed: ControllerFlags): ControllerFlags {
  const displaced = rivals.filter((names) => names.some((name) => typed.given.has(name))).flat();
  const inherited = [...(found?.given ?? [])].filter(
    ([name]) => !neverInherited.has(name) && !displaced.includes(name),
  );
  return {
    given: new Map([...inherited, ...typed.given]),
    givenGates: new Map([...(found?.givenGates ?? []), ...typed.givenGates]),
    setAside: [...(found?.setAside ?? []), ...typed.setAside],
  };
}
