import { pods } from "../../api/resources.ts";
import type { Reporter } from "../../changes/reporter.ts";
import type { Clock } from "../../common/clock.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { ScaleDownOptions } from "../down/decide/options.ts";
import type { ScaleDownMetrics } from "../down/metrics.ts";
import { type ClusterState, type Node, type Pod, trimPod } from "../fit/index.ts";
import type { Workloads } from "./decide/workloads.ts";
import type { Evictor } from "./evictor.ts";
import type { TargetDrainer } from "./target-drainer.ts";

/** What emptying one node works with, whoever decided on it. */
export interface Drain {
  /** As it was when the drain began. */
  readonly node: Node;
  /** Completes "evicted, as ...". */
  readonly why: string;
  readonly policy: ScaleDownOptions;
  readonly state: Pick<ClusterState, "storage" | "realNodes">;
  readonly workloads: Workloads;
  readonly kube: KubeClient;
  readonly clock: Clock;
  readonly reporter: Reporter;
  readonly metrics: ScaleDownMetrics;
  readonly evictor: Evictor;
  readonly targets: TargetDrainer;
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

/** Asks the API server rather than a cache, which may not show the last pod that was bound. */
export async function readPods({ kube, node, targets, signal }: Drain): Promise<Pod[]> {
  const listed = await kube.list(pods, { fieldSelector: `spec.nodeName=${node.name}`, signal });
  targets.notePods(listed);
  return listed.map(trimPod);
}
