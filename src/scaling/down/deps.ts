import type { ObjectRef } from "../../api/ref.ts";
import type { ControllerContext, LeaderContext } from "../../runtime/controller.ts";
import type { NodeDrainer } from "../drain/node-drainer.ts";
import type { ClusterState } from "../fit/index.ts";
import type { TargetGroupReader } from "../traffic/target-group-reader.ts";
import type { ScaleDownOptions } from "./decide/options.ts";
import type { ScaleDownMetrics } from "./metrics.ts";
import type { WatchedWorkloads } from "./workload-caches.ts";

/** What scale-down works with, while leader. */
export interface ScaleDownDeps
  extends Pick<ControllerContext, "clock" | "log" | "namespace">,
    Pick<LeaderContext, "signal" | "dryRun" | "kube" | "reporter" | "executor"> {
  readonly policy: ScaleDownOptions;
  readonly paused: boolean;
  readonly state: ClusterState;
  readonly workloads: WatchedWorkloads;
  readonly traffic: TargetGroupReader;
  readonly scaleDownMetrics: ScaleDownMetrics;
  readonly drainer: NodeDrainer;
  /** The status ConfigMap, which takes the Events that concern the whole cluster. */
  readonly statusRef: ObjectRef;
  /** As `namespace/name`. It tells this autoscaler from the cluster's other shards. */
  readonly lease: string;
  /** Asks for another loop iteration soon. */
  wake(): void;
}
