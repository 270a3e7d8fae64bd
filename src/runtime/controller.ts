import type { Registry } from "prom-client";
import type { ObjectRef } from "../api/ref.ts";
import type { Aws } from "../aws/connect.ts";
import type { Executor } from "../changes/executor.ts";
import type { Problem } from "../changes/problem.ts";
import type { Reporter } from "../changes/reporter.ts";
import type { Clock } from "../common/clock.ts";
import type { Logger } from "../common/log.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Watches } from "../kube/watches.ts";
import type { ControllerName } from "../settings/controllers.ts";
import type { FlagTable, GivenFlags } from "../settings/flags.ts";
import type { CommonOptions } from "./flags.ts";
import type { HttpEndpoint } from "./http.ts";

/** One of the two controllers that a process can run. */
export interface ControllerDefinition {
  readonly name: ControllerName;
  readonly flags: FlagTable;
  readonly gates: FlagTable;
  /** Throws a UserError for flags that cannot work, before anything is connected. */
  check?(given: Pick<ControllerContext, "given" | "givenGates" | "options">): void;
  /** Declares its caches, which are started afterwards. Undefined when it has nothing to do. */
  create(context: ControllerContext): Promise<Controller | undefined>;
}

/** What every replica has, leading or not. */
export interface ControllerContext {
  readonly given: GivenFlags;
  readonly givenGates: GivenFlags;
  readonly options: CommonOptions;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: Registry;
  /** Not fenced by the Lease: for reads, and for what any replica may write. Read-only in a dry run. */
  readonly kube: KubeClient;
  readonly watches: Watches;
  readonly aws: Aws;
  /** Ballast's own namespace. */
  readonly namespace: string;
  /** Aborts at shutdown. */
  readonly signal: AbortSignal;
}

interface LeaseSettings {
  /** False leads without a Lease. The name still tells one shard's state objects from another's. */
  readonly enabled: boolean;
  readonly namespace: string;
  readonly name: string;
  readonly durationMs?: number;
  readonly renewDeadlineMs?: number;
  readonly retryMs?: number;
}

/** How many of the objects that wait get an Event when the whole controller is held up. */
export const mostWaiting = 100;

export interface StandbyAnnotator {
  /** Replaces the problems that it shows. */
  update(problems: readonly Problem[]): void;
  /** Settles once its last write has ended. */
  readonly ended: Promise<unknown>;
}

export interface Controller {
  readonly lease: LeaseSettings;
  /** The component that its Events name. */
  readonly eventSource: string;
  /** Served from the start, on every replica. */
  readonly endpoints: readonly HttpEndpoint[];
  /** Runs on every replica once the caches are synced, before it tries to acquire its Lease. */
  ready?(): Promise<void>;
  /** Why it must not take its Lease now, with the remedy. Asked again until there is no reason. */
  blocker?(): Promise<string | undefined>;
  /** The objects that need a leader in order to start working, as far as its caches show. */
  waiting(): readonly ObjectRef[];
  /** Shows on its objects that nobody leads, until the signal aborts. */
  annotateStandby?(signal: AbortSignal): StandbyAnnotator;
  /** Works until the leader's signal aborts. Called again each time that the Lease is acquired. */
  lead(leading: LeaderContext): Promise<void>;
}

/**
 * What a controller has while it is the leader. Every write that it offers is refused once the Lease may be someone
 * else's.
 */
export interface LeaderContext {
  readonly signal: AbortSignal;
  /** Decide as usual, then call `executor.preview` instead of writing. */
  readonly dryRun: boolean;
  /** When the Lease's previous holder last renewed or released it. */
  readonly predecessorAt?: number;
  /** As in `HeldLease`. */
  readonly followsAnother?: boolean;
  readonly kube: KubeClient;
  readonly executor: Executor;
  readonly reporter: Reporter;
}
