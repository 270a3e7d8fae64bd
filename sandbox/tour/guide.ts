import { UserError } from "../../src/common/errors.ts";
import { packagePath } from "../../src/common/package-path.ts";
import type { Controller } from "../controller.ts";
import { waitFor } from "../host/wait.ts";
import type { Sandbox } from "../index.ts";
import { applyManifests, readManifests } from "../manifests.ts";
import type { Screen } from "./screen.ts";

const stepTimeoutMs = { fast: 120_000, realistic: 600_000 };
const complaintsShown = 5;

export async function applyExample({ kube }: Sandbox, name: string): Promise<void> {
  await applyManifests(kube, await readManifests(packagePath("examples", name)));
}

/** What the chapters of the tour share. */
export class Guide {
  readonly sandbox: Sandbox;
  readonly controller: Controller;
  readonly screen: Screen;
  readonly #signal: AbortSignal;
  #changesShown = 0;

  constructor(sandbox: Sandbox, controller: Controller, screen: Screen, signal: AbortSignal) {
    this.sandbox = sandbox;
    this.controller = controller;
    this.screen = screen;
    this.#signal = signal;
  }

  /** Shows the controller's writes as it logs them. */
  showChanges(): void {
    for (const change of this.controller.changes.slice(this.#changesShown)) this.screen.change(change);
    this.#changesShown = this.controller.changes.length;
  }

  /** Shows writes until `check` gives something. Giving up tells what the controller complained of. */
  async until<T>(what: string, check: () => T | false | undefined | Promise<T | false | undefined>): Promise<T> {
    const step = async (): Promise<T | false | undefined> => {
      const result = await check();
      this.showChanges();
      return result;
    };
    try {
      return await waitFor(what, step, { signal: this.#signal, timeoutMs: stepTimeoutMs[this.sandbox.aws.profile] });
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const complaints = this.controller.logs.filter(({ level }) => level !== "info" && level !== "debug");
      const lines = complaints.slice(-complaintsShown).map((line) => `  ${JSON.stringify(line)}`);
      throw new UserError([error.message, ...lines, "Run with --dir to keep the logs."].join("\n"));
    }
  }
}
