import { setTimeout as pause } from "node:timers/promises";
import { sumOf } from "../../bench/support/queues.ts";
import { waitFor } from "../../sandbox/host/wait.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import { ballast, type ControllerStarter } from "./controllers.ts";
import type { Recording } from "./fixtures.ts";
import { type Finding, shared } from "./outcome.ts";
import { restore } from "./state.ts";

/** Several of the attempts that a standby makes every two seconds. */
const standbyMs = 5000;

/** Upstream, Ballast and upstream again, each started while the one before still runs. */
export async function checkLease(
  sandbox: Sandbox,
  recording: Recording,
  upstream: ControllerStarter,
): Promise<Finding[]> {
  await restore(sandbox, recording.upstream);
  const findings: Finding[] = [];
  const started: Awaited<ReturnType<ControllerStarter>>[] = [];
  try {
    for (const [name, startController] of [
      ["Upstream", upstream],
      ["Ballast", ballast],
      ["Upstream", upstream],
    ] as const) {
      const leader = started.at(-1);
      const next = await startController(sandbox, [...recording.flags, "--enable-leader-election=true"]);
      started.push(next);
      const hasWorked = async () => sumOf(await next.metrics(), "controller_runtime_reconcile_total") > 0;
      if (leader) {
        await pause(standbyMs);
        if (await hasWorked()) findings.push({ scenario: shared, text: `${name} works while the other leads.` });
        await leader.stop();
      }
      await waitFor(`${name} to lead`, hasWorked);
    }
  } finally {
    for (const running of started) await running.stop();
  }
  return findings;
}
