import { keyOf, type ObjectRef } from "../api/ref.ts";
import * as kinds from "../api/resources.ts";
import type { KubeObject } from "../api/wire.ts";
import type { Cache, Watches } from "../kube/watches.ts";
import { watchDevices } from "./device-caches.ts";
import * as fit from "./fit/index.ts";
import type { ScalingOptions } from "./flags.ts";
import { Priorities, prioritiesName } from "./up/decide/priorities.ts";

export interface PriorityMap {
  readonly ref: ObjectRef;
  /** Undefined when the ConfigMap does not exist. */
  readonly priorities: Priorities | undefined;
}

/** The cluster, as far as scaling depends on it. */
export interface ClusterCaches {
  readonly state: fit.ClusterState;
  readonly pods: Cache<fit.Pod>;
  readonly nodes: Cache<fit.Node>;
  /** The pod that each DaemonSet would put on a new node. */
  readonly daemonSets: Cache<fit.Pod>;
  /** Undefined unless the priority expander is in use. */
  priorityMap(): PriorityMap | undefined;
  /** Loads the code that only some clusters need. Await it before a plan. */
  prepare(): Promise<void>;
  /** Why the state cannot be relied on now, as a clause. */
  staleness(): string | undefined;
}

function watchPriorities(watches: Watches, namespace: string): () => PriorityMap {
  const name = { namespace, name: prioritiesName };
  const cache = watches.object(kinds.configMaps, name, ({ metadata, data }) => ({
    uid: metadata.uid,
    source: data?.priorities,
  }));
  let parsed: { kept: unknown; map: PriorityMap } | undefined;
  return () => {
    const kept = cache.get(keyOf(name));
    if (parsed === undefined || parsed.kept !== kept) {
      const ref = kinds.refTo(kinds.configMaps, { ...name, uid: kept?.uid });
      parsed = { kept, map: { ref, priorities: kept && new Priorities(kept.source) } };
    }
    return parsed.map;
  };
}

/** Declares the caches, so call it before the watches start. */
export function watchCluster(watches: Watches, options: ScalingOptions): ClusterCaches {
  const state = new fit.ClusterState({ expendableBelow: options("expendable-pods-priority-cutoff") });
  const caches = new Map<string, Cache<unknown>>();
  function watch<Raw extends KubeObject, Kept>(
    resource: kinds.Resource<Raw>,
    trim: (raw: Raw) => Kept | undefined,
    observer?: fit.WatchHandler<Kept>,
  ): Cache<Kept> {
    const cache = watches.cache(resource, { trim });
    if (observer) cache.onChange(observer);
    caches.set(resource.plural, cache);
    return cache;
  }
  const { observe } = state;
  const nodes = watch(kinds.nodes, fit.trimNode, observe.node);
  const pods = watch(kinds.pods, fit.trimPod, observe.pod);
  const daemonSets = watch(kinds.daemonSets, fit.trimDaemonSet);
  watch(kinds.namespaces, fit.trimNamespace, observe.namespace);
  watch(kinds.persistentVolumeClaims, fit.trimClaim, observe.claim);
  watch(kinds.persistentVolumes, fit.trimVolume, observe.volume);
  watch(kinds.storageClasses, fit.trimStorageClass, observe.storageClass);
  watch(kinds.csiNodes, fit.trimCsiNode, observe.csiNode);
  watch(kinds.csiDrivers, fit.trimCsiDriver, observe.csiDriver);
  watch(kinds.csiStorageCapacities, fit.trimStorageCapacity, observe.storageCapacity);
  watch(kinds.volumeAttachments, fit.trimAttachment, observe.attachment);
  const usesPriorities = options("expander").includes("priority");
  return {
    state,
    pods,
    nodes,
    daemonSets,
    prepare: watchDevices(watches, state),
    priorityMap: usesPriorities ? watchPriorities(watches, options("namespace")) : () => undefined,
    staleness() {
      const [plural] = [...caches].find(([, cache]) => !cache.fresh) ?? [];
      return plural && `${plural} cannot be read from Kubernetes`;
    },
  };
}
