import { keyOf } from "../../api/ref.ts";
import { defineResource, ingressClasses, namespaces, services } from "../../api/resources.ts";
import type { Labels } from "../../api/wire.ts";
import type { Problem } from "../../changes/problem.ts";
import { unique } from "../../common/collections.ts";
import { sameValue } from "../../common/digest.ts";
import type { Cache, Watches } from "../../kube/watches.ts";
import type { ClassParamsObject, ClusterView, IngressClassObject } from "../model/cluster-view.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type { Member, PublishedAddress, ServiceObject } from "../model/objects.ts";
import type { Source } from "../model/source.ts";
import { type StackId, stackKey, stackOwnerName } from "../model/stack-id.ts";
import type { ObjectWrite } from "../model/status.ts";
import type { Translation, TranslationInput } from "../model/translation.ts";
import {
  allSources,
  type IngressClassParams,
  sourceOf,
  sourcesByName,
  trimClassParams,
  trimIngressClass,
  trimService,
} from "../sources/index.ts";
import { type Unclaimed, unclaimedOf } from "./decide/unclaimed.ts";
import { SourceIndex } from "./source-index.ts";

export const ingressClassParams = defineResource<IngressClassParams>({
  apiVersion: "elbv2.k8s.aws/v1beta1",
  kind: "IngressClassParams",
  plural: "ingressclassparams",
  namespaced: false,
});

interface SourceCaches {
  readonly bySource: ReadonlyMap<Source, Cache<Member>>;
  /** As backends. */
  readonly services: Cache<ServiceObject>;
  readonly classes: Cache<IngressClassObject>;
  readonly classParams: Cache<ClassParamsObject>;
  readonly namespaceLabels: Cache<Labels>;
  readonly terminatingNamespaces: Cache<true>;
}

export function watchSources(watches: Watches, settings: BalancingSettings): SourceCaches {
  const namespace = settings.flag("watch-namespace");
  const backends = watches.cache(services, { namespace, trim: trimService });
  // Services are many, so they are kept once.
  const cacheOf = ({ resource, trim }: Source): Cache<Member> =>
    resource === services ? backends : watches.cache(resource, { namespace, trim });
  return {
    bySource: new Map(allSources.map((source) => [source, cacheOf(source)])),
    services: backends,
    classes: watches.cache(ingressClasses, { trim: trimIngressClass }),
    classParams: watches.cache(ingressClassParams, { trim: trimClassParams, optional: true }),
    namespaceLabels: watches.cache(namespaces, { metadataOnly: true, trim: ({ metadata }) => metadata.labels ?? {} }),
    terminatingNamespaces: watches.cache(namespaces, {
      metadataOnly: true,
      trim: ({ metadata }) => (metadata.deletionTimestamp ? true : undefined),
    }),
  };
}

/** The objects of every source, and the cluster's other objects that shape their stacks. */
export class StackObjects {
  readonly caches: SourceCaches;
  readonly view: ClusterView;
  readonly #settings: BalancingSettings;
  readonly #indexes: readonly SourceIndex[];
  readonly #listeners = new Set<(stack: string) => void>();

