import { AwsError } from "../../aws/errors.ts";
import { UserError } from "../../common/errors.ts";
import { type CommandFlags, commandFlagsOf } from "../../diagnosis/command-flags.ts";
import { controllerTables, filterFlags } from "../../diagnosis/session/flags.ts";
import { reasonOf } from "../../diagnosis/session/read-result.ts";
import { Session } from "../../diagnosis/session/session.ts";
import { KubeError } from "../../kube/errors.ts";
import { splitCommandLine } from "../../settings/command-line.ts";
import type { ControllerName } from "../../settings/controllers.ts";
import { type FlagTable, type GivenFlags, readFlags } from "../../settings/flags.ts";
import type { Terminal } from "../terminal.ts";
import { type ReadOnlyOptions, readOnlyFlags } from "./flags.ts";

/** One call of a read-only command. */
export interface Request {
  /** For `readFlags` with the command's own table. */
  readonly given: GivenFlags;
  readonly options: ReadOnlyOptions;
  readonly positionals: readonly string[];
  readonly terminal: Terminal;
  /** Connects when it is first called. `sought` is the only controller that will be asked about. */
  session(sought?: ControllerName): Promise<Session>;
  /** Where the commands that are printed must act. */
  commandFlags(): Promise<CommandFlags>;
}

/** What a command accepts beside the flags that all share. */
export interface CommandArguments {
  readonly flags: FlagTable;
  readonly shortNames?: Readonly<Record<string, string>>;
}

const sharedShortNames = { n: "namespace", A: "all-namespaces", o: "output" };

/** kubectl takes `-ojson` and `-nshop`. Go's `-nodes=...` stays what it is. */
function detached(arg: string, tables: readonly FlagTable[], shortNames: Readonly<Record<string, string>>): string {
  const [, letter = "", value] = /^-(\w)([^=].*)$/s.exec(arg) ?? [];
  const name = arg.slice(1).replace(/=.*/s, "").replaceAll("_", "-");
  const isLong = tables.some((table) => Object.hasOwn(table, name));
  return Object.hasOwn(shortNames, letter) && !isLong ? `-${letter}=${value}` : arg;
}

export async function serveRequest(
  args: readonly string[],
  command: CommandArguments,
  terminal: Terminal,
  work: (request: Request) => Promise<number>,
): Promise<number> {
  const tables = [...controllerTables, readOnlyFlags, command.flags];
  const shortNames = { ...sharedShortNames, ...command.shortNames };
  const words = args.map((arg) => detached(arg, tables, shortNames));
  const { flags: given, positionals } = splitCommandLine(words, tables, shortNames);
  const options = readFlags(readOnlyFlags, given);
  readFlags(command.flags, given);
  // Here --namespace is kubectl's, and not the autoscaler's.
  const typed = filterFlags(new Map([...given].filter(([name]) => name !== "namespace")));
  const mistake = typed.ignored.find(({ isUnsupported }) => !isUnsupported);
  if (mistake) throw new UserError(mistake.reason);

  let opening: Promise<Session> | undefined;
  const open = async (sought?: ControllerName): Promise<Session> => {
    const opened = await Session.open({
      typed,
      sought,
      deployments: options("deployment"),
      namespace: options("controller-namespace"),
      progress: (text) => terminal.progress(text),
    });
    for (const note of opened.notes) terminal.note(note);
    return opened;
  };
  const session = (sought?: ControllerName): Promise<Session> => (opening ??= open(sought));
  const commandFlags = async (): Promise<CommandFlags> =>
    commandFlagsOf(given, await (await session()).region(), process.env);
  try {
    return await work({ given, options, positionals, terminal, session, commandFlags });
  } catch (error) {
    throw error instanceof AwsError || error instanceof KubeError ? new UserError(reasonOf(error)) : error;
  } finally {
    terminal.endProgress();
    (await opening?.catch(() => undefined))?.close();
  }
}
