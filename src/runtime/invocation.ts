import { UserError } from "../common/errors.ts";
import type { LogLevel } from "../common/log.ts";
import { splitCommandLine, unknownName } from "../settings/command-line.ts";
import { type FlagTable, type GivenFlags, readFlags } from "../settings/flags.ts";
import type { ControllerDefinition } from "./controller.ts";
import { type CommonOptions, commonFlags } from "./flags.ts";

/** A command line that has been checked. Nothing has been connected. */
export interface Invocation {
  readonly given: GivenFlags;
  readonly givenGates: GivenFlags;
  readonly options: CommonOptions;
  readonly positionals: readonly string[];
  /** Those that `--controllers` selects. */
  readonly controllers: readonly ControllerDefinition[];
}

/**
 * Checks the flags and gates of every controller, selected or not, so that one set of arguments means the same everywhere.
 * @param own a command's further flags, which it reads from `given`
 */
export function readInvocation(
  args: readonly string[],
  controllers: readonly ControllerDefinition[],
  own: { readonly flags?: FlagTable; readonly shortNames?: Readonly<Record<string, string>> } = {},
): Invocation {
  const tables = [commonFlags, ...controllers.map((controller) => controller.flags), own.flags ?? {}];
  const { flags: given, positionals } = splitCommandLine(args, tables, own.shortNames);
  const options = readFlags(commonFlags, given);
  const givenGates = new Map(Object.entries(options("feature-gates")).map(([name, value]) => [name, [value]]));
  const knownGates = new Set(controllers.flatMap((controller) => Object.keys(controller.gates)));
  for (const name of givenGates.keys()) {
    if (!knownGates.has(name)) throw unknownName("feature gate", name, knownGates);
  }
  for (const controller of controllers) {
    readFlags(controller.flags, given);
    readFlags(controller.gates, givenGates, (name) => `--feature-gates ${name}`);
  }
  if (options("controllers").length === 0) {
    throw new UserError("--controllers names no controller. Write load-balancers, autoscaler or both.");
  }
  const selected = controllers.filter((controller) => options("controllers").includes(controller.name));
  return { given, givenGates, options, positionals, controllers: selected };
}

export function logLevelOf(options: CommonOptions): LogLevel {
  return options("log-level") ?? (options("v") >= 5 ? "debug" : "info");
}
