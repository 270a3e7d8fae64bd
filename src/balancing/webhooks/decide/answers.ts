// What the Service and Ingress webhooks answer. Neither ever refuses an object.

import type { AdmissionRequest, AdmissionResult } from "../../../admission/review.ts";
import type { KubeObject, Service } from "../../../api/wire.ts";
import { describeProblem, type Problem } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { plainText, withoutCommands } from "../../../common/command.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { allSources, lintObject } from "../../sources/index.ts";

// The API server cuts every warning short once they come to more than 4,096 characters.
const mostWarnings = 8;

/** The API server has checked the object against its schema, so only the caller's good faith is in question. */
function isObject<T extends KubeObject>(value: unknown, kind: string): value is T {
  if (typeof value !== "object" || value === null || !("kind" in value) || !("metadata" in value)) return false;
  return value.kind === kind && typeof value.metadata === "object" && value.metadata !== null;
}

export function isClassless({ spec }: Service): boolean {
  return spec?.type === "LoadBalancer" && !spec.loadBalancerClass;
}

/** Gives Ballast's class to a Service that is becoming a LoadBalancer, and keeps a class that an update leaves out. */
export function defaultServiceClass(
  { object, oldObject }: AdmissionRequest,
  settings: BalancingSettings,
): AdmissionResult {
  if (!isObject<Service>(object, "Service") || !isClassless(object)) return {};
  const before = isObject<Service>(oldObject, "Service") ? oldObject.spec : undefined;
  const own = settings.gate("EnableServiceController") ? settings.flag("load-balancer-class") : undefined;
  const value = before?.type === "LoadBalancer" ? before.loadBalancerClass : own;
  return value ? { patch: [{ op: "add", path: "/spec/loadBalancerClass", value }] } : {};
}

/** The API server drops a warning that holds a control character, so a command is kept only at the end. */
function warningOf({ evidence, remedy }: Problem): string {
  const oneLine = plainText(remedy).includes("\n") ? withoutCommands(remedy) : remedy;
  return describeProblem({ evidence, remedy: oneLine }).replace(/\p{Cc}+/gu, " ");
}

/** The errors in an Ingress or Service that show without asking AWS, for kubectl to print. */
export function validationWarnings(
  { object }: AdmissionRequest,
  view: ClusterView,
  settings: BalancingSettings,
): AdmissionResult {
  const [served] = allSources.flatMap((source) =>
    isObject(object, source.resource.kind) ? [source.trim(object)] : [],
  );
  if (!served || served.isDeleting) return {};
  const all = unique(lintObject(served, view, settings).map(warningOf));
  if (all.length === 0) return {};
  const rest = all.length > mostWarnings ? [`There are ${all.length - mostWarnings} more, in its Events.`] : [];
  return { warnings: [...all.slice(0, mostWarnings), ...rest] };
}
