// The account under test, and the ways to ask it something despite throttling and eventual consistency.
import { AutoScaling } from "@aws-sdk/client-auto-scaling";
import { EC2 } from "@aws-sdk/client-ec2";
import { EKS } from "@aws-sdk/client-eks";
import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import { STS } from "@aws-sdk/client-sts";
import { type Clock, sleep } from "../../src/common/clock.ts";
import type { ClientConfig } from "../aws/index.ts";

export const runTagKey = "ballast/check-aws";

export interface AccountOptions {
  readonly accountId: string;
  readonly config: Pick<ClientConfig, "region"> & Partial<ClientConfig>;
  readonly clock: Clock;
  /** Names and tags all that one run makes. */
  readonly runId: string;
  /** Heeded between calls, never during one: what a call in flight makes must be there to be deleted. */
  readonly signal?: AbortSignal;
}

export const accepted = "accepted";

const patienceMs = 90_000;
const pollMs = 2000;
const throttling = /Throttl|RequestLimitExceeded/;
const passing = /Throttl|RequestLimitExceeded|NotFound|^InvalidSecurityGroup$/;

/** These say something of the caller, and nothing of the request. */
const callersFault = /AccessDenied|Unauthorized|AuthFailure|Expired|InvalidClientToken/;

/** The code of AWS's refusal. Any other failure is thrown again. */
export function codeOf(error: unknown): string {
  if (!(error instanceof Error && "$fault" in error && error.$fault === "client")) throw error;
  if (callersFault.test(error.name)) throw error;
  return error.name.replace(/(Exception|Fault)$/, "");
}

/** `accepted`, or the code of the refusal, at the first attempt. */
export function firstAnswerTo(call: Promise<unknown>): Promise<string> {
  return call.then(() => accepted, codeOf);
}

export class Account {
  readonly options: AccountOptions;
  readonly elb: ElasticLoadBalancingV2;
  readonly ec2: EC2;
  readonly autoScaling: AutoScaling;
  readonly eks: EKS;
  readonly sts: STS;
  readonly tags: { Key: string; Value: string }[];

  constructor(options: AccountOptions) {
    const config = { ...options.config, maxAttempts: 1 };
    this.options = options;
    this.elb = new ElasticLoadBalancingV2(config);
    this.ec2 = new EC2(config);
    this.autoScaling = new AutoScaling(config);
    this.eks = new EKS(config);
    this.sts = new STS(config);
    this.tags = [{ Key: runTagKey, Value: options.runId }];
  }

  nameOf(suffix: string): string {
    return `ballast-check-${this.options.runId}-${suffix}`;
  }

  now(): number {
    return this.options.clock.now();
  }

  async pause(delayMs: number): Promise<void> {
    await sleep(this.options.clock, delayMs, this.options.signal);
    this.options.signal?.throwIfAborted();
  }

  /** Repeats a call while it is throttled, or does not find something. */
  async call<T>(call: () => Promise<T>, retried = passing): Promise<T> {
    for (const deadline = this.now() + patienceMs; ; await this.pause(pollMs)) {
      this.options.signal?.throwIfAborted();
      try {
        return await call();
      } catch (error) {
        if (!retried.test(codeOf(error)) || this.now() > deadline) throw error;
      }
    }
  }

  /** `accepted`, or the code of the refusal. Where "not found" is a possible answer, it is not waited out. */
  answerTo(call: () => Promise<unknown>, { mayBeMissing = false } = {}): Promise<string> {
    return firstAnswerTo(this.call(call, mayBeMissing ? throttling : passing));
  }

  /** How many seconds passed until `check` held, or `Infinity` if it did not within the limit. */
  async secondsUntil(check: () => Promise<boolean>, limitSeconds = 600): Promise<number> {
    for (const start = this.now(); this.now() - start < limitSeconds * 1000; await this.pause(pollMs)) {
      if (await this.call(check)) return Math.round((this.now() - start) / 1000);
    }
    return Number.POSITIVE_INFINITY;
  }

  /** `what` completes "waiting for ...". */
  async until(what: string, check: () => Promise<boolean>): Promise<void> {
    if (!Number.isFinite(await this.secondsUntil(check))) throw new Error(`Gave up waiting for ${what}`);
  }

  close(): void {
    for (const client of [this.elb, this.ec2, this.autoScaling, this.eks, this.sts]) client.destroy();
  }
}
