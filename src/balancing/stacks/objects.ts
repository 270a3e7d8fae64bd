import { keyOf } from "../../api/ref.ts";
import { defineResource, ingressClasses, ingresses, namespaces, services } from "../../api/resources.ts";
import type { Labels } from "../../api/wire.ts";
import { unique } from "../../common/collections.ts";
import { sameValue } from "../../common/digest.ts";
import type { Cache, Index, Watches } from "../../kube/watches.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type { ServiceObject } from "../model/objects.ts";
import { namesakeOf, type StackId, stackKey } from "../model/stack-id.ts";
import type { Translation, TranslationInput } from "../model/translation.ts";
import * as sources from "../sources/index.ts";

export type Served = sources.IngressObject | ServiceObject;

export const ingressClassParams = defineResource<sources.IngressClassParams>({
  apiVersion: "elbv2.k8s.aws/v1beta1",
  kind: "IngressClassParams",
  plural: "ingressclassparams",
  namespaced: false,
});

export const isService = (object: Served): object is ServiceObject => object.kind === "Service";

export interface SourceCaches {
  readonly ingresses: Cache<sources.IngressObject>;
  readonly services: Cache<ServiceObject>;
  readonly classes: Cache<sources.IngressClassObject>;
  readonly classParams: Cache<sources.ClassParamsObject>;
  readonly namespaceLabels: Cache<Labels>;
  readonly terminatingNamespaces: Cache<true>;
}

export function watchSources(watches: Watches, settings: BalancingSettings): SourceCaches {
  const namespace = settings.flag("watch-namespace");
  return {
    ingresses: watches.cache(ingresses, { namespace, trim: sources.trimIngress }),
    services: watches.cache(services, { namespace, trim: sources.trimService }),
    classes: watches.cache(ingressClasses, { trim: sources.trimIngressClass }),
    classParams: watches.cache(ingressClassParams, { trim: sources.trimClassParams, optional: true }),
    namespaceLabels: watches.cache(namespaces, { metadataOnly: true, trim: ({ metadata }) => metadata.labels ?? {} }),
    terminatingNamespaces: watches.cache(namespaces, {
      metadataOnly: true,
      trim: ({ metadata }) => (metadata.deletionTimestamp ? true : undefined),
    }),
  };
}

/** The Ingresses and Services of the cluster, by the stack that they ask for or still hold. */
export class StackObjects {
  readonly caches: SourceCaches;
  readonly view: sources.ClusterView;
  readonly #settings: BalancingSettings;
  readonly #byNamespace: readonly Index<Served>[];
  readonly #byBackend: readonly Index<Served>[];
  readonly #listeners = new Set<(stack: string) => void>();
  /** The keys of each stack's Ingresses. Classes shape it, so it is dropped when they change. */
  #groups: Map<string, Set<string>> | undefined;

