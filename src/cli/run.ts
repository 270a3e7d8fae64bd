import { commonFlags } from "../runtime/flags.ts";
import { runManager } from "../runtime/manager.ts";
import { halves } from "./halves.ts";
import { asksForHelp, describeFlags } from "./help.ts";
import { shutdownSignal } from "./signals.ts";

function help(): string {
  return [
    "Usage: ballast run [FLAG]...\n\nRuns the controller until SIGINT or SIGTERM.\n",
    describeFlags("Flags", commonFlags),
    ...halves.flatMap(({ name, flags, gates }) => [
      describeFlags(`Flags of the ${name} half`, flags),
      describeFlags(`Feature gates of the ${name} half`, gates, ""),
    ]),
  ].join("");
}

export async function run(args: string[]): Promise<number> {
  if (asksForHelp(args)) process.stdout.write(help());
  else await runManager({ args, controllers: halves, signal: shutdownSignal() });
  return 0;
}
