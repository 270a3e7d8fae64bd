import { configMaps } from "../api/resources.ts";
import type { ControllerContext } from "../runtime/controller.ts";
import { watchCluster } from "./caches.ts";
import { createScaleDown, type ScaleDown } from "./down/index.ts";
import { readScalingFlags, type ScalingOptions, scaleUpOptionsOf } from "./flags.ts";
import { createGroups, type LeadableGroups } from "./groups/index.ts";
import { LaunchStore } from "./launches/store.ts";
import type { Sources } from "./reader.ts";
import type { StatusRef } from "./status/status-map.ts";
import { TargetGroupReader } from "./traffic/target-group-reader.ts";

/** The autoscaler's reading parts, which the controller and the one-shot commands share. */
export interface Autoscaler extends Sources {
  readonly context: ControllerContext;
  readonly options: ScalingOptions;
  readonly statusRef: StatusRef;
  readonly groups: LeadableGroups;
  readonly down: ScaleDown;
}

/** Declares its caches, so call it before the watches start. */
export function openAutoscaler(context: ControllerContext): Autoscaler {
  const options = readScalingFlags(context.given);
  const { apiVersion, kind } = configMaps;
  const name = options("status-config-map-name");
  const statusRef: StatusRef = { apiVersion, kind, namespace: options("namespace"), name, uid: undefined };
  const cluster = watchCluster(context.watches, options);
  const { state } = cluster;
  const groups = createGroups(context, { state, subject: statusRef, leaseName: options("leader-elect-resource-name") });
  cluster.nodes.onChange((now, before) => groups.observeNode(now, before));
  const traffic = new TargetGroupReader(context, cluster);
  const down = createScaleDown(context, state, traffic);
  return {
    context,
    options,
    statusRef,
    cluster,
    groups,
    traffic,
    down,
    clock: context.clock,
    policy: scaleUpOptionsOf(options),
  };
}

export function openLaunchStore({ context, options }: Autoscaler, kube = context.kube): LaunchStore {
  return new LaunchStore({ kube, namespace: context.namespace, owner: options("leader-elect-resource-name") });
}
