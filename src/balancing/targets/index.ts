import type { AdmissionRequest, AdmissionResult } from "../../admission/review.ts";
import type { Binding } from "../../api/binding.ts";
import { replicaSets } from "../../api/resources.ts";
import type { Cache } from "../../kube/cache.ts";
import type { ControllerContext, LeaderContext } from "../../runtime/controller.ts";
import type { BalancingSettings } from "../model/flags.ts";
import { HealthSignals } from "../model/health-signals.ts";
import type { ServiceObject } from "../model/objects.ts";
import type { ExpectedBinding, SwitchableBinding } from "../sources/index.ts";
import { TargetCaches } from "./caches.ts";
import { BindingController } from "./controller.ts";
import { surges } from "./decide/pre-stop.ts";
import type { TargetsDeps } from "./deps.ts";
import { DeregistrationDelays } from "./deregistration-delays.ts";
import { NewServices } from "./new-services.ts";
import { gateNewPod } from "./pod-webhook.ts";
import { delayNewPod, type PreStopFacts } from "./pre-stop-webhook.ts";

export { inspectHealth } from "./health/inspect.ts";
export { type BindingReport, inspectBindings, inspectGates, inspectNodeRules } from "./inspect.ts";

interface TargetsOptions {
  readonly settings: BalancingSettings;
  readonly vpcId: string;
  readonly services: Cache<ServiceObject>;
  /** The bindings that the Ingresses and Services of a namespace will get. Asked at every pod admission. */
  readonly expectedBindings: (namespace: string) => readonly ExpectedBinding[];
  /** Those, and the ones that they have already. */
  readonly declaredBindings: (namespace: string) => readonly ExpectedBinding[];
  readonly switchableBindings: (namespace: string) => readonly SwitchableBinding[];
}

/** TargetGroupBindings: their targets, their node rules and their pods' readiness gates. */
export class Targets {
  readonly bindings: Cache<Binding>;
  /** What the `inspect` functions take. */
  readonly deps: TargetsDeps;
  readonly #delays: DeregistrationDelays;
  readonly #newServices: NewServices;

  constructor(
    context: ControllerContext,
    { settings, vpcId, services, expectedBindings, declaredBindings, switchableBindings }: TargetsOptions,
  ) {
    const { clock, log, metrics, aws, kube, namespace } = context;
    const caches = new TargetCaches(context.watches, services, settings.flag("watch-namespace") || undefined);
    const isPaused = context.options("paused");
    const shared = { clock, log, metrics, aws, kube, namespace, settings, vpcId, isPaused };
    this.deps = { ...shared, caches, expectedBindings, health: new HealthSignals() };
    this.bindings = caches.bindings;
    this.#delays = new DeregistrationDelays(this.deps, declaredBindings, switchableBindings);
    this.#newServices = new NewServices(this.deps, declaredBindings);
  }

  lead(leader: LeaderContext): Promise<void> {
    return new BindingController(this.deps, leader).run();
  }

  /** Starts the reads that the pod webhook must not wait for. */
  prepareForPods(): void {
    this.#delays.start();
    this.#newServices.start();
  }

  /** The pod webhook's answer. */
  async admitPod(request: AdmissionRequest): Promise<AdmissionResult> {
    await this.#newServices.awaitRoute(request);
    const facts: PreStopFacts = {
      injectionIn: (namespace) => this.deps.caches.preStopInjection.get(namespace) ?? "default",
      delaysIn: (namespace) => this.#delays.in(namespace),
      siblingSleep: (namespace, revision) =>
        this.deps.caches.sleepingPodsByRevision.get(`${namespace}/${revision}`)[0]?.sleepSeconds,
      // The ReplicaSet is newer than any cache could be sure to know. Unread, it counts as one that cannot.
      canSurge: (namespace, name) =>
        this.deps.kube.get(replicaSets, { namespace, name }, { timeoutMs: 2000 }).then(
          (found) => surges(found?.metadata.annotations),
          () => false,
        ),
    };
    const parts = [gateNewPod(this.deps, request), await delayNewPod(facts, request)];
    const patch = parts.flatMap((part) => part.patch ?? []);
    return { patch: patch.length > 0 ? patch : undefined, warnings: parts.flatMap((part) => part.warnings ?? []) };
  }
}
