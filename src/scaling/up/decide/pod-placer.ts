import type { Sliced } from "../../../common/slices.ts";
import { type ClusterState, FirstFit, type NodeInfo, type Pod } from "../../fit/index.ts";
import { placeAll } from "./pack.ts";
import type { PodEquivalenceGroup } from "./pod-groups.ts";

/** Gives pending pods places in the open fork, and keeps track of those that have none yet. */
export class PodPlacer {
  readonly placements = new Map<Pod, NodeInfo>();
  /** Its own copies, each of which is left with the pods that have no place. */
  readonly podGroups: readonly PodEquivalenceGroup[];
  readonly nodes: NodeInfo[];
  readonly #state: ClusterState;

  constructor(state: ClusterState, podGroups: readonly PodEquivalenceGroup[], nodes: readonly NodeInfo[]) {
    this.#state = state;
    this.podGroups = podGroups.map((podGroup) => ({ ...podGroup, pods: [...podGroup.pods] }));
    this.nodes = [...nodes];
  }

  get unplaced(): PodEquivalenceGroup[] {
    return this.podGroups.filter(({ pods }) => pods.length > 0);
  }

  /** Places what fits `nodes`. One pod's place can open a node to another, so it repeats until none does. */
  *settle(): Sliced<void> {
    const fit = new FirstFit(this.#state, this.nodes);
    let pending = this.unplaced;
    for (let placed = -1; placed < this.placements.size && pending.length > 0; ) {
      placed = this.placements.size;
      yield* this.place(pending, fit);
      pending = this.unplaced.filter(({ relational }) => relational);
    }
  }

  *place(podGroups: readonly PodEquivalenceGroup[], fit: FirstFit): Sliced<void> {
    for (const podGroup of podGroups) this.assign(podGroup, yield* placeAll(podGroup.pods, (pod) => fit.place(pod)));
  }

  /** Places one pod for each time that a group is listed. */
  *placeOneEach(podGroups: readonly PodEquivalenceGroup[], fit: FirstFit): Sliced<void> {
    for (const podGroup of podGroups)
      this.assign(podGroup, yield* placeAll(podGroup.pods.slice(0, 1), (pod) => fit.place(pod)));
  }

  /** Records where the first pods of a group have been placed. */
  assign(podGroup: PodEquivalenceGroup, nodes: readonly NodeInfo[]): void {
    for (const [index, pod] of podGroup.pods.splice(0, nodes.length).entries()) {
      const info = nodes[index];
      if (info) this.placements.set(pod, info);
    }
  }
}
