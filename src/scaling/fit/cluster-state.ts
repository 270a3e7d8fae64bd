import { keyOf } from "../../api/ref.ts";
import type { Sliced } from "../../common/slices.ts";
import type { ResourceClaim, ResourceSlice } from "./device-objects.ts";
import { type DeviceSupport, Devices } from "./devices.ts";
import type { FilterFailure } from "./filter-failure.ts";
import { NodeInfo } from "./node-info.ts";
import { isFinished, type Node, type NodeShape, type Pod, type PodOwner, type PodShape } from "./objects.ts";
import { PodFilter } from "./pod-filter.ts";
import { Storage, type Table } from "./storage.ts";
import type { Namespace } from "./storage-objects.ts";
import { TopologyIndex } from "./topology.ts";

/** Takes an object's new and old forms, as a watch cache reports them. */
export type WatchHandler<T> = (now: T | undefined, before?: T) => void;

const homeOf = (pod: Pod): string | undefined => pod.nodeName ?? pod.nominatedNode;

/**
 * The cluster as the scheduler sees it, kept up from watch events, on which changes can be tried and taken back.
 *
 * Events that arrive while a fork is open wait until the outermost one is reverted, so a plan may yield to the
 * event loop and still see one unchanging cluster. Only one plan may run at a time.
 */
export class ClusterState {
  readonly storage = new Storage();
  readonly devices = new Devices();
  readonly expendableBelow: number;
  /** Rises whenever a refusal may have been lifted by something other than a placement. */
  loosenings = 0;
  /** Rises with every watch event that is applied. */
  version = 0;
  readonly #infos = new Map<string, NodeInfo>();
  readonly #realNodes = new Map<string, Node>();
  readonly #pending = new Map<string, Pod>();
  /** Pods whose node is not known, by its name. */
  readonly #orphans = new Map<string, Pod[]>();
  readonly #topology = new TopologyIndex(this.#infos);
  /** By the UID of their controller, then by name. */
  readonly #replicas = new Map<string, Map<string, Pod>>();
  #filters = new WeakMap<PodShape, PodFilter>();
  #filtersEpoch = 0;
  readonly #forks: number[] = [];
  readonly #undo: (() => void)[] = [];
  #held: (() => void)[] = [];

  /** Pods of a priority below `expendableBelow` are left out altogether. */
  constructor({ expendableBelow = Number.NEGATIVE_INFINITY }: { expendableBelow?: number } = {}) {
    this.expendableBelow = expendableBelow;
  }

