// Where the default scheduler would put a pod. It spreads pods over the emptiest nodes, where first-fit packs them.
import { labelValue } from "../../api/selector.ts";
import { hostnameLabel } from "../../api/well-known.ts";
import { Counter } from "../../common/counter.ts";
import { type ClusterState, type NodeInfo, type Pod, tolerates } from "./index.ts";

/** The scheduler too scores only some of the nodes that fit. */
const mostScored = 16;
/** The weights of its plugins, beside 1 each for free room and for the balance of CPU and memory. */
const [spreadWeight, taintWeight] = [2, 3];
/** Without constraints of its own, a replica is spread over nodes with a `maxSkew` of 3. */
const defaultSkew = 3;

/** How many replicas of the pod's workload are in the node's domain of a topology key. */
export type PeerCount = (pod: Pod, key: string, info: NodeInfo) => number;

export const domainOf = ({ name, node }: NodeInfo, key: string): string | undefined =>
  key === hostnameLabel ? name : labelValue(node.labels, key);

function roomScore(info: NodeInfo, { shape: { requests } }: Pod): number {
  const cpu = (info.freeCpu - (requests.cpu ?? 0)) / (info.node.allocatable.cpu || 1);
  const memory = (info.freeMemory - (requests.memory ?? 0)) / (info.node.allocatable.memory || 1);
  return (cpu + memory) / 2 + 1 - Math.abs(cpu - memory) / 2;
}

function spreadScores(pod: Pod, nodes: readonly NodeInfo[], peers: PeerCount): number[] {
  const { softSpread } = pod.traits;
  const isReplica = pod.owner !== undefined && pod.owner.kind !== "Job";
  const keys = softSpread ?? (isReplica && pod.shape.spread.length === 0 ? [hostnameLabel] : []);
  const weight = Math.log(nodes.length + 2);
  const crowding = nodes.map((info) =>
    keys.reduce((sum, key) => sum + peers(pod, key, info) * weight + (softSpread ? 0 : defaultSkew - 1), 0),
  );
  const [least, most] = [Math.min(...crowding), Math.max(...crowding)];
  return crowding.map((each) => (most > 0 ? (most + least - each) / most : 1));
}

const isShunned = ({ shape }: Pod, { node }: NodeInfo): boolean =>
  node.taints.some((taint) => taint.effect === "PreferNoSchedule" && !tolerates(shape.nodeRules.tolerations, taint));

/** The nodes that evicted pods may land on, the one with the most free CPU first. */
export class Destinations {
  readonly nodes: readonly NodeInfo[];
  readonly #state: ClusterState;
  /** As it was when they were sorted. No node has more later. */
  readonly #freeCpu: readonly number[];
  readonly #owners = new Map<NodeInfo, Counter<string | undefined>>();

  constructor(state: ClusterState, nodes: readonly NodeInfo[]) {
    this.#state = state;
    this.nodes = [...nodes].sort((a, b) => b.freeCpu - a.freeCpu);
    this.#freeCpu = this.nodes.map(({ freeCpu }) => freeCpu);
  }

  /** The pods that really run on the node, by the UID of their controller. */
  ownersOn(info: NodeInfo): Counter<string | undefined> {
    let owners = this.#owners.get(info);
    if (owners === undefined) {
      owners = new Counter();
      for (const { nodeName, owner } of info.pods) if (nodeName === info.name) owners.add(owner?.uid);
      this.#owners.set(info, owners);
    }
    return owners;
  }

  /** @param added new nodes, beside those that stay */
  best(pod: Pod, added: readonly NodeInfo[], closed: readonly NodeInfo[], peers: PeerCount): NodeInfo | undefined {
    const filter = this.#state.filterFor(pod.shape);
    if (filter.obstacle()) return undefined;
    const fitting = added.filter((info) => !filter.lacksRoom(info) && !filter.check(info));
    const [cpu, most] = [pod.shape.requests.cpu || Number.NEGATIVE_INFINITY, fitting.length + mostScored];
    for (let at = 0; at < this.nodes.length && fitting.length < most && cpu <= (this.#freeCpu[at] ?? 0); at += 1) {
      const info = this.nodes[at];
      if (info && !filter.lacksRoom(info) && !closed.includes(info) && !filter.check(info)) fitting.push(info);
    }
    if (fitting.length < 2) return fitting[0];
    const spread = spreadScores(pod, fitting, peers);
    const scores = fitting.map(
      (info, at) => roomScore(info, pod) + spreadWeight * (spread[at] ?? 0) - (isShunned(pod, info) ? taintWeight : 0),
    );
    return fitting[scores.indexOf(Math.max(...scores))];
  }
}
