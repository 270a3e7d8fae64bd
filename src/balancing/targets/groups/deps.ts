import type { LimitFunction } from "p-limit";
import type { LeaderContext } from "../../../runtime/controller.ts";
import type { Baselines } from "../baselines.ts";
import type { BindingWriter } from "../binding-writer.ts";
import type { TargetsDeps } from "../deps.ts";
import type { GateWriter } from "../gate-writer.ts";
import type { Handover } from "../handover.ts";
import type { HealthMonitor } from "../health/monitor.ts";
import type { NodeRuleReconciler } from "../node-rules/index.ts";
import type { VpcRanges } from "./vpc-ranges.ts";

/** What all target groups share while this replica is the leader. */
export interface LeaderDeps extends TargetsDeps {
  readonly leader: LeaderContext;
  readonly baselines: Baselines;
  readonly handover: Handover;
  readonly bindings: BindingWriter;
  readonly gates: GateWriter;
  readonly monitor: HealthMonitor;
  readonly rules: NodeRuleReconciler;
  readonly ranges: VpcRanges;
  /** Limits routine writes, so that they cannot queue at the rate limit ahead of a terminating pod. */
  readonly routine: LimitFunction;
  /** The keys of the groups whose health is being polled. They share one budget of reads. */
  readonly polling: Set<string>;
}
