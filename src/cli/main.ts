#!/usr/bin/env node
import { inspect } from "node:util";
import { UserError } from "../common/errors.ts";
import { unknownName } from "../settings/command-line.ts";
import { commands } from "./commands.ts";
import { asksForHelp } from "./help.ts";
import { escapeControlsInLines } from "./terminal.ts";

// What newer Nodes say of bundled libraries is nothing that users can fix, and would break the JSON log.
process.noDeprecation = true;

function usage(): string {
  const rows = Object.entries(commands).map(([name, { summary }]) => `  ${name.padEnd(10)}${summary}\n`);
  return `Ballast: one Kubernetes controller for AWS load balancers and node scaling.

Usage: ballast COMMAND [FLAG]...

${rows.join("")}
"ballast COMMAND --help" lists a command's flags.
`;
}

async function main([name = "help", ...args]: string[]): Promise<number> {
  if (name === "help" && args[0] !== undefined) return main([args[0], "--help"]);
  if (name === "help" || asksForHelp([name])) {
    process.stdout.write(usage());
    return 0;
  }
  if (name === "--version") return main(["version"]);
  if (name.startsWith("-")) throw new UserError('The command comes before its flags, as in "ballast run --dry-run".');
  const command = Object.hasOwn(commands, name) ? commands[name] : undefined;
  if (!command) throw unknownName("command", name, Object.keys(commands));
  return (await command.load())(args);
}

function report(error: unknown): number {
  // By name, because the sandbox is bundled apart and has its own copy of the class.
  if (error instanceof Error && error.name === "UserError")
    console.error(escapeControlsInLines(`ballast: ${error.message}`));
  else console.error(escapeControlsInLines(`ballast: unexpected failure: ${inspect(error)}`));
  return 1;
}

// The SDK is pinned, so its notice about later releases would only break the stream of JSON logs.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
// A reader such as `head` may leave early.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
}

// Node's own report would begin with the line of source, which in the bundle is the whole program.
process.on("uncaughtException", (error) => process.exit(report(error)));

const code = await main(process.argv.slice(2)).catch(report);
// Writes to a pipe may still be queued, and a request that was given up on must not hold the process.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
process.exit(code);
