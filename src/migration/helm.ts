// Runs the user's helm, on the chart that ships with Ballast.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { filterRecord } from "../common/collections.ts";
import { messageOf, UserError } from "../common/errors.ts";
import { packagePath } from "../common/package-path.ts";
import { clauseOf } from "../common/text.ts";
import { migrationKey, type Values } from "./decide/facts.ts";

export function findChart(): string {
  const chart = packagePath("charts", "ballast");
  if (existsSync(chart)) return chart;
  throw new UserError("The container image has no chart. Run this from a checkout, or from the installed package.");
}

interface ReleaseName {
  readonly namespace: string;
  readonly name: string;
}

export class Helm {
  readonly chart = findChart();
  readonly #cluster: readonly string[];

  /** The context is named even when it is the current one, which may change while a step waits. */
  constructor({ kubeconfig, context }: { readonly kubeconfig?: string; readonly context?: string }) {
    this.#cluster = [
      ...(kubeconfig ? [`--kubeconfig=${kubeconfig}`] : []),
      ...(context ? [`--kube-context=${context}`] : []),
    ];
  }

  render(release: ReleaseName, values: Values): Promise<string> {
    // Without a cluster, helm assumes a version of its own, which may be one that the chart refuses.
    // One that is too old for --labels fails here, before anything is changed.
    return this.#run(
      "template",
      release,
      [this.chart, "--values=-", "--kube-version=1.34.0", `--labels=${migrationKey}=render`],
      values,
    );
  }

  /** The CRDs stay upstream's, so that it finds them as it left them. */
  async install(release: ReleaseName, values: Values, stage: string): Promise<void> {
    const flags = ["--install", "--skip-crds", "--reset-values", "--values=-", `--labels=${migrationKey}=${stage}`];
    await this.#run("upgrade", release, [this.chart, ...flags], values);
  }

  async uninstall(release: ReleaseName): Promise<void> {
    await this.#run("uninstall", release, ["--ignore-not-found"]);
  }

  async #run(
    verb: string,
    { namespace, name }: ReleaseName,
    args: readonly string[],
    values?: Values,
  ): Promise<string> {
    // These would send helm to another cluster, or to other records, than this command has read.
    const env = filterRecord(process.env, (key) => !/^HELM_(KUBE|DRIVER)/.test(key));
    const child = spawn("helm", [verb, name, ...args, `--namespace=${namespace}`, ...this.#cluster], { env });
    child.stdin.on("error", () => {}).end(values && JSON.stringify(values));
    const [output, complaint] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]).catch(
      (error: unknown) => {
        throw new UserError(`helm could not be run: ${messageOf(error)}. Put Helm 3.13 or later on your PATH.`);
      },
    );
    if (child.exitCode === 0) return output;
    throw new UserError(`helm ${verb} failed: ${clauseOf(complaint.replace(/^Error: /m, "").replace(/\s+/g, " "))}.`);
  }
}
