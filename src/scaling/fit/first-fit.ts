import type { ClusterState } from "./cluster-state.ts";
import { yieldsToPlacements } from "./filter-failure.ts";
import type { NodeInfo } from "./node-info.ts";
import type { Pod, PodShape } from "./objects.ts";
import type { PodFilter } from "./pod-filter.ts";

interface Cursor {
  /** Every node before this one has refused the shape. */
  next: number;
  /** Those among them that may change their answer as other pods are placed. */
  revisit: NodeInfo[];
}

/**
 * Finds the first node of a list that a pod fits. While pods and nodes are only added, a node that refused a shape
 * refuses it again, so each shape resumes where it stopped and packing costs pods + shapes x nodes.
 * After anything is removed or reverted the searches start afresh.
 */
export class FirstFit {
  readonly #state: ClusterState;
  readonly #nodes: NodeInfo[];
  readonly #cursors = new Map<PodShape, Cursor>();
  #loosenings: number;

  constructor(state: ClusterState, nodes: Iterable<NodeInfo> = []) {
    this.#state = state;
    this.#nodes = [...nodes];
    this.#loosenings = state.loosenings;
  }

  get nodes(): readonly NodeInfo[] {
    return this.#nodes;
  }

  append(info: NodeInfo): void {
    this.#nodes.push(info);
  }

  /** Nodes that are no longer in the cluster are passed over. */
  find(pod: Pod): NodeInfo | undefined {
    const filterFor = this.#state.filterFor(pod.shape);
    if (filterFor.obstacle()) return undefined;
    const cursor = this.#cursorOf(pod.shape);
    const revisited = revisit(cursor, filterFor);
    if (revisited) return revisited;
    for (; cursor.next < this.#nodes.length; cursor.next += 1) {
      const info = this.#nodes[cursor.next];
      if (info === undefined || filterFor.lacksRoom(info) || this.#state.nodes.get(info.name) !== info) continue;
      const failure = filterFor.check(info);
      if (failure === undefined) return info;
      if (yieldsToPlacements(failure)) cursor.revisit.push(info);
    }
    return undefined;
  }

  /** Finds a node for the pod and places it there. */
  place(pod: Pod): NodeInfo | undefined {
    const info = this.find(pod);
    if (info) this.#state.place(pod, info);
    return info;
  }

  #cursorOf(shape: PodShape): Cursor {
    if (this.#loosenings !== this.#state.loosenings) {
      this.#loosenings = this.#state.loosenings;
      this.#cursors.clear();
    }
    let cursor = this.#cursors.get(shape);
    if (cursor === undefined) {
      cursor = { next: 0, revisit: [] };
      this.#cursors.set(shape, cursor);
    }
    return cursor;
  }
}

/** Also drops the nodes that have filled up meanwhile. */
function revisit(cursor: Cursor, filterFor: PodFilter): NodeInfo | undefined {
  const nodes = cursor.revisit;
  let kept = 0;
  let found: NodeInfo | undefined;
  let visited = 0;
  for (; visited < nodes.length && found === undefined; visited += 1) {
    const info = nodes[visited];
    if (info === undefined || filterFor.lacksRoom(info)) continue;
    const failure = filterFor.check(info);
    if (failure === undefined) found = info;
    if (failure === undefined || yieldsToPlacements(failure)) nodes[kept++] = info;
  }
  if (kept < visited) nodes.splice(kept, visited - kept);
  return found;
}
