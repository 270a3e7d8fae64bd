import { UserError } from "../common/errors.ts";
import { quote } from "../common/text.ts";
import { type FlagTable, flag, type GivenFlags, ignoredFlag, type ReaderOf, readFlags } from "../settings/flags.ts";
import {
  boolean,
  choice,
  duration,
  InvalidValue,
  interval,
  listenAddress,
  type Parser,
  refine,
  text,
} from "../settings/parsers.ts";
import { capacityFlags } from "./capacity/flags.ts";
import { scaleDownFlags } from "./down/flags.ts";
import { foreignFlags } from "./foreign-flags.ts";
import { groupFlags } from "./groups/flags.ts";
import { interruptionFlags } from "./interruptions/flags.ts";
import { priceFlags } from "./prices/flags.ts";
import type { ScaleUpOptions } from "./up/decide/options.ts";
import { scaleUpFlags } from "./up/flags.ts";

const objectName: Parser<string> = refine(text, "name", (name) => {
  if (name.length <= 253 && /^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/.test(name)) return name;
  throw new InvalidValue(`${quote(name)} is not a Kubernetes name`, "Use lower-case letters, digits and hyphens.");
});

const loopFlags = {
  namespace: flag(objectName, "kube-system", "The home of the autoscaler's Lease, status and priorities."),
  "scan-interval": flag(interval, "10s", "The pause between loop iterations while nothing wakes the autoscaler."),
  "frequent-loops-enabled": flag(boolean, "true", "Start a loop iteration as soon as a pod is found unschedulable."),

  address: flag(listenAddress, ":8085", "Where `/metrics` and `/health-check` are served."),
  "max-inactivity": flag(duration, "10m", "`/health-check` fails when no loop iteration has ended for this long."),
  "max-failing-time": flag(duration, "15m", "It also fails when no loop iteration has succeeded for this long."),
  "max-startup-time": flag(duration, "20m", "The same for the first loop iteration."),
  "write-status-configmap": flag(boolean, "true", "Publish the status ConfigMap."),
  "status-config-map-name": flag(objectName, "cluster-autoscaler-status", "Its name."),
  "emit-per-nodegroup-metrics": flag(boolean, "false", "Export the gauges that are labelled by group."),

  "leader-elect": flag(boolean, "true", "Scale only while holding the Lease."),
  "leader-elect-resource-name": flag(objectName, "cluster-autoscaler", "The name of the Lease."),
  "leader-elect-lease-duration": flag(interval, "15s", "The silence after which a standby takes over."),
  "leader-elect-renew-deadline": flag(interval, "10s", "The leader stops writing when it cannot renew for this long."),
  "leader-elect-retry-period": flag(interval, "2s", "The pause between attempts on the Lease."),
  "leader-elect-resource-lock": ignoredFlag(choice("leases"), "The lock is always a Lease."),
  "leader-elect-resource-namespace": ignoredFlag(text, "As upstream, `--namespace` decides."),
} satisfies FlagTable;

export const scalingFlags = {
  ...groupFlags,
  ...scaleUpFlags,
  ...scaleDownFlags,
  ...capacityFlags,
  ...priceFlags,
  ...interruptionFlags,
  ...loopFlags,
  ...foreignFlags,
};

export type ScalingOptions = ReaderOf<typeof scalingFlags>;

export const gibibyte = 2 ** 30;

/** @throws UserError for flags that contradict each other */
export function readScalingFlags(given: GivenFlags): ScalingOptions {
  const options = readFlags(scalingFlags, given);
  if (options("balancing-label").length > 0 && options("balancing-ignore-label").length > 0) {
    throw new UserError("--balancing-label makes --balancing-ignore-label pointless. Keep one.");
  }
  const renewMs = options("leader-elect-renew-deadline");
  if (options("leader-elect-retry-period") >= renewMs || renewMs >= options("leader-elect-lease-duration")) {
    throw new UserError(
      "--leader-elect-retry-period must be shorter than --leader-elect-renew-deadline, and that shorter than --leader-elect-lease-duration.",
    );
  }
  const allowed = options("allowed-scheduler-names");
  const barred = options("bypassed-scheduler-names").find((name) => allowed.length > 0 && !allowed.includes(name));
  if (barred !== undefined) {
    throw new UserError(`--bypassed-scheduler-names has ${quote(barred)}. Add it to --allowed-scheduler-names too.`);
  }
  return options;
}

export function scaleUpOptionsOf(options: ScalingOptions): ScaleUpOptions {
  const initialMs = options("initial-node-group-backoff-duration");
  return {
    expanders: options("expander"),
    balances: options("balance-similar-node-groups"),
    consolidates: options("consolidate") !== "off",
    similarity: {
      ignoredLabels: options("balancing-ignore-label"),
      onlyLabels: options("balancing-label"),
      memoryRatio: options("memory-difference-ratio"),
      allocatableRatio: options("max-allocatable-difference-ratio"),
      freeRatio: options("max-free-difference-ratio"),
    },
    ceiling: {
      nodes: options("max-nodes-total") || Number.POSITIVE_INFINITY,
      millicores: options("cores-total").max * 1000,
      memoryBytes: options("memory-total").max * gibibyte,
    },
    maxNodesPerPlan: options("max-nodes-per-scaleup") || Number.POSITIVE_INFINITY,
    enforcesMinimum: options("enforce-node-group-min-size"),
    maxSurplus: options("max-surplus-nodes"),
    maxFruitless: options("max-fruitless-launches"),
    podDelayMs: options("new-pod-scale-up-delay"),
    bypassedSchedulers: options("bypassed-scheduler-names"),
    allowedSchedulers: options("allowed-scheduler-names"),
    servesRequests: options("enable-provisioning-requests"),
    provisionMs: options("max-node-provision-time"),
    startupMs: options("max-node-startup-time"),
    backoff: {
      initialMs,
      maxMs: Math.max(initialMs, options("max-node-group-backoff-duration")),
      resetMs: options("node-group-backoff-reset-timeout"),
    },
    maxUnreadyPercent: options("max-total-unready-percentage"),
    okUnready: options("ok-total-unready-count"),
    scalesFromZero: options("scale-up-from-zero"),
  };
}
