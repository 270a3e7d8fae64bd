import { Counter, exponentialBuckets, Gauge, Histogram, type Registry } from "prom-client";
import { sharedCounter } from "../common/metrics.ts";

/** What a queue shows when metrics are scraped. */
interface QueueReading {
  readonly depth: number;
  /** For how long each running key has run. */
  readonly runningSeconds: readonly number[];
}

/** The work queue metrics of client-go and controller-runtime, under their names so that existing dashboards keep working. */
export interface QueueMetrics {
  readonly adds: Counter<"name">;
  readonly retries: Counter<"name">;
  readonly waited: Histogram<"name">;
  readonly worked: Histogram<"name">;
  readonly reconciles: Counter<"controller" | "result">;
  readonly reconcileErrors: Counter<"controller">;
  readonly queues: Map<string, () => QueueReading>;
}

const byRegistry = new WeakMap<Registry, QueueMetrics>();

export function queueMetrics(registry: Registry): QueueMetrics {
  const metrics = byRegistry.get(registry) ?? register(registry);
  byRegistry.set(registry, metrics);
  return metrics;
}

function register(registry: Registry): QueueMetrics {
  const queues: QueueMetrics["queues"] = new Map();
  const common = { labelNames: ["name" as const], registers: [registry] };
  const gauge = (name: string, help: string, pick: (reading: QueueReading) => number): Gauge =>
    new Gauge({
      ...common,
      name,
      help,
      collect(): void {
        for (const [queue, read] of queues) this.set({ name: queue }, pick(read()));
      },
    });
  gauge("workqueue_depth", "Keys waiting for a worker.", ({ depth }) => depth);
  gauge("workqueue_unfinished_work_seconds", "Time spent so far on all running keys.", ({ runningSeconds }) =>
    runningSeconds.reduce((sum, seconds) => sum + seconds, 0),
  );
  gauge("workqueue_longest_running_processor_seconds", "Time spent so far on the longest-running key.", (reading) =>
    Math.max(0, ...reading.runningSeconds),
  );
  const timed = { ...common, buckets: exponentialBuckets(0.001, 4, 10) };
  return {
    queues,
    reconciles: sharedCounter(registry, "controller_runtime_reconcile_total", "Reconciles, by outcome.", [
      "controller",
      "result",
    ]),
    reconcileErrors: sharedCounter(registry, "controller_runtime_reconcile_errors_total", "Reconciles that failed.", [
      "controller",
    ]),
    adds: new Counter({ ...common, name: "workqueue_adds_total", help: "Keys queued, not counting duplicates." }),
    retries: new Counter({ ...common, name: "workqueue_retries_total", help: "Keys queued again after a failure." }),
    waited: new Histogram({ ...timed, name: "workqueue_queue_duration_seconds", help: "Time that a key waited." }),
    worked: new Histogram({ ...timed, name: "workqueue_work_duration_seconds", help: "Time that a key took." }),
  };
}
