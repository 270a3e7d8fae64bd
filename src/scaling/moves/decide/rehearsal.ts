import { hostnameLabel, zoneLabel } from "../../../api/well-known.ts";
import { Counter } from "../../../common/counter.ts";
import type { Sliced } from "../../../common/slices.ts";
import { simulateVoluntaryDrain } from "../../down/decide/simulate-removal.ts";
import type { ClusterState, NodeInfo, Pod, PodOwner } from "../../fit/index.ts";
import type { OldNode } from "./old-node.ts";
import { type Destinations, domainOf } from "./scoring.ts";

/** What came of draining some nodes in turn. */
export interface Rehearsal {
  readonly placements: ReadonlyMap<Pod, NodeInfo>;
  /** The pods that found no room. */
  readonly stranded: readonly Pod[];
  /** As a clause, when a workload that asks to be spread ends up on one node or in one zone. */
  readonly lostSpread: string | undefined;
}

/** Where the replicas of the workloads that ask to be spread are, as a rehearsal moves them. */
class Replicas {
  readonly #state: ClusterState;
  readonly #domains = new Map<string, { pod: Pod; key: string; before: number; counts: Counter<string | undefined> }>();

  /** The old nodes must still be in the fork. */
  constructor(state: ClusterState, pods: readonly Pod[]) {
    this.#state = state;
    for (const pod of pods) {
      for (const key of pod.owner ? (pod.traits.softSpread ?? []) : []) {
        const id = `${pod.owner?.uid} ${key}`;
        if (this.#domains.has(id) || pod.owner === undefined) continue;
        const counts = this.#count(pod.owner, key);
        this.#domains.set(id, { pod, key, before: counts.size, counts });
      }
    }
  }

  readonly peers = (pod: Pod, key: string, info: NodeInfo): number => {
    const counts = pod.traits.softSpread && this.#domains.get(`${pod.owner?.uid} ${key}`)?.counts;
    if (counts) return counts.get(domainOf(info, key));
    let count = 0;
    for (const { owner } of info.pods) if (owner?.uid === pod.owner?.uid) count += 1;
    return count;
  };

  move(pod: Pod, info: NodeInfo, change: 1 | -1): void {
    for (const key of pod.traits.softSpread ?? []) {
      this.#domains.get(`${pod.owner?.uid} ${key}`)?.counts.add(domainOf(info, key), change);
    }
  }

  loss(): string | undefined {
    for (const { pod, key, before, counts } of this.#domains.values()) {
      if (before < 2 || counts.size !== 1) continue;
      const place = key === hostnameLabel ? "on one node" : key === zoneLabel ? "in one zone" : `in one ${key}`;
      return `${pod.owner?.kind} ${pod.namespace}/${pod.owner?.name} asks to be spread, and would be left ${place}`;
    }
    return undefined;
  }

  #count(owner: PodOwner, key: string): Counter<string | undefined> {
    const counts = new Counter<string | undefined>();
    for (const { nodeName = "", deletedAt } of this.#state.replicasOf(owner)) {
      const info = this.#state.nodes.get(nodeName);
      if (info && deletedAt === undefined) counts.add(domainOf(info, key));
    }
    return counts;
  }
}

/** In the open fork, drains the nodes in turn as a move does, and places each pod as the scheduler would. */
export function* rehearse(
  { state, now }: { readonly state: ClusterState; readonly now: number },
  old: readonly OldNode[],
  destinations: Destinations,
  added: readonly NodeInfo[],
): Sliced<Rehearsal> {
  const closed = old.map(({ info }) => info);
  const replicas = new Replicas(
    state,
    old.flatMap(({ evictions }) => evictions),
  );
  const placements = new Map<Pod, NodeInfo>();
  const stranded: Pod[] = [];
  for (const { info, surging, evictions } of old) {
    const pods = simulateVoluntaryDrain(state, info, now, ({ uid }) => surging.has(uid));
    for (const pod of evictions) replicas.move(pod, info, -1);
    for (const pod of pods.sort((a, b) => Number(surging.has(b.uid)) - Number(surging.has(a.uid)))) {
      const home = destinations.best(pod, added, closed, replicas.peers);
      if (home === undefined) stranded.push(pod);
      else {
        state.place(pod, home);
        placements.set(pod, home);
        replicas.move(pod, home, 1);
      }
    }
    state.removeNode(info);
    yield;
  }
  return { placements, stranded, lostSpread: stranded.length === 0 ? replicas.loss() : undefined };
}
