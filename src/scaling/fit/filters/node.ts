import type { FilterFailure } from "../filter-failure.ts";
import { tolerates, unmetNodeRule, untoleratedTaint } from "../matching.ts";
import type { NodeInfo } from "../node-info.ts";
import type { HostPort, NodeConstraints, NodeShape, Resources, Taint } from "../objects.ts";

const cordon: Taint = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };
const cordoned: FilterFailure = { reason: "cordoned" };

/** The scheduler's NodeUnschedulable, TaintToleration and NodeAffinity. */
export function checkNodeRules(rules: NodeConstraints, node: NodeShape): FilterFailure | undefined {
  if (node.unschedulable && !tolerates(rules.tolerations, cordon)) return cordoned;
  const taint = untoleratedTaint(rules, node);
  if (taint) return { reason: "taint", taint };
  const unmet = unmetNodeRule(rules, node);
  return unmet && { reason: "nodeAffinity", unmet };
}

const anyAddress = "0.0.0.0";

function overlap(a: HostPort, b: HostPort): boolean {
  if (a.port !== b.port || a.protocol !== b.protocol) return false;
  return a.address === b.address || a.address === anyAddress || b.address === anyAddress;
}

/** The scheduler's NodePorts. */
export function checkHostPorts(ports: readonly HostPort[], info: NodeInfo): FilterFailure | undefined {
  for (const port of ports) {
    for (const { shape } of info.podsWithPorts) {
      if (shape.hostPorts.some((taken) => overlap(port, taken))) return { reason: "hostPort", port };
    }
  }
  return undefined;
}

const podLimit: FilterFailure = { reason: "resource", resource: "pods", wanted: 1, free: 0 };

/** The scheduler's NodeResourcesFit. What a pod does not request cannot refuse it, even on an overcommitted node. */
export function checkResources(requests: Resources, info: NodeInfo): FilterFailure | undefined {
  if (info.pods.length >= info.podLimit) return podLimit;
  for (const resource in requests) {
    const wanted = requests[resource] ?? 0;
    const free = info.free(resource);
    if (wanted > 0 && wanted > free) return { reason: "resource", resource, wanted, free: Math.max(0, free) };
  }
  return undefined;
}
