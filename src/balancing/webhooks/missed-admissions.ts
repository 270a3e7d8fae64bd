import { type Binding, serviceKeyOf } from "../../api/binding.ts";
import { mutatingWebhookConfigurations, pods, services } from "../../api/resources.ts";
import { labelValue } from "../../api/selector.ts";
import type { Service } from "../../api/wire.ts";
import type { Problem } from "../../changes/problem.ts";
import { unique } from "../../common/collections.ts";
import { WorkQueue } from "../../kube/queue.ts";
import type { Cache } from "../../kube/watches.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { stacksOfService, trimService } from "../sources/index.ts";
import { servicePrefix } from "../sources/objects.ts";
import type { BalancingDeps } from "../stacks/deps.ts";
import type { TargetCaches } from "../targets/caches.ts";
import { gatePrefix, type TargetPod } from "../targets/decide/cluster.ts";
import { gatesForNewPod, wantsGates } from "../targets/decide/gates.ts";
import { isClassless } from "./decide/answers.ts";
import {
  isCovered,
  missedPod,
  missedService,
  type Registration,
  trimRegistration,
  type UnmutatedObject,
  unmutatedObjectOf,
} from "./decide/missed.ts";

/** A rollout changes a Service's endpoints many times a second. */
const batchMs = 1000;

/** Reports the pods and Services that the webhooks missed, as when no replica was running. */
export class MissedAdmissionReporter {
  readonly #deps: BalancingDeps;
  readonly #caches: TargetCaches;
  readonly #name: string;
  readonly #registration: Cache<Registration>;
  readonly #classless: Cache<UnmutatedObject>;
  /** By Service, then by UID. Labels are too large to cache for every pod, so each of these few is read once. */
  readonly #ungated = new Map<string, Map<string, UnmutatedObject>>();

  /** Declares its caches. */
  constructor(deps: BalancingDeps, caches: TargetCaches, name: string) {
    const { watches } = deps.context;
    this.#deps = deps;
    this.#caches = caches;
    this.#name = name;
    this.#registration = watches.object(mutatingWebhookConfigurations, { name }, trimRegistration);
    this.#classless = watches.cache(services, {
      namespace: deps.settings.flag("watch-namespace"),
      trim: (service) => (this.#isUnclaimed(service) ? unmutatedObjectOf("Service", service) : undefined),
    });
  }

  async lead(leader: LeaderContext): Promise<void> {
    const { clock, log } = this.#deps.context;
    const { bindings, slices } = this.#caches;
    const handle = async (key: string): Promise<void> =>
      leader.reporter.report(`admission ${key}`, [...this.#ofService(key), ...(await this.#ofPods(key))]);
    const queue = new WorkQueue({ name: "missed-admissions", workers: 1, clock, log, handle });
    const add = (key: string): void => queue.addAfter(key, batchMs);
    const addAll = (): void => unique([...this.#classless.keys(), ...bindings.values().map(serviceKeyOf)]).forEach(add);
    const subscriptions = [
      this.#registration.onChange(addAll),
      this.#deps.objects.caches.namespaceLabels.onChange(addAll),
      this.#classless.onChange((_now, _before, key) => add(key)),
      bindings.onChange((...both) => {
        for (const binding of [both[0], both[1]]) if (binding) add(serviceKeyOf(binding));
      }),
      slices.onChange((now, before) => {
        const key = (now ?? before)?.service;
        if (key && this.#caches.bindingsByService.get(key).length > 0) add(key);
      }),
    ];
    addAll();
    try {
      await queue.run(leader.signal);
    } finally {
      for (const unsubscribe of subscriptions) unsubscribe();
      this.#ungated.clear();
    }
  }

  #isUnclaimed(service: Service): boolean {
    if (!isClassless(service) || service.metadata.deletionTimestamp) return false;
    const type = labelValue(service.metadata.annotations, `${servicePrefix}aws-load-balancer-type`);
    return type !== "classic" && stacksOfService(trimService(service), this.#deps.settings).length === 0;
  }

  #covers(resource: "pods" | "services", namespace: string, object?: UnmutatedObject): boolean {
    const labels = this.#deps.objects.view.namespaceLabels(namespace);
    return isCovered(this.#registration.get(this.#name), resource, labels, object);
  }

  #ofService(key: string): Problem[] {
    const [service, registration] = [this.#classless.get(key), this.#registration.get(this.#name)];
    if (!service || !registration || !this.#covers("services", service.ref.namespace, service)) return [];
    return missedService(service, registration, this.#deps.settings.flag("load-balancer-class"));
  }

  async #ofPods(key: string): Promise<Problem[]> {
    const known = this.#ungated.get(key);
    const allUnmutated = new Map<string, UnmutatedObject>();
    const problems: Problem[] = [];
    for (const [pod, lacking] of this.#podsLackingGates(key)) {
      const unmutated = known?.get(pod.uid) ?? (await this.#read(pod));
      if (!unmutated) continue;
      allUnmutated.set(pod.uid, unmutated);
      if (!this.#covers("pods", pod.namespace, unmutated)) continue;
      const { labels } = unmutated;
      const due = gatesForNewPod({ namespace: pod.namespace, labels }, lacking, [], this.#caches);
      problems.push(
        ...missedPod(
          unmutated,
          lacking.filter(({ name }) => due.includes(gatePrefix + name)),
        ),
      );
    }
    if (allUnmutated.size > 0) this.#ungated.set(key, allUnmutated);
    else this.#ungated.delete(key);
    return problems;
  }

  #podsLackingGates(serviceKey: string): [TargetPod, Binding[]][] {
    if (!this.#deps.settings.flag("enable-pod-readiness-gate-inject")) return [];
    const bindings = this.#caches.bindingsByService
      .get(serviceKey)
      .filter((binding) => wantsGates(binding) && this.#covers("pods", binding.namespace))
      .filter(({ namespace }) => this.#caches.gateInjection.get(namespace) !== "disabled");
    if (bindings.length === 0) return [];
    const keys = this.#caches
      .slicesOf(serviceKey)
      .flatMap(({ endpoints }) => endpoints.flatMap(({ pod }) => pod ?? []));
    return unique(keys).flatMap((key): [TargetPod, Binding[]][] => {
      const pod = this.#caches.podCache.get(key);
      if (!pod || pod.isTerminating) return [];
      const lacking = bindings.filter(({ name }) => !pod.gates.includes(gatePrefix + name));
      return lacking.length > 0 ? [[pod, lacking]] : [];
    });
  }

  async #read(pod: TargetPod): Promise<UnmutatedObject | undefined> {
    const found = await this.#deps.context.kube.get(pods, pod);
    return found?.metadata.uid === pod.uid ? unmutatedObjectOf("Pod", found) : undefined;
  }
}
