import type { ObjectRef } from "../../api/ref.ts";
import type { Cause } from "../../changes/change.ts";
import type { Clock } from "../../common/clock.ts";
import type { Logger } from "../../common/log.ts";
import type { ClusterState } from "../fit/index.ts";
import type { TargetGroupReader } from "../traffic/target-group-reader.ts";
import type { ScaleDownOptions } from "./decide/options.ts";
import type { ScaleDownMetrics } from "./metrics.ts";
import type { WatchedWorkloads } from "./workload-caches.ts";

export interface Termination {
  readonly group: string;
  readonly instanceId: string;
  readonly subject: ObjectRef;
  readonly cause: Cause;
  /** Leaves the desired capacity as it is, so that AWS launches another. */
  readonly replace?: boolean;
}

/** What a removal needs from the loop, between its passes. */
export interface Host {
  /** The status ConfigMap, which takes the Events that concern the whole cluster. */
  readonly statusRef: ObjectRef;
  /** As `namespace/name`. It tells this autoscaler from the cluster's other shards. */
  readonly lease: string;
  /**
   * Terminates by ID and lowers the desired capacity, in turn with the group's other writes. An instance that is
   * gone or already terminating is a success. By the time it resolves, later passes must show the member inactive.
   */
  terminate(termination: Termination): Promise<void>;
  /** Asks for another pass soon, as a removal has ended. */
  wake(): void;
}

/** What scale-down has on every replica, leading or not. */
export interface Setting {
  readonly policy: ScaleDownOptions;
  readonly paused: boolean;
  readonly state: ClusterState;
  readonly workloads: WatchedWorkloads;
  readonly traffic: TargetGroupReader;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: ScaleDownMetrics;
}
