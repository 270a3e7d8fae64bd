import type { ReasonEntry } from "./entry.ts";

/** Node groups and scale-up. The ConfigMap is the autoscaler's status, unless the reason names the priority one. */
export const scaleUpReasons = {
  AZRebalanceActive: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "Ballast has just added surplus nodes to keep a group's zones even, because `AZRebalance` is active.",
    remedy: "Suspend that process on the group, or set `--suspend-az-rebalance`.",
  },
  ClusterUnhealthy: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "So many nodes are unready that scaling is halted.",
    remedy: "Fix or remove the unready nodes, or raise `--max-total-unready-percentage`.",
  },
  DeleteUnregistered: {
    severity: "Normal",
    on: ["ConfigMap"],
    cause: "Ballast terminated an instance that had no Node.",
  },
  DeleteUnregisteredFailed: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "An instance that has no Node could not be terminated.",
    remedy: "Follow the message, which quotes AWS's error.",
  },
  FailedToRevertScaleUp: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "A group keeps a desired capacity that AWS cannot fill, or scale-in protection that Ballast set.",
    remedy: "Follow the message, which names the obstacle or the missing permission.",
  },
  FailedToScaleUpGroup: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "AWS rejected a request to change a group's capacity.",
    remedy: "Follow the message, which quotes AWS's error.",
  },
  FailedToSuspendRebalancing: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "`--suspend-az-rebalance` is set, and `AZRebalance` could not be suspended on a group.",
    remedy: "Allow `autoscaling:SuspendProcesses`, or suspend the process yourself.",
  },
  GroupUnfilled: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "A group has less capacity than desired, and the rest is not counted as upcoming.",
    remedy: "Read its scaling activities, and fix the cause or lower its desired capacity.",
  },
  InstanceNeverJoined: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "An instance has not joined the cluster, and Ballast may not terminate it.",
    remedy: "Read its console output, then fix or replace it.",
  },
  InstanceSizesDiffer: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "A group's instance types differ in size, and it was scaled up for pods that fit only some of them.",
    remedy: "Give such pods a group in which every type suits them.",
  },
  InvalidNodeGroupTag: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "A node template tag, or a label or taint of an EKS node group, is malformed and ignored.",
    remedy: "Correct the tag, or remove it.",
  },
  MaxNodesTotalReached: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "Pods are pending, and another node would exceed `--max-nodes-total`.",
    remedy: "Raise that flag.",
  },
  NodeGroupMismatch: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "A group's nodes differ from the taints, labels or resources that it declares.",
    remedy: "Make the group's tags and its kubelets agree.",
  },
  NodeGroupNotFound: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "`--nodes` or `--node-group-auto-discovery` matches no Auto Scaling group in the region.",
    remedy: "Correct the flag or the region, or tag the groups.",
  },
  NodeGroupUnreadable: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "The groups, or a group's launch template, instance types or EKS node group, could not be read.",
    remedy: "Grant the permission that the message names, or correct the group's launch settings.",
  },
  NotTriggerScaleUp: {
    severity: "Failed",
    on: ["Pod"],
    cause: "No node is added for a pending pod, and the message gives each group's reason.",
    remedy: "Apply one of the fixes in the message, or change what the pod requests.",
  },
  PassFailed: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "An iteration of the autoscaler's loop failed.",
    remedy: "Follow the message, which quotes the error; Ballast keeps retrying.",
  },
  PriorityConfigMapInvalid: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "The priority expander's ConfigMap is missing or malformed.",
    remedy: 'Under the key `priorities`, write lines such as `10: [".*-spot-.*"]`.',
  },
  PriorityConfigMapNoGroupMatched: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "No pattern in the priority expander's ConfigMap matches any group, so all rank alike.",
    remedy: "Add a pattern, such as `.*` at the lowest priority.",
  },
  PriorityConfigMapNotMatchedGroup: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "No pattern in the priority expander's ConfigMap matches some group, so it ranks last.",
    remedy: "Add a pattern, such as `.*` at the lowest priority.",
  },
  ScaledUpGroup: {
    severity: "Normal",
    on: ["ConfigMap"],
    cause: "Ballast added capacity to a group.",
  },
  ScaleUpFailed: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "AWS did not launch the requested instances, so the group or zone is backed off.",
    remedy: "Fix the cause in the message, or add other instance types or groups.",
  },
  ScaleUpTimedOut: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "A requested node did not join the cluster in time, so the group is backed off.",
    remedy: "Read the instance's console output, and check its user data, its role's access and its subnet's routes.",
  },
  StateLost: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "The stored record of launches could not be read, and has been replaced.",
    remedy: "Leave Ballast's state ConfigMaps unedited.",
  },
  StateTooNew: {
    severity: "Failed",
    on: ["ConfigMap"],
    cause: "A newer release wrote the stored record of launches, so nothing is scaled.",
    remedy: "Run that release again, or do as the message says.",
  },
  StatusNotWritten: {
    severity: "Warning",
    on: ["ConfigMap"],
    cause: "The autoscaler's status ConfigMap cannot be written.",
    remedy: "Let Ballast create and patch it, or set `--write-status-configmap=false`.",
  },
  TriggeredScaleUp: {
    severity: "Normal",
    on: ["Pod"],
    cause: "A node is being added for the pod.",
  },
  WaitingForNode: {
    severity: "Normal",
    on: ["Pod"],
    cause: "An upcoming node has room for the pod.",
  },
} as const satisfies Record<string, ReasonEntry>;
