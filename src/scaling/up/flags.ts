import { quote } from "../../common/text.ts";
import { type FlagTable, flag, ignoredFlag, listFlag, repeatedFlag, unsupportedFlag } from "../../settings/flags.ts";
import {
  boolean,
  choice,
  decimal,
  duration,
  InvalidValue,
  integer,
  list,
  listOf,
  type Parser,
  refine,
  text,
} from "../../settings/parsers.ts";
import { type ExpanderName, expanderNames } from "./decide/options.ts";

const expanderName = choice(...expanderNames);
const expander: Parser<ExpanderName> = refine(text, expanderName.type, (name) => {
  if (name.toLowerCase() !== "grpc") return expanderName.parse(name);
  throw new InvalidValue(
    `The ${name} expander is not supported`,
    `Ballast calls no external expander. Write ${expanderName.type}.`,
  );
});

const bounds = refine(text, "MIN:MAX", (value) => {
  const [, min, max] = /^(\d{1,12})\s*:\s*(\d{1,12})$/.exec(value) ?? [];
  if (min === undefined || Number(min) > Number(max)) {
    throw new InvalidValue(`${quote(value)} is not a range`, "Write MIN:MAX, the smaller first, as in 0:1000.");
  }
  return { min: Number(min), max: Number(max) };
});

const alwaysWhole = "A plan always covers every pending pod, in slices that hold up nothing else.";
const onePlan = "One plan always covers every group and zone.";

export const scaleUpFlags = {
  expander: listFlag(listOf(expander), "least-waste", "How to choose among groups. Each breaks the ties of the last."),
  "balance-similar-node-groups": flag(boolean, "false", "Give each new node to the smallest of the similar groups."),
  "balancing-ignore-label": repeatedFlag(text, "A further label that may differ between similar groups."),
  "balancing-label": repeatedFlag(text, "Decide similarity by these labels alone."),
  "memory-difference-ratio": flag(decimal(0), "0.015", "How far the memory of similar groups may differ."),
  "max-allocatable-difference-ratio": flag(decimal(0), "0.05", "The same for allocatable resources."),
  "max-free-difference-ratio": flag(decimal(0), "0.05", "The same for what DaemonSets leave free."),

  "max-nodes-total": flag(integer(0), "0", "The most nodes in the cluster. 0 means no limit."),
  "cores-total": flag(bounds, "0:320000", "The fewest and most cores in the cluster."),
  "memory-total": flag(bounds, "0:6400000", "The least and most memory in the cluster, in GiB."),
  "max-nodes-per-scaleup": flag(integer(0), "1000", "The most nodes that one plan adds. 0 means no limit."),
  "enforce-node-group-min-size": flag(boolean, "false", "Raise a group that is below its minimum."),
  "max-surplus-nodes": flag(integer(0), "4", "The most surplus nodes that a group may add to reach a pod's zone."),
  "suspend-az-rebalance": flag(boolean, "false", "Suspend AZRebalance in every group that spans zones."),
  "max-fruitless-launches": flag(
    integer(1),
    "3",
    "Fruitless launches, which did not schedule their pods, before a group stops growing for that workload.",
  ),

  "expendable-pods-priority-cutoff": flag(integer(), "-10", "Pods of a lower priority neither add nor keep a node."),
  "new-pod-scale-up-delay": flag(duration, "0s", "The age at which a pending pod starts to count."),
  "bypassed-scheduler-names": listFlag(list, "", "Count these schedulers' pods before they are found unschedulable."),
  "allowed-scheduler-names": listFlag(list, "", "Count only these schedulers' pods."),

  "max-node-provision-time": flag(duration, "15m", "How long an instance may take to appear and to join."),
  "initial-node-group-backoff-duration": flag(duration, "5m", "The pause after a group or zone fails to grow."),
  "max-node-group-backoff-duration": flag(duration, "30m", "The longest that this pause gets as it doubles."),
  "node-group-backoff-reset-timeout": flag(duration, "3h", "Failures are forgotten after this long without one."),
  "force-delete-unregistered-nodes": ignoredFlag(boolean, "AWS does not let a group go below its minimum."),
  "force-delete-failed-nodes": ignoredFlag(boolean, "AWS does not let a group go below its minimum."),

  "max-total-unready-percentage": flag(decimal(0, 100), "45", "Scaling halts when a larger share is unready."),
  "ok-total-unready-count": flag(integer(0), "3", "This many unready nodes never halt scaling."),
  "scale-up-from-zero": flag(boolean, "true", "Scale even when the cluster has no ready node."),

  estimator: ignoredFlag(choice("binpacking"), "There is only one."),
  "max-binpacking-time": ignoredFlag(duration, alwaysWhole),
  "max-nodegroup-binpacking-duration": ignoredFlag(duration, alwaysWhole),
  "pending-pods-batching-timeout": ignoredFlag(duration, alwaysWhole),
  "enable-graceful-degradation": ignoredFlag(boolean, alwaysWhole),
  "fastpath-binpacking-enabled": ignoredFlag(boolean, "Equal pods are always packed together."),
  "salvo-scale-up": ignoredFlag(boolean, onePlan),
  "salvo-scale-up-budget": ignoredFlag(duration, onePlan),
  "parallel-scale-up": ignoredFlag(boolean, "The groups of a plan always grow at the same time."),
  "scaleup-simulation-for-skipped-node-groups-enabled": ignoredFlag(boolean, "Reasons are given for every group."),
  "grpc-expander-url": unsupportedFlag(text, "Ballast calls no external expander."),
  "grpc-expander-cert": unsupportedFlag(text, "Ballast calls no external expander."),
  "gpu-total": unsupportedFlag(
    text,
    "Upstream supports it only on GKE. Bound GPUs by the maximum sizes of their groups.",
  ),
  "enable-proactive-scaleup": unsupportedFlag(boolean, "Keep spare room with a CapacityBuffer instead.", "false"),
  "pod-injection-limit": ignoredFlag(
    integer(),
    "Ballast does not imagine the pods that controllers have yet to create.",
  ),
} satisfies FlagTable;
