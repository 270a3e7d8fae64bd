import type { Problem } from "../../changes/problem.ts";
import { messageOf } from "../../common/errors.ts";
import { runSliced } from "../../common/slices.ts";
import type { LeaderDeps } from "../deps.ts";
import type { ScaleUpFailure } from "../launches/decide/input.ts";
import type { ScaleUpDecision } from "../plan.ts";
import { PricePublisher } from "../prices/publisher.ts";
import type { ScaleUpInput } from "../up/decide/input.ts";
import type { LaunchResult } from "../up/launcher.ts";
import type { ScalingMetrics } from "./metrics.ts";
import { PodEventRecorder } from "./pod-event-recorder.ts";
import { problemsIn } from "./problems.ts";
import { type StatusInput, StatusMap } from "./status-map.ts";

/** Reports what the loop has done: in Events, metrics and the status ConfigMap. It changes no node or group. */
export class StatusReporter {
  readonly #deps: LeaderDeps;
  readonly #metrics: ScalingMetrics;
  readonly #podEvents: PodEventRecorder;
  readonly #prices: PricePublisher;
  readonly #map: StatusMap | undefined;

  constructor(deps: LeaderDeps, metrics: ScalingMetrics) {
    const { options, dryRun, kube, namespace, statusRef } = deps;
    this.#deps = deps;
    this.#metrics = metrics;
    this.#podEvents = new PodEventRecorder(deps);
    this.#prices = new PricePublisher(deps, { kube, namespace, owner: options("leader-elect-resource-name") });
    this.#map = options("write-status-configmap") && !dryRun ? new StatusMap(kube, statusRef) : undefined;
  }

  initialize(): Promise<void> {
    return this.#write((map) => map.initialize(this.#deps.clock.now()));
  }

  launchesFailed(input: ScaleUpInput, failures: readonly ScaleUpFailure[]): void {
    for (const failure of failures) {
      const { reason: code, message: evidence, remedy } = failure;
      this.#deps.reporter.warnOf({ code, subject: this.#deps.statusRef, evidence, remedy });
      this.#metrics.scaleUpFailed(input, failure);
    }
  }

  async launched({ input, plan }: ScaleUpDecision, result: LaunchResult): Promise<void> {
    this.#metrics.launched(input, result.launch.group, result.nodes);
    await runSliced(this.#podEvents.launched(result, plan));
  }

  async scaleUpEnded(decision: ScaleUpDecision): Promise<void> {
    const { input, plan } = decision;
    this.#deps.reporter.report("scale-up", [...problemsIn(this.#deps, decision), ...this.#recordProblems()]);
    await runSliced(this.#podEvents.outcomes(plan, input.now));
    this.#metrics.show(input, plan);
    await this.#prices.publish(decision.isPriced ? input : undefined);
  }

  publish(status: StatusInput): Promise<void> {
    return this.#write((map) => map.publish(status, this.#deps.clock.now()));
  }

  #recordProblems(): Problem[] {
    const { store, statusRef: subject } = this.#deps;
    if (store.foreign)
      return [{ code: "StateTooNew", subject, evidence: store.foreign, remedy: "Until then nothing is scaled." }];
    const remedy =
      "It has been replaced, and one fruitless launch now uses up a workload's budget. Restart Ballast to end that.";
    return store.lost ? [{ code: "StateLost", subject, evidence: store.lost, remedy }] : [];
  }

  /** A status that cannot be written must not stop scaling. */
  async #write(write: (map: StatusMap) => Promise<void>): Promise<void> {
    const { reporter } = this.#deps;
    try {
      if (this.#map) await write(this.#map);
      reporter.report("status", []);
    } catch (error) {
      const evidence = `The status cannot be written: ${messageOf(error)}.`;
      const remedy = "Let Ballast create and patch this ConfigMap, or set --write-status-configmap=false.";
      reporter.report("status", [{ code: "StatusNotWritten", subject: this.#deps.statusRef, evidence, remedy }]);
    }
  }
}
