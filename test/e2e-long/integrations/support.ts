import { expect } from "vitest";
import { parse } from "yaml";
import { ballastImage } from "../../../sandbox/containers/images.ts";
import { baseValues, chart, helm } from "../../support/chart.ts";
import { codeBlocksOf } from "../../support/markdown.ts";
import type { World, WorldOptions } from "../../support/world.ts";

/** A cluster that has nothing of Ballast, and runs the chart's pods. */
export const forTheChart: WorldOptions = {
  bare: true,
  webhook: false,
  controller: false,
  permissions: "all",
  images: { ballast: ballastImage },
};

/** The block of a guide whose first line names this file. */
export function fileOf(guide: string, name: string): string {
  const block = codeBlocksOf(`docs/integrations/${guide}.md`).find(({ code }) => code.startsWith(`# ${name}\n`));
  return block?.code ?? expect.fail(`${guide}.md has no ${name}.`);
}

export const valuesOf = (guide: string) => parse(fileOf(guide, "values.yaml"));

export function install({ cluster }: World, given: object = {}): Promise<string> {
  const values = { ...baseValues, replicaCount: 1, webhookConfig: { timeoutSeconds: 30 }, ...given };
  return helm(["upgrade", "--install", "--wait", "ballast", chart], { values, kubeconfig: cluster.kubeconfig });
}
