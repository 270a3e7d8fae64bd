import type { Call } from "./calls.ts";
import type { Fields } from "./shape.ts";
import { type RateLimit, TokenBucket } from "./token-bucket.ts";

type Hook = (call: Call) => unknown;

export type Effect =
  | "throttle"
  | "deny"
  /** HTTP 500, before anything is changed. */
  | "internal-error"
  /** The call takes effect, then the connection is cut. */
  | "lost-reply"
  /** A listing first answers with no items and a token that leads on. */
  | "empty-page"
  | { readonly error: string; readonly message?: string; readonly status?: number }
  /** Real time, before the call takes effect. */
  | { readonly delayMs: number }
  /** Reads do not see API writes younger than this. */
  | { readonly lagMs: number }
  /** Awaited before the call takes effect. */
  | { readonly before: Hook }
  /** Awaited after the call has taken effect or been refused, before the reply. */
  | { readonly after: Hook };

/** Applies to calls that meet every criterion given. */
export interface Fault {
  readonly service?: string;
  readonly operation?: string | readonly string[] | RegExp;
  readonly accessKeyId?: string;
  readonly match?: (input: Fields, call: Call) => boolean;
  /** Lets this many matching calls pass first. */
  readonly skip?: number;
  /** Without it, the fault lasts until removed. */
  readonly times?: number;
  readonly effect: Effect;
}

interface InjectedFault {
  /** How many calls it has affected. */
  readonly hits: number;
  remove(): void;
}

function names({ operation }: Fault, name: string): boolean {
  if (operation instanceof RegExp) return operation.test(name);
  return operation === undefined || [operation].flat().includes(name);
}

function applies(fault: Fault, call: Call): boolean {
  return (
    (fault.service ?? call.service) === call.service &&
    (fault.accessKeyId ?? call.accessKeyId) === call.accessKeyId &&
    names(fault, call.operation) &&
    (fault.match?.(call.input, call) ?? true)
  );
}

export class Faults {
  readonly #active = new Set<{ readonly fault: Fault; seen: number; hits: number }>();
  readonly #buckets = new Map<string, TokenBucket>();

  inject(fault: Fault): InjectedFault {
    const entry = { fault, seen: 0, hits: 0 };
    if (fault.times !== 0) this.#active.add(entry);
    return {
      get hits(): number {
        return entry.hits;
      },
      remove: () => this.#active.delete(entry),
    };
  }

  /** Throttles a service, such as `elasticloadbalancing`, with one token bucket that all callers share. */
  limitRate(service: string, limit: RateLimit): void {
    this.#buckets.set(service, new TokenBucket(limit));
  }

  /** Removes every fault and rate limit. */
  clear(): void {
    this.#active.clear();
    this.#buckets.clear();
  }

  /** How far back a read may have to look. */
  get longestLagMs(): number {
    return longestLag([...this.#active].map(({ fault }) => fault.effect));
  }

  /** What befalls this call. Asking uses up the faults' counts. */
  draw(call: Call): Effect[] {
    const effects: Effect[] = this.#buckets.get(call.service)?.take(call.time) === false ? ["throttle"] : [];
    for (const entry of this.#active) {
      if (!applies(entry.fault, call) || ++entry.seen <= (entry.fault.skip ?? 0)) continue;
      effects.push(entry.fault.effect);
      if (++entry.hits === entry.fault.times) this.#active.delete(entry);
    }
    return effects;
  }
}

export function longestLag(effects: readonly Effect[]): number {
  return Math.max(0, ...effects.map((effect) => (typeof effect === "object" && "lagMs" in effect ? effect.lagMs : 0)));
}
