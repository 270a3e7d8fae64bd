// One meter serves every side and kind of run. It sees only the trace, the pods and the instances.
import { z } from "zod";
import { hasCondition } from "../../sandbox/kubelets/pod-status.ts";
import type { Pod } from "../../src/api/wire.ts";
import type { Clock } from "../../src/common/clock.ts";
import { Counter } from "../../src/common/counter.ts";
import { linearBound } from "../../src/scaling/prices/decide/bound.ts";
import { isEvicted, workloadLabel } from "./demand.ts";
import { daemonSets, hourSeconds, type PricedType, type TraceEvent, type Workload } from "./inputs.ts";

/** Each is a running total, so what happened in a period is the difference of two readings. */
export const readingSchema = z.object({
  bill: z.number(),
  bound: z.number(),
  launches: z.number(),
  evictions: z.number(),
  /** Replacements of evicted pods for which the scheduler found no room. */
  stranded: z.number(),
  /** Pods that the trace asked for, and the time until they were bound to a node. */
  newPods: z.number(),
  waitSeconds: z.number(),
  loneDownSeconds: z.number(),
});
export type Reading = z.infer<typeof readingSchema>;

export function difference(later: Reading, earlier: Reading): Reading {
  const result = { ...later };
  for (const key of readingSchema.keyof().options) result[key] -= earlier[key];
  return result;
}

export interface SeenPod {
  readonly name: string;
  readonly workload: string;
  readonly node: string | undefined;
  readonly isUnschedulable: boolean;
  readonly isReady: boolean;
  readonly isStopping: boolean;
  /** It has been evicted or preempted, or released from its ReplicaSet so that another takes its place. */
  readonly isDisrupted: boolean;
}

export function seePod(pod: Pod): SeenPod {
  const { name, labels = {}, ownerReferences = [], deletionTimestamp } = pod.metadata;
  const isReleased = !("pod-template-hash" in labels) && ownerReferences[0]?.kind !== "Job";
  return {
    name,
    workload: labels[workloadLabel] ?? "",
    node: pod.spec?.nodeName,
    isUnschedulable: pod.status?.conditions?.some(({ reason }) => reason === "Unschedulable") ?? false,
    isReady: hasCondition(pod, "Ready") && !deletionTimestamp,
    isStopping: deletionTimestamp !== undefined,
    isDisrupted: isReleased || isEvicted(pod),
  };
}

/** The hourly cost of the fractions of instances that would hold these replicas. */
export function boundOf(types: readonly PricedType[], replicas: ReadonlyMap<Workload, number>): number {
  const demand = { cpu: 0, memory: 0, pods: 0 };
  for (const [{ cpuMilli, memoryMiB }, count] of replicas) {
    demand.cpu += cpuMilli * count;
    demand.memory += memoryMiB * count;
    demand.pods += count;
  }
  const { count, cpuMilli, memoryMiB } = daemonSets;
  const offers = types.map(({ hourly, allocatable: all }) => ({
    hourly,
    room: { cpu: all.cpuMilli - count * cpuMilli, memory: all.memoryMiB - count * memoryMiB, pods: all.pods - count },
  }));
  return linearBound(offers, demand)?.hourly ?? Number.NaN;
}

interface Tracked {
  pod: SeenPod;
  readonly isReplacement: boolean;
  wasStranded: boolean;
  wasCounted: boolean;
}

