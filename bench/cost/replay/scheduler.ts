// A model of kube-scheduler for pods that ask for resources alone. It shares no code with the autoscaler's.
import { Dice } from "../../../sandbox/dice.ts";
import { milliValue, wholeValue } from "../../../src/api/quantity.ts";
import { keyOf } from "../../../src/api/ref.ts";
import type { Node, Pod } from "../../../src/api/wire.ts";
import { Counter } from "../../../src/common/counter.ts";
import type { RunOptions } from "../sides.ts";
import { coalesced, type Store } from "./store.ts";

interface Amounts {
  cpu: number;
  memory: number;
  pods: number;
}

interface Host {
  node: Node;
  readonly allocatable: Amounts;
  readonly used: Amounts;
  readonly replicas: Counter<string>;
}

function amountsOf({ cpu, memory, pods = "1" }: Record<string, string> = {}): Amounts {
  return { cpu: milliValue(cpu) ?? 0, memory: wholeValue(memory) ?? 0, pods: Number(pods) };
}

const requestsOf = ({ spec }: Pod): Amounts => amountsOf(spec?.containers[0]?.resources?.requests);
/** The default constraints spread the pods of a ReplicaSet, and not those of a Job. */
const replicaSetOf = ({ metadata }: Pod): string | undefined =>
  metadata.ownerReferences?.find(({ kind, controller }) => controller && kind === "ReplicaSet")?.name;
const hasTaint = ({ node }: Host, effect: string): boolean =>
  node.spec?.taints?.some((taint) => taint.effect === effect) ?? false;

function fits(host: Host, { cpu, memory }: Amounts): boolean {
  const { node, allocatable, used } = host;
  const hasRoom = used.cpu + cpu <= allocatable.cpu && used.memory + memory <= allocatable.memory;
  return hasRoom && used.pods < allocatable.pods && !node.spec?.unschedulable && !hasTaint(host, "NoSchedule");
}

/** Scores as the default profile does: resources and their balance once, spreading twice, soft taints three times. */
export class Scheduler {
  readonly #store: Store;
  readonly #scoring: RunOptions["scoring"];
  readonly #dice = new Dice("scheduler");
  readonly #hosts = new Map<string, Host>();
  readonly #pending = new Map<string, Pod>();
  readonly #replicas = new Counter<string>();

  constructor(store: Store, scoring: RunOptions["scoring"]) {
    this.#store = store;
    this.#scoring = scoring;
    const retry = coalesced(() => {
      for (const pod of [...this.#pending.values()]) this.#schedule(pod);
    });
    store.nodes.onChange((node, before) => {
      if (node) this.#follow(node);
      else this.#hosts.delete(before?.metadata.name ?? "");
      retry();
    });
    store.pods.onChange((now, before) => {
      if (before) this.#count(before, -1);
      if (now) this.#count(now, 1);
      if (!now || !before) retry();
    });
  }

  #follow(node: Node): void {
    const used = { cpu: 0, memory: 0, pods: 0 };
    const empty = { allocatable: amountsOf(node.status?.allocatable), used, replicas: new Counter<string>() };
    this.#hosts.set(node.metadata.name, { ...(this.#hosts.get(node.metadata.name) ?? empty), node });
  }

  #count(pod: Pod, change: 1 | -1): void {
    const { nodeName } = pod.spec ?? {};
    if (nodeName === undefined) {
      if (change > 0) this.#pending.set(keyOf(pod.metadata), pod);
      else this.#pending.delete(keyOf(pod.metadata));
      return;
    }
    const host = this.#hosts.get(nodeName);
    const requests = requestsOf(pod);
    if (host)
      for (const resource of ["cpu", "memory", "pods"] as const) host.used[resource] += change * requests[resource];
    const set = pod.metadata.deletionTimestamp ? undefined : replicaSetOf(pod);
    if (set !== undefined) for (const counter of [this.#replicas, host?.replicas]) counter?.add(set, change);
  }

  #schedule(pod: Pod): void {
    const requests = requestsOf(pod);
    const feasible = [...this.#hosts.values()].filter((host) => fits(host, requests));
    if (feasible.length === 0) {
      const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }];
      if (!pod.status) this.#store.pods.put({ ...pod, status: { phase: "Pending", conditions } });
      return;
    }
    const spread = this.#spreadScores(pod, feasible);
    const scores = feasible.map(
      (host, at) =>
        this.#resourceScore(host, requests) + 2 * (spread[at] ?? 0) + (hasTaint(host, "PreferNoSchedule") ? 0 : 300),
    );
    const best = Math.max(...scores);
    const { name: nodeName } = this.#dice.pick(...feasible.filter((_, at) => scores[at] === best)).node.metadata;
    this.#store.pods.put({ ...pod, spec: pod.spec && { ...pod.spec, nodeName }, status: { phase: "Pending" } });
  }

  #resourceScore({ allocatable, used }: Host, requests: Amounts): number {
    const cpu = (used.cpu + requests.cpu) / allocatable.cpu;
    const memory = (used.memory + requests.memory) / allocatable.memory;
    const percent = (share: number): number =>
      Math.floor(100 * (this.#scoring === "MostAllocated" ? share : 1 - share));
    return Math.floor((percent(cpu) + percent(memory)) / 2) + Math.floor(100 - 50 * Math.abs(cpu - memory));
  }

  /** The default constraints have a `maxSkew` of 3 for nodes and 5 for zones. The one zone's share is the same for all. */
  #spreadScores(pod: Pod, feasible: readonly Host[]): number[] {
    const set = replicaSetOf(pod);
    if (set === undefined) return [];
    const ofZone = this.#replicas.get(set) * Math.log(3) + 4;
    const crowding = feasible.map(({ replicas }) =>
      Math.round(replicas.get(set) * Math.log(feasible.length + 2) + 2 + ofZone),
    );
    const [least, most] = [Math.min(...crowding), Math.max(...crowding)];
    return crowding.map((each) => Math.floor((100 * (most + least - each)) / most));
  }
}