  constructor(caches: SourceCaches, settings: BalancingSettings) {
    this.caches = caches;
    this.#settings = settings;
    this.view = {
      ingressClasses: () => caches.classes.values(),
      classParams: (name) => caches.classParams.get(name),
      namespaceLabels: (name) => caches.namespaceLabels.get(name),
      service: (namespace, name) => caches.services.get(keyOf({ namespace, name })),
    };
    const served: readonly Cache<Served>[] = [caches.ingresses, caches.services];
    this.#byNamespace = served.map((cache) => cache.index(({ namespace }) => [namespace]));
    this.#byBackend = served.map((cache) => cache.index(sources.backendServices));
    caches.ingresses.onChange((now, before, key) => {
      for (const stack of this.#keysOf(before)) this.#leave(stack, key);
      for (const stack of this.#keysOf(now)) this.#join(stack, key);
      this.#announce([before, now]);
    });
    caches.services.onChange((now, before, key) => {
      this.#announce([before, now, ...this.#byBackend.flatMap((index) => index.get(key))]);
    });
    caches.terminatingNamespaces.onChange((_now, _before, name) => this.#announce(this.inNamespace(name)));
    caches.classes.onChange(() => this.#regroup());
    caches.classParams.onChange(() => this.#regroup());
    caches.namespaceLabels.onChange((now, before, name) => {
      if (this.inNamespace(name).some((object) => !isService(object)) && !sameValue(now, before)) this.#regroup();
    });
  }

  /** Every cache follows the cluster. Otherwise what one lacks may well exist. */
  get fresh(): boolean {
    return Object.values(this.caches).every(
      (cache) => cache.fresh || (cache === this.caches.classParams && cache.state === "not-served"),
    );
  }

  /** Calls `listener` with the key of each stack that a change may concern. The result unsubscribes. */
  onChange(listener: (stack: string) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  stacksOf(object: Served): StackId[] {
    return isService(object)
      ? sources.stacksOfService(object, this.#settings)
      : sources.stacksOfIngress(object, this.view, this.#settings);
  }

  /** The stack that the object asks for, whatever it holds and even while it is being deleted. */
  destinationOf(object: Served): StackId | undefined {
    return this.stacksOf({ ...object, finalizers: [], isDeleting: false })[0];
  }

  stackKeys(): string[] {
    const ofServices = this.caches.services.values().flatMap((service) => this.#keysOf(service));
    return unique([...this.#allGroups().keys(), ...ofServices]);
  }

  candidates(stack: StackId): Served[] {
    if (stack.source === "ingress") return this.#ingressesOf(stack);
    const service = this.caches.services.get(stack.name);
    return service && this.#keysOf(service).includes(stackKey(stack)) ? [service] : [];
  }

  inNamespace(namespace: string): Served[] {
    return this.#byNamespace.flatMap((index) => index.get(namespace));
  }

  /** Whether an owner of this stack would be visible here, if it had one. */
  covers(stack: StackId): boolean {
    const namespace = this.#settings.flag("watch-namespace");
    if (stack.source === "service" && !this.#settings.gate("EnableServiceController")) return false;
    return namespace === undefined || namesakeOf(stack)?.namespace === namespace;
  }

  translate(stack: StackId, input: TranslationInput): Translation {
    return stack.source === "ingress"
      ? sources.translateIngresses(stack, this.#ingressesOf(stack), this.view, this.#settings, input)
      : sources.translateService(stack, this.caches.services.get(stack.name), this.view, this.#settings, input);
  }

  #ingressesOf(stack: StackId): sources.IngressObject[] {
    const keys = [...(this.#allGroups().get(stackKey(stack)) ?? [])].sort();
    return keys.flatMap((key) => this.caches.ingresses.get(key) ?? []);
  }

  #keysOf(object: Served | undefined): string[] {
    return object ? this.stacksOf(object).map(stackKey) : [];
  }

  #allGroups(): Map<string, Set<string>> {
    if (this.#groups) return this.#groups;
    this.#groups = new Map();
    for (const ingress of this.caches.ingresses.values()) {
      for (const stack of this.#keysOf(ingress)) this.#join(stack, keyOf(ingress));
    }
    return this.#groups;
  }

  #join(stack: string, key: string): void {
    this.#groups?.set(stack, (this.#groups.get(stack) ?? new Set<string>()).add(key));
  }

  #leave(stack: string, key: string): void {
    const group = this.#groups?.get(stack);
    if (group?.delete(key) && group.size === 0) this.#groups?.delete(stack);
  }

  #regroup(): void {
    const before = [...(this.#groups?.keys() ?? [])];
    this.#groups = undefined;
    if (this.#listeners.size > 0) this.#tell([...before, ...this.#allGroups().keys()]);
  }

  #announce(objects: readonly (Served | undefined)[]): void {
    if (this.#listeners.size > 0) this.#tell(objects.flatMap((object) => this.#keysOf(object)));
  }

  #tell(stacks: readonly string[]): void {
    for (const stack of unique(stacks)) for (const listener of this.#listeners) listener(stack);
  }
}
