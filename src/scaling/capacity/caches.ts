import {
  type CapacityBuffer,
  type CapacityQuota,
  capacityBuffers,
  capacityQuotas,
  type ProvisioningRequest,
  provisioningRequests,
  type Versions,
} from "../../api/capacity.ts";
import { podTemplates, type Resource, resourceQuotas } from "../../api/resources.ts";
import type { KubeObject, PodTemplate, ResourceQuota } from "../../api/wire.ts";
import { type Cache, unwatched, type Watches } from "../../kube/watches.ts";
import type { CapacityOptions } from "./flags.ts";

/** One kind, in the newest of its versions that the cluster serves. */
export class WatchedKind<T extends KubeObject> {
  readonly caches: readonly Cache<T>[];
  /** What is lost while it cannot be read, as a sentence. */
  readonly cost: string;

  /** @param versions none when the kind is switched off */
  constructor(watches: Watches, versions: readonly Resource<T>[], cost: string) {
    this.cost = cost;
    this.caches = versions.map((resource) => {
      const { apiVersion, kind } = resource;
      const trim = (raw: T): T => ({
        ...raw,
        apiVersion,
        kind,
        metadata: { ...raw.metadata, managedFields: undefined },
      });
      return watches.cache(resource, { trim, optional: true });
    });
  }

  /** Empty without a CRD, whatever was seen before. */
  get cache(): Cache<T> {
    return this.caches.find(({ state }) => state !== "not-served") ?? this.#none;
  }

  /** Those that are being deleted ask for nothing. */
  values(): T[] {
    return this.cache.values().filter(({ metadata }) => !metadata.deletionTimestamp);
  }

  readonly #none = unwatched<T>();
}

export interface CapacityCaches {
  readonly buffers: WatchedKind<CapacityBuffer>;
  readonly requests: WatchedKind<ProvisioningRequest>;
  readonly quotas: WatchedKind<CapacityQuota>;
  readonly templates: WatchedKind<PodTemplate>;
  readonly resourceQuotas: WatchedKind<ResourceQuota>;
}

/** Declares the caches of the features that are switched on, so call it before the watches start. */
export function watchCapacity(watches: Watches, options: CapacityOptions): CapacityCaches {
  const watch = <T extends KubeObject>(
    isOn: boolean,
    versions: Versions<T> | [Resource<T>],
    cost: string,
  ): WatchedKind<T> => new WatchedKind(watches, isOn ? versions : [], cost);
  const controls = options("capacity-buffer-controller-enabled");
  const hasBuffers = controls || options("capacity-buffer-pod-injection-enabled");
  const hasRequests = options("enable-provisioning-requests");
  return {
    buffers: watch(hasBuffers, capacityBuffers, "CapacityBuffers may keep no room."),
    requests: watch(hasRequests, provisioningRequests, "ProvisioningRequests are not served."),
    quotas: watch(options("capacity-quotas-enabled"), capacityQuotas, "Launches may exceed CapacityQuotas."),
    templates: watch(hasBuffers || hasRequests, [podTemplates], "The pods of buffers and requests are unknown."),
    resourceQuotas: watch(controls, [resourceQuotas], "CapacityBuffers may exceed ResourceQuotas."),
  };
}
