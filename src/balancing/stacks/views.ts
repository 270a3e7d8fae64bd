import { describeRef, keyOf } from "../../api/ref.ts";
import { unique } from "../../common/collections.ts";
import type { Cache } from "../../kube/watches.ts";
import type { ClusterView } from "../model/cluster-view.ts";
import { type Child, parentsOf } from "../sources/gateway/relatives.ts";
import type { SourceCaches } from "./caches.ts";

/** Called when something that it has looked up changes. */
export type Reader = () => void;

type Lookup<T> = (value: string, reader: Reader | undefined) => T;

const parentNames = (child: Child): string[] => unique(parentsOf(child).map(describeRef));

const inNamespace = ({ namespace }: { readonly namespace: string }): string[] => [namespace];

/** Gives views of the caches, and tells each reader when something that it has looked up changes. */
export class Views {
  /** By question. A change ends the interest, since the reader then looks again. */
  readonly #readers = new Map<string, Set<Reader>>();
  readonly #questions = new Map<Reader, Set<string>>();
  #lookups = 0;

  /** Without a reader nothing is noted. */
  readonly of: (reader?: Reader) => ClusterView;

  constructor(caches: SourceCaches) {
    const { gateway } = caches;
    const ingressClasses = this.#byIndex(caches.classes, () => [""]);
    const classParams = this.#byKey(caches.classParams);
    const namespaceLabels = this.#byKey(caches.namespaceLabels);
    const services = this.#byKey(caches.services);
    const allClasses = this.#byIndex(gateway.classes, () => [""]);
    const classes = this.#byKey(gateway.classes);
    const gateways = this.#byKey(gateway.gateways);
    const listenerSets = this.#byIndex(gateway.listenerSets, parentNames);
    const listenerSet = this.#byKey(gateway.listenerSets);
    const routes = [...gateway.routes.values()].map((cache) => this.#byIndex(cache, parentNames));
    const routesByKind = new Map([...gateway.routes].map(([kind, cache]) => [kind, this.#byKey(cache)]));
    const grants = this.#byIndex(gateway.grants, inNamespace);
    const tlsPolicies = this.#byIndex(gateway.backendTlsPolicies, inNamespace);
    const forBalancers = this.#byKey(gateway.loadBalancerConfigurations);
    const forGroups = this.#byIndex(gateway.targetGroupConfigurations, inNamespace);
    const forRules = this.#byKey(gateway.listenerRuleConfigurations);
    this.of = (reader) => ({
      ingressClasses: () => ingressClasses("", reader),
      classParams: (name) => classParams(name, reader),
      namespaceLabels: (name) => namespaceLabels(name, reader),
      service: (namespace, name) => services(keyOf({ namespace, name }), reader),
      gateways: {
        isUnread: (resource) => gateway.watched.get(resource)?.fresh === false,
        gatewayClasses: () => allClasses("", reader),
        gatewayClass: (name) => classes(name, reader),
        gateway: (namespace, name) => gateways(keyOf({ namespace, name }), reader),
        listenerSet: (namespace, name) => listenerSet(keyOf({ namespace, name }), reader),
        listenerSets: (parent) => listenerSets(describeRef(parent), reader),
        routes: (parent) => routes.flatMap((ofKind) => ofKind(describeRef(parent), reader)),
        route: (kind, namespace, name) => routesByKind.get(kind)?.(keyOf({ namespace, name }), reader),
        referenceGrants: (namespace) => grants(namespace, reader),
        backendTlsPolicies: (namespace) => tlsPolicies(namespace, reader),
        loadBalancerConfiguration: (namespace, name) => forBalancers(keyOf({ namespace, name }), reader),
        targetGroupConfigurations: (namespace) => forGroups(namespace, reader),
        listenerRuleConfiguration: (namespace, name) => forRules(keyOf({ namespace, name }), reader),
      },
    });
  }

  forget(reader: Reader | undefined): void {
    if (!reader) return;
    for (const question of this.#questions.get(reader) ?? []) {
      const readers = this.#readers.get(question);
      if (readers?.delete(reader) && readers.size === 0) this.#readers.delete(question);
    }
    this.#questions.delete(reader);
  }

  #byKey<T>(cache: Cache<T>): Lookup<T | undefined> {
    return this.#tracked(
      cache,
      (_object, key) => [key],
      (key) => cache.get(key),
    );
  }

  #byIndex<T>(cache: Cache<T>, valuesOf: (object: T) => string[]): Lookup<T[]> {
    return this.#tracked(cache, valuesOf, cache.index(valuesOf).get);
  }

  #tracked<T, Answer>(
    cache: Cache<T>,
    valuesOf: (object: T, key: string) => string[],
    answer: (value: string) => Answer,
  ): Lookup<Answer> {
    const lookup = this.#lookups++;
    cache.onChange((now, before, key) => {
      const values = [now, before].flatMap((object) => (object === undefined ? [] : valuesOf(object, key)));
      for (const reader of unique(values.flatMap((value) => [...(this.#readers.get(`${lookup} ${value}`) ?? [])]))) {
        this.forget(reader);
        reader();
      }
    });
    return (value, reader) => {
      if (reader !== undefined) this.#note(`${lookup} ${value}`, reader);
      return answer(value);
    };
  }

  #note(question: string, reader: Reader): void {
    this.#readers.set(question, (this.#readers.get(question) ?? new Set<Reader>()).add(reader));
    this.#questions.set(reader, (this.#questions.get(reader) ?? new Set<string>()).add(question));
  }
}
