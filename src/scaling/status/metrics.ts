import { type Counter, type Gauge, Histogram, type Registry, Summary } from "prom-client";
import type { CallOutcome } from "../../aws/metrics.ts";
import type { Clock } from "../../common/clock.ts";
import { sharedCounter, sharedGauge } from "../../common/metrics.ts";
import { gibibyte, type ScalingOptions } from "../flags.ts";
import { kindOfTaint } from "../groups/index.ts";
import type { ScaleUpFailure } from "../launches/decide/input.ts";
import type { ScaleUpInput } from "../up/decide/input.ts";
import type { ScaleUpPlan } from "../up/decide/plan.ts";
import { limitsReached } from "./problems.ts";
import { currentBackoff } from "./status-map.ts";

const prefix = "cluster_autoscaler_";
const gpuResource = "nvidia.com/gpu";
const gpuLabelNames = ["gpu_resource_name", "gpu_name"];
const byGroup = ["node_group"];

const gauges = {
  cluster_safe_to_autoscale: ["1 while the cluster is healthy enough to scale.", []],
  nodes_count: ["Nodes, by state.", ["state"]],
  node_groups_count: ["Managed groups.", ["node_group_type"]],
  unschedulable_pods_count: ["Pending pods that scale-up considers.", ["type"]],
  max_nodes_count: ["The most nodes that the groups and --max-nodes-total allow.", []],
  cluster_cpu_current_cores: ["Cores of the nodes that are present or coming.", []],
  cluster_memory_current_bytes: ["Memory of the nodes that are present or coming.", []],
  cpu_limits_cores: ["The bounds of --cores-total.", ["direction"]],
  memory_limits_bytes: ["The bounds of --memory-total.", ["direction"]],
  node_taints_count: ["Taints on nodes, by kind.", ["type"]],
  last_activity: ["When each part of the loop last began, in Unix seconds.", ["activity"]],
} satisfies Record<string, [string, string[]]>;

const groupGauges = {
  node_group_min_count: ["A group's minimum size.", byGroup],
  node_group_max_count: ["A group's maximum size.", byGroup],
  node_group_target_count: ["A group's desired size.", byGroup],
  node_group_healthiness: ["1 while a group is healthy.", byGroup],
  node_group_backoff_status: ["1 while a group or one of its zones backs off.", [...byGroup, "reason"]],
} satisfies Record<string, [string, string[]]>;

const allGauges = { ...gauges, ...groupGauges };

const counters = {
  errors_total: ["Loop iterations that failed.", ["type"]],
  scaled_up_nodes_total: ["Nodes added.", [...gpuLabelNames, "dra_drivers"]],
  scaled_up_gpu_nodes_total: ["GPU nodes added.", gpuLabelNames],
  failed_scale_ups_total: ["Launches that failed.", ["reason", ...gpuLabelNames, "dra_drivers"]],
  failed_gpu_scale_ups_total: ["Launches of GPU nodes that failed.", ["reason", ...gpuLabelNames]],
  failed_node_creations_total: ["Nodes that were asked for and did not come.", ["reason"]],
  old_unregistered_nodes_removed_count: ["Instances terminated for never joining.", []],
  skipped_scale_events_count: ["Loop iterations in which a cluster limit held back a node.", ["direction", "reason"]],
} satisfies Record<string, [string, string[]]>;

const failureReasons = {
  ScaleUpFailed: "cloudProviderError",
  ScaleUpTimedOut: "timeout",
  FailedToScaleUpGroup: "apiCallError",
} satisfies Record<ScaleUpFailure["reason"], string>;

const taintTypes = { startup: "startup-taint", status: "status-taint", lasting: "other" };

type LoopStage = "main" | "cloudProviderRefresh" | "scaleUp" | "scaleDown";

function gpuLabelsOf({ templates }: ScaleUpInput, group: string): { gpu_resource_name: string; gpu_name: string } {
  const { allocatable, labels } = templates.get(group)?.[0]?.node ?? {};
  if (!allocatable?.[gpuResource]) return { gpu_resource_name: "", gpu_name: "" };
  return { gpu_resource_name: gpuResource, gpu_name: labels?.["k8s.amazonaws.com/accelerator"] ?? "generic" };
}

/** Cluster Autoscaler's metrics of scale-up and health, under its names. */
export class ScalingMetrics {
  readonly #registry: Registry;
  readonly #options: ScalingOptions;
  readonly #clock: Clock;
  readonly #durations: readonly (Histogram | Summary)[];
  readonly #awsDurations: Histogram;

