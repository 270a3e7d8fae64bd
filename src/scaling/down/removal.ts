import { pods } from "../../api/resources.ts";
import type { Reporter } from "../../changes/reporter.ts";
import { type Clock, seconds, sleep } from "../../common/clock.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type ClusterState, type Node, type Pod, trimPod } from "../fit/index.ts";
import type { PodContext } from "./decide/blockers.ts";
import type { Policy } from "./decide/policy.ts";
import { type Occupants, sortOccupants } from "./decide/recheck.ts";
import type { Candidate } from "./decide/survey.ts";
import type { Workloads } from "./decide/workloads.ts";
import type { Evictor } from "./evictor.ts";
import type { Exit } from "./exit.ts";
import type { ScaleDownMetrics } from "./metrics.ts";

/** What emptying one node works with, whoever decided on it. */
export interface Drain {
  /** As it was when the drain began. */
  readonly node: Node;
  /** Completes "evicted, as ...". */
  readonly why: string;
  readonly policy: Policy;
  readonly state: Pick<ClusterState, "storage" | "realNodes">;
  readonly workloads: Workloads;
  readonly kube: KubeClient;
  readonly clock: Clock;
  readonly reporter: Reporter;
  readonly metrics: ScaleDownMetrics;
  readonly evictor: Evictor;
  readonly exit: Exit;
  /** Aborts when the term ends. The node is then left as it is, for the next leader. */
  readonly signal: AbortSignal;
  /** Set when the node goes whatever Ballast does. It tells whether the pods have room elsewhere yet. */
  readonly hasRoom?: () => boolean;
  /** These two are set for a scale-down. Each gives a clause: its pods no longer fit elsewhere, or it is annotated. */
  readonly lackOfRoom?: () => string | undefined;
  readonly exemption?: () => string | undefined;
  /** Set when time is short. By then every pod is to have stopped, served by another or not. */
  readonly cutoff?: number;
}

/** What the steps of one node's removal work with. */
export interface Removal extends Drain {
  readonly candidate: Candidate;
  readonly expendableBelow: number;
  /** The Node as the cache shows it now. */
  cached(): Node | undefined;
  /** Why nothing may be removed just now. It may pass. */
  hold(): string | undefined;
  /** Why, by the loop's latest pass, this node must stay. */
  objection(): string | undefined;

  terminate(): Promise<void>;
}

/** The node turned out to be needed. Nothing failed. The message is a clause. */
export class Reprieve extends Error {
  override readonly name = "Reprieve";
}

export const podContextOf = ({ policy, workloads, clock }: Drain): PodContext => ({
  policy,
  workloads,
  now: clock.now(),
});

/** Asks the API server rather than a cache, which may not show the last pod that was bound. */
export async function readPods({ kube, node, exit, signal }: Drain): Promise<Pod[]> {
  const listed = await kube.list(pods, { fieldSelector: `spec.nodeName=${node.name}`, signal });
  exit.notePods(listed);
  return listed.map(trimPod);
}

export async function readOccupants(removal: Removal): Promise<Occupants> {
  const { candidate, expendableBelow } = removal;
  const occupants = sortOccupants(await readPods(removal), candidate.tenants, {
    ...podContextOf(removal),
    expendableBelow,
  });
  if (occupants.objection !== undefined) throw new Reprieve(occupants.objection);
  return occupants;
}

export async function pause({ clock, signal }: Pick<Drain, "clock" | "signal">, ms: number): Promise<void> {
  await sleep(clock, ms, signal);
  signal.throwIfAborted();
}

/** Looks every second. False when `limitMs` has passed without the condition holding. */
export async function waitUntil(
  removal: Pick<Drain, "clock" | "signal">,
  limitMs: number,
  holds: () => boolean | Promise<boolean>,
): Promise<boolean> {
  const deadline = removal.clock.now() + limitMs;
  while (!(await holds())) {
    const leftMs = deadline - removal.clock.now();
    if (leftMs <= 0) return false;
    await pause(removal, Math.min(seconds(1), leftMs));
  }
  return true;
}