  /** One listener per kind, for `cache.onChange`. */
  readonly observe = {
    pod: this.#observer<Pod>((now, before) => {
      if (before) this.#removeRealPod(before);
      if (now) this.#addRealPod(now);
    }),
    node: this.#observer<Node>((now, before) => {
      if (now) this.#addRealNode(now);
      else if (before) this.#removeRealNode(before.name);
    }),
    namespace: this.#observer<Namespace>((now, before) => {
      const name = now?.name ?? before?.name;
      if (name !== undefined) this.#topology.setNamespaceLabels(name, now?.labels);
    }),
    claim: this.#tableObserver(this.storage.claims),
    volume: this.#tableObserver(this.storage.volumes),
    storageClass: this.#tableObserver(this.storage.classes),
    csiNode: this.#tableObserver(this.storage.csiNodes),
    csiDriver: this.#tableObserver(this.storage.drivers),
    storageCapacity: this.#tableObserver(this.storage.capacities),
    attachment: this.#tableObserver(this.storage.attachments),
    deviceClass: this.#tableObserver(this.devices.classes),
    resourceClaimTemplate: this.#tableObserver(this.devices.templates),
    resourceClaim: this.#filterObserver<ResourceClaim>((now, before) => this.devices.updateClaim(now, before)),
    resourceSlice: this.#observer<ResourceSlice>((now, before) => this.devices.updateSlice(now, before)),
    deviceSupport: this.#filterObserver<DeviceSupport>((now = {}) => {
      this.devices.support = now;
    }),
  };

  /** Real and simulated nodes by name, less those that the open fork has removed. */
  get nodes(): ReadonlyMap<string, NodeInfo> {
    return this.#infos;
  }

  /** The Node objects by name. Forks do not alter it. */
  get realNodes(): ReadonlyMap<string, Node> {
    return this.#realNodes;
  }

  /** Pods that are neither bound, nominated, finished nor being deleted. Forks do not alter it. */
  get pending(): ReadonlyMap<string, Pod> {
    return this.#pending;
  }

  /** The unfinished pods of a controller, wherever they are. Forks do not alter them. */
  replicasOf(owner: PodOwner): Iterable<Pod> {
    return this.#replicas.get(owner.uid)?.values() ?? [];
  }

  /** Why the scheduler would not put `pod` on the node, or nothing if it would. The pod's present node is ignored. */
  checkFit(pod: Pod, info: NodeInfo): FilterFailure | undefined {
    const filterFor = this.filterFor(pod.shape);
    return filterFor.obstacle() ?? filterFor.check(info);
  }

  fits(pod: Pod, info: NodeInfo): boolean {
    return this.checkFit(pod, info) === undefined;
  }

  /** The filters for a shape. Use the result at once: a watch event may outdate it. */
  filterFor(shape: PodShape): PodFilter {
    if (this.#filtersEpoch !== this.#topology.epoch) this.#dropFilters();
    let filterFor = this.#filters.get(shape);
    if (filterFor === undefined) {
      filterFor = new PodFilter(shape, this.#topology, this.storage, this.devices);
      this.#filters.set(shape, filterFor);
    }
    return filterFor;
  }

  /** Opens a what-if. Forks nest, and each must end in `revert` or `commit`. */
  fork(): void {
    if (this.#forks.length === 0) this.#topology.tidy();
    this.#forks.push(this.#undo.length);
  }

  /** Takes back everything since the matching `fork`. */
  revert(): void {
    const mark = this.#forks.pop();
    if (mark === undefined) throw new Error("There is no fork to revert.");
    if (this.#undo.length > mark) this.loosenings += 1;
    while (this.#undo.length > mark) this.#undo.pop()?.();
    if (this.#forks.length > 0) return;
    const held = this.#held;
    this.#held = [];
    for (const apply of held) apply();
  }

  /** For a plan that was stopped midway. */
  revertAll(): void {
    while (this.#forks.length > 0) this.revert();
  }

  /** Empties the open fork a change at a time, where one `revert` would hold up the thread. It stays open. */
  *unwind(): Sliced<void> {
    const mark = this.#forks.at(-1) ?? 0;
    this.loosenings += 1;
    while (this.#undo.length > mark) {
      this.#undo.pop()?.();
      yield;
    }
  }

  /** Makes an inner fork's changes part of the one around it. */
  commit(): void {
    if (this.#forks.length < 2) throw new Error("The outermost fork can only be reverted.");
    this.#forks.pop();
  }

  /** Runs `plan` in a fork, and reverts it and any fork left open inside it however `plan` ends. */
  async whatIf<T>(plan: () => T | Promise<T>): Promise<T> {
    const depth = this.#forks.length;
    this.fork();
    try {
      return await plan();
    } finally {
      while (this.#forks.length > depth) this.revert();
    }
  }

  /** Simulates a node, with `pods` (its DaemonSets, say) on it. The same pod may be put on many nodes. */
  addNode(node: NodeShape, pods: readonly Pod[] = []): NodeInfo {
    if (this.#infos.has(node.name)) throw new Error(`There already is a node named ${node.name}.`);
    const info = new NodeInfo(node);
    this.#record(() => this.#detach(info));
    for (const pod of pods) info.count(pod, 1);
    this.#attach(info);
    for (const pod of pods) this.#allocateDevices(pod, info, true);
    return info;
  }

  /** Simulates the removal of a node and its pods. `info.pods` still lists them. */
  removeNode(info: NodeInfo): void {
    this.#record(() => this.#attach(info));
    this.#detach(info);
    this.loosenings += 1;
  }

  /** Simulates a node with other labels, taints or resources, keeping its pods. */
  alterNode(info: NodeInfo, node: NodeShape): void {
    const before = info.node;
    this.#record(() => this.#replace(info, before));
    this.#replace(info, node);
    this.loosenings += 1;
  }

  /** Simulates a pod on a node, whether it fits or not. Its waiting claims get their volumes and devices. */
  place(pod: Pod, info: NodeInfo): void {
    const assumptions =
      pod.shape.claims.length > 0 ? this.filterFor(pod.shape).volumes?.assumptions(info.node) : undefined;
    this.#record(() => {
      this.#count(pod, info, -1);
      for (const assumption of assumptions ?? []) this.storage.retract(assumption);
    });
    this.#count(pod, info, 1);
    for (const assumption of assumptions ?? []) this.storage.assume(assumption);
    this.#allocateDevices(pod, info, false);
  }

  /** Simulates the removal of one of `info.pods`. */
  unplace(pod: Pod, info: NodeInfo): void {
    if (!info.pods.includes(pod)) throw new Error(`Pod ${keyOf(pod)} is not on node ${info.name}.`);
    this.#record(() => this.#count(pod, info, 1));
    this.#count(pod, info, -1);
    if (this.devices.concerns(pod.shape)) this.#record(this.devices.release(pod, info));
    this.loosenings += 1;
  }

  #allocateDevices(pod: Pod, info: NodeInfo, isLocal: boolean): void {
    const grants = this.devices.concerns(pod.shape) ? this.filterFor(pod.shape).devices?.grants(info, isLocal) : [];
    if (grants?.length) this.#record(this.devices.assume(pod, info, grants));
  }

  #record(undo: () => void): void {
    if (this.#forks.length === 0) throw new Error("Simulated changes need a fork.");
    this.#undo.push(undo);
  }

  #observer<T>(apply: WatchHandler<T>): WatchHandler<T> {
    const observer: WatchHandler<T> = (now, before) => {
      if (this.#forks.length > 0) {
        this.#held.push(() => observer(now, before));
        return;
      }
      this.version += 1;
      this.loosenings += 1;
      apply(now, before);
    };
    return observer;
  }

  /** For what the filters read once and keep. */
  #filterObserver<T>(apply: WatchHandler<T>): WatchHandler<T> {
    return this.#observer<T>((now, before) => {
      apply(now, before);
      this.#filtersEpoch = -1;
    });
  }

  #tableObserver<T extends { readonly name: string }>(table: Table<T>): WatchHandler<T> {
    return this.#filterObserver<T>((now, before) => table.update(now, before));
  }

  #dropFilters(): void {
    this.#filters = new WeakMap();
    this.#filtersEpoch = this.#topology.epoch;
  }

  #index(pod: Pod, info: NodeInfo, change: 1 | -1): void {
    this.#topology.countPod(pod.shape, info, change);
    for (const { key, ephemeralOwner } of pod.shape.claims) {
      if (ephemeralOwner === undefined) this.storage.users.add(key, change);
    }
    for (const { claim, isRenewed } of pod.shape.deviceClaims) {
      if (claim !== undefined && !isRenewed) this.devices.users.add(claim, change);
    }
  }

  #count(pod: Pod, info: NodeInfo, change: 1 | -1): void {
    info.count(pod, change);
    this.#index(pod, info, change);
  }

  #indexNode(info: NodeInfo, change: 1 | -1): void {
    this.#topology.countNode(info.node, change);
    for (const pod of info.pods) this.#index(pod, info, change);
  }

  #attach(info: NodeInfo): void {
    this.#infos.set(info.name, info);
    this.#indexNode(info, 1);
  }

  #detach(info: NodeInfo): void {
    this.#indexNode(info, -1);
    this.#infos.delete(info.name);
  }

  #replace(info: NodeInfo, node: NodeShape): void {
    this.#indexNode(info, -1);
    info.replaceNode(node);
    this.#indexNode(info, 1);
  }

  #addRealNode(node: Node): void {
    this.#realNodes.set(node.name, node);
    const known = this.#infos.get(node.name);
    if (known) {
      this.#replace(known, node);
      return;
    }
    const info = new NodeInfo(node);
    for (const pod of this.#orphans.get(node.name) ?? []) info.count(pod, 1);
    this.#orphans.delete(node.name);
    this.#attach(info);
  }

  #removeRealNode(name: string): void {
    this.#realNodes.delete(name);
    const info = this.#infos.get(name);
    if (info === undefined) return;
    this.#detach(info);
    if (info.pods.length > 0) this.#orphans.set(name, [...info.pods]);
  }

  #addRealPod(pod: Pod): void {
    if (isFinished(pod) || pod.priority < this.expendableBelow) return;
    if (pod.nodeName === undefined && pod.deletedAt !== undefined) return;
    if (pod.owner) {
      const replicas = this.#replicas.get(pod.owner.uid) ?? new Map<string, Pod>();
      this.#replicas.set(pod.owner.uid, replicas.set(pod.name, pod));
    }
    const home = homeOf(pod);
    if (home === undefined) {
      this.#pending.set(keyOf(pod), pod);
      return;
    }
    const info = this.#infos.get(home);
    if (info) this.#count(pod, info, 1);
    else this.#orphans.set(home, [...(this.#orphans.get(home) ?? []), pod]);
  }

  #removeRealPod(pod: Pod): void {
    if (pod.owner) {
      const replicas = this.#replicas.get(pod.owner.uid);
      replicas?.delete(pod.name);
      if (replicas?.size === 0) this.#replicas.delete(pod.owner.uid);
    }
    const home = homeOf(pod);
    if (home === undefined) {
      this.#pending.delete(keyOf(pod));
      return;
    }
    const same = (other: Pod): boolean => other.name === pod.name && other.namespace === pod.namespace;
    const info = this.#infos.get(home);
    const kept = info?.pods.find(same);
    if (info && kept) this.#count(kept, info, -1);
    const orphans = this.#orphans.get(home)?.filter((other) => !same(other));
    if (orphans?.length) this.#orphans.set(home, orphans);
    else this.#orphans.delete(home);
  }
}
