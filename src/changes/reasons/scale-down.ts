import type { ReasonEntry } from "./entry.ts";

/** Scale-down and interruptions. The ConfigMap is the autoscaler's status. */
export const scaleDownReasons = {
  BindingsUnreadable: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "The autoscaler may not read TargetGroupBindings, so it removes nodes without regard to targets.",
    remedy: "Grant its role `list` and `watch` on TargetGroupBindings and Services.",
  },
  ClusterAutoscalerCleanup: {
    severity: "Normal",
    on: ["Node"],
    cause: "An unfinished removal of the node was undone.",
    remedy: "If the message says that a cordon stays and it is not yours, uncordon the node.",
  },
  Interruption: {
    severity: "Normal",
    on: ["Node"],
    cause: "AWS gave notice for the node's instance, so the node is to be drained.",
  },
  InterruptionFailed: {
    severity: "Failed",
    on: ["Node"],
    cause: "A step in handling an interruption failed.",
    remedy: "Follow the message, which quotes the error.",
  },
  InterruptionHandled: {
    severity: "Normal",
    on: ["Node"],
    cause: "The interrupted node has been drained, and its instance released.",
  },
  InterruptionLapsed: {
    severity: "Normal",
    on: ["Node"],
    cause: "The interruption was cancelled or its deadline passed, so the node stays in service.",
  },
  InterruptionsUnread: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "The interruption queue, or the AWS API that is polled for notices, cannot be read.",
    remedy: "Grant the permission that the message names, or correct `--interruption-queue`.",
  },
  InterruptionWaiting: {
    severity: "Normal",
    on: ["Node"],
    cause: "An interrupted node is not drained yet, for the reason in the message.",
  },
  InvalidGroupOption: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause:
      "A group's tag that overrides a scale-down option is malformed or misspelt. It is ignored, but a malformed budget allows no removal.",
    remedy: "Correct the tag, or remove it.",
  },
  LoadBalancerZonesUnreadable: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "The autoscaler may not read load balancers, so it may add nodes in zones that they do not serve.",
    remedy: "Add the IAM statement in the message to Ballast's role.",
  },
  LoneReplica: {
    severity: "Normal",
    on: ["Node", "Pod"],
    cause:
      "A workload's only pod was released so that its replacement starts first, or was given back. On a Node: which pods cannot be treated so, and why.",
  },
  MoveAbandoned: {
    severity: "Normal",
    on: ["Node", "ConfigMap"],
    cause:
      "A move was given up, for the reason in the message. Its old nodes stay, and its empty new ones are removed.",
  },
  MoveCompleted: {
    severity: "Normal",
    on: ["ConfigMap"],
    cause:
      "The old nodes of a move are gone. The message says so if their pods then needed another node, or did not become Ready.",
  },
  MoveStarted: {
    severity: "Normal",
    on: ["Node", "ConfigMap"],
    cause: "Nodes are being replaced or removed, to lower the bill or to retire them.",
  },
  RetirementBlocked: {
    severity: "Warning",
    on: ["Node", "ConfigMap"],
    cause: "A node is too old or outdated, but a pod may not be evicted, or no replacement can be launched.",
    remedy: "Follow the message, which names the obstacle. The node is never forced.",
  },
  RetirementStopped: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "A retired node's pods did not become Ready on its replacement, so the group's other nodes stay.",
    remedy: "Fix the pod or node that the message names, or correct the group's launch template.",
  },
  ScaleDown: {
    severity: "Normal",
    on: ["Node", "Pod", "ConfigMap"],
    cause: "A node is being removed, a pod was evicted from it, or it has been removed.",
  },
  ScaleDownAbandoned: {
    severity: "Normal",
    on: ["Node"],
    cause: "A removal was cancelled, because the node turned out to be needed.",
  },
  ScaleDownEmpty: {
    severity: "Normal",
    on: ["ConfigMap"],
    cause: "An empty node was removed.",
  },
  ScaleDownFailed: {
    severity: "Failed",
    on: ["Node", "Pod", "ConfigMap"],
    cause:
      "A node could not be removed, or a pod could not be evicted. A termination that AWS fails is an active problem until one succeeds in that group, or the group has had no node to remove for 30 minutes.",
    remedy: "Follow the message, which names the obstacle, such as a PodDisruptionBudget.",
  },
  ScaleDownHeldByRebalancing: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "A group keeps idle nodes, because `AZRebalance` would answer their removal by terminating busy ones.",
    remedy: "Suspend that process on the group, or use one group for each zone.",
  },
  TargetDrainCutShort: {
    severity: "Warning",
    on: ["Node"],
    cause: "The node was removed before its targets had finished draining.",
    remedy: "Raise `--max-target-drain-time`, or lower the target group's deregistration delay.",
  },
  TargetHealthUnreadable: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "The autoscaler may not read target health, so each removal waits for `--assumed-target-drain-time`.",
    remedy: "Add the IAM statement in the message to Ballast's role.",
  },
  VolumeDetachTimedOut: {
    severity: "Warning",
    on: ["Node"],
    cause: "The node was removed with volumes still attached, which delays their next mount.",
    remedy: "Check the CSI driver, or raise `--max-volume-detach-time`.",
  },
} as const satisfies Record<string, ReasonEntry>;
