import { type Binding, serviceKeyOf, targetGroupBindings, trimBinding } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import { endpointSlices, namespaces, nodes, pods } from "../../api/resources.ts";
import { unique } from "../../common/collections.ts";
import type { Cache, Index } from "../../kube/cache.ts";
import type { Watches } from "../../kube/watches.ts";
import type { ServiceObject } from "../model/objects.ts";
import {
  type Slice,
  type TargetNode,
  type TargetPod,
  type TargetsView,
  trimNode,
  trimPod,
  trimSlice,
} from "./decide/cluster.ts";
import { gatesLabel, type Injection, injectionOf } from "./decide/namespaces.ts";
import { preStopKey } from "./decide/pre-stop.ts";

/** Bindings that share a key are worked on together. One that has no ARN yet stands alone. */
export function groupKeyOf(binding: Binding): string {
  return binding.spec.targetGroupARN || `named by ${keyOf(binding)}`;
}

/** What a cache lacks is known to be absent only while it follows the cluster. */
function lookUp<Kept>(cache: Cache<Kept>, key: string): Kept | "unread" | undefined {
  return cache.get(key) ?? (cache.fresh && !cache.unreadable.has(key) ? undefined : "unread");
}

/** The watch caches behind targets and gates, with their indexes. */
export class TargetCaches implements TargetsView {
  readonly bindings: Cache<Binding>;
  /** Under `--watch-namespace`, the bindings that other shards serve. */
  readonly foreignBindings: Cache<Binding> | undefined;
  readonly services: Cache<ServiceObject>;
  readonly podCache: Cache<TargetPod>;
  readonly nodeCache: Cache<TargetNode>;
  readonly slices: Cache<Slice>;
  readonly gateInjection: Cache<Injection>;
  readonly preStopInjection: Cache<Injection>;

  readonly bindingsByGroup: Index<Binding>;
  readonly bindingsByService: Index<Binding>;
  readonly bindingsByNamespace: Index<Binding>;
  readonly bindingsByTargetType: Index<Binding>;
  readonly servicesByNamespace: Index<ServiceObject>;
  readonly slicesByPod: Index<Slice>;
  /** Only an endpoint that is not ready depends on its node's health. */
  readonly unreadySlicesByNode: Index<Slice>;
  /** By the binding's `namespace/name`. */
  readonly podsByWaitingGate: Index<TargetPod>;
  /** Those with a preStop sleep, by `namespace/revision`. */
  readonly sleepingPodsByRevision: Index<TargetPod>;
  readonly #slicesByService: Index<Slice>;
  readonly #podsByAddress: Index<TargetPod>;
  readonly #servicesByNodePort: Index<ServiceObject>;

  constructor(watches: Watches, services: Cache<ServiceObject>, namespace: string | undefined) {
    this.services = services;
    this.bindings = watches.cache(targetGroupBindings, { namespace, trim: trimBinding });
    this.foreignBindings = namespace
      ? watches.cache(targetGroupBindings, {
          fieldSelector: `metadata.namespace!=${namespace}`,
          trim: trimBinding,
          optional: true,
        })
      : undefined;
    this.podCache = watches.cache(pods, { namespace, trim: trimPod });
    this.nodeCache = watches.cache(nodes, { trim: trimNode });
    this.slices = watches.cache(endpointSlices, { namespace, trim: trimSlice });
    const injectionBy = (label: string): Cache<Injection> =>
      watches.cache(namespaces, { trim: ({ metadata }) => injectionOf(metadata.labels, label), optional: true });
    this.gateInjection = injectionBy(gatesLabel);
    this.preStopInjection = injectionBy(preStopKey);

    this.bindingsByGroup = this.bindings.index((binding) => [groupKeyOf(binding)]);
    this.bindingsByService = this.bindings.index((binding) => [serviceKeyOf(binding)]);
    this.bindingsByNamespace = this.bindings.index((binding) => [binding.namespace]);
    this.bindingsByTargetType = this.bindings.index(({ spec }) => [spec.targetType ?? ""]);
    this.servicesByNamespace = services.index(({ namespace }) => [namespace]);
    this.#slicesByService = this.slices.index(({ service }) => [service]);
    this.slicesByPod = this.slices.index(({ endpoints }) => endpoints.flatMap(({ pod }) => pod ?? []));
    this.unreadySlicesByNode = this.slices.index(({ endpoints }) =>
      unique(endpoints.flatMap(({ ready, node }) => (!ready && node ? [node] : []))),
    );
    this.podsByWaitingGate = this.podCache.index(
      (pod) => pod.waiting?.gates.map(({ binding }) => `${pod.namespace}/${binding}`) ?? [],
    );
    this.sleepingPodsByRevision = this.podCache.index(({ namespace, revision, sleepSeconds }) =>
      revision && sleepSeconds ? [`${namespace}/${revision}`] : [],
    );
    this.#podsByAddress = this.podCache.index(({ addresses }) => addresses);
    this.#servicesByNodePort = services.index(({ spec }) =>
      spec.ports.flatMap((one) => one.nodePort?.toString() ?? []),
    );
  }

  binding(key: string): Binding | "unread" | undefined {
    return lookUp(this.bindings, key);
  }

  service(key: string): ServiceObject | "unread" | undefined {
    return lookUp(this.services, key);
  }

  pod(key: string): TargetPod | "unread" | undefined {
    return lookUp(this.podCache, key);
  }

  /** False while the namespace is unread, since a gate that opens never closes again. */
  hasDefaultGates(namespace: string): boolean {
    return (this.gateInjection.get(namespace) ?? "enabled") !== "enabled";
  }

  podsAt(address: string): TargetPod[] {
    return this.#podsByAddress.get(address);
  }

  slicesOf(serviceKey: string): Slice[] {
    return this.#slicesByService.get(serviceKey);
  }

  node(name: string): TargetNode | undefined {
    return this.nodeCache.get(name);
  }

  nodes(): TargetNode[] {
    return this.nodeCache.values();
  }

  isNodePort(port: number): boolean {
    return this.#servicesByNodePort.get(String(port)).length > 0;
  }
}
