import type { Counter } from "prom-client";
import type { ObjectRef } from "../../api/ref.ts";
import type { Cause } from "../../changes/change.ts";
import type { ControllerContext, LeaderContext } from "../../runtime/controller.ts";
import type { ClusterState } from "../fit/index.ts";
import type { TargetGroupReader } from "../traffic/target-group-reader.ts";
import type { DrainOptions } from "./decide/options.ts";
import type { Workloads } from "./decide/workloads.ts";

export interface Termination {
  readonly group: string;
  readonly instanceId: string;
  readonly subject: ObjectRef;
  readonly cause: Cause;
  /** Leaves the desired capacity as it is, so that AWS launches another. */
  readonly replace?: boolean;
}

/** What all drains work with, while leader. */
export interface DrainDeps
  extends Pick<ControllerContext, "clock">,
    Pick<LeaderContext, "signal" | "kube" | "reporter"> {
  readonly policy: DrainOptions;
  readonly state: Pick<ClusterState, "storage" | "realNodes">;
  readonly workloads: Workloads;
  readonly traffic: TargetGroupReader;
  readonly evictions: Counter<"eviction_result">;
  /**
   * Terminates by ID and lowers the desired capacity, in turn with the group's other writes. An instance that is
   * gone or already terminating is a success. By the time it resolves, later listings must show the member inactive.
   */
  terminate(termination: Termination): Promise<void>;
}
