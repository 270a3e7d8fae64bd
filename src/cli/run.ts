import { commonFlags } from "../runtime/flags.ts";
import { runManager } from "../runtime/manager.ts";
import { controllers } from "./controllers.ts";
import { asksForHelp, describeFlags } from "./help.ts";
import { shutdownSignal } from "./signals.ts";

function help(): string {
  return [
    "Usage: ballast run [FLAG]...\n\nRuns the controller until SIGINT or SIGTERM.\n",
    describeFlags("Flags", commonFlags),
    ...controllers.flatMap(({ name, flags, gates }) => [
      describeFlags(`Flags of the ${name} controller`, flags),
      describeFlags(`Feature gates of the ${name} controller`, gates, ""),
    ]),
  ].join("");
}

export async function run(args: string[]): Promise<number> {
  if (asksForHelp(args)) process.stdout.write(help());
  else await runManager({ args, controllers, signal: shutdownSignal() });
  return 0;
}
