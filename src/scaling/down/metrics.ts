import { Counter, Gauge, type Registry } from "prom-client";
import type { ScaleDownPlan } from "./decide/plan.ts";
import type { Candidate } from "./decide/unneeded-nodes.ts";
import { gpuResource } from "./decide/utilisation.ts";

/** Cluster Autoscaler's metrics of scale-down, under its names. */
export class ScaleDownMetrics {
  readonly evictions: Counter<"eviction_result">;
  readonly pendingRemovals: Gauge;
  readonly #removed: Counter;
  readonly #removedGpuNodes: Counter;
  readonly #unneeded: Gauge;
  readonly #unremovable: Gauge<"reason">;
  readonly #inCooldown: Gauge;

  constructor(registry: Registry) {
    const metric = <Label extends string>(
      name: string,
      help: string,
      labelNames: Label[] = [],
    ): MetricOptions<Label> => ({
      name: `cluster_autoscaler_${name}`,
      help,
      labelNames,
      registers: [registry],
    });
    const byKind = ["reason", "gpu_resource_name", "gpu_name"];
    this.evictions = new Counter(metric("evicted_pods_total", "Evictions, by outcome.", ["eviction_result"]));
    this.pendingRemovals = new Gauge(metric("pending_node_deletions", "Removals under way."));
    this.#removed = new Counter(metric("scaled_down_nodes_total", "Nodes removed.", [...byKind, "dra_drivers"]));
    this.#removedGpuNodes = new Counter(metric("scaled_down_gpu_nodes_total", "GPU nodes removed.", byKind));
    this.#unneeded = new Gauge(metric("unneeded_nodes_count", "Nodes that the cluster could do without."));
    this.#unremovable = new Gauge(metric("unremovable_nodes_count", "Nodes that stay, by reason.", ["reason"]));
    this.#inCooldown = new Gauge(metric("scale_down_in_cooldown", "1 while a delay holds back removals."));
  }

  show({ due, waiting, kept }: ScaleDownPlan, inCooldown: boolean): void {
    this.#unneeded.set(due.length + waiting.length);
    this.#unremovable.reset();
    for (const { reason } of [...waiting, ...kept]) this.#unremovable.inc({ reason: reason.code });
    this.#inCooldown.set(inCooldown ? 1 : 0);
  }

  countRemoval({ node, evictable }: Candidate): void {
    const occupancy = evictable.length === 0 ? "empty" : "underutilized";
    const hasGpus = (node.capacity[gpuResource] ?? 0) > 0;
    const labels = {
      reason: node.ready ? occupancy : "unready",
      gpu_resource_name: hasGpus ? gpuResource : "",
      gpu_name: hasGpus ? (node.labels["k8s.amazonaws.com/accelerator"] ?? "generic") : "",
    };
    this.#removed.inc({ ...labels, dra_drivers: "" });
    if (hasGpus) this.#removedGpuNodes.inc(labels);
  }
}

interface MetricOptions<Label> {
  readonly name: string;
  readonly help: string;
  readonly labelNames: Label[];
  readonly registers: Registry[];
}
