import { configMaps } from "../api/resources.ts";
import type { ControllerContext, LeaderContext } from "../runtime/controller.ts";
import { type ClusterCaches, watchCluster } from "./caches.ts";
import { CapacityReader } from "./capacity/reader.ts";
import type { ScaleDownOptions } from "./down/decide/options.ts";
import { readScaleDownOptions } from "./down/flags.ts";
import { ScaleDownMetrics } from "./down/metrics.ts";
import { type WatchedWorkloads, watchWorkloads } from "./down/workload-caches.ts";
import { readScalingFlags, type ScalingOptions, scaleUpOptionsOf } from "./flags.ts";
import { createGroups, type GroupWriter, type LeadableGroups } from "./groups/index.ts";
import { LaunchStore } from "./launches/store.ts";
import { MoveMetrics } from "./moves/metrics.ts";
import type { PriceText } from "./prices/price-file.ts";
import { PriceReader } from "./prices/reader.ts";
import type { StatusRef } from "./status/status-map.ts";
import { TargetGroupReader } from "./traffic/target-group-reader.ts";
import type { ScaleUpOptions } from "./up/decide/options.ts";

/** What the autoscaler has on every replica, and in the one-shot commands. Nothing here writes. */
export interface ScalingDeps
  extends Pick<ControllerContext, "clock" | "log" | "metrics" | "aws" | "kube" | "namespace">,
    ClusterCaches {
  readonly options: ScalingOptions;
  /** The flags, as the deciding code reads them. */
  readonly policy: ScaleUpOptions & ScaleDownOptions;
  readonly paused: boolean;
  /** The status ConfigMap, which takes the Events that concern groups or the whole cluster. */
  readonly statusRef: StatusRef;
  /** As `namespace/name`. */
  readonly lease: string;
  readonly groups: LeadableGroups;
  readonly prices: PriceReader;
  readonly traffic: TargetGroupReader;
  readonly capacity: CapacityReader;
  readonly workloads: WatchedWorkloads;
  readonly scaleDownMetrics: ScaleDownMetrics;
  readonly moveMetrics: MoveMetrics;
}

/** The same while leader. The loop hands it whole to each part, whose own type names what that part may use. */
export interface LeaderDeps extends ScalingDeps, LeaderContext {
  readonly writer: GroupWriter;
  readonly store: LaunchStore;
  /** Asks for a loop iteration soon. With `hasDemand`, pods need nodes, so the groups are read afresh. */
  wake(hasDemand?: boolean): void;
}

/**
 * Declares its caches and metrics, so call it before the watches start.
 * @param priceFile stands in for the file of `--prices`
 */
export function createScalingDeps(context: ControllerContext, priceFile?: PriceText): ScalingDeps {
  const { given, watches, clock, log, metrics, aws, kube, namespace } = context;
  const options = readScalingFlags(given);
  const policy = { ...scaleUpOptionsOf(options), ...readScaleDownOptions(given) };
  const { apiVersion, kind } = configMaps;
  const [name, leaseName] = [options("status-config-map-name"), options("leader-elect-resource-name")];
  const statusRef: StatusRef = { apiVersion, kind, namespace: options("namespace"), name, uid: undefined };
  const cluster = watchCluster(watches, options);
  const groups = createGroups(context, { state: cluster.state, subject: statusRef, leaseName });
  cluster.nodes.onChange((now, before) => groups.observeNode(now, before));
  return {
    ...{ clock, log, metrics, aws, kube, namespace, options, policy, statusRef, groups },
    ...cluster,
    paused: context.options("paused"),
    lease: `${options("namespace")}/${leaseName}`,
    capacity: new CapacityReader(context, { options, pods: cluster.pods, statusRef }),
    prices: new PriceReader({
      ...{ clock, log, signal: context.signal, region: aws.region, aws: aws.reads },
      file: priceFile ?? options("prices"),
      stored: { kube, namespace, owner: leaseName },
    }),
    traffic: new TargetGroupReader(context, cluster),
    workloads: watchWorkloads(watches, cluster.state, policy),
    scaleDownMetrics: new ScaleDownMetrics(metrics),
    moveMetrics: new MoveMetrics(metrics),
  };
}

export function openLaunchStore({
  kube,
  namespace,
  options,
}: Pick<ScalingDeps, "kube" | "namespace" | "options">): LaunchStore {
  return new LaunchStore({ kube, namespace, owner: options("leader-elect-resource-name") });
}