export class Meter {
  /** What the instances cost now, and the bound on that. */
  readonly hourly = { bill: 0, bound: 0 };
  readonly #clock: Pick<Clock, "now">;
  readonly #types: readonly PricedType[];
  readonly #total: Reading = {
    ...{ bill: 0, bound: 0, launches: 0, evictions: 0 },
    ...{ stranded: 0, newPods: 0, waitSeconds: 0, loneDownSeconds: 0 },
  };
  readonly #instances = new Map<string, PricedType>();
  readonly #replicas = new Map<Workload, number>();
  readonly #pods = new Map<string, Tracked>();
  readonly #waiting = new Set<string>();
  /** These go by the workload's name. */
  readonly #owed = new Map<string, number>();
  readonly #ready = new Counter<string>();
  readonly #lone = new Set<string>();
  readonly #down = new Set<string>();
  #at: number;

  constructor(clock: Pick<Clock, "now">, types: readonly PricedType[]) {
    this.#clock = clock;
    this.#types = types;
    this.#at = clock.now();
  }

  get instanceTypes(): string[] {
    return [...this.#instances.values()].map(({ name }) => name);
  }

  /** Each workload has the pods that the trace asks for, all of them Ready, and no other. */
  get isServed(): boolean {
    const wanted = [...this.#replicas];
    const total = wanted.reduce((sum, [, count]) => sum + count, 0);
    return this.#pods.size === total && wanted.every(([{ name }, count]) => this.#ready.get(name) === count);
  }

  read(): Reading {
    this.#accrue();
    return { ...this.#total };
  }

  demanded({ workload, replicas }: TraceEvent): void {
    if (replicas === "rollout") return;
    this.#accrue();
    // A workload that shrinks may never replace what it has just lost.
    if (replicas < (this.#replicas.get(workload) ?? 0)) this.#owed.delete(workload.name);
    if (workload.isLone) this.#lone.add(workload.name);
    if (replicas > 0) this.#replicas.set(workload, replicas);
    else this.#replicas.delete(workload);
    this.hourly.bound = boundOf(this.#types, this.#replicas);
  }

  launched(id: string, typeName: string): void {
    const type = this.#types.find(({ name }) => name === typeName);
    if (!type) throw new Error(`Instance ${id} is of type ${typeName}, which has no price.`);
    this.#accrue();
    this.#instances.set(id, type);
    this.#total.launches += 1;
    this.#reprice();
  }

  /** The pods that still ran on its node count as evicted. */
  terminated(id: string, node: string | undefined): void {
    this.#accrue();
    if (!this.#instances.delete(id)) return;
    this.#reprice();
    for (const tracked of this.#pods.values()) {
      if (node !== undefined && tracked.pod.node === node && !tracked.pod.isStopping) this.#countEviction(tracked);
    }
  }

  readonly observePod = (now: SeenPod | undefined, before: SeenPod | undefined): void => {
    this.#accrue();
    if (now) this.#track(now);
    else if (before) {
      this.#pods.delete(before.name);
      this.#waiting.delete(before.name);
    }
    const { workload = "" } = now ?? before ?? {};
    const change = Number(now?.isReady ?? false) - Number(before?.isReady ?? false);
    if (change === 0) return;
    if (this.#ready.add(workload, change) > 0) this.#down.delete(workload);
    else if (this.#lone.has(workload)) this.#down.add(workload);
  };

  #track(pod: SeenPod): void {
    const tracked = this.#pods.get(pod.name) ?? this.#admit(pod);
    tracked.pod = pod;
    if (pod.node !== undefined) this.#waiting.delete(pod.name);
    if (pod.isDisrupted) this.#countEviction(tracked);
    if (pod.isUnschedulable && tracked.isReplacement && !tracked.wasStranded) {
      tracked.wasStranded = true;
      this.#total.stranded += 1;
    }
  }

  #admit(pod: SeenPod): Tracked {
    const owed = this.#owed.get(pod.workload) ?? 0;
    if (owed > 0) this.#owed.set(pod.workload, owed - 1);
    else {
      this.#total.newPods += 1;
      this.#waiting.add(pod.name);
    }
    const tracked = { pod, isReplacement: owed > 0, wasStranded: false, wasCounted: false };
    this.#pods.set(pod.name, tracked);
    return tracked;
  }

  #countEviction(tracked: Tracked): void {
    if (tracked.wasCounted) return;
    tracked.wasCounted = true;
    this.#total.evictions += 1;
    this.#owed.set(tracked.pod.workload, (this.#owed.get(tracked.pod.workload) ?? 0) + 1);
  }

  #reprice(): void {
    this.hourly.bill = [...this.#instances.values()].reduce((sum, { hourly }) => sum + hourly, 0);
  }

  #accrue(): void {
    const now = this.#clock.now();
    const seconds = (now - this.#at) / 1000;
    this.#at = now;
    this.#total.bill += (this.hourly.bill * seconds) / hourSeconds;
    this.#total.bound += (this.hourly.bound * seconds) / hourSeconds;
    this.#total.waitSeconds += this.#waiting.size * seconds;
    this.#total.loneDownSeconds += this.#down.size * seconds;
  }
}
