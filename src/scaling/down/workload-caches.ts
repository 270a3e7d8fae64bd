import { keyOf } from "../../api/ref.ts";
import {
  jobs,
  podDisruptionBudgets,
  type Resource,
  replicaSets,
  replicationControllers,
  statefulSets,
} from "../../api/resources.ts";
import type * as wire from "../../api/wire.ts";
import type { Cache, Watches } from "../../kube/watches.ts";
import { trimBudget, type WorkloadController, type Workloads } from "../drain/decide/workloads.ts";
import type { ClusterState } from "../fit/index.ts";
import type { ScaleDownOptions } from "./decide/options.ts";

export interface WatchedWorkloads extends Workloads {
  /** Why they cannot be relied on now, as a clause. */
  staleness(): string | undefined;
}

type Replicated = wire.KubeObject & { spec?: object & { replicas?: number } };

export function watchWorkloads(watches: Watches, state: ClusterState, policy: ScaleDownOptions): WatchedWorkloads {
  const budgets = watches.cache(podDisruptionBudgets, { trim: trimBudget });
  const byNamespace = budgets.index(({ namespace }) => [namespace]);
  const controllers = new Map<string, Cache<WorkloadController>>();
  const watchControllers = (resource: Resource<Replicated>, sized: boolean): void => {
    const trim = ({ metadata, spec }: Replicated): WorkloadController => ({
      uid: metadata.uid ?? "",
      replicas: sized ? spec?.replicas : undefined,
    });
    controllers.set(resource.kind, watches.cache(resource, { trim, metadataOnly: !sized }));
  };
  if (policy.customControllersBlock) {
    for (const resource of [replicaSets, replicationControllers]) watchControllers(resource, policy.minReplicas > 0);
    watchControllers(statefulSets, false);
    watchControllers(jobs, false);
  }
  const caches = new Map<string, Cache<unknown>>([[podDisruptionBudgets.kind, budgets], ...controllers]);
  return {
    budgetsIn: (namespace) => byNamespace.get(namespace),
    controller: (namespace, { kind, name }) => controllers.get(kind)?.get(keyOf({ namespace, name })),
    replicasOf: (owner) => state.replicasOf(owner),
    staleness() {
      const [kind] = [...caches].find(([, cache]) => !cache.fresh) ?? [];
      return kind && `${kind}s cannot be read from Kubernetes`;
    },
  };
}