  constructor(registry: Registry, options: ScalingOptions, clock: Clock) {
    this.#registry = registry;
    this.#options = options;
    this.#clock = clock;
    const timing = { help: "Time spent in each part of the loop.", labelNames: ["function"], registers: [registry] };
    this.#durations = [
      new Histogram({ ...timing, name: `${prefix}function_duration_seconds` }),
      new Summary({
        ...timing,
        name: `${prefix}function_duration_quantile_seconds`,
        maxAgeSeconds: 3600,
        // Each bucket keeps nearly every sample of its hour.
        ageBuckets: 2,
      }),
    ];
    this.#awsDurations = new Histogram({
      name: `${prefix}aws_request_duration_seconds`,
      help: "Time for a call to AWS.",
      labelNames: ["endpoint", "status"],
      registers: [registry],
    });
    for (const [name, [help, labels]] of Object.entries(counters)) sharedCounter(registry, prefix + name, help, labels);
    // A rate needs the zero before the first scale-up.
    this.#counter("scaled_up_nodes_total").inc({ gpu_resource_name: "", gpu_name: "", dra_drivers: "" }, 0);
    for (const [direction, bound] of [
      ["minimum", "min"],
      ["maximum", "max"],
    ] as const) {
      this.#gauge("cpu_limits_cores").set({ direction }, options("cores-total")[bound]);
      this.#gauge("memory_limits_bytes").set({ direction }, options("memory-total")[bound] * gibibyte);
    }
  }

  async timed<T>(phase: LoopStage, work: () => Promise<T>): Promise<T> {
    this.#gauge("last_activity").set({ activity: phase }, this.#clock.now() / 1000);
    const startedAt = performance.now();
    try {
      return await work();
    } finally {
      for (const metric of this.#durations) metric.observe({ function: phase }, (performance.now() - startedAt) / 1000);
    }
  }

  awsCall({ operation, seconds, failure }: CallOutcome): void {
    this.#awsDurations.observe({ endpoint: operation, status: failure?.code ?? "success" }, seconds);
  }

  iterationFailed(type: "apiCallError" | "cloudProviderError" | "internalError"): void {
    this.#counter("errors_total").inc({ type });
  }

  launched(input: ScaleUpInput, group: string, nodes: number): void {
    const gpu = gpuLabelsOf(input, group);
    this.#counter("scaled_up_nodes_total").inc({ ...gpu, dra_drivers: "" }, nodes);
    if (gpu.gpu_name) this.#counter("scaled_up_gpu_nodes_total").inc(gpu, nodes);
  }

  scaleUpFailed(input: ScaleUpInput, { group, nodes, reason: event }: ScaleUpFailure): void {
    const [gpu, reason] = [gpuLabelsOf(input, group), failureReasons[event]];
    this.#counter("failed_scale_ups_total").inc({ reason, ...gpu, dra_drivers: "" });
    this.#counter("failed_node_creations_total").inc({ reason }, nodes);
    if (gpu.gpu_name) this.#counter("failed_gpu_scale_ups_total").inc({ reason, ...gpu });
  }

  unregisteredRemoved(count: number): void {
    this.#counter("old_unregistered_nodes_removed_count").inc(count);
  }

  show(input: ScaleUpInput, plan: ScaleUpPlan): void {
    const { readiness, totals, outcomes } = plan;
    const { beingDeleted: _, ...states } = readiness.counts;
    for (const [state, count] of Object.entries(states)) this.#gauge("nodes_count").set({ state }, count);
    this.#gauge("cluster_safe_to_autoscale").set(readiness.halt === undefined ? 1 : 0);
    this.#gauge("node_groups_count").set({ node_group_type: "autoscaled" }, readiness.groups.length);
    this.#gauge("unschedulable_pods_count").set({ type: "unschedulable" }, outcomes.size);
    const most = readiness.groups.reduce((sum, { group }) => sum + group.maxSize, 0);
    this.#gauge("max_nodes_count").set(Math.min(most, input.policy.ceiling.nodes));
    this.#gauge("cluster_cpu_current_cores").set(totals.millicores / 1000);
    this.#gauge("cluster_memory_current_bytes").set(totals.memoryBytes);
    this.#showTaints(input);
    for (const flag of limitsReached(plan)) {
      const reason = {
        "cores-total": "CpuResourceLimit",
        "memory-total": "MemoryResourceLimit",
        "max-nodes-total": "",
      }[flag];
      if (reason) this.#counter("skipped_scale_events_count").inc({ direction: "up", reason });
    }
    if (this.#options("emit-per-nodegroup-metrics")) this.#showGroups(input, plan);
  }

  /** Only Kubernetes' own and the autoscaler's are named, which keeps the series few. */
  #showTaints({ state, taintRules }: ScaleUpInput): void {
    const gauge = this.#gauge("node_taints_count");
    gauge.reset();
    for (const { taints } of state.realNodes.values()) {
      for (const taint of taints) {
        const isNamed = /^node\.(cloudprovider\.)?kubernetes\.io\/|ClusterAutoscaler$/.test(taint.key);
        gauge.inc({ type: isNamed ? taint.key : taintTypes[kindOfTaint(taint, taintRules)] });
      }
    }
  }

  #showGroups({ now }: ScaleUpInput, { record, readiness }: ScaleUpPlan): void {
    for (const name of Object.keys(groupGauges)) this.#registry.getSingleMetric(prefix + name)?.reset();
    for (const { group, healthy } of readiness.groups) {
      const labels = { node_group: group.name };
      const backoff = currentBackoff(record, group.name, now);
      this.#gauge("node_group_min_count").set(labels, group.minSize);
      this.#gauge("node_group_max_count").set(labels, group.maxSize);
      this.#gauge("node_group_target_count").set(labels, group.desired);
      this.#gauge("node_group_healthiness").set(labels, healthy ? 1 : 0);
      this.#gauge("node_group_backoff_status").set({ ...labels, reason: backoff?.code ?? "" }, backoff ? 1 : 0);
    }
  }

  /** Registered at first use, so that a standby does not report an unsafe cluster of no nodes. */
  #gauge(name: keyof typeof allGauges): Gauge {
    const [help, labels] = allGauges[name];
    return sharedGauge(this.#registry, prefix + name, help, labels);
  }

  #counter(name: keyof typeof counters): Counter {
    const [help, labels] = counters[name];
    return sharedCounter(this.#registry, prefix + name, help, labels);
  }
}
