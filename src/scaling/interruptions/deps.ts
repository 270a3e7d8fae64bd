import type { ObjectRef } from "../../api/ref.ts";
import type { Cache } from "../../kube/watches.ts";
import type { ControllerContext, LeaderContext } from "../../runtime/controller.ts";
import type { ScaleDownController } from "../down/index.ts";
import type { Node, Pod } from "../fit/index.ts";
import type { ScalingOptions } from "../flags.ts";
import type { Groups, Instance, NodeGroup } from "../groups/index.ts";

/** What handling interruptions works with, during one term. */
export interface InterruptionDeps {
  readonly context: Pick<ControllerContext, "clock" | "log" | "metrics" | "aws">;
  readonly term: LeaderContext;
  readonly options: ScalingOptions;
  readonly statusRef: ObjectRef;
  readonly groups: Groups;
  readonly nodes: Cache<Node>;
  readonly pods: Cache<Pod>;
  readonly removals: ScaleDownController["removals"];
  /** Whether, by the latest pass, the node's pods fit on others that are Ready. */
  hasRoom(nodeName: string): boolean;
  /** Asks for a pass now, which buys what an interrupted node's pods will need. */
  wake(): void;
}

export interface Membership {
  readonly group: string;
  readonly instance: Instance;
}

export function membershipOf(groups: readonly NodeGroup[], instanceId: string | undefined): Membership | undefined {
  for (const { name, instances } of groups) {
    const instance = instances.find(({ id }) => id === instanceId);
    if (instance) return { group: name, instance };
  }
  return undefined;
}
