import { type FlagTable, ignoredFlag, unsupportedFlag } from "../settings/flags.ts";
import { boolean, duration, integer, text } from "../settings/parsers.ts";

const otherCloud = "It is for another cloud provider.";
const noScheduler = "Ballast has filters of its own, not an embedded scheduler.";
const logs = "Logs are JSON lines on standard error.";

/** The Cluster Autoscaler's flags for features that Ballast lacks, and for its Go libraries. */
export const foreignFlags = {
  regional: ignoredFlag(boolean, otherCloud),
  "async-node-groups": ignoredFlag(boolean, otherCloud),
  "bulk-mig-instances-listing-enabled": ignoredFlag(boolean, otherCloud),
  "clusterapi-cloud-config-authoritative": ignoredFlag(boolean, otherCloud),
  "cloud-provider-gce-lb-src-cidrs": ignoredFlag(text, otherCloud),
  "cloud-provider-gce-l7lb-src-cidrs": ignoredFlag(text, otherCloud),
  "node-autoprovisioning-enabled": ignoredFlag(boolean, otherCloud),
  "max-autoprovisioned-node-group-count": ignoredFlag(integer(), otherCloud),
  "parallel-drain": ignoredFlag(boolean, "`--max-drain-parallelism` alone decides."),
  "gce-concurrent-refreshes": ignoredFlag(integer(), otherCloud),
  "gce-mig-instances-min-refresh-wait-time": ignoredFlag(duration, otherCloud),
  kubernetes: unsupportedFlag(text, "Name the API server in a kubeconfig, and pass --kubeconfig."),
  "kube-api-content-type": ignoredFlag(text, "Ballast always speaks JSON."),
  "user-agent": ignoredFlag(text, "Calls always name Ballast, so that CloudTrail shows who made them."),

  "scheduler-config-file": unsupportedFlag(text, "Ballast applies the filters of the default scheduler profile."),
  "scheduler-verbosity": ignoredFlag(integer(), noScheduler),
  "predicate-parallelism": ignoredFlag(integer(), noScheduler),
  "cluster-snapshot-parallelism": ignoredFlag(integer(), noScheduler),
  "enable-inter-pod-affinity-hostname-fast-path": ignoredFlag(boolean, noScheduler),
  "enable-dynamic-resource-allocation": ignoredFlag(boolean, "Devices are simulated wherever the cluster serves them."),

  profiling: unsupportedFlag(boolean, "There are no Go profiles. Use Node's --cpu-prof.", "false"),
  "debugging-snapshot-enabled": unsupportedFlag(boolean, "There is no /snapshotz. Events give the reasons.", "false"),
  "record-duplicated-events": ignoredFlag(boolean, "An active problem is repeated only as its Event expires."),

  vmodule: ignoredFlag(text, logs),
  "logging-format": ignoredFlag(text, logs),
  logtostderr: ignoredFlag(boolean, logs),
  alsologtostderr: ignoredFlag(boolean, logs),
  alsologtostderrthreshold: ignoredFlag(text, logs),
  stderrthreshold: ignoredFlag(text, logs),
  "legacy-stderr-threshold-behavior": ignoredFlag(boolean, logs),
  "log-file": unsupportedFlag(text, logs),
  "log-dir": unsupportedFlag(text, logs),
  "log-file-max-size": ignoredFlag(integer(), logs),
  "log-flush-frequency": ignoredFlag(duration, logs),
  "log-backtrace-at": ignoredFlag(text, logs),
  "add-dir-header": ignoredFlag(boolean, logs),
  "one-output": ignoredFlag(boolean, logs),
  "skip-headers": ignoredFlag(boolean, logs),
  "skip-log-headers": ignoredFlag(boolean, logs),
  "log-json-info-buffer-size": ignoredFlag(text, logs),
  "log-json-split-stream": ignoredFlag(boolean, logs),
  "log-text-info-buffer-size": ignoredFlag(text, logs),
  "log-text-split-stream": ignoredFlag(boolean, logs),
} satisfies FlagTable;

const embeddedGates = [
  "AllAlpha",
  "AllBeta",
  "ContextualLogging",
  "LoggingAlphaOptions",
  "LoggingBetaOptions",
  "DynamicResourceAllocation",
  "InPlacePodVerticalScaling",
  "MatchLabelKeysInPodAffinity",
  "MatchLabelKeysInPodTopologySpread",
  "MinDomainsInPodTopologySpread",
  "NodeInclusionPolicyInPodTopologySpread",
  "PodLevelResources",
  "SidecarContainers",
  "VolumeAttributesClass",
  "WatchListClient",
];

/** The Cluster Autoscaler's gates are those of the Kubernetes libraries in it. These are the ones that affect it. */
export const scalingGates: FlagTable = Object.fromEntries(
  embeddedGates.map((name) => [name, ignoredFlag(boolean, "Ballast heeds whatever fields the API server keeps.")]),
);
