import { type Clock, minutes } from "../common/clock.ts";

const leastShare = 0.1;
const recoveryMs = minutes(2);
/** Calls that were in flight together are throttled together, and tell of one shortage. */
const sameShortageMs = 1000;

/** How much of their usual rate polls may use. Others in the account draw on AWS's buckets too, so only AWS can tell. */
export class Throttling {
  readonly #clock: Clock;
  readonly #cuts = new Map<string, { at: number; share: number }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** AWS has throttled a read. `service` is the IAM prefix. */
  note(service: string): void {
    const at = this.#clock.now();
    if (at - (this.#cuts.get(service)?.at ?? -Infinity) < sameShortageMs) return;
    this.#cuts.set(service, { at, share: Math.max(leastShare, this.shareOf(service) / 2) });
  }

  /** Halved by each shortage, and then growing steadily back to 1. */
  shareOf(service: string): number {
    const cut = this.#cuts.get(service);
    return cut ? Math.min(1, cut.share + (this.#clock.now() - cut.at) / recoveryMs) : 1;
  }
}
