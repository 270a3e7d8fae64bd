import type { ObjectRef } from "../../api/ref.ts";
import type { Cache } from "../../kube/watches.ts";
import type { ControllerContext, LeaderContext } from "../../runtime/controller.ts";
import type { ReaderOf } from "../../settings/flags.ts";
import type { DrainOptions } from "../drain/decide/options.ts";
import type { NodeDrainer } from "../drain/node-drainer.ts";
import type { Node, Pod } from "../fit/index.ts";
import type { Groups, Instance, NodeGroup } from "../groups/index.ts";
import type { interruptionFlags } from "./flags.ts";

/** What handling interruptions works with, while leader. */
export interface InterruptionDeps
  extends Pick<ControllerContext, "clock" | "log" | "metrics" | "aws">,
    Pick<LeaderContext, "signal" | "kube" | "reporter" | "executor"> {
  readonly options: ReaderOf<typeof interruptionFlags>;
  readonly policy: DrainOptions;
  readonly statusRef: ObjectRef;
  readonly groups: Groups;
  readonly nodes: Cache<Node>;
  readonly pods: Cache<Pod>;
  readonly drainer: NodeDrainer;
  /** Whether, by the latest plan, the node's pods fit on others that are Ready. */
  hasRoom(nodeName: string): boolean;
  /** Whether the node's group may shrink by it. Otherwise AWS is left to launch another. */
  mayShrinkBy(nodeName: string): boolean;
  /** Asks for a loop iteration soon. With `hasDemand`, pods need nodes, so the groups are read afresh. */
  wake(hasDemand?: boolean): void;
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
