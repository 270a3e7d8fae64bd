import { UserError } from "../../common/errors.ts";
import { quote } from "../../common/text.ts";
import {
  type FlagTable,
  flag,
  type GivenFlags,
  ignoredFlag,
  optionalFlag,
  readFlags,
  repeatedFlag,
  unsupportedFlag,
} from "../../settings/flags.ts";
import { boolean, decimal, duration, InvalidValue, integer, list, refine } from "../../settings/parsers.ts";
import type { DrainTier } from "../drain/decide/options.ts";
import { budgetsOf } from "./decide/budget.ts";
import { consolidationLevel, nodeAge, type ScaleDownOptions } from "./decide/options.ts";

const drainTiers = refine(list, "list of PRIORITY:SECONDS", (items): DrainTier[] => {
  const tiers = items.map((item) => {
    const [priority, seconds, ...rest] = item.split(":");
    if (priority === undefined || seconds === undefined || rest.length > 0) {
      throw new InvalidValue(`${quote(item)} is not a tier`, "Write PRIORITY:SECONDS, as in 10000:20,0:60.");
    }
    return { priority: integer().parse(priority), graceSeconds: integer(0).parse(seconds) };
  });
  if (new Set(tiers.map(({ priority }) => priority)).size < tiers.length) {
    throw new InvalidValue("A priority has two grace periods", "Name each priority once.");
  }
  return tiers.sort((a, b) => a.priority - b.priority);
});

const everyNodeIsEvaluated = "Every node is evaluated in every loop iteration.";

export const scaleDownFlags = {
  "scale-down-enabled": flag(boolean, "true", "Remove nodes that are not needed."),
  consolidate: flag(
    consolidationLevel,
    "off",
    "Remove and replace nodes to lower the bill. The level sets what an eviction must save.",
  ),
  "max-node-age": flag(nodeAge, "0", "Replace nodes before they are this old, as in `720h` or `30d`. 0 sets no limit."),
  "replace-outdated": flag(
    boolean,
    "false",
    "Replace nodes whose launch template version or image their group no longer uses.",
  ),
  "scale-down-utilization-threshold": flag(
    decimal(0, 1),
    "0.5",
    "A node may be removed at or below this share of requests.",
  ),
  "scale-down-gpu-utilization-threshold": flag(decimal(0, 1), "0.5", "The same for GPU nodes, counting GPUs only."),
  "ignore-daemonsets-utilization": flag(boolean, "false", "Leave DaemonSet pods out of utilisation."),
  "ignore-mirror-pods-utilization": flag(boolean, "false", "Leave static pods out of utilisation."),
  "scale-down-unneeded-time": flag(duration, "10m", "How long a ready node must be unneeded before it is removed."),
  "scale-down-unready-enabled": flag(boolean, "true", "Remove unready nodes too."),
  "scale-down-unready-time": flag(duration, "20m", "How long an unready node must be unneeded before it is removed."),
  "scale-down-delay-after-add": flag(duration, "10m", "Start no removal for this long after a scale-up."),
  "scale-down-delay-after-delete": flag(duration, "0s", "Start no removal for this long after another."),
  "scale-down-delay-after-failure": flag(duration, "3m", "Start no drain for this long after a failed removal."),
  "scale-down-delay-type-local": flag(boolean, "false", "Apply those three delays by group, not to the cluster."),
  "scale-down-simulation-timeout": flag(
    duration,
    "30s",
    "Nodes not evaluated within this time wait for the next loop iteration.",
  ),
  "unremovable-node-recheck-timeout": flag(duration, "5m", "How long a node is left alone after its removal failed."),
  "node-deletion-candidate-ttl": flag(duration, "0s", "After a restart, resume timers from soft taints this young."),

  "skip-nodes-with-system-pods": flag(boolean, "true", "Young kube-system pods with no budget keep their node."),
  "blocking-system-pod-distruption-timeout": flag(duration, "1h", "The age at which such a pod stops doing so."),
  "skip-nodes-with-local-storage": flag(boolean, "true", "Pods with hostPath or disk emptyDir keep their node."),
  "skip-nodes-with-custom-controller-pods": flag(boolean, "true", "Pods of unknown controllers keep their node."),
  "min-replica-count": flag(integer(0), "0", "Pods of a smaller ReplicaSet or ReplicationController keep their node."),

  "max-scale-down-parallelism": flag(integer(0), "10", "Removals under way at once."),
  "max-empty-bulk-delete": optionalFlag(integer(0), "The former name of `--max-scale-down-parallelism`."),
  "max-drain-parallelism": flag(integer(0), "1", "Removals that evict pods under way at once."),
  "disruption-budget": repeatedFlag(
    budgetsOf("the disruption budget"),
    "Limits voluntary removals, as in `nodes=10%,evictions=200/h`. Without one, 10% of the nodes may be replaced at once.",
  ),
  "max-bulk-soft-taint-count": flag(
    integer(0),
    "10",
    "Soft taints put on or taken off in one loop iteration. 0 puts none on.",
  ),
  "cordon-node-before-terminating": flag(boolean, "true", "Cordon a node as well as tainting it."),
  "node-delete-delay-after-taint": flag(duration, "5s", "The time that the scheduler is given to see the taint."),
  "max-pod-eviction-time": flag(duration, "2m", "How long a refused eviction is tried again."),
  "max-graceful-termination-sec": flag(
    integer(0),
    "600",
    "The longest grace period that a pod is given. 0 sets no cap.",
  ),
  "drain-priority-config": optionalFlag(drainTiers, "Drain in tiers, lowest priority first, each with its own cap."),
  "replacement-wait-time": flag(
    duration,
    "5m",
    "How long a drain waits for another pod to serve, before it spares a workload's last Ready pod or a group's last healthy target. 0 evicts them.",
  ),
  "surge-lone-replicas": flag(boolean, "true", "Start the replacement of a Deployment's only pod before evicting it."),
  "max-target-drain-time": flag(
    duration,
    "65m",
    "The longest wait for load balancer targets to drain. 0 pays no heed to load balancers.",
  ),
  "max-pod-target-drain-time": optionalFlag(
    duration,
    "Evict a pod after this long, though its own target has not drained.",
  ),
  "target-deregistration-margin": optionalFlag(
    duration,
    "How long a deregistered target may still get new requests. Otherwise by the type of load balancer.",
  ),
  "assumed-target-drain-time": flag(duration, "5m", "How long targets are given where their health may not be read."),
  "max-volume-detach-time": flag(duration, "2m", "The longest wait for a drained node's volumes to be detached."),
  "daemonset-eviction-for-empty-nodes": flag(boolean, "false", "Evict the DaemonSet pods of an empty node."),
  "daemonset-eviction-for-occupied-nodes": flag(boolean, "true", "Evict DaemonSet pods at the end of a drain."),
  "node-deletion-delay-timeout": flag(duration, "2m", "The longest wait for `delay-deletion` annotations to go."),

  "dynamic-node-delete-delay-after-taint-enabled": ignoredFlag(
    boolean,
    "Pods are read afresh from the API server after tainting, however slow it is.",
  ),
  "max-bulk-soft-taint-time": ignoredFlag(duration, "Nodes are marked beside the loop, which never waits for it."),
  "node-deletion-batcher-interval": ignoredFlag(
    duration,
    "Each instance is terminated by its ID as soon as it can be.",
  ),
  "scale-down-candidates-pool-min-count": ignoredFlag(integer(), everyNodeIsEvaluated),
  "scale-down-candidates-pool-ratio": ignoredFlag(decimal(), everyNodeIsEvaluated),
  "scale-down-non-empty-candidates-count": ignoredFlag(integer(), everyNodeIsEvaluated),
  "max-node-skip-eval-time-tracker-enabled": unsupportedFlag(boolean, "Its metric is not exported.", "false"),
  "node-removal-latency-tracking-enabled": unsupportedFlag(boolean, "Its metric is not exported.", "false"),
} satisfies FlagTable;