  constructor(caches: SourceCaches, settings: BalancingSettings) {
    this.caches = caches;
    this.#settings = settings;
    this.view = {
      ingressClasses: () => caches.classes.values(),
      classParams: (name) => caches.classParams.get(name),
      namespaceLabels: (name) => caches.namespaceLabels.get(name),
      service: (namespace, name) => caches.services.get(keyOf({ namespace, name })),
    };
    this.#indexes = [...caches.bySource].map(
      ([source, cache]) => new SourceIndex(source, cache, (object) => this.#keysOf(object)),
    );
    for (const { cache } of this.#indexes) cache.onChange((now, before) => this.#announce([before, now]));
    caches.services.onChange((_now, _before, key) => {
      this.#announce(this.#indexes.flatMap(({ byBackend }) => byBackend.get(key)));
    });
    caches.terminatingNamespaces.onChange((_now, _before, name) => this.#announce(this.inNamespace(name)));
    caches.classes.onChange(() => this.#regroup());
    caches.classParams.onChange(() => this.#regroup());
    caches.namespaceLabels.onChange((now, before, name) => {
      if (this.inNamespace(name).some((object) => sourceOf(object).usesIngressClasses) && !sameValue(now, before))
        this.#regroup();
    });
  }

  /** Every cache follows the cluster. Otherwise what one lacks may well exist. */
  get fresh(): boolean {
    const { bySource, ...others } = this.caches;
    return [...bySource.values(), ...Object.values(others)].every(
      (cache) => cache.fresh || (cache === others.classParams && cache.state === "not-served"),
    );
  }

  /** Calls `listener` with the key of each stack that a change may concern. The result unsubscribes. */
  onChange(listener: (stack: string) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  stacksOf(object: Member): StackId[] {
    return sourceOf(object).stacksOf(object, this.view, this.#settings);
  }

  /** The stack that the object specifies, whatever it holds and even while it is being deleted. */
  destinationOf(object: Member): StackId | undefined {
    return this.stacksOf({ ...object, finalizers: [], isDeleting: false })[0];
  }

  /** The objects of these stacks that lack an address, or that are being deleted. */
  waiting(): Member[] {
    // A Service of another type is never given one.
    const lacksAddress = (object: Member): boolean =>
      object.addresses.length === 0 && this.addressWrites(object, [{ hostname: "-" }]).length > 0;
    return this.all().filter((one) => (one.isDeleting || lacksAddress(one)) && this.stacksOf(one).length > 0);
  }

  /** What makes the object's status show these addresses. */
  addressWrites(member: Member, addresses: readonly PublishedAddress[]): readonly ObjectWrite[] {
    return sourceOf(member).status({ addresses: [{ member, addresses }] }, this.view).writes;
  }

  /** For an object that waits for a controller which does not seem to exist. */
  unclaimed(object: Member): Unclaimed | undefined {
    const peers = (): Member[] => this.caches.bySource.get(sourceOf(object))?.values() ?? [];
    return unclaimedOf(object, peers, this.view, this.#settings);
  }

  /** The problems of those objects that have waited long enough. */
  unclaimedProblems(objects: readonly Member[], now: number): Problem[] {
    return objects
      .flatMap((object) => this.unclaimed(object) ?? [])
      .flatMap(({ problem, dueAt }) => (dueAt <= now ? problem : []));
  }

  stackKeys(): string[] {
    return this.#indexes.flatMap((index) => index.stackKeys());
  }

  all(): Member[] {
    return this.#indexes.flatMap(({ cache }) => cache.values());
  }

  candidates(stack: StackId): Member[] {
    return this.#indexes.find(({ source }) => source.name === stack.source)?.objectsOf(stackKey(stack)) ?? [];
  }

  inNamespace(namespace: string): Member[] {
    return this.#indexes.flatMap(({ byNamespace }) => byNamespace.get(namespace));
  }

  /** Whether an owner of this stack would be visible here, if it had one. */
  covers(stack: StackId): boolean {
    const namespace = this.#settings.flag("watch-namespace");
    if (!sourcesByName[stack.source].isEnabled(this.#settings)) return false;
    return namespace === undefined || stackOwnerName(stack)?.namespace === namespace;
  }

  translate(stack: StackId, input: TranslationInput): Translation {
    return sourcesByName[stack.source].translate(stack, this.candidates(stack), this.view, this.#settings, input);
  }

  #keysOf(object: Member | undefined): string[] {
    return object ? this.stacksOf(object).map(stackKey) : [];
  }

  #regroup(): void {
    const shaped = this.#indexes.filter(({ source }) => source.usesIngressClasses);
    const before = shaped.flatMap((index) => index.reset());
    if (this.#listeners.size > 0) this.#tell([...before, ...shaped.flatMap((index) => index.stackKeys())]);
  }

  #announce(objects: readonly (Member | undefined)[]): void {
    if (this.#listeners.size > 0) this.#tell(objects.flatMap((object) => this.#keysOf(object)));
  }

  #tell(stacks: readonly string[]): void {
    for (const stack of unique(stacks)) for (const listener of this.#listeners) listener(stack);
  }
}
