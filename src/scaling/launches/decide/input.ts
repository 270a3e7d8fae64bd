import { digestOf } from "../../../common/digest.ts";
import type { NodeGroup } from "../../groups/decide/group.ts";
import type { ScaleUpInput } from "../../up/decide/input.ts";
import type { ScaleUpOptions } from "../../up/decide/options.ts";

/** Changes when a group is edited in a way that may mend a failure. Undefined while it has no template. */
export function revisionOf({ templates }: Pick<ScaleUpInput, "templates">, group: string): string | undefined {
  const inZones = templates.get(group);
  return inZones?.length ? digestOf(inZones.map(({ zone, revision }) => [zone, revision])) : undefined;
}

export const provisionMsOf = (group: NodeGroup, policy: ScaleUpOptions): number =>
  group.options.maxProvisionMs ?? policy.provisionMs;

/** Something that has just gone wrong with a group, for a Warning on the status ConfigMap and for the metrics. */
export interface ScaleUpFailure {
  readonly reason: "ScaleUpFailed" | "ScaleUpTimedOut" | "FailedToScaleUpGroup";
  readonly message: string;
  readonly group: string;
  /** How many nodes did not come. */
  readonly nodes: number;
}

export interface BackoffPolicy {
  readonly initialMs: number;
  readonly maxMs: number;
  readonly resetMs: number;
}
