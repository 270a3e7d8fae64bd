import { createHash } from "node:crypto";
import { type BalancerTimings, type ProfileName, profiles, type Timings } from "./profiles.ts";

/** AWS's default quotas. */
export const defaultQuotas = {
  applicationLoadBalancers: 50,
  networkLoadBalancers: 50,
  targetGroups: 3000,
  listenersPerLoadBalancer: 50,
  rulesPerLoadBalancer: 100,
  targetGroupsPerLoadBalancer: 100,
  targetGroupsPerAction: 5,
  certificatesPerLoadBalancer: 25,
  /** In ACM: of imported ones, and again of public ones. */
  certificates: 2500,
  domainsPerCertificate: 10,
  targetsPerTargetGroup: 1000,
  targetsPerApplicationLoadBalancer: 1000,
  targetsPerNetworkLoadBalancer: 3000,
  conditionValuesPerRule: 5,
  conditionWildcardsPerRule: 6,
  securityGroupsPerLoadBalancer: 5,
  securityGroups: 2500,
  rulesPerSecurityGroup: 60,
  tagsPerResource: 50,
  /** Beyond this, listing network interfaces takes a page size or a common filter. AWS gives no figure. */
  unpagedInterfaces: 10_000,
  /** Caps every page, so that a few items exercise a client's paging. */
  pageSize: Number.POSITIVE_INFINITY,
};
export type Quotas = typeof defaultQuotas;

interface WorldClock {
  now(): number;
  after(delayMs: number, action: () => void): unknown;
}

const realTime: WorldClock = { now: () => Date.now(), after: (delayMs, action) => setTimeout(action, delayMs) };

export interface WorldOptions {
  readonly clock?: WorldClock;
  /** Defaults to `fast`. `timings` replaces single figures of it. */
  readonly profile?: ProfileName;
  /** Decides which reads lag, and which new resources are not found at first. */
  readonly seed?: string | number;
  readonly region?: string;
  readonly accountId?: string;
  readonly timings?: Partial<Timings>;
  readonly quotas?: Partial<Quotas>;
}

/** Keeps all it knows in one cloneable value, which lagging reads and snapshots swap. */
export interface Store {
  state: unknown;
}

/** What all simulated services share. Tests may change `timings` and `quotas` at any moment. */
export class World {
  readonly region: string;
  readonly partition: string;
  readonly accountId: string;
  readonly profile: ProfileName;
  readonly seed: string | number;
  readonly timings: Timings;
  readonly quotas: Quotas;
  readonly stores = new Map<string, Store>();
  readonly #clock: WorldClock;
  readonly #tickers: (() => void)[] = [];
  readonly #serials = { state: new Map<string, number>() };
  #ticking = false;

  constructor(options: WorldOptions = {}) {
    this.#clock = options.clock ?? realTime;
    this.profile = options.profile ?? "fast";
    this.seed = options.seed ?? 1;
    this.region = options.region ?? "us-west-2";
    this.partition = this.region.startsWith("cn-")
      ? "aws-cn"
      : this.region.startsWith("us-gov-")
        ? "aws-us-gov"
        : "aws";
    this.accountId = options.accountId ?? "111122223333";
    this.timings = { ...profiles[this.profile].timings, ...options.timings };
    this.quotas = { ...defaultQuotas, ...options.quotas };
    this.stores.set("serials", this.#serials);
  }

  now(): number {
    return this.#clock.now();
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.#clock.after(delayMs, resolve));
  }

  timingsOf(type: "application" | "network"): BalancerTimings {
    return type === "network" ? { ...this.timings, ...this.timings.network } : this.timings;
  }

  /** Hex digits that look random, yet are the same in every run for the nth thing of a kind. */
  hex(kind: string, length: number): string {
    const serial = (this.#serials.state.get(kind) ?? 0) + 1;
    this.#serials.state.set(kind, serial);
    return createHash("sha256").update(`${kind}/${serial}`).digest("hex").slice(0, length);
  }

  /** An EC2 identifier, such as `subnet-0c1d2e3f4a5b6c7d8`. */
  id(prefix: string): string {
    return `${prefix}-0${this.hex(prefix, 16)}`;
  }

  uuid(kind: string): string {
    return this.hex(kind, 32).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }

  /** `advance` runs before every call and on every tick, to bring state up to the clock. */
  onTick(advance: () => void): void {
    this.#tickers.push(advance);
  }

  tick(): void {
    if (this.#ticking) return;
    this.#ticking = true;
    try {
      for (const advance of this.#tickers) advance();
    } finally {
      this.#ticking = false;
    }
  }
}
