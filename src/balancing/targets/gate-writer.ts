import { Histogram, type Registry } from "prom-client";
import { keyOf } from "../../api/ref.ts";
import { pods, refTo } from "../../api/resources.ts";
import { formatTime } from "../../api/time.ts";
import { isDefined } from "../../common/collections.ts";
import { hasStatus, isNotFound } from "../../kube/errors.ts";
import { WorkQueue } from "../../kube/queue.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { gatePrefix, type TargetPod, type WaitingGate } from "./decide/cluster.ts";
import type { GateCondition } from "./decide/gates.ts";
import type { TargetsDeps } from "./deps.ts";

interface GateWrite {
  readonly pod: TargetPod;
  readonly binding: string;
  readonly condition: GateCondition;
}

const waitMetric = "awslbc_readiness_gate_ready_seconds";

function waitHistogram(registry: Registry): Histogram {
  const known = registry.getSingleMetric(waitMetric);
  if (known instanceof Histogram) return known;
  return new Histogram({
    name: waitMetric,
    help: "How long pods waited at a readiness gate, by binding.",
    labelNames: ["namespace", "name"],
    buckets: [10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600],
    registers: [registry],
  });
}

/** Writes gates' conditions, from a queue of its own, so that a large rollout delays no target. A gate never closes again. */
export class GateWriter {
  readonly #deps: TargetsDeps;
  readonly #leader: LeaderContext;
  readonly #queue: WorkQueue;
  readonly #waits: Histogram;
  readonly #orders = new Map<string, GateWrite>();

  constructor(deps: TargetsDeps, leader: LeaderContext) {
    const { clock, log, metrics } = deps;
    this.#deps = deps;
    this.#leader = leader;
    this.#waits = waitHistogram(metrics);
    const handle = (key: string): Promise<void> => this.#write(key);
    const backoff = { baseMs: 100, maxMs: 5000 };
    this.#queue = new WorkQueue({ name: "readiness-gates", workers: 8, clock, log, metrics, backoff, handle });
  }

  run(): Promise<void> {
    return this.#queue.run(this.#leader.signal);
  }

  set(pod: TargetPod, binding: string, condition: GateCondition): void {
    const key = `${pod.uid} ${binding}`;
    const order = { pod, binding, condition };
    const earlier = this.#orders.get(key);
    if (this.#leader.dryRun || earlier?.condition.open || !(earlier || this.#outdatedGate(order))) return;
    this.#orders.set(key, order);
    this.#queue.add(key, condition.open ? "urgent" : "normal");
  }

  /** On the binding too, since the pod's Events are deleted with the pod. */
  warnOpenedEarly(pod: TargetPod, name: string, message: string): void {
    const binding = this.#deps.caches.bindings.get(keyOf({ namespace: pod.namespace, name }));
    for (const subject of [refTo(pods, pod), binding].filter(isDefined)) {
      this.#leader.reporter.warn(subject, "ReadinessGateOpenedEarly", message);
    }
  }

  forget({ namespace, name }: { namespace: string; name: string }): void {
    this.#waits.remove({ namespace, name });
  }

  #outdatedGate({ pod, binding, condition }: GateWrite): WaitingGate | undefined {
    const current = this.#deps.caches.podCache.get(keyOf(pod));
    const gate = current?.uid === pod.uid ? current.waiting?.gates.find((one) => one.binding === binding) : undefined;
    return condition.open || gate?.reason !== condition.reason || gate.message !== condition.message ? gate : undefined;
  }

  async #write(key: string): Promise<void> {
    const order = this.#orders.get(key);
    const gate = order && this.#outdatedGate(order);
    if (order && gate) await this.#patch(order, gate);
    if (this.#orders.get(key) === order) this.#orders.delete(key);
  }

  async #patch({ pod, binding, condition }: GateWrite, gate: WaitingGate): Promise<void> {
    const { open, reason, message } = condition;
    const now = this.#deps.clock.now();
    const lastTransitionTime = formatTime(open ? now : (gate.since ?? now));
    const podCondition = {
      type: gatePrefix + binding,
      status: open ? "True" : "False",
      reason,
      message,
      lastTransitionTime,
    };
    const body = { metadata: { uid: pod.uid }, status: { conditions: [podCondition] } };
    try {
      const after = await this.#leader.kube.patch(pods, pod, body, { type: "strategic", subresource: "status" });
      await this.#deps.caches.podCache.seen(after.metadata.resourceVersion, 1000);
    } catch (error) {
      // The server answers 422 to the UID of a pod that has been replaced under its name.
      if (isNotFound(error) || hasStatus(error, 422)) return;
      throw error;
    }
    if (condition.warning === "now") this.warnOpenedEarly(pod, binding, message);
    if (open && gate.since !== undefined) {
      this.#waits.observe({ namespace: pod.namespace, name: binding }, (now - gate.since) / 1000);
    }
  }
}
