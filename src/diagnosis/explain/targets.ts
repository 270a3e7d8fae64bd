// A target group's branch: its binding, and each target with its health.

import { type Binding, serviceKeyOf } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import type { LiveTarget, Target } from "../../api/targets.ts";
import { type DesiredTarget, targetKey } from "../../balancing/targets/decide/desired-targets.ts";
import { type BindingReport, inspectBindings } from "../../balancing/targets/index.ts";
import { sortedBy } from "../../common/collections.ts";
import type { Balancing } from "../session/session.ts";
import { type Branch, note } from "./explanation.ts";
import { withSiblings } from "./focus.ts";

/** None when the endpoints could not be read. */
export async function reportsOn(
  { scope, endpointsUnread }: Balancing,
  bindings: readonly Binding[],
): Promise<BindingReport[]> {
  if (endpointsUnread) return [];
  const reports = await inspectBindings(scope, withSiblings(scope.caches.bindings.values(), bindings));
  const keys = new Set(bindings.map(keyOf));
  return reports.filter(({ desired }) => keys.has(keyOf(desired.binding)));
}

function healthOf(state: string | undefined): Branch["health"] {
  if (state === "healthy") return "good";
  return state === "unhealthy" || state === "unused" ? "bad" : "warning";
}

export function targetBranch(
  target: Target,
  live: Pick<LiveTarget, "state" | "reason" | "description"> | undefined,
  what?: string,
): Branch {
  const why = [live?.reason, live?.description].filter(Boolean).join(": ");
  return {
    kind: "target",
    name: targetKey(target),
    state: live?.state ?? "not registered",
    health: healthOf(live?.state),
    detail: [what, why].filter(Boolean).join(", ") || undefined,
  };
}

const describeWanted = ({ pod, node }: DesiredTarget): string | undefined =>
  pod ? `pod ${pod.name}` : node && `node ${node.name}`;

/** Those in trouble come first. */
export function targetBranches({ desired, live }: BindingReport): Branch[] {
  if (!live) return [note("Its targets could not be read.", "warning")];
  const registered = new Map(live.map((target) => [targetKey(target), target]));
  const wanted = new Set(desired.targets.map(targetKey));
  const branches = [
    ...desired.targets.map((target) => targetBranch(target, registered.get(targetKey(target)), describeWanted(target))),
    ...live
      .filter((target) => !wanted.has(targetKey(target)))
      .map((target) => targetBranch(target, target, "not an endpoint of this Service")),
  ];
  if (branches.length > 0) return sortedBy(branches, ({ health, name }) => `${Number(health === "good")} ${name}`);
  const supply = desired.binding.spec.targetType === "instance" ? "usable node" : "ready pod";
  return [note(`No targets: Service ${serviceKeyOf(desired.binding)} has no ${supply}.`, "bad")];
}

export function summaryOf(targets: readonly Branch[]): Pick<Branch, "state" | "health"> {
  const all = targets.filter(({ kind }) => kind === "target");
  const healthy = all.filter(({ health }) => health === "good").length;
  if (all.length === 0) return {};
  return {
    state: `${healthy} of ${all.length} healthy`,
    health: healthy === all.length ? "good" : healthy > 0 ? "warning" : "bad",
  };
}

export function bindingBranch(report: BindingReport): Branch {
  const { binding } = report.desired;
  const children = targetBranches(report);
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
