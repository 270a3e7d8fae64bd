import type { Binding } from "../../api/binding.ts";
import type { ObjectRef } from "../../api/ref.ts";
import { leases, refTo } from "../../api/resources.ts";
import type { Cache, Index } from "../../kube/watches.ts";
import type { ControllerContext } from "../../runtime/controller.ts";
import type { BalancingSettings } from "../model/flags.ts";
import { stackKey, stackOfLabels } from "../model/stack-id.ts";
import type { StackObjects } from "./objects.ts";

/** What every replica knows of the cluster's load balancers, leading or not. */
export interface BalancingDeps {
  readonly context: ControllerContext;
  readonly settings: BalancingSettings;
  readonly vpcId: string;
  readonly objects: StackObjects;
  readonly bindings: Cache<Binding>;
  readonly bindingsByStack: Index<Binding>;
}

export function indexByStack(bindings: Cache<Binding>): Index<Binding> {
  return bindings.index(({ labels }) => {
    const stack = stackOfLabels(labels);
    return stack ? [stackKey(stack)] : [];
  });
}

/** The controller's Lease, which is the subject of Events and changes that no object is left for. */
export function leaseRef({ settings, context }: Pick<BalancingDeps, "settings" | "context">): ObjectRef {
  return refTo(leases, {
    namespace: settings.flag("leader-election-namespace") ?? context.namespace,
    name: settings.flag("leader-election-id"),
  });
}
