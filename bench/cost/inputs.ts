// What a run is given: instance types with their prices, and a day's demand.

export interface PricedType {
  readonly name: string;
  readonly cpus: number;
  readonly memoryMiB: number;
  /** Before DaemonSets. */
  readonly allocatable: Requests & { readonly pods: number };
  readonly hourly: number;
}

export interface Requests {
  readonly cpuMilli: number;
  readonly memoryMiB: number;
}

export interface Workload extends Requests {
  readonly name: string;
  readonly kind: "Deployment" | "Job";
  /** A Deployment that never has more than one replica. */
  readonly isLone: boolean;
}

export interface TraceEvent {
  readonly second: number;
  readonly workload: Workload;
  /** A Job starts with 1 and ends with 0. */
  readonly replicas: number | "rollout";
}

export const traceNames = ["services", "batch"] as const;
export type TraceName = (typeof traceNames)[number];

export interface Inputs {
  readonly types: readonly PricedType[];
  /** In order of time. */
  readonly events: readonly TraceEvent[];
}

export const hourSeconds = 3600;
/** A day's trace has two hours of warm-up, and then these. */
export const measuredHours = { from: 2, to: 26 };

export const families = ["c6a", "m6a", "r6a"] as const;
export const cpusBySize = {
  large: 2,
  xlarge: 4,
  "2xlarge": 8,
  "4xlarge": 16,
  "8xlarge": 32,
  "12xlarge": 48,
  "16xlarge": 64,
};

/** The type of a side that has one group. */
export const soleTypes: Record<TraceName, string> = { services: "m6a.4xlarge", batch: "m6a.12xlarge" };

/** Together they take 200m and 300 MiB of each node. */
export const daemonSets = { count: 4, cpuMilli: 50, memoryMiB: 75 };

/** In seconds. Only a pod that is evicted takes time to stop: the trace says when the others are gone. */
export const timings = { boot: 60, podStart: 5, evictedPodStop: 30, rolloutBatch: 30 };

/** An instance type's network interfaces, and the addresses of each, which set its limit on pods. */
export function networkOf(cpus: number): { interfaces: number; addressesPerInterface: number } {
  if (cpus <= 2) return { interfaces: 3, addressesPerInterface: 10 };
  if (cpus <= 8) return { interfaces: 4, addressesPerInterface: 15 };
  return cpus <= 48 ? { interfaces: 8, addressesPerInterface: 30 } : { interfaces: 15, addressesPerInterface: 50 };
}

/** What takes the demand from what it was after one second to what it is at another, all at once and with no rollout. */
export function changesBetween(events: readonly TraceEvent[], after: number, second: number): TraceEvent[] {
  const replicasAt = (time: number): Map<Workload, number> =>
    new Map(
      events.flatMap((event) =>
        event.second <= time && event.replicas !== "rollout" ? [[event.workload, event.replicas] as const] : [],
      ),
    );
  const before = replicasAt(after);
  return [...replicasAt(second)]
    .map(([workload, replicas]) => ({ second, workload, replicas, growth: replicas - (before.get(workload) ?? 0) }))
    .filter(({ growth }) => growth !== 0)
    .sort((a, b) => Math.sign(a.growth) - Math.sign(b.growth));
}

/** The events from one hour to another, led by those that set the demand as it is at the first. */
export function excerpt(events: readonly TraceEvent[], fromHour: number, toHour: number): TraceEvent[] {
  const [from, to] = [fromHour * hourSeconds, toHour * hourSeconds];
  return [...changesBetween(events, -1, from), ...events.filter(({ second }) => second > from && second < to)];
}
