import { describeRef, type ObjectRef } from "../../api/ref.ts";
import type { Sliced } from "../../common/slices.ts";
import type { ClusterState } from "./cluster-state.ts";
import { FirstFit } from "./first-fit.ts";
import type { NodeInfo } from "./node-info.ts";
import type { Pod, PodShape } from "./objects.ts";

/** Pods that do not exist, for which a CapacityBuffer or a ProvisioningRequest wants room. Real pods come first. */
export interface ImaginaryPods {
  /** It takes their Events. */
  readonly holder: ObjectRef;
  /** Largest first. */
  readonly pods: readonly Pod[];
  /** Room for only some of them is of no use. */
  readonly atomic: boolean;
  /** Nodes are added for them. Otherwise only Ready nodes count. */
  readonly addsNodes: boolean;
}

const podsPerSlice = 64;

/**
 * The order in which imaginary pods try nodes. Scale-up and scale-down must agree on whether they fit, or one would
 * add the node that the other removes, so it depends on nothing but the nodes.
 */
export const fullestFirst = (nodes: Iterable<NodeInfo>): NodeInfo[] =>
  [...nodes].sort((a, b) => a.freeCpu - b.freeCpu || a.freeMemory - b.freeMemory || (a.name < b.name ? -1 : 1));

/** Places those that fit, in the open fork. One pod's place can open a node to another, so it repeats until none does. */
export function* placeImaginary(pods: readonly Pod[], fit: FirstFit): Sliced<Map<Pod, NodeInfo>> {
  const placements = new Map<Pod, NodeInfo>();
  for (let [waiting, placed] = [pods, -1]; placed < placements.size; ) {
    placed = placements.size;
    const refused = new Set<PodShape>();
    for (const [index, pod] of waiting.entries()) {
      if (refused.has(pod.shape)) continue;
      const info = fit.place(pod);
      if (info) placements.set(pod, info);
      else refused.add(pod.shape);
      if (index % podsPerSlice === 0) yield;
    }
    waiting = waiting.filter((pod) => !placements.has(pod) && pod.shape.spread.length + pod.shape.affinity.length > 0);
  }
  return placements;
}

/** The mean share of CPU and memory that the node would have free with the pod on it. */
function freeShare(info: NodeInfo, { shape: { requests } }: Pod): number {
  const cpu = (info.freeCpu - (requests.cpu ?? 0)) / (info.allocatable("cpu") || 1);
  return (cpu + (info.freeMemory - (requests.memory ?? 0)) / (info.allocatable("memory") || 1)) / 2;
}

/** The room that imaginary pods have now, which no voluntary removal may take. They are never left in a fork. */
export class KeptRoom {
  readonly #state: ClusterState;
  readonly #imaginary: readonly ImaginaryPods[];
  readonly #nodes: readonly NodeInfo[];
  #counts: readonly number[] = [];

  private constructor(state: ClusterState, imaginary: readonly ImaginaryPods[], nodes: readonly NodeInfo[]) {
    this.#state = state;
    this.#imaginary = imaginary;
    this.#nodes = nodes;
  }

  /** Undefined when there is none to keep. It needs an open fork, in which the pending pods have their places. */
  static *measure(
    state: ClusterState,
    imaginary: readonly ImaginaryPods[] | undefined,
    nodes: readonly NodeInfo[],
  ): Sliced<KeptRoom | undefined> {
    if (!imaginary?.length) return undefined;
    const room = new KeptRoom(state, imaginary, nodes);
    room.#counts = yield* room.#count([]);
    return room.#counts.some((count) => count > 0) ? room : undefined;
  }

  /**
   * Places an evicted pod as the default scheduler would, on the emptiest node. That is often the one which was added
   * to be kept free, so first-fit would approve removals that cause another launch, for ever.
   */
  place(pod: Pod): NodeInfo | undefined {
    const filter = this.#state.filterFor(pod.shape);
    if (filter.obstacle()) return undefined;
    let best: { info: NodeInfo; share: number } | undefined;
    for (const info of this.#nodes) {
      if (filter.lacksRoom(info) || this.#state.nodes.get(info.name) !== info) continue;
      const share = freeShare(info, pod);
      if ((best === undefined || share > best.share) && !filter.check(info)) best = { info, share };
    }
    if (best) this.#state.place(pod, best.info);
    return best?.info;
  }

  /**
   * As a clause, whose room the fork's changes have taken since it was measured.
   * @param added the nodes that have been simulated since
   */
  *loss(added: readonly NodeInfo[] = []): Sliced<string | undefined> {
    const counts = yield* this.#count(added);
    const loser = this.#imaginary.find((_, index) => (counts[index] ?? 0) < (this.#counts[index] ?? 0));
    return loser && `${describeRef(loser.holder)} would lose room without it`;
  }

  *#count(added: readonly NodeInfo[]): Sliced<number[]> {
    const state = this.#state;
    const counts: number[] = [];
    state.fork();
    const fit = new FirstFit(state, fullestFirst([...this.#nodes, ...added]));
    for (const { pods } of this.#imaginary) counts.push((yield* placeImaginary(pods, fit)).size);
    state.revert();
    return counts;
  }
}
