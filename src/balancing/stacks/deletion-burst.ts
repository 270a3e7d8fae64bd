import { type Clock, minutes } from "../../common/clock.ts";
import type { BalancingSettings } from "../model/flags.ts";
import { isWithinBurst } from "./decide/holds.ts";

const windowMs = minutes(10);

/** Counts whole stacks that are deleted, since many at once is more often an accident than a request. */
export class DeletionBurst {
  readonly #settings: BalancingSettings;
  readonly #clock: Clock;
  readonly #countedAt = new Map<string, number>();

  constructor(settings: BalancingSettings, clock: Clock) {
    this.#settings = settings;
    this.#clock = clock;
  }

  /** By the ARNs of their load balancers. */
  recent(): ReadonlySet<string> {
    for (const [arn, at] of this.#countedAt) if (this.#clock.now() - at >= windowMs) this.#countedAt.delete(arn);
    return new Set(this.#countedAt.keys());
  }

  /** False when other stacks have reached the limit since this one was planned. */
  count(arn: string): boolean {
    const isWithin = isWithinBurst(this.#settings, this.recent(), arn);
    if (isWithin) this.#countedAt.set(arn, this.#clock.now());
    return isWithin;
  }
}
