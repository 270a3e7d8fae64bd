import { isAwsError } from "../../aws/errors.ts";
import { backoffDelay } from "../../common/backoff.ts";
import type { Clock } from "../../common/clock.ts";
import { unique } from "../../common/collections.ts";
import type { MissingPermission } from "./decide/group.ts";

/** Both are set when an earlier answer outlives a failure to read it again. */
export interface CachedResult<T> {
  readonly value?: T;
  readonly error?: unknown;
}

interface Entry<T> {
  readonly answer: Promise<CachedResult<T>>;
  readonly at: number;
  retryAt: number | undefined;
  usedAt: number;
  /** In a row. */
  failures: number;
}

export const forever = Number.POSITIVE_INFINITY;
const unusedForMs = 24 * 3_600_000;

const costs: Readonly<Record<string, string>> = {
  "autoscaling:DescribeAutoScalingGroups": "No group is found, so nothing is scaled.",
  "autoscaling:DescribeLaunchConfigurations": "Groups with a launch configuration cannot grow.",
  "autoscaling:DescribeScalingActivities": "A failed launch is noticed only when its time is up.",
  "autoscaling:DescribeInstanceRefreshes":
    "An instance refresh is inferred from scaling activities, and holds its group for 15 minutes after the last.",
  "ec2:DescribeLaunchTemplateVersions": "Groups with a launch template cannot grow.",
  "ec2:DescribeInstanceTypes": "No group can grow.",
  "ec2:GetInstanceTypesFromInstanceRequirements": "Groups with instance requirements cannot grow.",
  "ec2:DescribeImages": "Images are taken to be Linux on x86 with a 20 GiB disk, until a real node shows otherwise.",
  "ec2:DescribeAvailabilityZones": "A pod that selects a zone by its ID cannot be the first in that zone.",
  "eks:DescribeNodegroup": "Labels and taints known only to EKS are missed until a real node shows them.",
};

/** What the lookups of one reader share: when to try again, and which permissions turned out to be missing. */
export class LookupPolicy {
  readonly clock: Clock;
  readonly #intervalMs: number;
  /** The action that was denied, by lookup. */
  readonly #denied = new Map<unknown, string>();

  constructor(clock: Clock, intervalMs: number) {
    this.clock = clock;
    this.#intervalMs = intervalMs;
  }

  get missingPermissions(): MissingPermission[] {
    return unique(this.#denied.values())
      .sort()
      .map((action) => ({ action, cost: costs[action] ?? "" }));
  }

  /** Records how a read of one kind ended. */
  note(kind: unknown, error?: unknown): void {
    if (error === undefined) this.#denied.delete(kind);
    else if (isAwsError(error) && error.kind === "denied")
      this.#denied.set(kind, `${error.service}:${error.operation}`);
  }

  /** A service that cannot be reached, as EKS from a private cluster, holds up the loop each time that it is tried. */
  retryDelayMs(error: unknown, earlierFailures: number): number {
    const longestMs = this.#intervalMs * 10;
    if (!isTransient(error)) return longestMs;
    const failures = isAwsError(error) && error.kind === "unavailable" ? earlierFailures + 1 : 1;
    return backoffDelay({ baseMs: Math.min(this.#intervalMs, 10_000), maxMs: longestMs }, failures);
  }
}

export function isTransient(error: unknown): boolean {
  return isAwsError(error) && (error.kind === "throttled" || error.kind === "unavailable");
}

/** Answers of one kind from AWS, each kept for as long as its reader allows. */
export class Lookups<T> {
  readonly #policy: LookupPolicy;
  readonly #entries = new Map<string, Entry<T>>();

  constructor(policy: LookupPolicy) {
    this.#policy = policy;
  }

  isDue(key: string, maxAgeMs: number): boolean {
    const entry = this.#entries.get(key);
    return !entry || this.#policy.clock.now() >= (entry.retryAt ?? entry.at + maxAgeMs);
  }

  /** Never rejects. Callers that ask at once share one call. */
  get(key: string, maxAgeMs: number, fetch: () => Promise<T>): Promise<CachedResult<T>> {
    const now = this.#policy.clock.now();
    const earlier = this.#entries.get(key);
    if (earlier && !this.isDue(key, maxAgeMs)) {
      earlier.usedAt = now;
      return earlier.answer;
    }
    if (!earlier) this.#dropUnused(now);
    const answer = fetch().then(
      (value): CachedResult<T> => {
        this.#policy.note(this);
        return { value };
      },
      async (error: unknown): Promise<CachedResult<T>> => {
        this.#policy.note(this, error);
        entry.retryAt = this.#policy.clock.now() + this.#policy.retryDelayMs(error, earlier?.failures ?? 0);
        entry.failures = (earlier?.failures ?? 0) + 1;
        const isGone = isAwsError(error) && error.kind === "not-found";
        return { error, value: isGone ? undefined : (await earlier?.answer)?.value };
      },
    );
    const entry: Entry<T> = { answer, at: now, usedAt: now, retryAt: undefined, failures: 0 };
    this.#entries.set(key, entry);
    return answer;
  }

  #dropUnused(now: number): void {
    for (const [key, { usedAt }] of this.#entries) if (now - usedAt > unusedForMs) this.#entries.delete(key);
  }
}
