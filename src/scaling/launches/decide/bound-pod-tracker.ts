import type { Pod } from "../../fit/index.ts";
import type { LaunchRecord } from "./record.ts";
import { workloadKey } from "./workload-key.ts";

/** Where the pods that launches wait for have been bound. A short-lived pod is over before any plan could see it. */
export class BoundPodTracker {
  /** The names of nodes, by workload key. */
  readonly #nodes = new Map<string, Set<string>>();

  note(pod: Pod, { launches }: LaunchRecord): void {
    if (pod.nodeName === undefined || launches.length === 0) return;
    const key = workloadKey(pod);
    if (isAwaited(key, launches)) this.#nodes.set(key, (this.#nodes.get(key) ?? new Set()).add(pod.nodeName));
  }

  has(key: string, nodeName: string): boolean {
    return this.#nodes.get(key)?.has(nodeName) === true;
  }

  prune({ launches }: LaunchRecord, exists: (nodeName: string) => boolean): void {
    for (const [key, names] of this.#nodes) {
      if (!isAwaited(key, launches)) this.#nodes.delete(key);
      for (const name of names) if (!exists(name)) names.delete(name);
    }
  }
}

function isAwaited(key: string, launches: LaunchRecord["launches"]): boolean {
  return launches.some(({ demands, served }) => demands.includes(key) && !served.includes(key));
}
