import { isDeepStrictEqual } from "node:util";
import { hasCondition } from "../../../sandbox/kubelets/pod-status.ts";
import type { Deployment, Pod, ReplicaSet } from "../../../src/api/wire.ts";
import type { Clock } from "../../../src/common/clock.ts";
import { digestOf } from "../../../src/common/digest.ts";
import { workloadNamespace as namespace, ownedBy, workloadLabel } from "../demand.ts";
import { coalesced, type Store } from "./store.ts";

const hashLabel = "pod-template-hash";
const isReady = (pod: Pod): boolean => hasCondition(pod, "Ready");
const costOf = ({ metadata }: Pod): number =>
  Number(metadata.annotations?.["controller.kubernetes.io/pod-deletion-cost"] ?? 0);
const hashOf = ({ metadata }: Pod | ReplicaSet): string | undefined => metadata.labels?.[hashLabel];

/** Does the work of the Deployment and ReplicaSet controllers, for rolling updates that surge by a quarter. */
export class Deployments {
  readonly #store: Store;
  readonly #clock: Clock;
  /** By Deployment, then by name, oldest first. None is being deleted. */
  readonly #pods = new Map<string, Map<string, Pod>>();
  readonly #sets = new Map<string, Set<string>>();
  readonly #due = new Set<string>();
  #serial = 0;

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
    store.deployments.onChange((now, before) => {
      if (now && now.metadata.generation !== before?.metadata.generation) this.#queue(now.metadata.name);
    });
    store.pods.onChange((now, before) => {
      const { name = "", labels } = (now ?? before)?.metadata ?? {};
      const owner = labels?.[workloadLabel] ?? "";
      const pods = this.#pods.get(owner);
      if (now && !now.metadata.deletionTimestamp) pods?.set(name, now);
      else pods?.delete(name);
      if (pods) this.#queue(owner);
    });
  }

  #queue(name: string): void {
    this.#due.add(name);
    this.#flush();
  }

  readonly #flush = coalesced(() => {
    for (const name of this.#due) {
      this.#due.delete(name);
      const deployment = this.#store.deployments.get({ namespace, name });
      if (deployment) this.#reconcile(deployment);
    }
  });

  #reconcile(deployment: Deployment): void {
    const { name } = deployment.metadata;
    const { replicas = 1, minReadySeconds = 0 } = deployment.spec ?? {};
    const current = this.#currentSet(deployment);
    const pods = [...(this.#pods.get(name)?.values() ?? [])];
    for (const pod of pods) this.#adopt(name, pod);
    // Those that are not Ready go first, then those that cost least to delete, and then the newest.
    const owned = pods.filter(hashOf).sort((a, b) => Number(isReady(b)) - Number(isReady(a)) || costOf(b) - costOf(a));
    const updated = owned.filter((pod) => hashOf(pod) === hashOf(current));
    const old = owned.filter((pod) => hashOf(pod) !== hashOf(current));
    const untilAvailable = ({ status }: Pod): number =>
      Date.parse(status?.conditions?.[0]?.lastTransitionTime ?? "") + minReadySeconds * 1000 - this.#clock.now();
    const waits = updated.filter(isReady).map(untilAvailable);
    const available = waits.filter((waitMs) => waitMs <= 0).length;
    if (available < waits.length) this.#clock.after(Math.min(...waits.filter((ms) => ms > 0)), () => this.#queue(name));

    const surplus = [...old.splice(Math.max(0, replicas - available)), ...updated.splice(replicas)];
    for (const { metadata } of surplus) this.#store.pods.remove(metadata);
    const wanted = Math.min(replicas, Math.ceil(replicas * 1.25) - old.length);
    for (let count = updated.length; count < wanted; count++) this.#createPod(current);
    this.#report(deployment, { updated, old, available: available + old.filter(isReady).length });
  }

  #currentSet(deployment: Deployment): ReplicaSet {
    const { name: owner } = deployment.metadata;
    const { template } = deployment.spec ?? {};
    const hash = digestOf(template).slice(0, 8);
    const name = `${owner}-${hash}`;
    const known = this.#store.replicaSets.get({ namespace, name });
    if (known) return known;
    this.#pods.set(owner, this.#pods.get(owner) ?? new Map());
    this.#sets.set(owner, (this.#sets.get(owner) ?? new Set<string>()).add(name));
    const labels = { ...template?.metadata?.labels, [hashLabel]: hash };
    return this.#store.replicaSets.put({
      metadata: { namespace, name, labels, ownerReferences: ownedBy(deployment) },
      spec: {
        selector: { matchLabels: labels },
        template: { ...template, metadata: { ...template?.metadata, labels } },
      },
    });
  }

  /** A pod that was released has no hash, until it is given back. */
  #adopt(deployment: string, pod: Pod): void {
    if (hashOf(pod) === undefined || pod.metadata.ownerReferences?.some(({ controller }) => controller)) return;
    const set = this.#store.replicaSets.get({ namespace, name: `${deployment}-${hashOf(pod)}` });
    if (set) this.#store.pods.put({ ...pod, metadata: { ...pod.metadata, ownerReferences: ownedBy(set) } });
  }

  #createPod(set: ReplicaSet): void {
    const { metadata, spec } = set.spec?.template ?? {};
    const name = `${set.metadata.name}-${++this.#serial}`;
    this.#store.pods.put({ metadata: { ...metadata, namespace, name, ownerReferences: ownedBy(set) }, spec });
  }

  #report(
    deployment: Deployment,
    { updated, old, available }: { updated: Pod[]; old: Pod[]; available: number },
  ): void {
    const { deployments, replicaSets } = this.#store;
    const all = [...updated, ...old];
    for (const name of this.#sets.get(deployment.metadata.name) ?? []) {
      const set = replicaSets.get({ namespace, name });
      const replicas = all.filter((pod) => set && hashOf(pod) === hashOf(set)).length;
      if (set?.spec && set.spec.replicas !== replicas) replicaSets.put({ ...set, spec: { ...set.spec, replicas } });
    }
    const status = {
      observedGeneration: deployment.metadata.generation,
      replicas: all.length,
      updatedReplicas: updated.length,
      readyReplicas: all.filter(isReady).length,
      availableReplicas: available,
    };
    if (!isDeepStrictEqual(status, deployment.status)) deployments.put({ ...deployment, status });
  }
}