/** @throws UserError for flags that contradict each other */
export function readScaleDownOptions(given: GivenFlags): ScaleDownOptions {
  const option = readFlags(scaleDownFlags, given);
  const tiers = option("drain-priority-config") ?? [];
  if (tiers.length > 0 && given.has("max-graceful-termination-sec")) {
    throw new UserError(
      "--drain-priority-config and --max-graceful-termination-sec both cap grace periods. Remove one.",
    );
  }
  const formerLimit = given.has("max-scale-down-parallelism") ? undefined : option("max-empty-bulk-delete");
  return {
    enabled: option("scale-down-enabled"),
    removesUnready: option("scale-down-unready-enabled"),
    groupDefaults: {
      threshold: option("scale-down-utilization-threshold"),
      gpuThreshold: option("scale-down-gpu-utilization-threshold"),
      unneededMs: option("scale-down-unneeded-time"),
      unreadyMs: option("scale-down-unready-time"),
      ignoresDaemonSets: option("ignore-daemonsets-utilization"),
      consolidate: option("consolidate"),
      maxAgeMs: option("max-node-age"),
      replacesOutdated: option("replace-outdated"),
      budgets: option("disruption-budget").flat(),
      surges: option("surge-lone-replicas"),
    },
    ignoresMirrorPods: option("ignore-mirror-pods-utilization"),
    systemPodsBlockMs: option("skip-nodes-with-system-pods") ? option("blocking-system-pod-distruption-timeout") : 0,
    localStorageBlocks: option("skip-nodes-with-local-storage"),
    customControllersBlock: option("skip-nodes-with-custom-controller-pods"),
    minReplicas: option("min-replica-count"),
    afterAddMs: option("scale-down-delay-after-add"),
    afterDeleteMs: option("scale-down-delay-after-delete"),
    afterFailureMs: option("scale-down-delay-after-failure"),
    delaysAreLocal: option("scale-down-delay-type-local"),
    recheckMs: option("unremovable-node-recheck-timeout"),
    candidateTtlMs: option("node-deletion-candidate-ttl"),
    simulationMs: option("scale-down-simulation-timeout"),
    mostRemovals: formerLimit ?? option("max-scale-down-parallelism"),
    mostDrains: option("max-drain-parallelism"),
    softTaintsPerIteration: option("max-bulk-soft-taint-count"),
    cordons: option("cordon-node-before-terminating"),
    afterTaintMs: option("node-delete-delay-after-taint"),
    evictionMs: option("max-pod-eviction-time"),
    replacementMs: option("replacement-wait-time"),
    targetDrainMs: option("max-target-drain-time"),
    podTargetDrainMs: option("max-pod-target-drain-time"),
    assumedDrainMs: option("assumed-target-drain-time"),
    marginMs: option("target-deregistration-margin"),
    detachMs: option("max-volume-detach-time"),
    tiers: tiers.length > 0 ? tiers : [{ priority: 0, graceSeconds: option("max-graceful-termination-sec") }],
    evictsDaemons: {
      whenEmpty: option("daemonset-eviction-for-empty-nodes"),
      whenOccupied: option("daemonset-eviction-for-occupied-nodes"),
    },
    deletionDelayMs: option("node-deletion-delay-timeout"),
  };
}
