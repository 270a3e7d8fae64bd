import { z } from "zod";
import { messageOf } from "../../common/errors.ts";
import { type StateFormat, StateStore } from "../../kube/state.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { stateLocationOf, type TargetsDeps } from "./deps.ts";

const format: StateFormat<string[]> = { name: "drift-baseline", version: 1, schema: z.array(z.string()) };

/**
 * Under `--drift-repair=report`, the targets of each target group and the rules of each security group as Ballast left
 * them. With these, a new leader tells drift from a change that it missed. Without them it takes AWS as it finds it.
 */
export class Baselines {
  readonly #deps: TargetsDeps;
  readonly #store: StateStore<string[]>;
  readonly #isKept: boolean;
  /** By the target group's ARN, or the security group's ID. */
  readonly #known = new Map<string, readonly string[]>();

  constructor(deps: TargetsDeps, leader: LeaderContext) {
    this.#deps = deps;
    this.#store = new StateStore(stateLocationOf(deps, leader.kube), format);
    this.#isKept = deps.settings.flag("drift-repair") === "report";
  }

  /** Records that nothing keeps current are deleted, or they would mislead a later leader. */
  load(): Promise<void> {
    return this.#attempt(async () => {
      for (const [key, stored] of await this.#store.list()) {
        const isInUse = key.startsWith("sg-") || this.#deps.caches.bindingsByGroup.get(key).length > 0;
        if (!this.#isKept || !isInUse) await this.#store.delete(key);
        else if (stored.state === "read") this.#known.set(key, stored.value);
      }
    });
  }

  of(key: string): readonly string[] | undefined {
    return this.#known.get(key);
  }

  async save(key: string, items: () => Iterable<string>): Promise<void> {
    if (!this.#isKept) return;
    const value = [...items()].sort();
    this.#known.set(key, value);
    await this.#attempt(() => this.#store.write(key, value));
  }

  async forget(key: string): Promise<void> {
    if (this.#known.delete(key)) await this.#attempt(() => this.#store.delete(key));
  }

  /** Targets matter more than this record. */
  async #attempt(work: () => Promise<void>): Promise<void> {
    await work().catch((error: unknown) => {
      const level = this.#isKept ? "warn" : "debug";
      this.#deps.log[level](
        { error: messageOf(error) },
        "cannot keep the drift baseline, so a restart may repair drift",
      );
    });
  }
}
