import { UserError } from "../../src/common/errors.ts";
import { packagePath } from "../../src/common/package-path.ts";
import { shellWord } from "../../src/common/text.ts";
import { describeExit, GuardedProcess } from "../host/process.ts";
import type { Guide } from "../tour/guide.ts";
import { firstInstall } from "./first-install.ts";
import { interfaceAlerts } from "./interface-alerts.ts";
import { scaleLoop } from "./scale-loop.ts";
import type { Scenario } from "./scenario.ts";
import { stuckGate } from "./stuck-gate.ts";

export const scenarioNames = ["interface-alerts", "stuck-gate", "first-install", "scale-loop"] as const;

export const scenarios: Readonly<Record<(typeof scenarioNames)[number], Scenario>> = {
  "interface-alerts": interfaceAlerts,
  "stuck-gate": stuckGate,
  "first-install": firstInstall,
  "scale-loop": scaleLoop,
};

/** Stages the trouble, and shows what the real command says of it. */
export async function playScenario(scenario: Scenario, guide: Guide, flags: readonly string[]): Promise<void> {
  const { screen, sandbox } = guide;
  screen.chapter(scenario.title);
  const args = await scenario.stage(guide, flags);
  screen.chapter("The diagnosis", ["ballast", ...args].map(shellWord).join(" "));
  const command = new GuardedProcess(process.execPath, [packagePath("dist", "ballast.js"), ...args], {
    env: { PATH: process.env.PATH, ...sandbox.env },
    onLine: (line) => {
      if (!line.endsWith("...")) screen.line(`  ${line}`.trimEnd());
    },
  });
  const exit = await command.exited;
  if (exit.code !== 0 && exit.code !== 2) throw new UserError(`ballast ${args[0]} ${describeExit(exit)}.`);
}
