import { setTimeout as sleep } from "node:timers/promises";
import type { Sandbox } from "../../../sandbox/index.ts";
import { namespaces, nodes, pods } from "../../../src/api/resources.ts";
import { minutes } from "../../../src/common/clock.ts";
import type { Cache, Watches } from "../../../src/kube/watches.ts";
import type { Program } from "../../support/programs.ts";
import { workloadNamespace } from "../demand.ts";
import type { Doubts } from "../doubts.ts";
import { type Meter, seePod } from "../meter.ts";

interface Watched {
  readonly sandbox: Pick<Sandbox, "kube" | "clock">;
  readonly watches: Watches;
  readonly program: Pick<Program, "metrics">;
  readonly meter: Meter;
  readonly doubts: Doubts;
  readonly signal: AbortSignal;
}

/**
 * Longer than any side waits before it acts. The Cluster Autoscaler and Ballast give an unneeded node ten minutes.
 * Karpenter looks again every five, and under `Balanced` only at nodes that have been left alone for five.
 */
const stillMs = minutes(11);
const longestMs = minutes(120);
const pollRealMs = 200;
const loopCounters =
  /^(?:cluster_autoscaler_function_duration_seconds_count\{function="main"|controller_runtime_reconcile_total\{controller="disruption").* (\S+)$/gm;
const timeoutCounters = /^karpenter_voluntary_disruption_consolidation_timeouts_total.* (\S+)$/gm;

const sumOf = (metrics: string, counters: RegExp): number =>
  [...metrics.matchAll(counters)].reduce((sum, [, value]) => sum + Number(value), 0);

/** Tells when an autoscaler has done all that it means to. Time alone would not: a starved program is still too. */
export class Stillness {
  readonly #watched: Watched;
  readonly #openNodes: Cache<boolean>;
  readonly #latenciesMs: number[] = [];
  #changes = 0;

  constructor(watched: Watched) {
    const { watches } = watched;
    this.#watched = watched;
    this.#openNodes = watches.cache(nodes, {
      trim: ({ spec }) => spec?.taints?.every(({ effect }) => effect === "PreferNoSchedule") ?? true,
    });
    for (const cache of [this.#openNodes, watches.cache(pods, { namespace: workloadNamespace, trim: seePod })]) {
      cache.onChange(() => this.#changes++);
    }
  }

  /**
   * Waits until nothing has changed for two of the autoscaler's loop iterations, then for longer than its timers, and
   * then for three more iterations. Gives the time at which the last change was seen.
   */
  async reach(): Promise<number> {
    const { sandbox, doubts } = this.#watched;
    const { clock } = sandbox;
    const began = clock.now();
    for (;;) {
      await this.#awaitRest(began + 2 * longestMs);
      const [changes, since] = [this.#changes, clock.now()];
      const isStill = (): boolean => this.#changes === changes && this.#isAtRest();
      if (since - began > longestMs) {
        doubts.add("Never still", "it was billed as it stood between two moves, two hours after the demand changed");
        return since;
      }
      await this.#iterations(2, isStill);
      const end = clock.now() + stillMs;
      while (isStill() && clock.now() < end) await this.#pause();
      await this.#iterations(3, isStill);
      if (isStill()) return since;
    }
  }

  /** Call at the end of a run. */
  async reportStarvation(): Promise<void> {
    const { program, doubts } = this.#watched;
    const timeouts = sumOf(await program.metrics(), timeoutCounters);
    if (timeouts > 0) doubts.add("Starved", `${timeouts} of Karpenter's searches ran out of time`);
    const slowMs = this.#latenciesMs.sort((a, b) => a - b)[Math.floor(this.#latenciesMs.length * 0.95)] ?? 0;
    if (slowMs > 2000)
      doubts.add("Starved", `one read in twenty took ${(slowMs / 1000).toFixed(1)} s or more on the fast clock`);
  }

  /** Every pod runs, and no instance is booting or being drained. */
  #isAtRest(): boolean {
    const { meter } = this.#watched;
    const open = this.#openNodes.values();
    return meter.isServed && open.every(Boolean) && open.length === meter.instanceTypes.length;
  }

  async #awaitRest(deadline: number): Promise<void> {
    while (!this.#isAtRest()) {
      if (this.#watched.sandbox.clock.now() > deadline) throw new Error("The pods and nodes did not all come to run.");
      await this.#pause();
    }
  }

  async #iterations(count: number, isStill: () => boolean): Promise<void> {
    if (!isStill()) return;
    const done = async (): Promise<number> => sumOf(await this.#watched.program.metrics(), loopCounters);
    const deadline = this.#watched.sandbox.clock.now() + longestMs;
    const wanted = (await done()) + count;
    do {
      if (this.#watched.sandbox.clock.now() > deadline) throw new Error("The autoscaler's loop has stopped.");
      // Karpenter's metrics are long, so they are read no more often than it loops.
      await new Promise<void>((resolve) => this.#watched.sandbox.clock.after(count * 10_000, resolve));
      await this.#pause();
    } while (isStill() && (await done()) < wanted);
  }

  async #pause(): Promise<void> {
    const { sandbox, signal } = this.#watched;
    await sleep(pollRealMs, undefined, { signal });
    const sent = sandbox.clock.now();
    await sandbox.kube.get(namespaces, { name: workloadNamespace });
    this.#latenciesMs.push(sandbox.clock.now() - sent);
  }
}
