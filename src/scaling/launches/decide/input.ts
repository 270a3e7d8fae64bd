import type { Remedy } from "../../../changes/problem.ts";
import { digestOf } from "../../../common/digest.ts";
import type { ClusterState, Node } from "../../fit/index.ts";
import type { FailedActivity, NodeGroup, Template } from "../../groups/decide/group.ts";
import type { TaintRules } from "../../groups/decide/taints.ts";
import type { BoundPodTracker } from "./bound-pod-tracker.ts";

/** The flags that decide when a launch has failed, and what follows. */
export interface LaunchOptions {
  readonly maxFruitless: number;
  readonly provisionMs: number;
  readonly startupMs: number;
  readonly backoff: { readonly initialMs: number; readonly maxMs: number; readonly resetMs: number };
  readonly maxUnreadyPercent: number;
  readonly okUnready: number;
  readonly scalesFromZero: boolean;
}

/** When each condition that is being timed was first seen. These are not stored, so a new leader starts them again. */
export type StartTimes = Readonly<Record<string, number>>;

/** What launches are tracked and evaluated against. */
export interface LaunchInput {
  readonly now: number;
  readonly policy: LaunchOptions;
  readonly state: ClusterState;
  readonly groups: readonly NodeGroup[];
  readonly templates: ReadonlyMap<string, readonly Template[]>;
  /** The recent failures of the groups that lack capacity which they should have, newest first. */
  readonly failures: ReadonlyMap<string, readonly FailedActivity[]>;
  /** As a clause, when a read has failed. Nothing is launched, terminated or evaluated meanwhile. */
  readonly stale: string | undefined;
  readonly taintRules: TaintRules;
  /** What a young node still lacks, as a clause. */
  readonly awaited: (node: Node) => string | undefined;
  /** As the previous plan returned them. */
  readonly timers: StartTimes;
  readonly boundPods: Pick<BoundPodTracker, "has">;
}

/** Changes when a group is edited in a way that may fix a failure. Undefined while it has no template. */
export function revisionOf({ templates }: Pick<LaunchInput, "templates">, group: string): string | undefined {
  const inZones = templates.get(group);
  return inZones?.length ? digestOf(inZones.map(({ zone, revision }) => [zone, revision])) : undefined;
}

export const provisionMsOf = (group: NodeGroup, policy: LaunchOptions): number =>
  group.options.maxProvisionMs ?? policy.provisionMs;

/** Something that has just gone wrong with a group, for a Warning on the status ConfigMap and for the metrics. */
export interface ScaleUpFailure {
  readonly reason: "ScaleUpFailed" | "ScaleUpTimedOut" | "FailedToScaleUpGroup";
  readonly message: string;
  readonly remedy: Remedy;
  readonly group: string;
  /** How many nodes did not come. */
  readonly nodes: number;
}
