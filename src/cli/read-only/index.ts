// What plan, explain and doctor share. It loads no SDK, so that their help is quick.

import { UserError } from "../../common/errors.ts";
import { asksForHelp, describeFlags } from "../help.ts";
import { Terminal } from "../terminal.ts";
import { readOnlyFlags } from "./flags.ts";
import type { CommandArguments, Request } from "./request.ts";

export const exitCodes = { clean: 0, failed: 1, found: 2 } as const;

export interface ReadOnlyCommand extends CommandArguments {
  /** Each completes "ballast ...". */
  readonly usage: readonly string[];
  readonly about: string;
  readonly examples: readonly (readonly [command: string, comment: string])[];
  /** Imports the work, which gives the exit code. */
  load(): Promise<(request: Request) => Promise<number>>;
}

function helpOf({ usage, about, examples, flags }: ReadOnlyCommand): string {
  return [
    `Usage: ${usage.map((line) => `ballast ${line}`).join("\n       ")}\n\n${about}\n\nExamples:\n`,
    examples.map(([command, comment]) => `  # ${comment}\n  ${command}\n`).join("\n"),
    describeFlags("Flags", { ...flags, ...readOnlyFlags }),
    "\nThe flags of ballast run are accepted too, and win over those of the controller's Deployment.\n",
  ].join("");
}

export async function runReadOnly(command: ReadOnlyCommand, args: readonly string[]): Promise<number> {
  if (asksForHelp(args)) {
    process.stdout.write(helpOf(command));
    return exitCodes.clean;
  }
  const [{ serveRequest }, work] = await Promise.all([import("./request.ts"), command.load()]);
  return serveRequest(args, command, new Terminal(), work);
}

export function refuseArguments(command: string, { positionals }: Pick<Request, "positionals">, hint: string): void {
  if (positionals.length > 0) {
    throw new UserError(`Unexpected argument ${JSON.stringify(positionals[0])} for ballast ${command}. ${hint}`);
  }
}
