// A target group's tree: its binding, and each target with its health.

import { type Binding, serviceKeyOf } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import type { LiveTarget, Target } from "../../api/targets.ts";
import { type DesiredTarget, targetKey } from "../../balancing/targets/decide/desired-targets.ts";
import { type BindingReport, inspectBindings, inspectHealth } from "../../balancing/targets/index.ts";
import { isDefined, sortedBy } from "../../common/collections.ts";
import type { BalancingView } from "../session/session.ts";
import { withSiblings } from "./focus.ts";
import { note, type TreeNode } from "./result.ts";

/** None when the endpoints could not be read. */
export async function reportsOn(
  { scope, endpointsUnread }: BalancingView,
  bindings: readonly Binding[],
): Promise<BindingReport[]> {
  if (endpointsUnread) return [];
  const reports = await inspectBindings(scope, withSiblings(scope.caches.bindings.values(), bindings));
  const keys = new Set(bindings.map(keyOf));
  const asked = reports.filter(({ desired }) => keys.has(keyOf(desired.binding)));
  return (await inspectHealth(scope, asked)).map(({ outage, closedGates, ...report }) => ({
    ...report,
    problems: [...report.problems, ...[outage ?? closedGates].filter(isDefined)],
  }));
}

function healthOf(state: string | undefined): TreeNode["health"] {
  if (state === "healthy") return "good";
  return state === "unhealthy" || state === "unused" ? "bad" : "warning";
}

export function targetTree(
  target: Target,
  live: Pick<LiveTarget, "state" | "reason" | "description"> | undefined,
  what?: string,
): TreeNode {
  const why = [live?.reason, live?.description].filter(Boolean).join(": ");
  return {
    kind: "target",
    name: targetKey(target),
    state: live?.state ?? "not registered",
    health: healthOf(live?.state),
    detail: [what, why].filter(Boolean).join(", ") || undefined,
  };
}

const describeDesired = ({ pod, node }: DesiredTarget): string | undefined =>
  pod ? `pod ${pod.name}` : node && `node ${node.name}`;

/** Those that are not healthy come first. */
function targetTrees({ desired, live }: BindingReport): TreeNode[] {
  if (!live) return [note("Its targets could not be read.", "warning")];
  const registered = new Map(live.map((target) => [targetKey(target), target]));
  const desiredKeys = new Set(desired.targets.map(targetKey));
  const trees = [
    ...desired.targets.map((target) => targetTree(target, registered.get(targetKey(target)), describeDesired(target))),
    ...live
      .filter((target) => !desiredKeys.has(targetKey(target)))
      .map((target) => targetTree(target, target, "not an endpoint of this Service")),
  ];
  if (trees.length > 0) return sortedBy(trees, ({ health, name }) => `${Number(health === "good")} ${name}`);
  const supply = desired.binding.spec.targetType === "instance" ? "usable node" : "ready pod";
  return [note(`No targets: Service ${serviceKeyOf(desired.binding)} has no ${supply}.`, "bad")];
}

export function summaryOf(targets: readonly TreeNode[]): Pick<TreeNode, "state" | "health"> {
  const all = targets.filter(({ kind }) => kind === "target");
  const healthy = all.filter(({ health }) => health === "good").length;
  if (all.length === 0) return {};
  return {
    state: `${healthy} of ${all.length} healthy`,
    health: healthy === all.length ? "good" : healthy > 0 ? "warning" : "bad",
  };
}

export function bindingTree(report: BindingReport): TreeNode {
  const { binding } = report.desired;
  const children = targetTrees(report);
  const detail = `Service ${serviceKeyOf(binding)}, port ${binding.spec.serviceRef.port}${binding.isDeleting ? ", being deleted" : ""}`;
  return {
    kind: binding.kind,
    name: keyOf(binding),
    id: binding.spec.targetGroupARN,
    detail,
    ...summaryOf(children),
    children,
  };
}
