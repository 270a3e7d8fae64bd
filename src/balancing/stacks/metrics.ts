// The Load Balancer Controller's series about its reconciles, under its names so that dashboards keep working.
import { exponentialBuckets, Gauge, Histogram, type Registry } from "prom-client";
import type { Binding } from "../../api/binding.ts";
import { sharedCounter } from "../../common/metrics.ts";
import type { Cache } from "../../kube/watches.ts";
import { type StackId, stackKey, stackOfLabels, stackOwnerName } from "../model/stack-id.ts";

type Stage = "build_model" | "deploy_model";

const talkersShown = 3;

export class StackMetrics {
  readonly #registry: Registry;
  readonly #stages: Histogram;
  readonly #reconciles = new Map<string, { readonly stack: StackId; count: number }>();

  constructor(registry: Registry, bindings: Cache<Binding>) {
    const registers = [registry];
    const reconciles = this.#reconciles;
    this.#registry = registry;
    this.#stages = new Histogram({
      name: "awslbc_controller_reconcile_stage_duration",
      help: "Seconds spent in each stage of a reconcile.",
      labelNames: ["controller", "reconcile_stage"],
      buckets: exponentialBuckets(0.001, 4, 10),
      registers,
    });
    new Gauge({
      name: "awslbc_controller_top_talkers",
      help: "Reconciles so far of the busiest load balancers.",
      labelNames: ["controller", "namespace", "name"],
      registers,
      collect(): void {
        this.reset();
        for (const { stack, count } of [...reconciles.values()]
          .sort((a, b) => b.count - a.count)
          .slice(0, talkersShown)) {
          this.set(
            { controller: stack.source, ...(stackOwnerName(stack) ?? { namespace: "", name: stack.name }) },
            count,
          );
        }
      },
    });
    new Gauge({
      name: "aws_target_group_info",
      help: "Always 1. It links a Service to a generated target group, named as CloudWatch names it.",
      labelNames: ["namespace", "service", "target_group"],
      registers,
      collect(): void {
        this.reset();
        for (const { namespace, spec } of bindings.values().filter(({ labels }) => stackOfLabels(labels))) {
          const group = spec.targetGroupARN?.split(":").at(-1) ?? "";
          this.set({ namespace, service: spec.serviceRef.name, target_group: group }, 1);
        }
      },
    });
  }

  async time<T>({ source }: StackId, stage: Stage, work: () => Promise<T>): Promise<T> {
    const stop = this.#stages.startTimer({ controller: source, reconcile_stage: stage });
    try {
      return await work();
    } finally {
      stop();
    }
  }

  reconciled(stack: StackId): void {
    const known = this.#reconciles.get(stackKey(stack)) ?? { stack, count: 0 };
    known.count++;
    this.#reconciles.set(stackKey(stack), known);
  }

  failed({ source }: StackId, stage: Stage): void {
    const labels = { controller: source, error_category: `${stage}_error` };
    const help = "Reconciles that failed, by stage.";
    sharedCounter(this.#registry, "awslbc_controller_reconcile_errors_total", help, Object.keys(labels)).inc(labels);
  }

  forget(stack: StackId): void {
    this.#reconciles.delete(stackKey(stack));
  }
}
