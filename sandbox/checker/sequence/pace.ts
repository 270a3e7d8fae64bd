// How slow AWS is during a sequence, and how long the sequence allows for things.
import { minutes, seconds } from "../../../src/common/clock.ts";
import type { SandboxOptions } from "../../index.ts";
import type { CheckerOptions } from "../index.ts";

/** Times are on the sandbox's clock. */
export interface Pace {
  readonly sandbox: Pick<SandboxOptions, "aws" | "speed" | "kubelets">;
  readonly checker?: CheckerOptions;
  /** For an edit to take effect. A change of nodes gets five times that: every rollout puts a scale-down off. */
  readonly timeoutMs: number;
  /** Half of the replacement overlap, so that waiting for an old load balancer to go is not taken for narrowing. */
  readonly narrowingMs: number;
  /** A mistaken edit changes nothing that could be waited for, so it is left standing this long. */
  readonly mistakeMs: number;
  readonly spotNoticeMs: number;
  /** From the leader's death until another may take over. */
  readonly failoverMs: number;
}

export function realisticPace(speed: number): Pace {
  return {
    sandbox: { speed, aws: { profile: "realistic" } },
    // The TTL of a load balancer's DNS record. An NLB takes five minutes to serve, and may have a failover to wait for.
    checker: { dnsMs: seconds(60), patienceMs: minutes(10) },
    timeoutMs: minutes(25),
    narrowingMs: minutes(7.5),
    mistakeMs: minutes(1),
    spotNoticeMs: minutes(2),
    // The Lease's duration, and a standby's retry period.
    failoverMs: seconds(17),
  };
}
