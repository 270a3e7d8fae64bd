import type { Sandbox } from "../../../sandbox/index.ts";
import { namespaces, nodes, pods } from "../../../src/api/resources.ts";
import { minutes, seconds, sleep, systemClock } from "../../../src/common/clock.ts";
import type { Cache, Watches } from "../../../src/kube/watches.ts";
import type { Program } from "../../support/programs.ts";
import { workloadNamespace } from "../demand.ts";
import type { Doubts } from "../doubts.ts";
import { type Meter, seePod } from "../meter.ts";

export interface Autoscaler extends Program {
  /** The longest that one of its timers makes it wait before it acts. */
  readonly longestWaitMs: number;
  /** These match samples of its metrics, and capture the value: whole loop iterations, and searches cut short. */
  readonly iterations: RegExp;
  readonly timeouts?: RegExp;
}

interface Watched {
  readonly sandbox: Pick<Sandbox, "kube" | "clock">;
  readonly watches: Watches;
  readonly program: Autoscaler;
  readonly meter: Meter;
  readonly doubts: Doubts;
  readonly signal: AbortSignal;
}

const longestMs = minutes(120);
const scanMs = seconds(10);
const pollRealMs = 200;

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
   * Waits until nothing has changed for two of the autoscaler's loop iterations, then for a minute more than its timers, and
   * then for three more iterations. Gives the time at which the last change was seen.
   */
  async reach(): Promise<number> {
    const { sandbox, doubts, program } = this.#watched;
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
      const end = clock.now() + program.longestWaitMs + minutes(1);
      while (isStill() && clock.now() < end) await this.#pause();
      await this.#iterations(3, isStill);
      if (isStill()) return since;
    }
  }

  /** Call at the end of a run. */
  async reportStarvation(): Promise<void> {
    const { program, doubts } = this.#watched;
    const timeouts = program.timeouts ? sumOf(await program.metrics(), program.timeouts) : 0;
    if (timeouts > 0) doubts.add("Cut short", `${timeouts} of its searches ran out of time`);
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
    const { program, sandbox, signal } = this.#watched;
    const done = async (): Promise<number> => sumOf(await program.metrics(), program.iterations);
    const deadline = sandbox.clock.now() + longestMs;
    const wanted = (await done()) + count;
    do {
      if (sandbox.clock.now() > deadline) throw new Error("The autoscaler's loop has stopped.");
      // The metrics are long, so they are not read before the iterations can have ended.
      await sleep(sandbox.clock, count * scanMs, signal);
      await this.#pause();
    } while (isStill() && (await done()) < wanted);
  }

  async #pause(): Promise<void> {
    const { sandbox, signal } = this.#watched;
    await sleep(systemClock, pollRealMs, signal);
    signal.throwIfAborted();
    const sent = sandbox.clock.now();
    await sandbox.kube.get(namespaces, { name: workloadNamespace });
    this.#latenciesMs.push(sandbox.clock.now() - sent);
  }
}
