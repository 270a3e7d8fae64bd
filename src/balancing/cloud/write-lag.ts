// AWS's writes lag as its reads do: one may be refused because an earlier one has not reached it yet.
import { isAwsError } from "../../aws/errors.ts";
import type { Clock } from "../../common/clock.ts";
import { forgetExpired } from "../../common/collections.ts";
import type { Write } from "../diff/step.ts";

/** How long AWS may not know of what it has just made or deleted. Over 50 seconds have been reported. */
export const longestLagMs = 60_000;

/** A refusal that says nothing of the write itself, which is worth making again as it is. */
export class WriteLagging extends Error {
  override readonly name = "WriteLagging";
}

/** What this process has made, and the stacks from which it has removed routes, in the last minute. */
export class RecentWrites {
  readonly #clock: Clock;
  readonly #made = new Map<string, number>();
  readonly #detached = new Map<string, number>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  note(stack: string, { operation }: Write, madeId: string): void {
    const detaches = /^(Delete|Modify)(Listener|Rule)$|^DeleteLoadBalancer$|^RemoveListenerCertificates$/.test(
      operation,
    );
    const [times, key] = detaches ? [this.#detached, stack] : [this.#made, madeId];
    if (key === "") return;
    times.delete(key);
    times.set(key, this.#clock.now());
    this.#forgetOld();
  }

  /** Whether `error` may only mean that AWS has yet to learn of one of them. */
  explains(stack: string, { operation, input }: Write, error: unknown): boolean {
    if (!isAwsError(error)) return false;
    this.#forgetOld();
    if (/^Delete(TargetGroup|Certificate)$/.test(operation) && error.code === "ResourceInUse")
      return this.#detached.has(stack);
    if (error.kind !== "not-found" && error.code !== "InvalidSecurityGroup") return false;
    // A missing trust store, or another's certificate, is no lag, although the same write names a new listener.
    const kind = /^(LoadBalancer|Listener|Rule|TargetGroup|Certificate)NotFound$/.exec(error.code)?.[1]?.toLowerCase();
    const mark = kind ? `${kind}/` : /^Invalid(SecurityGroup|Group\.NotFound)$/.test(error.code) && "sg-";
    const text = JSON.stringify(input);
    return mark !== false && [...this.#made.keys()].some((id) => id.includes(mark) && text.includes(id));
  }

  #forgetOld(): void {
    const now = this.#clock.now();
    for (const times of [this.#made, this.#detached]) forgetExpired(times, (at) => now - at >= longestLagMs);
  }
}
