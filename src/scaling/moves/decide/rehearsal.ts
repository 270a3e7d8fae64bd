import { hostnameLabel, zoneLabel } from "../../../api/well-known.ts";
import { Counter } from "../../../common/counter.ts";
import type { Sliced } from "../../../common/slices.ts";
import { simulateVoluntaryDrain } from "../../down/decide/simulate-removal.ts";
import type { ClusterState, NodeInfo, Pod, PodOwner } from "../../fit/index.ts";
import { type Destinations, domainOf, type PeerCount } from "../../fit/scoring.ts";
import type { OldNode } from "./old-node.ts";

/** What came of draining some nodes in turn. */
export interface Rehearsal {
  readonly placements: ReadonlyMap<Pod, NodeInfo>;
  /** The pods that found no room. */
  readonly stranded: readonly Pod[];
  /** As a clause, when a workload that asks to be spread ends up on one node or in one zone. */
  readonly lostSpread: string | undefined;
}

/** What the pods of a rehearsal find. */
export interface Surroundings {
  readonly destinations: Destinations;
  /** By pod UID, where other moves and removals put the pods that they evict. */
  readonly relocated: ReadonlyMap<string, NodeInfo>;
}

interface Spread {
  readonly pod: Pod;
  readonly key: string;
  /** Over how many domains its replicas were. */
  readonly before: number;
  readonly counts: Counter<string | undefined>;
}

/** Where the replicas of the evicted workloads are, as a rehearsal moves them. */
class Replicas {
  readonly #state: ClusterState;
  readonly #destinations: Destinations;
  readonly #relocated: Surroundings["relocated"];
  /** For the workloads that ask to be spread, by owner and topology key. */
  readonly #domains = new Map<string, Spread>();
  /** By node, the owners of the pods that it has been given. */
  readonly #placed = new Map<NodeInfo, Counter<string | undefined>>();

  /** The old nodes must still be in the fork. */
  constructor(state: ClusterState, { destinations, relocated }: Surroundings, pods: readonly Pod[]) {
    this.#state = state;
    this.#destinations = destinations;
    this.#relocated = relocated;
    for (const pod of pods) {
      for (const key of pod.traits.softSpread ?? []) {
        const id = `${pod.owner?.uid} ${key}`;
        if (this.#domains.has(id) || pod.owner === undefined) continue;
        const counts = this.#count(pod.owner, key);
        this.#domains.set(id, { pod, key, before: counts.size, counts });
      }
    }
  }

  readonly peers: PeerCount = ({ owner, traits }, key, info) => {
    const counts = traits.softSpread && this.#domains.get(`${owner?.uid} ${key}`)?.counts;
    if (counts) return counts.get(domainOf(info, key));
    return this.#destinations.ownersOn(info).get(owner?.uid) + (this.#placed.get(info)?.get(owner?.uid) ?? 0);
  };

  move(pod: Pod, info: NodeInfo, change: 1 | -1): void {
    const owners = this.#placed.get(info) ?? new Counter();
    this.#placed.set(info, owners);
    owners.add(pod.owner?.uid, change);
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
    for (const { uid, nodeName = "", deletedAt } of this.#state.replicasOf(owner)) {
      const info = this.#relocated.get(uid) ?? this.#state.nodes.get(nodeName);
      if (info && deletedAt === undefined) counts.add(domainOf(info, key));
    }
    return counts;
  }
}

/** In the open fork, drains the nodes in turn as a move does, and places each pod as the scheduler would. */
export function* rehearse(
  { state, now }: { readonly state: ClusterState; readonly now: number },
  old: readonly OldNode[],
  surroundings: Surroundings,
  added: readonly NodeInfo[],
): Sliced<Rehearsal> {
  const closed = old.map(({ info }) => info);
  const replicas = new Replicas(
    state,
    surroundings,
    old.flatMap(({ evictions }) => evictions),
  );
  const placements = new Map<Pod, NodeInfo>();
  const stranded: Pod[] = [];
  for (const { info, surging, evictions } of old) {
    const pods = simulateVoluntaryDrain(state, info, now, ({ uid }) => surging.has(uid));
    for (const pod of evictions) replicas.move(pod, info, -1);
    for (const pod of pods) {
      const home = surroundings.destinations.best(pod, added, closed, replicas.peers);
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
