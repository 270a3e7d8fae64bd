import type { Problem } from "../../changes/problem.ts";
import { unique } from "../../common/collections.ts";
import { sameValue } from "../../common/digest.ts";
import type { Cache } from "../../kube/watches.ts";
import type { ClusterView } from "../model/cluster-view.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type { Member, PublishedAddress } from "../model/objects.ts";
import type { Source } from "../model/source.ts";
import { type StackId, stackKey, stackOwnerName } from "../model/stack-id.ts";
import type { ObjectWrite } from "../model/status.ts";
import type { Translation, TranslationInput } from "../model/translation.ts";
import { sourceOf, sourcesByName } from "../sources/index.ts";
import type { SourceCaches } from "./caches.ts";
import { type Unclaimed, unclaimedOf } from "./decide/unclaimed.ts";
import { SourceIndex } from "./source-index.ts";
import { type Reader, Views } from "./views.ts";

/** The objects of every source, and the cluster's other objects that shape their stacks. */
export class StackObjects {
  readonly caches: SourceCaches;
  readonly view: ClusterView;
  readonly views: Views;
  readonly #readers = new Map<string, Reader>();
  readonly #settings: BalancingSettings;
  readonly #indexes: readonly SourceIndex[];
  readonly #listeners = new Set<(stack: string) => void>();

  constructor(caches: SourceCaches, settings: BalancingSettings) {
    this.caches = caches;
    this.#settings = settings;
    this.views = new Views(caches);
    this.view = this.views.of();
    this.#indexes = [...caches.bySource].map(
      ([source, cache]) => new SourceIndex(source, cache, (object) => this.#keysOf(object)),
    );
    for (const { cache } of this.#indexes) cache.onChange((now, before) => this.#announce([before, now]));
    caches.terminatingNamespaces.onChange((_now, _before, name) => this.#announce(this.inNamespace(name)));
    const regroupIngresses = (): void => this.#regroup(({ source }) => source.usesIngressClasses);
    caches.classes.onChange(regroupIngresses);
    caches.classParams.onChange(regroupIngresses);
    caches.namespaceLabels.onChange((now, before, name) => {
      if (this.inNamespace(name).some((object) => sourceOf(object).usesIngressClasses) && !sameValue(now, before))
        regroupIngresses();
    });
    const regroupGateways = (): void => this.#regroup(({ cache }) => cache === caches.gateway.gateways);
    caches.gateway.classes.onChange((now, before) => {
      if (now?.spec.controllerName !== before?.spec.controllerName) regroupGateways();
    });
    for (const cache of caches.gateway.watched.values()) cache.onState(regroupGateways);
  }

  /** The caches that shape the source's stacks and do not follow the cluster. What they lack may well exist. */
  stale(source: Source): Cache<unknown>[] {
    const { bySource, gateway, classParams, ...common } = this.caches;
    const own = bySource.get(source);
    const ofGateways = gateway.gateways.state === "not-served" ? [gateway.gateways] : [...gateway.watched.values()];
    const optional = own === gateway.gateways ? ofGateways : [classParams];
    return unique([...Object.values(common), ...optional, ...(own ? [own] : [])]).filter(
      (cache) => !cache.fresh && !(cache.state === "not-served" && optional.some((one) => one === cache)),
    );
  }

  isFresh(source: Source): boolean {
    return this.stale(source).length === 0;
  }

  /** Whether `stackKeys` lacks none that could be read. */
  get hasAllStacks(): boolean {
    const isOnItsWay = ({ state }: Cache<unknown>): boolean => state !== "idle" && state !== "forbidden";
    return this.#indexes.every(({ source }) => !this.stale(source).some(isOnItsWay));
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
    return sourceOf(member).status({ addresses: [{ member, addresses }] }, this.view, this.#settings).writes;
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
    return this.#indexes.find(({ source }) => source === sourcesByName[stack.source])?.objectsOf(stackKey(stack)) ?? [];
  }

  inNamespace(namespace: string): Member[] {
    return this.#indexes.flatMap(({ byNamespace }) => byNamespace.get(namespace));
  }

  /** Whether an owner of this stack would be visible here, if it had one. */
  covers(stack: StackId): boolean {
    const namespace = this.#settings.flag("watch-namespace");
    const source = sourcesByName[stack.source];
    const cache = this.caches.bySource.get(source);
    if (!source.isEnabled(this.#settings, stack.source) || !(cache?.synced || cache?.state === "not-served"))
      return false;
    return namespace === undefined || stackOwnerName(stack)?.namespace === namespace;
  }

  translate(stack: StackId, input: TranslationInput): Translation {
    return sourcesByName[stack.source].translate(
      stack,
      this.candidates(stack),
      this.viewFor(stack),
      this.#settings,
      input,
    );
  }

  /** A change to anything that is read through it is announced as one of the stack. */
  viewFor(stack: StackId): ClusterView {
    const key = stackKey(stack);
    const reader = this.#readers.get(key) ?? (() => this.#tell([key]));
    this.#readers.set(key, reader);
    return this.views.of(reader);
  }

  /** For a stack of which nothing is left. */
  forget(stack: StackId): void {
    this.views.forget(this.#readers.get(stackKey(stack)));
    this.#readers.delete(stackKey(stack));
  }

  #keysOf(object: Member | undefined): string[] {
    return object ? this.stacksOf(object).map(stackKey) : [];
  }

  #regroup(isShaped: (index: SourceIndex) => boolean): void {
    const shaped = this.#indexes.filter(isShaped);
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
