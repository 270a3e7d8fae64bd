import type { LimitFunction } from "p-limit";
import type { Term } from "../../../runtime/half.ts";
import type { Baselines } from "../baselines.ts";
import type { BindingWriter } from "../binding-writer.ts";
import type { GateWriter } from "../gate-writer.ts";
import type { NodeRules } from "../node-rules/index.ts";
import type { Scope } from "../scope.ts";
import type { VpcRanges } from "./vpc-ranges.ts";

/** What all target groups share during one term as leader. */
export interface Crew extends Scope {
  readonly term: Term;
  readonly baselines: Baselines;
  readonly bindings: BindingWriter;
  readonly gates: GateWriter;
  readonly rules: NodeRules;
  readonly ranges: VpcRanges;
  /** Limits routine writes, so that they cannot queue at the rate limit ahead of a terminating pod. */
  readonly routine: LimitFunction;
  /** The keys of the groups whose health is being polled. They share one budget of reads. */
  readonly polling: Set<string>;
}
