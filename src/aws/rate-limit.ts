import type { Clock } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { compilePattern } from "../common/patterns.ts";
import { quote } from "../common/text.ts";
import { InvalidValue, listOf, type Parser, refine, text } from "../settings/parsers.ts";
import { checkServiceId, serviceKey } from "./services.ts";

export interface RateLimit {
  /** The SDK's service ID, as in `Elastic Load Balancing v2`. */
  readonly service: string;
  readonly operations: { test(operation: string): boolean };
  readonly perSecond: number;
  readonly burst: number;
}

const elb = "Elastic Load Balancing v2";

/** The categories of "Request throttling for the Elastic Load Balancing API". Each operation is in exactly one. */
const nonMutating = /^(Describe|Get)/;
const registration = /^(Der|R)egisterTargets$/;
const resourceIntensive = /^(CreateLoadBalancer|SetSubnets)$/;
const mutating = {
  test: (operation: string): boolean =>
    ![nonMutating, registration, resourceIntensive].some((category) => category.test(operation)),
};

const defaultLimits: readonly RateLimit[] = [
  { service: elb, operations: nonMutating, perSecond: 50, burst: 200 },
  { service: elb, operations: registration, perSecond: 4, burst: 20 },
  { service: elb, operations: resourceIntensive, perSecond: 0.2, burst: 10 },
  { service: elb, operations: mutating, perSecond: 3, burst: 20 },
  { service: "EC2", operations: /^Describe/, perSecond: 20, burst: 100 },
  { service: "ACM", operations: /^(Describe|List|Get)/, perSecond: 8, burst: 16 },
  { service: "ACM", operations: /^ImportCertificate/, perSecond: 1, burst: 1 },
  { service: "ACM", operations: /^(Request|Delete)Certificate/, perSecond: 5, burst: 5 },
  { service: "Route 53", operations: /./, perSecond: 3, burst: 5 },
  { service: "WAFV2", operations: /^(A|Disa)ssociateWebACL/, perSecond: 0.5, burst: 1 },
  { service: "WAFV2", operations: /^GetWebACLForResource/, perSecond: 1, burst: 1 },
];

export const rateLimits: Parser<RateLimit[]> = listOf(
  refine(text, "SERVICE:PATTERN=RATE:BURST", (item): RateLimit => {
    const invalid = new InvalidValue(
      `${quote(item)} is not a rate limit`,
      `Write SERVICE:PATTERN=RATE:BURST, as in "${elb}:^Describe=10:40".`,
    );
    const [, service, pattern, rate, burst] = /^([^:]+):(.*)=\s*([\d.]+)\s*:\s*(\d+)$/.exec(item) ?? [];
    if (!service || pattern === undefined || !(Number(rate) > 0 && Number(burst) > 0)) throw invalid;
    checkServiceId(service);
    try {
      const compiled = compilePattern(pattern);
      const operations = { test: (operation: string): boolean => compiled.matcher(operation).find() };
      return { service: service.trim(), operations, perSecond: Number(rate), burst: Number(burst) };
    } catch (error) {
      throw new InvalidValue(invalid.fault, `Write another pattern: ${messageOf(error)}.`);
    }
  }),
);

export type Urgency = "foreground" | "background";

class TokenBucket {
  readonly limit: RateLimit;
  readonly #clock: Clock;
  readonly #waiting: Record<Urgency, (() => void)[]> = { foreground: [], background: [] };
  #tokens: number;
  #countedAt: number;
  #cancelWake: (() => void) | undefined;

  constructor(limit: RateLimit, clock: Clock) {
    this.limit = limit;
    this.#clock = clock;
    this.#tokens = limit.burst;
    this.#countedAt = clock.now();
  }

  take(urgency: Urgency): Promise<void> {
    return new Promise((resolve) => {
      this.#waiting[urgency].push(resolve);
      this.#serve();
    });
  }

  #serve(): void {
    const { perSecond, burst } = this.limit;
    const now = this.#clock.now();
    this.#tokens = Math.min(burst, this.#tokens + (Math.max(0, now - this.#countedAt) * perSecond) / 1000);
    this.#countedAt = now;
    this.#cancelWake?.();
    for (;;) {
      const { foreground, background } = this.#waiting;
      const queue = foreground.length > 0 ? foreground : background;
      if (queue.length === 0) return;
      // Background work leaves half the burst untouched, so that new work never waits behind a periodic resync.
      const needed = queue === foreground ? 1 : Math.min(burst, 1 + burst / 2);
      if (this.#tokens < needed) {
        this.#cancelWake = this.#clock.after(Math.ceil(((needed - this.#tokens) * 1000) / perSecond), () =>
          this.#serve(),
        );
        return;
      }
      this.#tokens -= 1;
      queue.shift()?.();
    }
  }
}

export class RateLimiter {
  readonly #buckets: readonly TokenBucket[];

  /** Limits given for a service replace all of its defaults. */
  constructor(given: readonly RateLimit[], clock: Clock) {
    const overridden = new Set(given.map((limit) => serviceKey(limit.service)));
    const limits = [...given, ...defaultLimits.filter((limit) => !overridden.has(serviceKey(limit.service)))];
    this.#buckets = limits.map((limit) => new TokenBucket({ ...limit, service: serviceKey(limit.service) }, clock));
  }

  async take(service: string, operation: string, urgency: Urgency): Promise<void> {
    const key = serviceKey(service);
    for (const bucket of this.#buckets) {
      if (bucket.limit.service === key && bucket.limit.operations.test(operation)) await bucket.take(urgency);
    }
  }
}
