import { keyOf } from "../../api/ref.ts";
import { hashLabel, releaseOf } from "../../api/released-pod.ts";
import {
  deployments,
  jobs,
  podDisruptionBudgets,
  pods,
  type Resource,
  replicaSets,
  replicationControllers,
  services,
  statefulSets,
} from "../../api/resources.ts";
import { doNotDisruptAnnotation } from "../../api/well-known.ts";
import type * as wire from "../../api/wire.ts";
import type { Cache, Watches } from "../../kube/watches.ts";
import { revisionOf, type SurgeFacts, trimDeployment } from "../drain/decide/surge-facts.ts";
import { trimBudget, type WorkloadController, type Workloads } from "../drain/decide/workloads.ts";
import { type ClusterState, type Pod, trimPod } from "../fit/index.ts";
import type { ScaleDownOptions } from "./decide/options.ts";

export interface WatchedWorkloads extends Workloads {
  readonly surge: SurgeFacts;
  /** The namespaces in which the leader has found that its role may not patch pods. */
  readonly unpatchable: Set<string>;
  /** The pods that are out of their ReplicaSets, and not terminating. */
  released(): Pod[];
  /** Whether a released pod's Deployment is known to want no such pod beside its own any more. */
  isOutdated(pod: Pod): boolean;
  /** Why they cannot be relied on now, as a clause. */
  staleness(): string | undefined;
}

type Replicated = wire.KubeObject & { spec?: object & { replicas?: number } };

/** Unlike the cluster state, it has expendable pods too, and no plan alters it. */
function watchAnnotatedPods(watches: Watches): Cache<Pod> {
  const isAnnotated = ({ metadata }: wire.Pod): boolean =>
    metadata.annotations?.[doNotDisruptAnnotation] !== undefined || releaseOf(metadata) !== undefined;
  return watches.cache(pods, {
    trim: (raw) => (isAnnotated(raw) && !raw.metadata.deletionTimestamp ? trimPod(raw) : undefined),
  });
}

function trimHashedService({
  metadata: { namespace = "", name },
  spec,
}: wire.Service): { namespace: string; name: string; selector: wire.Labels } | undefined {
  return spec?.selector?.[hashLabel] === undefined ? undefined : { namespace, name, selector: spec.selector };
}

export function watchWorkloads(watches: Watches, state: ClusterState, policy: ScaleDownOptions): WatchedWorkloads {
  const budgets = watches.cache(podDisruptionBudgets, { trim: trimBudget });
  const byNamespace = budgets.index(({ namespace }) => [namespace]);
  const controllers = new Map<string, Cache<WorkloadController>>();
  const watchControllers = (resource: Resource<Replicated>, sized: boolean): Cache<WorkloadController> => {
    const trim = ({ metadata, spec }: Replicated): WorkloadController => ({
      uid: metadata.uid ?? "",
      replicas: sized ? spec?.replicas : undefined,
      deployment: metadata.ownerReferences?.find(({ kind, controller }) => controller && kind === "Deployment")?.name,
      revision: revisionOf(metadata),
    });
    const cache = watches.cache(resource, { trim, metadataOnly: !sized, optional: !policy.customControllersBlock });
    controllers.set(resource.kind, cache);
    return cache;
  };
  const sets = watchControllers(replicaSets, policy.minReplicas > 0);
  if (policy.customControllersBlock) {
    watchControllers(replicationControllers, policy.minReplicas > 0);
    watchControllers(statefulSets, false);
    watchControllers(jobs, false);
  }
  // The Cluster Autoscaler's role may not read Deployments. Without them no pod surges.
  let hasMetLoneReplica = false;
  const ifLone = { optional: true, isNeeded: (): boolean => hasMetLoneReplica };
  const allDeployments = watches.cache(deployments, { ...ifLone, trim: trimDeployment });
  const hashed = watches.cache(services, { ...ifLone, trim: trimHashedService });
  const hashedIn = hashed.index(({ namespace }) => [namespace]);
  const annotated = watchAnnotatedPods(watches);
  const protectedOn = annotated.index(({ nodeName, traits }) =>
    nodeName && traits.doNotDisrupt !== undefined ? [nodeName] : [],
  );
  const forSurges = Object.entries<Cache<unknown>>({ Deployment: allDeployments, ReplicaSet: sets, Service: hashed });
  const required = new Map<string, Cache<unknown>>([
    [podDisruptionBudgets.kind, budgets],
    ...(policy.customControllersBlock ? controllers : []),
  ]);
  const unpatchable = new Set<string>();

  const setOf = ({ namespace, owner }: Pod): WorkloadController | undefined => {
    const set = owner && sets.get(keyOf({ namespace, name: owner.name }));
    return set?.uid === owner?.uid ? set : undefined;
  };
  const surge: SurgeFacts = {
    denial(namespace) {
      if (policy.replacementMs === 0) return "--replacement-wait-time is 0";
      hasMetLoneReplica = true;
      const [kind] = forSurges.find(([, { state }]) => state === "forbidden") ?? [];
      if (kind) return `Ballast's role may not list and watch ${kind}s`;
      return unpatchable.has(namespace) ? "Ballast's role may not patch pods" : undefined;
    },
    deploymentOf(pod) {
      const name = setOf(pod)?.deployment;
      return name === undefined ? undefined : allDeployments.get(keyOf({ namespace: pod.namespace, name }));
    },
    servicesByHash: (namespace) => hashedIn.get(namespace),
    claim: (key) => state.storage.claims.get(key),
  };
  return {
    surge,
    unpatchable,
    budgetsIn: (namespace) => byNamespace.get(namespace),
    controller: (namespace, { kind, name }) => controllers.get(kind)?.get(keyOf({ namespace, name })),
    replicasOf: (owner) => state.replicasOf(owner),
    protectedOn: (nodeName) => protectedOn.get(nodeName),
    released: () => annotated.values().filter((pod) => pod.traits.release),
    isOutdated(pod) {
      if (!allDeployments.fresh || !sets.fresh) return false;
      const deployment = surge.deploymentOf(pod);
      return !deployment?.allowsSurge || deployment.replicas === 0 || deployment.revision !== setOf(pod)?.revision;
    },
    staleness() {
      const relied = [...required, ...forSurges.filter(([, { state }]) => state !== "forbidden")];
      const [kind] = relied.find(([, cache]) => !cache.fresh) ?? [];
      return kind && `${kind}s cannot be read from Kubernetes`;
    },
  };
}
